package rules

import (
	"slices"
	"time"

	op "github.com/sekali-go/sekali/operation"
)

// Hint makes a lookup due now, on a settled record too. It is not answered by a
// lookup that is already running, and waits for a call that is.
type Hint struct {
	// Reference and Handle name a call that is said to have taken effect. If an
	// earlier attempt made it, that call is looked up in place of the latest.
	Reference, Handle string
}

// followUps is how many more lookups follow a hint's, while they show no change. A
// webhook can be ahead of the provider's own lookup.
const followUps = 4

func (h Hint) apply(s state) error { //nolint:unparam // Event has this signature.
	if s.Notes.Redacted {
		s.hintRedacted(h)
		return nil
	}
	for retired := 0; h.Reference != "" && retired < s.Notes.Retired && !s.p.NoLookup; retired++ {
		if s.reference(retired) == h.Reference {
			s.hintEarlier(retired, h.Handle)
			return nil
		}
	}
	if s.Attempt == 0 || !s.hint() {
		return nil
	}
	// An open call is looked up again anyway, and a committed one is known to have taken effect.
	if !s.sent() && (h.Reference == "" || s.Status != op.StatusCommitted) {
		s.Notes.FollowUps = followUps
	}
	return nil
}

// hint makes a lookup due, and reports whether there can be one.
func (s state) hint() bool {
	// A send that is running may yet name the provider's id.
	if s.Notes.Redacted || !s.findable() && (!s.p.Follows || !s.owned()) {
		return false
	}
	s.Notes.HintedAt, s.Notes.Checks = s.afterLastLookup(), 0
	return true
}

func (s state) hintEarlier(retired int, handle string) {
	if op.ValidateName("handle", handle) != nil {
		handle = ""
	}
	owed := op.Recheck{At: s.afterLastLookup(), Retired: retired, Handle: handle}
	// It replaces any that are due for the same call, so many hints add up to one.
	s.Notes.Rechecks = slices.DeleteFunc(slices.Clone(s.Notes.Rechecks), func(c op.Recheck) bool {
		return c.Retired == retired && !c.At.After(owed.At)
	})
	s.addRecheck(owed)
}

func (s state) afterLastLookup() time.Time {
	return latest(s.now, s.Notes.CheckedAt.Add(time.Microsecond))
}
