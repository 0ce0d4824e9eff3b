package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/examples/internal/bank"
	"github.com/sekali-go/sekali/examples/internal/stage"
	"github.com/sekali-go/sekali/operation"
)

func TestMain(m *testing.M) {
	stage.BeWorker(catchUp)
	m.Run()
}

const key = "key-1"

var payment = bank.Payment{Order: "1", Amount: 2500, Currency: "usd"}

func TestEachOrderIsChargedOnceAndMarkedPaid(t *testing.T) {
	f := newFixture(t)
	var out strings.Builder
	must(t, story(t.Context(), f.Database, f.bank, &out))

	const want = `A card pays.                                                   order 1 is paid
The customer clicks again, and gets the same answer.           order 1 is paid
A card is declined.                                            order 2 is unpaid
Another card pays.                                             order 2 is paid
The bank charges, its answer is lost, and the lookup fails.    order 3 is unpaid
Another card is refused, since the first may have paid.        order 3 is unpaid
Another process's reconciler asks the bank.                    order 3 is paid
The bank got 4 requests and made 3 charges.
`
	if out.String() != want {
		t.Errorf("got:\n%swant:\n%s", out.String(), want)
	}
	f.wantLedger(4, 3)
}

func TestAnOrderThatIsNotStoredIsNeverCharged(t *testing.T) {
	f := newFixture(t)
	_, err := f.shop.store.DB().Exec("CREATE TRIGGER broken BEFORE INSERT ON orders BEGIN SELECT RAISE(ABORT, 'broken'); END")
	must(t, err)
	if err := f.shop.checkout(t.Context(), key, payment); err == nil {
		t.Fatal("checkout succeeded without an order")
	}
	must(t, stage.RunWorker(t.Context(), f.site, nil))
	f.wantLedger(0, 0)
}

func TestAnotherProcessPaysAnOrderWhoseCallWasNotMade(t *testing.T) {
	f := newFixture(t)
	f.bank.FailCalls(restfake.RateLimit)
	if err := f.shop.checkout(t.Context(), key, payment); !operation.Retryable(err) {
		t.Fatalf("got %v, want an error to retry", err)
	}
	f.wantOrder("unpaid")
	must(t, stage.RunWorker(t.Context(), f.site, nil))
	f.wantOrder("paid")
	f.wantLedger(2, 1)
}

func TestOneOfManyCardsPays(t *testing.T) {
	f := newFixture(t)
	var cards sync.WaitGroup
	for i := range 8 {
		cards.Go(func() {
			err := f.shop.checkout(t.Context(), fmt.Sprint("card-", i), payment)
			if err != nil && !errors.Is(err, operation.ErrSubjectTaken) {
				t.Error(err)
			}
		})
	}
	cards.Wait()
	f.wantOrder("paid")
	f.wantLedger(1, 1)
}

func TestALateHookForADeclineLeavesTheOrderPaid(t *testing.T) {
	f := newFixture(t)
	declined := payment
	declined.Simulate = "declined"
	if err := f.shop.checkout(t.Context(), key, declined); !errors.Is(err, operation.ErrDeclined) {
		t.Fatalf("got %v, want a decline", err)
	}
	must(t, f.shop.checkout(t.Context(), "key-2", payment))

	res, _ := f.shop.charge.Get(t.Context(), paymentKey(payment.Order, key))
	must(t, f.shop.store.Transact(t.Context(), func(ctx context.Context, tx *sql.Tx) error {
		return markOrder(ctx, tx, engine.Settled[bank.Payment, bank.Receipt]{Record: res.Record, Request: declined})
	}))
	f.wantOrder("paid")
	f.wantLedger(2, 1)
}

func TestCheckoutRetriesACallThatIsPresumedLost(t *testing.T) {
	f := newFixture(t)
	f.bank.FailCalls(restfake.DropRequest)
	if err := f.shop.checkout(t.Context(), key, payment); !errors.Is(err, operation.ErrUnresolved) {
		t.Fatalf("got %v, want it unresolved", err)
	}

	later, err := stage.Open(t.Context(), f.Database, 10*time.Minute)
	must(t, err)
	defer later.Close()
	provider, err := bank.Connect(f.Bank)
	must(t, err)
	charge, err := engine.Register(later.Engine, engine.Kind[bank.Payment, bank.Receipt]{
		Name: "charge", Provider: provider, Retention: operation.Forever, OnSettled: sqlite.Hook(markOrder), AbsentAfter: time.Minute,
	})
	must(t, err)
	if _, err := charge.Check(t.Context(), paymentKey(payment.Order, key)); !errors.Is(err, operation.ErrNoEffect) {
		t.Fatalf("got %v, want no effect", err)
	}
	must(t, (&shop{store: later.Store, charge: charge}).checkout(t.Context(), key, payment))
	f.wantOrder("paid")
	f.wantLedger(2, 1)
}

type fixture struct {
	site
	t    *testing.T
	bank *bank.Fake
	shop *shop
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	fake := bank.Start(restfake.Config{})
	t.Cleanup(fake.Close)
	at := site{Database: filepath.Join(t.TempDir(), "shop.db"), Bank: fake.URL}
	app, s, err := at.open(t.Context(), 0)
	must(t, err)
	t.Cleanup(func() { must(t, app.Close()) })
	return &fixture{site: at, t: t, bank: fake, shop: s}
}

func (f *fixture) wantOrder(want string) {
	f.t.Helper()
	if got, err := f.shop.state(f.t.Context(), payment.Order); got != want || err != nil {
		f.t.Errorf("the order is %q (%v), want %q", got, err, want)
	}
}

func (f *fixture) wantLedger(requests, charges int) {
	f.t.Helper()
	if got := f.bank.Summary(); got.Requests != requests || got.Movements != charges {
		f.t.Errorf("ledger = %+v, want %d requests and %d charges", got, requests, charges)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
