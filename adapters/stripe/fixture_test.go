package stripe_test

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

const (
	secret    = "sk_test_51Hush"
	reference = "0123456789abcdef0123456789abcdef-a1b2c3"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("error = %v, want %v", err, want)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func clientOf(t *testing.T, h http.Handler) *stripe.Client {
	return must(stripe.New(stripe.Config{Secret: secret, BaseURL: serve(t, h)}))
}

func pay(method string) stripe.PaymentRequest {
	return stripe.PaymentRequest{Amount: 2500, Currency: "usd", PaymentMethod: method}
}

func key(name string) operation.Key { return operation.Key{Scope: "shop", Name: name} }

// shop is a real engine in front of the fake.
type shop struct {
	*enginetest.Env
	t       *testing.T
	fake    *stripefake.Server
	client  *stripe.Client
	charge  *engine.Handle[stripe.PaymentRequest, stripe.Payment]
	refund  *engine.Handle[stripe.RefundRequest, stripe.Refund]
	webhook http.Handler
	log     lockedLog
	ahead   atomic.Int64
}

type shopConfig struct {
	fake        stripefake.Config
	client      stripe.Config
	absentAfter time.Duration // Of refunds.
	// front stands between the adapter and the fake.
	front func(fake http.Handler) http.Handler
}

func newShop(t *testing.T, cfg shopConfig) *shop {
	s := &shop{t: t}
	s.Env = enginetest.New(t, enginetest.Config{Engine: engine.Config{
		Logger: slog.New(slog.NewTextHandler(&s.log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}})
	cfg.fake.Now = func() time.Time { return time.Now().Add(time.Duration(s.ahead.Load())) }
	s.fake = stripefake.New(cfg.fake)
	var handler http.Handler = s.fake
	if cfg.front != nil {
		handler = cfg.front(handler)
	}
	cfg.client.Secret, cfg.client.BaseURL = secret, serve(t, handler)
	s.client = must(stripe.New(cfg.client))
	lookups, breaker := engine.Lookups{PerSecond: 1e6}, engine.Breaker{Failures: 1e6}
	s.charge = must(engine.Register(s.Engine, engine.Kind[stripe.PaymentRequest, stripe.Payment]{
		Name: "charge", Provider: stripe.Payments(s.client), Retention: operation.Forever, Lookups: lookups, Breaker: breaker,
	}))
	s.refund = must(engine.Register(s.Engine, engine.Kind[stripe.RefundRequest, stripe.Refund]{
		Name: "refund", Provider: stripe.Refunds(s.client), Retention: operation.Forever, Lookups: lookups, Breaker: breaker,
		AbsentAfter: cfg.absentAfter,
	}))
	s.webhook = must(stripe.Webhook(s.Engine, stripe.WebhookConfig{Secrets: []string{"whsec_test"}}))
	return s
}

// pass lets time pass on both clocks, and does what falls due.
func (s *shop) pass(d time.Duration) {
	s.ahead.Add(int64(d))
	s.Advance(d)
	s.Drain()
}

func (s *shop) deliver() {
	s.t.Helper()
	noError(s.t, s.fake.Deliver(s.webhook, s.fake.TakeEvents()...))
	s.Drain()
}

func (s *shop) paid(name, method string) string {
	s.t.Helper()
	res, err := s.charge.Do(s.t.Context(), key(name), pay(method))
	noError(s.t, err)
	return res.Value.ID
}

func (s *shop) record(name string) *operation.Record {
	return must(s.Engine.Get(s.t.Context(), s.Engine.ID(key(name))))
}

type lockedLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lockedLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *lockedLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
