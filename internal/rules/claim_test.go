package rules_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

func TestANewCallIsInFlightAndDueAtItsDeadline(t *testing.T) {
	s := started(t).is(op.StatusInFlight)
	equal(t, "deadline", s.Deadline, epoch.Add(timeout))
	equal(t, "check", s.CheckAt, s.Deadline)
	equal(t, "attempt", s.Attempt, 1)
}

func TestAPlainSuccessLeavesNoNotesAndNoWork(t *testing.T) {
	s := started(t).after(time.Second)
	f := s.finding(op.FromCall, op.Succeeded)
	f.ProviderID, f.Reason = "ch_1", "paid"
	s.do(f).result(string(f.Result))
	if !reflect.ValueOf(s.Notes).IsZero() {
		t.Errorf("notes = %+v", s.Notes)
	}
	equal(t, "provider id", s.ProviderID, "ch_1")
	equal(t, "due", [3]time.Time{s.CheckAt, s.DispatchAt, s.HookAt}, [3]time.Time{})
}

func TestTheNextAttemptTakesTheNewRequestAndNothingOfTheLast(t *testing.T) {
	s := started(t, prepares)
	s.do(rules.Prepared{Owner: s.Owner, Handle: "pi_1"})
	f := s.finding(op.FromCall, op.NoEffect)
	f.ProviderID = "pi_1"
	s.do(f).do(rules.Start{Owner: 9, Request: []byte(`{"nonce":2}`)}).is(op.StatusPreparing)
	equal(t, "request", string(s.Request), `{"nonce":2}`)
	equal(t, "target", rules.TargetOf(s.Record), rules.Target{Attempt: s.Attempt, Owner: 9, Reference: s.Reference()})
	equal(t, "attempt", s.Attempt, 2)
}

func TestTheHandleIsStoredBeforeTheCall(t *testing.T) {
	s := started(t, prepares).after(time.Second)
	for _, bad := range []string{"\xff", strings.Repeat("h", 4097)} {
		s.refuses(rules.Prepared{Owner: s.Owner, Handle: bad}, op.ErrInvalid)
	}
	s.do(rules.Prepared{Owner: s.Owner, Handle: "pi_1"}).is(op.StatusInFlight)
	equal(t, "handle", rules.TargetOf(s.Record).Handle, "pi_1")
	equal(t, "deadline", s.Deadline, s.now.Add(timeout))
}

func TestAStalledPreparerLosesTheKey(t *testing.T) {
	s := started(t, prepares)
	stalled := s.finding(op.FromCall, op.NoEffect)
	s.after(timeout).refuses(rules.Prepared{Owner: s.Owner}, op.ErrRefused).next(rules.ActionStart).start()
	s.refuses(rules.Prepared{Owner: stalled.Target.Owner}, op.ErrRefused)
	s.do(stalled).is(op.StatusPreparing).flagged("")
}

func TestAnAbandonedPreparationNeedsNoLookup(t *testing.T) {
	started(t, prepares).do(rules.Hint{}).reconcile(op.Unknown).is(op.StatusNoEffect)
}

func TestASubmittedOperationIsRequeuedUpToMaxAttemptsAndThenCancelled(t *testing.T) {
	s := submitted(t).is(op.StatusQueued)
	equal(t, "dispatch", s.DispatchAt, epoch)
	for _, backoff := range []time.Duration{time.Second, 2 * time.Second} {
		s.at(s.DispatchAt).start()
		equal(t, "dispatch in flight", s.DispatchAt, never)
		s.call(op.NoEffect).is(op.StatusQueued)
		jittered(t, s.DispatchAt.Sub(s.now), backoff)
	}
	s.start().call(op.NoEffect).is(op.StatusCancelled)
	equal(t, "dispatch", s.DispatchAt, never)
}

