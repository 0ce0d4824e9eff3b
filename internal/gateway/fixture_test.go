package gateway_test

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/gateway"
	"github.com/sekali-go/sekali/internal/testkit"
	"github.com/sekali-go/sekali/internal/webhook"
	"github.com/sekali-go/sekali/operation"
)

type payment struct {
	Amount int    `json:"amount"`
	Note   string `json:"note,omitempty"`
}

type kind = engine.Kind[payment, payment]

// The tokens. The shop and its refunds desk share a scope.
const (
	shopToken    = "shop-token"
	refundsToken = "refunds-token"
	rivalToken   = "rival-token"
)

const five = `{"amount":5}`

// testTimeout is how long a test waits for what has to happen.
const testTimeout = 2 * time.Minute

type setup struct {
	env     enginetest.Config
	charge  kind
	gateway gateway.Config
	serve   gateway.ServeConfig
	// wrapStore and wrapProvider are optional.
	wrapProvider func(engine.Provider[payment, payment]) engine.Caller[payment, payment]
	wrapStore    func(engine.Store) engine.Store
}

// fixture is a gateway on a socket, with the kinds charge, which can be closed
// at the provider, and refund, which cannot.
type fixture struct {
	*enginetest.Env
	t        *testing.T
	provider *enginetest.Provider[payment, payment]
	charge   *engine.Handle[payment, payment]
	address  string
	url      string
	client   *http.Client
	log      testkit.Log
	// stop starts the shutdown, and served is closed when Serve has returned.
	stop   context.CancelFunc
	served chan struct{}
	// A call whose key starts with "held" signals arrived, and lasts until release.
	arrived chan struct{}
	release func()
	// answered has each method, path and status of the OpenAPI file that was seen.
	answered sync.Map
}

func newFixture(t *testing.T, s setup) *fixture {
	t.Helper()
	held := make(chan struct{})
	f := &fixture{
		Env: enginetest.New(t, s.env), t: t, served: make(chan struct{}), arrived: make(chan struct{}, 1000),
		release: sync.OnceFunc(func() { close(held) }),
		client:  &http.Client{Transport: &http.Transport{ExpectContinueTimeout: testTimeout}, Timeout: testTimeout},
	}
	if s.wrapStore != nil {
		f.Engine = must(engine.New(s.wrapStore(f.Store), s.env.Engine))
	}
	f.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	f.provider = &enginetest.Provider[payment, payment]{
		Respond: func(c enginetest.Call[payment]) payment { return c.Request },
		OnCall: func(ctx context.Context, a engine.Attempt[payment]) {
			if strings.HasPrefix(a.Key.Name, "held") {
				f.arrived <- struct{}{}
				if <-held; ctx.Err() != nil {
					t.Error("a call was aborted")
				}
			}
		},
	}
	s.charge.Name, s.charge.Provider, s.charge.Retention, s.charge.Timeout = "charge", f.provider.WithCancel(), operation.Forever, testTimeout
	if s.wrapProvider != nil {
		s.charge.Provider = s.wrapProvider(f.provider)
	}
	f.charge = must(engine.Register(f.Engine, s.charge))
	must(engine.Register(f.Engine, kind{Name: "refund", Provider: f.provider, Retention: time.Hour}))

	s.gateway.Logger = slog.New(slog.NewJSONHandler(&f.log, nil))
	s.serve.Logger = s.gateway.Logger
	s.gateway.Clients = []gateway.Client{
		{Scope: "shop", Token: shopToken, Kinds: []string{"charge"}},
		{Scope: "shop", Token: refundsToken, Kinds: []string{"refund"}},
		{Scope: "rival", Token: rivalToken, Kinds: []string{"charge", "refund"}},
	}
	if s.gateway.Webhooks == nil {
		s.gateway.Webhooks = map[string]http.Handler{"charge": webhook.Handler(f.Engine, readEvent)}
	}
	handler := must(gateway.New(f.Engine, s.gateway))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	f.address, f.url = listener.Addr().String(), "http://"+listener.Addr().String()
	var ctx context.Context
	ctx, f.stop = context.WithCancel(t.Context())
	go func() {
		defer close(f.served)
		if err := gateway.Serve(ctx, listener, handler, s.serve); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() {
		f.release()
		f.client.CloseIdleConnections()
		receive(t, f.served)
	})
	return f
}

// readEvent takes a body that is a reference.
func readEvent(r *http.Request, body []byte) ([]webhook.Mention, error) {
	if r.Header.Get("Signature") != "good" {
		return nil, errors.New("the signature is wrong")
	}
	return []webhook.Mention{{Reference: string(body)}}, nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func receive[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(testTimeout):
		t.Fatal("it never happened")
	}
	return value
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	testkit.Until(t, "it happens", holds)
}

