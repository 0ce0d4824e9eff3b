package operation

import (
	"fmt"
	"time"
)

// Step is what a caller does about a record that holds its request.
type Step uint8

// The steps.
const (
	// StepAnswer is to answer from the record.
	StepAnswer Step = iota
	// StepCheck is to look the operation up, and then answer.
	StepCheck
	// StepStart is to start an attempt.
	StepStart
	// StepCheckThenStart is to look the operation up, and start an attempt if
	// nothing is found.
	StepCheckThenStart
	// StepAdvance is to write what time alone has changed, and look again.
	StepAdvance
)

// Next returns what a caller that brings the record's request does now.
func (r *Record) Next(now time.Time, p Policy) Step {
	if r.Status.Settled() {
		return StepAnswer
	}
	advanced := *r
	advanced.advance(now, p)
	switch {
	case advanced.open() && advanced.Notes.Presumed:
		return StepCheckThenStart
	case advanced.open():
		return StepStart
	case r.LookupDue(now, p):
		return StepCheck
	case advanced.Status != r.Status, advanced.Notes.CancelAsked != r.Notes.CancelAsked:
		return StepAdvance
	}
	return StepAnswer
}

// Answer returns what the record says to a caller: nil if it is committed, and
// otherwise, or if its result cannot be had, one of this package's errors.
func (r *Record) Answer(now time.Time) error {
	switch {
	case r.Notes.Redacted:
		return r.redactedAnswer()
	case r.Unreadable() != nil && r.Status.Unresolved():
		return fmt.Errorf("%w: %w", ErrUnresolved, r.Unreadable())
	case r.Unreadable() != nil:
		return r.Unreadable()
	case r.Status == StatusCommitted:
		return nil
	case r.Status == StatusDeclined:
		return because(ErrDeclined, r.Notes.Reason)
	case r.Status == StatusCancelled:
		return ErrCancelled
	case r.Review == Conflict:
		return r.conflictAnswer()
	case r.InProgress(now):
		return ErrInProgress
	case r.Status == StatusPending:
		return ErrPending
	case r.Notes.CancelAsked:
		return because(ErrUnresolved, "it is being cancelled")
	case r.Status == StatusQueued:
		return because(ErrUnresolved, "queued")
	case r.Status == StatusNoEffect:
		return because(ErrNoEffect, r.Notes.Reason)
	}
	return because(fmt.Errorf("%w: outcome unknown", ErrUnresolved), r.Notes.Reason)
}

func (r *Record) conflictAnswer() error {
	return because(ErrUnresolved, "an operator has to review it: "+r.Notes.ReviewReason)
}

func because(err error, reason string) error {
	if reason == "" {
		return err
	}
	return fmt.Errorf("%w: %s", err, reason)
}
