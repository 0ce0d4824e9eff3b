package rules

import (
	"slices"
	"time"

	op "github.com/sekali-go/sekali/operation"
)

// Target names the call that a step at the provider is about.
type Target struct {
	// Attempt is zero if the call is known only by its reference.
	Attempt    int
	Owner      op.Token
	Reference  string
	Handle     string
	ProviderID string
	// Closed says that the call is known to have ended unpaid.
	Closed bool
	// Forgotten says that the record knows nothing of the call, which a [Search] seeks.
	Forgotten bool
}

// TargetOf returns the record's latest call.
func TargetOf(r *op.Record) Target {
	return Target{
		Attempt: r.Attempt, Owner: r.Owner, Reference: r.Reference(), Handle: r.Notes.Handle, ProviderID: r.ProviderID,
		Closed: r.Notes.Proved || r.Status.Settled() && r.Status != op.StatusCommitted,
	}
}

// LookupTarget returns the call to look up now: the latest, unless a recheck is
// due for one that had another reference. It reports false if no call was made,
// or its request has been redacted.
func LookupTarget(r *op.Record, now time.Time) (Target, bool) {
	s, n := state{Record: r, now: now}, &r.Notes
	if len(n.Rechecks) > 0 && !s.sent() {
		if c := n.Rechecks[0]; c.Retired != n.Retired && s.reached(c.At) {
			return Target{Reference: s.reference(c.Retired), Handle: c.Handle, Closed: true}, true
		}
	}
	return TargetOf(r), r.Attempt > 0 && r.Status != op.StatusPreparing && !n.Redacted
}

// reference returns the one that the record has once retired others are given up.
func (s state) reference(retired int) string {
	return s.ReferenceAt(s.Generation(s.CreatedAt)-s.Notes.GenerationsBack, retired)
}

// isCurrent reports whether t is a send of the latest attempt. After a restore, an
// attempt can have the number of a forgotten one that had another reference.
func (s state) isCurrent(t Target) bool {
	return s.Attempt > 0 && t.Attempt == s.Attempt && (t.Owner == s.Owner || t.Reference == s.Reference())
}

// followsSend reports whether a lookup began after the latest send had ended.
func (s state) followsSend(f Finding) bool { return f.Target.Owner == s.Owner && !f.DuringSend }

// Finds reports whether a lookup can tell anything of the call.
func (p *Policy) Finds(t Target) bool { return !p.NoLookup || p.Follows && t.ProviderID != "" }

func (s state) findable() bool { return s.p.Finds(Target{ProviderID: s.ProviderID}) }

// Finding is a verdict about one call. Only an unreadable record refuses it, and
// it is safe to apply again. Fields with no comment are those of engine.Outcome.
type Finding struct {
	Target  Target
	Source  op.Source
	Verdict op.Verdict
	// StartedAt is a time no later than the start of a lookup or a cancel.
	StartedAt time.Time
	// DuringSend marks a lookup that began while the target's send could be running.
	DuringSend bool
	// Repeat marks the answer to a repeat.
	Repeat bool
	// Unsent marks an owner's word that it has not made its call.
	Unsent bool
	// Failed marks a step that ended in an error, or did not end in time.
	Failed bool
	// Mismatch says how what was found differs from the request.
	Mismatch string

	Result                               []byte
	ProviderID, Handle, Reason, Conflict string
	HTTPStatus                           int
	RetryAfter                           time.Duration

	StatusOnly, Open, Denied, Hold, Returned, KeepReference bool
}

// NeedsLookup reports whether a call's answer leaves the decision to a lookup.
func (f Finding) NeedsLookup() bool {
	v := admit(f.Source, f.Verdict)
	return v == op.Unknown || f.StatusOnly && isRefusal(v) || f.Repeat && (v == op.NoEffect || v == op.Rejected)
}

// Took reports whether a verdict shows that the provider accepted the call.
func Took(v op.Verdict) bool { return holds(v) || v == op.Reversed }

func isRefusal(v op.Verdict) bool { return v == op.Declined || v == op.Rejected || v == op.NoEffect }

