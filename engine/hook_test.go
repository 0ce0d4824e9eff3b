package engine_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func appNoteReview(ctx context.Context, tx appTx, s appSettled) error {
	return tx.add(ctx, s.Record.Key.Name+" "+string(s.Record.Review))
}

// appOweHooks submits payments here, and has a process with no hooks settle them.
func appOweHooks(f *fixture, charge *chargeHandle, n int) (entries []string) {
	_, err := charge.SubmitMany(f.t.Context(), appSubmissions("shop", n))
	wantErr(f.t, err, nil)
	bare := f.another()
	bare.register(chargeKind{})
	bare.Drain()
	for i := range n {
		entries = append(entries, fmt.Sprint("k", i, " committed"))
	}
	return entries
}

func TestOnSettledRunsOnceForEverySortOfSettlement(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		charge := a.register(chargeKind{OnSettled: a.hook(func(ctx context.Context, tx appTx, s appSettled) error {
			return tx.add(ctx, fmt.Sprint(s.Record.Key.Name, " ", s.Record.Status, " ", s.Request.Amount, " ", s.Value.Amount))
		})})
		a.provider.Script(enginetest.Succeed, enginetest.Decline, enginetest.Pend, enginetest.Refuse)
		for range 2 {
			for _, res := range []engine.Result[receipt]{appPay(t, charge, key("a"), nil), appPay(t, charge, key("b"), operation.ErrDeclined)} {
				if !res.Hooked {
					t.Errorf("%s is not reported as hooked", res.Record.Status)
				}
			}
		}
		if appPay(t, charge, key("c"), operation.ErrPending).Hooked || appPay(t, charge, key("d"), operation.ErrNoEffect).Hooked {
			t.Error("what is not settled is reported as hooked")
		}
		a.wantEntries("a committed 500 500", "b declined 500 500")

		appCancel(t, charge, key("d"), nil)
		appCancel(t, charge, key("tombstone"), nil)
		a.provider.Finish(key("c"), operation.Succeeded)
		a.Advance(time.Minute)
		a.Drain()
		a.wantEntries("a committed 500 500", "b declined 500 500", "c committed 500 500", "d cancelled 500 0")
	})
}

func TestHookWaitsForAProcessThatHasIt(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		charge := a.register(chargeKind{OnSettled: a.hook(appNoteStatus)})
		bare := a.another()
		bareCharge := bare.register(chargeKind{})
		a.provider.Script(enginetest.Pend)
		appPay(t, charge, key("k"), operation.ErrPending)
		a.provider.Finish(key("k"), operation.Succeeded)
		a.Advance(time.Minute)
		bare.Drain()
		if appPay(t, bareCharge, key("k"), nil).Hooked {
			t.Error("a hook that is owed is reported as run")
		}

		a.Advance(30 * 24 * time.Hour)
		bare.Drain()
		if r := a.wantStatus(key("k"), operation.StatusCommitted); r.Review != operation.Overdue {
			t.Errorf("review = %q, want overdue", r.Review)
		}
		a.wantEntries()

		a.Drain()
		a.wantEntries("k committed")
		a.wantLedger(1, 1)
		appWantAbsent(a.fixture, key("k")) // Nothing is owed now, and its retention is over.
	})
}

func TestProcessWithOnlyTheOtherHookNeitherStarvesNorSpinsOnAPendingHook(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		charge := a.register(chargeKind{OnSettled: a.hook(appNoteStatus), OnReview: a.hook(appNoteReview)})
		entries := appOweHooks(a.fixture, charge, 3)
		reviewer := a.another()
		reviewer.register(chargeKind{OnReview: a.hook(appNoteReview)})

		before := a.wantStatus(key("k0"), operation.StatusCommitted)
		reviewer.Drain()
		if after := a.wantStatus(key("k0"), operation.StatusCommitted); !after.HookAt.Equal(before.HookAt) {
			t.Error("a process that lacks the hook wrote to its record")
		}

		// Now it has work of its own on each record, for which it leases them.
		a.Advance(2 * time.Hour)
		reviewer.Drain()
		flags := []string{"k0 overdue", "k1 overdue", "k2 overdue"}
		a.wantEntries(flags...)
		a.Reconcile()
		a.wantEntries(append(entries, flags...)...)
	})
}

