package engine_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// idle lets the dispatcher and the reconciler run for six hours.
func idle(f *fixture) {
	for range 6 {
		f.Advance(time.Hour)
		f.Drain()
	}
}

func TestOnlyACallerWhoAsksAgainRepeats(t *testing.T) {
	for name, c := range map[string]struct {
		lookup bool
		lost   enginetest.Step
	}{
		"no lookup, a lost answer":  {false, enginetest.LoseAnswer},
		"no lookup, a lost request": {false, enginetest.LoseRequest},
		"a lookup, a lost request":  {true, enginetest.LoseRequest},
	} {
		t.Run(name, func(t *testing.T) {
			eachStore(t, func(t *testing.T, f *fixture) {
				kind := chargeKind{ResendWithin: 24 * time.Hour}
				if f.provider.Deduplicate = true; !c.lookup {
					kind.Provider = f.provider.WithoutLookup()
				}
				charge := f.register(kind)
				f.provider.Script(c.lost)
				appSubmit(t, charge, key("k"), nil)
				f.Drain()
				idle(f)
				wantSame(t, "cause", f.wantStatus(key("k"), operation.StatusUnknown).Notes.Cause, operation.CauseNoRepeat)
				wantSame(t, "calls", len(f.provider.Ledger()), 1)

				wantSame(t, "review", appPay(t, charge, key("k"), nil).Record.Review, "")
				f.wantLedger(2, 1)
				wantSame(t, "reference", f.provider.Ledger()[1].Reference, f.provider.Ledger()[0].Reference)
			})
		})
	}
}

func TestARepeatWaitsForALookupThatSaysAbsent(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{ResendWithin: operation.Forever})
		f.provider.Script(enginetest.LoseAnswer)
		f.provider.FailLookups(errApp)
		for range 3 {
			appPay(t, charge, key("k"), operation.ErrUnresolved)
		}
		f.provider.FailLookups(nil)
		appPay(t, charge, key("k"), nil)
		f.wantLedger(1, 1)
	})
}

func TestARepeatSendsTheStoredBytes(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		provider := &enginetest.Provider[json.RawMessage, json.RawMessage]{Deduplicate: true}
		provider.Script(enginetest.LoseAnswer)
		charge, err := engine.Register(f.Engine, engine.Kind[json.RawMessage, json.RawMessage]{
			Name: "charge", Provider: provider.WithoutLookup(), Retention: time.Hour, ResendWithin: time.Hour, Ignore: []string{"at"},
		})
		wantErr(t, err, nil)
		_, err = charge.Do(t.Context(), key("k"), json.RawMessage(`{ "amount": 5, "at": 1 }`))
		wantErr(t, err, operation.ErrUnresolved)
		_, err = charge.Do(t.Context(), key("k"), json.RawMessage(`{"at":2,"amount":5}`))
		wantErr(t, err, nil)
		wantSame(t, "repeated", string(provider.Ledger()[1].Request), string(provider.Ledger()[0].Request))
	})
}

func TestRacingCallersMakeOneRepeat(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f.provider.Deduplicate = true
		charge := f.register(chargeKind{Provider: f.provider.WithoutLookup(), ResendWithin: time.Hour})
		f.provider.Script(enginetest.LoseAnswer)
		appPay(t, charge, key("k"), operation.ErrUnresolved)
		appRace(16, func(int) { appPay(t, charge, key("k"), nil, engine.WaitIfInProgress()) })
		f.wantLedger(2, 1)
	})
}

func TestARepeatThatIsRefusedLeavesTheCallUnknown(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f.provider.Deduplicate = true
		charge := f.register(chargeKind{Provider: f.provider.WithoutLookup(), ResendWithin: time.Hour})
		f.provider.Script(enginetest.LoseAnswer, enginetest.Refuse, enginetest.Reject)
		for range 3 {
			appPay(t, charge, key("k"), operation.ErrUnresolved)
			f.Advance(time.Minute)
		}
		appPay(t, charge, key("k"), nil)
		f.wantLedger(4, 1)
	})
}

