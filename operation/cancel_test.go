package operation_test

import (
	"testing"
	"time"

	op "github.com/sekali-go/sekali/operation"
)

func TestCancelAnswersNilOnlyIfNoMoneyMoved(t *testing.T) {
	for name, want := range map[string]error{
		"queued": nil, "preparing": nil, "no-effect": nil, "declined": nil, "cancelled": nil,
		"in-flight": op.ErrUnresolved, "unknown": op.ErrUnresolved, "pending": op.ErrUnresolved,
		"presumed": op.ErrUnresolved, "committed": op.ErrCommitted,
	} {
		t.Run(name, func(t *testing.T) { situation(t, name).do(op.Cancel{}).answersCancel(want) })
	}
	started(t).call(op.Declined).lookup(op.Succeeded).do(op.Cancel{}).answersCancel(op.ErrUnresolved)
	started(t).call(op.NoEffect).after(time.Second).lookup(op.Pending).do(op.Cancel{}).answersCancel(op.ErrUnresolved)
}

func TestCancelBarsAnyFurtherSend(t *testing.T) {
	s := started(t, prepares).do(op.Cancel{})
	s.refuses(op.Prepared{Owner: s.Owner}, op.ErrRefused)

	s = submitted(t).start().do(op.Cancel{})
	s.refuses(op.Confirm{Owner: s.Owner}, op.ErrRefused).call(op.NoEffect).is(op.StatusCancelled)

	s = presumed(t).do(op.Cancel{})
	matches(t, happen(t, s, "Start:looked-up"), op.ErrRefused)
}

func TestCancelDoesNotHideASuccess(t *testing.T) {
	started(t).do(op.Cancel{}).call(op.Succeeded).flagged("").answers(nil).answersCancel(op.ErrCommitted)
	presumed(t).do(op.Cancel{}).reconcile(op.Succeeded).flagged("").answersCancel(op.ErrCommitted)
}

func TestCancelClosesAPendingOrUnknownCallAtTheProvider(t *testing.T) {
	for _, verdict := range []op.Verdict{op.Pending, op.Unknown} {
		asked := func(options ...option) *story { return started(t, options...).call(verdict).do(op.Cancel{}) }
		asked(closes).next(op.StepCheck).closeDue(verdict, true).close(op.Closed).is(op.StatusCancelled).answersCancel(nil)
		asked(closes).close(op.Unknown).reconcile(op.Declined).is(op.StatusCancelled)
		asked(closes).closeDue(op.Succeeded, false)
		asked().closeDue(verdict, false).answersCancel(op.ErrUnresolved).reconcile(op.Declined).is(op.StatusDeclined)
	}
	started(t, closes).do(op.Cancel{}).closeDue(op.Absent, false).call(op.Pending).closeDue(op.Pending, true)
}

func TestCancelWaitsForTheRechecks(t *testing.T) {
	presumed(t).do(op.Cancel{}).reconcile(op.Absent).answersCancel(op.ErrUnresolved).
		reconcile(op.Absent).is(op.StatusCancelled).answersCancel(nil)
}

func TestATombstoneAnswersCancelledToEveryRequest(t *testing.T) {
	s := claimed(t, noRequest).do(op.Cancel{}).answersCancel(nil)
	matches(t, s.Admits(&op.Claim{Fingerprint: op.Fingerprint{7}, Exclusive: true}, nil), nil)
	s.next(op.StepAnswer).answers(op.ErrCancelled).refuses(s.attempt(), op.ErrRefused)
	s.refuses(s.resolution(op.StatusNoEffect, op.Unknown), op.ErrRefused).do(op.Hint{})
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
		s.refuses(op.Cancel{Version: s.Version + 1}, op.ErrRefused)
	}
	s := situation(t, "unknown")
	for _, reason := range []string{"the wrong batch", "the customer asked too"} {
		s.do(op.Cancel{Version: s.Version, Reason: reason})
		if last := s.Notes.History[len(s.Notes.History)-1]; last.Event != "cancel asked" || last.Reason != reason {
			t.Errorf("the history ends with %+v, want the reason %q", last, reason)
		}
	}
}
