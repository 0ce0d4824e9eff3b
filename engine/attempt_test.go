package engine_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testkit"
	"github.com/sekali-go/sekali/operation"
)

func TestHandleIsStoredBeforeTheCall(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		prepare, call := newStall(t), f.stallCalls()
		done := doLater(t.Context(), f.register(chargeKind{Provider: preparingProvider{f.provider, func(context.Context) (string, error) {
			prepare.hold()
			return "intent-1", nil
		}}}), "k")
		<-prepare.reached
		f.wantStatus(key("k"), operation.StatusPreparing)
		prepare.release()
		<-call.reached
		wantSame(t, "stored handle", f.wantStatus(key("k"), operation.StatusInFlight).Notes.Handle, "intent-1")
		wantSame(t, "sent handle", f.provider.Ledger()[0].Handle, "intent-1")
		call.release()
		done.want(t, nil)
	})
}

func TestRequestsThatPrepareRefusesLeaveTheBreakerClosed(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		refusal := operation.ErrInvalid
		refuse := func(context.Context) (string, error) { return "", refusal }
		charge := f.register(chargeKind{Provider: preparingProvider{f.provider, refuse}, Breaker: engine.Breaker{Failures: 1}})
		for _, name := range []string{"a", "b", "a"} {
			_, err := charge.Do(t.Context(), key(name), payment{Amount: 5})
			if wantErr(t, err, operation.ErrDeclined); !strings.Contains(err.Error(), "a changed request needs a new key") {
				t.Fatal(err)
			}
		}
		refusal = operation.ErrNoEffect // Not yet.
		for range 3 {
			_, err := charge.Do(t.Context(), key("later"), payment{Amount: 500})
			if wantErr(t, err, operation.ErrNoEffect); errors.Is(err, operation.ErrUnavailable) || !operation.Retryable(err) {
				t.Fatal(err)
			}
		}
		f.wantLedger(0, 0)
		refusal = nil
		appPay(t, charge, key("later"), nil)
	})
}

func TestFailedPreparationIsNoEffect(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		var prepare func() (string, error)
		charge := f.register(chargeKind{Provider: preparingProvider{f.provider, func(context.Context) (string, error) { return prepare() }}})
		for want, failing := range map[string]func() (string, error){
			"no intent":         func() (string, error) { return "", errors.New("no intent") },
			"Prepare panicked":  func() (string, error) { panic("boom") },
			"nil pointer":       func() (string, error) { return "", (*url.Error)(nil) },
			"the limit is 4096": func() (string, error) { return strings.Repeat("h", 4097), nil },
			"control character": func() (string, error) { return "a\x00b", nil },
		} {
			prepare = failing
			if reason := f.wantDo(charge, "k", operation.ErrNoEffect).Record.Notes.Reason; !strings.Contains(reason, want) {
				t.Errorf("reason = %q, want it to have %q", reason, want)
			}
		}
		f.wantLedger(0, 0)
		prepare = func() (string, error) { return "intent-1", nil }
		f.wantDo(charge, "k", nil)
		f.wantLedger(1, 1)
	})
}

func TestAbandonedPreparationIsNoEffectAndItsOwnerSendsNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		prepare := newStall(t)
		done := doLater(t.Context(), f.register(chargeKind{Provider: preparingProvider{f.provider, func(context.Context) (string, error) {
			prepare.hold()
			return "intent-1", nil
		}}}), "k")
		<-prepare.reached
		f.reconcileAfter(pastDeadline)
		f.wantStatus(key("k"), operation.StatusNoEffect)
		prepare.release()
		done.want(t, operation.ErrNoEffect)
		wantSame(t, "lookups", f.provider.Lookups(), 0)
		f.wantLedger(0, 0)
	})
}

func TestTimeoutHasADefaultAndNeverLocksAKey(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f.wantDo(f.another().register(chargeKind{Timeout: time.Nanosecond}), "k", operation.ErrNoEffect)
		f.wantLedger(0, 0)
		charge := f.register(chargeKind{})
		f.wantDo(charge, "k", nil)
		record := f.wantDo(charge, "new", nil).Record
		wantSame(t, "default timeout", record.Deadline.Sub(record.CreatedAt), 30*time.Second)
	})
}

