package rules

import (
	"time"

	op "github.com/sekali-go/sekali/operation"
)

// derive fills in the fields that follow from the others: the overdue flag,
// what is due when, the hold on the subject and the expiry.
func (s state) derive() {
	n := &s.Notes
	if !s.owned() && !s.findable() {
		n.HintedAt = time.Time{}
	}
	n.KeepsReference = n.KeepsReference && n.HeldNoEffect
	if n.HooksOwed&^ObsoleteHooks(s.Record)&op.HookPending == 0 {
		n.PendingHookSince = time.Time{}
	}
	if late := s.overdue(); s.Review == op.Overdue && (late.cause != n.Cause || !s.reached(late.at)) {
		s.clearFlag()
	}
	s.flagIfOverdue()

	n.Repeat.Asked = n.Repeat.Asked && s.whyNoRepeat() == ""
	if !n.Repeat.Asked && (!s.queued() || !s.open()) {
		s.DispatchAt = time.Time{}
	}
	n.HooksOwed &^= ObsoleteHooks(s.Record)
	if n.HooksOwed == 0 {
		s.HookAt, n.HookFailures = time.Time{}, 0
	}
	// Work that is still due goes to the back of the queue, so it starves no other.
	if s.CheckAt = s.checkAt(); !s.CheckAt.IsZero() {
		s.CheckAt = latest(s.CheckAt, s.now)
	}
	s.HoldsSubject = n.Exclusive &&
		(s.Status.Unresolved() || s.Status == op.StatusCommitted || s.Review == op.Conflict || len(n.Rechecks) > 0)
	s.ExpiresAt = s.expiresAt()
}

func (s state) expiresAt() time.Time {
	switch {
	case s.Retention == op.Forever, s.Status.Unresolved(), s.Review != "", !s.CheckAt.IsZero(), !s.HookAt.IsZero():
		return time.Time{}
	case s.Status == op.StatusNoEffect:
		return s.since().Add(s.Retention)
	}
	return s.SettledAt.Add(s.Retention)
}

func (s state) since() time.Time { return latest(s.CreatedAt, s.Notes.Since) }

// checkAt returns when a reconciler next has something to do.
func (s state) checkAt() time.Time {
	if s.owned() {
		return s.Deadline
	}
	at := s.lookupAt()
	if !s.mayBeHold() {
		at = earliest(at, s.cancelAt())
	}
	if !s.mustLookFirst() {
		at = earliest(at, s.abandonedAt())
	}
	if s.Review == "" && s.Status.Unresolved() {
		at = earliest(at, s.overdue().at)
	}
	return at
}

// LookupDue reports whether the provider should be asked about the record now.
func LookupDue(r *op.Record, now time.Time, p *Policy) bool {
	s := state{r, now, p}
	return !r.InProgress(now) && r.Status != op.StatusPreparing && s.reached(s.lookupAt())
}

// lookupAt returns when the next lookup is owed.
func (s state) lookupAt() time.Time {
	n := &s.Notes
	// owed returns when to make a lookup that has to start at t or later. If one
	// has, and settled nothing, the next comes after the backoff.
	owed := func(t time.Time) time.Time {
		if t.IsZero() || t.After(n.CheckedAt) {
			return t
		}
		return latest(t, n.BackoffUntil)
	}
	if s.Status == op.StatusInFlight {
		return s.Deadline
	}
	at, afterBackoff := owed(n.HintedAt), latest(n.BackoffUntil, s.CreatedAt)
	if len(n.Rechecks) > 0 {
		at = earliest(at, owed(n.Rechecks[0].At))
	}
	if !n.MissedAt.IsZero() {
		at = earliest(at, owed(n.MissedAt.Add(missedFor)))
	}
	searches := s.mustLookFirst()
	if s.sent() && (s.findable() || n.Closing) || s.inDoubt() || n.FollowUps > 0 || searches && n.CancelAsked {
		at = earliest(at, afterBackoff)
	}
	if searches {
		at = earliest(at, owed(s.abandonedAt()))
	}
	if !s.sent() || !s.findable() {
		return at
	}
	if s.mayBeHold() {
		at = earliest(at, owed(s.cancelAt()))
	}
	if n.VisibleAt.IsZero() && (s.p.Closes || s.wasTurnedAway()) {
		at = earliest(at, owed(s.Deadline))
	}
	if n.VisibleAt.IsZero() && s.p.AbsentAfter > 0 {
		at = earliest(at, owed(s.absentAt()))
	}
	return at
}

