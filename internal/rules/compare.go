package rules

import (
	"errors"
	"time"

	op "github.com/sekali-go/sekali/operation"
)

// dispute flags a finding that is not of the payment that was asked for, or not
// of one payment. It settles nothing.
func (s state) dispute(f Finding) {
	if f.Conflict != "" {
		s.conflict(f, op.CauseDuplicate, "the provider's answer conflicts: "+f.Conflict)
	} else {
		s.conflict(f, op.CauseMismatch, "the provider's record differs from the request: "+f.Mismatch)
		if !s.Notes.Redacted {
			s.Notes.Mismatched = f.Result
		}
	}
	if s.Status.Settled() {
		return
	}
	s.Notes.VisibleAt = earliest(s.Notes.VisibleAt, s.now)
	if s.ProviderID == "" && (f.Source == op.FromCall || f.Conflict == "") {
		s.ProviderID = f.ProviderID
	}
	s.endSend(f)
}

// compare holds a verdict against a settled answer, which it never changes.
func (s state) compare(f Finding) {
	committed := s.Status == op.StatusCommitted
	switch {
	case !s.ReversedAt.IsZero() && f.Verdict != op.Succeeded:
		// However the provider shows it now, the money is known to have come back.
	case committed && f.Verdict == op.Declined && f.Open && !f.StartedAt.After(s.SettledAt):
		// The customer could still pay, and has done so since.
	case committed && (f.Verdict == op.Declined || f.Verdict == op.Closed || f.Verdict == op.NoEffect),
		!committed && f.Verdict == op.Succeeded:
		s.conflict(f, op.CauseContradicted, "it is "+string(s.Status)+", but the provider says "+f.Verdict.String())
	case committed && f.Verdict == op.Succeeded && f.ProviderID != "" && s.ProviderID != "" && f.ProviderID != s.ProviderID:
		s.conflict(f, op.CauseDuplicate, "the provider has another payment under its reference: "+f.ProviderID)
	case committed && f.Verdict == op.Absent:
		if f.StartedAt.After(s.SettledAt) && !s.Notes.ByOperator && !s.overruled(f) {
			s.miss(f)
		}
	case committed && f.Verdict == op.Pending && f.Source == op.FromLookup:
		s.doubtPending(f, s.SettledAt, op.CausePendingAgain)
	case !committed && f.Verdict == op.Pending:
		s.doubtPending(f, s.SettledAt, op.CauseContradicted)
	}
}

// doubtPending handles a pending verdict for an attempt that has ended. One that
// is older than the end, or was asked for without knowing of it, may only be stale, so
// a fresh lookup decides.
func (s state) doubtPending(f Finding, ended time.Time, cause op.Cause) {
	if f.StartedAt.After(ended) && f.Target.Closed == TargetOf(s.Record).Closed {
		s.conflict(f, cause, "it is "+string(s.Status)+", but the provider says pending")
		return
	}
	s.hint()
}

// missedFor is how long lookups may miss a call that the provider has shown.
const missedFor = time.Hour

// miss handles a lookup that does not find a call which the provider has shown. One
// replica or index may lag, so only a lasting absence is a conflict.
func (s state) miss(f Finding) {
	n := &s.Notes
	if n.MissedAt.IsZero() {
		n.MissedAt = s.now
		n.Checks, n.BackoffUntil = 1, s.waitUntil(0, f.RetryAfter)
	}
	if !f.StartedAt.Before(n.MissedAt.Add(missedFor)) {
		s.conflict(f, op.CauseMissing, "the provider held the call, and now has no trace of it")
	}
}

// inDoubt reports whether lookups go on until the provider shows the call as it was.
func (s state) inDoubt() bool { return !s.Notes.MissedAt.IsZero() || clearsItself(s.Notes.Cause) }

// clearDoubt drops what a finding that shows the call has disproved.
func (s state) clearDoubt(f Finding) {
	n := &s.Notes
	if f.Verdict == op.Unknown || f.Verdict == op.Absent || f.Verdict == op.NoEffect {
		return
	}
	n.MissedAt = time.Time{}
	newest := !f.StartedAt.Before(n.CheckedAt)
	if n.Cause == op.CauseMissing || n.Cause == op.CausePendingAgain && f.Verdict == op.Succeeded && newest {
		s.clearFlag()
		s.log(op.EventConflictCleared, "")
	}
}

// reverse records that a committed call's money has come back. Its answer stays.
func (s state) reverse(f Finding) {
	n := &s.Notes
	if s.Status != op.StatusCommitted || !s.ReversedAt.IsZero() {
		return
	}
	s.ReversedAt, n.ReversalReason, n.FollowUps = s.now, op.Printable(f.Reason), 0
	s.log(op.EventReversed, f.Reason)
	if s.takeHooks(); n.Hooks&op.HookNotify != 0 {
		n.Hooks |= op.HookNotifyReversed
	}
	if n.Redacted {
		n.Hooks &^= op.HookReversed // It could not be given the request.
	}
	s.owe(reversalHooks)
	if n.Hooks&op.HookReversed == 0 {
		s.flag(op.Conflict, op.CauseReversed, because(errReversed, f.Reason).Error())
	}
}

var errReversed = errors.New("it took effect, and the money has come back")

// oweRechecks adds the kind's lookups after a success, less those that are past.
func (s state) oweRechecks() {
	if s.Status != op.StatusCommitted || s.Attempt == 0 || !s.findable() || s.Notes.Redacted {
		return
	}
	for _, after := range s.p.Recheck {
		if at := s.SettledAt.Add(after).Truncate(time.Microsecond); at.After(s.now) {
			s.addRecheck(op.Recheck{At: at, Retired: s.Notes.Retired, Handle: s.Notes.Handle})
		}
	}
}
