package operation

import (
	"slices"
	"time"
)

// Target names the call that a step at the provider is about.
type Target struct {
	Owner      Token
	Reference  string
	Handle     string
	ProviderID string
}

// Target returns the record's latest call.
func (r *Record) Target() Target {
	return Target{Owner: r.Owner, Reference: r.Reference(), Handle: r.Notes.Handle, ProviderID: r.ProviderID}
}

// LookupTarget returns the call to look up now: the latest, unless a recheck is
// due for one that had another reference. It reports false if no call was made,
// or its request has been redacted.
func (r *Record) LookupTarget(now time.Time) (Target, bool) {
	n := &r.Notes
	if len(n.Rechecks) > 0 && r.Status.State() != StateCallingExternal {
		if c := n.Rechecks[0]; c.Retired != n.Retired && !now.Before(c.At) {
			return Target{Reference: r.reference(c.Retired), Handle: c.Handle}, true
		}
	}
	return r.Target(), r.Attempt > 0 && r.Status != StatusPreparing && !n.Redacted
}

func (r *Record) isCurrent(t Target) bool { return r.Attempt > 0 && t.Owner == r.Owner }

// Finding is a verdict about one call. Only an unreadable record refuses it, and
// it is safe to apply again.
type Finding struct {
	Target  Target
	Source  Source
	Verdict Verdict
	// StartedAt is a time no later than the start of a lookup or a cancel.
	StartedAt time.Time

	Result     []byte
	ProviderID string
	Reason     string
	RetryAfter time.Duration
	// Open marks a decline that someone could still turn into a success.
	Open bool
	// Denied marks a decline that no cancel could have caused.
	Denied bool
	// Mismatch says how what was found differs from the request.
	Mismatch string
}

func (f Finding) apply(r *Record, now time.Time, p Policy) error { //nolint:unparam // Event has this signature.
	f.Verdict = r.read(f)
	if r.Notes.Redacted { // The verdict was on its way meanwhile, and its text has to go too.
		if f.Reason = ""; f.Mismatch != "" {
			f.Mismatch = "redacted"
		}
	}
	if ValidateName("provider id", f.ProviderID) != nil {
		f.ProviderID = ""
	}
	happy := f.Source == FromCall && f.Verdict == Succeeded && r.Status == StatusInFlight && len(r.Notes.History) == 0
	if !happy || !r.isCurrent(f.Target) {
		r.log(now, f.event(r), f.Reason)
	}
	if f.Source == FromLookup && !r.InProgress(now) {
		r.countLookup(f, now, p)
	}

	switch {
	case !r.isCurrent(f.Target):
		if (f.Verdict == Succeeded || f.Verdict == Pending) && !p.Repeatable {
			r.flag(now, Conflict, "an earlier attempt reached the provider")
		}
	case f.Mismatch != "" && (f.Verdict == Succeeded || f.Verdict == Pending):
		r.flag(now, Conflict, "the provider's record differs from the request: "+f.Mismatch)
		r.Notes.VisibleAt = earliest(r.Notes.VisibleAt, now)
	case r.refusedAsDuplicate(f):
		if r.Status == StatusInFlight {
			r.Status = StatusUnknown
		}
	case r.Status.Settled():
		r.compare(f, now)
	case r.Status == StatusPreparing:
		if f.Verdict == Succeeded {
			r.flag(now, Conflict, "the provider has a call that was not sent yet")
		}
		if f.Verdict == Succeeded || f.Verdict == NoEffect {
			r.decide(f, now, p)
		}
	case r.Status == StatusInFlight && f.Source != FromCall && f.Verdict != Succeeded:
		// The call is still running, so only a success ends it.
		if f.Verdict == Pending {
			r.Notes.VisibleAt = earliest(r.Notes.VisibleAt, now)
		}
	case r.Status == StatusQueued || r.Status == StatusNoEffect:
		r.reopen(f, now, p)
	default:
		r.decide(f, now, p)
	}
	return nil
}

// read returns what the finding's verdict means for this record.
func (r *Record) read(f Finding) Verdict {
	// A decline that is held already says more than the closed attempt does.
	news := f.Denied && r.Notes.HeldDecline != FromCancel
	switch current := r.isCurrent(f.Target); {
	case current && f.Source == FromLookup && f.Verdict == Declined && !f.Open && !news && r.Notes.Closing:
		return Closed // The provider is reporting our own cancel.
	case current && f.Source == FromCancel && f.Verdict == Closed && news && !r.Notes.CancelAsked:
		return Declined // The call arrived, and was refused, just before it was closed.
	}
	return f.Source.admit(f.Verdict)
}

// refusedAsDuplicate reports whether a retry got nowhere while the provider is
// known to hold a call under the same reference. That contradicts nothing.
func (r *Record) refusedAsDuplicate(f Finding) bool {
	return r.Notes.Presumed && f.Source == FromCall && (f.Verdict == Declined || f.Verdict == NoEffect) &&
		(r.Status == StatusCommitted || !r.Notes.VisibleAt.IsZero())
}

func (f Finding) event(r *Record) string {
	event := string(f.Source) + ": " + f.Verdict.String()
	if !r.isCurrent(f.Target) {
		event += ", for an earlier attempt"
	}
	return event
}

