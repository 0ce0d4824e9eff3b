package sendonce_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sekali-go/sekali/adapters/sendonce"
)

// bodies are the kinds of body that net/http can produce a second time.
var bodies = map[string]func() io.Reader{
	"body":    func() io.Reader { return strings.NewReader(`{"amount":500}`) },
	"nil":     func() io.Reader { return nil },
	"no body": func() io.Reader { return http.NoBody },
}

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func startTLS(t *testing.T, server *httptest.Server) *tls.Config {
	t.Helper()
	server.EnableHTTP2 = true
	server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return &tls.Config{RootCAs: roots}
}

// patient keeps idle connections for as long as a test can last.
func patient(t *testing.T, cfg sendonce.Config) *http.Client {
	cfg.IdleTimeout = 1 << 50
	client := sendonce.NewClient(cfg)
	t.Cleanup(client.CloseIdleConnections)
	return client
}

// send returns the answer's status once its body has been read.
func send(ctx context.Context, client *http.Client, method, url string, body io.Reader, header ...string) (int, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return 0, err
	}
	for _, name := range header {
		req.Header.Set(name, "k1")
	}
	resp, err := client.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode, err
}

func wantMaybeSent(t *testing.T, err error) {
	t.Helper()
	if err == nil || errors.Is(err, sendonce.ErrNotSent) {
		t.Errorf("error = %v, want one that does not match ErrNotSent", err)
	}
}

// dropper reads every request to /drop and closes its connection without a word.
type dropper struct {
	*httptest.Server
	copies, connections atomic.Int32
	gathered            sync.WaitGroup
}

func newDropper(t *testing.T) *dropper {
	d := &dropper{}
	d.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.URL.Path == "/drop" {
			d.copies.Add(1)
			panic(http.ErrAbortHandler)
		}
		d.gathered.Done()
		d.gathered.Wait()
	}))
	d.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			d.connections.Add(1)
		}
	}
	d.Start()
	t.Cleanup(d.Close)
	return d
}

// warm makes n requests overlap, which leaves the client n idle connections.
func (d *dropper) warm(t *testing.T, client *http.Client, n int) {
	t.Helper()
	d.gathered.Add(n)
	var callers sync.WaitGroup
	for range n {
		callers.Go(func() {
			if _, err := send(t.Context(), client, http.MethodPost, d.URL, strings.NewReader("{}")); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
}

func TestPostOnDyingConnectionIsSentOnce(t *testing.T) {
	for _, header := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		for name, body := range bodies {
			for _, idle := range []int{1, 5} {
				t.Run(fmt.Sprintf("%s/%s/%d idle", header, name, idle), func(t *testing.T) {
					copies := func(client *http.Client) int {
						d := newDropper(t)
						d.warm(t, client, idle)
						_, err := send(t.Context(), client, http.MethodPost, d.URL+"/drop", body(), header)
						wantMaybeSent(t, err)
						return int(d.copies.Load())
					}
					if got := copies(&http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: idle}}); got < 2 {
						t.Errorf("a plain client sent %d copies, want one more for each idle connection", got)
					}
					if got := copies(patient(t, sendonce.Config{})); got != 1 {
						t.Errorf("sent %d copies, want 1", got)
					}
				})
			}
		}
	}
}

func TestPostWithNoBodyAndNoKeyHasALengthAndIsSentOnce(t *testing.T) {
	client, d := patient(t, sendonce.Config{}), newDropper(t)
	d.warm(t, client, 5)
	_, err := send(t.Context(), client, http.MethodPost, d.URL+"/drop", nil)
	if wantMaybeSent(t, err); d.copies.Load() != 1 {
		t.Errorf("sent %d copies, want 1", d.copies.Load())
	}
	strict := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Content-Length") != "0" {
			w.WriteHeader(http.StatusLengthRequired)
		}
	})
	if status, err := send(t.Context(), client, http.MethodPost, strict.URL, nil); status != http.StatusOK {
		t.Errorf("a server that needs a length answered %d, %v", status, err)
	}
}

