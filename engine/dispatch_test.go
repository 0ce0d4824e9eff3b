package engine_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// appDispatch runs a dispatcher. stop ends it, and waits for it.
func appDispatch(f *fixture) (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	done := make(chan struct{})
	go func() { f.Engine.Dispatch(ctx); close(done) }()
	stop = func() { cancel(); <-done }
	f.t.Cleanup(stop)
	return stop
}

func appWantAttempts(f *fixture, want int) {
	f.t.Helper()
	got, err := f.Engine.DispatchOnce(f.t.Context())
	if wantErr(f.t, err, nil); got != want {
		f.t.Fatalf("the dispatcher made %d attempts, want %d", got, want)
	}
}

func appSubmitMany(t *testing.T, charge *chargeHandle, scope string, n int) {
	t.Helper()
	_, err := charge.SubmitMany(t.Context(), appSubmissions(scope, n))
	wantErr(t, err, nil)
}

// awaitCommitted waits for all of a scope's appSubmissions.
func awaitCommitted(t *testing.T, charge *chargeHandle, scope string, n int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, s := range appSubmissions(scope, n) {
		_, err := charge.Wait(ctx, s.Key)
		wantErr(t, err, nil)
	}
}

func TestDispatchRunsWhatAnyProcessSubmitsAtAnyTime(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		elsewhere := f.another().register(chargeKind{})
		appSubmitMany(t, elsewhere, "before", 3)
		appDispatch(f)
		charge := f.register(chargeKind{})
		awaitCommitted(t, charge, "before", 3)
		appSubmitMany(t, elsewhere, "elsewhere", 3)
		appSubmitMany(t, charge, "here", 3)
		awaitCommitted(t, charge, "elsewhere", 3)
		awaitCommitted(t, charge, "here", 3)
		f.wantLedger(9, 9)
	})
}

func TestDispatchersAndCallersRacingSendEachOnce(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		const n = 120
		processes := []*fixture{f, f.another(), f.another()}
		var charge *chargeHandle
		for _, p := range processes {
			charge = p.register(chargeKind{})
		}
		appSubmitMany(t, charge, "shop", n)
		appRace(6, func(i int) {
			var err error
			if i < len(processes) {
				_, err = processes[i].Engine.DispatchOnce(t.Context())
			}
			for k := i; k < n && err == nil; k += 6 {
				err = <-appPayLater(t, charge, key(fmt.Sprint("k", k)), engine.WaitIfInProgress())
			}
			if err != nil {
				t.Error(err)
			}
		})
		f.wantLedger(n, n)
	})
}

func TestNoEffectIsRequeuedWithBackoffAndAtLastCancelled(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		charge := a.register(chargeKind{MaxAttempts: 3, Backoff: engine.Backoff{Min: 10 * time.Minute}, OnSettled: a.hook(appNoteStatus)})
		a.provider.Script(enginetest.Refuse, enginetest.Refuse, enginetest.Refuse)
		appSubmit(t, charge, key("k"), nil)
		for _, step := range []struct{ minutes, attempts int }{{0, 1}, {5, 0}, {5, 1}, {10, 0}, {10, 1}, {120, 0}} {
			a.Advance(time.Duration(step.minutes) * time.Minute)
			appWantAttempts(a.fixture, step.attempts)
		}
		a.wantEntries("k cancelled")
		appPay(t, charge, key("k"), operation.ErrCancelled)
		a.wantLedger(3, 0)
	})
}

// appBusy asks for a pause with each refusal.
type appBusy struct {
	engine.Provider[payment, receipt]
}

func (p appBusy) Call(ctx context.Context, attempt engine.Attempt[payment]) (engine.Outcome[receipt], error) {
	outcome, err := p.Provider.Call(ctx, attempt)
	outcome.RetryAfter = 10 * time.Minute
	return outcome, err
}

func TestRetryAfterIsRespectedAndUsesNoAttempt(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{Provider: appBusy{f.provider}, MaxAttempts: 1})
		f.provider.Script(enginetest.Refuse, enginetest.Refuse, enginetest.Refuse)
		appSubmit(t, charge, key("k"), nil)
		for range 4 {
			appWantAttempts(f, 1)
			f.Advance(8 * time.Minute)
			appWantAttempts(f, 0)
			f.Advance(2 * time.Minute)
		}
		f.wantLedger(4, 1)
	})
}

func TestSubmittedCallThatIsNeverFoundIsFlaggedAndNotSentAgain(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{AbsentAfter: time.Minute})
		f.provider.Script(enginetest.LoseRequest)
		appSubmit(t, charge, key("k"), nil)
		for range 5 {
			f.Drain()
			f.Advance(12 * time.Hour)
		}
		if r := f.wantStatus(key("k"), operation.StatusNoEffect); r.Review != operation.Overdue {
			t.Errorf("review = %q, want overdue", r.Review)
		}
		f.wantLedger(1, 0)
		appPay(t, charge, key("k"), nil)
		f.wantLedger(2, 1)
	})
}

func TestSubmittedCallThatIsProvedClosedIsQueuedAgain(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{Provider: f.provider.WithCancel()})
		f.provider.Script(enginetest.LoseRequest)
		appSubmit(t, charge, key("k"), nil)
		for range 3 {
			f.Drain()
			f.Advance(time.Minute)
		}
		wantSame(t, "review", f.wantStatus(key("k"), operation.StatusCommitted).Review, "")
		f.wantLedger(2, 1)
	})
}

