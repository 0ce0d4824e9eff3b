package rules

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	op "github.com/sekali-go/sekali/operation"
)

// Resolve applies a resolution and clears the review flag. It is the only event
// that can change a settled answer.
type Resolve struct {
	op.Resolution
	// Lookup is what the provider said just now. It has no Source if none was made.
	Lookup Finding
	// Search is the search that was made just now, if the record needed one.
	Search *Search
	// BeforeLookup marks a dry run, whose lookup may yet bring the result.
	BeforeLookup bool
}

const byOperator = "resolved by an operator"

func (e Resolve) apply(s state) error {
	if err := e.check(s); err != nil {
		return err
	}
	n := &s.Notes
	said, found := admit(op.FromLookup, e.Lookup.Verdict), e.found(s)
	if e.Lookup.Source == op.FromLookup {
		s.logFinding(found, said)
	}
	s.logEntry(op.Entry{Event: op.EventResolved, Status: e.Status, Reason: e.Reason, By: e.By})
	e.overrule(s, found)
	if e.corrects(s) {
		s.noteCorrection()
	}
	s.clearFlag()
	n.HintedAt, n.VisibleAt, n.MissedAt, n.FollowUps = time.Time{}, time.Time{}, time.Time{}, 0
	// The provider's id is part of an answer, which a lookup alone must not change.
	if found.ProviderID != "" && (s.ProviderID == "" || e.Status != s.Status) {
		s.ProviderID = found.ProviderID
	}
	s.ProviderID = cmp.Or(e.ProviderID, s.ProviderID)
	if e.Status != op.StatusCommitted {
		s.ReversedAt, n.ReversalReason = time.Time{}, ""
		n.HooksOwed &^= reversalHooks
	}
	if e.Status == op.StatusNoEffect {
		s.resolveAsNoEffect(found.Verdict)
		return nil
	}

	n.Rechecks = nil
	if e.corrects(s) {
		s.settle(e.Status, e.result(s))
		n.Reason, n.ByOperator = byOperator, true
	} else {
		s.oweRechecks()
	}
	if said == op.Reversed {
		s.reverse(found)
	}
	return nil
}

// corrects reports whether the answer changes. Confirming one is no new settlement.
func (e Resolve) corrects(s state) bool {
	return e.Status != s.Status || e.Result != nil && !bytes.Equal(e.result(s), s.Result)
}

// result returns what callers are to get. The provider's own answer outranks a typed one.
func (e Resolve) result(s state) []byte {
	if found := e.found(s); e.Status == op.StatusCommitted && found.Verdict == op.Succeeded && found.Result != nil && !s.Notes.Redacted {
		return found.Result
	}
	return e.Result
}

// lacksResult reports whether it would commit with nothing to give to callers.
func (e Resolve) lacksResult(s state) bool {
	mayBeFound := e.BeforeLookup && s.Attempt > 0 && s.findable()
	return e.Status == op.StatusCommitted && s.Status != op.StatusCommitted && !s.Notes.Redacted && e.result(s) == nil && !mayBeFound
}

// takesUnseenMismatch reports whether it would commit on nothing but an answer of another
// amount, which the operator has not been shown.
func (e Resolve) takesUnseenMismatch(s state) bool {
	return e.Status == op.StatusCommitted && s.Status != op.StatusCommitted && e.Result == nil &&
		e.found(s).Mismatch != "" && s.Review != op.Conflict
}

// AmongMany returns a resolution that was given for many operations, as it holds for
// r. Such a word clears the flag of a settled operation, and never changes its answer.
func AmongMany(r *op.Record, word op.Resolution) (op.Resolution, error) {
	if r.Status.Settled() && r.Status != word.Status {
		return word, fmt.Errorf("%w: it is %s, which only a resolve by its ID can change", op.ErrRefused, r.Status)
	}
	if word.Version = r.Version; r.Status.Settled() {
		word.Result = nil
	}
	return word, nil
}

// overrule remembers the evidence that the operator has seen. None outlives a change
// of mind, and none may hide a payment from a key that can try again.
func (e Resolve) overrule(s state, found Finding) {
	if e.Status != s.Status && s.Status.Settled() {
		s.Notes.Overruled = nil
	}
	if e.Status.Settled() || s.Notes.Cause == op.CauseEarlierUse {
		s.overrule(s.Notes.Evidence)
	}
	if e.Status.Settled() && (found.Verdict != op.Unknown || found.Conflict != "") {
		s.overrule(found.evidence())
	}
}

