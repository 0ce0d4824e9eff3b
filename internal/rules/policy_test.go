package rules_test

import (
	"testing"

	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

func repeatable(s *story) { s.policy.Resumable = true }
func noLookup(s *story)   { s.policy.NoLookup = true }

func (s *story) openDecline(source op.Source) *story {
	f := s.finding(source, op.Declined)
	f.Open = true
	return s.do(f)
}

func TestADeclineThatCouldStillBePaidStandsOnlyOnceClosed(t *testing.T) {
	for _, source := range []op.Source{op.FromCall, op.FromLookup} {
		s := lost(t, closes, presumes).openDecline(source).is(op.StatusUnknown)
		decline := string(s.Result)
		s.after(day).closeDue(op.Absent, true).openDecline(op.FromLookup).is(op.StatusUnknown)
		s.close(op.Unknown).is(op.StatusUnknown).close(op.Closed).is(op.StatusDeclined)
		equal(t, "has a result", decline != "" && len(s.Result) > 0, true)
	}
	lost(t, closes).openDecline(op.FromCall).lookup(op.Declined).is(op.StatusDeclined)
	lost(t, closes).openDecline(op.FromCall).close(op.Succeeded).is(op.StatusCommitted).flagged("")
	lost(t, closes).openDecline(op.FromCall).closeDue(op.Pending, false).is(op.StatusPending)
	lost(t).openDecline(op.FromCall).closeDue(op.Unknown, false).is(op.StatusUnknown)
}

func TestAnAbandonedRepeatableAttemptMayRunAgain(t *testing.T) {
	s := started(t, repeatable).next(rules.ActionAnswer)
	late := s.finding(op.FromCall, op.Succeeded)
	s.after(timeout).next(rules.ActionStart).start().do(late).is(op.StatusInFlight).flagged("")

	started(t, repeatable).after(timeout).do().is(op.StatusNoEffect).call(op.Succeeded).is(op.StatusCommitted).flagged("")
}

func TestAnUnknownCallThatCannotBeLookedUpIsFlaggedAtOnce(t *testing.T) {
	s := started(t, noLookup).flagged("").after(timeout).do().is(op.StatusUnknown).flagged(op.Overdue).next(rules.ActionAnswer)
	equal(t, "check", s.CheckAt, never)
	s.call(op.Succeeded).is(op.StatusCommitted).flagged("")
}