func TestRetryAfterUsesUpNoAttempt(t *testing.T) {
	s := submitted(t)
	for range 2 * s.policy.MaxAttempts {
		f := s.start().finding(op.FromCall, op.NoEffect)
		f.RetryAfter = time.Minute
		s.do(f).is(op.StatusQueued)
		equal(t, "dispatch", s.DispatchAt, s.now.Add(time.Minute))
	}
}

func TestADispatcherStartsNothingThatWasNotSubmitted(t *testing.T) {
	claimed(t).refuses(rules.Start{Owner: 1, Background: true}, op.ErrRefused)
	submitted(t).do(rules.Start{Owner: 1, Background: true}).is(op.StatusInFlight)
}

func TestAnotherRequestIsAMismatchInEveryStatus(t *testing.T) {
	other := rules.Claim{Fingerprint: op.Fingerprint{1}}
	today := func(f op.Fingerprint, ok bool) func(*op.Record) (op.Fingerprint, bool) {
		return func(*op.Record) (op.Fingerprint, bool) { return f, ok }
	}
	for _, status := range op.Statuses() {
		s := situation(t, string(status))
		matches(t, rules.Admits(s.Record, &s.claim, nil), nil)
		matches(t, rules.Admits(s.Record, &other, today(s.Fingerprint, true)), op.ErrMismatch)
		matches(t, rules.Admits(s.Record, &other, today(other.Fingerprint, false)), op.ErrMismatch)
		// After a deploy, the stored request may have the new fingerprint.
		matches(t, rules.Admits(s.Record, &other, today(other.Fingerprint, true)), nil)
	}
}

func TestARetryCannotClaimASubjectThatTheInsertDidNot(t *testing.T) {
	s := started(t, exclusive)
	matches(t, rules.Admits(s.Record, &s.claim, nil), nil)
	matches(t, rules.Admits(started(t).Record, &s.claim, nil), op.ErrMismatch)
	s.claim.Subject = "order:43"
	matches(t, rules.Admits(s.Record, &s.claim, nil), op.ErrMismatch)
}

func TestAnExclusiveClaimNeedsASubjectAndForever(t *testing.T) {
	matches(t, claimed(t, exclusive).claim.Validate(), nil)
	matches(t, claimed(t, exclusive, retains(day)).claim.Validate(), op.ErrInvalid)
	matches(t, (&rules.Claim{Key: key, Exclusive: true, Retention: op.Forever}).Validate(), op.ErrInvalid)
	matches(t, (&rules.Claim{Key: key, Subject: "a\nb"}).Validate(), op.ErrInvalid)
	matches(t, (&rules.Claim{}).Validate(), op.ErrInvalid)
}

func TestASubjectIsHeldWhileMoneyMayHaveMoved(t *testing.T) {
	started(t).holds(false)
	submitted(t, exclusive).holds(true).do(rules.Cancel{}).holds(false)
	lost(t, exclusive).holds(true).lookup(op.Pending).holds(true).lookup(op.Succeeded).holds(true)
	started(t, exclusive).call(op.NoEffect).holds(false).start().holds(true)
	started(t, exclusive).call(op.Declined).holds(false).lookup(op.Succeeded).flagged(op.Conflict).holds(true)
	presumed(t, exclusive).holds(true).reconcile(op.Absent).holds(true).reconcile(op.Absent).holds(false)
}

func TestALateSuccessForATakenSubjectIsAConflictThatAnOperatorCanAccept(t *testing.T) {
	s := presumed(t, exclusive, hooked).reconcile(op.Absent).reconcile(op.Absent).lookup(op.Succeeded).holds(true)
	s.Record = rules.SubjectLost(s.Record, s.now)
	s.is(op.StatusCommitted).flagged(op.Conflict).holds(false)

	s.do(rules.HookRan{Hook: op.HookSettled}).holds(false)

	s.resolve(op.StatusCommitted, op.Succeeded).holds(true)
	s.Record = rules.SubjectLost(s.Record, s.now)
	s.flagged("").holds(false)
}
