package engine_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// rewording is a provider whose calls' answers are changed on the way back, and
// which compares amounts.
type rewording struct {
	engine.Provider[payment, receipt]
	change func(*engine.Outcome[receipt])
}

func (p rewording) Call(ctx context.Context, a engine.Attempt[payment]) (engine.Outcome[receipt], error) {
	outcome, _ := p.Provider.Call(ctx, a)
	p.change(&outcome)
	return outcome, nil
}

func (rewording) Match(request payment, got receipt) error {
	if got.Status == "terse" {
		return fmt.Errorf("%w: amount", engine.ErrFieldMissing)
	}
	if got.Amount != request.Amount {
		return errors.New("the amount differs")
	}
	return nil
}

func TestMatchHoldsForTheCallsAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		answer  receipt
		want    error
		lookups int
	}{
		"another amount":               {receipt{Amount: 1}, operation.ErrUnresolved, 1},
		"a field that is missing":      {receipt{Status: "terse"}, nil, 0},
		"no value":                     {receipt{}, nil, 0},
		"a field that is left at zero": {receipt{Status: "paid"}, nil, 1},
	} {
		t.Run(name, func(t *testing.T) {
			eachStore(t, func(t *testing.T, f *fixture) {
				charge := f.register(chargeKind{Provider: rewording{f.provider, func(o *engine.Outcome[receipt]) { o.Value = c.answer }}})
				res := appPay(t, charge, key("k"), c.want)
				wantSame(t, "conflict", res.Record.Notes.Cause == operation.CauseMismatch, c.want != nil)
				wantSame(t, "lookups", f.provider.Lookups(), c.lookups)
			})
		})
	}
}

func TestARefusalThatMeansDuplicateCommitsOnce(t *testing.T) {
	for _, verdict := range []operation.Verdict{operation.Declined, operation.NoEffect, operation.Rejected} {
		t.Run(verdict.String(), func(t *testing.T) {
			eachStore(t, func(t *testing.T, f *fixture) {
				refuse := func(o *engine.Outcome[receipt]) {
					*o = engine.Outcome[receipt]{Verdict: verdict, HTTPStatus: 400, StatusOnly: true}
				}
				charge := f.register(chargeKind{Provider: rewording{f.provider, refuse}})
				appPay(t, charge, key("answered"), nil)

				f.provider.FailLookups(errApp)
				appPay(t, charge, key("unanswered"), operation.ErrUnresolved)
				f.provider.FailLookups(nil)
				f.Advance(time.Minute)
				appPay(t, charge, key("unanswered"), nil)
				f.wantLedger(2, 2)
			})
		})
	}
}

func TestADispatcherTriesAgainAfterAnUnlisted429(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		throttle := func(o *engine.Outcome[receipt]) {
			if o.Verdict == operation.Unknown {
				o.HTTPStatus = 429
			}
		}
		charge := f.register(chargeKind{Provider: rewording{f.provider, throttle}})
		f.provider.Script(enginetest.LoseRequest)
		appSubmit(t, charge, key("k"), nil)
		f.Drain()
		f.wantLedger(1, 0)
		for range 2 {
			f.Advance(time.Minute)
			f.Drain()
		}
		f.wantStatus(key("k"), operation.StatusCommitted)
		f.wantLedger(2, 1)
	})
}

func TestRejectionsEndAtOnceAndLeaveTheBreakerClosed(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{Breaker: engine.Breaker{Failures: 1}})
		f.provider.Script(enginetest.Reject, enginetest.Reject)
		appPay(t, charge, key("direct"), operation.ErrDeclined)
		appSubmit(t, charge, key("submitted"), nil)
		f.Drain()
		f.wantStatus(key("submitted"), operation.StatusDeclined)
		appPay(t, charge, key("good"), nil)
	})
}

func TestAHookRunsIfOnlyTheSenderHasIt(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		sender, ran := f.another(), 0
		sender.register(chargeKind{OnSettled: engine.AtLeastOnce(func(context.Context, appSettled) error { ran++; return nil })})
		appSubmit(t, f.register(chargeKind{}), key("k"), nil)
		sender.Drain()
		wantSame(t, "runs", ran, 1)
	})
}

func TestARecheckFindsAReversalThatEveryoneHearsOf(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		var heard []string
		charge := f.register(chargeKind{
			Recheck: []time.Duration{time.Hour},
			OnReversed: engine.AtLeastOnce(func(_ context.Context, s appSettled) error {
				heard = append(heard, s.Record.Notes.ReversalReason)
				return nil
			}),
		})
		first := appPay(t, charge, key("k"), nil)
		f.provider.Finish(key("k"), operation.Reversed)
		f.Advance(time.Hour)
		f.Drain()
		replay := appPay(t, charge, key("k"), nil)
		wantSame(t, "reversed", [2]bool{first.Reversed, replay.Reversed}, [2]bool{false, true})
		wantSame(t, "result", replay.Value, first.Value)
		wantSame(t, "review", replay.Record.Review, "")
		wantSame(t, "heard", fmt.Sprint(heard), "[the money came back]")
	})
}

func TestResolvingAsUnpaidWhileLookupsFailTakesASecondWord(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f.provider.Script(enginetest.LoseAnswer)
		f.provider.FailLookups(errApp)
		r := appPay(t, f.register(chargeKind{}), key("k"), operation.ErrUnresolved).Record
		f.Advance(time.Minute)
		word := operation.Resolution{Version: r.Version, Status: operation.StatusNoEffect, Reason: "not on the statement"}
		r, err := f.Engine.Resolve(t.Context(), r.ID, word)
		wantErr(t, err, operation.ErrLookupFailed)
		word.Version, word.WithoutLookup = r.Version, true
		_, err = f.Engine.Resolve(t.Context(), r.ID, word)
		wantErr(t, err, nil)
	})
}

func TestAnOpenBreakerSpendsNoPaymentWhileLookupsFail(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{Breaker: engine.Breaker{Failures: 1, Cooldown: time.Nanosecond}})
		f.provider.Script(enginetest.LoseRequest)
		f.provider.FailLookups(errApp)
		appPay(t, charge, key("first"), operation.ErrUnresolved)
		appSubmit(t, charge, key("queued"), nil)
		for range 3 {
			appPay(t, charge, key("next"), operation.ErrUnavailable)
			appWantAttempts(f, 0)
			f.Advance(time.Minute)
		}
		f.provider.FailLookups(nil)
		appPay(t, charge, key("next"), nil)
		appWantAttempts(f, 1)
		f.wantLedger(3, 2)
	})
}
