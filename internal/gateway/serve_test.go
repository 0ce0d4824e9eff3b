package gateway_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/gateway"
)

func withTimeouts(header, request, write, idle time.Duration) gateway.ServeConfig {
	return gateway.ServeConfig{}.WithTimeouts(header, request, write, idle)
}

const short, long = 200 * time.Millisecond, time.Hour

func TestASlowClientIsClosedWithNothingStored(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		serve gateway.ServeConfig
		sent  string
	}{
		"header": {withTimeouts(short, long, long, long), "POST /v1/charge HTTP/1.1\nHost: gateway\n"},
		"body":   {withTimeouts(long, short, long, long), head(shopToken, "k") + five[:11]},
		"idle":   {withTimeouts(long, long, long, short), "GET /healthz HTTP/1.1\nHost: gateway\n\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, setup{serve: c.serve})
			if _, err := io.ReadAll(f.dial(c.sent)); errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatal("the connection stayed open")
			}
			f.wantNothingStored()
		})
	}
}

func TestAClientThatDoesNotReadIsClosed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{serve: withTimeouts(long, long, short, long)})
	conn, requests := f.dial(""), strings.Repeat("GET /openapi.yaml HTTP/1.1\r\nHost: gateway\r\n\r\n", 1000)
	var err error
	for err == nil {
		_, err = io.WriteString(conn, requests)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the connection stayed open")
	}
}

func TestNoTimeoutCutsOffALongWait(t *testing.T) {
	t.Parallel()
	const timeout = 2 * time.Second
	f := newFixture(t, setup{serve: withTimeouts(timeout, timeout, timeout, timeout)})
	f.provider.Script(enginetest.Pend)
	call := f.postLater("held")
	receive(t, f.arrived)
	began := time.Now()
	f.post("k", "Prefer", "respond-async, wait=5").want(202, "queued")
	if time.Since(began) < 5*time.Second {
		t.Fatal("the wait was cut short")
	}
	f.release()
	receive(t, call).want(202, "pending")
}

func TestALargeHeaderIsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{})
	f.answerOn(f.dial(head(shopToken+"\nPadding: "+strings.Repeat("x", 40<<10), "k")+five)).want(431, "")
	f.wantNothingStored()
}

func TestShutdownEndsWaitsAndDrainsCalls(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{})
	began := time.Now()
	wait := f.postLater("queued", "Prefer", "respond-async, wait=60")
	calls := []<-chan answer{f.postLater("held 1"), f.postLater("held 2", "Prefer", "wait=60")}
	receive(t, f.arrived)
	receive(t, f.arrived)
	eventually(t, func() bool { return f.status("queued") != "" })

	f.stop()
	if receive(t, wait).want(202, "queued"); time.Since(began) >= time.Minute {
		t.Fatal("the wait ran its course")
	}
	eventually(t, func() bool { return strings.Contains(f.dialError(), "refused") })
	f.release()
	for _, answered := range calls {
		receive(t, answered).want(200, "committed")
	}
	receive(t, f.served)
}

func (f *fixture) dialError() string {
	conn, err := net.Dial("tcp", f.address)
	if err != nil {
		return err.Error()
	}
	conn.Close()
	return ""
}

func TestShutdownDrainsACallThatOutlastedItsRequest(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{})
	f.post("held", "Prefer", "wait=0").want(202, "in-flight")
	f.stop()
	select {
	case <-f.served:
		t.Fatal("Serve returned with a call in flight")
	case <-time.After(short):
	}
	f.release()
	if receive(t, f.served); f.status("held") != "committed" {
		t.Fatal("Serve returned before the call was recorded")
	}
}

func TestTLSIsServedAndHalfOfItRefused(t *testing.T) {
	t.Parallel()
	source := httptest.NewTLSServer(nil)
	source.Close()
	write := func(kind string, der []byte) string {
		name := filepath.Join(t.TempDir(), "tls.pem")
		if err := os.WriteFile(name, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
			t.Fatal(err)
		}
		return name
	}
	cert := write("CERTIFICATE", source.Certificate().Raw)
	private := write("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey)))
	for _, bad := range []gateway.ServeConfig{{CertFile: cert}, {KeyFile: private}, {CertFile: cert, KeyFile: cert}} {
		if bad.Validate() == nil || gateway.Serve(t.Context(), must(net.Listen("tcp", "127.0.0.1:0")), nil, bad) == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}

	f := newFixture(t, setup{serve: gateway.ServeConfig{CertFile: cert, KeyFile: private}})
	roots := x509.NewCertPool()
	roots.AddCert(source.Certificate())
	f.url, f.client.Transport = "https://"+f.address, &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
	f.post("k").want(200, "committed")
}

func TestHealthFailsAndNothingIsSentOnceTheDatabasesFileIsGone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{env: enginetest.Config{Engine: engine.Config{WriteRetry: time.Millisecond}}})
	f.post("k").want(200, "committed")
	f.get("/healthz").want(200, "")
	if err := os.Remove(f.Database); err != nil {
		t.Skip("this system keeps an open file from being deleted")
	}
	f.get("/healthz").want(503, "unavailable")
	f.post("new").want(503, "unavailable")
	f.wantCalls(1)
}
