package middleware_test

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/middleware"
	"github.com/sekali-go/sekali/operation"
)

func TestTheSameJSONInAnotherSpellingIsReplayed(t *testing.T) {
	eachMode(t, func(_ *testing.T, f *fixture) {
		f.serve(middleware.Config{Ignore: []string{"meta.sent_at"}}, f.echo)
		first := f.post("k", `{"amount":500,"to":{"id":7,"bank":"x"},"items":[1,2],"meta":{"sent_at":1}}`).wantFirst(201)
		f.post(`"k"`, ` { "meta":{"sent_at":2}, "items":[1,2], "to":{"bank":"\u0078", "id":7}, "amount":500 }`).wantReplayOf(first)
		f.post("k", `{"amount":500,"to":{"id":7,"bank":"x"},"items":[2,1],"meta":{}}`).wantProblem(422, "mismatch", false)
		f.post("k", `{"amount":501,"to":{"id":7,"bank":"x"},"items":[1,2],"meta":{}}`).wantProblem(422, "mismatch", false)
		f.wantRuns(1)
	})
}

func TestBodiesThatDecodersReadDifferentlyNeverShareAnAnswer(t *testing.T) {
	eachMode(t, func(_ *testing.T, f *fixture) {
		f.serve(middleware.Config{}, f.echo)
		deep := strings.Repeat("[", 50_000)
		for key, bodies := range map[string][2]string{
			"case":     {`{"amount":1,"Amount":9}`, `{"Amount":9,"amount":1}`},
			"repeated": {`{"amount":1,"amount":9}`, `{"amount":9}`},
			"broken":   {`{"amount":1`, `{"amount":2`},
			"deep":     {deep + "1", deep + "2"},
		} {
			first := f.post(key, bodies[0]).wantFirst(201)
			f.post(key, bodies[1]).wantProblem(422, "mismatch", false)
			f.post(key, bodies[0]).wantReplayOf(first)
		}
		f.wantRuns(4)
	})
}

func TestAnotherMethodPathQueryOrMediaTypeIsAMismatch(t *testing.T) {
	eachMode(t, func(_ *testing.T, f *fixture) {
		handler := f.wrap(middleware.Config{})(f.counted(f.echo))
		mux := http.NewServeMux()
		mux.Handle("/v1/", http.StripPrefix("/v1", handler))
		mux.Handle("/v2/", http.StripPrefix("/v2", handler))
		f.listen(mux)

		f.send(f.request("POST", "/v1/orders/1/refund", "k", "{}")).wantFirst(201)
		for _, other := range []*http.Request{
			f.request("POST", "/v1/orders/2/refund", "k", "{}"),
			f.request("POST", "/v2/orders/1/refund", "k", "{}"),
			f.request("PATCH", "/v1/orders/1/refund", "k", "{}"),
			f.request("POST", "/v1/orders/1/refund?all=1", "k", "{}"),
			f.request("POST", "/v1/orders/1/refund", "k", "{}", "Content-Type", "text/plain"),
		} {
			f.send(other).wantProblem(422, "mismatch", false)
		}
		f.wantRuns(1)
	})
}

func TestAMultipartFormIsComparedByItsParts(t *testing.T) {
	eachMode(t, func(_ *testing.T, f *fixture) {
		f.serve(middleware.Config{}, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.FormValue("note")) })
		post := func(filename, content string) answer {
			var body bytes.Buffer
			form := multipart.NewWriter(&body) // Each has a boundary of its own.
			_ = form.WriteField("note", "hello")
			file, _ := form.CreateFormFile("file", filename)
			_, _ = io.WriteString(file, content)
			_ = form.Close()
			return f.post("k", body.String(), "Content-Type", form.FormDataContentType())
		}
		post("a.txt", "abc").wantFirst(200)
		post("a.txt", "abc").wantReplayOf(answer{status: 200, body: "hello"})
		post("a.txt", "abd").wantProblem(422, "mismatch", false)
		post("b.txt", "abc").wantProblem(422, "mismatch", false)
		f.wantRuns(1)
	})
}

func TestScopesNeverShareAnAnswer(t *testing.T) {
	eachMode(t, func(_ *testing.T, f *fixture) {
		f.serve(middleware.Config{}, f.echo)
		f.post("c", "{}", "Shop", "a:b").wantFirst(201)
		f.post("b:c", "{}", "Shop", "a").wantFirst(201)
		f.post("c", "{}", "Shop", "a").wantFirst(201)
		f.post("c", "{}", "Shop", "").wantProblem(500, "no-scope", false)
		f.wantRuns(3)
		f.wantRecords(3)
	})
}

func TestAnUnusableKeyIsRefusedWithNothingStored(t *testing.T) {
	eachMode(t, func(_ *testing.T, f *fixture) {
		f.serve(middleware.Config{}, f.echo)
		for _, key := range []string{
			"", `""`, `"open`, `"a"b`, `"a", "b"`, "a, b", `"bad\q"`, `"é"`, "\xff", "a\tb",
			strings.Repeat("k", 256), strings.Repeat("😀", 200),
		} {
			f.post(key, "{}").wantProblem(400, "invalid-key", false)
		}
		repeated := f.request("POST", "/orders", "a", "{}")
		repeated.Header.Add("Idempotency-Key", "a")
		f.send(repeated).wantProblem(400, "invalid-key", false)
		missing := f.request("POST", "/orders", "", "{}")
		missing.Header.Del("Idempotency-Key")
		f.send(missing).wantProblem(400, "missing-key", false)
		f.wantRuns(0)
		f.wantRecords(0)

		f.post(strings.Repeat("k", 255), "{}").wantFirst(201)
		first := f.post(`"a\"b\\c"`, "{}").wantFirst(201)
		f.post(`a"b\c`, "{}").wantReplayOf(first)
	})
}

