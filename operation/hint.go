package operation

import (
	"slices"
	"time"
)

// Hint makes a lookup due now, on a settled record too. It is not answered by a
// lookup that is already running, and waits for a call that is.
type Hint struct {
	// Reference and Handle name a call that is said to have taken effect. If an
	// earlier attempt made it, that call is looked up in place of the latest.
	Reference, Handle string
}

func (h Hint) apply(r *Record, now time.Time, _ Policy) error { //nolint:unparam // Event has this signature.
	if r.Notes.Redacted {
		r.hintRedacted(h, now)
		return nil
	}
	for retired := 0; h.Reference != "" && retired < r.Notes.Retired; retired++ {
		if r.reference(retired) == h.Reference {
			r.hintEarlier(now, retired, h.Handle)
			return nil
		}
	}
	if r.Attempt > 0 {
		r.hint(now)
	}
	return nil
}

func (r *Record) hint(now time.Time) {
	if r.Notes.Redacted {
		return
	}
	r.Notes.HintedAt = r.afterLastLookup(now)
	r.Notes.Checks = 0
}

func (r *Record) hintEarlier(now time.Time, retired int, handle string) {
	if ValidateName("handle", handle) != nil {
		handle = ""
	}
	owed := Recheck{At: r.afterLastLookup(now), Retired: retired, Handle: handle}
	// It replaces any that are due for the same call, so repeated hints add up to one.
	rechecks := slices.DeleteFunc(slices.Clone(r.Notes.Rechecks), func(c Recheck) bool {
		return c.Retired == retired && !c.At.After(owed.At)
	})
	r.Notes.Rechecks = sortRechecks(append(rechecks, owed))
}

func (r *Record) afterLastLookup(now time.Time) time.Time {
	return latest(now, r.Notes.CheckedAt.Add(time.Microsecond))
}
