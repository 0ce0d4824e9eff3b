package middleware_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/middleware"
)

func TestAReplayHasTheFirstHeadersButNoCookie(t *testing.T) {
	eachMode(t, func(t *testing.T, f *fixture) {
		sent := http.Header{
			"Location":            {"/orders/7"},
			"Link":                {"</a>; rel=next", "</b>; rel=prev"},
			"Last-Modified":       {"Wed, 21 Oct 2026 07:28:00 GMT"},
			"Content-Type":        {"application/octet-stream"},
			"Content-Disposition": {"attachment; filename=caf\xe9"},
		}
		handler := f.wrap(middleware.Config{})(f.counted(func(w http.ResponseWriter, _ *http.Request) {
			for name, values := range sent {
				w.Header()[name] = values
			}
			w.Header().Set("Set-Cookie", "sid=abc")
			w.Header().Del("X-Frame-Options")
			w.WriteHeader(http.StatusCreated)
			w.Header().Set("X-Too-Late", "1")
			_, _ = w.Write([]byte("\x00\xff<&>\u2028"))
		}))
		var requests atomic.Int64
		f.listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Request-Id", fmt.Sprint(requests.Add(1)))
			w.Header().Set("X-Frame-Options", "DENY")
			handler.ServeHTTP(w, r)
		}))

		first := f.post("k", "{}").wantFirst(201)
		replay := f.post("k", "{}").wantReplayOf(first)
		for name, values := range sent {
			if !slices.Equal(first.header[name], values) || !slices.Equal(replay.header[name], values) {
				t.Errorf("%s is %q, then %q; want %q", name, first.header[name], replay.header[name], values)
			}
		}
		for name, want := range map[string][2]string{
			"Set-Cookie": {"sid=abc", ""}, "X-Request-Id": {"1", "2"}, "X-Idempotency-Key": {"", "k"}, "X-Too-Late": {}, "X-Frame-Options": {},
		} {
			if got := [2]string{first.header.Get(name), replay.header.Get(name)}; got != want {
				t.Errorf("%s is %q, want %q", name, got, want)
			}
		}
		record := f.wantRecords(1)[0]
		if at, err := time.Parse(time.RFC3339, replay.header.Get("X-Original-Request-Time")); err != nil || at.Unix() != record.CreatedAt.Unix() {
			t.Errorf("X-Original-Request-Time is %v, %v", at, err)
		}
		if bytes.Contains(record.Result, []byte("sid=abc")) {
			t.Error("the cookie was stored")
		}
	})
}

func TestAGzippedAnswerIsReplayedInACodingThatTheClientTakes(t *testing.T) {
	eachMode(t, func(t *testing.T, f *fixture) {
		f.serve(middleware.Config{}, func(w http.ResponseWriter, _ *http.Request) {
			var packed bytes.Buffer
			packer := gzip.NewWriter(&packed)
			_, _ = io.WriteString(packer, "the original")
			_ = packer.Close()
			w.Header().Set("Content-Encoding", "gzip")
			w.Header().Set("Content-Length", fmt.Sprint(packed.Len()))
			_, _ = packed.WriteTo(w)
		})
		first := f.post("k", "{}", "Accept-Encoding", "gzip").wantFirst(200)
		if again := f.post("k", "{}", "Accept-Encoding", "br, gzip;q=0.5").wantReplayOf(first); again.header.Get("Content-Encoding") != "gzip" {
			t.Fatalf("the replay's header is %v", again.header)
		}
		for _, accept := range []string{"", "gzip;q=0"} {
			plain := f.post("k", "{}", "Accept-Encoding", accept).wantReplayOf(answer{status: 200, body: "the original"})
			if plain.header.Get("Content-Encoding") != "" {
				t.Fatalf("the replay's header is %v", plain.header)
			}
		}
	})
}

func TestEveryWayToAnswerIsReplayedInFull(t *testing.T) {
	eachMode(t, func(_ *testing.T, f *fixture) {
		f.serve(middleware.Config{}, func(w http.ResponseWriter, r *http.Request) {
			switch middleware.Key(r).Name {
			case "flushed":
				for _, piece := range []string{"a", "b", "c"} {
					_, _ = io.WriteString(w, piece)
					_ = http.NewResponseController(w).Flush()
				}
			case "no content":
				w.WriteHeader(http.StatusEarlyHints)
				w.WriteHeader(http.StatusNoContent)
			case "redirect":
				w.WriteHeader(http.StatusSeeOther)
			}
		})
		for key, want := range map[string]answer{
			"flushed": {status: 200, body: "abc"}, "no content": {status: 204}, "redirect": {status: 303}, "silent": {status: 200},
		} {
			f.post(key, "").wantFirst(want.status)
			f.post(key, "").wantReplayOf(want)
		}
		f.wantRuns(4)
	})
}

func TestAResponseTooLargeToStoreNeverRunsAgain(t *testing.T) {
	eachMode(t, func(t *testing.T, f *fixture) {
		bodies := map[string]string{
			"large": strings.Repeat("x", 3<<20), "large as JSON": strings.Repeat("\x00", 1<<18), "fits": strings.Repeat("x", 1<<20-100),
		}
		f.serve(middleware.Config{}, func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusCreated)
			for piece := range slices.Chunk([]byte(bodies[middleware.Key(r).Name]), 1<<16) {
				_, _ = w.Write(piece)
			}
		})
		for key, body := range bodies {
			first := f.post(key, "").wantFirst(201)
			if first.body != body {
				t.Fatalf("%s: the first caller got %d of %d bytes", key, len(first.body), len(body))
			}
			if key == "fits" {
				f.post(key, "").wantReplayOf(first)
			} else if again := f.post(key, "").wantProblem(410, "response-not-stored", false); !strings.Contains(again.body, `"original_status":201`) {
				t.Fatalf("%s: the problem is %s", key, again.body)
			}
		}
		f.wantRuns(3)
	})
}
