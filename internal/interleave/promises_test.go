package interleave_test

import (
	"bytes"
	"errors"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

// witness is what has happened to this use of the key. It is kept apart from the
// record, so that no promise is checked by the rule that is to keep it.
type witness struct {
	endedAt    time.Duration // When it last settled or had no effect.
	missedAt   time.Duration // One more than when a stored lookup first said absent, or 0.
	marked     bool          // A cancel was stored.
	cancelled  bool          // A cancel returned nil.
	hookOwed   bool
	permitted  bool // An operator's retry is stored, and no send has used it.
	failed     bool // A 500 is stored for the latest attempt.
	hinted     bool // A hint was stored after money had come back, and no operator has answered it.
	spent      bool // A reference was given up with no trace, other than after a 429.
	unsearched bool // The row was restored, and no search has been stored since.
}

func (s *search) witnessSend(a *actor) {
	r := s.row
	s.require(!a.repeats || s.policy.ResendWithin > 0, "sent once: a call was repeated, and its kind does not allow that")
	s.require(a.repeats || !s.ledger.mayPay(s.use) && !s.ledger.has(s.use, returned, reversed),
		"sent once: a call left while an earlier one had moved money or still could")
	s.require(!s.cancelled, "cancel: a call left after Cancel had returned nil")
	// The first send's late answer can settle the record while a repeat is about to leave.
	s.require(r != nil && r.born == a.born && (r.Status == op.StatusInFlight || a.repeats && r.Status == op.StatusCommitted) &&
		r.Owner == a.target.Owner && placeOf(r.target) == placeOf(a.target),
		"written first: a call left that the stored record does not show as in flight")
	s.require(!s.policy.Prepares || a.target.Handle != "", "written first: a call left with no stored handle")
	for _, c := range &s.ledger.calls {
		s.require(c.reference != a.target.Reference || c.use == s.use, "sent once: an expired key's reference was used again")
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
		s.witness, s.use = witness{}, s.use+1
		return
	}
	if old == nil {
		old = &row{Record: &op.Record{}, target: &rules.Target{}}
	}
	changed := next.Status != old.Status
	rewritten := changed || !bytes.Equal(next.Result, old.Result)

	if by.kind != resolve {
		s.require(!old.Status.Settled() || !rewritten && next.ProviderID == old.ProviderID && next.SettledAt.Equal(old.SettledAt),
			"same answer: a settled answer changed")
		// A retry keeps its reference, and so can run into a fence that was meant for
		// the attempt before. That reads as a decline, and no money moves.
		// So does a fence of which a restore has left no note.
		fencedOut := s.ledger.fenced(placeOf(next.target)) && (next.Attempt > 1 && next.Notes.Retired < next.Attempt-1 || s.policy.Recovery != op.Recovery{})
		s.require(!changed || next.Status != op.StatusDeclined || s.ledger.has(s.use, declined, rejected, returned) || fencedOut,
			"evidence settles: it is declined, and the provider declined nothing")
	}
	began := next.Status == op.StatusInFlight && (changed || next.Owner != old.Owner)
	s.require(!began || !s.marked, "cancel: a call was allowed after the mark was stored")
	if next.Owner != old.Owner {
		s.witnessStart(old, by)
	}
	s.witnessEvidence(old, next, by)

	switch {
	case by.kind == retry:
		s.permitted = true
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

// witnessStart checks who may begin a send, whatever the provider would make of it.
func (s *search) witnessStart(old *row, by event) {
	ambiguous := by.kind == repeat
	for _, c := range &s.ledger.calls {
		ambiguous = ambiguous || c.use == s.use && (c.fate == lost || c.fate == onItsWay) && !s.ledger.fenced(c.place)
	}
	s.require(s.permitted || !by.background || !ambiguous || s.allows(restores), "sent once: a dispatcher sent an ambiguous call again, and no operator had asked")
	s.require(s.permitted || !s.failed || !by.background && by.kind != repeat, "sent once: a call that got a 500 was sent again, and no operator had asked")
	s.require(by.kind != repeat || old.Review != op.Conflict, "sent once: a call in conflict was repeated")
	s.permitted, s.failed = s.permitted && by.kind == start && !by.background, s.failed && by.kind == repeat
}

// witnessEvidence checks and notes what a write makes of the provider's answers.
func (s *search) witnessEvidence(old, next *row, by event) {
	current := func(f *finding) bool {
		return f != nil && f.target.Attempt == old.Attempt && f.target.Reference == old.target.Reference
	}
	if current(by.called) && by.called.status == 500 && old.Status.State() == op.StateCallingExternal {
		s.failed = true
	}
	if s.allows(misses) && current(by.found) && by.found.verdict == op.Absent && s.missedAt == 0 {
		s.missedAt = s.now + 1
	}
	if s.allows(misses) && next.Notes.Cause == op.CauseMissing {
		s.require(s.missedAt > 0 && s.now+1 >= s.missedAt+time.Hour, "evidence settles: a call is flagged as missing within the hour")
	}
	if current(by.found) && by.found.verdict == op.Reversed && next.Status == op.StatusCommitted {
		s.require(!next.ReversedAt.IsZero(), "everyone hears: a lookup found a reversal, and the record does not show it")
	}
	if old.ReversedAt.IsZero() && !next.ReversedAt.IsZero() {
		s.require(s.ledger.has(s.use, returned, reversed), "evidence settles: it is reversed, and no money came back")
		s.require(next.Review == op.Conflict, "everyone hears: a reversal with no hook is not flagged")
	}
	s.hinted = s.hinted && by.kind != resolve || by.kind == hint && s.ledger.has(s.use, returned, reversed)
	if s.allows(restores) && next.Notes.Proved && !old.Notes.Proved && (by.called == nil || by.called.status != 429) && !s.ledger.fenced(placeOf(next.target)) {
		s.spent = true
	}
	if by.looked != nil && !by.looked.failed() && next.Notes.SearchedSince.After(old.Notes.SearchedSince) {
		s.unsearched = false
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
	mayPay, answer := s.ledger.mayPay(s.use), rules.Answer(r.Record, now)
	s.require(r.Status != op.StatusCommitted && answer != nil || s.ledger.has(s.use, paid, returned, reversed),
		"evidence settles: it is committed, and nothing was paid")
	s.require(s.ledger.payments(s.use) <= 1, "sent once: two calls have moved money or still can")
	s.require(!mayPay || !s.cancelled && rules.CancelAnswer(r.Record, now) != nil, "cancel: it returns nil, and a call moved money or still can")
	// A restored row is out of date until it is searched for, or someone settles it.
	mayPay = mayPay && (!s.unsearched || r.Status.Settled()) && r.Notes.Cause != op.CauseEarlierUse
	s.require(!mayPay || r.Status.State() != op.StateFailed, "evidence settles: it has failed, and a call moved money or still can")
	s.require(!mayPay || r.Status.State() != op.StateClaimed, "written first: it is only claimed, and a call moved money or still can")
	s.require(!mayPay || answer == nil || errors.Is(answer, op.ErrUnresolved), "evidence settles: a caller is told of a failure that is not certain")

	forDispatcher := r.Status == op.StatusQueued && r.Notes.Submitted && !r.Notes.CancelAsked
	s.require(!forDispatcher || !r.DispatchAt.IsZero() || r.Review == op.Conflict, "nothing is stranded: a queued call is never due")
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
		s.require(r.Notes.Cause != op.CauseMissing, "evidence settles: a call that shows again stays flagged as missing")
		s.require(!s.hinted || r.Status != op.StatusCommitted || !r.ReversedAt.IsZero(), "everyone hears: a webhook's reversal is never found")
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
	case r.Notes.Cause == op.CauseMissing:
		return false // The provider has the call, and shows it again.
	case r.Review == op.Conflict, r.Status == op.StatusQueued && r.Notes.Submitted && !s.marked, !s.policy.Finds(*r.target):
		return true
	case r.Status == op.StatusQueued, r.Notes.HeldNoEffect, r.Notes.HeldDecline != "", r.Notes.CallStatus == 429 && r.Notes.Repeat.Count == 0 && !s.ledger.has(s.use, pending):
		return false
	case s.ledger.has(s.use, pending):
		return !s.marked || !s.policy.Closes
	}
	number, _ := s.ledger.find(placeOf(r.target))
	return number == 0 && !s.policy.Closes && s.policy.AbsentAfter == 0
}
