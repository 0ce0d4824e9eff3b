package operation

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Resolution is an operator's word on an operation.
type Resolution struct {
	// Version is the version of the record that the operator saw.
	Version int64
	// Status is committed, declined, cancelled or no-effect.
	Status Status
	// Reason says how the operator knows. It goes into the history.
	Reason string
	// Result is the JSON that callers get from now on. Committed needs one,
	// unless the record is committed already. A redacted record takes none.
	Result []byte
	// ProviderID is optional.
	ProviderID string
	// WithoutLookup is the operator's second word: resolve it as unpaid even if the
	// lookup gets no answer. If the provider does have the call, a retry pays twice.
	WithoutLookup bool
}

// Retry is an operator's word that an operation may be tried again, or repeated.
type Retry struct {
	// Version, unless it is zero, is the version of the record that the operator saw.
	Version int64
	// Reason says why. It goes into the history.
	Reason string
}

// Resolve applies a resolution and clears the review flag. It is the only event
// that can change a settled answer.
type Resolve struct {
	Resolution
	// Lookup is what the provider said just now.
	Lookup Finding
}

const byOperator = "resolved by an operator"

func (e Resolve) apply(r *Record, now time.Time, _ Policy) error {
	if err := e.check(r, now); err != nil {
		return err
	}
	n := &r.Notes
	found := e.found(r)
	if e.Lookup.Source == FromLookup {
		r.log(now, e.Lookup.event(r), e.Lookup.Reason)
	}
	r.log(now, "resolved as "+string(e.Status), e.Reason)
	r.clearFlag()
	n.HintedAt, n.VisibleAt = time.Time{}, time.Time{}
	// The provider's id is part of an answer, which a lookup alone must not change.
	if ValidateName("provider id", e.Lookup.ProviderID) == nil && (r.ProviderID == "" || e.Status != r.Status) {
		r.ProviderID = e.Lookup.ProviderID
	}
	r.ProviderID = cmp.Or(e.ProviderID, r.ProviderID)

	if e.Status == StatusNoEffect {
		// Under a reference that the provider declined, a lookup of the retry could find that decline.
		declined := r.Status == StatusDeclined && n.Reason != byOperator && !n.Presumed
		n.Reason, n.CancelAsked = byOperator, n.CancelAsked && !r.Status.Settled()
		n.HooksOwed &^= settlementHooks
		n.Proved = n.Proved || found == Closed || declined
		if found == Absent && !n.Proved && r.Attempt > 0 && r.Status != StatusNoEffect {
			r.presume(now)
			return nil
		}
		if found != Absent {
			// No lookup can confirm it, so none may hold up the retry. The reference
			// is kept, for the provider's own de-duplication.
			n.Presumed, n.Rechecks = false, nil
		}
		r.fail(now)
		return nil
	}

	n.Rechecks = nil
	// Confirming an answer is no new settlement.
	if e.Status != r.Status || e.Result != nil && !bytes.Equal(e.Result, r.Result) {
		n.Reason = byOperator
		r.settle(now, e.Status, e.Result)
	}
	return nil
}

func (e Resolve) check(r *Record, now time.Time) error {
	switch {
	case !e.Status.Settled() && e.Status != StatusNoEffect:
		return fmt.Errorf("%w: an operation is resolved as committed, declined, cancelled or no-effect", ErrInvalid)
	case strings.TrimSpace(e.Reason) == "":
		return fmt.Errorf("%w: a resolution needs a reason", ErrInvalid)
	case e.Status == StatusCommitted && r.Status != StatusCommitted && e.Result == nil && !r.Notes.Redacted:
		return fmt.Errorf("%w: committed needs a result, which callers will get", ErrInvalid)
	case e.Result != nil && e.Status != StatusCommitted && e.Status != StatusDeclined:
		return fmt.Errorf("%w: only committed and declined have a result", ErrInvalid)
	case e.Result != nil && !jsontext.Value(e.Result).IsValid():
		return fmt.Errorf("%w: the result is not valid JSON", ErrInvalid)
	case e.Version != r.Version:
		return fmt.Errorf("%w: the operation is at version %d, not %d; look at it again", ErrRefused, r.Version, e.Version)
	case r.Notes.Tombstone:
		return fmt.Errorf("%w: the key was cancelled before any request came", ErrRefused)
	case r.Notes.Redacted && e.checkRedacted(r) != nil:
		return e.checkRedacted(r)
	case now.Before(r.Deadline):
		return fmt.Errorf("%w: the call may still be on its way for %s", ErrRefused, r.Deadline.Sub(now).Round(time.Second/10))
	case e.contradicted(r):
		return fmt.Errorf("%w: the provider says %s", ErrRefused, e.Lookup.Verdict)
	case e.ProviderID != "":
		return ValidateName("provider id", e.ProviderID)
	}
	return nil
}

func (e Resolve) found(r *Record) Verdict {
	e.Lookup.Source = FromLookup
	return r.read(e.Lookup)
}

func (e Resolve) contradicted(r *Record) bool {
	switch e.found(r) {
	case Pending:
		return true
	case Succeeded:
		// What to make of another amount is the operator's call, but the key must
		// not pay on top of it.
		return e.Status != StatusCommitted && (e.Lookup.Mismatch == "" || e.Status == StatusNoEffect)
	case Declined:
		return e.Status == StatusCommitted || e.Status == StatusNoEffect && !r.Notes.Proved
	case Closed:
		return e.Status == StatusCommitted
	default:
		return false
	}
}
