package rules

import (
	"fmt"
	"time"

	op "github.com/sekali-go/sekali/operation"
)

// Claim is a request for a key.
type Claim struct {
	ID          op.ID
	Key         op.Key
	Kind        string
	Subject     string
	Exclusive   bool
	Fingerprint op.Fingerprint
	Request     []byte
	Metadata    []byte
	Retention   time.Duration
	Hooks       op.Hooks
	Trace       string
}

// Validate reports, as [op.ErrInvalid], why the claim cannot be stored.
func (c *Claim) Validate() error {
	if err := c.Key.Validate(); err != nil {
		return err
	}
	if c.Exclusive && c.Retention != op.Forever {
		return fmt.Errorf("%w: kind %q must retain Forever to be exclusive, or expiry would free a subject that is paid", op.ErrInvalid, c.Kind)
	}
	if c.Exclusive || c.Subject != "" {
		return op.ValidateName("subject", c.Subject)
	}
	return nil
}

// Record returns the claimed record at [op.Origin]. It is not stored as it is: give
// it to [Apply] first.
func (c *Claim) Record() *op.Record {
	r := c.record() // Apart, so that this inlines and the record can stay on the stack.
	return &r
}

func (c *Claim) record() op.Record {
	return op.Record{
		ID: c.ID, Key: c.Key, Kind: c.Kind, Subject: c.Subject,
		Fingerprint: c.Fingerprint, Request: c.Request, Metadata: c.Metadata,
		Retention: c.Retention, CreatedAt: op.Origin(), Status: op.StatusQueued,
		Notes: op.Notes{Exclusive: c.Exclusive, Hooks: c.Hooks, Trace: c.Trace, Tombstone: c.Request == nil},
	}
}

// Admits reports, as [op.ErrMismatch], that the record is for another request.
// refingerprint returns the stored request's fingerprint as today's code would
// take it, so that a deploy does not turn retries into mismatches.
func Admits(r *op.Record, c *Claim, refingerprint func(*op.Record) (op.Fingerprint, bool)) error {
	if r.Notes.Tombstone {
		return nil
	}
	if err := r.Unreadable(); err != nil {
		return err
	}
	if r.Fingerprint != c.Fingerprint {
		// A redacted record takes any request of its kind: a mismatch would invite a new key.
		if today, ok := refingerprint(r); !ok || today != c.Fingerprint && !r.Notes.Redacted {
			return op.ErrMismatch
		}
	}
	// The caller must not believe that a subject is guarded when it is not.
	if c.Exclusive && (!r.Notes.Exclusive || r.Subject != c.Subject) {
		return fmt.Errorf("%w: it is not exclusive for this subject", op.ErrMismatch)
	}
	return nil
}

// ErrDuplicate is the refusal of a [Submit] whose ticket is good already. After any
// other, a ticket would promise a dispatch, a flag or a hook that is not going to come.
var ErrDuplicate = fmt.Errorf("%w: it is stored already", op.ErrRefused)

// Submit queues the record for a dispatcher: a new one, or one whose last
// attempt provably had no effect. An attempt that is under way is left to its caller.
type Submit struct {
	Request []byte
}

func (e Submit) apply(s state) error {
	n := &s.Notes
	switch {
	case s.Status.Unresolved() && s.Status != op.StatusQueued && !n.Submitted && !n.CancelAsked:
		// If the caller's attempt has no effect, the ticket still has to be honoured.
		n.Submitted, n.RequeueIfClosed = true, s.owned() && n.Repeat.Count == 0
		return nil
	case s.open() && !n.Presumed && (s.Status != op.StatusQueued || !n.Submitted):
		if s.Status == op.StatusNoEffect {
			s.log(op.EventSubmitted, "")
		}
		s.Request = e.Request
		s.queue()
		return nil
	case s.Status == op.StatusNoEffect && !n.Submitted, n.Tombstone, n.Redacted:
		return op.ErrRefused
	}
	return ErrDuplicate
}

// queue makes an open record due for a dispatcher now, with all of its attempts.
func (s state) queue() {
	if s.Status == op.StatusNoEffect {
		s.Notes.Since = s.now
	}
	s.Status, s.DispatchAt = op.StatusQueued, s.now
	s.Notes.Submitted, s.Notes.Failures = true, 0
}

// SubjectLost records that the record has a claim to its subject again, because
// of late evidence, while another operation holds it. It is applied to the
// record that the store refused, after a [Resolve] too, and never after [Start]
// or [Submit].
func SubjectLost(r *op.Record, now time.Time) *op.Record {
	next := *r
	// Two payments stay two payments, so an operator has to be able to accept it.
	if !next.Notes.SharesSubject {
		state{&next, now, &Policy{}}.flag(op.Conflict, op.CauseSubjectTaken, "it may have taken effect, but another operation holds its subject")
	}
	next.Notes.SharesSubject = next.Status == op.StatusCommitted
	next.HoldsSubject, next.ExpiresAt = false, time.Time{}
	return &next
}