// holds reports whether a verdict says that the provider has the call, and has not refused it.
func holds(v op.Verdict) bool { return v == op.Succeeded || v == op.Pending }

func (f Finding) apply(s state) error { //nolint:unparam // Event has this signature.
	said := admit(f.Source, f.Verdict)
	f = s.tidy(f)
	happy := f.Source == op.FromCall && said == op.Succeeded && s.Status == op.StatusInFlight && len(s.Notes.History) == 0
	if !happy || !s.isCurrent(f.Target) || f.Mismatch != "" {
		s.logFinding(f, said)
	}
	if f.Source == op.FromLookup && !s.InProgress(s.now) {
		s.countLookup(f)
	}
	if !s.isCurrent(f.Target) {
		if (holds(f.Verdict) || f.Conflict != "") && !s.p.Resumable {
			s.conflict(f, op.CauseEarlierAttempt, "an earlier attempt reached the provider")
		}
		return nil
	}
	s.regainHandle(f.Target)
	if f.Source == op.FromCall && !s.Status.Settled() {
		s.noteSend(f)
	}
	s.clearDoubt(f)
	s.weigh(f)
	if said == op.Reversed && f.Verdict == op.Succeeded {
		s.reverse(f)
	}
	return nil
}

// tidy returns the finding with the verdict that it has for this record, and
// without what must not be stored.
func (s state) tidy(f Finding) Finding {
	f.Verdict = s.read(f)
	if !holds(f.Verdict) {
		f.Mismatch = ""
	}
	if s.Notes.Redacted { // The verdict was on its way meanwhile, and its text has to go too.
		f.Reason = ""
		for _, text := range []*string{&f.Mismatch, &f.Conflict} {
			if *text != "" {
				*text = "redacted"
			}
		}
	}
	if f.ProviderID != "" && op.ValidateName("provider id", f.ProviderID) != nil {
		f.ProviderID = ""
	}
	return f
}

// weigh applies a finding about the latest attempt.
func (s state) weigh(f Finding) {
	switch {
	case f.Mismatch != "", f.Conflict != "":
		s.dispute(f)
	case s.refusedAsDuplicate(f):
		s.endSend(f)
		s.Notes.BackoffUntil = time.Time{} // A lookup can tell at once.
	case s.Status.Settled():
		s.compare(f)
	case s.Status == op.StatusPreparing:
		if f.Verdict == op.Succeeded {
			s.conflict(f, op.CauseContradicted, "the provider has a call that was not sent yet")
		}
		if f.Verdict == op.Succeeded || f.Source == op.FromCall && isRefusal(f.Verdict) {
			s.decide(f)
		}
	case s.Status == op.StatusInFlight && f.Verdict != op.Succeeded && (f.Source != op.FromCall || f.Target.Owner != s.Owner):
		// The latest send is still running, so only a success ends it.
		if f.Verdict == op.Pending {
			s.Notes.VisibleAt = earliest(s.Notes.VisibleAt, s.now)
		}
	case s.Status == op.StatusQueued || s.Status == op.StatusNoEffect:
		s.reopen(f)
	default:
		s.decide(f)
	}
}

// admit returns v if the source can give it, and Unknown otherwise.
func admit(source op.Source, v op.Verdict) op.Verdict {
	switch {
	case v == op.Succeeded, v == op.Reversed,
		source == op.FromCall && (v == op.Pending || isRefusal(v)),
		source == op.FromLookup && (v == op.Pending || v == op.Declined || v == op.Absent),
		source == op.FromCancel && v == op.Closed:
		return v
	}
	return op.Unknown
}

