package engine_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func TestHintMakesALookupDueAndTheLookupDecides(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge, id := f.register(chargeKind{Backoff: engine.Backoff{Min: time.Hour}}), f.Engine.ID(key("k"))
		wantErr(t, f.Engine.Hint(t.Context(), id), operation.ErrNotFound)
		f.provider.Script(enginetest.Pend)
		f.wantDo(charge, "k", operation.ErrPending)
		hint := func(want operation.Status) *operation.Record {
			t.Helper()
			wantSame(t, "checked without a hint", f.Reconcile().Checked, 0)
			wantErr(t, f.Engine.Hint(t.Context(), id), nil)
			wantSame(t, "checked", f.Reconcile().Checked, 1)
			return f.wantStatus(key("k"), want)
		}
		hint(operation.StatusPending)
		f.provider.Finish(key("k"), operation.Succeeded)
		hint(operation.StatusCommitted)

		f.provider.Finish(key("k"), operation.Declined) // A reversal.
		wantSame(t, "review", hint(operation.StatusCommitted).Review, operation.Conflict)
		wantSame(t, "replay", f.wantDo(charge, "k", nil).Value.Status, "succeeded")
	})
}

func TestHintDuringALookupIsNotLost(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		lookup := newStall(t)
		charge := f.register(chargeKind{Backoff: engine.Backoff{Min: time.Hour}, Provider: detoured{chargeProvider: f.provider,
			lookup: func(_ context.Context, step func() (chargeOutcome, error)) (chargeOutcome, error) {
				defer lookup.hold()
				return step()
			}}})
		f.provider.Script(enginetest.Pend)
		f.wantDo(charge, "k", operation.ErrPending)
		stale := answerLater(func() (engine.Result[receipt], error) { return charge.Check(t.Context(), key("k")) })
		<-lookup.reached
		f.provider.Finish(key("k"), operation.Succeeded)
		wantErr(t, f.Engine.Hint(t.Context(), f.Engine.ID(key("k"))), nil)
		lookup.release()
		stale.want(t, operation.ErrPending)
		wantSame(t, "committed", f.Reconcile().Committed, 1)
	})
}

func TestHintWaitsForTheCallInFlight(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f.provider.Script(enginetest.Pend)
		call := f.stallCalls()
		done := doLater(t.Context(), f.register(chargeKind{Backoff: engine.Backoff{Min: time.Hour}}), "k")
		<-call.reached
		f.provider.Finish(key("k"), operation.Succeeded)
		wantErr(t, f.Engine.Hint(t.Context(), f.Engine.ID(key("k"))), nil)
		wantSame(t, "checked in flight", f.Reconcile().Checked, 0)
		call.release()
		done.want(t, operation.ErrPending)
		wantSame(t, "committed", f.Reconcile().Committed, 1)
		f.wantLedger(1, 1)
	})
}

func TestResolveIsRefusedUntilItIsSound(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		seen := f.leaveUnknown(charge, "k", enginetest.LoseAnswer)
		f.provider.FailLookups(errLookupDown)
		sound := operation.Resolution{
			Version: seen.Version, Status: operation.StatusCommitted, Reason: "on the statement", Result: []byte(`{"amount": 500}`),
		}
		_, err := f.Engine.Resolve(t.Context(), seen.ID, sound)
		wantErr(t, err, operation.ErrRefused) // The deadline has not passed.

		f.Advance(2 * time.Hour)
		for _, c := range []struct {
			spoil func(*operation.Resolution)
			want  error
		}{
			{func(r *operation.Resolution) { r.Version-- }, operation.ErrRefused},
			{func(r *operation.Resolution) { r.Reason = " " }, operation.ErrInvalid},
			{func(r *operation.Resolution) { r.Result = nil }, operation.ErrInvalid},
			{func(r *operation.Resolution) { r.Result = []byte(`[1]`) }, operation.ErrInvalid},
			{func(r *operation.Resolution) { r.Result = []byte(`{} {}`) }, operation.ErrInvalid},
			{func(r *operation.Resolution) { r.Status = operation.StatusPending }, operation.ErrInvalid},
		} {
			spoilt := sound
			c.spoil(&spoilt)
			_, err := f.Engine.Resolve(t.Context(), seen.ID, spoilt)
			wantErr(t, err, c.want)
		}
		_, err = f.another().Engine.Resolve(t.Context(), seen.ID, sound)
		wantErr(t, err, operation.ErrRefused) // That process cannot look it up.

		resolved, err := f.Engine.Resolve(t.Context(), seen.ID, sound)
		wantErr(t, err, nil)
		wantSame(t, "review", resolved.Review, "")
		wantSame(t, "lookups", f.provider.Lookups(), 3) // One was for the missing result.
		wantSame(t, "replay", f.wantDo(charge, "k", nil).Value, receipt{Amount: 500})
		f.wantLedger(1, 1)
	})
}

func TestResolveThatTheProviderContradictsStoresTheLookupInstead(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		for verdict, want := range map[operation.Verdict]operation.Status{
			operation.Succeeded: operation.StatusCommitted, operation.Pending: operation.StatusPending,
		} {
			seen := f.leaveUnknown(charge, verdict.String(), enginetest.LoseAnswer)
			f.provider.Finish(seen.Key, verdict)
			f.Advance(pastDeadline)
			_, err := f.Engine.Resolve(t.Context(), seen.ID, operation.Resolution{Version: seen.Version, Status: operation.StatusNoEffect, Reason: "a guess"})
			wantErr(t, err, operation.ErrRefused)
			f.wantStatus(seen.Key, want)
		}
		f.wantLedger(2, 1)
	})
}

func TestResolveAsNoEffectLetsTheKeyTryAgain(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		seen := f.leaveUnknown(charge, "k", enginetest.LoseRequest)
		f.Advance(pastDeadline)
		_, err := f.Engine.Resolve(t.Context(), seen.ID, operation.Resolution{Version: seen.Version, Status: operation.StatusNoEffect, Reason: "support says so"})
		wantErr(t, err, nil)
		f.wantDo(charge, "k", nil)
		f.wantLedger(2, 1)
	})
}

func TestListPagesThroughEverythingOnceAndInOrder(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		var calls []laterAnswer
		for i := range 300 {
			calls = append(calls, doLater(t.Context(), charge, fmt.Sprint(i), engine.Subject(fmt.Sprint("order:", i%2))))
		}
		for _, call := range calls {
			call.want(t, nil)
		}
		list := func(filter engine.Filter) (ids []operation.ID) {
			for record, err := range f.Engine.List(t.Context(), filter) {
				wantErr(t, err, nil)
				wantSame(t, "in order", len(ids) == 0 || bytes.Compare(ids[len(ids)-1][:], record.ID[:]) < 0, true)
				ids = append(ids, record.ID)
			}
			return ids
		}
		all := list(engine.Filter{})
		wantSame(t, "all", len(all), 300)
		for _, limit := range []int{1, 128, 129, 256, 301} {
			wantSame(t, fmt.Sprint("the first ", limit), slices.Equal(list(engine.Filter{Limit: limit}), all[:min(limit, 300)]), true)
		}
		wantSame(t, "the rest", slices.Equal(list(engine.Filter{After: all[43]}), all[44:]), true)
		wantSame(t, "by subject", len(list(engine.Filter{Subject: "order:1"})), 150)

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var last error
		for _, last = range f.Engine.List(ctx, engine.Filter{}) {
			cancel()
		}
		wantErr(t, last, context.Canceled)
	})
}
