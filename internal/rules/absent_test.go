package rules_test

import (
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

func (s *story) closeDue(v op.Verdict, want bool) *story {
	s.t.Helper()
	f := s.finding(op.FromLookup, v)
	equal(s.t, "close due", rules.CloseDue(s.do(f).Record, f, &s.policy), want)
	return s
}

func TestNotFoundAloneNeverFreesTheKey(t *testing.T) {
	lost(t).after(365*day).closeDue(op.Absent, false).is(op.StatusUnknown).lookup(op.Succeeded).is(op.StatusCommitted)
}

func TestAbsenceIsProvedByClosingAfterTheDeadline(t *testing.T) {
	s := lost(t, closes).after(timeout-instant).closeDue(op.Absent, false)
	equal(t, "check", s.CheckAt, s.Deadline)
	s.after(instant).closeDue(op.Unknown, false).closeDue(op.Absent, true)
	s.close(op.Absent).is(op.StatusUnknown).closeDue(op.Absent, true)
	s.close(op.Closed).is(op.StatusNoEffect).next(rules.ActionStart)
	equal(t, "check", s.CheckAt, never)
}

func TestClosingNeverUndoesASuccess(t *testing.T) {
	lost(t, closes).after(timeout).closeDue(op.Absent, true).close(op.Succeeded).is(op.StatusCommitted).flagged("")
}

func TestClosingSparesAPaymentThatTurnsUpPending(t *testing.T) {
	lost(t, closes).after(timeout).closeDue(op.Absent, true).closeDue(op.Pending, false).closeDue(op.Absent, false)
}

func TestADenialStaysADeclineAfterACloseWasTried(t *testing.T) {
	s := lost(t, closes).after(timeout).closeDue(op.Absent, true).close(op.Unknown)
	denial := s.finding(op.FromLookup, op.Declined)
	denial.Denied = true
	s.do(denial).is(op.StatusDeclined)
}

func TestALookupAfterALostCloseReadsAsClosed(t *testing.T) {
	lost(t, closes).after(timeout).lookup(op.Declined).is(op.StatusDeclined)
	lost(t, closes).after(timeout).lookup(op.Absent).lookup(op.Declined).is(op.StatusNoEffect)
	lost(t, closes).after(timeout).lookup(op.Absent).call(op.Declined).is(op.StatusDeclined)
}

func TestAbsenceIsPresumedOnlyByALookupThatStartedLateEnough(t *testing.T) {
	s := lost(t, presumes).after(timeout + absentAfter)
	early := s.finding(op.FromLookup, op.Absent)
	s.after(time.Minute).do(early).is(op.StatusUnknown).lookup(op.Absent).is(op.StatusNoEffect)
}

func TestACheckComesAsSoonAsAbsentAfterHasPassed(t *testing.T) {
	s := lost(t, presumes)
	for i := 0; i < 20 && s.Status == op.StatusUnknown; i++ {
		s.reconcile(op.Absent)
	}
	equal(t, "presumed at", s.is(op.StatusNoEffect).now, epoch.Add(timeout+absentAfter+instant))
}

func TestProofIsTriedBeforeAPresumption(t *testing.T) {
	lost(t, closes, presumes).after(time.Hour).closeDue(op.Absent, true).close(op.Unknown).is(op.StatusUnknown).
		reconcile(op.Absent).is(op.StatusNoEffect).next(rules.ActionCheckThenStart)
}

func TestAbsenceIsNeverPresumedOnceTheProviderHadTheCall(t *testing.T) {
	earlier := presumed(t)
	late := earlier.finding(op.FromCall, op.Succeeded)
	for name, s := range map[string]*story{
		"the call said pending":        started(t, presumes).call(op.Pending),
		"a lookup said pending":        lost(t, presumes).lookup(op.Pending),
		"a lookup in flight said so":   started(t, presumes).lookup(op.Pending).call(op.Unknown),
		"an earlier attempt succeeded": earlier.retry().call(op.Unknown).do(late),
	} {
		s.after(day).lookup(op.Absent).after(time.Hour).lookup(op.Absent)
		equal(t, name, s.Status.State(), op.StateCallingExternal)
		equal(t, name, s.Review, op.Conflict)
	}
}

func TestALookupMayLagBehindACallButNotBehindALookup(t *testing.T) {
	s := started(t, presumes).call(op.Pending).after(timeout + absentAfter).lookup(op.Absent)
	equal(t, "missed", s.Notes.MissedAt, never)
	equal(t, "missed", s.after(instant).lookup(op.Absent).Notes.MissedAt, s.now)

	s = lost(t, presumes)
	stale := s.finding(op.FromLookup, op.Absent)
	equal(t, "missed", s.after(time.Second).lookup(op.Pending).do(stale).Notes.MissedAt, never)
	equal(t, "missed", s.lookup(op.Absent).Notes.MissedAt, s.now)
}

func TestNothingInTheBackgroundRetriesAnAbsentCall(t *testing.T) {
	proved := submitted(t, closes).start().status(500, op.Unknown).after(timeout).lookup(op.Absent).close(op.Closed)
	for _, s := range []*story{proved, submitted(t, presumes).start().presume()} {
		s.is(op.StatusNoEffect).flagged(op.Overdue).refuses(rules.Start{Owner: 9, Background: true}, op.ErrRefused)
		equal(t, "dispatch", s.DispatchAt, never)
		cancelled := *s
		cancelled.do(rules.Cancel{}).flagged("")
		s.retry().flagged("")
	}
}

func TestRechecksFollowAfterAnHourAndADay(t *testing.T) {
	s := presumed(t)
	at := s.now
	s.after(time.Minute).lookup(op.Absent) // Too early to count.
	equal(t, "first", s.reconcile(op.Absent).now, at.Add(time.Hour))
	equal(t, "second", s.reconcile(op.Absent).now, at.Add(day))
	equal(t, "third", s.is(op.StatusNoEffect).CheckAt, never)
}

func TestAnUnknownRecheckIsRepeatedAndBecomesOverdue(t *testing.T) {
	s := presumed(t)
	due := s.CheckAt
	for i := 0; i < 20 && s.now.Before(due.Add(time.Hour)); i++ {
		s.flagged("").reconcile(op.Unknown)
	}
	s.flagged(op.Overdue).reconcile(op.Absent).flagged("")
	equal(t, "check", s.CheckAt, due.Add(day-time.Hour))
}

func TestWhatARecheckFindsIsApplied(t *testing.T) {
	presumed(t).reconcile(op.Succeeded).is(op.StatusCommitted).flagged("").result(`{"lookup":"succeeded"}`)
	presumed(t).reconcile(op.Absent).reconcile(op.Declined).is(op.StatusDeclined)
	s := presumed(t).reconcile(op.Pending).is(op.StatusPending)
	s.refuses(s.attempt(), op.ErrRefused)
}

func TestRechecksSurviveLaterAttempts(t *testing.T) {
	s := presumed(t)
	due := s.CheckAt
	s.retry().call(op.Declined).lookup(op.Absent).is(op.StatusDeclined)
	equal(t, "check", s.CheckAt, due)
	s.reconcile(op.Succeeded).is(op.StatusDeclined).flagged(op.Conflict)
}

func TestARecheckAsksAboutItsOwnReference(t *testing.T) {
	s := presumed(t)
	first, due := s.Reference(), s.CheckAt
	s.retry().after(timeout).close(op.Closed).start().call(op.Succeeded)
	target, _ := rules.LookupTarget(s.Record, due)
	equal(t, "reference", target.Reference, first)
	s.at(due).lookup(op.Succeeded).flagged("") // This is about the second reference.
	s.reconcile(op.Succeeded).flagged(op.Conflict)
}

func TestRechecksStayFewHoweverOftenAbsenceIsPresumed(t *testing.T) {
	s := presumed(t)
	for range 20 {
		s.retry().presume()
		if n := len(s.Notes.Rechecks); n > 3 || s.Notes.Rechecks[n-1].At != s.now.Add(day) {
			t.Fatalf("rechecks = %v at %v", s.Notes.Rechecks, s.now)
		}
	}
}

func TestARetryLooksUpFirstAndKeepsTheReference(t *testing.T) {
	s := started(t, prepares, presumes)
	s.do(rules.Prepared{Owner: s.Owner, Handle: "pi_1"}).presume()
	first := rules.TargetOf(s.Record)

	elsewhere := s.finding(op.FromLookup, op.Absent)
	elsewhere.Target.Attempt = 99
	for _, f := range []rules.Finding{s.finding(op.FromLookup, op.Unknown), s.finding(op.FromCancel, op.Absent), elsewhere} {
		s.refuses(rules.Start{Owner: 9, After: &f}, op.ErrUnresolved)
	}
	s.retry().is(op.StatusInFlight)
	equal(t, "reference", s.Reference(), first.Reference)
	equal(t, "handle", rules.TargetOf(s.Record).Handle, first.Handle)
}

func TestARetrysNoEffectIsOnlyPresumed(t *testing.T) {
	s := submitted(t, presumes).start().presume()
	reference := s.Reference()
	s.retry().call(op.NoEffect).is(op.StatusNoEffect).next(rules.ActionCheckThenStart).retry()
	equal(t, "reference", s.Reference(), reference)
}

func TestARetrysDeclineStandsOnlyAfterALookup(t *testing.T) {
	held := func() *story {
		return presumed(t).retry().call(op.Declined).answers(op.ErrUnresolved).next(rules.ActionCheck)
	}
	held().lookup(op.Unknown).is(op.StatusUnknown).lookup(op.Absent).is(op.StatusDeclined).result(`{"call":"declined"}`)
	held().lookup(op.Declined).is(op.StatusDeclined)
	held().lookup(op.Succeeded).is(op.StatusCommitted).flagged("")
	held().lookup(op.Pending).result(`{"lookup":"pending"}`).lookup(op.Absent).is(op.StatusPending)
}

func TestARetrysDeclineIsNoProofThatTheCallWasClosed(t *testing.T) {
	s := presumed(t).reconcile(op.Absent).reconcile(op.Absent)
	closes(s)
	s.retry().do(rules.Cancel{}).call(op.Declined).call(op.Declined).is(op.StatusUnknown).answersCancel(op.ErrUnresolved)
}

func TestARetryThatIsRefusedAsADuplicateContradictsNothing(t *testing.T) {
	for _, refusal := range []op.Verdict{op.Declined, op.NoEffect} {
		presumed(t).retry().lookup(op.Succeeded).call(refusal).is(op.StatusCommitted).flagged("")
		presumed(t).retry().lookup(op.Pending).call(refusal).is(op.StatusUnknown).flagged("").next(rules.ActionCheck).
			lookup(op.Pending).call(refusal).is(op.StatusPending).flagged("").result(`{"lookup":"pending"}`)
	}
}
