// Package rules holds every rule about an operation, each in one place.
//
// The rules are pure: [Apply] maps a record, a time and some events to the next
// record. It does no I/O and reads no clock. Package engine does the writing.
package rules

import (
	"slices"
	"time"

	op "github.com/sekali-go/sekali/operation"
)

// Event is something that happens to a record.
type Event interface {
	apply(state) error
}

// state is a record at a time, under a policy. A method that changes the record is
// only ever given a copy, and copies any slice before it changes that.
type state struct {
	*op.Record
	now time.Time
	p   *Policy
}

// advanced returns a copy of r with what time alone has changed.
func advanced(r *op.Record, now time.Time, p *Policy) state {
	next := *r
	s := state{&next, now, p}
	s.advance()
	return s
}

// Apply returns the record that follows from r once the time is now and the
// events have happened, in order. With no events it only lets time pass. If an
// event is refused, so are all. It never changes r.
//
// The result has the next version. It counts only once it has been written over
// r by compare-and-set; a writer that loses reloads and applies its events again.
func Apply(r *op.Record, now time.Time, p *Policy, events ...Event) (*op.Record, error) {
	s := advanced(r, now, p)
	for _, event := range events {
		if err := r.Unreadable(); err != nil && needsPayloads(event) {
			return nil, err
		}
		if err := event.apply(s); err != nil {
			return nil, err
		}
		s.finishCancel()
	}
	s.derive()
	// A hook's transaction must not fail over a subject that another operation holds.
	if slices.ContainsFunc(events, isHookEvent) {
		s.HoldsSubject = s.HoldsSubject && r.HoldsSubject
	}
	s.Version++
	return s.Record, nil
}

// needsPayloads reports whether an event may rest on a record's payloads or
// replace them, so that an unreadable record has to refuse it.
func needsPayloads(e Event) bool {
	switch e.(type) {
	case Cancel, Hint, HookRan, HookFailed:
		return false
	}
	return true
}

// advance makes the changes that need nothing but time. None of them decides a
// call that may have been sent.
func (s state) advance() {
	if s.Attempt == 0 {
		s.ReferenceForm = s.p.ReferenceForm
	}
	if s.owned() && !s.InProgress(s.now) {
		switch {
		case s.Status == op.StatusPreparing:
			s.log(op.EventPreparationAbandoned, "")
			s.neverSent(Finding{KeepReference: true})
		case s.p.Resumable:
			s.log(op.EventAttemptAbandoned, "")
			s.fail()
		default:
			s.log(op.EventDeadlinePassed, "")
			s.Status = op.StatusUnknown
		}
	}
	if s.reached(s.abandonedAt()) && !s.mustLookFirst() {
		s.explain("not sent: the caller left")
		s.fail()
	}
	if s.reached(s.cancelAt()) && !s.mayBeHold() {
		s.askCancel(op.Entry{Event: op.EventCancelledByAge})
	}
	s.finishCancel()
}

func (s state) owned() bool { return s.Status == op.StatusPreparing || s.Status == op.StatusInFlight }

// sent reports whether a call may be at the provider, with no final answer yet.
func (s state) sent() bool { return s.Status.State() == op.StateCallingExternal }

// reached reports whether a time has come. The zero time never does.
func (s state) reached(t time.Time) bool { return !t.IsZero() && !s.now.Before(t) }

// settle gives the record a final answer.
func (s state) settle(status op.Status, result []byte) {
	s.endAttempt()
	s.Status, s.Result, s.SettledAt = status, result, s.now
	s.Notes.Repeat = op.Repeat{Count: s.Notes.Repeat.Count}
	s.owe(settlementHooks)
	s.oweRechecks()
}

// fail ends the attempt as no-effect.
func (s state) fail() {
	s.endAttempt()
	s.Status, s.Notes.Since, s.Notes.SharesSubject = op.StatusNoEffect, s.now, false
}

// endAttempt drops what only an open attempt needs.
func (s state) endAttempt() {
	n := &s.Notes
	s.Result, s.SettledAt = nil, time.Time{}
	n.HeldDecline, n.HeldNoEffect, n.Hold, n.RequeueIfClosed = "", false, false, false
	n.MissedAt, n.FollowUps = time.Time{}, 0
	s.resetBackoff()
}

// neverSent ends an attempt that provably had no effect, as f says. That says
// nothing of an earlier call under the same reference, so a presumption stays one.
func (s state) neverSent(f Finding) {
	n := &s.Notes
	// A search for a forgotten call stops after two references that left no trace, so
	// a provider that keeps turning calls away must not use them up.
	keep := f.KeepReference || n.Retired > 0 && KeepsReference(n.CallStatus)
	n.Proved = !n.Presumed && !keep
	if f.KeepReference && f.HTTPStatus != 0 {
		n.Refusals++
	}
	s.failOrRequeue(!n.Presumed || n.TurnedAway, f.RetryAfter)
}

// failOrRequeue ends an attempt that had no effect. If another is safe, a submitted
// operation is queued for it.
func (s state) failOrRequeue(safe bool, retryAfter time.Duration) {
	n := &s.Notes
	if !safe || !n.Submitted || n.CancelAsked || s.Review == op.Conflict {
		s.fail()
		return
	}
	if retryAfter <= 0 {
		n.Failures++
	}
	if n.Failures >= s.p.MaxAttempts {
		s.askCancel(op.Entry{Event: op.EventAttemptsUsedUp})
		s.fail()
		return
	}
	s.endAttempt()
	s.Status, s.DispatchAt = op.StatusQueued, s.waitUntil(max(n.Failures-1, 0), retryAfter)
}

// explain stores the reason for the status, which is then not an operator's.
func (s state) explain(reason string) {
	s.Notes.Reason, s.Notes.ByOperator = op.Printable(reason), false
}

func (s state) resetBackoff() {
	s.Notes.Checks, s.Notes.BackoffUntil = 0, time.Time{}
}
