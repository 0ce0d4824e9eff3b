package operation

import (
	"fmt"
	"time"
)

// Cancel bars any further send, and turns a later no-effect into cancelled. It
// leaves a settled record as it is.
type Cancel struct {
	// Version, unless it is zero, is the version of the record that an operator
	// saw. At any other, the cancel is refused.
	Version int64
	// Reason is optional, and goes into the history.
	Reason string
}

func (e Cancel) apply(r *Record, now time.Time, _ Policy) error {
	switch {
	case e.Version != 0 && e.Version != r.Version:
		return fmt.Errorf("%w: the operation is at version %d, not %d; look at it again", ErrRefused, r.Version, e.Version)
	case r.Status.Settled():
	case r.Notes.CancelAsked && e.Reason != "":
		r.log(now, "cancel asked", e.Reason)
	default:
		r.askCancel(now, e.Reason)
	}
	return nil
}

func (r *Record) askCancel(now time.Time, reason string) {
	if r.Notes.CancelAsked {
		return
	}
	r.Notes.CancelAsked = true
	r.log(now, "cancel asked", reason)
	r.resetBackoff()
}

// finishCancel ends a record that was asked to cancel, once it is certain that
// no money moved. Until then it keeps the intent to close.
func (r *Record) finishCancel(now time.Time, p Policy) {
	n := &r.Notes
	if !n.CancelAsked || r.Status.Settled() {
		return
	}
	switch r.Status.State() {
	case StateCallingExternal:
		n.Closing = n.Closing || p.Closes && r.Status != StatusInFlight
		return
	case StateClaimed:
		n.Proved = true
		r.Status = StatusNoEffect
	case StateCommitted, StateFailed:
	}
	if len(n.Rechecks) == 0 && r.Review != Conflict {
		r.settle(now, StatusCancelled, nil)
	}
}

// cancelAt returns when the record is cancelled by age.
func (r *Record) cancelAt(p Policy) (at time.Time) {
	if r.Status.Settled() || r.Notes.CancelAsked {
		return at
	}
	if p.CancelAfter > 0 {
		at = r.CreatedAt.Add(p.CancelAfter)
	}
	// Expiring would leave the hook's tables waiting for an answer for ever.
	if r.Status == StatusNoEffect && r.Notes.Hooks&settlementHooks != 0 && r.Retention != Forever {
		at = earliest(at, r.since().Add(r.Retention))
	}
	return at
}

// CancelAnswer returns what the record says to someone who cancelled it. Only
// nil means that no money moved.
func (r *Record) CancelAnswer(now time.Time) error {
	switch {
	case r.Status == StatusCommitted:
		return ErrCommitted
	case r.Review == Conflict:
		return r.conflictAnswer()
	case len(r.Notes.Rechecks) > 0:
		return fmt.Errorf("%w: a call that was never found is still to be rechecked", ErrUnresolved)
	case r.Status.Settled():
		return nil
	}
	return r.Answer(now)
}
