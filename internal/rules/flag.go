package rules

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	op "github.com/sekali-go/sekali/operation"
)

// flag raises a review flag, and reports whether it did. A conflict keeps its
// cause, unless that would clear by itself and the new one would not.
func (s state) flag(review op.Review, cause op.Cause, reason string) bool {
	n := &s.Notes
	graver := review == op.Conflict && clearsItself(n.Cause) && !clearsItself(cause)
	if (s.Review == op.Conflict || s.Review == review) && !graver {
		return false
	}
	s.Review, n.Cause, n.ReviewReason, n.Evidence = review, cause, op.Printable(reason), 0
	s.logEntry(op.Entry{Event: op.EventFlagged, Review: review, Reason: reason})
	s.owe(op.HookReview)
	return true
}

func clearsItself(cause op.Cause) bool {
	return cause == op.CauseMissing || cause == op.CausePendingAgain
}

func (s state) clearFlag() {
	s.Review, s.Notes.Cause, s.Notes.ReviewReason, s.Notes.Evidence = "", "", "", 0
	s.Notes.HooksOwed &^= op.HookReview
}

// conflict flags a finding that does not fit the record, unless an operator has
// overruled it.
func (s state) conflict(f Finding, cause op.Cause, reason string) {
	if !s.overruled(f) && s.flag(op.Conflict, cause, reason) {
		s.Notes.Evidence = f.evidence()
	}
}

// overruled reports whether an operator has seen f, and decided otherwise. What an
// operator said of an answer does not hold for a call that is open.
func (s state) overruled(f Finding) bool {
	return !s.sent() && slices.Contains(s.Notes.Overruled, f.evidence())
}

// maxOverruled is how many findings are remembered as overruled.
const maxOverruled = 8

func (s state) overrule(evidence uint32) {
	if kept := s.Notes.Overruled; evidence != 0 && !slices.Contains(kept, evidence) {
		s.Notes.Overruled = append(slices.Clone(kept[max(len(kept)-maxOverruled+1, 0):]), evidence)
	}
}

// evidence is the same for findings that say the same of the same call.
func (f Finding) evidence() uint32 {
	return hash(f.Target.Reference, f.Verdict.String(), f.ProviderID, f.Mismatch, f.Conflict)
}

// hash is never zero, and is too short to give its input away.
func hash(parts ...string) uint32 {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return binary.BigEndian.Uint32(sum[:]) | 1
}
