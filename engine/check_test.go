package engine_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testkit"
	"github.com/sekali-go/sekali/operation"
	"github.com/sekali-go/sekali/reconciler"
)

const presumeAfter = time.Minute

// presumeLost leaves a key as a presumed no-effect, with its call still on the way.
func (f *fixture) presumeLost(h *chargeHandle, name string) {
	f.t.Helper()
	f.leaveUnknown(h, name, enginetest.Delay)
	f.reconcileAfter(pastDeadline + presumeAfter)
	f.wantStatus(key(name), operation.StatusNoEffect)
}

func TestNotFoundAloneNeverFreesAKey(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		f.leaveUnknown(charge, "k", enginetest.Delay)
		for range 3 {
			f.reconcileAfter(10 * 24 * time.Hour)
			f.wantDo(charge, "k", operation.ErrUnresolved)
		}
		wantSame(t, "review", f.wantStatus(key("k"), operation.StatusUnknown).Review, operation.Overdue)
		f.provider.Deliver()
		f.reconcileAfter(time.Hour)
		wantSame(t, "review", f.wantStatus(key("k"), operation.StatusCommitted).Review, "")
		f.wantLedger(1, 1)
	})
}

func TestPresumedAbsenceFreesTheKeyAndKeepsTheReference(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{AbsentAfter: presumeAfter})
		f.leaveUnknown(charge, "k", enginetest.LoseRequest)
		f.reconcileAfter(pastDeadline)
		f.wantStatus(key("k"), operation.StatusUnknown)
		f.reconcileAfter(presumeAfter)
		f.wantStatus(key("k"), operation.StatusNoEffect)
		f.Drain()
		f.wantLedger(1, 0)

		f.provider.FailLookups(errLookupDown)
		f.wantDo(charge, "k", operation.ErrUnresolved)
		f.wantLedger(1, 0)
		f.provider.FailLookups(nil)
		f.wantDo(charge, "k", nil)
		f.wantLedger(2, 1)
		ledger := f.provider.Ledger()
		wantSame(t, "reference", ledger[1].Reference, ledger[0].Reference)
	})
}

func TestRetryOfAPresumedAbsenceFindsTheLateCall(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{AbsentAfter: presumeAfter})
		f.presumeLost(charge, "k")
		f.provider.Deliver()
		wantSame(t, "replayed", f.wantDo(charge, "k", nil).Replayed, true)
		f.wantLedger(1, 1)
	})
}

func TestRechecksComeAfterAnHourAndADayAndAnUnknownOneIsRepeated(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f.presumeLost(f.register(chargeKind{AbsentAfter: presumeAfter, Retention: time.Hour}), "k")
		wantLookups := func(after time.Duration, want int) {
			t.Helper()
			before := f.provider.Lookups()
			f.reconcileAfter(after)
			wantSame(t, "lookups", f.provider.Lookups()-before, want)
		}
		wantLookups(55*time.Minute, 0)
		wantLookups(5*time.Minute, 1)
		wantLookups(22*time.Hour, 0)
		f.provider.Deliver()
		f.provider.FailLookups(errLookupDown)
		wantLookups(time.Hour, 1)
		f.wantStatus(key("k"), operation.StatusNoEffect)
		f.provider.FailLookups(nil)
		wantLookups(10*time.Minute, 1)
		f.wantStatus(key("k"), operation.StatusCommitted)
		f.wantLedger(1, 1)
	})
}

func TestDeclineOfAPresumedRetryStandsOnlyAfterALookup(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{AbsentAfter: presumeAfter})
		f.presumeLost(charge, "overtaken")
		f.provider.OnCall = func(context.Context, chargeAttempt) { f.provider.Deliver() }
		f.provider.Script(enginetest.Decline) // As a duplicate of the call that has just landed.
		f.wantDo(charge, "overtaken", nil)
		f.wantLedger(2, 1)

		f.provider.OnCall = nil
		f.presumeLost(charge, "declined")
		f.provider.OnCall = func(context.Context, chargeAttempt) { f.provider.FailLookups(errLookupDown) }
		f.provider.Script(enginetest.Decline)
		wantSame(t, "held value", f.wantDo(charge, "declined", operation.ErrUnresolved).Value, receipt{})
		f.provider.FailLookups(nil)
		f.reconcileAfter(time.Minute)
		f.wantDo(charge, "declined", operation.ErrDeclined)
		f.wantLedger(4, 1)
	})
}

// fencingProvider adds a Cancel that takes a detour.
type fencingProvider struct {
	chargeProvider
	cancel detour
}

func (p fencingProvider) Cancel(ctx context.Context, a chargeAttempt) (chargeOutcome, error) {
	canceler, _ := p.chargeProvider.(engine.Canceler[payment, receipt])
	return p.cancel(ctx, func() (chargeOutcome, error) { return canceler.Cancel(ctx, a) })
}