// read returns what the finding's verdict means for this record. It is never
// Rejected or Reversed.
func (s state) read(f Finding) op.Verdict {
	n, v, current := &s.Notes, admit(f.Source, f.Verdict), s.isCurrent(f.Target)
	// A decline that is held already says more than the closed attempt does.
	news := f.Denied && n.HeldDecline != op.FromCancel
	switch {
	case f.Conflict != "":
		return op.Unknown
	case s.repeated(f) && isRefusal(v) && (v != op.Declined || f.StatusOnly):
		return op.Unknown // That one send did nothing says nothing of the others.
	case f.Unsent && v == op.NoEffect && current && s.sent() && s.p.Prepares && s.p.Closes:
		return op.Unknown // A lookup may have handed out what was prepared, such as a page, so only closing ends it.
	case v == op.Rejected, v == op.Reversed && f.Returned && (!current || s.Status != op.StatusCommitted):
		return op.Declined
	case v == op.Reversed:
		return op.Succeeded
	case current && f.Source == op.FromLookup && v == op.Declined && !f.Open && !news && n.Closing:
		return op.Closed // The provider is reporting our own cancel.
	case current && f.Source == op.FromCancel && v == op.Closed && news && !n.CancelAsked:
		return op.Declined // The call arrived, and was refused, just before it was closed.
	}
	return v
}

// refusedAsDuplicate reports whether a send got nowhere while the provider is
// known to hold a call under the same reference. That contradicts nothing.
func (s state) refusedAsDuplicate(f Finding) bool {
	// What Prepare made, such as a payment page, can be paid with no call at all.
	prepared := s.Notes.Handle != "" && f.Verdict == op.NoEffect
	return (s.Notes.Presumed || f.StatusOnly || prepared) && f.Source == op.FromCall && isRefusal(f.Verdict) &&
		(s.Status == op.StatusCommitted || !s.Notes.VisibleAt.IsZero())
}

// endSend leaves the call unknown, if f is the answer of the send that is in flight.
func (s state) endSend(f Finding) {
	if s.Status == op.StatusInFlight && f.Source == op.FromCall && f.Target.Owner == s.Owner {
		s.Status, s.Notes.BackoffUntil = op.StatusUnknown, s.waitUntil(0, f.RetryAfter)
	}
}

// logFinding writes down what f means, or what was said where that tells more.
func (s state) logFinding(f Finding, said op.Verdict) {
	if said == op.Rejected || said == op.Reversed || f.Verdict == op.Unknown {
		f.Verdict = said
	}
	s.logEntry(op.Entry{Event: op.EventVerdict, Source: f.Source, Verdict: f.Verdict, Earlier: !s.isCurrent(f.Target), Reason: f.Reason})
}

// countLookup backs off, and strikes off the hint and the rechecks that the
// lookup has answered.
func (s state) countLookup(f Finding) {
	n := &s.Notes
	waits := n.Checks
	if s.Review != "" {
		waits += flaggedSlowdown
	}
	if n.HintedAt.IsZero() && n.FollowUps > 0 {
		n.FollowUps--
		waits += n.Checks // Few lookups have to span the provider's lag.
	}
	n.Checks++
	n.BackoffUntil = s.waitUntil(waits, f.RetryAfter)
	n.CheckedAt = latest(n.CheckedAt, f.StartedAt)
	if f.Verdict == op.Unknown && f.Conflict == "" {
		if !s.DispatchAt.IsZero() && (n.Presumed || n.Repeat.Asked || s.mustLookFirst()) {
			s.DispatchAt = n.BackoffUntil // The dispatcher needs an answer first.
		}
		return
	}
	if s.isCurrent(f.Target) && !f.StartedAt.Before(n.HintedAt) {
		n.HintedAt = time.Time{}
	}
	n.Rechecks = slices.DeleteFunc(slices.Clone(n.Rechecks), func(c op.Recheck) bool {
		return !f.StartedAt.Before(c.At) && s.reference(c.Retired) == f.Target.Reference
	})
	if len(n.Rechecks) == 0 {
		n.Rechecks = nil
	}
}

// Undecodable reports that the stored request does not fit today's type, so that
// it can be neither sent nor looked up.
type Undecodable struct{}

func (Undecodable) apply(s state) error { //nolint:unparam // Event has this signature.
	if s.Notes.Redacted {
		return nil
	}
	s.flag(op.Conflict, op.CauseNoRequest, "the stored request no longer decodes")
	s.countLookup(Finding{StartedAt: s.now})
	return nil
}
