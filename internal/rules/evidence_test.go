package rules_test

import (
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

func mismatched(f *rules.Finding) { f.Mismatch = "amount" }

func TestACallsAnswerForAnotherAmountSettlesNothing(t *testing.T) {
	for _, v := range []op.Verdict{op.Succeeded, op.Pending, op.Reversed} {
		s := started(t, presumes).hears(op.FromCall, v, func(f *rules.Finding) { f.Mismatch, f.ProviderID = "amount", "ch_1" })
		s.is(op.StatusUnknown).because(op.CauseMismatch).answers(op.ErrUnresolved).after(day).lookup(op.Absent).is(op.StatusUnknown)
		equal(t, "provider id", s.ProviderID, "ch_1")
	}
}

func TestTwoLivePaymentsAreAConflict(t *testing.T) {
	two := func(f *rules.Finding) { f.Conflict = "two payments" }
	lost(t).hears(op.FromLookup, op.Succeeded, two).is(op.StatusUnknown).because(op.CauseDuplicate)
	s := started(t).call(op.Succeeded).after(day).hears(op.FromLookup, op.Unknown, two).is(op.StatusCommitted).because(op.CauseDuplicate)

	e := s.resolution(op.StatusNoEffect, op.Unknown)
	two(&e.Lookup)
	s.refuses(e, op.ErrRefused)
	e.Status, e.WithoutLookup = op.StatusCommitted, false
	s.do(e).hears(op.FromLookup, op.Unknown, two).flagged("")
}

func TestARefusalByStatusCodeWaitsForALookup(t *testing.T) {
	for v, ends := range map[op.Verdict]op.Status{op.Declined: op.StatusDeclined, op.Rejected: op.StatusDeclined, op.NoEffect: op.StatusNoEffect} {
		held := func(code int, options ...option) *story {
			return started(t, options...).status(code, v).is(op.StatusUnknown)
		}
		held(400).lookup(op.Succeeded).is(op.StatusCommitted).flagged("")
		held(400).lookup(op.Pending).is(op.StatusPending).lookup(op.Absent).is(op.StatusPending)
		held(400).lookup(op.Absent).is(ends)
		held(422).lookup(op.Unknown).is(op.StatusUnknown).reconcile(op.Absent).is(ends)
		held(400).hears(op.FromLookup, op.Absent, func(f *rules.Finding) { f.DuringSend = true }).is(op.StatusUnknown)
		for _, code := range []int{401, 429, 503} {
			held(code).lookup(op.Unknown).is(ends)
			held(code).lookup(op.Succeeded).is(op.StatusCommitted)
		}
		held(400, noAbsent).lookup(op.Unknown).is(ends)
		held(400, noAbsent).lookup(op.Succeeded).is(op.StatusCommitted)
		started(t, noLookup).status(400, v).is(ends)
		started(t).lookup(op.Succeeded).status(400, v).is(op.StatusCommitted).flagged("")
	}
}

func TestARejectionEndsASubmittedOperationAtOnce(t *testing.T) {
	submitted(t).start().call(op.Rejected).is(op.StatusDeclined).answers(op.ErrDeclined).remembers("call: rejected")
	submitted(t, prepares).start().call(op.Rejected).is(op.StatusDeclined)
	started(t, closes).hears(op.FromCall, op.Rejected, func(f *rules.Finding) { f.Open = true }).is(op.StatusUnknown).
		close(op.Closed).is(op.StatusDeclined)
}

func TestOnlyAProvidersOwnTroubleCountsAgainstIt(t *testing.T) {
	for want, findings := range map[rules.Health][]rules.Finding{
		rules.Healthy:    {{Verdict: op.Succeeded}, {Verdict: op.Declined, HTTPStatus: 402}, {Verdict: op.Pending}},
		rules.BadRequest: {{Verdict: op.Rejected}, {HTTPStatus: 400}, {Verdict: op.NoEffect, HTTPStatus: 422}},
		rules.TooFast:    {{HTTPStatus: 429}, {Verdict: op.NoEffect, HTTPStatus: 429}},
		rules.Unhealthy:  {{}, {Verdict: op.Absent}, {Verdict: op.NoEffect}, {HTTPStatus: 401}, {HTTPStatus: 403}, {HTTPStatus: 500}},
	} {
		for _, f := range findings {
			f.Source = op.FromCall
			equal(t, "health", f.Health(), want)
		}
	}
}

func TestAnUnlisted401Or429IsPresumedOnceALateLookupSaysAbsent(t *testing.T) {
	for _, code := range []int{401, 429} {
		s := started(t).status(code, op.Unknown).lookup(op.Absent).is(op.StatusUnknown)
		reference := s.Reference()
		for s.Status == op.StatusUnknown {
			s.reconcile(op.Absent)
		}
		equal(t, "presumed at", s.now, s.Deadline)
		s.is(op.StatusNoEffect).next(rules.ActionCheckThenStart).retry()
		equal(t, "reference", s.Reference(), reference)
	}
	started(t).status(403, op.Unknown).after(day).lookup(op.Absent).is(op.StatusUnknown)
	started(t).status(429, op.Unknown).after(day).lookup(op.Unknown).is(op.StatusUnknown)
}

func TestADispatcherTriesAgainOnlyWhatWasTurnedAway(t *testing.T) {
	turnAway := func(s *story) *story { return s.status(429, op.Unknown).after(timeout).lookup(op.Absent) }
	s := turnAway(submitted(t).start()).is(op.StatusQueued).flagged("")
	equal(t, "action", rules.NextInBackground(s.Record, s.now, &s.policy), rules.ActionCheckThenStart)
	s.refuses(rules.Start{Owner: 9, Background: true}, op.ErrUnresolved)
	cancelled := *s
	equal(t, "proved", cancelled.do(rules.Cancel{}).answersCancel(op.ErrUnresolved).Notes.Proved, false)
	s.retry().call(op.NoEffect).is(op.StatusQueued)

	// An earlier call under the same reference got no answer at all.
	turnAway(submitted(t, presumes).start().presume().retry()).is(op.StatusNoEffect).because(op.CauseNoRetry)
}

func TestAbsenceContradictsOnlyAfterAnHour(t *testing.T) {
	for _, shown := range []op.Verdict{op.Pending, op.Succeeded} {
		missed := func() *story { return lost(t, reviewed).lookup(shown).after(time.Minute).lookup(op.Absent).flagged("") }
		missed().reconcile(op.Succeeded).is(op.StatusCommitted).flagged("")
		missed().after(time.Hour - instant).lookup(shown).after(time.Hour).lookup(op.Absent).flagged("")

		s := missed()
		since := s.now
		for s.Review == "" {
			s.reconcile(op.Absent)
		}
		equal(t, "flagged at", s.because(op.CauseMissing).now, since.Add(time.Hour))
		graver := *s
		s.reconcile(op.Absent).flagged(op.Conflict).reconcile(op.Succeeded).is(op.StatusCommitted).flagged("")
		equal(t, "check", s.CheckAt, never)
		equal(t, "hooks owed", s.Notes.HooksOwed, 0)
		graver.do(rules.Undecodable{}).lookup(op.Succeeded).because(op.CauseNoRequest)
	}
}

func TestASuccessThatTurnsPendingIsFlaggedAndFollowed(t *testing.T) {
	s := started(t)
	stale := s.finding(op.FromLookup, op.Pending)
	s.after(time.Second).call(op.Succeeded).do(stale).flagged("")
	earlier := s.finding(op.FromLookup, op.Succeeded)
	s.after(time.Second).reconcile(op.Pending).because(op.CausePendingAgain).do(earlier).because(op.CausePendingAgain).reconcile(op.Pending)

	returned := *s
	s.reconcile(op.Succeeded).flagged("")
	returned.hears(op.FromLookup, op.Reversed, func(f *rules.Finding) { f.Returned = true }).because(op.CauseReversed)
}

func TestADeclineThatLeftThePaymentOpenContradictsNoLaterSuccess(t *testing.T) {
	open := func(f *rules.Finding) { f.Open = true }
	s := lost(t, closes)
	stale := s.finding(op.FromLookup, op.Declined)
	open(&stale)
	s.after(time.Second).lookup(op.Succeeded).do(stale).hears(op.FromCall, op.Declined, open).is(op.StatusCommitted).flagged("")
	s.after(time.Second).hears(op.FromLookup, op.Declined, open).because(op.CauseContradicted)
}

func TestOverruledEvidenceRaisesNoFlagAgain(t *testing.T) {
	conflicted := func() *story { return lost(t).after(day).hears(op.FromLookup, op.Succeeded, mismatched) }
	for _, status := range []op.Status{op.StatusCommitted, op.StatusDeclined} {
		for _, answered := range []bool{true, false} {
			s := conflicted()
			e := s.resolution(status, op.Unknown)
			if answered {
				e.Lookup = s.finding(op.FromLookup, op.Succeeded)
				mismatched(&e.Lookup)
			}
			s.do(e).after(time.Hour).hears(op.FromLookup, op.Succeeded, mismatched).is(status).flagged("")
			s.hears(op.FromLookup, op.Succeeded, func(f *rules.Finding) { f.Mismatch = "currency" }).because(op.CauseMismatch)
		}
	}

	s := started(t).call(op.Succeeded).after(day).lookup(op.Absent).after(time.Hour).lookup(op.Absent).because(op.CauseMissing)
	e := s.resolution(op.StatusCommitted, op.Absent)
	e.Result = nil
	equal(t, "check", s.do(e).after(day).lookup(op.Absent).flagged("").CheckAt, never)

	// A key that may try again must still hear of the payment.
	conflicted().resolve(op.StatusNoEffect, op.Unknown).hears(op.FromLookup, op.Succeeded, mismatched).because(op.CauseMismatch)
}

func TestResolvingAsUnpaidWithNoLookupTakesASecondWord(t *testing.T) {
	oneWord := func(s *story, status op.Status, httpStatus int) rules.Resolve {
		e := s.after(day).resolution(status, op.Unknown)
		e.WithoutLookup, e.Lookup.HTTPStatus = false, httpStatus
		return e
	}
	for _, status := range []op.Status{op.StatusNoEffect, op.StatusDeclined, op.StatusCancelled} {
		s := lost(t)
		s.refuses(oneWord(s, status, 503), op.ErrLookupFailed).resolve(status, op.Unknown).is(status)
		s = lost(t, noAbsent)
		s.refuses(oneWord(s, status, 503), op.ErrLookupFailed).do(oneWord(s, status, 404))
		s = lost(t, noLookup)
		s.do(oneWord(s, status, 0))
	}
	s := lost(t)
	s.do(oneWord(s, op.StatusCommitted, 503))
}

func TestAReversalKeepsTheAnswerAndTellsEveryone(t *testing.T) {
	reason := func(f *rules.Finding) { f.Reason, f.Returned = "account closed", true }
	s := started(t, func(s *story) { s.claim.Hooks = op.HookReversed | op.HookNotify }).call(op.Succeeded).after(day)
	s.hears(op.FromLookup, op.Reversed, reason).is(op.StatusCommitted).answers(nil).result(`{"call":"succeeded"}`)
	equal(t, "reversed at", s.ReversedAt, s.now)
	equal(t, "reason", s.Notes.ReversalReason, "account closed")
	equal(t, "runnable", rules.RunnableHooks(s.Record), op.HookNotify|op.HookReversed)
	s.do(rules.HookRan{Hook: op.HookNotify}, rules.HookRan{Hook: op.HookReversed}, rules.HookRan{Hook: op.HookNotifyReversed}).flagged("")
	for _, v := range []op.Verdict{op.Reversed, op.Declined, op.Succeeded, op.Pending, op.Absent} {
		equal(t, "hooks owed", s.after(time.Second).lookup(v).flagged("").Notes.HooksOwed, 0)
	}

	s = started(t).call(op.Succeeded).after(day).lookup(op.Reversed).because(op.CauseReversed)
	s.refuses(s.resolution(op.StatusNoEffect, op.Reversed), op.ErrRefused).resolve(op.StatusCommitted, op.Reversed).lookup(op.Reversed).flagged("")
}

func TestAPayoutReturnedBeforeItWasSeenToSucceedIsDeclined(t *testing.T) {
	returned := func(f *rules.Finding) { f.Returned = true }
	s := started(t).call(op.Pending).hears(op.FromLookup, op.Reversed, returned).is(op.StatusDeclined).hears(op.FromLookup, op.Reversed, returned).flagged("")
	equal(t, "reversed at", s.ReversedAt, never)
	equal(t, "reversed at", lost(t).lookup(op.Reversed).is(op.StatusCommitted).ReversedAt, epoch)
}

func rechecks(s *story) { s.policy.Recheck = []time.Duration{day, time.Hour} }

func TestASuccessIsLookedUpAgainAtTheKindsTimes(t *testing.T) {
	s := started(t, rechecks).call(op.Succeeded)
	equal(t, "first", s.reconcile(op.Succeeded).now, epoch.Add(time.Hour))
	equal(t, "second", s.reconcile(op.Reversed).now, epoch.Add(day))
	equal(t, "check", s.because(op.CauseReversed).CheckAt, never)
	equal(t, "after a decline", started(t, rechecks).call(op.Declined).CheckAt, never)
}

func TestAHintThatIsAheadOfTheLookupIsFollowedUp(t *testing.T) {
	s := started(t).call(op.Succeeded).after(day).do(rules.Hint{}).reconcile(op.Succeeded)
	redacted, err := rules.Redact(s.Record, s.now)
	matches(t, err, nil)
	equal(t, "a redacted record's check and expiry", [2]time.Time{redacted.CheckAt, redacted.ExpiresAt}, [2]time.Time{never, epoch.Add(retention)})

	first := s.CheckAt.Sub(s.now)
	if s.reconcile(op.Succeeded); s.CheckAt.Sub(s.now) <= first {
		t.Errorf("waits %s after %s", s.CheckAt.Sub(s.now), first)
	}
	equal(t, "check", s.reconcile(op.Reversed).because(op.CauseReversed).CheckAt, never)

	s = started(t).call(op.Succeeded).after(day)
	equal(t, "after news of the success itself", s.do(rules.Hint{Reference: s.Reference()}).reconcile(op.Succeeded).CheckAt, never)
}

func TestAHookIsOwedIfAnyProcessOnTheWayHasIt(t *testing.T) {
	has := func(string) op.Hooks { return op.HookSettled }
	sender := submitted(t)
	sender.policy.Hooks = has
	sender.start().policy.Hooks = nil
	equal(t, "after the sender had it", sender.call(op.Succeeded).Notes.HooksOwed, op.HookSettled)

	settler := lost(t)
	settler.policy.Hooks = has
	equal(t, "after the settler had it", settler.lookup(op.Declined).Notes.HooksOwed, op.HookSettled)

	tombstone := claimed(t, noRequest)
	tombstone.policy.Hooks = has
	equal(t, "for a key with no request", tombstone.do(rules.Cancel{}).Notes.HooksOwed, 0)
}

func TestAHoldIsNotCancelledByAge(t *testing.T) {
	hold := func(f *rules.Finding) { f.Hold = true }
	pending := func() *story {
		return started(t, closes, cancelAfter(time.Hour)).call(op.Pending).after(time.Hour).tick()
	}
	equal(t, "cancelled before a lookup", pending().lookup(op.Unknown).Notes.CancelAsked, false)
	equal(t, "cancelled while pending", pending().reconcile(op.Pending).Notes.CancelAsked, true)
	s := pending().hears(op.FromLookup, op.Pending, hold).after(day).tick()
	equal(t, "a hold is cancelled", s.Notes.CancelAsked, false)
	s.do(rules.Cancel{}).close(op.Closed).is(op.StatusCancelled)
}

func TestAttemptsThatLeaveNoTraceUseUpFewReferences(t *testing.T) {
	s := started(t).hears(op.FromCall, op.NoEffect, func(f *rules.Finding) { f.KeepReference = true }).start()
	equal(t, "retired after nothing left the process", s.Notes.Retired, 0)
	for _, code := range []int{429, 503, 401, 403} {
		s.status(code, op.NoEffect).lookup(op.Absent).start()
	}
	equal(t, "retired after four refusals", s.Notes.Retired, 1)
}

func TestAPageThatIsOpenOrPaidOutweighsItsOwnersNotSent(t *testing.T) {
	for v, status := range map[op.Verdict]op.Status{op.Pending: op.StatusPending, op.Succeeded: op.StatusCommitted} {
		s := started(t, prepares)
		s.do(rules.Prepared{Owner: s.Owner, Handle: "page"}).after(timeout).lookup(v).call(op.NoEffect).is(status).flagged("")
	}
}