func TestFailingHookIsUndoneBacksOffAndIsFlaggedUntilItWorks(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		var (
			runs   atomic.Int64
			mended atomic.Bool
		)
		charge := a.register(chargeKind{
			Backoff:  engine.Backoff{Min: 10 * time.Minute},
			OnReview: a.hook(appNoteReview),
			OnSettled: a.hook(func(ctx context.Context, tx appTx, s appSettled) error {
				err := appNoteStatus(ctx, tx, s)
				if runs.Add(1) == 2 {
					panic("card 4242")
				}
				if !mended.Load() {
					return errApp
				}
				return err
			}),
		})
		wantRuns := func(after time.Duration, want int64) {
			t.Helper()
			a.Advance(after)
			if a.Drain(); runs.Load() != want {
				t.Fatalf("the hook has run %d times, want %d", runs.Load(), want)
			}
		}
		for range 2 {
			if appPay(t, charge, key("k"), nil).Hooked {
				t.Error("a hook that failed is reported as run")
			}
		}
		wantRuns(5*time.Minute, 1)
		wantRuns(5*time.Minute, 2)
		wantRuns(10*time.Minute, 2) // The wait has doubled.
		a.wantEntries()

		a.Advance(time.Hour)
		a.Drain()
		a.wantEntries("k overdue")
		if r := a.wantStatus(key("k"), operation.StatusCommitted); !r.ExpiresAt.IsZero() || strings.Contains(fmt.Sprint(r.Notes), "4242") {
			t.Errorf("it expires at %v, with notes %+v", r.ExpiresAt, r.Notes)
		}

		mended.Store(true)
		wantRuns(time.Hour, runs.Load()+1)
		wantRuns(time.Hour, runs.Load())
		a.wantEntries("k overdue", "k committed")
		if res := appPay(t, charge, key("k"), nil); !res.Hooked || res.Record.Review != "" || res.Record.ExpiresAt.IsZero() {
			t.Errorf("after the hook has run: %+v", res.Record)
		}
		a.wantLedger(1, 1)
	})
}

func TestHookThatOutlastsTheTimeoutIsUndone(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		entries := appOweHooks(a.fixture, a.register(chargeKind{OnSettled: a.hook(appNoteStatus)}), 1)
		slow := a.another()
		slow.register(chargeKind{Timeout: 200 * time.Millisecond, OnSettled: a.hook(func(ctx context.Context, tx appTx, _ appSettled) error {
			err := tx.add(ctx, "undone")
			<-ctx.Done()
			return err
		})})
		if report := slow.Reconcile(); report.Hooks != 0 {
			t.Errorf("report = %+v", report)
		}
		a.Advance(time.Minute)
		a.Drain()
		a.wantEntries(entries...)
	})
}

func TestHookCanSubmitTheNextStep(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		payout, local := a.register(chargeKind{Name: "payout"}), appRegisterLocal(a.fixture)
		var runs atomic.Int64
		charge := a.register(chargeKind{OnSettled: a.hook(func(ctx context.Context, tx appTx, s appSettled) error {
			_, err := payout.SubmitTx(ctx, tx.Tx, s.Record.Key.Child("payout"), payment{Amount: s.Value.Amount - 20})
			if err = errors.Join(err, appCrediting(local, "fee")(ctx, tx)); runs.Add(1) == 1 {
				return errApp
			}
			return err
		})})
		appPay(t, charge, key("k"), nil)
		appWantAbsent(a.fixture, key("k").Child("payout"))
		a.Advance(time.Minute)
		a.Drain()
		a.wantLedger(2, 2)
		a.wantEntries("fee")
		if call := a.provider.Ledger()[1]; call.Key != key("k").Child("payout") || call.Request.Amount != 480 {
			t.Errorf("the second call is %+v", call)
		}
	})
}

