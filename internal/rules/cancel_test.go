package rules_test

import (
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

func TestCancelAnswersNilOnlyIfNoMoneyMoved(t *testing.T) {
	for name, want := range map[string]error{
		"queued": nil, "preparing": nil, "no-effect": nil, "declined": nil, "cancelled": nil,
		"in-flight": op.ErrUnresolved, "unknown": op.ErrUnresolved, "pending": op.ErrUnresolved,
		"presumed": op.ErrUnresolved, "committed": op.ErrCommitted,
	} {
		t.Run(name, func(t *testing.T) { situation(t, name).do(rules.Cancel{}).answersCancel(want) })
	}
	started(t).call(op.Declined).lookup(op.Succeeded).do(rules.Cancel{}).answersCancel(op.ErrUnresolved)
	started(t).call(op.NoEffect).after(time.Second).lookup(op.Pending).do(rules.Cancel{}).answersCancel(op.ErrUnresolved)
}

func TestCancelBarsAnyFurtherSend(t *testing.T) {
	s := started(t, prepares).do(rules.Cancel{})
	s.refuses(rules.Prepared{Owner: s.Owner}, op.ErrRefused)

	s = submitted(t).start().do(rules.Cancel{})
	s.refuses(rules.Confirm{Owner: s.Owner}, op.ErrRefused).call(op.NoEffect).is(op.StatusCancelled)

	s = presumed(t).do(rules.Cancel{})
	matches(t, happen(t, s, "Start:looked-up"), op.ErrRefused)
}

func TestCancelDoesNotHideASuccess(t *testing.T) {
	started(t).do(rules.Cancel{}).call(op.Succeeded).flagged("").answers(nil).answersCancel(op.ErrCommitted)
	presumed(t).do(rules.Cancel{}).reconcile(op.Succeeded).flagged("").answersCancel(op.ErrCommitted)
}

func TestCancelClosesAPendingOrUnknownCallAtTheProvider(t *testing.T) {
	for _, verdict := range []op.Verdict{op.Pending, op.Unknown} {
		asked := func(options ...option) *story { return started(t, options...).call(verdict).do(rules.Cancel{}) }
		asked(closes).next(rules.ActionCheck).closeDue(verdict, true).close(op.Closed).is(op.StatusCancelled).answersCancel(nil)
		asked(closes).close(op.Unknown).reconcile(op.Declined).is(op.StatusCancelled)
		asked(closes).closeDue(op.Succeeded, false)
		asked().closeDue(verdict, false).answersCancel(op.ErrUnresolved).reconcile(op.Declined).is(op.StatusDeclined)
	}
	started(t, closes).do(rules.Cancel{}).closeDue(op.Absent, false).call(op.Pending).closeDue(op.Pending, true)
}

func TestCancelWaitsForTheRechecks(t *testing.T) {
	presumed(t).do(rules.Cancel{}).reconcile(op.Absent).answersCancel(op.ErrUnresolved).
		reconcile(op.Absent).is(op.StatusCancelled).answersCancel(nil)
}

func TestATombstoneAnswersCancelledToEveryRequest(t *testing.T) {
	s := claimed(t, noRequest).do(rules.Cancel{}).answersCancel(nil)
	matches(t, rules.Admits(s.Record, &rules.Claim{Fingerprint: op.Fingerprint{7}, Exclusive: true}, nil), nil)
	s.next(rules.ActionAnswer).answers(op.ErrCancelled).refuses(s.attempt(), op.ErrRefused)
	s.refuses(s.resolution(op.StatusNoEffect, op.Unknown), op.ErrRefused).do(rules.Hint{})
	equal(t, "expiry", s.ExpiresAt, epoch.Add(retention))
}

func TestCancelAfterCancelsByAgeButSettlesNoCall(t *testing.T) {
	const age = 10 * time.Minute
	s := submitted(t, cancelAfter(age)).reconcile(op.Unknown).is(op.StatusCancelled)
	equal(t, "cancelled at", s.SettledAt, epoch.Add(age))

	started(t, closes, cancelAfter(age)).call(op.Pending).after(age-instant).closeDue(op.Pending, false).
		after(instant).closeDue(op.Pending, true).is(op.StatusPending).close(op.Closed).is(op.StatusCancelled)
	started(t, cancelAfter(age)).call(op.Succeeded).after(age).tick().is(op.StatusCommitted)
}

func TestAnOperatorsCancelNamesAVersionAndKeepsItsReason(t *testing.T) {
	for _, name := range []string{"queued", "unknown", "committed"} {
		s := situation(t, name)
		s.refuses(rules.Cancel{Version: s.Version + 1}, op.ErrRefused)
	}
	s := situation(t, "unknown")
	for _, reason := range []string{"the wrong batch", "the customer asked too"} {
		s.do(rules.Cancel{Version: s.Version, Reason: reason})
		if last := s.Notes.History[len(s.Notes.History)-1]; last.Event != "cancel asked" || last.Reason != reason {
			t.Errorf("the history ends with %+v, want the reason %q", last, reason)
		}
	}
}