func (s state) resolveAsNoEffect(found op.Verdict) {
	n := &s.Notes
	// Under a reference that the provider declined, a lookup of the retry could find that decline.
	declined := s.Status == op.StatusDeclined && !n.ByOperator && !n.Presumed
	n.CancelAsked = n.CancelAsked && !s.Status.Settled()
	n.HooksOwed &^= settlementHooks
	n.Proved = n.Proved || found == op.Closed || declined
	if found == op.Absent && !n.Proved && s.Attempt > 0 && s.Status != op.StatusNoEffect {
		s.presume(false)
	} else {
		if found != op.Absent {
			// No lookup can confirm it, so none may hold up the retry. The reference
			// is kept, for the provider's own de-duplication.
			n.Presumed, n.TurnedAway, n.Rechecks = false, false, nil
		}
		s.fail()
	}
	n.Reason, n.ByOperator = byOperator, true
}

func (e Resolve) check(s state) error {
	switch {
	case !e.Status.Settled() && e.Status != op.StatusNoEffect:
		return fmt.Errorf("%w: an operation is resolved as committed, declined, cancelled or no-effect", op.ErrInvalid)
	case strings.TrimSpace(e.Reason) == "":
		return fmt.Errorf("%w: a resolution needs a reason", op.ErrInvalid)
	case e.lacksResult(s) && !e.contradicted(s):
		return fmt.Errorf("%w: committed needs a result, which callers will get, and no lookup has found one", op.ErrInvalid)
	case e.Result != nil && e.Status != op.StatusCommitted && e.Status != op.StatusDeclined:
		return fmt.Errorf("%w: only committed and declined have a result", op.ErrInvalid)
	case e.Result != nil && !jsontext.Value(e.Result).IsValid():
		return fmt.Errorf("%w: the result is not valid JSON", op.ErrInvalid)
	case e.Version != s.Version:
		return s.atVersion(e.Version)
	case s.Notes.Tombstone && (e.Status == op.StatusNoEffect || s.Status.Settled() && s.Attempt == 0):
		return fmt.Errorf("%w: the key was cancelled before any request came", op.ErrRefused)
	case s.Notes.Redacted && e.checkRedacted(s) != nil:
		return e.checkRedacted(s)
	case s.now.Before(s.Deadline):
		return fmt.Errorf("%w: the call may still be on its way for %s", op.ErrRefused, s.Deadline.Sub(s.now).Round(time.Second/10))
	case e.Search != nil && e.Search.found(s) != nil:
		return fmt.Errorf("%w: the provider has a call that the database had forgotten; look at it again", op.ErrRefused)
	case e.contradicted(s):
		return fmt.Errorf("%w: the provider says %s", op.ErrRefused, cmp.Or(e.Lookup.Conflict, e.Lookup.Verdict.String()))
	case e.takesUnseenMismatch(s):
		return fmt.Errorf("%w: the provider's record differs from the request; look at it again", op.ErrRefused)
	case e.Status != op.StatusCommitted && !e.WithoutLookup && e.lookupFailed(s):
		return fmt.Errorf("%w, so the call may have been paid", op.ErrLookupFailed)
	case e.ProviderID != "":
		return op.ValidateName("provider id", e.ProviderID)
	}
	return nil
}

func (e Resolve) found(s state) Finding {
	e.Lookup.Source = op.FromLookup
	return s.tidy(e.Lookup)
}

func (e Resolve) lookupFailed(s state) bool {
	if e.Search != nil && e.Search.failure != nil {
		return true
	}
	return e.Lookup.Source == op.FromLookup && s.findable() &&
		s.read(e.Lookup) == op.Unknown && e.Lookup.Conflict == "" && !s.foundNothing(e.Lookup)
}

func (e Resolve) contradicted(s state) bool {
	found := e.found(s)
	// What to make of another amount, of two payments or of money that came back is
	// the operator's call, but the key must not pay on top of it.
	if found.Conflict != "" || found.Verdict == op.Succeeded && (found.Mismatch != "" || e.Lookup.Verdict == op.Reversed) {
		return e.Status == op.StatusNoEffect
	}
	switch found.Verdict {
	case op.Pending:
		return true
	case op.Succeeded:
		return e.Status != op.StatusCommitted
	case op.Declined:
		return e.Status == op.StatusCommitted && s.ReversedAt.IsZero() || e.Status == op.StatusNoEffect && !s.Notes.Proved
	case op.Closed:
		return e.Status == op.StatusCommitted
	default:
		return false
	}
}
