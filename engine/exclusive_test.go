package engine_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

var appOrder42 = engine.Exclusive("order:42")

func TestOneOfRacingExclusiveKeysPays(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		const orders, rivals = 10, 6
		kind := chargeKind{Retention: operation.Forever, Breaker: engine.Breaker{Failures: 1000}}
		card, other := f.register(kind), f.another()
		kind.Name = "wallet"
		kinds := []*chargeHandle{card, other.register(kind)}
		for order := range orders {
			subject := engine.Exclusive(fmt.Sprint("order:", order))
			name := func(i int) operation.Key { return key(fmt.Sprint(order, "-", i)) }
			// Two of the rivals are retries, which retake the subject by an update.
			for i := range 2 {
				f.provider.Script(enginetest.Refuse)
				appPay(t, kinds[i], name(i), operation.ErrNoEffect, subject)
			}
			var errs [rivals]error
			appRace(rivals, func(i int) {
				if i == rivals-1 {
					_, errs[i] = kinds[i%2].Submit(t.Context(), name(i), payment{Amount: 500}, subject)
				} else {
					errs[i] = <-appPayLater(t, kinds[i%2], name(i), subject)
				}
			})
			winners := 0
			for _, err := range errs {
				if err == nil {
					winners++
				} else if !errors.Is(err, operation.ErrSubjectTaken) && !errors.Is(err, operation.ErrInProgress) {
					t.Errorf("a rival got %v", err)
				}
			}
			if winners != 1 {
				t.Fatalf("%d rivals won: %v", winners, errs)
			}
		}
		other.Drain()
		f.wantLedger(3*orders, orders)
	})
}

func TestSubjectIsHeldUntilItIsCertainThatNoMoneyMoved(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{Provider: f.provider.WithCancel(), Retention: operation.Forever})
		pay := func(name string, step enginetest.Step, want error) {
			t.Helper()
			f.provider.Script(step)
			appPay(t, charge, key(name), want, appOrder42)
		}
		wantHeld := func() {
			t.Helper()
			appPay(t, charge, key("rival"), operation.ErrSubjectTaken, appOrder42)
			appSubmit(t, charge, key("rival"), operation.ErrSubjectTaken, appOrder42)
			appWantAbsent(f, key("rival"))
		}
		pay("declined", enginetest.Decline, operation.ErrDeclined)
		pay("refused", enginetest.Refuse, operation.ErrNoEffect)

		appSubmit(t, charge, key("queued"), nil, appOrder42)
		wantHeld()
		appCancel(t, charge, key("queued"), nil)

		pay("pending", enginetest.Pend, operation.ErrPending)
		wantHeld()
		appCancel(t, charge, key("pending"), nil)

		pay("lost", enginetest.Delay, operation.ErrUnresolved)
		wantHeld()
		f.Advance(time.Minute)
		f.Drain() // It is closed at the provider.

		pay("paid", enginetest.Succeed, nil)
		f.provider.Deliver()
		f.Advance(1000 * 24 * time.Hour)
		f.Drain()
		wantHeld()
		appPay(t, charge, key("refused"), operation.ErrSubjectTaken, appOrder42)
		appPay(t, charge, key("refused"), operation.ErrSubjectTaken) // The record remembers that it is exclusive.
		f.wantLedger(5, 1)
	})
}

func TestSubjectIsHeldWhileARecheckIsOwed(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{AbsentAfter: time.Minute, Retention: operation.Forever})
		appPresumeAbsent(f, charge, key("first"), appOrder42)
		for _, wait := range []time.Duration{2 * time.Hour, 23 * time.Hour} {
			appPay(t, charge, key("second"), operation.ErrSubjectTaken, appOrder42)
			f.Advance(wait)
			f.Drain()
		}
		appPay(t, charge, key("second"), nil, appOrder42)
		f.wantLedger(2, 1)
	})
}

func TestRetryRetakesItsSubject(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{Retention: operation.Forever})
		f.provider.Script(enginetest.Refuse, enginetest.Pend)
		appPay(t, charge, key("first"), operation.ErrNoEffect, appOrder42)
		appPay(t, charge, key("second"), operation.ErrPending, appOrder42)
		appPay(t, charge, key("first"), operation.ErrSubjectTaken, appOrder42)
		f.wantLedger(2, 0)

		f.provider.Finish(key("second"), operation.Declined)
		f.Advance(time.Minute)
		f.Drain()
		appPay(t, charge, key("first"), nil, appOrder42)
		appPay(t, charge, key("third"), operation.ErrSubjectTaken, appOrder42)
		f.wantLedger(3, 1)
	})
}

func TestLatePaymentForASubjectThatAnotherHoldsIsRecordedAndFlagged(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		charge := a.register(chargeKind{
			AbsentAfter: time.Minute, Retention: operation.Forever, OnSettled: a.hook(appNoteStatus), OnReview: a.hook(appNoteReview),
		})
		appPresumeAbsent(a.fixture, charge, key("late"), appOrder42)
		appPassRechecks(a.fixture)
		appPay(t, charge, key("holder"), nil, appOrder42)

		a.provider.Deliver()
		wantErr(t, a.Engine.Hint(t.Context(), a.Engine.ID(key("late"))), nil)
		a.Drain()
		a.wantLedger(2, 2)
		a.wantEntries("holder committed", "late committed", "late conflict")
		if holder := a.wantStatus(key("holder"), operation.StatusCommitted); !holder.HoldsSubject {
			t.Error("the holder lost its subject")
		}
		appPay(t, charge, key("third"), operation.ErrSubjectTaken, appOrder42)
	})
}

func TestOnlyExclusiveOperationsOfOneScopeCompete(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge, refund := f.register(chargeKind{Retention: operation.Forever}), f.register(chargeKind{Name: "refund"})
		appPay(t, charge, key("k"), nil, appOrder42)
		appPay(t, charge, operation.Key{Scope: "other", Name: "k"}, nil, appOrder42)
		appPay(t, refund, key("k").Child("refund", "r1"), nil, engine.Subject("order:42"))
		appPay(t, charge, key("after the refund"), operation.ErrSubjectTaken, appOrder42)
		found := map[string]int{}
		for _, r := range f.find(engine.Filter{Scope: "shop", Subject: "order:42"}).Records {
			found[r.Kind]++
		}
		if found["charge"] != 1 || found["refund"] != 1 {
			t.Errorf("the subject finds %v", found)
		}
		f.wantLedger(3, 3)
	})
}

func TestExclusiveIsRefusedWhereItWouldGuardNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{Retention: operation.Forever})
		appPay(t, f.register(chargeKind{Name: "expiring"}), key("k"), operation.ErrInvalid, appOrder42)
		appPay(t, charge, key("k"), operation.ErrInvalid, engine.Exclusive(""))
		appSubmit(t, charge, key("k"), nil)
		appPay(t, charge, key("k"), operation.ErrMismatch, appOrder42)
		f.wantLedger(0, 0)
	})
}

func TestChildKeysAreOperationsOfTheirOwn(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		k := key("k")
		keys := []operation.Key{k, k.Child("refund", "1"), k.Child("refund", "2"), k.Child("refund").Child("1"), key("k/refund,1")}
		for range 2 {
			for _, k := range keys {
				if res := appPay(t, charge, k, nil); res.Record.Key != k {
					t.Errorf("key = %+v, want %+v", res.Record.Key, k)
				}
			}
		}
		f.wantLedger(len(keys), len(keys))
	})
}
