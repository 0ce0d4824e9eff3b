package midtrans_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/midtrans"
	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

type (
	chargeAttempt  = engine.Attempt[midtrans.ChargeRequest]
	snapAttempt    = engine.Attempt[midtrans.SnapRequest]
	captureAttempt = engine.Attempt[midtrans.CaptureRequest]
	refundAttempt  = engine.Attempt[midtrans.RefundRequest]
)

const absentAfter = 10 * time.Minute

// fixture is a real engine with every kind, and a fake on the same clock.
type fixture struct {
	t        *testing.T
	env      *enginetest.Env
	fake     *midtransfake.Server
	client   *midtrans.Client
	charges  *engine.Handle[midtrans.ChargeRequest, midtrans.Charge]
	refunds  *engine.Handle[midtrans.RefundRequest, midtrans.Refund]
	pages    *engine.Handle[midtrans.SnapRequest, midtrans.Charge]
	captures *engine.Handle[midtrans.CaptureRequest, midtrans.Charge]
	ahead    atomic.Int64
}

func newFixture(t *testing.T, cfg midtransfake.Config) *fixture {
	t.Helper()
	f := &fixture{t: t}
	cfg.Now = func() time.Time { return time.Now().Add(time.Duration(f.ahead.Load())) }
	f.fake = midtransfake.New(cfg)
	f.client = clientOf(t, f.fake)
	f.env = enginetest.New(f.t, enginetest.Config{Engine: engine.Config{Logger: slog.New(slog.DiscardHandler)}})
	f.registerKinds()
	return f
}

func (f *fixture) registerKinds() {
	f.charges = register(f, "charge", midtrans.Charges(f.client))
	f.pages = register(f, "page", midtrans.Snap(f.client))
	f.captures = register(f, "capture", midtrans.Captures(f.client))
	f.refunds = register(f, "refund", midtrans.Refunds(f.client))
}

func register[Req, Res any](f *fixture, name string, provider engine.Provider[Req, Res], changes ...func(*engine.Kind[Req, Res])) *engine.Handle[Req, Res] {
	f.t.Helper()
	kind := engine.Kind[Req, Res]{
		Name: name, Provider: provider, Retention: operation.Forever, AbsentAfter: absentAfter, Breaker: engine.Breaker{Failures: 1 << 20},
	}
	for _, change := range changes {
		change(&kind)
	}
	handle, err := engine.Register(f.env.Engine, kind)
	must(f.t, err)
	return handle
}

// pass moves both clocks, and does the work that has fallen due.
func (f *fixture) pass(d time.Duration) {
	f.ahead.Add(int64(d))
	f.env.Advance(d)
	f.env.Drain()
}

// charge runs a charge, and requires its error to match want.
func (f *fixture) charge(name string, request midtrans.ChargeRequest, want error) engine.Result[midtrans.Charge] {
	f.t.Helper()
	res, err := f.charges.Do(f.t.Context(), key(name), request)
	wantError(f.t, err, want)
	return res
}

// settled returns the order_id of a new card payment that can be refunded.
func (f *fixture) settled(name string) string {
	f.t.Helper()
	order := f.charge(name, card(midtransfake.CardAccepted), nil).Value.OrderID
	must(f.t, f.fake.Settle(order))
	return order
}

// refund runs a refund, and requires its error to match want.
func (f *fixture) refund(name, order string, amount int64, want error) engine.Result[midtrans.Refund] {
	f.t.Helper()
	res, err := f.refunds.Do(f.t.Context(), key(name), midtrans.RefundRequest{OrderID: order, Amount: &amount})
	wantError(f.t, err, want)
	return res
}

func (f *fixture) record(name string) *operation.Record {
	f.t.Helper()
	r, err := f.env.Engine.Get(f.t.Context(), f.env.Engine.ID(key(name)))
	must(f.t, err)
	return r
}

func (f *fixture) wantRecord(name string, status operation.Status, review operation.Review) {
	f.t.Helper()
	if r := f.record(name); r.Status != status || r.Review != review {
		f.t.Fatalf("%s is %s with review %q, want %s with %q", name, r.Status, r.Review, status, review)
	}
}

func (f *fixture) wantEntry(reference string, want midtransfake.Entry) {
	f.t.Helper()
	if got := f.fake.Ledger()[reference]; got != want {
		f.t.Fatalf("the ledger has %+v, want %+v", got, want)
	}
}

// notify delivers the fake's notifications, and runs the lookups that they ask for.
func (f *fixture) notify() {
	f.t.Helper()
	var group errgroup.Group
	group.SetLimit(32)
	for _, body := range f.fake.Notifications() {
		group.Go(func() error {
			if code := post(midtrans.Webhook(f.env.Engine, f.client), "/", body); code != http.StatusOK {
				return fmt.Errorf("the webhook answered %d", code)
			}
			return nil
		})
	}
	must(f.t, group.Wait())
	f.env.Drain()
}

func post(handler http.Handler, path string, body []byte) int {
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodPost, path, bytes.NewReader(body)))
	return w.Code
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func clientOf(t *testing.T, handler http.Handler) *midtrans.Client {
	t.Helper()
	client, err := midtrans.NewClient(midtrans.Config{BaseURL: serve(t, handler), ServerKey: midtransfake.ServerKey})
	must(t, err)
	return client
}

func key(name string) operation.Key { return operation.Key{Scope: "shop", Name: name} }

func newReference() string {
	var b [19]byte
	_, _ = rand.Read(b[:])
	return fmt.Sprintf("%x-%x", b[:16], b[16:])
}

func card(token string) midtrans.ChargeRequest {
	return midtrans.ChargeRequest{
		PaymentType: "credit_card", TransactionDetails: midtrans.TransactionDetails{GrossAmount: 50000},
		CreditCard: &midtrans.CreditCard{TokenID: token},
	}
}

func hold() midtrans.ChargeRequest {
	request := card(midtransfake.CardAccepted)
	request.CreditCard.Type = "authorize"
	return request
}

func page() midtrans.SnapRequest {
	return midtrans.SnapRequest{TransactionDetails: midtrans.TransactionDetails{GrossAmount: 50000}}
}

func transfer() midtrans.ChargeRequest { return method("bank_transfer", `{"bank":"bca"}`) }

func method(name, object string) (request midtrans.ChargeRequest) {
	text := fmt.Appendf(nil, `{"payment_type":%q,"transaction_details":{"gross_amount":50000},%[1]q:%s}`, name, object)
	if err := json.Unmarshal(text, &request); err != nil {
		panic(err)
	}
	return request
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("error = %v, want %v", got, want)
	}
}
