package engine_test

import (
	"context"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func TestRenamedKindCarriesOnWithItsOldRecords(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		old := a.another().register(chargeKind{Name: "pay", OnSettled: engine.AtLeastOnce(appFailingHook)})
		a.provider.Script(enginetest.Succeed, enginetest.Pend, enginetest.Refuse)
		appPay(t, old, key("paid"), nil)
		appPay(t, old, key("pending"), operation.ErrPending)
		appPay(t, old, key("refused"), operation.ErrNoEffect)
		appSubmit(t, old, key("queued"), nil)
		appSubmit(t, old, key("unwanted"), nil)

		appPay(t, a.another().register(chargeKind{}), key("paid"), operation.ErrMismatch)

		charge := a.register(chargeKind{Aliases: []string{"pay"}, OnSettled: a.hook(appNoteStatus)})
		if !appPay(t, charge, key("paid"), nil).Replayed || !appSubmit(t, charge, key("queued"), nil).Duplicate {
			t.Error("an old record was not recognised")
		}
		_, err := charge.Do(t.Context(), key("paid"), payment{Amount: 501})
		wantErr(t, err, operation.ErrMismatch)
		appPay(t, charge, key("refused"), nil)
		appCancel(t, charge, key("unwanted"), nil)
		a.provider.Finish(key("pending"), operation.Succeeded)
		a.Advance(time.Minute)
		a.Drain()
		a.wantLedger(5, 4)
		a.wantEntries("paid committed", "pending committed", "refused committed", "queued committed", "unwanted cancelled")
	})
}

func appFailingHook(context.Context, appSettled) error { return errApp }

func TestRenamedLocalKindReplays(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		a.commit(appCrediting(appRegisterLocal(a.another()), "m1"))
		renamed, err := engine.RegisterLocal(a.Engine, engine.LocalKind[payment, receipt]{Name: "top-up", Aliases: []string{"credit"}})
		wantErr(t, err, nil)
		a.commit(appCrediting(renamed, "m1"))
		a.wantEntries("m1")
	})
}

func TestAliasCannotBeAnotherKindsName(t *testing.T) {
	t.Parallel()
	f := newFixture(t, enginetest.Config{})
	f.register(chargeKind{Aliases: []string{"pay"}})
	for _, kind := range []chargeKind{{Name: "pay"}, {Name: "refund", Aliases: []string{"charge"}}, {Name: "refund", Aliases: []string{"pay"}}} {
		kind.Provider, kind.Retention = f.provider, time.Hour
		if _, err := engine.Register(f.Engine, kind); err == nil {
			t.Errorf("%s with aliases %q was registered", kind.Name, kind.Aliases)
		}
	}
}
