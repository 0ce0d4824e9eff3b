package interleave_test

import (
	"bytes"
	"errors"
	"time"

	op "github.com/sekali-go/sekali/operation"
)

// witness is what has happened to this use of the key. It is kept apart from the
// record, so that no promise is checked by the rule that is to keep it.
type witness struct {
	endedAt   time.Duration // When it last settled or had no effect.
	marked    bool          // A cancel was stored.
	cancelled bool          // A cancel returned nil.
	hookOwed  bool
}

func (s *search) witnessSend(a *actor) {
	r := s.row
	s.require(!s.ledger.mayPay(a.born), "sent once: a call left while an earlier one had moved money or still could")
	s.require(!s.cancelled, "cancel: a call left after Cancel had returned nil")
	s.require(r != nil && r.born == a.born && r.Status == op.StatusInFlight && r.Owner == a.target.Owner && placeOf(r.target) == placeOf(a.target),
		"written first: a call left that the stored record does not show as in flight")
	s.require(!s.policy.Prepares || a.target.Handle != "", "written first: a call left with no stored handle")
	for _, c := range &s.ledger.calls {
		s.require(c.reference != a.target.Reference || c.born == a.born, "sent once: an expired key's reference was used again")
	}
}

func (s *search) witnessAdmission(r *row, request uint8) {
	s.require(r.Request == nil || bytes.Equal(r.Request, s.claims[request].Request), "same answer: another request was let in under the key")
}

func (s *search) witnessWrite(old, next *row, by event, at time.Duration) {
	if next == nil {
		s.require(!old.Status.Unresolved() && old.Review == "" && len(old.Notes.Rechecks) == 0 && !s.hookOwed,
			"nothing active is deleted: the record still had work left")
		s.require(s.now >= s.endedAt+retention, "nothing active is deleted: the retention had not passed since it ended")
		s.witness = witness{}
		return
	}
	if old == nil {
		old = &row{Record: &op.Record{}, target: &op.Target{}}
	}
	changed := next.Status != old.Status
	rewritten := changed || !bytes.Equal(next.Result, old.Result)

	if by.kind != resolve {
		s.require(!old.Status.Settled() || !rewritten && next.ProviderID == old.ProviderID && next.SettledAt.Equal(old.SettledAt),
			"same answer: a settled answer changed")
		// A retry keeps its reference, and so can run into a fence that was meant for
		// the attempt before. That reads as a decline, and no money moves.
		fencedOut := next.Attempt > 1 && s.ledger.fenced(placeOf(next.target)) && next.Notes.Retired < next.Attempt-1
		s.require(!changed || next.Status != op.StatusDeclined || s.ledger.has(next.born, declined) || fencedOut,
			"evidence settles: it is declined, and the provider declined nothing")
	}
	began := next.Status == op.StatusInFlight && (changed || next.Owner != old.Owner)
	s.require(!began || !s.marked, "cancel: a call was allowed after the mark was stored")

	switch {
	case by.kind == cancel && !old.Status.Settled():
		s.marked = true
	case by.kind == resolve && old.Status.Settled() && !next.Status.Settled():
		s.marked, s.cancelled, s.hookOwed = false, false, false
	case by.kind == hookRan:
		s.require(s.hookOwed, "hooks: one ran twice for a settlement")
		s.hookOwed = false
	}
	if rewritten && next.Status.Settled() {
		s.hookOwed = next.Notes.Hooks != 0
	}
	if rewritten && !next.Status.Unresolved() {
		s.endedAt = at
	}
}

// judge checks the state that s holds, and what follows if all actors crash in it.
func (s *search) judge() {
	s.faults, s.jumps, s.actors = 0, 0, [len(s.actors)]actor{}
	var way []shared
	for s.broken == "" && s.row != nil && (s.telling || !s.recovered[s.shared]) {
		way = append(way, s.shared)
		s.checkRecord()
		s.require(len(way) < maxPasses, "nothing is stranded: a reconciler neither settles the record nor flags it for a reason")
		if s.broken != "" || !s.recover() {
			break
		}
	}
	for _, state := range way {
		s.recovered[state] = true
	}
}

const maxPasses = 30

// checkRecord holds what anyone would be told now against the ledger.
func (s *search) checkRecord() {
	r, now := s.row, s.clock()
	mayPay, answer := s.ledger.mayPay(r.born), r.Answer(now)
	s.require(r.Status != op.StatusCommitted && answer != nil || s.ledger.has(r.born, paid), "evidence settles: it is committed, and nothing was paid")
	s.require(!mayPay || r.Status.State() != op.StateFailed, "evidence settles: it has failed, and a call moved money or still can")
	s.require(!mayPay || r.Status.State() != op.StateClaimed, "written first: it is only claimed, and a call moved money or still can")
	s.require(!mayPay || answer == nil || errors.Is(answer, op.ErrUnresolved), "evidence settles: a caller is told of a failure that is not certain")
	s.require(!mayPay || !s.cancelled && r.CancelAnswer(now) != nil, "cancel: it returns nil, and a call moved money or still can")

	s.require(r.Status != op.StatusQueued || !r.DispatchAt.IsZero() || r.Review == op.Conflict, "nothing is stranded: a queued call is never due")
	s.require(!s.hookOwed || !r.HookAt.IsZero(), "nothing is stranded: a hook is never due")
	s.require(r.ExpiresAt.IsZero() || !r.Status.Unresolved() && r.Review == "" && len(r.Notes.Rechecks) == 0 && !s.hookOwed,
		"nothing active is deleted: a record with work left is set to expire")
}

// recover makes one pass of a reconciler, and reports whether another is needed.
func (s *search) recover() bool {
	s.loseCalls(func(call) bool { return true })
	if s.hookOwed {
		s.write(event{kind: hookRan})
	}
	r := s.row
	if r.Status.Unresolved() && r.Review != "" && s.needsAPerson() {
		return false
	}
	if r.CheckAt.IsZero() {
		s.require(!r.Status.Unresolved() && len(r.Notes.Rechecks) == 0, "nothing is stranded: a check is owed and never due")
		s.require(r.Review != "" || r.Status.Settled() || !s.marked && !r.Notes.Submitted && r.Notes.Hooks == 0,
			"nothing is stranded: someone waits for a settlement that will not come")
		s.require(r.Review != "" || !r.ExpiresAt.IsZero(), "nothing is stranded: a record with no work left never expires")
		return false
	}
	if r.CheckAt.After(s.clock()) {
		s.moveClock(r.CheckAt)
	}
	for a := (actor{role: reconciler, runs: 1}); a.runs > 0 || a.step != idle; {
		s.act(&a)
	}
	return true
}

// needsAPerson reports whether it is right that no lookup ends the record.
func (s *search) needsAPerson() bool {
	r := s.row
	switch {
	case r.Review == op.Conflict, r.Status == op.StatusQueued:
		return true
	case s.ledger.has(r.born, pending):
		return !s.marked || !s.policy.Closes
	}
	number, _ := s.ledger.find(placeOf(r.target))
	return number == 0 && !s.policy.Closes && s.policy.AbsentAfter == 0
}