func TestCallThatOutlastsThreeDeadlinesIsNotRepeatedAndIsStored(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f.provider.FailLookups(errLookupDown)
		call := f.stallCalls()
		first := doLater(t.Context(), f.register(chargeKind{}), "k")
		<-call.reached
		for range 3 {
			f.Advance(pastDeadline)
			started := f.another()
			charge := started.register(chargeKind{})
			started.wantDo(charge, "k", operation.ErrUnresolved)
			started.Reconcile()
		}
		call.release()
		res := first.want(t, nil)
		wantSame(t, "replayed", res.Replayed, false)
		wantSame(t, "replay", f.wantDo(f.another().register(chargeKind{}), "k", nil).Value, res.Value)
		f.wantLedger(1, 1)
	})
}

func TestUnclearCallIsLookedUpAtOnce(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f.provider.Script(enginetest.LoseAnswer)
		res := f.wantDo(f.register(chargeKind{}), "k", nil)
		wantSame(t, "value", res.Value, receipt{Amount: 500, Status: "succeeded"})
		wantSame(t, "lookups", f.provider.Lookups(), 1)
		f.wantLedger(1, 1)
	})
}

func TestTroubleAfterTheChargeIsUnknownAndNeverChargesAgain(t *testing.T) {
	troubles := map[string]func() (chargeOutcome, error){
		"error":                   func() (chargeOutcome, error) { return chargeOutcome{}, errors.New("boom") },
		"error beside a verdict":  func() (chargeOutcome, error) { return chargeOutcome{Verdict: operation.NoEffect}, errors.New("boom") },
		"error that is a verdict": func() (chargeOutcome, error) { return chargeOutcome{}, operation.ErrDeclined },
		"nil pointer as error":    func() (chargeOutcome, error) { return chargeOutcome{}, (*url.Error)(nil) },
		"panic":                   func() (chargeOutcome, error) { panic("boom") },
		"zero outcome":            func() (chargeOutcome, error) { return chargeOutcome{}, nil },
		"a cancel's verdict":      func() (chargeOutcome, error) { return chargeOutcome{Verdict: operation.Closed}, nil },
		"no verdict at all":       func() (chargeOutcome, error) { return chargeOutcome{Verdict: 200}, nil },
	}
	eachStore(t, func(t *testing.T, f *fixture) {
		healthy := f.another()
		for name, trouble := range troubles {
			after := func(_ context.Context, step func() (chargeOutcome, error)) (chargeOutcome, error) {
				_, _ = step()
				return trouble()
			}
			charge := f.register(chargeKind{Name: name, Provider: detoured{f.provider, after, after}})
			healthy.register(chargeKind{Name: name})
			for range 2 {
				_, err := charge.Do(t.Context(), key(name), pay500)
				wantErr(t, err, operation.ErrUnresolved)
				wantSame(t, name+" passes for a verdict", errors.Is(err, operation.ErrDeclined) || errors.Is(err, operation.ErrNoEffect), false)
				f.wantStatus(key(name), operation.StatusUnknown)
				f.Advance(time.Minute)
			}
		}
		wantSame(t, "committed", healthy.Reconcile().Committed, len(troubles))
		f.wantLedger(len(troubles), len(troubles))
	})
}

func TestCallerThatLeavesBeforeTheSendLeavesTheKeyFree(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{Provider: preparingProvider{chargeProvider: f.provider}})
		stages := []string{"before Do", "in commit 1", "in Prepare", "while the handle is stored"}
		for i, stage := range stages {
			leaving, store := f.tapped(engine.Config{})
			ctx, cancel := context.WithCancel(t.Context())
			provider := preparingProvider{chargeProvider: f.provider}
			leave := func(write func() error) error { cancel(); return write() }
			switch i {
			case 0:
				cancel()
			case 1:
				store.onFirst(operation.StatusPreparing, leave)
			case 2:
				provider.prepare = func(ctx context.Context) (string, error) { cancel(); <-ctx.Done(); return "", ctx.Err() }
			case 3:
				store.onFirst(operation.StatusInFlight, leave)
			}
			_, err := leaving.register(chargeKind{Provider: provider}).Do(ctx, key(stage), pay500)
			cancel()
			wantSame(t, "retryable "+stage, operation.Retryable(err), true)
			wantErr(t, leaving.Engine.Close(t.Context()), nil)
			f.wantLedger(i, i)
			retried := f.wantDo(charge, stage, nil)
			wantSame(t, "replayed "+stage, retried.Replayed, false)
			wantSame(t, "references given up "+stage, retried.Record.Notes.Retired, 0)
		}
	})
}

