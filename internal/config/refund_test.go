package config_test

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

// till is an engine with a provider's kinds: pay, refund, and elsewhere, which
// refunds on another account.
type till struct {
	*testing.T
	db     *testdb.Database
	engine *engine.Engine
	// paid and pending are requests for 5000.
	paid, pending, rawID string
	// refunded adds up the ledger's refunds.
	refunded func() int64
	// reverse makes the provider take a committed payment back, if it can.
	reverse func(providerID string) error

	// complete plays the customer of a pending payment.
	complete func(*operation.Record) error

	posts atomic.Int64
	// deaf makes the provider act on a POST, and answer nothing.
	deaf atomic.Bool
}

func (f *till) open(fake http.Handler, payments, refunds, secret string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			f.posts.Add(1)
		}
		if f.deaf.Load() {
			w.WriteHeader(http.StatusBadGateway)
			w = httptest.NewRecorder()
		}
		fake.ServeHTTP(w, r)
	}))
	f.Cleanup(server.Close)
	c := load(f.T, fmt.Sprintf(`database: unused.db
kinds:
  pay: &pay {adapter: %s, retention: 1h, secret: %s, base_url: %q}
  refund: &refund {<<: *pay, adapter: %s, retention: forever}
  elsewhere: {<<: *refund, secret: %[2]s2}
`, payments, secret, server.URL, refunds))
	f.db = testdb.SQLite(f)
	var err error
	if f.engine, err = c.NewEngine(f.db.Open(f), slog.New(slog.DiscardHandler)); err != nil {
		f.Fatal(err)
	}
	f.pay("pay", "paid", f.paid, nil)
}

func eachProvider(t *testing.T, test func(*till)) {
	t.Run("stripe", func(t *testing.T) {
		fake := stripefake.New(stripefake.Config{})
		const request = `{"amount":5000,"currency":"usd","payment_method":%q}`
		f := &till{T: t, paid: fmt.Sprintf(request, stripefake.Pays), pending: fmt.Sprintf(request, stripefake.Authenticates), rawID: "payment_intent"}
		f.refunded = func() (sum int64) {
			for _, m := range fake.Movements() {
				if m.Kind == stripefake.Refunded {
					sum += m.Amount
				}
			}
			return sum
		}
		f.complete = func(r *operation.Record) error { return fake.Complete(r.ProviderID) }
		f.open(fake, "stripe-payment", "stripe-refund", "sk_test_a")
		test(f)
	})
	t.Run("midtrans", func(t *testing.T) {
		fake := midtransfake.New(midtransfake.Config{})
		const request = `{"transaction_details":{"gross_amount":5000},"payment_type":%s}`
		f := &till{
			T: t, rawID: "transaction_id", reverse: fake.Deny,
			paid:    fmt.Sprintf(request, `"credit_card","credit_card":{"token_id":"card-accepted"}`),
			pending: fmt.Sprintf(request, `"gopay"`),
		}
		f.refunded = func() (sum int64) {
			for _, entry := range fake.Ledger() {
				if entry.Status == "" {
					sum += entry.Amount
				}
			}
			return sum
		}
		f.complete = func(r *operation.Record) error { return fake.Pay(r.Reference()) }
		f.open(fake, "midtrans-charge", "midtrans-refund", midtransfake.ServerKey)
		if err := fake.Settle(f.pay("pay", "paid", f.paid, nil).ProviderID); err != nil {
			t.Fatal(err)
		}
		test(f)
	})
}

// pay performs an operation, in the scope shop unless key has another before a slash.
func (f *till) pay(kind, key, request string, want error, says ...string) *operation.Record {
	f.Helper()
	handle, err := f.engine.JSON(kind)
	if err != nil {
		f.Fatal(err)
	}
	scope, name, found := strings.Cut(key, "/")
	if !found {
		scope, name = "shop", key
	}
	res, err := handle.Do(f.Context(), operation.Key{Scope: scope, Name: name}, json.RawMessage(request))
	if !errors.Is(err, want) || !strings.Contains(fmt.Sprint(err), cmp.Or(says...)) {
		f.Fatalf("%s %s: error = %v, want %v %q", kind, request, err, want, says)
	}
	return res.Record
}

func TestARefundNamesItsPaymentByKey(t *testing.T) {
	eachProvider(t, func(f *till) {
		f.pay("refund", "part", `{"payment":"paid","amount":1200}`, nil)
		f.pay("refund", "part", `{"amount":1200, "payment":"paid"}`, nil)
		f.pay("refund", "part", `{"payment":"other","amount":1200}`, operation.ErrMismatch)
		f.pay("refund", "part", `{"payment":"paid"}`, operation.ErrMismatch)
		equal(f.T, f.refunded(), int64(1200))
	})
	eachProvider(t, func(f *till) {
		f.pay("refund", "all", `{"payment":"paid"}`, nil)
		equal(f.T, f.refunded(), int64(5000))
	})
}

func TestABadRefundIsRefusedWithNothingStored(t *testing.T) {
	eachProvider(t, func(f *till) {
		id, before := f.pay("pay", "paid", f.paid, nil).ProviderID, f.posts.Load()
		for request, says := range map[string]string{
			`{"payment":"paid","amount":null}`:            "null",
			`{"payment":"paid","amount":0}`:               "amount must be from 1",
			`{"payment":"paid","Amount":5}`:               "Amount",
			`{"payment":"paid","sum":5}`:                  "sum",
			`{"payment":"paid","amount":5,"amount":null}`: "",
			`{"payment":7}`:                               "as a string",
			`{"payment":null}`:                            "key is empty",
			`{"amount":5}`:                                `"payment" must be`,
			`{}`:                                          "key is empty",
			`null`:                                        "",
			`[]`:                                          "JSON object",
			fmt.Sprintf(`{%q:%q}`, f.rawID, id):           "give the payment's key",
			fmt.Sprintf(`{"payment":"paid",%q:%q}`, f.rawID, id): "give the payment's key",
		} {
			if f.pay("refund", "bad", request, operation.ErrInvalid, says) != nil {
				f.Errorf("%s was stored", request)
			}
		}
		equal(f.T, f.posts.Load(), before)
	})
}