// countLookup backs off, and strikes off the hint and the rechecks that the
// lookup has answered.
func (r *Record) countLookup(f Finding, now time.Time, p Policy) {
	n := &r.Notes
	waits := n.Checks
	if r.Review != "" {
		waits += flaggedSlowdown
	}
	n.Checks++
	n.BackoffUntil = now.Add(p.wait(r.ID, waits, f.RetryAfter))
	n.CheckedAt = latest(n.CheckedAt, f.StartedAt)
	if f.Verdict == Unknown {
		return
	}
	if r.isCurrent(f.Target) && !f.StartedAt.Before(n.HintedAt) {
		n.HintedAt = time.Time{}
	}
	n.Rechecks = slices.DeleteFunc(slices.Clone(n.Rechecks), func(c Recheck) bool {
		return !f.StartedAt.Before(c.At) && r.reference(c.Retired) == f.Target.Reference
	})
	if len(n.Rechecks) == 0 {
		n.Rechecks = nil
	}
}

// decide applies a verdict to a call that may have been sent.
func (r *Record) decide(f Finding, now time.Time, p Policy) {
	n := &r.Notes
	if f.ProviderID != "" && (r.ProviderID == "" || f.Verdict != Unknown) {
		r.ProviderID = f.ProviderID
	}
	// An unknown call says more about the trouble than the lookups after it do.
	if f.Source == FromCall || f.Verdict != Unknown && f.Verdict != Absent && (f.Verdict != Closed || n.HeldDecline != FromCancel) {
		n.Reason = Printable(f.Reason)
	}
	switch f.Verdict {
	case Succeeded:
		n.Reason = ""
		r.settle(now, StatusCommitted, f.Result)
	case Declined:
		switch {
		case f.Open:
			r.Status, r.Result, n.HeldDecline, n.Closing = StatusUnknown, f.Result, FromCancel, p.Closes
		case f.Source == FromCall && n.Presumed:
			// The provider may be refusing a duplicate of the call that was never found.
			r.Status, r.Result, n.HeldDecline = StatusUnknown, f.Result, FromLookup
		default:
			r.settle(now, StatusDeclined, f.Result)
		}
	case Pending:
		r.pend(f, now, p)
	case NoEffect:
		if !n.VisibleAt.IsZero() {
			r.flag(now, Conflict, "the call reported no effect, but the provider holds it")
			return
		}
		r.neverSent(now, p, f.RetryAfter)
	case Closed:
		if n.HeldDecline == FromCancel {
			r.settle(now, StatusDeclined, r.Result)
			return
		}
		n.Proved, n.Presumed = true, false
		r.fail(now)
	case Absent:
		r.absent(f, now, p)
	case Unknown:
		if r.Status == StatusInFlight {
			r.Status = StatusUnknown
			n.BackoffUntil = now.Add(p.wait(r.ID, 0, f.RetryAfter))
		}
	}
}

func (r *Record) pend(f Finding, now time.Time, p Policy) {
	n := &r.Notes
	if r.Status != StatusPending {
		r.Status, r.Result, n.HeldDecline = StatusPending, nil, ""
		n.Checks, n.BackoffUntil = 1, now.Add(p.wait(r.ID, 0, f.RetryAfter))
	}
	r.Result = overlay(r.Result, f.Result, MaxDepth)
	// A lookup may lag behind a call, but not behind an earlier lookup.
	visible := now
	if f.Source == FromCall {
		visible = r.absentAt(p)
	}
	n.VisibleAt = earliest(n.VisibleAt, visible)
}

// reopen applies a verdict to an attempt that was thought to have had no effect.
func (r *Record) reopen(f Finding, now time.Time, p Policy) {
	n := &r.Notes
	switch {
	case f.Verdict == Succeeded, f.Verdict == Pending && !n.Proved, f.Verdict == Declined && n.Presumed:
		if n.Proved {
			r.flag(now, Conflict, "the provider has a call that was proved to have no effect")
		}
		n.Proved, n.Since = false, now
		r.decide(f, now, p)
	case f.Verdict == Pending:
		r.doubtPending(f, r.since(), now)
	case f.Verdict == Closed && r.Status == StatusNoEffect:
		n.Proved, n.Presumed = true, false
	}
}

// compare holds a verdict against a settled answer, which it never changes.
func (r *Record) compare(f Finding, now time.Time) {
	committed := r.Status == StatusCommitted
	switch {
	case committed && (f.Verdict == Declined || f.Verdict == Closed || f.Verdict == NoEffect),
		!committed && f.Verdict == Succeeded:
		r.flag(now, Conflict, "it is "+string(r.Status)+", but the provider says "+f.Verdict.String())
	case committed && f.Verdict == Succeeded && f.ProviderID != "" && r.ProviderID != "" && f.ProviderID != r.ProviderID:
		r.flag(now, Conflict, "the provider has another payment under its reference: "+f.ProviderID)
	case !committed && f.Verdict == Pending:
		r.doubtPending(f, r.SettledAt, now)
	}
}

// doubtPending handles a pending verdict for an attempt that has ended. One that
// is older than the end may only be stale, so a fresh lookup decides.
func (r *Record) doubtPending(f Finding, ended, now time.Time) {
	if f.StartedAt.After(ended) {
		r.flag(now, Conflict, "it is "+string(r.Status)+", but the provider says pending")
		return
	}
	r.hint(now)
}

// Undecodable reports that the stored request does not fit today's type, so that
// it can be neither sent nor looked up.
type Undecodable struct{}

func (Undecodable) apply(r *Record, now time.Time, p Policy) error { //nolint:unparam // Event has this signature.
	if r.Notes.Redacted {
		return nil
	}
	r.flag(now, Conflict, "the stored request no longer decodes")
	r.countLookup(Finding{StartedAt: now}, now, p)
	return nil
}