func TestQueuedRequestThatLostAMemberIsFlaggedAndNotSent(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		type before struct {
			Cents int64 `json:"cents"`
		}
		old, err := engine.Register(f.another().Engine,
			engine.Kind[before, receipt]{Name: "charge", Provider: &enginetest.Provider[before, receipt]{}, Retention: time.Hour})
		wantErr(t, err, nil)
		_, err = old.Submit(t.Context(), key("k"), before{Cents: 500})
		wantErr(t, err, nil)
		f.register(chargeKind{})
		f.Drain()
		if r := f.wantStatus(key("k"), operation.StatusQueued); r.Review != operation.Conflict {
			t.Errorf("review = %q, want conflict", r.Review)
		}
		f.wantLedger(0, 0)
	})
}

func TestCloseRecordsDispatchedCallsAndLeavesTheRestQueued(t *testing.T) {
	for _, perScope := range []bool{false, true} {
		t.Run(fmt.Sprint("PerScope=", perScope), func(t *testing.T) {
			eachStore(t, func(t *testing.T, f *fixture) {
				calls := holdCallsTo(f)
				charge := f.register(chargeKind{Limit: engine.Limit{InFlight: 2, PerScope: perScope}})
				appSubmitMany(t, charge, "shop", 6)
				returned := make(chan struct{})
				go func() { f.Engine.Dispatch(t.Context()); close(returned) }()
				calls.await(2)

				impatient, giveUp := context.WithCancel(t.Context())
				giveUp()
				wantErr(t, f.Engine.Close(impatient), context.Canceled)
				calls.release()
				wantErr(t, f.Engine.Close(t.Context()), nil)
				<-returned
				f.wantLedger(2, 2)
				_, err := f.Engine.DispatchOnce(t.Context())
				wantErr(t, err, engine.ErrClosed)
				appSubmit(t, charge, key("late"), engine.ErrClosed)

				next := f.another()
				next.register(chargeKind{})
				for _, call := range f.provider.Ledger() {
					next.wantStatus(call.Key, operation.StatusCommitted)
				}
				f.Advance(time.Minute)
				appWantAttempts(next, 4)
				f.wantLedger(6, 6)
			})
		})
	}
}

// appFlakyLeases is a store whose first lease fails.
type appFlakyLeases struct {
	engine.Store
	failed *atomic.Bool
}

func (s appFlakyLeases) Lease(ctx context.Context, lease engine.Lease) ([]*operation.Record, time.Time, error) {
	if !s.failed.Swap(true) {
		return nil, time.Time{}, errApp
	}
	return s.Store.Lease(ctx, lease)
}

// appOnStore returns a second process, on a store that wraps the fixture's.
func appOnStore(f *fixture, store engine.Store) *fixture {
	other := f.another()
	var err error
	other.Engine, err = engine.New(store, engine.Config{Logger: slog.New(slog.NewTextHandler(f.t.Output(), nil))})
	wantErr(f.t, err, nil)
	f.t.Cleanup(func() { wantErr(f.t, other.Engine.Close(context.Background()), nil) })
	return other
}

func TestDispatchOutlivesAFailingStore(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		store := appFlakyLeases{f.Store, new(atomic.Bool)}
		f = appOnStore(f, store)
		charge := f.register(chargeKind{})
		appSubmitMany(t, charge, "shop", 1)
		if _, err := f.Engine.DispatchOnce(t.Context()); !errors.Is(err, errApp) {
			t.Errorf("DispatchOnce hid the failure: %v", err)
		}
		store.failed.Store(false)
		appDispatch(f)
		awaitCommitted(t, charge, "shop", 1)
	})
}

func TestOpenBreakerUsesNoAttempts(t *testing.T) {
	for _, perScope := range []bool{false, true} {
		t.Run(fmt.Sprint("PerScope=", perScope), func(t *testing.T) {
			eachStore(t, func(t *testing.T, f *fixture) {
				const n = 20
				charge := f.register(chargeKind{
					MaxAttempts: 2, Limit: engine.Limit{InFlight: 1},
					Breaker: engine.Breaker{Failures: 3, Cooldown: time.Hour, PerScope: perScope},
				})
				f.provider.Script(slices.Repeat([]enginetest.Step{enginetest.Refuse}, 3)...)
				appSubmitMany(t, charge, "shop", n)
				appWantAttempts(f, 3)
				for range 3 {
					f.Advance(time.Minute)
					appWantAttempts(f, 0)
				}

				f.Advance(time.Minute)
				healthy := f.another()
				healthy.register(chargeKind{MaxAttempts: 2})
				appWantAttempts(healthy, n)
				f.wantLedger(n+3, n)
			})
		})
	}
}

func TestDispatchResumesWhenTheBreakerCloses(t *testing.T) {
	for _, perScope := range []bool{false, true} {
		t.Run(fmt.Sprint("PerScope=", perScope), func(t *testing.T) {
			eachStore(t, func(t *testing.T, f *fixture) {
				f = appOnStore(f, appLongLeases{f.Store})
				charge := f.register(chargeKind{
					Limit: engine.Limit{InFlight: 1}, Backoff: engine.Backoff{Min: time.Millisecond},
					Breaker: engine.Breaker{Failures: 1, Cooldown: 20 * time.Millisecond, PerScope: perScope},
				})
				f.provider.Script(enginetest.Refuse, enginetest.Refuse)
				appSubmitMany(t, charge, "shop", 12)
				appDispatch(f)
				awaitCommitted(t, charge, "shop", 12)
				f.wantLedger(14, 12)
			})
		})
	}
}