func TestNoEffectWithAHookIsCancelledInsteadOfExpiring(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		charge := a.register(chargeKind{OnSettled: a.hook(appNoteStatus)})
		a.provider.Script(enginetest.Refuse)
		appPay(t, charge, key("k"), operation.ErrNoEffect)
		a.Advance(23 * time.Hour)
		a.Drain()
		a.wantEntries()
		a.Advance(2 * time.Hour)
		a.Drain()
		a.wantEntries("k cancelled")
		appPay(t, charge, key("k"), operation.ErrCancelled)
		a.wantLedger(1, 0)
	})
}

func TestRacingHookRunnersTakeEffectOnce(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		const owed = 20
		kind := chargeKind{OnSettled: a.hook(appNoteStatus)}
		processes := []*fixture{a.fixture, a.another()}
		charges := []*chargeHandle{processes[0].register(kind), processes[1].register(kind)}
		entries := appOweHooks(a.fixture, charges[0], owed)
		// Replays run an owed hook with no lease, so they race the reconcilers too.
		appRace(6, func(i int) {
			var err error
			if i < 2 {
				err = processes[i].Engine.Reconciliation().RunHooks(t.Context(), "charge", func(int, bool) {})
			}
			for n := 0; n < owed && err == nil; n++ {
				err = <-appPayLater(t, charges[i%2], key(fmt.Sprint("k", n)))
			}
			if err != nil {
				t.Error(err)
			}
		})
		a.Advance(time.Minute)
		a.Drain()
		a.wantEntries(entries...)
		a.wantLedger(owed, owed)
	})
}

// appBeforeRun is a hook that calls before, once it has been shown a record.
type appBeforeRun struct {
	appHook
	before func(appSettled)
}

func (h appBeforeRun) Run(ctx context.Context, store engine.Store, s appSettled, markDone func(engine.Rows) error) error {
	h.before(s)
	return h.appHook.Run(ctx, store, s, markDone)
}

// appCorrect has an operator turn a committed payment into a declined one.
func appCorrect(f *fixture, r *operation.Record) error {
	f.provider.Finish(r.Key, operation.Declined)
	_, err := f.Engine.Resolve(f.t.Context(), r.ID, operation.Resolution{Version: r.Version, Status: operation.StatusDeclined, Reason: "reversed"})
	return err
}

func TestHookNeverAppliesASettlementThatWasCorrectedMeanwhile(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		operator := a.another()
		operator.register(chargeKind{})
		charge := a.register(chargeKind{OnSettled: appBeforeRun{a.hook(appNoteStatus), func(s appSettled) {
			if s.Record.Status != operation.StatusCommitted {
				return
			}
			if err := appCorrect(operator, s.Record); err != nil {
				t.Error(err)
			}
		}}})
		appOweHooks(a.fixture, charge, 1)
		a.Advance(time.Minute)
		a.Drain()
		a.wantEntries("k0 declined")
	})
}

func TestCorrectionRacingAHookIsTheLastThingApplied(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		const owed = 12
		kind := chargeKind{OnSettled: a.hook(func(ctx context.Context, tx appTx, s appSettled) error {
			return errors.Join(tx.exec(ctx, "DELETE FROM entries WHERE entry LIKE $1", s.Record.Key.Name+" %"), appNoteStatus(ctx, tx, s))
		})}
		charge, operator := a.register(kind), a.another()
		operator.register(kind)
		appOweHooks(a.fixture, charge, owed)
		a.Advance(time.Minute)
		var want []string
		for n := range owed {
			k := key(fmt.Sprint("k", n))
			seen := a.wantStatus(k, operation.StatusCommitted)
			replayed := appPayLater(t, charge, k)
			err := appCorrect(operator, seen)
			if err := <-replayed; err != nil && !errors.Is(err, operation.ErrDeclined) {
				t.Errorf("the replay got %v", err)
			}
			if errors.Is(err, operation.ErrRefused) { // The hook came first, so the operator looks again.
				err = appCorrect(operator, a.wantStatus(k, operation.StatusCommitted))
			}
			wantErr(t, err, nil)
			want = append(want, k.Name+" declined")
		}
		a.Advance(time.Minute)
		a.Drain()
		a.wantEntries(want...)
	})
}

