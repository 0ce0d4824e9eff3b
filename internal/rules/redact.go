package rules

import (
	"fmt"
	"time"

	op "github.com/sekali-go/sekali/operation"
)

// Redact returns r without its payloads, fingerprint, reasons, handle,
// trace and history, or nil if they are gone already. The key stays spent, and the
// subject stays held. It needs no policy, so a process that lacks the kind can use it.
//
// It refuses, with the reason, a record that has work left, since that work needs
// the request.
func Redact(r *op.Record, now time.Time) (*op.Record, error) {
	if reason := unfinished(r); reason != "" {
		return nil, because(op.ErrRefused, reason)
	}
	// A program that does not know metadata leaves it when it redacts.
	if r.Notes.Redacted && len(r.Notes.History) <= 1 && r.Metadata == nil && r.Sealed == nil {
		return nil, nil
	}
	next := *r
	s, n := state{Record: &next, now: now}, &next.Notes
	// A hash of a request gives the request away to anyone who can guess it.
	s.Request, s.Result, s.Metadata, s.Fingerprint, s.Sealed = nil, nil, nil, op.Fingerprint{}, nil
	n.Reason, n.ReversalReason, n.Handle, n.Trace, n.History, n.Overruled, n.Newer = "", "", "", "", nil, nil, nil
	n.Mismatched, n.Redacted = nil, true
	if n.FollowUps > 0 { // The hint has had its answer, so these are only a precaution.
		n.FollowUps, s.CheckAt = 0, time.Time{}
		s.ExpiresAt = s.expiresAt()
	}
	s.log(op.EventRedacted, "")
	s.Version++
	return &next, nil
}

// unfinished says what keeps the record from being redacted, if anything does.
func unfinished(r *op.Record) string {
	n := &r.Notes
	switch {
	case r.Review != "":
		return fmt.Sprintf("it is flagged as %s; see to that first", r.Review)
	case r.Status.Unresolved():
		return fmt.Sprintf("it is %s; wait until it settles, or cancel it", r.Status)
	case len(n.Rechecks) > 0:
		return "it is owed a recheck, the last at " + n.Rechecks[len(n.Rechecks)-1].At.UTC().Format(time.RFC3339)
	case r.Status == op.StatusNoEffect:
		return "it had no effect, so its key may still try again; cancel it first"
	case n.HooksOwed != 0:
		return "a hook or a notification has yet to run"
	case !n.HintedAt.IsZero():
		return "a webhook has made a lookup due"
	case !n.MissedAt.IsZero():
		return "the last lookup did not find it, so more are due"
	}
	return ""
}

// redactedAnswer is never nil: there is no result to return, and no telling
// whether the caller's request is the one that was committed.
func redactedAnswer(r *op.Record) error {
	switch r.Status {
	case op.StatusDeclined:
		return fmt.Errorf("%w, and since %w", op.ErrDeclined, op.ErrRedacted)
	case op.StatusCancelled:
		return fmt.Errorf("%w, and since %w", op.ErrCancelled, op.ErrRedacted)
	default:
		return fmt.Errorf("%w, and since %w: the key's call took effect, so do not repeat it under a new key", op.ErrCommitted, op.ErrRedacted)
	}
}

// hintRedacted takes a hint that no lookup can follow. Only one that speaks of
// money which the record does not account for is worth a person's time.
func (s state) hintRedacted(h Hint) {
	for retired := 0; retired <= s.Notes.Retired; retired++ {
		accounted := retired == s.Notes.Retired && s.Status == op.StatusCommitted
		if s.reference(retired) == h.Reference && !accounted {
			s.flag(op.Conflict, op.CauseNoRequest,
				"a webhook says that "+h.Reference+" took effect or is pending, and a redacted operation cannot be looked up")
		}
	}
}

// checkRedacted refuses what would free a redacted key, or needs or stores a payload.
func (e Resolve) checkRedacted(s state) error {
	var reason string
	switch {
	case e.Result != nil:
		reason = "it takes no result"
	case e.Status == op.StatusNoEffect:
		reason = "its key stays spent"
	case e.Status != s.Status && s.Notes.Hooks&op.HookSettled != 0:
		reason = "its hook cannot be told of a correction; confirm it as " + string(s.Status) + ", and correct your own tables"
	default:
		return nil
	}
	return fmt.Errorf("%w: it is %w, so %s", op.ErrRefused, op.ErrRedacted, reason)
}

// CanLookUp reports why the provider cannot be asked about the record: a lookup
// needs the request.
func CanLookUp(r *op.Record) error {
	if r.Notes.Redacted {
		return fmt.Errorf("%w: it is %w, and a lookup needs its request", op.ErrRefused, op.ErrRedacted)
	}
	return r.Unreadable()
}
