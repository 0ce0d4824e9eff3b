package providertest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/sekali-go/sekali/adapters/sendonce"
)

const (
	// movedPrefix starts the path to which a redirect points.
	movedPrefix  = "/providertest-moved"
	maxBodyBytes = 16 << 20
)

// request is what an adapter sent.
type request struct {
	method, uri string
	header      http.Header
	body        []byte
	redirected  bool
	// bare says that the provider's own answer was a 202 with no body.
	bare bool
}

func (r request) reads() bool { return r.method == http.MethodGet || r.method == http.MethodHead }

func (r request) path() string {
	path, _, _ := strings.Cut(r.uri, "?")
	return path
}

// plan is a fault, and the index of the request that meets it within a step.
type plan struct {
	fault
	index int
}

func (p plan) clean() bool { return p.answer == nil }

// proxy serves one case. It passes every request on but the one that is planned,
// so that a request which is sent again does arrive.
type proxy struct {
	ctx      context.Context
	url      string
	upstream string
	// tokenPath is not watched.
	tokenPath string
	client    *http.Client
	echo      string
	close     func()

	// stalled says that a request is getting no answer.
	stalled chan struct{}
	// paused says that a request is waiting to be overtaken. Closing the channel
	// that comes with it lets the request go on.
	paused chan chan struct{}

	mu   sync.Mutex
	plan plan
	seen []request
	held []request
	err  error // Why Upstream gave no answer.
}

func startProxy(ctx context.Context, upstream, tokenPath string, client *http.Client, secrets []string) (*proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	p := &proxy{
		ctx: ctx, url: "http://" + listener.Addr().String(), upstream: strings.TrimSuffix(upstream, "/"), client: client,
		tokenPath: tokenPath, echo: "failed: " + strings.Join(secrets, " "),
		stalled: make(chan struct{}), paused: make(chan chan struct{}),
	}
	// Closing an httptest.Server would also close the idle connections of
	// http.DefaultTransport, which tests that run in parallel may be using.
	server := &http.Server{Handler: p, ReadHeaderTimeout: stepTimeout, BaseContext: func(net.Listener) context.Context { return ctx }}
	go func() { _ = server.Serve(listener) }()
	p.close = func() {
		cancel()
		_ = server.Close()
	}
	return p, nil
}

// begin starts a step.
func (p *proxy) begin(next plan) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.plan, p.seen = next, nil
}

// end returns the step's requests.
func (p *proxy) end() ([]request, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.plan = plan{}
	return slices.Clone(p.seen), p.err
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	req := request{method: r.Method, header: r.Header.Clone(), body: body}
	req.uri, req.redirected = strings.CutPrefix(r.RequestURI, movedPrefix)

	f, index := p.receive(req)
	x := &exchange{w: w, r: r, echo: p.echo, stall: func() {
		select {
		case p.stalled <- struct{}{}:
		case <-r.Context().Done():
		}
		<-r.Context().Done()
	}}
	if f.delivery == overtaken {
		resume := make(chan struct{})
		select {
		case p.paused <- resume:
			<-resume
		case <-r.Context().Done():
		}
	}
	if f.answer == nil || f.delivery == atOnce || f.delivery == overtaken {
		if x.real, err = p.forward(req); err != nil {
			p.mu.Lock()
			p.err = err
			p.mu.Unlock()
			hangUp(x)
		}
	}
	if f.answer == nil {
		p.noteAnswer(index, x.real)
		x.real.write(w)
		return
	}
	f.answer(x)
}

// receive notes a request, and returns the fault that it meets and its index in the
// step, or -1 if it does not count.
func (p *proxy) receive(req request) (fault, int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if req.path() == p.tokenPath {
		return fault{}, -1
	}
	p.seen = append(p.seen, req)
	index := len(p.seen) - 1
	if index != p.plan.index {
		return fault{}, index
	}
	if p.plan.delivery == later {
		p.held = append(p.held, req)
	}
	return p.plan.fault, index
}

func (p *proxy) noteAnswer(index int, a *answer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if index >= 0 && index < len(p.seen) { // The adapter may have hung up, and the next step begun.
		p.seen[index].bare = a.status == http.StatusAccepted && len(a.body) == 0
	}
}

// deliver passes on the request that has been held longest, if there is one.
func (p *proxy) deliver() error {
	p.mu.Lock()
	if len(p.held) == 0 {
		p.mu.Unlock()
		return nil
	}
	req := p.held[0]
	p.held = p.held[1:]
	p.mu.Unlock()
	_, err := p.forward(req)
	return err
}

// forward goes on when the adapter hangs up, as a provider does.
func (p *proxy) forward(req request) (*answer, error) {
	ctx, cancel := context.WithTimeout(p.ctx, stepTimeout)
	defer cancel()
	out, err := http.NewRequestWithContext(ctx, req.method, p.upstream+req.uri, bytes.NewReader(req.body))
	if err != nil {
		return nil, fmt.Errorf("a request cannot be passed on to Config.Upstream: %w", sendonce.Scrub(err))
	}
	out.Header = req.header
	out.Header.Del("Accept-Encoding") // The faults work on the answer's plain bytes.
	resp, err := p.client.Do(out)     //nolint:bodyclose // ReadBody closes it.
	if err != nil {
		return nil, fmt.Errorf("Config.Upstream gave no answer: %w", sendonce.Scrub(err))
	}
	body, err := sendonce.ReadBody(resp, maxBodyBytes)
	if err != nil {
		return nil, fmt.Errorf("Config.Upstream gave no answer: %w", err)
	}
	return &answer{resp.StatusCode, resp.Header, body}, nil
}