func TestGetSurvivesDyingConnection(t *testing.T) {
	var requests atomic.Int32
	server := serve(t, func(http.ResponseWriter, *http.Request) {
		if requests.Add(1) == 2 {
			panic(http.ErrAbortHandler)
		}
	})
	client := patient(t, sendonce.Config{})
	for range 2 {
		if _, err := send(t.Context(), client, http.MethodGet, server.URL, nil); err != nil {
			t.Fatal(err)
		}
	}
}

// A plain client delivers this POST, and then reports the refusal of its second try.
func TestDeliveredPostIsNeverReportedAsRefused(t *testing.T) {
	dialOnce := func() func(context.Context, string, string) (net.Conn, error) {
		var dials atomic.Int32
		refusing := refusingAddress(t)
		return func(ctx context.Context, network, address string) (net.Conn, error) {
			if dials.Add(1) > 1 {
				address = refusing
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		}
	}
	failure := func(client *http.Client) error {
		d := newDropper(t)
		d.warm(t, client, 1)
		_, err := send(t.Context(), client, http.MethodPost, d.URL+"/drop", bodies["body"](), "Idempotency-Key")
		if got := d.copies.Load(); got != 1 {
			t.Fatalf("delivered %d copies, want 1", got)
		}
		return sendonce.Scrub(err)
	}
	const refused = "the connection was refused"
	if err := failure(&http.Client{Transport: &http.Transport{DialContext: dialOnce()}}); err.Error() != refused {
		t.Errorf("a plain client's error = %v, want %s", err, refused)
	}
	err := failure(patient(t, sendonce.Config{Dial: dialOnce()}))
	wantMaybeSent(t, err)
	if err.Error() == refused {
		t.Errorf("error = %v", err)
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	for _, code := range []int{301, 302, 303, 307, 308} {
		for name, body := range bodies {
			t.Run(fmt.Sprint(code, "/", name), func(t *testing.T) {
				var requests atomic.Int32
				server := serve(t, func(w http.ResponseWriter, r *http.Request) {
					if requests.Add(1); r.URL.Path == "/" {
						http.Redirect(w, r, "/moved", code)
					}
				})
				got, err := send(t.Context(), server.Client(), http.MethodPost, server.URL, body())
				if n := requests.Swap(0); err != nil || got != 200 || n != 2 {
					t.Errorf("a plain client got %d, %v after %d requests, want 200 after 2", got, err, n)
				}
				got, err = send(t.Context(), patient(t, sendonce.Config{}), http.MethodPost, server.URL, body())
				if n := requests.Load(); err != nil || got != code || n != 1 {
					t.Errorf("got %d, %v after %d requests, want %d after 1", got, err, n, code)
				}
			})
		}
	}
}

// refusingAddress returns a port that this test holds and that nothing listens
// on: the near end of one of its own connections.
func refusingAddress(t *testing.T) string {
	t.Helper()
	conn, err := net.Dial("tcp", serve(t, nil).Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn.LocalAddr().String()
}

func TestRequestThatNeverLeftSaysSo(t *testing.T) {
	var requests atomic.Int32
	count := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) })
	plain, untrusted := serve(t, count), httptest.NewUnstartedServer(count)
	startTLS(t, untrusted)

	for url, want := range map[string]string{
		"http://" + refusingAddress(t):              "the connection was refused",
		untrusted.URL:                               "the server's certificate is not trusted for this host",
		"https://" + plain.Listener.Addr().String(): "the server does not speak TLS",
	} {
		_, err := send(t.Context(), patient(t, sendonce.Config{}), http.MethodPost, url, bodies["body"]())
		if err = sendonce.Scrub(err); !errors.Is(err, sendonce.ErrNotSent) || err.Error() != "the request was not sent: "+want {
			t.Errorf("error = %v, want ErrNotSent because %s", err, want)
		}
	}
	if got := requests.Load(); got != 0 {
		t.Errorf("%d requests arrived", got)
	}
}

