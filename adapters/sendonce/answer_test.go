package sendonce_test

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/sendonce"
)

// raw answers with exactly these bytes, and closes the connection.
func raw(answer string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, answer)
	}
}

func TestBodyIsWholeOrAnError(t *testing.T) {
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		body    string
		err     error
	}{
		"at the limit":  {raw("HTTP/1.1 200 OK\r\n\r\n0123456789"), "0123456789", nil},
		"one byte over": {raw("HTTP/1.1 200 OK\r\n\r\n0123456789a"), "", sendonce.ErrTooLarge},
		"cut off":       {raw("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{}"), "", io.ErrUnexpectedEOF},
		"no last chunk": {raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n"), "", io.ErrUnexpectedEOF},
		"endless and compressed": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			for zw := gzip.NewWriter(w); zw.Flush() == nil; {
				_, _ = zw.Write(make([]byte, 1024))
			}
		}, "", sendonce.ErrTooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			resp, err := patient(t, sendonce.Config{}).Get(serve(t, c.handler).URL) //nolint:bodyclose // ReadBody closes it.
			if err != nil {
				t.Fatal(err)
			}
			if body, err := sendonce.ReadBody(resp, 10); string(body) != c.body || !errors.Is(err, c.err) {
				t.Errorf("got %q, %v, want %q, %v", body, err, c.body, c.err)
			}
		})
	}
}

func TestRetryAfterIsBetweenASecondAndAnHour(t *testing.T) {
	for _, c := range []struct {
		code   int
		header string
		want   time.Duration
	}{
		{429, "7", 7 * time.Second},
		{429, "", time.Second},
		{429, "0", time.Second},
		{429, "-5", time.Second},
		{429, "soon", time.Second},
		{429, "99999999999999999999999", time.Hour},
		{429, "Sat, 01 Jan 2000 00:00:30 GMT", 30 * time.Second},
		{429, "Fri, 31 Dec 1999 00:00:00 GMT", time.Second},
		{503, "7", 7 * time.Second},
		{503, "", 0},
		{202, "7", 0},
	} {
		header := http.Header{"Retry-After": {c.header}, "Date": {"Sat, 01 Jan 2000 00:00:00 GMT"}}
		if got := sendonce.RetryAfter(&http.Response{StatusCode: c.code, Header: header}); got != c.want {
			t.Errorf("%d with %q: got %v, want %v", c.code, c.header, got, c.want)
		}
	}
}

func TestScrubbedErrorHoldsNoURLAndNoAnswer(t *testing.T) {
	failDial := func(err error) sendonce.Config {
		return sendonce.Config{Dial: func(context.Context, string, string) (net.Conn, error) { return nil, err }}
	}
	for _, c := range []struct {
		cfg          sendonce.Config
		answer, want string
	}{
		{answer: "", want: "the connection was closed"},
		{answer: "s3cret\r\n\r\n", want: "the HTTP exchange failed"},
		{answer: "HTTP/1.1 302 Found\r\nLocation: /%zzs3cret\r\n\r\n", want: "the HTTP exchange failed"},
		{cfg: failDial(&net.DNSError{Name: "s3cret"}), want: "the request was not sent: the host name did not resolve"},
		{cfg: failDial(&net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded}), want: "the request was not sent: timed out"},
	} {
		_, err := send(t.Context(), patient(t, c.cfg), http.MethodGet, serve(t, raw(c.answer)).URL+"?key=s3cret", nil)
		if err == nil || !strings.Contains(err.Error(), "s3cret") {
			t.Fatalf("error = %v, want one that quotes the secret", err)
		}
		if got := sendonce.Scrub(err); got.Error() != c.want || !errors.Is(got, err) {
			t.Errorf("Scrub(%v) = %v, want %s", err, got, c.want)
		}
	}
	if err := sendonce.Scrub(nil); err != nil {
		t.Errorf("Scrub(nil) = %v", err)
	}
}
