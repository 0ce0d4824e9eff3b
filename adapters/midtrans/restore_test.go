package midtrans_test

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// loseDatabase goes on, an hour later, with an empty database that is in recovery.
func (f *fixture) loseDatabase() {
	store, err := sqlite.Open(f.t.Context(), filepath.Join(f.t.TempDir(), "new.db"), sqlite.Config{
		Installation: f.env.Store.Installation(), Adopt: true, ClockOffset: func() time.Duration { return time.Duration(f.ahead.Load()) },
	})
	must(f.t, err)
	eng, err := engine.New(store, engine.Config{Logger: slog.New(slog.DiscardHandler)})
	must(f.t, err)
	f.t.Cleanup(func() {
		must(f.t, eng.Close(context.Background()))
		must(f.t, store.Close())
	})
	f.ahead.Add(int64(time.Hour))
	f.env = &enginetest.Env{Engine: eng, Store: store}
	f.registerKinds()
}

func TestEveryProviderFindsWhatALostDatabaseHadPaid(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	// A refusal first, so that the charge is paid under a later reference than a new key gets.
	f.fake.FailCalls(midtransfake.RateLimit)
	f.charge("card", card(midtransfake.CardAccepted), operation.ErrNoEffect)
	order := f.settled("card")
	f.refund("refund", order, 5000, nil)
	held := f.charge("hold", hold(), operation.ErrPending).Value
	f.capture("capture", held, 50000, nil)
	must(t, f.fake.Pay(f.open("paid page", page()).Token))
	begun := f.open("begun page", page())
	must(t, f.fake.Choose(begun.Token, "bca_va"))
	unused := f.open("unused page", page())
	before := f.fake.Ledger()

	f.loseDatabase()
	f.charge("card", card(midtransfake.CardAccepted), nil)
	f.refund("refund", order, 5000, nil)
	f.charge("hold", hold(), nil)
	f.capture("capture", held, 50000, nil)
	_, err := f.pages.Do(t.Context(), key("paid page"), page())
	must(t, err)
	_, err = f.pages.Do(t.Context(), key("begun page"), page())
	wantError(t, err, operation.ErrPending)
	f.open("unused page", page())
	if f.fake.Choose(unused.Token, "gopay") == nil {
		t.Error("the forgotten page can be paid beside its replacement")
	}
	for name, entry := range f.fake.Ledger() {
		if entry != before[name] {
			t.Errorf("%s went from %+v to %+v", name, before[name], entry)
		}
	}

	must(t, f.fake.Pay(begun.Token))
	_, err = f.pages.Check(t.Context(), key("begun page"))
	must(t, err)
	for _, name := range []string{"card", "refund", "hold", "capture", "paid page", "begun page"} {
		f.wantRecord(name, operation.StatusCommitted, "")
	}
	f.charge("new", card(midtransfake.CardAccepted), nil)
}

func TestCancellingAForgottenKeyAsksMidtransFirst(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	f.refund("refund", f.settled("paid"), 5000, nil)
	f.charge("denied", card(midtransfake.CardDenied), operation.ErrDeclined)
	transferOrder := f.charge("transfer", transfer(), operation.ErrPending).Value.OrderID
	begun := f.open("page", page())
	must(t, f.fake.Choose(begun.Token, midtransfake.CardDenied))

	f.loseDatabase()
	for name, want := range map[string]error{"paid": operation.ErrCommitted, "denied": nil, "transfer": nil, "never used": nil} {
		_, err := f.charges.Cancel(t.Context(), key(name))
		wantError(t, err, want)
	}
	f.wantEntry(transferOrder, midtransfake.Entry{Requests: 1, Status: "expire"})
	_, err := f.pages.Cancel(t.Context(), key("page")) // It is still open, and its token is lost.
	wantError(t, err, operation.ErrUnresolved)
	_, err = f.refunds.Cancel(t.Context(), key("refund")) // Nothing says which payment to ask about.
	wantError(t, err, operation.ErrUnresolved)
}
