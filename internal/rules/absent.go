package rules

import (
	"slices"
	"time"

	op "github.com/sekali-go/sekali/operation"
)

// absent applies "not found", which is not proof: the request may be on its way,
// or the provider's index may lag.
func (s state) absent(f Finding) {
	n := &s.Notes
	late := !f.StartedAt.Before(s.Deadline)
	switch {
	case n.HeldDecline == op.FromCancel:
		// The provider had the call, so only closing it ends it.
	case !n.VisibleAt.IsZero():
		if !f.StartedAt.Before(n.VisibleAt) {
			s.miss(f)
		}
	case s.Review == op.Conflict:
		// Other evidence says that something reached the provider.
	case n.HeldDecline == op.FromLookup, n.HeldNoEffect:
		s.confirmRefusal(f)
	case s.p.Closes && !n.Closing && late:
		// Proof is better than a presumption, so closing is tried first.
		n.Closing = true
		s.log(op.EventClosing, "")
	case s.wasTurnedAway() && late:
		// The provider has refused the call and shown that it has none, so even a
		// dispatcher may try again, unless an earlier call is in doubt.
		safe := !n.Presumed || n.TurnedAway
		s.presume(safe)
	case s.p.AbsentAfter > 0 && !f.StartedAt.Before(s.absentAt()):
		s.explain("the provider never received the call")
		s.presume(false)
	}
}

// wasTurnedAway reports whether the attempt's only send was answered 401 or 429.
func (s state) wasTurnedAway() bool {
	return turnedAway(s.Notes.CallStatus) && s.Notes.Repeat.Count == 0
}

// The times after a presumed no-effect at which it is looked up again.
const (
	firstRecheck = time.Hour
	lastRecheck  = 24 * time.Hour
)

// presume ends the attempt as no-effect without proof, and owes two rechecks.
func (s state) presume(turnedAway bool) {
	n := &s.Notes
	n.Presumed, n.Proved, n.TurnedAway = true, false, turnedAway
	s.log(op.EventPresumed, "")
	s.failOrRequeue(turnedAway, 0)

	// One lookup covers every call under a reference. Keeping only the next of
	// its earlier rechecks bounds the list without putting any off.
	kept := false
	n.Rechecks = slices.DeleteFunc(slices.Clone(n.Rechecks), func(c op.Recheck) bool {
		drop := kept && c.Retired == n.Retired
		kept = kept || c.Retired == n.Retired
		return drop
	})
	for _, after := range []time.Duration{firstRecheck, lastRecheck} {
		s.addRecheck(op.Recheck{At: s.now.Add(after), Retired: n.Retired, Handle: n.Handle})
	}
}

func (s state) addRecheck(c op.Recheck) {
	rechecks := append(slices.Clone(s.Notes.Rechecks), c)
	slices.SortStableFunc(rechecks, func(a, b op.Recheck) int { return a.At.Compare(b.At) })
	s.Notes.Rechecks = rechecks
}

// CloseDue reports whether to close the attempt at the provider now. r is the
// stored record with the lookup f applied, so the intent to close is durable.
func CloseDue(r *op.Record, f Finding, p *Policy) bool {
	if !p.Closes || !r.Notes.Closing || !(state{Record: r}).isCurrent(f.Target) {
		return false
	}
	if r.Status != op.StatusUnknown && r.Status != op.StatusPending {
		return false
	}
	// Unasked, closing must not abort a payment that the customer is still making.
	return r.Notes.CancelAsked || r.Notes.HeldDecline == op.FromCancel || f.Verdict == op.Absent && r.Notes.VisibleAt.IsZero()
}
