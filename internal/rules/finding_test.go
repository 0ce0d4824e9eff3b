package rules_test

import (
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

func TestALostAnswerSettlesByTheLookupThatFollowsIt(t *testing.T) {
	s := started(t)
	events := []rules.Event{s.finding(op.FromCall, op.Unknown), s.finding(op.FromLookup, op.Succeeded)}
	s.do(events...).is(op.StatusCommitted).result(`{"lookup":"succeeded"}`)
	s.after(time.Second).do(events...).is(op.StatusCommitted).flagged("")
	equal(t, "settled", s.SettledAt, epoch)
}

func TestANoEffectWrittenTwiceUsesUpOneAttempt(t *testing.T) {
	s := submitted(t).start()
	f := s.finding(op.FromCall, op.NoEffect)
	s.do(f).do(f).do(f).is(op.StatusQueued)
	equal(t, "failures", s.Notes.Failures, 1)
}

func TestAVerdictForAnEarlierAttemptNeverChangesTheState(t *testing.T) {
	for _, source := range sources {
		for _, verdict := range verdicts {
			s := started(t).call(op.NoEffect)
			late := s.finding(source, verdict)
			late.ProviderID = "ch_old"
			s.start().call(op.Unknown).after(time.Minute).do(late).is(op.StatusUnknown).result("")
			equal(t, "provider id", s.ProviderID, "")
			if verdict == op.Succeeded || verdict == op.Reversed || verdict == op.Pending && source != op.FromCancel {
				s.flagged(op.Conflict).remembers(string(source) + ": " + verdict.String() + ", for an earlier attempt")
			} else {
				s.flagged("")
			}
		}
	}
}

func TestAPaymentForARecordThatNeverCalledIsAConflict(t *testing.T) {
	s := submitted(t).lookup(op.Succeeded).is(op.StatusQueued).flagged(op.Conflict)
	equal(t, "dispatch", s.DispatchAt, never)
}

func TestALookupThatDiffersFromTheRequestSettlesNothing(t *testing.T) {
	for _, verdict := range []op.Verdict{op.Succeeded, op.Pending} {
		s := lost(t, presumes)
		f := s.finding(op.FromLookup, verdict)
		f.Mismatch = "amount"
		s.do(f).is(op.StatusUnknown).flagged(op.Conflict).result("").answers(op.ErrUnresolved)
		s.after(day).lookup(op.Absent).is(op.StatusUnknown)
	}
}

func TestASecondPaymentUnderTheReferenceIsAConflict(t *testing.T) {
	s := started(t)
	f := s.finding(op.FromLookup, op.Succeeded)
	f.ProviderID = "ch_1"
	s.do(f).do(f).flagged("")
	f.ProviderID = "ch_2"
	s.do(f).flagged(op.Conflict).answers(nil)
	equal(t, "provider id", s.ProviderID, "ch_1")
}

func TestAProviderIDThatCannotBeStoredDoesNotLoseTheVerdict(t *testing.T) {
	s := started(t)
	f := s.finding(op.FromCall, op.Succeeded)
	f.ProviderID = "ch\x00"
	equal(t, "provider id", s.do(f).is(op.StatusCommitted).ProviderID, "")
}

func TestAStalePendingAsksForAFreshLookup(t *testing.T) {
	s := lost(t)
	stale := s.finding(op.FromLookup, op.Pending)
	s.after(time.Second).lookup(op.Declined).after(time.Second).do(stale).flagged("")
	equal(t, "check", s.CheckAt, s.now)
	s.reconcile(op.Pending).is(op.StatusDeclined).flagged(op.Conflict)
}

func TestAPendingLookupThatWasNotToldOfTheEndIsStale(t *testing.T) {
	s := lost(t)
	stale := s.finding(op.FromLookup, op.Pending)
	s.lookup(op.Declined).after(time.Second)
	stale.StartedAt = s.now // It waited for its turn.
	s.do(stale).flagged("").reconcile(op.Pending).flagged(op.Conflict)
}

func TestAPreparedPageThatItsOwnerNeverHandedOutCanStillBePaid(t *testing.T) {
	for _, shownFirst := range []bool{true, false} {
		s := started(t, prepares, closes)
		s.do(rules.Prepared{Owner: s.Owner, Handle: "page"})
		unsent := s.finding(op.FromCall, op.NoEffect)
		unsent.Unsent = true
		if s.at(s.Deadline).tick(); shownFirst {
			s.lookup(op.Pending)
		}
		s.do(unsent).after(time.Second).lookup(op.Pending).is(op.StatusPending).flagged("")
		s.lookup(op.Succeeded).is(op.StatusCommitted).flagged("")
	}
}

func TestPendingDetailsAreKept(t *testing.T) {
	const first = `{"expires":"2026-01-02T00:00:00Z","next":{"bank":"x","va":"8801"},"step":1}`
	for _, c := range []struct{ later, want string }{
		{``, first},
		{`null`, first},
		{`{"expires":"0001-01-01T00:00:00Z","next":{"bank":"","va":null}}`, first},
		{`{"step":0,"open":false}`, `{"expires":"2026-01-02T00:00:00Z","next":{"bank":"x","va":"8801"},"open":false,"step":0}`},
		{`{"next":{"bank":"y"},"step":2}`, `{"expires":"2026-01-02T00:00:00Z","next":{"bank":"y","va":"8801"},"step":2}`},
	} {
		s := started(t)
		call, lookup := s.finding(op.FromCall, op.Pending), s.finding(op.FromLookup, op.Pending)
		call.Result, lookup.Result = []byte(first), []byte(c.later)
		s.do(call).lookup(op.Unknown).result(first).do(lookup).answers(op.ErrPending).result(c.want)
		s.lookup(op.Succeeded).result(`{"lookup":"succeeded"}`)
	}
}

func TestAHintMakesASettledRecordDueAndTheLookupDecides(t *testing.T) {
	s := started(t).call(op.Declined).after(time.Minute).do(rules.Hint{}).flagged("")
	equal(t, "check", s.CheckAt, s.now)
	s.reconcile(op.Unknown).reconcile(op.Declined)
	for range 4 { // The provider's lookup may be behind its webhook.
		s.reconcile(op.Declined)
	}
	equal(t, "check", s.CheckAt, never)
}

func TestAHintIsNotLostDuringALookup(t *testing.T) {
	s := started(t).call(op.Pending).after(time.Minute)
	running := s.finding(op.FromLookup, op.Pending)
	s.after(time.Second).do(rules.Hint{}).after(time.Second).do(running)
	equal(t, "due", rules.LookupDue(s.Record, s.now, &s.policy), true)
	equal(t, "due again", rules.LookupDue(s.lookup(op.Pending).Record, s.now, &s.policy), false)
}

func TestAHintWaitsForTheCallToEnd(t *testing.T) {
	s := started(t).after(time.Second).do(rules.Hint{})
	equal(t, "check", s.CheckAt, s.Deadline)
	equal(t, "due", rules.LookupDue(s.Record, s.now, &s.policy), false)
	equal(t, "check", s.after(time.Second).call(op.Pending).CheckAt, s.now)
}