func TestOnlyACommittedPaymentOfTheScopeAndAccountIsRefunded(t *testing.T) {
	eachProvider(t, func(f *till) {
		id := f.pay("pay", "paid", f.paid, nil).ProviderID
		f.pay("pay", "open", f.pending, operation.ErrPending)
		f.pay("refund", "first", `{"payment":"paid","amount":1}`, nil)
		before := f.posts.Load()

		f.pay("refund", "a", `{"payment":"open"}`, operation.ErrNoEffect, "it is pending")
		f.pay("refund", "b", `{"payment":"first"}`, operation.ErrDeclined, `its kind "refund"`)
		f.pay("refund", "c", `{"payment":"`+id+`"}`, operation.ErrNoEffect, "no operation with that key")
		f.pay("elsewhere", "d", `{"payment":"paid"}`, operation.ErrDeclined, `its kind "pay"`)
		for n := range 10 {
			f.pay("refund", fmt.Sprint("rival/", n), `{"payment":"paid"}`, operation.ErrNoEffect, "no operation with that key")
		}
		equal(f.T, f.posts.Load(), before)

		f.pay("refund", "despite the rival's slips", `{"payment":"paid","amount":2}`, nil)
		equal(f.T, f.refunded(), int64(3))
	})
}

func TestARefundWaitsForAPaymentThatMayYetCommit(t *testing.T) {
	eachProvider(t, func(f *till) {
		payment := f.pay("pay", "open", f.pending, operation.ErrPending)
		handle, err := f.engine.JSON("refund")
		if err != nil {
			f.Fatal(err)
		}
		early, err := handle.Do(f.Context(), operation.Key{Scope: "shop", Name: "r"}, json.RawMessage(`{"payment":"open"}`))
		equal(f.T, []bool{errors.Is(err, operation.ErrNoEffect), errors.Is(err, operation.ErrInvalid), operation.Retryable(err)}, []bool{true, false, true})

		if err := f.complete(payment); err != nil { // No webhook says so.
			f.Fatal(err)
		}
		equal(f.T, f.pay("refund", "r", `{"payment":"open"}`, nil).Reference(), early.Record.Reference())
		equal(f.T, f.refunded(), int64(5000))

		if _, err := f.engine.Cancel(f.Context(), f.pay("pay", "cancelled", f.pending, operation.ErrPending).ID); err != nil {
			f.Fatal(err)
		}
		f.pay("refund", "never", `{"payment":"cancelled"}`, operation.ErrDeclined, "it is cancelled")
	})
}

func TestAPaymentInConflictIsNotRefunded(t *testing.T) {
	eachProvider(t, func(f *till) {
		if f.reverse == nil {
			f.Skip("this provider never takes a payment back")
		}
		payment := f.pay("pay", "paid", f.paid, nil)
		if err := f.reverse(payment.ProviderID); err != nil {
			f.Fatal(err)
		}
		if _, err := f.engine.Check(f.Context(), payment.ID); err != nil {
			f.Fatal(err)
		}
		f.pay("refund", "r", `{"payment":"paid"}`, operation.ErrNoEffect, "conflict")
	})
}

func TestARefundSettlesAfterItsPaymentHasExpired(t *testing.T) {
	eachProvider(t, func(f *till) {
		f.deaf.Store(true)
		refund := f.pay("refund", "lost", `{"payment":"paid","amount":700}`, operation.ErrUnresolved)
		f.deaf.Store(false)
		f.db.Advance(2 * time.Hour)
		f.pay("refund", "late", `{"payment":"paid"}`, operation.ErrNoEffect, "expired")

		refund, err := f.engine.Check(f.Context(), refund.ID)
		if err != nil || refund.Status != operation.StatusCommitted || refund.Review != "" {
			f.Fatalf("the refund is %+v, %v", refund, err)
		}
		equal(f.T, f.refunded(), int64(700))
	})
}

func TestARefundIsFoundAfterARestoreOnceItsPaymentIs(t *testing.T) {
	eachProvider(t, func(f *till) {
		const request = `{"payment":"paid","amount":700}`
		f.pay("refund", "r", request, nil)
		f.pay("refund", "cancelled too late", request, nil)
		db, err := sql.Open("sqlite", f.db.Source)
		if err == nil {
			_, err = db.ExecContext(f.Context(), "DELETE FROM sekali_operations")
		}
		_, recoverErr := f.engine.Recover(f.Context(), 0)
		refunds, kindErr := f.engine.JSON("refund")
		if err := errors.Join(err, db.Close(), recoverErr, kindErr); err != nil {
			f.Fatal(err)
		}
		before := f.posts.Load()

		f.pay("refund", "r", request, operation.ErrUnresolved)
		f.pay("pay", "paid", f.paid, nil)
		f.db.Advance(time.Minute)
		f.pay("refund", "r", request, nil)
		// Midtrans cannot find a refund without its payment, so there the cancel is unresolved.
		_, err = refunds.Cancel(f.Context(), operation.Key{Scope: "shop", Name: "cancelled too late"})
		equal(f.T, []bool{errors.Is(err, operation.ErrCommitted), err == nil}, []bool{f.rawID == "payment_intent", false})
		equal(f.T, f.posts.Load(), before)
		equal(f.T, f.refunded(), int64(1400))
	})
}
