package engine_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func appNoteDetails(ctx context.Context, tx appTx, s appSettled) error {
	return tx.add(ctx, fmt.Sprint(s.Record.Key.Name, " ", s.Record.Status, " ", s.Value.Amount))
}

// changingDetails answers a pending lookup with the amount that it holds.
type changingDetails struct {
	*enginetest.Provider[payment, receipt]
	amount *atomic.Int64
}

func (p changingDetails) Lookup(ctx context.Context, a engine.Attempt[payment]) (engine.Outcome[receipt], error) {
	found, err := p.Provider.Lookup(ctx, a)
	if found.Verdict == operation.Pending {
		found.Value.Amount = p.amount.Load()
	}
	return found, err
}

func TestOnPendingRunsOnceForEachChangeOfTheDetails(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		provider := changingDetails{a.provider, new(atomic.Int64)}
		provider.amount.Store(500)
		charge := a.register(chargeKind{Provider: provider, OnPending: a.hook(appNoteDetails), OnSettled: a.hook(appNoteDetails)})
		appPay(t, charge, key("card"), nil)
		a.provider.Script(enginetest.Pend)
		appPay(t, charge, key("transfer"), operation.ErrPending)
		a.wantEntries("card committed 500", "transfer pending 500")

		for _, amount := range []int64{500, 501, 501} {
			provider.amount.Store(amount)
			a.Advance(time.Hour)
			a.Drain()
		}
		a.provider.Finish(key("transfer"), operation.Succeeded)
		wantErr(t, second(charge.Check(t.Context(), key("transfer"))), nil)
		a.wantEntries("card committed 500", "transfer pending 500", "transfer pending 501", "transfer committed 500")
	})
}

func TestOnPendingWaitsForAProcessThatHasItAndNeverFollowsTheEnd(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		hooked, other := a.register(chargeKind{OnPending: a.hook(appNoteDetails)}), a.another()
		bare := other.register(chargeKind{})
		for _, name := range []string{"open", "paid", "paid-by-older"} {
			appSubmit(t, hooked, key(name), nil)
			a.provider.Script(enginetest.Pend)
			appPay(t, bare, key(name), operation.ErrPending)
			if name != "open" {
				a.provider.Finish(key(name), operation.Succeeded)
				wantErr(t, second(bare.Check(t.Context(), key(name))), nil)
			}
		}
		wantSame(t, "owed after the end", a.stored(key("paid")).Notes.HooksOwed, 0)

		// The first release keeps a hook that it does not know owed.
		old := a.stored(key("paid-by-older"))
		left := *old
		left.Version, left.Notes.HooksOwed, left.HookAt, left.ExpiresAt = old.Version+1, operation.HookPending, old.SettledAt, time.Time{}
		_, _, err := a.Store.Write(t.Context(), []engine.Write{{Old: old, New: &left}})
		wantErr(t, err, nil)

		a.Drain()
		a.wantEntries("open pending 500")
		wantSame(t, "it can expire", a.stored(key("paid-by-older")).ExpiresAt.IsZero(), false)
	})
}

func TestOnSettledIsToldTheSettlementThatItLastRanFor(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		var failing atomic.Bool
		charge := a.register(chargeKind{OnSettled: a.hook(func(ctx context.Context, tx appTx, s appSettled) error {
			if failing.Load() {
				return context.Canceled
			}
			text := fmt.Sprint(s.Record.Key.Name, " ", s.Record.Status)
			if s.Corrects != nil {
				text += " after " + string(s.Corrects.Status)
			}
			return tx.add(ctx, text)
		})})
		resolve := func(name string, status operation.Status) {
			t.Helper()
			r := a.stored(key(name))
			wantErr(t, second(a.Engine.Resolve(t.Context(), r.ID,
				operation.Resolution{Version: r.Version, Status: status, Reason: "the bank says so", WithoutLookup: true})), nil)
		}
		appPay(t, charge, key("heard"), nil)
		appPay(t, charge, key("retried"), nil)
		failing.Store(true)
		appPay(t, charge, key("unheard"), nil)
		a.Advance(time.Minute)
		a.provider.FailLookups(context.DeadlineExceeded)
		for _, name := range []string{"heard", "unheard"} {
			resolve(name, operation.StatusDeclined) // The hook fails, so it never hears of this one.
			resolve(name, operation.StatusCancelled)
		}
		resolve("retried", operation.StatusNoEffect)
		a.provider.FailLookups(nil)
		failing.Store(false)
		appPay(t, charge, key("retried"), nil)
		a.Advance(time.Minute)
		a.Drain()

		a.wantEntries("heard committed", "retried committed", "retried committed after committed", "heard cancelled after committed", "unheard cancelled")
		wantSame(t, "kept after the hook", a.stored(key("heard")).Notes.Corrected, nil)
	})
}