func TestFenceClosesALostCallAfterItsDeadlineAndItsStoredIntent(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		var intents []bool
		charge := f.register(chargeKind{Provider: fencingProvider{f.provider.WithCancel(),
			func(ctx context.Context, step func() (chargeOutcome, error)) (chargeOutcome, error) {
				record, err := f.Engine.Get(ctx, f.Engine.ID(key("k")))
				intents = append(intents, err == nil && record.Notes.Closing)
				return step()
			}}})
		f.leaveUnknown(charge, "k", enginetest.Delay)
		f.reconcileAfter(2 * time.Second)
		f.wantStatus(key("k"), operation.StatusUnknown)
		f.reconcileAfter(pastDeadline)
		f.wantStatus(key("k"), operation.StatusNoEffect)
		wantSame(t, "intent stored at each cancel", fmt.Sprint(intents), "[true]")

		f.wantDo(charge, "k", nil)
		f.provider.Deliver()
		f.wantLedger(2, 1)
		ledger := f.provider.Ledger()
		wantSame(t, "same reference", ledger[0].Reference == ledger[1].Reference, false)
	})
}

func TestFenceThatFindsNothingProvesNothingAndOneThatIsLateCommits(t *testing.T) {
	eachStore(t, func(_ *testing.T, f *fixture) {
		var cancels int
		charge := f.register(chargeKind{Provider: fencingProvider{f.provider.WithCancel(),
			func(_ context.Context, step func() (chargeOutcome, error)) (chargeOutcome, error) {
				switch cancels++; cancels {
				case 1:
					return chargeOutcome{Verdict: operation.Absent}, nil
				case 2:
					panic("boom")
				}
				f.provider.Deliver()
				return step()
			}}})
		f.leaveUnknown(charge, "k", enginetest.Delay)
		for range 2 {
			f.reconcileAfter(time.Minute)
			f.wantStatus(key("k"), operation.StatusUnknown)
		}
		f.reconcileAfter(time.Minute)
		f.wantDo(charge, "k", nil)
		f.wantLedger(1, 1)
	})
}

func TestLookupOfAnotherAmountSettlesNothingAndIsFlagged(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f.provider.Respond = func(enginetest.Call[payment]) receipt { return receipt{Amount: 50} }
		charge := f.register(chargeKind{Provider: checkingProvider{f.provider}})
		f.provider.Script(enginetest.LoseAnswer, enginetest.LoseAnswer)
		wantTypedDo(t, charge, "agrees", payment{Amount: 50}, nil)
		wantTypedDo(t, charge, "differs", payment{Amount: 60}, operation.ErrUnresolved)
		f.reconcileAfter(2 * time.Hour)
		wantTypedDo(t, charge, "differs", payment{Amount: 60}, operation.ErrUnresolved)
		wantSame(t, "review", f.wantStatus(key("differs"), operation.StatusUnknown).Review, operation.Conflict)
		f.wantLedger(2, 2)
	})
}

func TestGetAsksNobodyAndCheckAsksAtOnce(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{Backoff: engine.Backoff{Min: time.Hour}})
		for _, ask := range []func(context.Context, operation.Key) (engine.Result[receipt], error){charge.Get, charge.Check, charge.Wait} {
			_, err := ask(t.Context(), key("k"))
			wantErr(t, err, operation.ErrNotFound)
		}
		f.leaveUnknown(charge, "k", enginetest.LoseAnswer)
		_, err := charge.Get(t.Context(), key("k"))
		wantErr(t, err, operation.ErrUnresolved)
		wantSame(t, "lookups", f.provider.Lookups(), 1)
		res, err := charge.Check(t.Context(), key("k"))
		wantErr(t, err, nil)
		wantSame(t, "amount", res.Value.Amount, 500)

		f.provider.Script(enginetest.Refuse)
		f.wantDo(charge, "refused", operation.ErrNoEffect)
		_, err = charge.Check(t.Context(), key("refused"))
		wantErr(t, err, operation.ErrNoEffect)
		f.wantLedger(2, 1)
	})
}

func TestWaitMakesTheLookupsThatFallDue(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{Backoff: engine.Backoff{Min: time.Millisecond, Max: time.Millisecond}})
		f.provider.Script(enginetest.Pend)
		f.wantDo(charge, "k", operation.ErrPending)
		wait := func(ctx context.Context) laterAnswer {
			return answerLater(func() (engine.Result[receipt], error) { return charge.Wait(ctx, key("k")) })
		}

		ctx, cancel := context.WithCancel(t.Context())
		left := wait(ctx)
		testkit.Until(t, "it has looked twice", func() bool { return f.provider.Lookups() >= 2 })
		cancel()
		left.want(t, context.Canceled)
		wantSame(t, "status", left.want(t, operation.ErrPending).Value.Status, "pending")

		patient := wait(t.Context())
		f.provider.Finish(key("k"), operation.Succeeded)
		wantSame(t, "status", patient.want(t, nil).Value.Status, "succeeded")
		f.wantLedger(1, 1)
	})
}

