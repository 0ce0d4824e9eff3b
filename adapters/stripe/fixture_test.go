package stripe_test

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testkit"
	"github.com/sekali-go/sekali/operation"
)

const (
	secret    = "sk_test_51Hush"
	reference = "0123456789abcdef0123456789abcdef-a1b2c3"
	// reversed is what [shop.want] says of a reversal in a kind that has no OnReversed.
	reversed = "committed reversed conflict"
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

// rewrite is a front that edits the body of each answer.
func rewrite(edit func(string) string) func(http.Handler) http.Handler {
	return func(fake http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			recorded := httptest.NewRecorder()
			fake.ServeHTTP(recorded, r)
			w.WriteHeader(recorded.Code)
			_, _ = w.Write([]byte(edit(recorded.Body.String())))
		})
	}
}

// before is a front that runs act just before each request whose path has that end.
func before(pathEnd string, act func()) func(http.Handler) http.Handler {
	return func(fake http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, pathEnd) {
				act()
			}
			fake.ServeHTTP(w, r)
		})
	}
}

func clientOf(t *testing.T, h http.Handler) *stripe.Client {
	return must(stripe.New(stripe.Config{Secret: secret, BaseURL: serve(t, h)}))
}

func pay(method string) stripe.PaymentRequest {
	return stripe.PaymentRequest{Amount: 2500, Currency: "usd", PaymentMethod: method}
}

func hold(method string) stripe.PaymentRequest {
	request := pay(method)
	request.CaptureMethod = "manual"
	return request
}

// basket comes to 2500, as pay does.
func basket() stripe.CheckoutRequest {
	price := &stripe.PriceData{Currency: "USD", UnitAmount: new(int64(1250)), ProductData: map[string]any{"name": "A kettle"}}
	return stripe.CheckoutRequest{SuccessURL: "https://shop.example/done", LineItems: []stripe.LineItem{{PriceData: price, Quantity: 2}}}
}

var (
	share = stripe.TransferRequest{Amount: 700, Currency: "usd", Destination: "acct_seller"}
	wages = stripe.PayoutRequest{Amount: 900, Currency: "usd"}
)

func key(name string) operation.Key { return operation.Key{Scope: "shop", Name: name} }

// shop is a real engine in front of the fake.
type shop struct {
	*enginetest.Env
	t        *testing.T
	fake     *stripefake.Server
	client   *stripe.Client
	charge   *engine.Handle[stripe.PaymentRequest, stripe.Payment]
	refund   *engine.Handle[stripe.RefundRequest, stripe.Refund]
	checkout *engine.Handle[stripe.CheckoutRequest, stripe.Session]
	capture  *engine.Handle[stripe.CaptureRequest, stripe.Payment]
	transfer *engine.Handle[stripe.TransferRequest, stripe.Transfer]
	payout   *engine.Handle[stripe.PayoutRequest, stripe.Payout]
	webhook  http.Handler
	log      testkit.Log
	ahead    *atomic.Int64
	cfg      shopConfig
}

type shopConfig struct {
	fake        stripefake.Config
	client      stripe.Config
	absentAfter time.Duration // Of the kinds that cannot bar a lost call.
	cancelAfter time.Duration // Of payments and checkouts.
	// failures opens a kind's breaker. By default, nothing does.
	failures int
	// front stands between the adapter and the fake.
	front func(fake http.Handler) http.Handler
}

func newShop(t *testing.T, cfg shopConfig) *shop {
	ahead := new(atomic.Int64)
	cfg.fake.Now = func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	s := &shop{t: t, ahead: ahead, fake: stripefake.New(cfg.fake), cfg: cfg}
	var handler http.Handler = s.fake
	if cfg.front != nil {
		handler = cfg.front(handler)
	}
	cfg.client.Secret, cfg.client.BaseURL = secret, serve(t, handler)
	s.client = must(stripe.New(cfg.client))
	s.Env = enginetest.New(t, enginetest.Config{Engine: engine.Config{
		Logger: slog.New(slog.NewTextHandler(&s.log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}})
	s.charge = register(s, "charge", stripe.Payments(s.client), 0, cfg.cancelAfter)
	s.checkout = register(s, "checkout", stripe.Checkouts(s.client), 0, cfg.cancelAfter)
	s.capture = register(s, "capture", stripe.Captures(s.client), cfg.absentAfter, 0)
	s.refund = register(s, "refund", stripe.Refunds(s.client), cfg.absentAfter, 0)
	s.transfer = register(s, "transfer", stripe.Transfers(s.client), cfg.absentAfter, 0)
	s.payout = register(s, "payout", stripe.Payouts(s.client), cfg.absentAfter, 0)
	s.webhook = must(stripe.Webhook(s.Engine, stripe.WebhookConfig{Secrets: []string{"whsec_test"}}))
	return s
}

func register[Req, Res any](s *shop, name string, p engine.Provider[Req, Res], absentAfter, cancelAfter time.Duration) *engine.Handle[Req, Res] {
	return must(engine.Register(s.Engine, engine.Kind[Req, Res]{
		Name: name, Provider: p, Retention: operation.Forever, AbsentAfter: absentAfter, CancelAfter: cancelAfter,
		Lookups: engine.Lookups{PerSecond: 1e6}, Breaker: engine.Breaker{Failures: cmp.Or(s.cfg.failures, 1e6)},
	}))
}

// do performs an operation, and requires the error want.
func do[Req, Res any](s *shop, kind *engine.Handle[Req, Res], name string, request Req, want error) Res {
	s.t.Helper()
	res, err := kind.Do(s.t.Context(), key(name), request, engine.Subject("order:42"))
	wantError(s.t, err, want)
	return res.Value
}

// want checks a record's status, with "reversed" and its flag if it has them.
func (s *shop) want(name, want string) {
	s.t.Helper()
	r := s.record(name)
	got := string(r.Status)
	if !r.ReversedAt.IsZero() {
		got += " reversed"
	}
	if got = strings.TrimSpace(got + " " + string(r.Review)); got != want {
		s.t.Errorf("%s is %q (%s; %s), want %q", name, got, r.Notes.Reason, r.Notes.ReviewReason, want)
	}
}

// wantLedger checks every movement of money, each as its kind and amount.
func (s *shop) wantLedger(want ...string) {
	s.t.Helper()
	var got []string
	for _, m := range s.fake.Movements() {
		got = append(got, fmt.Sprint(m.Kind, " ", m.Amount))
	}
	equal(s.t, "the ledger", strings.Join(got, ", "), strings.Join(want, ", "))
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
