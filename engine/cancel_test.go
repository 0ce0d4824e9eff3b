package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func TestCancelAnswersByWhatBecameOfTheCall(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		closes := f.register(chargeKind{Provider: f.provider.WithCancel()})
		cannot := f.register(chargeKind{Name: "cannot close"})
		for _, c := range []struct {
			name   string
			charge *chargeHandle
			step   enginetest.Step
			want   error
			status operation.Status
		}{
			{"committed", closes, enginetest.Succeed, operation.ErrCommitted, operation.StatusCommitted},
			{"declined", closes, enginetest.Decline, nil, operation.StatusDeclined},
			{"no effect", cannot, enginetest.Refuse, nil, operation.StatusCancelled},
			{"pending", closes, enginetest.Pend, nil, operation.StatusCancelled},
			{"on its way", closes, enginetest.Delay, nil, operation.StatusCancelled},
			{"paid unheard", closes, enginetest.LoseAnswer, operation.ErrCommitted, operation.StatusCommitted},
			{"pending, unclosable", cannot, enginetest.Pend, operation.ErrUnresolved, operation.StatusPending},
			{"lost, unclosable", cannot, enginetest.LoseRequest, operation.ErrUnresolved, operation.StatusUnknown},
		} {
			f.provider.Script(c.step)
			f.provider.FailLookups(errApp)
			_, _ = c.charge.Do(t.Context(), key(c.name), payment{Amount: 500})
			f.provider.FailLookups(nil)
			for range 2 {
				if _, err := c.charge.Cancel(t.Context(), key(c.name)); !errors.Is(err, c.want) {
					t.Errorf("%s: error = %v, want %v", c.name, err, c.want)
				}
				_, _ = c.charge.Do(t.Context(), key(c.name), payment{Amount: 500})
			}
			f.wantStatus(key(c.name), c.status)
		}
		f.provider.Deliver()
		f.wantLedger(8, 2)
	})
}

func TestCancelledQueuedOperationIsNeverSent(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		appSubmit(t, charge, key("by key"), nil)
		appCancel(t, charge, key("by key"), nil)
		r, err := f.Engine.Cancel(t.Context(), appSubmit(t, charge, key("by id"), nil).ID)
		if wantErr(t, err, nil); r.Status != operation.StatusCancelled {
			t.Errorf("status = %s", r.Status)
		}
		appSubmit(t, charge, key("by key"), nil)
		appPay(t, charge, key("by key"), operation.ErrCancelled)
		f.Drain()
		f.wantLedger(0, 0)
	})
}

// appSlowPrepare is a provider whose preparations stop at a holdPoint.
type appSlowPrepare struct {
	engine.Provider[payment, receipt]
	hold *holdPoint
}

func (p appSlowPrepare) Prepare(context.Context, engine.Attempt[payment]) (string, error) {
	p.hold.stop()
	return "handle", nil
}

func TestCancelDuringPreparationEndsItAtOnce(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		preparing := holdHere(t)
		charge := f.register(chargeKind{Provider: appSlowPrepare{f.provider, preparing}})
		done := appPayLater(t, charge, key("k"))
		preparing.await(1)
		appCancel(t, charge, key("k"), nil)
		preparing.release()
		wantErr(t, <-done, operation.ErrCancelled)
		f.wantLedger(0, 0)
	})
}

func TestCancelInFlightWaitsForTheVerdict(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{Provider: f.provider.WithCancel()})
		for step, want := range map[enginetest.Step]operation.Status{
			enginetest.Succeed: operation.StatusCommitted, enginetest.Refuse: operation.StatusCancelled,
			enginetest.Pend: operation.StatusCancelled, enginetest.Delay: operation.StatusCancelled,
		} {
			k, calls := key(fmt.Sprint(step)), holdCallsTo(f)
			f.provider.Script(step)
			done := appPayLater(t, charge, k)
			calls.await(1)
			appCancel(t, charge, k, operation.ErrUnresolved)
			calls.release()
			if err := <-done; (err == nil) != (want == operation.StatusCommitted) {
				t.Errorf("the caller of what ends %s got %v", want, err)
			}
			f.Advance(time.Minute)
			f.Drain() // Nobody has to ask again.
			f.wantStatus(k, want)
		}
		f.provider.Deliver()
		f.wantLedger(4, 1)
	})
}

func TestCancelOfAPresumedNoEffectWaitsForItsRechecks(t *testing.T) {
	for _, lands := range []bool{false, true} {
		t.Run(fmt.Sprint("lands=", lands), func(t *testing.T) {
			eachStore(t, func(t *testing.T, f *fixture) {
				charge := f.register(chargeKind{AbsentAfter: time.Minute, Retention: operation.Forever})
				appPresumeAbsent(f, charge, key("k"))
				appCancel(t, charge, key("k"), operation.ErrUnresolved)
				appPay(t, charge, key("k"), operation.ErrUnresolved)
				effects, want := 0, error(nil)
				if lands {
					f.provider.Deliver()
					effects, want = 1, operation.ErrCommitted
				}
				appPassRechecks(f)
				appCancel(t, charge, key("k"), want)
				f.wantLedger(1, effects)
			})
		})
	}
}