func TestOnReviewReportsEachFlagOnce(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		charge := a.register(chargeKind{OnReview: a.hook(appNoteReview)})
		a.provider.Script(enginetest.LoseRequest)
		appPay(t, charge, key("lost"), operation.ErrUnresolved)
		paid := appPay(t, charge, key("reversed"), nil)
		a.provider.Finish(key("reversed"), operation.Declined)
		wantErr(t, a.Engine.Hint(t.Context(), paid.Record.ID), nil)
		for range 3 {
			a.Advance(2 * time.Hour)
			a.Drain()
		}
		a.wantEntries("lost overdue", "reversed conflict")
	})
}

func TestSlowHooksBlockNeitherWritesNorAnswers(t *testing.T) {
	eachPostgresApp(t, func(t *testing.T, a *app) {
		const hookConnections = 8
		slow := holdHere(t)
		charge := a.register(chargeKind{OnSettled: a.hook(func(ctx context.Context, tx appTx, s appSettled) error {
			slow.stop()
			return appNoteStatus(ctx, tx, s)
		})})
		var (
			payments []<-chan error
			entries  []string
		)
		for i := range hookConnections {
			payments, entries = append(payments, appPayLater(t, charge, key(fmt.Sprint("k", i)))), append(entries, fmt.Sprint("k", i, " committed"))
		}
		slow.await(hookConnections)

		appPay(t, a.register(chargeKind{Name: "payout"}), key("other"), nil)
		// A running hook has its record locked or leased, which must not hide the answer.
		elsewhere := a.another().register(chargeKind{OnSettled: a.hook(appNoteStatus)})
		if appPay(t, elsewhere, key("k0"), nil, engine.WaitIfInProgress()).Hooked || !appSubmit(t, elsewhere, key("k0"), nil).Duplicate {
			t.Error("a duplicate was told that the hook has run, or that it is the first")
		}
		appCancel(t, elsewhere, key("k0"), operation.ErrCommitted)

		slow.release()
		for _, done := range payments {
			wantErr(t, <-done, nil)
		}
		a.wantEntries(entries...)
	})
}

func TestAtLeastOnceRunsOutsideTransactionsUntilItWorks(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		payout := f.register(chargeKind{Name: "payout"})
		var runs atomic.Int64
		charge := f.register(chargeKind{OnSettled: engine.AtLeastOnce(func(ctx context.Context, s appSettled) error {
			_, err := payout.Do(ctx, s.Record.Key.Child("payout"), s.Request)
			if runs.Add(1) == 1 {
				return errApp
			}
			return err
		})})
		for _, hooked := range []bool{false, true, true} {
			if res := appPay(t, charge, key("k"), nil); res.Hooked != hooked {
				t.Errorf("Hooked = %t after %d runs", res.Hooked, runs.Load())
			}
			f.Advance(time.Minute)
			f.Drain()
		}
		if f.wantLedger(2, 2); runs.Load() != 2 {
			t.Errorf("it ran %d times, want 2", runs.Load())
		}
	})
}

func TestHookThatCannotRunIsRefusedAtRegistration(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		withSQL := func(context.Context, *sql.Tx, appSettled) error { return nil }
		hooks := []appHook{engine.AtLeastOnce[payment, receipt](nil), sqlite.Hook[payment, receipt](nil), postgres.Hook[payment, receipt](nil)}
		if f.postgres {
			hooks = append(hooks, sqlite.Hook(withSQL))
		} else {
			hooks = append(hooks, postgres.SQLHook(withSQL), postgres.Hook(func(context.Context, pgx.Tx, appSettled) error { return nil }))
		}
		for i, hook := range hooks {
			_, err := engine.Register(f.Engine, chargeKind{Name: "charge", Provider: f.provider, Retention: time.Hour, OnSettled: hook})
			if err == nil || !strings.Contains(err.Error(), "OnSettled") {
				t.Errorf("hook %d: error = %v, want one that names OnSettled", i, err)
			}
		}
	})
}
