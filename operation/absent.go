package operation

import (
	"slices"
	"time"
)

// absent applies "not found", which is not proof: the request may be on its way,
// or the provider's index may lag.
func (r *Record) absent(f Finding, now time.Time, p Policy) {
	n := &r.Notes
	switch {
	case n.HeldDecline == FromCancel:
		// The provider had the call, so only closing it ends it.
	case !n.VisibleAt.IsZero():
		if !f.StartedAt.Before(n.VisibleAt) {
			r.flag(now, Conflict, "the provider held the call, and now has no trace of it")
		}
	case r.Review == Conflict:
		// Other evidence says that something reached the provider.
	case n.HeldDecline == FromLookup:
		r.settle(now, StatusDeclined, r.Result)
	case p.Closes && !n.Closing && !f.StartedAt.Before(r.Deadline):
		// Proof is better than a presumption, so closing is tried first.
		n.Closing = true
		r.log(now, "closing", "")
	case p.AbsentAfter > 0 && !f.StartedAt.Before(r.absentAt(p)):
		n.Reason = "the provider never received the call"
		r.presume(now)
	}
}

// presume ends the attempt as no-effect without proof, and owes two rechecks.
func (r *Record) presume(now time.Time) {
	n := &r.Notes
	n.Presumed, n.Proved = true, false
	r.log(now, "presumed no effect", "")
	r.fail(now)

	// One lookup covers every call under a reference. Keeping only the next of
	// its earlier rechecks bounds the list without putting any off.
	rechecks := make([]Recheck, 0, len(n.Rechecks)+2)
	kept := false
	for _, c := range n.Rechecks {
		if c.Retired != n.Retired || !kept {
			rechecks = append(rechecks, c)
		}
		kept = kept || c.Retired == n.Retired
	}
	for _, after := range []time.Duration{firstRecheck, lastRecheck} {
		rechecks = append(rechecks, Recheck{At: now.Add(after), Retired: n.Retired, Handle: n.Handle})
	}
	n.Rechecks = sortRechecks(rechecks)
}

func sortRechecks(rechecks []Recheck) []Recheck {
	slices.SortStableFunc(rechecks, func(a, b Recheck) int { return a.At.Compare(b.At) })
	return rechecks
}

// CloseDue reports whether to close the attempt at the provider now. r is the
// stored record with the lookup f applied, so the intent to close is durable.
func (r *Record) CloseDue(f Finding, p Policy) bool {
	if !p.Closes || !r.Notes.Closing || !r.isCurrent(f.Target) {
		return false
	}
	if r.Status != StatusUnknown && r.Status != StatusPending {
		return false
	}
	// Unasked, closing must not abort a payment that the customer is still making.
	return r.Notes.CancelAsked || r.Notes.HeldDecline == FromCancel || f.Verdict == Absent && r.Notes.VisibleAt.IsZero()
}
