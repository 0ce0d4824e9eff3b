package rules_test

import (
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

var settledHookRan = rules.HookRan{Hook: op.HookSettled}

func TestEachSettlementOwesTheHookOnce(t *testing.T) {
	started(t).call(op.Succeeded).refuses(settledHookRan, op.ErrRefused)

	s := started(t, hooked).after(timeout).call(op.Declined)
	equal(t, "hook", s.HookAt, s.now)
	s.do(settledHookRan).lookup(op.Declined).refuses(settledHookRan, op.ErrRefused)
	equal(t, "hook", s.HookAt, never)
	equal(t, "expiry", s.ExpiresAt, s.now.Add(retention))

	s.resolve(op.StatusCommitted, op.Succeeded).do(settledHookRan).refuses(settledHookRan, op.ErrRefused)
}

func TestAFailedHookIsRetriedUntilItWorks(t *testing.T) {
	s := started(t, hooked).call(op.Succeeded)
	want := time.Second
	for range 15 {
		s.at(s.HookAt).do(rules.HookFailed{Hook: op.HookSettled, Reason: "deadlock"})
		jittered(t, s.HookAt.Sub(s.now), want)
		want = min(2*want, time.Hour)
	}
	s.flagged(op.Overdue).answers(nil).do(settledHookRan).flagged("")
}

func TestNoEffectWithAHookIsCancelledInsteadOfExpiring(t *testing.T) {
	s := started(t, hooked).call(op.NoEffect)
	equal(t, "hook", s.HookAt, never)
	equal(t, "expiry", s.ExpiresAt, never)
	s.reconcile(op.Unknown).is(op.StatusCancelled)
	equal(t, "hook", s.HookAt, epoch.Add(retention))
}

func TestTakingBackASettlementTakesBackItsHook(t *testing.T) {
	started(t, hooked).call(op.Declined).after(timeout).resolve(op.StatusNoEffect, op.Unknown).refuses(settledHookRan, op.ErrRefused)
}

func TestEachFlagOwesTheReviewHookOnce(t *testing.T) {
	ran := rules.HookRan{Hook: op.HookReview}
	lost(t, reviewed).refuses(ran, op.ErrRefused).after(time.Hour).tick().do(ran).
		reconcile(op.Unknown).refuses(ran, op.ErrRefused).do(rules.Undecodable{}).do(ran)
	lost(t, reviewed).after(time.Hour).tick().lookup(op.Succeeded).refuses(ran, op.ErrRefused)
}

func TestAPendingHookIsLateAnHourAfterItBecameOwed(t *testing.T) {
	failed, ran := rules.HookFailed{Hook: op.HookPending, Reason: "no mail server"}, rules.HookRan{Hook: op.HookPending}
	details := func(text string) func(*rules.Finding) { return func(f *rules.Finding) { f.Result = []byte(text) } }
	s := started(t, func(s *story) { s.claim.Hooks |= op.HookPending }).call(op.Pending).do(failed)
	s.after(time.Hour-instant).hears(op.FromLookup, op.Pending, details(`{"step":1}`)).flagged("")
	equal(t, "check", s.CheckAt.After(epoch.Add(time.Hour)), false)
	s.after(instant).tick().flagged(op.Overdue).because(op.CauseLateHook).do(ran).flagged("")

	s.after(day).hears(op.FromLookup, op.Pending, details(`{"step":2}`)).do(failed).flagged("")
	s.after(time.Hour).tick().because(op.CauseLateHook).lookup(op.Succeeded).flagged("")
}

func TestACorrectionNamesOnlyASettlementThatTheHookRanFor(t *testing.T) {
	declined := func() *story { return started(t, hooked).after(timeout).call(op.Declined) }
	equal(t, "unheard", declined().resolve(op.StatusCommitted, op.Succeeded).Notes.Corrected, nil)
	equal(t, "heard", declined().do(settledHookRan).resolve(op.StatusCommitted, op.Succeeded).Notes.Corrected.Status, op.StatusDeclined)
}
