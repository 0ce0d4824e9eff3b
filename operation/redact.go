package operation

import (
	"fmt"
	"time"
)

// Redact returns r without its request, result, fingerprint, reasons, handle,
// trace and history, or nil if they are gone already. The key stays spent, and the
// subject stays held. It needs no policy, so a process that lacks the kind can use it.
//
// It refuses, with the reason, a record that has work left, since that work needs
// the request.
func Redact(r *Record, now time.Time) (*Record, error) {
	if reason := r.unfinished(); reason != "" {
		return nil, because(ErrRefused, reason)
	}
	if r.Notes.Redacted && len(r.Notes.History) <= 1 {
		return nil, nil
	}
	next := *r
	// A hash of a request gives the request away to anyone who can guess it.
	next.Request, next.Result, next.Fingerprint, next.Sealed = nil, nil, Fingerprint{}, nil
	n := &next.Notes
	n.Reason, n.Handle, n.Trace, n.History = "", "", "", nil
	n.Redacted = true
	next.log(now, "redacted", "")
	next.Version++
	return &next, nil
}

// unfinished says what keeps the record from being redacted, if anything does.
func (r *Record) unfinished() string {
	n := &r.Notes
	switch {
	case r.Review != "":
		return fmt.Sprintf("it is flagged as %s; see to that first", r.Review)
	case r.Status.Unresolved():
		return fmt.Sprintf("it is %s; wait until it settles, or cancel it", r.Status)
	case len(n.Rechecks) > 0:
		return "it is owed a recheck, the last at " + n.Rechecks[len(n.Rechecks)-1].At.UTC().Format(time.RFC3339)
	case r.Status == StatusNoEffect:
		return "it had no effect, so its key may still try again; cancel it first"
	case n.HooksOwed != 0:
		return "a hook or a notification has yet to run"
	case !n.HintedAt.IsZero():
		return "a webhook has made a lookup due"
	}
	return ""
}

// redactedAnswer is never nil: there is no result to return, and no telling
// whether the caller's request is the one that was committed.
func (r *Record) redactedAnswer() error {
	switch r.Status {
	case StatusDeclined:
		return fmt.Errorf("%w, and since %w", ErrDeclined, ErrRedacted)
	case StatusCancelled:
		return fmt.Errorf("%w, and since %w", ErrCancelled, ErrRedacted)
	default:
		return fmt.Errorf("%w, and since %w: the key's call took effect, so do not repeat it under a new key", ErrCommitted, ErrRedacted)
	}
}

// hintRedacted takes a hint that no lookup can follow. Only one that speaks of
// money which the record does not account for is worth a person's time.
func (r *Record) hintRedacted(h Hint, now time.Time) {
	for retired := 0; retired <= r.Notes.Retired; retired++ {
		accounted := retired == r.Notes.Retired && r.Status == StatusCommitted
		if r.reference(retired) == h.Reference && !accounted {
			r.flag(now, Conflict, "a webhook says that "+h.Reference+" took effect or is pending, and a redacted operation cannot be looked up")
		}
	}
}

// checkRedacted refuses what would free a redacted key, or needs or stores a payload.
func (e Resolve) checkRedacted(r *Record) error {
	var reason string
	switch {
	case e.Result != nil:
		reason = "it takes no result"
	case e.Status == StatusNoEffect:
		reason = "its key stays spent"
	case e.Status != r.Status && r.Notes.Hooks&HookSettled != 0:
		reason = "its hook cannot be told of a correction; confirm it as " + string(r.Status) + ", and correct your own tables"
	default:
		return nil
	}
	return fmt.Errorf("%w: it is %w, so %s", ErrRefused, ErrRedacted, reason)
}

// CanLookUp reports why the provider cannot be asked about the record: a lookup
// needs the request.
func (r *Record) CanLookUp() error {
	if r.Notes.Redacted {
		return fmt.Errorf("%w: it is %w, and a lookup needs its request", ErrRefused, ErrRedacted)
	}
	return r.Unreadable()
}