// absentAt is the first moment that is later than the deadline plus AbsentAfter.
func (s state) absentAt() time.Time {
	return s.Deadline.Add(s.p.AbsentAfter).Add(time.Microsecond)
}

// lateness is when unfinished work becomes late, and what that work is.
type lateness struct {
	at     time.Time
	cause  op.Cause
	reason string
}

const retryInTime = "its outcome is unknown: retry it while the provider still de-duplicates it"

// overdue returns the first of the record's work to become late.
func (s state) overdue() (first lateness) {
	consider := func(from time.Time, grace time.Duration, cause op.Cause, reason string) {
		if at := from.Add(grace); !from.IsZero() && (first.at.IsZero() || at.Before(first.at)) {
			first = lateness{at, cause, reason}
		}
	}
	n, p := &s.Notes, s.p
	repeatable := s.Status == op.StatusUnknown && s.whyNoRepeat() == ""
	switch {
	case s.Status == op.StatusPending:
		consider(s.since(), p.ReviewPendingAfter, op.CausePending, "pending at the provider for too long")
	case repeatable && n.Repeat.OperatorOnly && !s.findable():
		consider(s.since(), 0, op.CauseNoRepeat, retryInTime)
	case s.Status == op.StatusUnknown && !s.findable() && !repeatable:
		consider(s.since(), 0, op.CauseNoLookup, "its outcome is unknown, and cannot be looked up")
	case repeatable:
		// Repeats end with the window's first half, so this leaves a person time.
		grace := min(p.ReviewAfter, (p.ResendWithin/2-p.Timeout)/2).Truncate(time.Microsecond)
		consider(s.firstSend(), grace, op.CauseNoRepeat, retryInTime)
	case s.Status.Unresolved():
		consider(s.since(), p.ReviewAfter, op.CauseUnresolved, "unresolved for too long")
		if s.Status == op.StatusUnknown && n.Repeat.Destination != 0 && p.ResendWithin > 0 {
			consider(s.firstSend(), p.ResendWithin/2-p.Timeout, op.CauseUnresolved, "unresolved for too long")
		}
	case s.Status == op.StatusNoEffect && n.Submitted && !n.CancelAsked:
		consider(s.since(), 0, op.CauseNoRetry, "submitted, but the call had no effect: retry it or cancel it")
	case n.CancelAsked && s.mustLookFirst():
		consider(s.since(), p.ReviewAfter, op.CauseUnresolved, "unresolved for too long")
	}
	if !s.Status.Unresolved() {
		consider(n.HintedAt, p.ReviewAfter, op.CauseLateLookup, "no lookup has answered a hint")
		consider(n.MissedAt, missedFor+p.ReviewAfter, op.CauseLateCheck, "a recheck is late")
	}
	if len(n.Rechecks) > 0 {
		consider(n.Rechecks[0].At, p.ReviewAfter, op.CauseLateCheck, "a recheck is late")
	}
	consider(n.PendingHookSince, p.ReviewAfter, op.CauseLateHook, "its hook has not run")
	if n.HooksOwed&settlementHooks != 0 {
		consider(s.SettledAt, p.ReviewAfter, op.CauseLateHook, "its hook has not run")
	}
	if n.HooksOwed&reversalHooks != 0 {
		consider(s.ReversedAt, p.ReviewAfter, op.CauseLateHook, "its hook has not run")
	}
	return first
}

func (s state) flagIfOverdue() {
	if late := s.overdue(); s.reached(late.at) {
		s.flag(op.Overdue, late.cause, late.reason)
	}
}

// FlagOverdue returns r with the overdue flag, or nil if it needs none. It
// reads only the review times of p and leaves all else as it is, so a process
// that lacks the record's kind can use it.
func FlagOverdue(r *op.Record, now time.Time, p *Policy) *op.Record {
	next := *r
	state{&next, now, p}.flagIfOverdue()
	if next.Review == r.Review {
		return nil
	}
	next.ExpiresAt = time.Time{}
	next.Version++
	return &next
}

// earliest returns the earlier time, where the zero time means never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