func TestCallerThatLeavesAfterTheSendIsUnresolvedAndTheCallIsRecorded(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		stages := []string{"in the call", "in the lookup", "in commit 2"}
		for i, stage := range stages {
			leaving, store := f.tapped(engine.Config{})
			point := newStall(t)
			held := func(ctx context.Context, step func() (chargeOutcome, error)) (chargeOutcome, error) {
				if point.hold(); ctx.Err() != nil {
					return chargeOutcome{}, ctx.Err()
				}
				return step()
			}
			provider := detoured{chargeProvider: f.provider}
			switch i {
			case 0:
				provider.call = held
			case 1:
				f.provider.Script(enginetest.LoseAnswer)
				provider.lookup = held
			case 2:
				store.onFirst(operation.StatusCommitted, point.beforeWrite)
			}
			ctx, cancel := context.WithCancel(t.Context())
			done := doLater(ctx, leaving.register(chargeKind{Provider: provider}), stage)
			<-point.reached
			cancel()
			done.want(t, operation.ErrUnresolved)
			done.want(t, context.Canceled)
			point.release()
			wantErr(t, leaving.Engine.Close(t.Context()), nil)
			f.wantStatus(key(stage), operation.StatusCommitted)
		}
		f.wantLedger(len(stages), len(stages))
	})
}

func TestCloseDrainsCallsEndsWaitsAndRefusesNewWork(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		closing, store := f.tapped(engine.Config{})
		charge := closing.register(chargeKind{})
		call := f.stallCalls()
		first := doLater(t.Context(), charge, "k")
		<-call.reached
		duplicate := doLater(t.Context(), charge, "k", engine.WaitIfInProgress())
		testkit.Until(t, "the duplicate waits", func() bool { return store.writes.Load() >= 3 })

		ended, cancel := context.WithCancel(t.Context())
		cancel()
		wantErr(t, closing.Engine.Close(ended), context.Canceled)
		duplicate.want(t, engine.ErrClosed)
		duplicate.want(t, operation.ErrInProgress)
		closing.wantDo(charge, "new", engine.ErrClosed)

		call.release()
		wantErr(t, closing.Engine.Close(t.Context()), nil)
		f.wantStatus(key("k"), operation.StatusCommitted)
		first.want(t, nil)
		f.wantLedger(1, 1)
	})
}

func TestOpenBreakerStoresNothingAndStillReplaysAndLooksUp(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{Breaker: engine.Breaker{Failures: 2, Cooldown: time.Hour}})
		f.wantDo(charge, "paid", nil)
		f.leaveUnknown(charge, "lost", enginetest.LoseAnswer)
		f.wantDo(charge, "paid", nil) // A replay says nothing of the provider's health.
		f.provider.Script(enginetest.Refuse)
		f.wantDo(charge, "refused", operation.ErrNoEffect)

		f.wantDo(charge, "new", operation.ErrUnavailable)
		_, err := charge.Get(t.Context(), key("new"))
		wantErr(t, err, operation.ErrNotFound)
		f.wantDo(charge, "refused", operation.ErrUnavailable)
		f.wantDo(charge, "paid", nil)
		f.Advance(time.Minute)
		f.wantDo(charge, "lost", nil)
		f.wantLedger(3, 2)
	})
}

func TestKeyRefusedByTheBreakerSucceedsAfterItsCooldown(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{Breaker: engine.Breaker{Failures: 1, Cooldown: 20 * time.Millisecond}})
		f.wantDo(charge, "paid", nil)
		f.provider.Script(enginetest.Refuse)
		f.wantDo(charge, "k", operation.ErrNoEffect)
		testkit.Until(t, "a probe goes through", func() bool {
			f.wantDo(charge, "paid", nil) // A replay that takes the probe's turn gives it back.
			_, err := charge.Do(t.Context(), key("k"), pay500)
			return err == nil
		})
		for i := range 3 {
			f.wantDo(charge, fmt.Sprint(i), nil)
		}
		f.wantLedger(6, 5)
	})
}

func TestValidateRefusesANewKeyButNotAReplay(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		lenient := f.register(chargeKind{})
		f.wantDo(lenient, "paid", nil)
		f.provider.Script(enginetest.Refuse)
		f.wantDo(lenient, "refused", operation.ErrNoEffect)

		strict := f.another().register(chargeKind{Provider: checkingProvider{f.provider}})
		f.wantDo(strict, "new", operation.ErrInvalid)
		_, err := strict.Get(t.Context(), key("new"))
		wantErr(t, err, operation.ErrNotFound)
		_, err = strict.Validate(key("new"), pay500)
		wantErr(t, err, operation.ErrInvalid)
		f.wantDo(strict, "refused", operation.ErrInvalid)
		f.wantDo(strict, "paid", nil)
		f.wantLedger(2, 1)
	})
}
