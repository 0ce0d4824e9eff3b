// Package sendonce provides an HTTP client that puts a request on the wire at
// most once, and the few helpers that every HTTP adapter needs.
//
// An ordinary [http.Client] sends a POST again by itself: when a reused
// connection dies and the request has an Idempotency-Key header, when an HTTP/2
// stream is refused, and on a 307 or 308.
package sendonce

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// Common servers close an idle connection after 2 s or more.
	defaultIdleTimeout = time.Second
	// With fewer idle connections than callers, each burst opens and closes the
	// difference, and the host runs out of ports.
	maxIdlePerHost = 4096
	connectTimeout = 10 * time.Second
	maxHeaderBytes = 1 << 20
)

// Config holds a client's settings. The zero value is ready to use.
//
// It takes no [http.RoundTripper], because one could send a request without
// saying so, and [ErrNotSent] would then prove nothing.
type Config struct {
	// TLS sets root certificates or a client certificate.
	TLS *tls.Config
	// HTTP2 offers HTTP/2 on TLS connections. It is as safe as HTTP/1.1, but is off
	// by default: when a server retires a connection, the calls that were just
	// starting on it all end unknown.
	HTTP2 bool
	// IdleTimeout is how long an unused connection is kept. Keep it below the
	// server's, because a call on a connection that the server is closing ends
	// unknown. The default is 1 s. If negative, each request has its own connection.
	IdleTimeout time.Duration
	// Dial opens connections. The default gives up after 10 s.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// NewClient returns a client that follows no redirect and never sends a request
// again, unless it is a GET or a HEAD with no body, which must have no effect.
// If a request provably never left, the error matches [ErrNotSent].
//
// Bound a request with its context: the client's Timeout field hides
// [ErrNotSent]. An SDK that is given this client must have its own retries off.
// On HTTP/1.1, a POST with no body is sent as an empty chunked one if it has an
// Idempotency-Key header or [Config.HTTP2] is set, and otherwise with a length of 0.
func NewClient(cfg Config) *http.Client {
	base := &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            cfg.Dial,
		Protocols:              new(http.Protocols),
		TLSHandshakeTimeout:    connectTimeout,
		DisableKeepAlives:      cfg.IdleTimeout < 0,
		IdleConnTimeout:        cmp.Or(max(cfg.IdleTimeout, 0), defaultIdleTimeout),
		MaxIdleConnsPerHost:    maxIdlePerHost,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
	base.Protocols.SetHTTP1(true)
	base.Protocols.SetHTTP2(cfg.HTTP2)
	if cfg.Dial == nil {
		base.DialContext = (&net.Dialer{Timeout: connectTimeout}).DialContext
	}
	if cfg.TLS != nil {
		base.TLSClientConfig = cfg.TLS.Clone()
		base.TLSClientConfig.NextProtos = nil // Protocols decides what is offered.
	}
	return &http.Client{
		Transport:     transport{base},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

type transport struct{ base *http.Transport }

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	// HTTP/2 takes a connection before it looks at the context.
	if err := req.Context().Err(); err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, notSent{err}
	}

	// On both protocols GotConn runs inside RoundTrip, before any write. A dial
	// that ends after RoundTrip has returned only adds an idle connection.
	var connected atomic.Bool
	once := req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))

	// net/http repeats a request only if it can produce the body again, which it
	// can with GetBody and when there is none.
	once.GetBody = nil
	if (req.Body == nil || req.Body == http.NoBody) && t.guardsEmptyBody(req) {
		once.Body = io.NopCloser(strings.NewReader(""))
	}

	resp, err := t.base.RoundTrip(once)
	switch {
	case err == nil:
		resp.Request, resp.Body = req, answerBody{resp.Body}
		return resp, nil
	case connected.Load():
		return nil, maybeSent(err)
	}
	return nil, notSent{err}
}

// guardsEmptyBody reports whether a request with no body needs a stand-in for one.
// That goes out chunked, which some servers refuse, so it is used only where
// net/http would repeat a request that may have an effect.
func (t transport) guardsEmptyBody(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead:
		return false
	case http.MethodOptions, http.MethodTrace:
		return true
	}
	_, keyed := req.Header["Idempotency-Key"]
	_, xKeyed := req.Header["X-Idempotency-Key"]
	return keyed || xKeyed || t.base.Protocols.HTTP2()
}

// CloseIdleConnections serves [http.Client.CloseIdleConnections].
func (t transport) CloseIdleConnections() { t.base.CloseIdleConnections() }

type answerBody struct{ io.ReadCloser }

func (b answerBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	return n, maybeSent(err)
}