type answer struct {
	t      *testing.T
	status int
	header http.Header
	body   string
	json   map[string]any
}

// want checks the status, and a problem's code or an operation's detail or state.
func (a answer) want(status int, what string) answer {
	a.t.Helper()
	if got := cmp.Or(a.text("code"), a.text("detail"), a.text("state")); a.status != status || got != what {
		a.t.Fatalf("got %d %s, want %d %s: %.500s", a.status, got, status, what, a.body)
	}
	return a
}

func (a answer) wantHeader(name, value string) answer {
	a.t.Helper()
	if got := a.header.Get(name); got != value {
		a.t.Fatalf("%s is %q, want %q", name, got, value)
	}
	return a
}

func (a answer) text(member string) string {
	text, _ := a.json[member].(string)
	return text
}

func (a answer) path() string { return "/v1/operations/" + a.text("id") }

// request is the shop's, unless the header, in pairs, says otherwise. An empty
// value removes one.
func (f *fixture) request(method, target, body string, header ...string) *http.Request {
	req := must(http.NewRequestWithContext(f.t.Context(), method, f.url+target, strings.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+shopToken)
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(header); i += 2 {
		if req.Header.Set(header[i], header[i+1]); header[i+1] == "" {
			req.Header.Del(header[i])
		}
	}
	return req
}

// send checks every answer against the OpenAPI file.
func (f *fixture) send(req *http.Request) answer {
	f.t.Helper()
	res, err := f.client.Do(req)
	if err != nil {
		f.t.Error(err)
		return answer{t: f.t}
	}
	defer res.Body.Close()
	a := f.read(res)
	f.conform(req, a)
	return a
}

func (f *fixture) read(res *http.Response) answer {
	a := answer{t: f.t, status: res.StatusCode, header: res.Header, body: string(must(io.ReadAll(res.Body)))}
	_ = json.Unmarshal([]byte(a.body), &a.json)
	return a
}

func (f *fixture) postTo(target, key, body string, header ...string) answer {
	f.t.Helper()
	return f.send(f.request(http.MethodPost, target, body, append([]string{"Idempotency-Key", key}, header...)...))
}

func (f *fixture) post(key string, header ...string) answer {
	f.t.Helper()
	return f.postTo("/v1/charge", key, five, header...)
}

func (f *fixture) postLater(key string, header ...string) <-chan answer {
	answered := make(chan answer, 1)
	go func() { answered <- f.post(key, header...) }()
	return answered
}

func (f *fixture) get(target string, header ...string) answer {
	f.t.Helper()
	return f.send(f.request(http.MethodGet, target, "", header...))
}

func (f *fixture) cancel(of answer, header ...string) answer {
	f.t.Helper()
	return f.postTo(of.path()+"/cancel", "", "", header...)
}

func as(token string) []string { return []string{"Authorization", "Bearer " + token} }

func key(name string) operation.Key { return operation.Key{Scope: "shop", Name: name} }

// status returns what is stored under a key of the shop's.
func (f *fixture) status(name string) operation.Status {
	if r, _ := f.Engine.Get(f.t.Context(), f.Engine.ID(key(name))); r != nil {
		return r.Status
	}
	return ""
}

func (f *fixture) wantCalls(calls int) {
	f.t.Helper()
	if got := len(f.provider.Ledger()); got != calls {
		f.t.Fatalf("the provider got %d calls, want %d", got, calls)
	}
}

func (f *fixture) wantNothingStored() {
	f.t.Helper()
	f.wantCalls(0)
	for r, err := range f.Engine.List(f.t.Context(), engine.Filter{}) {
		f.t.Fatalf("stored: %v, %v", r, err)
	}
}

func (f *fixture) closeStore() {
	if closer, ok := f.Store.(io.Closer); !ok || closer.Close() != nil {
		f.t.Fatal("the store did not close")
	}
}

// dial sends text as it is, and leaves the connection open.
func (f *fixture) dial(text string) net.Conn {
	conn := must(net.Dial("tcp", f.address))
	f.t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(testTimeout))
	_, _ = io.WriteString(conn, strings.ReplaceAll(text, "\n", "\r\n"))
	return conn
}

func (f *fixture) answerOn(conn net.Conn) answer {
	f.t.Helper()
	res, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		f.t.Fatal(err)
	}
	defer res.Body.Close()
	return f.read(res)
}

// head is the header of a POST whose body has 12 bytes, as five has.
func head(token, key string) string {
	return "POST /v1/charge HTTP/1.1\nHost: gateway\nAuthorization: Bearer " + token + "\nIdempotency-Key: " + key +
		"\nContent-Type: application/json\nContent-Length: 12\n\n"
}
