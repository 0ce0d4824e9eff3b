package sendonce_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sekali-go/sekali/adapters/sendonce"
)

func TestIdleConnectionIsClosedAfterOneSecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		idle := make(chan time.Duration)
		go func() {
			_, _ = http.ReadRequest(bufio.NewReader(far))
			_, _ = io.WriteString(far, "HTTP/1.1 204 No Content\r\n\r\n")
			since := time.Now()
			_, _ = io.Copy(io.Discard, far)
			idle <- time.Since(since)
		}()
		client := sendonce.NewClient(sendonce.Config{
			Dial: func(context.Context, string, string) (net.Conn, error) { return near, nil },
		})
		if _, err := send(t.Context(), client, http.MethodGet, "http://localhost", nil); err != nil {
			t.Fatal(err)
		}
		if got := <-idle; got != time.Second {
			t.Errorf("closed after %v on the test's clock, want 1s", got)
		}
	})
}
