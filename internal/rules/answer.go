package rules

import (
	"fmt"
	"time"

	op "github.com/sekali-go/sekali/operation"
)

// Action is what to do about a record.
type Action uint8

// The actions.
const (
	// ActionAnswer is to answer from the record.
	ActionAnswer Action = iota
	// ActionCheck is to look the operation up, and then answer.
	ActionCheck
	// ActionAdvance is to write what time alone has changed, and then answer.
	ActionAdvance
	// ActionStart is to start an attempt.
	ActionStart
	// ActionCheckThenStart is to look the operation up, and start an attempt if
	// nothing is found.
	ActionCheckThenStart
	// ActionRepeat is to repeat the call.
	ActionRepeat
	// ActionCheckThenRepeat is to look the operation up, and repeat the call if
	// nothing is found.
	ActionCheckThenRepeat
)

// Sends reports whether the action ends in a call, unless its check finds one.
func (a Action) Sends() bool { return a >= ActionStart }

// Repeats reports whether that call is a repeat.
func (a Action) Repeats() bool { return a >= ActionRepeat }

// ChecksFirst reports whether a check has to come before that call.
func (a Action) ChecksFirst() bool { return a == ActionCheckThenStart || a == ActionCheckThenRepeat }

// Next returns what a caller that brings the record's request does now.
func Next(r *op.Record, now time.Time, p *Policy) Action { return next(r, now, p, false) }

// NextInBackground returns what a dispatcher does now.
func NextInBackground(r *op.Record, now time.Time, p *Policy) Action { return next(r, now, p, true) }

func next(r *op.Record, now time.Time, p *Policy, background bool) Action {
	if r.Status.Settled() {
		return ActionAnswer
	}
	s := advanced(r, now, p)
	starts, repeats := s.open() && (!background || s.queued()), s.mayRepeat(background)
	switch {
	case starts && (s.Notes.Presumed || s.mustLookFirst()):
		return ActionCheckThenStart
	case starts:
		return ActionStart
	case repeats && !p.NoLookup:
		return ActionCheckThenRepeat
	case repeats:
		return ActionRepeat
	case !background && LookupDue(r, now, p):
		return ActionCheck
	case s.Status != r.Status, s.Notes.CancelAsked != r.Notes.CancelAsked, background && !r.DispatchAt.IsZero():
		return ActionAdvance
	}
	return ActionAnswer
}

// Answer returns what the record says to a caller: nil if it is committed, and
// otherwise, or if its result cannot be had, one of package operation's errors.
func Answer(r *op.Record, now time.Time) error {
	switch {
	case r.Notes.Redacted:
		return redactedAnswer(r)
	case r.Unreadable() != nil && r.Status.Unresolved():
		return fmt.Errorf("%w: %w", op.ErrUnresolved, r.Unreadable())
	case r.Unreadable() != nil:
		return r.Unreadable()
	case r.Status == op.StatusCommitted:
		return nil
	case r.Status == op.StatusDeclined:
		return because(op.ErrDeclined, r.Notes.Reason)
	case r.Status == op.StatusCancelled:
		return op.ErrCancelled
	case r.Review == op.Conflict:
		return conflictAnswer(r)
	case r.InProgress(now):
		return op.ErrInProgress
	case r.Status == op.StatusPending:
		return op.ErrPending
	case r.Notes.CancelAsked:
		return because(op.ErrUnresolved, "it is being cancelled")
	case AwaitsCaller(r):
		return ErrNotSearched
	case r.Status == op.StatusQueued:
		return because(op.ErrUnresolved, "queued")
	case r.Status == op.StatusNoEffect:
		return because(op.ErrNoEffect, r.Notes.Reason)
	}
	return because(fmt.Errorf("%w: outcome unknown", op.ErrUnresolved), r.Notes.Reason)
}

// AwaitsCaller reports whether a key is stored only so that the provider can be
// searched for it. No dispatcher takes it, so its caller has to ask again.
func AwaitsCaller(r *op.Record) bool {
	return r.Status == op.StatusQueued && !r.Notes.Submitted && r.Notes.SearchedSince.IsZero()
}

func conflictAnswer(r *op.Record) error {
	return because(op.ErrUnresolved, "an operator has to review it: "+r.Notes.ReviewReason)
}

func because(err error, reason string) error {
	if reason == "" {
		return err
	}
	return fmt.Errorf("%w: %s", err, reason)
}
