package operation

import (
	"slices"
	"time"
)

// Event is something that happens to a record.
type Event interface {
	apply(r *Record, now time.Time, p Policy) error
}

// Apply returns the record that follows from r once the time is now and the
// events have happened, in order. With no events it only lets time pass. If an
// event is refused, so are all. It never changes r.
//
// The result has the next version. It counts only once it has been written over
// r by compare-and-set; a writer that loses reloads and applies its events again.
func Apply(r *Record, now time.Time, p Policy, events ...Event) (*Record, error) {
	next := *r
	next.advance(now, p)
	for _, event := range events {
		if err := r.Unreadable(); err != nil && needsPayloads(event) {
			return nil, err
		}
		if err := event.apply(&next, now, p); err != nil {
			return nil, err
		}
		next.finishCancel(now, p)
	}
	next.derive(now, p)
	// A hook's transaction must not fail over a subject that another operation holds.
	if slices.ContainsFunc(events, isHookEvent) {
		next.HoldsSubject = next.HoldsSubject && r.HoldsSubject
	}
	next.Version++
	return &next, nil
}

// advance makes the changes that need nothing but time. None of them decides a
// call that may have been sent.
func (r *Record) advance(now time.Time, p Policy) {
	if r.owned() && !r.InProgress(now) {
		switch {
		case r.Status == StatusPreparing:
			r.log(now, "preparation abandoned", "")
			r.neverSent(now, p, 0)
		case p.Repeatable:
			r.log(now, "attempt abandoned", "")
			r.fail(now)
		default:
			r.log(now, "deadline passed", "")
			r.Status = StatusUnknown
		}
	}
	if at := r.cancelAt(p); !at.IsZero() && !now.Before(at) {
		r.askCancel(now, "cancelled by age")
	}
	r.finishCancel(now, p)
}

// settle gives the record a final answer.
func (r *Record) settle(now time.Time, status Status, result []byte) {
	r.Status, r.Result, r.SettledAt = status, result, now
	r.Notes.HeldDecline = ""
	r.resetBackoff()
	r.owe(now, settlementHooks)
}

// fail ends the attempt as no-effect.
func (r *Record) fail(now time.Time) {
	r.Status, r.Result, r.SettledAt = StatusNoEffect, nil, time.Time{}
	r.Notes.Since = now
	r.Notes.HeldDecline, r.Notes.SharesSubject = "", false
	r.resetBackoff()
}

// neverSent ends an attempt that provably had no effect. That says nothing of an
// earlier call under the same reference, so a presumption stays one.
func (r *Record) neverSent(now time.Time, p Policy, retryAfter time.Duration) {
	n := &r.Notes
	n.Proved = !n.Presumed
	if !n.Submitted || n.Presumed || n.CancelAsked || r.Review == Conflict {
		r.fail(now)
		return
	}
	if retryAfter <= 0 {
		n.Failures++
	}
	if n.Failures >= p.MaxAttempts {
		r.askCancel(now, "every attempt had no effect")
		r.fail(now)
		return
	}
	r.Status = StatusQueued
	r.DispatchAt = now.Add(p.wait(r.ID, max(n.Failures-1, 0), retryAfter))
}

func (r *Record) resetBackoff() {
	r.Notes.Checks, r.Notes.BackoffUntil = 0, time.Time{}
}

// flag raises a review flag. The first conflict keeps its reason.
func (r *Record) flag(now time.Time, review Review, reason string) {
	if r.Review == Conflict || r.Review == review {
		return
	}
	r.Review, r.Notes.ReviewReason = review, Printable(reason)
	r.log(now, "flagged "+string(review), reason)
	r.owe(now, HookReview)
}

func (r *Record) clearFlag() {
	r.Review, r.Notes.ReviewReason = "", ""
	r.Notes.HooksOwed &^= HookReview
}
