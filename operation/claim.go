package operation

import (
	"fmt"
	"time"
)

// Origin is the time to give [Apply] for a record that is not stored yet. The
// store moves all of that record's times from Origin to its own clock.
func Origin() time.Time { return time.UnixMicro(0) }

// Claim is a request for a key.
type Claim struct {
	ID          ID
	Key         Key
	Kind        string
	Subject     string
	Exclusive   bool
	Fingerprint Fingerprint
	Request     []byte
	Retention   time.Duration
	Hooks       Hooks
	Trace       string
}

// Validate reports, as [ErrInvalid], why the claim cannot be stored.
func (c *Claim) Validate() error {
	if err := c.Key.Validate(); err != nil {
		return err
	}
	if c.Exclusive && c.Retention != Forever {
		return fmt.Errorf("%w: kind %q must retain Forever to be exclusive, or expiry would free a subject that is paid", ErrInvalid, c.Kind)
	}
	if c.Exclusive || c.Subject != "" {
		return ValidateName("subject", c.Subject)
	}
	return nil
}

// Record returns the claimed record at [Origin]. It is not stored as it is:
// apply [Start], [Submit] or [Cancel] to it first.
func (c *Claim) Record() *Record {
	r := c.record() // Apart, so that this inlines and the record can stay on the stack.
	return &r
}

func (c *Claim) record() Record {
	return Record{
		ID: c.ID, Key: c.Key, Kind: c.Kind, Subject: c.Subject,
		Fingerprint: c.Fingerprint, Request: c.Request,
		Retention: c.Retention, CreatedAt: Origin(), Status: StatusQueued,
		Notes: Notes{Exclusive: c.Exclusive, Hooks: c.Hooks, Trace: c.Trace, Tombstone: c.Request == nil},
	}
}

// Admits reports, as [ErrMismatch], that the record is for another request.
// refingerprint returns the stored request's fingerprint as today's code would
// take it, so that a deploy does not turn retries into mismatches.
func (r *Record) Admits(c *Claim, refingerprint func(*Record) (Fingerprint, bool)) error {
	if r.Notes.Tombstone {
		return nil
	}
	if err := r.Unreadable(); err != nil {
		return err
	}
	if r.Fingerprint != c.Fingerprint {
		// A redacted record takes any request of its kind: a mismatch would invite a new key.
		if today, ok := refingerprint(r); !ok || today != c.Fingerprint && !r.Notes.Redacted {
			return ErrMismatch
		}
	}
	// The caller must not believe that a subject is guarded when it is not.
	if c.Exclusive && (!r.Notes.Exclusive || r.Subject != c.Subject) {
		return fmt.Errorf("%w: it is not exclusive for this subject", ErrMismatch)
	}
	return nil
}

// Submit queues the record for a dispatcher: a new one, or one whose last
// attempt provably had no effect. An attempt that is under way is left to its caller.
type Submit struct {
	Request []byte
}

func (e Submit) apply(r *Record, now time.Time, _ Policy) error {
	if r.Status.Unresolved() && r.Status != StatusQueued && !r.Notes.Submitted && !r.Notes.CancelAsked {
		// If the caller's attempt has no effect, the ticket still has to be honoured.
		r.Notes.Submitted = true
		return nil
	}
	if !r.open() || r.Notes.Presumed || r.Status == StatusQueued && r.Notes.Submitted {
		return ErrRefused
	}
	if r.Status == StatusNoEffect {
		r.Notes.Since = now
		r.log(now, "submitted", "")
	}
	r.Status, r.Request, r.DispatchAt = StatusQueued, e.Request, now
	r.Notes.Submitted, r.Notes.Failures = true, 0
	return nil
}

// open reports whether a new attempt may start.
func (r *Record) open() bool {
	return (r.Status == StatusQueued || r.Status == StatusNoEffect) && !r.Notes.CancelAsked && r.Review != Conflict
}

// Start begins an attempt. Once the record is written, its owner may prepare,
// or send if there is nothing to prepare.
type Start struct {
	Owner   Token
	Request []byte
	// After is the lookup that was just made. A presumed no-effect needs one
	// that found nothing.
	After *Finding
	// Background is set by a dispatcher, which may start only what is submitted
	// and queued: any other attempt takes a caller who asks for it.
	Background bool
}

func (e Start) apply(r *Record, now time.Time, p Policy) error {
	n := &r.Notes
	if !r.open() || e.Background && (r.Status != StatusQueued || !n.Submitted) {
		return ErrRefused
	}
	if n.Presumed && (e.After == nil || r.read(*e.After) != Absent || !r.isCurrent(e.After.Target)) {
		return fmt.Errorf("%w: the last call was never found, and no lookup has ruled it out now", ErrUnresolved)
	}
	if n.Proved {
		n.Retired++
		n.Proved = false
	}
	if r.Status == StatusNoEffect {
		n.Since = now
	}
	r.Attempt++
	r.Status, r.Owner, r.Deadline = StatusInFlight, e.Owner, now.Add(p.Timeout)
	r.Request, r.Result = e.Request, nil
	n.Reason, n.Closing, n.VisibleAt = "", false, time.Time{}
	r.resetBackoff()
	// A kept reference keeps its handle, so that one lookup covers every call
	// made under it.
	if !n.Presumed {
		r.ProviderID, n.Handle = "", ""
		if p.Prepares {
			r.Status = StatusPreparing
		}
	}
	if r.Attempt > 1 {
		r.log(now, "attempt started", "")
	}
	return nil
}

const maxHandleBytes = 4096

// Prepared stores the handle, which is at most 4096 bytes of UTF-8 without
// control characters. Once the record is written, its owner may send.
type Prepared struct {
	Owner  Token
	Handle string
}

func (e Prepared) apply(r *Record, now time.Time, p Policy) error {
	if err := (Confirm{Owner: e.Owner}).apply(r, now, p); err != nil {
		return err
	}
	if e.Handle != "" {
		if err := validateText("handle", e.Handle, maxHandleBytes); err != nil {
			return err
		}
	}
	r.Status, r.Deadline, r.Notes.Handle = StatusInFlight, now.Add(p.Timeout), e.Handle
	return nil
}

// Confirm writes an owner's record again, after a write whose fate was unclear.
// Seeing its own token proves nothing to the owner: only a write that was
// acknowledged permits a send.
type Confirm struct {
	Owner Token
}

func (e Confirm) apply(r *Record, _ time.Time, _ Policy) error {
	if r.Owner != e.Owner || !r.owned() || r.Notes.CancelAsked || r.Review == Conflict {
		return ErrRefused
	}
	return nil
}

// SubjectLost records that the record has a claim to its subject again, because
// of late evidence, while another operation holds it. It is applied to the
// record that the store refused, after a [Resolve] too, and never after [Start]
// or [Submit].
func SubjectLost(r *Record, now time.Time) *Record {
	next := *r
	// Two payments stay two payments, so an operator has to be able to accept it.
	if !next.Notes.SharesSubject {
		next.flag(now, Conflict, "it may have taken effect, but another operation holds its subject")
	}
	next.Notes.SharesSubject = next.Status == StatusCommitted
	next.HoldsSubject, next.ExpiresAt = false, time.Time{}
	return &next
}