func TestTombstoneAnswersEveryRequestUntilItExpires(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		charge, payout := a.register(chargeKind{}), a.register(chargeKind{Name: "payout"})
		appCancel(t, charge, key("k"), nil)
		a.Advance(23 * time.Hour)
		for _, kind := range []*chargeHandle{charge, payout} {
			appCancel(t, kind, key("k"), nil)
			appPay(t, kind, key("k"), operation.ErrCancelled)
			appSubmit(t, kind, key("k"), operation.ErrCancelled)
			wantErr(t, a.transact(t.Context(), appOrdering(kind, "k")), operation.ErrCancelled)
		}
		a.Drain()
		a.wantLedger(0, 0)
		a.Advance(2 * time.Hour)
		appPay(t, charge, key("k"), nil)
	})
}

func TestCancelRefusesWhatItCannotSpeakFor(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		ticket := appSubmit(t, f.another().register(chargeKind{Name: "payout"}), key("k"), nil)
		appCancel(t, charge, key("k"), operation.ErrMismatch)
		appCancel(t, charge, key(""), operation.ErrInvalid)
		_, err := f.Engine.Cancel(t.Context(), ticket.ID)
		wantErr(t, err, operation.ErrRefused)
		_, err = f.Engine.Cancel(t.Context(), f.Engine.ID(key("never seen")))
		wantErr(t, err, operation.ErrNotFound)
		f.wantStatus(key("k"), operation.StatusQueued)
	})
}

func TestCancelAfterEndsWhatIsUnsettledAtThatAge(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{Provider: f.provider.WithCancel(), CancelAfter: 30 * time.Minute})
		f.provider.Script(enginetest.Pend, enginetest.Pend, enginetest.Refuse)
		appPay(t, charge, key("pending"), operation.ErrPending)
		appPay(t, charge, key("paid in time"), operation.ErrPending)
		appPay(t, charge, key("refused"), operation.ErrNoEffect)
		appSubmit(t, charge, key("queued"), nil)
		f.Advance(25 * time.Minute)
		f.Reconcile()
		f.wantStatus(key("pending"), operation.StatusPending)

		f.provider.Finish(key("paid in time"), operation.Succeeded)
		f.Advance(6 * time.Minute)
		f.Drain()
		for _, name := range []string{"pending", "refused", "queued"} {
			f.wantStatus(key(name), operation.StatusCancelled)
		}
		f.wantStatus(key("paid in time"), operation.StatusCommitted)
		f.wantLedger(3, 1)
	})
}

func TestCancelRacingTheCallSaysNilOnlyIfNoMoneyEverMoves(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		const n = 72
		kind := chargeKind{Provider: f.provider.WithCancel(), Breaker: engine.Breaker{Failures: 1000}}
		charge, canceller := f.register(kind), f.another().register(kind)
		f.provider.Script(slices.Repeat([]enginetest.Step{
			enginetest.Succeed, enginetest.Delay, enginetest.Refuse, enginetest.LoseAnswer, enginetest.Pend,
		}, n)...)
		answers := map[operation.Key]error{}
		for i := range n {
			k := key(fmt.Sprint("k", i))
			if i%3 > 0 {
				appSubmit(t, charge, k, nil)
			}
			appRace(2, func(side int) {
				switch {
				case side == i%2:
					for range i % 5 { // Reads let the other side get further.
						_, _ = canceller.Get(t.Context(), k)
					}
					_, answers[k] = canceller.Cancel(t.Context(), k)
				case i%3 == 2:
					_, _ = f.Engine.DispatchOnce(t.Context())
				default:
					_, _ = charge.Do(t.Context(), k, payment{Amount: 500})
				}
			})
			// Whatever can still move money does so.
			f.provider.Deliver()
			if slices.ContainsFunc(f.provider.Ledger(), func(c enginetest.Call[payment]) bool { return c.Key == k && c.Verdict == operation.Pending }) {
				f.provider.Finish(k, operation.Succeeded)
			}
			_, _ = charge.Do(t.Context(), k, payment{Amount: 500})
		}
		f.Advance(time.Minute)
		f.Drain()

		paid := map[operation.Key]bool{}
		for _, call := range f.provider.Ledger() {
			if _, twice := paid[call.Key]; twice {
				t.Errorf("%s was sent again after Cancel", call.Key.Name)
			}
			paid[call.Key] = call.Verdict == operation.Succeeded
		}
		for k, answer := range answers {
			if paid[k] && answer == nil || !paid[k] && errors.Is(answer, operation.ErrCommitted) {
				t.Errorf("%s: Cancel said %v, and paid is %t", k.Name, answer, paid[k])
			}
			if paid[k] {
				appCancel(t, canceller, k, operation.ErrCommitted)
			} else {
				appCancel(t, canceller, k, nil)
			}
		}
	})
}

func TestARepeatedCancelAnswersOnAWriteOfItsOwn(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		appCancel(t, charge, key("k"), nil)
		seen := f.wantStatus(key("k"), operation.StatusCancelled)
		appCancel(t, charge, key("k"), nil)
		if again := f.wantStatus(key("k"), operation.StatusCancelled); again.Version == seen.Version || !again.ExpiresAt.Equal(seen.ExpiresAt) {
			t.Fatalf("version %d, then %d; expiry %v, then %v", seen.Version, again.Version, seen.ExpiresAt, again.ExpiresAt)
		}
	})
}