func TestRequestsWithoutAnOptionalKeyShareNothing(t *testing.T) {
	eachMode(t, func(_ *testing.T, f *fixture) {
		f.serve(middleware.Config{KeyOptional: true}, f.echo)
		for range 2 {
			r := f.request("POST", "/orders", "", "{}")
			r.Header.Del("Idempotency-Key")
			f.send(r).wantFirst(201)
		}
		f.post("", "{}").wantProblem(400, "invalid-key", false)
		f.wantRuns(2)
	})
}

// endless is a body that never ends.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestABodyOverTheLimitIsRefusedWithoutBeingReadWhole(t *testing.T) {
	eachMode(t, func(t *testing.T, f *fixture) {
		statuses := make(chan int, 2)
		handler := f.wrap(middleware.Config{MaxBodyBytes: 1000})(f.counted(f.echo))
		f.listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handler.ServeHTTP(statusSpy{w, statuses}, r)
		}))
		// The client may see the connection close before it sees the answer.
		chunked := f.request("POST", "/orders", "k", "")
		chunked.Body, chunked.ContentLength = io.NopCloser(endless{}), -1
		f.send(chunked)
		if status := <-statuses; status != 413 {
			t.Fatalf("status = %d, want 413", status)
		}
		f.post("k", strings.Repeat(" ", 1001)).wantProblem(413, "too-large", false)
		f.wantRuns(0)
		f.wantRecords(0)
		f.post("k", strings.Repeat(" ", 1000)).wantFirst(201)
	})
}

type statusSpy struct {
	http.ResponseWriter
	statuses chan int
}

func (s statusSpy) WriteHeader(status int) {
	select {
	case s.statuses <- status:
	default:
	}
	s.ResponseWriter.WriteHeader(status)
}

func TestNoQueryOrBodyIsStored(t *testing.T) {
	eachMode(t, func(t *testing.T, f *fixture) {
		f.serve(middleware.Config{}, func(http.ResponseWriter, *http.Request) {})
		f.send(f.request("POST", "/orders?token=hunter2", "k", `{"card":"hunter2"}`)).wantFirst(200)
		if stored := string(f.wantRecords(1)[0].Request); strings.Contains(stored, "hunter2") || !strings.Contains(stored, "/orders") {
			t.Fatalf("the stored request is %s", stored)
		}
	})
}

func TestAKeyIsNewAgainAfterItsRetention(t *testing.T) {
	eachMode(t, func(_ *testing.T, f *fixture) {
		f.serve(middleware.Config{}, f.echo)
		first := f.post("k", "1").wantFirst(201)
		f.Advance(71 * time.Hour)
		f.post("k", "1").wantReplayOf(first)
		f.Advance(2 * time.Hour)
		f.post("k", "2").wantFirst(201)
	})
}

func TestARequestsKeyIsNotTheKeyOfAKind(t *testing.T) {
	eachMode(t, func(t *testing.T, f *fixture) {
		f.serve(middleware.Config{}, f.echo)
		f.post("k", "{}").wantFirst(201)
		charge, provider := f.charges(operation.Forever, new(enginetest.Provider[int, int]))
		if _, err := charge.Do(t.Context(), operation.Key{Scope: "shop", Name: "k"}, 5); err != nil || provider.Effects() != 1 {
			t.Fatalf("%d effects, error %v", provider.Effects(), err)
		}
	})
}

func TestItWorksUnderTheStandardMuxAndChi(t *testing.T) {
	eachMode(t, func(t *testing.T, f *fixture) {
		wrap := f.wrap(middleware.Config{})
		mux := http.NewServeMux()
		mux.Handle("/mux/{id}", wrap(f.counted(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.PathValue("id")) })))
		router := chi.NewRouter()
		router.Use(wrap)
		router.Handle("/chi/{id}", f.counted(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, chi.URLParam(r, "id")) }))
		mux.Handle("/chi/", router)
		f.listen(mux)

		for _, path := range []string{"/mux/7", "/chi/7"} {
			if first := f.send(f.request("POST", path, path, "")).wantFirst(200); first.body != "7" {
				t.Fatalf("%s answered %q", path, first.body)
			}
			f.send(f.request("POST", path, path, "")).wantReplayOf(answer{status: 200, body: "7"})
			f.send(f.request("GET", path, "", "")).wantFirst(200)
		}
		f.wantRuns(4)
		f.wantRecords(2)
	})
}

func TestItsKindCannotBeRunWithoutARequest(t *testing.T) {
	eachMode(t, func(t *testing.T, f *fixture) {
		f.wrap(middleware.Config{Name: "orders"})
		if _, err := f.Engine.JSON("orders"); err == nil {
			t.Fatal("it has a JSON handle")
		}
	})
}

func TestNewRefusesWhatWouldBeUnsafe(t *testing.T) {
	t.Parallel()
	env := enginetest.New(t, enginetest.Config{})
	scope := func(*http.Request) string { return "shop" }
	for want, config := range map[string]middleware.Config{
		"Mode":     {Scope: scope},
		"Scope":    {Mode: middleware.Once()},
		"negative": {Mode: middleware.Once(), Scope: scope, Wait: -1},
		"Ignore":   {Mode: middleware.Once(), Scope: scope, Ignore: []string{"a."}},
		"nil":      {Mode: middleware.InTx[int](nil, nil), Scope: scope},
	} {
		if _, err := middleware.New(env.Engine, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want one about %s", err, want)
		}
	}
}