func TestWaitWritesNothingWhileNothingIsDue(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f, store := f.tapped(engine.Config{})
		charge := f.register(chargeKind{})
		_, err := charge.Submit(t.Context(), key("k"), pay500)
		wantErr(t, err, nil)
		f.reconcileAfter(2 * time.Hour)
		flagged := f.wantStatus(key("k"), operation.StatusQueued)
		wantSame(t, "review", flagged.Review, operation.Overdue)

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var reads atomic.Int64
		store.onGet(func() error {
			if reads.Add(1) == 3 {
				cancel()
			}
			return nil
		})
		_, err = charge.Wait(ctx, key("k"))
		wantErr(t, err, operation.ErrUnresolved)
		wantSame(t, "version", f.wantStatus(key("k"), operation.StatusQueued).Version, flagged.Version)
		f.wantLedger(0, 0)
	})
}

func TestLookupsStayWithinTheirBoundAndGiveTheirSlotsBack(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		const bound, keys = 3, 12
		charge := f.register(chargeKind{Breaker: engine.Breaker{Failures: 1000}})
		checking := f.another()
		var inFlight atomic.Int64
		var point atomic.Pointer[stall]
		checking.register(chargeKind{Lookups: engine.Lookups{InFlight: bound, Timeout: time.Minute}, Provider: detoured{chargeProvider: f.provider,
			lookup: func(_ context.Context, step func() (chargeOutcome, error)) (chargeOutcome, error) {
				defer inFlight.Add(-1)
				if inFlight.Add(1) > bound {
					t.Error("too many lookups at once")
				}
				point.Load().hold()
				return step()
			}}})
		r, err := reconciler.New(checking.Engine, reconciler.Config{})
		wantErr(t, err, nil)

		for round := range 2 {
			for i := range keys {
				f.leaveUnknown(charge, fmt.Sprint(round, i), enginetest.LoseAnswer)
			}
			f.Advance(time.Minute)
			point.Store(newStall(t))
			committed := make(chan int)
			go func() {
				report, _ := r.Once(t.Context())
				committed <- report.Committed
			}()
			for range bound {
				<-point.Load().reached
			}
			// A caller that leaves while it waits for a slot takes none along.
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			_, err := checking.Engine.Check(ctx, f.Engine.ID(key(fmt.Sprint(round, 0))))
			cancel()
			wantErr(t, err, context.DeadlineExceeded)
			point.Load().release()
			wantSame(t, "committed", <-committed, keys)
		}
		f.wantLedger(2*keys, 2*keys)
	})
}

// slowlyAsked is a provider that allows one lookup an hour.
type slowlyAsked struct{ chargeProvider }

func (slowlyAsked) LookupsPerSecond() float64 { return 1.0 / 3600 }

func TestLookupsKeepToTheProvidersRate(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{Provider: slowlyAsked{f.provider}})
		f.leaveUnknown(charge, "k", enginetest.LoseAnswer)
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		_, err := charge.Check(ctx, key("k"))
		wantErr(t, err, operation.ErrUnresolved)
		wantSame(t, "lookups", f.provider.Lookups(), 1)
	})
}

func TestRetryAfterHoldsBackLookupsButNotCallsOrStoredAnswers(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		var lookups atomic.Int64
		charge := f.register(chargeKind{Provider: detoured{chargeProvider: f.provider,
			lookup: func(context.Context, func() (chargeOutcome, error)) (chargeOutcome, error) {
				lookups.Add(1)
				return chargeOutcome{RetryAfter: time.Hour}, nil
			}}})
		f.provider.Script(enginetest.Pend, enginetest.LoseAnswer, enginetest.LoseAnswer)
		f.wantDo(charge, "pending", operation.ErrPending)
		f.wantDo(charge, "limited", operation.ErrUnresolved)
		f.wantDo(charge, "lost", operation.ErrUnresolved)
		f.wantStatus(key("lost"), operation.StatusUnknown)
		f.wantDo(charge, "paid", nil)
		f.Advance(time.Minute)
		wantSame(t, "status", f.wantDo(charge, "pending", operation.ErrPending).Value.Status, "pending")
		wantSame(t, "lookups", lookups.Load(), 1)

		other := f.another()
		other.register(chargeKind{})
		other.Reconcile()
		f.wantStatus(key("lost"), operation.StatusCommitted)
		f.wantStatus(key("limited"), operation.StatusUnknown) // Its own wait is stored.
		other.reconcileAfter(time.Hour)
		f.wantStatus(key("limited"), operation.StatusCommitted)
		f.wantLedger(4, 3)
	})
}