func TestDialThatEndsAfterCancellationSendsNothing(t *testing.T) {
	var late atomic.Int32
	server := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/late" {
			late.Add(1)
		}
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	finish := make(chan struct{})
	var dials atomic.Int32
	client := patient(t, sendonce.Config{Dial: func(_ context.Context, network, address string) (net.Conn, error) {
		if dials.Add(1) > 1 {
			<-t.Context().Done() // The next request has to use the late connection.
			return nil, context.Canceled
		}
		cancel()
		<-finish
		return net.Dial(network, address)
	}})

	_, err := send(ctx, client, http.MethodPost, server.URL+"/late", bodies["body"]())
	if !errors.Is(err, sendonce.ErrNotSent) || !errors.Is(err, context.Canceled) {
		t.Fatalf("error = %v, want ErrNotSent and Canceled", err)
	}
	close(finish)
	if _, err := send(t.Context(), client, http.MethodPost, server.URL, bodies["body"]()); err != nil {
		t.Fatal(err)
	}
	if late.Load() != 0 {
		t.Error("the cancelled request arrived")
	}
}

func eachProtocol(t *testing.T, handler http.HandlerFunc, test func(t *testing.T, client *http.Client, url string)) {
	for _, major := range []int{1, 2} {
		t.Run(fmt.Sprint("HTTP", major), func(t *testing.T) {
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.ProtoMajor != major {
					t.Errorf("the request came by %s", r.Proto)
				}
				handler(w, r)
			}))
			cfg := sendonce.Config{TLS: startTLS(t, server), HTTP2: major == 2}
			test(t, patient(t, cfg), server.URL)
		})
	}
}

func TestBodyArrivesAsGiven(t *testing.T) {
	got := make(chan string, 1)
	eachProtocol(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got <- fmt.Sprint(max(r.ContentLength, 0), " ", string(body))
	}, func(t *testing.T, client *http.Client, url string) {
		for name, want := range map[string]string{"body": `14 {"amount":500}`, "nil": "0 ", "no body": "0 "} {
			if _, err := send(t.Context(), client, http.MethodPost, url, bodies[name]()); err != nil {
				t.Fatal(err)
			}
			if body := <-got; body != want {
				t.Errorf("%s: got %q, want %q", name, body, want)
			}
		}
	})
}

func TestEndedContextSendsNothingOnOpenConnection(t *testing.T) {
	eachProtocol(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			t.Error("the request arrived")
		}
	}, func(t *testing.T, client *http.Client, url string) {
		if _, err := send(t.Context(), client, http.MethodGet, url, nil); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := send(ctx, client, http.MethodPost, url, bodies["body"]()); !errors.Is(err, sendonce.ErrNotSent) {
			t.Errorf("error = %v, want ErrNotSent", err)
		}
	})
}

// In an errgroup, the cause of a cancellation is another request's error.
func TestCancelledRequestDoesNotInheritNotSent(t *testing.T) {
	arrived := make(chan struct{})
	eachProtocol(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.URL.Path == "/headers" {
			_ = http.NewResponseController(w).Flush()
		} else {
			arrived <- struct{}{}
		}
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	}, func(t *testing.T, client *http.Client, url string) {
		ctx, cancel := context.WithCancelCause(t.Context())
		go func() { <-arrived; cancel(sendonce.ErrNotSent) }()
		_, err := send(ctx, client, http.MethodPost, url, bodies["body"]())
		wantMaybeSent(t, err)

		later, cancelLater := context.WithCancelCause(t.Context())
		defer cancelLater(nil)
		req, _ := http.NewRequestWithContext(later, http.MethodPost, url+"/headers", bodies["body"]())
		resp, err := client.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		cancelLater(sendonce.ErrNotSent)
		_, err = io.ReadAll(resp.Body)
		wantMaybeSent(t, err)
	})
}

func TestManyCallersKeepTheirConnections(t *testing.T) {
	const callers = 300
	d, client := newDropper(t), patient(t, sendonce.Config{})
	for range 3 {
		d.warm(t, client, callers)
	}
	// On a busy machine net/http discards a connection now and then.
	if got := d.connections.Load(); got >= 2*callers {
		t.Errorf("%d connections, want about %d", got, callers)
	}
}

func TestNegativeIdleTimeoutReusesNoConnection(t *testing.T) {
	d, client := newDropper(t), sendonce.NewClient(sendonce.Config{IdleTimeout: -1})
	for range 3 {
		d.warm(t, client, 1)
	}
	if got := d.connections.Load(); got != 3 {
		t.Errorf("%d connections, want 3", got)
	}
}
