package operation

import "time"

// derive fills in the fields that follow from the others: the overdue flag,
// what is due when, the hold on the subject and the expiry.
func (r *Record) derive(now time.Time, p Policy) {
	if r.Review == Overdue {
		if at, reason := r.overdueAt(p); reason != r.Notes.ReviewReason || now.Before(at) {
			r.clearFlag()
		}
	}
	r.flagIfOverdue(now, p)

	if r.Status != StatusQueued || !r.Notes.Submitted || r.Review == Conflict {
		r.DispatchAt = time.Time{}
	}
	if r.Notes.HooksOwed == 0 {
		r.HookAt, r.Notes.HookFailures = time.Time{}, 0
	}
	// Work that is still due goes to the back of the line, so it starves no other.
	if r.CheckAt = r.checkAt(p); !r.CheckAt.IsZero() {
		r.CheckAt = latest(r.CheckAt, now)
	}
	r.HoldsSubject = r.Notes.Exclusive &&
		(r.Status.Unresolved() || r.Status == StatusCommitted || r.Review == Conflict || len(r.Notes.Rechecks) > 0)

	r.ExpiresAt = time.Time{}
	active := r.Status.Unresolved() || r.Review != "" || !r.CheckAt.IsZero() || !r.HookAt.IsZero()
	if !active && r.Retention != Forever {
		ended := r.SettledAt
		if r.Status == StatusNoEffect {
			ended = r.since()
		}
		r.ExpiresAt = ended.Add(r.Retention)
	}
}

func (r *Record) since() time.Time { return latest(r.CreatedAt, r.Notes.Since) }

// checkAt returns when a reconciler next has something to do.
func (r *Record) checkAt(p Policy) time.Time {
	if r.owned() {
		return r.Deadline
	}
	at := earliest(r.lookupAt(p), r.cancelAt(p))
	if r.Review == "" && r.Status.Unresolved() {
		overdue, _ := r.overdueAt(p)
		at = earliest(at, overdue)
	}
	return at
}

// LookupDue reports whether the provider should be asked about the record now.
func (r *Record) LookupDue(now time.Time, p Policy) bool {
	if r.InProgress(now) || r.Status == StatusPreparing {
		return false
	}
	at := r.lookupAt(p)
	return !at.IsZero() && !now.Before(at)
}

// lookupAt returns when the next lookup is owed.
func (r *Record) lookupAt(p Policy) time.Time {
	n := &r.Notes
	// owed returns when to make a lookup that has to start at t or later. If one
	// has, and settled nothing, it is repeated after the backoff.
	owed := func(t time.Time) time.Time {
		if t.IsZero() || t.After(n.CheckedAt) {
			return t
		}
		return latest(t, n.BackoffUntil)
	}
	at := owed(n.HintedAt)
	if len(n.Rechecks) > 0 {
		at = earliest(at, owed(n.Rechecks[0].At))
	}
	if r.Status.State() != StateCallingExternal {
		return at
	}
	if r.Status == StatusInFlight {
		return r.Deadline
	}
	if p.NoLookup {
		return at
	}
	at = earliest(at, latest(n.BackoffUntil, r.CreatedAt))
	if n.VisibleAt.IsZero() && p.Closes {
		at = earliest(at, owed(r.Deadline))
	}
	if n.VisibleAt.IsZero() && p.AbsentAfter > 0 {
		at = earliest(at, owed(r.absentAt(p)))
	}
	return at
}

// absentAt is the first moment that is later than the deadline plus AbsentAfter.
func (r *Record) absentAt(p Policy) time.Time {
	return r.Deadline.Add(p.AbsentAfter).Add(time.Microsecond)
}

// overdueAt returns when the record's unfinished work becomes late, and what
// that work is.
func (r *Record) overdueAt(p Policy) (at time.Time, reason string) {
	consider := func(from time.Time, grace time.Duration, why string) {
		if due := from.Add(grace); !from.IsZero() && (at.IsZero() || due.Before(at)) {
			at, reason = due, why
		}
	}
	n := &r.Notes
	switch {
	case r.Status == StatusPending:
		consider(r.since(), p.ReviewPendingAfter, "pending at the provider for too long")
	case r.Status == StatusUnknown && p.NoLookup:
		consider(r.since(), 0, "its outcome is unknown, and cannot be looked up")
	case r.Status.Unresolved():
		consider(r.since(), p.ReviewAfter, "unresolved for too long")
	case r.Status == StatusNoEffect && n.Submitted && !n.CancelAsked:
		consider(r.since(), 0, "submitted, but the call had no effect: retry it or cancel it")
	}
	if !r.Status.Unresolved() {
		consider(n.HintedAt, p.ReviewAfter, "no lookup has answered a hint")
	}
	if len(n.Rechecks) > 0 {
		consider(n.Rechecks[0].At, p.ReviewAfter, "a recheck is late")
	}
	if n.HooksOwed&settlementHooks != 0 {
		consider(r.SettledAt, p.ReviewAfter, "its hook has not run")
	}
	return at, reason
}

func (r *Record) flagIfOverdue(now time.Time, p Policy) {
	if at, reason := r.overdueAt(p); !at.IsZero() && !now.Before(at) {
		r.flag(now, Overdue, reason)
	}
}

// FlagOverdue returns r with the overdue flag, or nil if it needs none. It
// reads only the review times of p and leaves all else as it is, so a process
// that lacks the record's kind can use it.
func FlagOverdue(r *Record, now time.Time, p Policy) *Record {
	next := *r
	next.flagIfOverdue(now, p)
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
