package rules

import (
	"bytes"

	"github.com/sekali-go/sekali/internal/fingerprint"
	op "github.com/sekali-go/sekali/operation"
)

// decide applies a verdict to a call that may have been sent.
func (s state) decide(f Finding) {
	n := &s.Notes
	if f.ProviderID != "" && (s.ProviderID == "" || f.Verdict != op.Unknown) {
		s.ProviderID = f.ProviderID
	}
	// An unknown call says more about the trouble than the lookups after it do.
	if f.Source == op.FromCall || f.Verdict != op.Unknown && f.Verdict != op.Absent && (f.Verdict != op.Closed || n.HeldDecline != op.FromCancel) {
		s.explain(f.Reason)
	}
	// A status code alone could mean "duplicate reference", and so paid.
	doubtful := f.Source == op.FromCall && f.StatusOnly && s.findable()
	switch f.Verdict {
	case op.Succeeded:
		n.Reason, n.CallStatus = "", 0
		s.settle(op.StatusCommitted, f.Result)
	case op.Declined:
		switch {
		case f.Open:
			s.holdDecline(f, op.FromCancel)
			n.Closing = s.p.Closes
		case doubtful, f.Source == op.FromCall && n.Presumed: // The call that was never found may be the duplicate.
			s.holdDecline(f, op.FromLookup)
		default:
			s.settle(op.StatusDeclined, f.Result)
		}
	case op.Pending:
		s.pend(f)
	case op.NoEffect:
		switch {
		case !n.VisibleAt.IsZero():
			s.conflict(f, op.CauseContradicted, "the call reported no effect, but the provider holds it")
		case doubtful:
			n.HeldNoEffect, n.KeepsReference = true, f.KeepReference
			s.endSend(f)
		default:
			s.neverSent(f)
		}
	case op.Closed:
		if n.HeldDecline == op.FromCancel {
			s.settle(op.StatusDeclined, s.Result)
			return
		}
		n.Proved, n.Presumed, n.TurnedAway = true, false, false
		s.failOrRequeue(n.RequeueIfClosed, 0)
	case op.Absent:
		s.absent(f)
	default:
		s.endSend(f)
		if f.Source == op.FromLookup && s.standsUnconfirmed() {
			s.confirmRefusal(f)
		}
	}
}

func (s state) holdDecline(f Finding, until op.Source) {
	s.Status, s.Result, s.Notes.HeldDecline, s.Notes.HeldNoEffect = op.StatusUnknown, f.Result, until, false
}

// standsUnconfirmed reports whether a refusal that is held stands even though its
// lookup got no answer.
func (s state) standsUnconfirmed() bool {
	n := &s.Notes
	return s.p.NoAbsent || refusedUnread(n.CallStatus) && (n.HeldNoEffect || !n.Presumed)
}

// confirmRefusal lets a refusal stand that waited for the lookup f, which found nothing.
func (s state) confirmRefusal(f Finding) {
	n := &s.Notes
	switch {
	case !s.followsSend(f), !n.VisibleAt.IsZero(), s.Review == op.Conflict:
	case n.HeldNoEffect:
		s.neverSent(Finding{KeepReference: n.KeepsReference, HTTPStatus: n.CallStatus, RetryAfter: f.RetryAfter})
	case n.HeldDecline == op.FromLookup:
		s.settle(op.StatusDeclined, s.Result)
	}
}

func (s state) pend(f Finding) {
	n, before, begins := &s.Notes, s.Result, s.Status != op.StatusPending
	if begins {
		s.Status, s.Result, n.HeldDecline, n.HeldNoEffect = op.StatusPending, nil, "", false
		n.Checks, n.BackoffUntil = 1, s.waitUntil(0, f.RetryAfter)
	}
	s.Result, n.Hold = overlay(s.Result, f.Result, fingerprint.MaxDepth), f.Hold
	if begins || !bytes.Equal(before, s.Result) {
		s.owe(op.HookPending)
		n.PendingHookSince = earliest(n.PendingHookSince, s.now)
	}
	// A lookup may lag behind a call, but not behind an earlier lookup.
	visible := s.now
	if f.Source == op.FromCall {
		visible = s.absentAt()
	}
	n.VisibleAt = earliest(n.VisibleAt, visible)
	if at := s.cancelAt(); !at.IsZero() && !f.StartedAt.Before(at) {
		s.askCancel(op.Entry{Event: op.EventCancelledByAge})
	}
}

// reopen applies a verdict to an attempt that was thought to have had no effect.
func (s state) reopen(f Finding) {
	n := &s.Notes
	switch {
	case f.Verdict == op.Succeeded, f.Verdict == op.Pending && !n.Proved, f.Verdict == op.Declined && n.Presumed:
		if n.Proved {
			s.conflict(f, op.CauseContradicted, "the provider has a call that was proved to have no effect")
		}
		n.Proved, n.Since = false, s.now
		s.decide(f)
	case f.Verdict == op.Pending:
		s.doubtPending(f, s.since(), op.CauseContradicted)
	case f.Verdict == op.Closed && s.Status == op.StatusNoEffect:
		n.Proved, n.Presumed, n.TurnedAway = true, false, false
	}
}
