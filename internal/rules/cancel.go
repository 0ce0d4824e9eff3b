package rules

import (
	"fmt"
	"time"

	op "github.com/sekali-go/sekali/operation"
)

// Cancel bars any further send, and turns a later no-effect into cancelled. It
// leaves a settled record as it is.
type Cancel op.Cancel

func (e Cancel) apply(s state) error {
	asked := op.Entry{Event: op.EventCancelAsked, Reason: e.Reason, By: e.By}
	switch err := s.atVersion(e.Version); {
	case e.Version != 0 && err != nil:
		return err
	case s.Status.Settled():
	case s.Notes.CancelAsked && e.Reason != "":
		s.logEntry(asked)
	default:
		s.askCancel(asked)
	}
	return nil
}

// atVersion refuses an operator's word on a record that has changed since.
func (s state) atVersion(seen int64) error {
	if seen == s.Version {
		return nil
	}
	return fmt.Errorf("%w: it is at version %d, not %d; look at it again", op.ErrChanged, s.Version, seen)
}

func (s state) askCancel(why op.Entry) {
	if s.Notes.CancelAsked {
		return
	}
	s.Notes.CancelAsked = true
	s.logEntry(why)
	s.resetBackoff()
}

// finishCancel ends a record that was asked to cancel, once it is certain that
// no money moved. Until then it keeps the intent to close.
func (s state) finishCancel() {
	n := &s.Notes
	switch {
	case !n.CancelAsked, s.Status.Settled():
		return
	case s.sent():
		n.Closing = n.Closing || s.p.Closes && s.Status != op.StatusInFlight
		return
	case s.mustLookFirst():
		return
	case s.Version == 0 && s.p.LooksFirst:
		return // Storing it may be what shows that the database has lost the key.
	case s.Status.State() == op.StateClaimed:
		n.Proved = !n.Presumed
		s.Status = op.StatusNoEffect
	}
	if len(n.Rechecks) == 0 && s.Review != op.Conflict {
		s.settle(op.StatusCancelled, nil)
	}
}

// cancelAt returns when the record is cancelled by age.
func (s state) cancelAt() (at time.Time) {
	if s.Barred() || s.Notes.Hold {
		return at
	}
	if s.p.CancelAfter > 0 {
		at = s.CreatedAt.Add(s.p.CancelAfter)
	}
	// Expiring would leave the hook's tables waiting for an answer for ever.
	if s.Status == op.StatusNoEffect && s.Notes.Hooks&settlementHooks != 0 && s.Retention != op.Forever {
		at = earliest(at, s.since().Add(s.Retention))
	}
	return at
}

// mayBeHold reports whether a cancel by age waits for a lookup. A payment that was
// pending may have become a hold since, which a cancel would release.
func (s state) mayBeHold() bool { return s.Status == op.StatusPending && s.p.Closes && s.findable() }

// CancelAnswer returns what the record says to someone who cancelled it. Only
// nil means that no money moved.
func CancelAnswer(r *op.Record, now time.Time) error {
	switch {
	case r.Status == op.StatusCommitted:
		return op.ErrCommitted
	case r.Review == op.Conflict:
		return conflictAnswer(r)
	case len(r.Notes.Rechecks) > 0:
		return fmt.Errorf("%w: a call that was never found is still to be rechecked", op.ErrUnresolved)
	case r.Status.Settled():
		return nil
	}
	return Answer(r, now)
}