func TestAnOperatorsRetryIsSentOnceByADispatcher(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f.provider.Deduplicate = true
		charge := f.register(chargeKind{ResendWithin: operation.Forever})
		f.provider.Script(enginetest.LoseRequest, enginetest.LoseRequest, enginetest.Refuse)
		appPay(t, charge, key("lost"), operation.ErrUnresolved)
		_, err := charge.Retry(t.Context(), key("lost"), "the outage is over")
		wantErr(t, err, nil)
		f.wantLedger(1, 0)
		idle(f)
		f.wantLedger(2, 0)

		appPay(t, charge, key("refused"), operation.ErrNoEffect)
		for _, name := range []string{"lost", "refused"} {
			_, err = f.Engine.Retry(t.Context(), f.Engine.ID(key(name)), operation.Retry{Reason: "the outage is over"})
			wantErr(t, err, nil)
		}
		f.Drain()
		f.wantLedger(5, 2)
		_, err = charge.Retry(t.Context(), key("lost"), "once more")
		wantErr(t, err, operation.ErrRefused)
	})
}

func TestAKindWithoutTheSettingNeverSendsTwice(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{Provider: f.provider.WithoutLookup(), AtMostOnce: true})
		f.provider.Script(enginetest.LoseAnswer)
		wantSame(t, "cause", appPay(t, charge, key("k"), operation.ErrUnresolved).Record.Notes.Cause, operation.CauseNoLookup)
		idle(f)
		appPay(t, charge, key("k"), operation.ErrUnresolved)
		_, err := charge.Retry(t.Context(), key("k"), "why not")
		wantErr(t, err, operation.ErrRefused)
		f.Drain()
		f.wantLedger(1, 1)
	})
}

func TestAKindHasToSayWhatBecomesOfALostCall(t *testing.T) {
	provider := &enginetest.Provider[payment, receipt]{}
	blind := provider.WithoutLookup()
	for want, kind := range map[string]chargeKind{
		"needs ResendWithin":     {Provider: blind},
		"contradict each other":  {Provider: blind, AtMostOnce: true, ResendWithin: time.Hour},
		"AbsentAfter needs":      {Provider: blind, ResendWithin: time.Hour, AbsentAfter: time.Minute},
		"over twice the Timeout": {Provider: provider, ResendWithin: time.Minute},
		"Recheck needs":          {Provider: blind, AtMostOnce: true, Recheck: []time.Duration{time.Hour}},
		"each above zero":        {Provider: provider, Recheck: []time.Duration{0}},
	} {
		kind.Name, kind.Retention = "charge", time.Hour
		if err := kind.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}

func TestARepeatThatIsNotSentLeavesTheCallUnknown(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		ctx, leave := context.WithCancel(t.Context())
		defer leave()
		f.provider.Script(enginetest.LoseAnswer)
		kind := chargeKind{Provider: f.provider.WithoutLookup(), ResendWithin: time.Hour}
		appPay(t, f.register(kind), key("k"), operation.ErrUnresolved)

		other := appOnStore(f, leavingStore{f.Store, leave})
		_, err := other.register(kind).Do(ctx, key("k"), f.provider.Ledger()[0].Request)
		wantErr(t, err, operation.ErrUnresolved)
		wantErr(t, other.Engine.Close(t.Context()), nil)
		wantSame(t, "repeats written", f.wantStatus(key("k"), operation.StatusUnknown).Notes.Repeat.Count, 1)
		f.wantLedger(1, 1)
	})
}

// leavingStore makes the caller leave while a record is updated.
type leavingStore struct {
	engine.Store
	leave func()
}

func (s leavingStore) Write(ctx context.Context, writes []engine.Write) ([]bool, time.Time, error) {
	if writes[0].Old != nil {
		s.leave()
	}
	return s.Store.Write(ctx, writes)
}
