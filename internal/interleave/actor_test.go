package interleave_test

import (
	"time"

	op "github.com/sekali-go/sekali/operation"
)

type role uint8

const (
	caller      role = iota // Do.
	otherCaller             // Do, with another request.
	submitter
	dispatcher
	reconciler // Its lease keeps no other away, as if that had run out.
	canceller
	operator
	purger
	hookRunner
	webhook
)

func (r role) String() string {
	return [...]string{
		"caller", "caller with another request", "submitter", "dispatcher", "reconciler", "canceller", "operator", "purge", "hook", "webhook",
	}[r]
}

// step is what an actor does next.
type step uint8

const (
	idle     step = iota
	claiming      // Commit 1 as an insert, or again after a lost acknowledgement.
	sending
	starting // Commit 1 over a record that was read.
	confirming
	preparing
	asking
	closing
	recordingCall // Commit 2.
	recordingLookup
	recordingClose
	advancing
	marking
	resolving
)

// readsClock reports whether an old reading of the clock can change the step. A
// send on an old reading is a late request, which is a fault of its own.
func (s step) readsClock() bool { return s >= starting }

// actor is a process, with all that it remembers between two steps.
type actor struct {
	seen                  *row // What commit 1 compares with.
	target                *op.Target
	called, found, closed *finding
	born, deadline        time.Duration
	lag                   time.Duration // One more than an old reading of the clock, or 0.

	role     role
	step     step
	runs     uint8 // How often it can still begin.
	owner    uint8
	word     uint8
	current  bool // Nobody has written since it read.
	retrying bool // Its check is the one before a next attempt.
	mistaken bool // The operator's word is untrue.
}

func (a *actor) finish() { *a = actor{role: a.role, runs: a.runs} }

func (a *actor) request() uint8 {
	if a.role == otherCaller {
		return otherRequest
	}
	return usualRequest
}

// act takes an actor's next step, if it has one.
func (s *search) act(a *actor) bool {
	now := s.now
	if a.lag != 0 {
		now, a.lag = a.lag-1, 0
	}
	switch a.step {
	case idle:
		a.runs--
		return s.begin(a)
	case claiming:
		s.claim(a)
	case starting:
		s.start(a, now)
	case confirming:
		s.tell("writes its claim again")
		s.keepAttempt(a, now, confirm)
	case preparing:
		if s.fault("the preparation fails") {
			s.giveUp(a)
		} else {
			s.tell("stores its handle")
			s.keepAttempt(a, now, prepared)
		}
	case sending:
		s.send(a)
	case asking:
		s.ask(a, now)
	case closing:
		a.closed, a.step = s.fence(a.target, now), recordingClose
	case recordingCall, recordingLookup, recordingClose, advancing:
		s.record(a, now)
	case marking:
		s.mark(a, now)
	case resolving:
		s.resolve(a, now)
	}
	return true
}

func (s *search) begin(a *actor) bool {
	r, due := s.row, func(at time.Time) bool { return !at.IsZero() && !at.After(s.clock()) }
	switch {
	case a.role == caller, a.role == otherCaller:
		s.claim(a)
	case a.role == submitter:
		s.submit()
	case a.role == canceller:
		s.cancel(a)
	case r == nil:
		return false
	case a.role == dispatcher && due(r.DispatchAt):
		s.tell("leases the record")
		a.seen, a.current, a.step = r, true, starting
	case a.role == reconciler && due(r.CheckAt):
		s.tell("leases the record")
		s.check(a, r, false)
	case a.role == operator && s.live() != nil:
		return s.review(a)
	case a.role == purger && s.live() == nil:
		s.store(nil, event{}, s.now)
	case a.role == hookRunner && due(r.HookAt):
		return s.write(event{kind: hookRan})
	case a.role == webhook && s.live() != nil:
		return s.write(event{kind: hint})
	default:
		return false
	}
	return true
}

// write applies an event to the row as it is now, and reports whether it was allowed.
func (s *search) write(e event) bool {
	next := s.apply(s.row, s.now, e)
	if next != nil {
		s.store(next, e, s.now)
	}
	return next != nil
}

// insert stores a new record, unless an unexpired one is there.
func (s *search) insert(e event) bool {
	if s.live() != nil {
		return false
	}
	if s.row != nil {
		s.store(nil, event{}, s.now)
	}
	return s.write(e)
}

type outcome uint8

const (
	written outcome = iota
	unacknowledged
	notAllowed
	gone
)

// update is the engine's update. After a lost acknowledgement, the actor stays at
// its step and so applies its events a second time.
func (s *search) update(a *actor, now time.Duration, e event) outcome {
	if s.row == nil || s.row.born != a.born {
		s.tell("finds the record expired")
		return gone
	}
	next := s.apply(s.row, now, e)
	if next == nil {
		s.tell("is refused")
		return notAllowed
	}
	s.store(next, e, now)
	if s.fault("the acknowledgement is lost") {
		return unacknowledged
	}
	return written
}

// claim and the functions down to send follow engine/do.go and attempt.go.
func (s *search) claim(a *actor) {
	if a.role != dispatcher && s.insert(event{kind: start, owner: s.tokens + 1, request: a.request()}) {
		s.started(a)
		return
	}
	s.lostClaim(a)
}

func (s *search) start(a *actor, now time.Duration) {
	e := event{kind: start, owner: s.tokens + 1, request: a.request(), found: a.found}
	if a.role == dispatcher {
		e.kind = dispatch
	}
	seen, next := a.seen, s.apply(a.seen, now, e)
	switch {
	case next == nil && (a.role == dispatcher || seen.Next(epoch.Add(now), s.policy) == op.StepCheckThenStart):
		s.tell("may not start")
		a.finish()
	case next == nil:
		a.found = nil
		s.decide(a, seen)
	case a.current:
		s.tell("starts an attempt")
		s.store(next, e, now)
		s.started(a)
	default:
		s.lostClaim(a)
	}
}

func (s *search) started(a *actor) {
	s.tokens++
	a.finish()
	if a.owner = s.tokens; s.fault("the acknowledgement is lost") {
		a.step = claiming
		return
	}
	a.own(s.row)
}

func (s *search) lostClaim(a *actor) {
	s.tell("reads the record")
	r, owner := s.row, a.owner
	a.finish()
	switch {
	case r != nil && owner != 0 && r.Owner == op.Token(owner):
		a.owner, a.born, a.target, a.step = owner, r.born, r.target, confirming
	case a.role != dispatcher:
		s.decide(a, r)
	}
}

func (s *search) decide(a *actor, r *row) {
	found := a.found
	if a.finish(); r == nil || r.Expired(s.clock()) {
		a.step = claiming
		return
	}
	if !s.admits(r, a.request()) {
		s.tell("gets a mismatch")
		return
	}
	s.witnessAdmission(r, a.request())
	switch next := r.Next(s.clock(), s.policy); {
	case next == op.StepAnswer:
	case next == op.StepCheck, next == op.StepAdvance:
		s.check(a, r, false)
	case next == op.StepCheckThenStart && found == nil:
		a.retrying = true
		s.check(a, r, true)
	default:
		a.seen, a.current, a.found, a.step = r, r == s.row, found, starting
	}
}

func (a *actor) own(r *row) {
	a.born, a.target, a.deadline, a.step = r.born, r.target, r.Deadline.Sub(epoch), sending
	if r.Status == op.StatusPreparing {
		a.step = preparing
	}
}

func (s *search) keepAttempt(a *actor, now time.Duration, kind eventKind) {
	switch s.update(a, now, event{kind: kind, owner: a.owner}) {
	case written:
		a.own(s.row)
	case notAllowed, gone:
		s.giveUp(a)
	case unacknowledged:
	}
}

func (s *search) giveUp(a *actor) {
	s.tell("will not send")
	*a = actor{role: a.role, runs: a.runs, born: a.born, called: s.notSent(a.target), step: recordingCall}
}

func (s *search) send(a *actor) {
	if s.now >= a.deadline || s.fault("the caller leaves") {
		s.giveUp(a)
		return
	}
	s.tell("sends")
	s.witnessSend(a)
	a.called, a.owner, a.deadline, a.step = s.call(a), 0, 0, recordingCall
	if a.called.verdict == op.Unknown {
		a.step = asking
	}
}

// check and the functions down to record follow engine/check.go.
func (s *search) check(a *actor, r *row, always bool) {
	*a = actor{role: a.role, runs: a.runs, retrying: a.retrying, born: r.born, step: advancing}
	current := s.apply(r, s.now, event{})
	if target, ok := current.LookupTarget(s.clock()); ok && (always || current.LookupDue(s.clock(), s.policy)) {
		a.target, a.step = s.targets.share(target), asking
	}
}

func (s *search) ask(a *actor, now time.Duration) {
	switch a.found = s.lookUp(a.target, now, a.mistaken); {
	case a.called != nil:
		a.step = recordingCall
	case a.role == operator:
		a.step = resolving
	default:
		a.step = recordingLookup
	}
}

func (s *search) record(a *actor, now time.Duration) {
	e := event{called: a.called, found: a.found}
	if a.step == recordingClose {
		e.found = a.closed
	}
	s.tell("writes what it knows")
	switch outcome := s.update(a, now, e); {
	case outcome == unacknowledged:
	case outcome != written, a.role == operator:
		a.finish()
	case a.step == recordingCall && s.row.Notes.HeldDecline != "":
		s.check(a, s.row, true)
	case a.step == recordingLookup && s.row.CloseDue(a.found.real(), s.policy):
		if a.target, a.step = s.row.target, closing; !a.retrying {
			a.found = nil
		}
	case a.retrying && a.found != nil:
		s.decide(a, s.row)
	case a.role == canceller:
		s.answerCancel(a)
	default:
		a.finish()
	}
}

// cancel and mark follow engine/cancel.go.
func (s *search) cancel(a *actor) {
	if s.insert(event{kind: cancel, request: noRequest}) || s.row.Status.Settled() {
		s.answerCancel(a)
		return
	}
	s.tell("reads the record")
	a.born, a.step = s.row.born, marking
}

func (s *search) mark(a *actor, now time.Duration) {
	s.tell("stores its mark")
	switch outcome := s.update(a, now, event{kind: cancel}); {
	case outcome == unacknowledged:
	case outcome != written:
		a.finish()
	case s.row.Status.Unresolved() && !s.row.InProgress(s.clock()):
		s.check(a, s.row, true)
	default:
		s.answerCancel(a)
	}
}

func (s *search) answerCancel(a *actor) {
	if a.finish(); s.row.CancelAnswer(s.clock()) == nil {
		s.tell("is told that no money moved")
		s.cancelled = true
	}
}

// submit follows engine/submit.go.
func (s *search) submit() {
	if e := (event{kind: submit}); !s.insert(e) && s.admits(s.row, usualRequest) {
		s.write(e)
	}
}

// review and resolve follow engine/operator.go.
func (s *search) review(a *actor) bool {
	r := s.row
	a.word, a.born, a.current, a.step = uint8(s.choose(len(words))), r.born, true, resolving
	if words[a.word] == op.StatusCommitted && !s.ledger.has(r.born, paid) || s.ledger.has(r.born, onItsWay, open) {
		return false // No lookup could show that the operator is wrong.
	}
	a.mistaken = words[a.word] != op.StatusCommitted && s.ledger.mayPay(r.born)
	if _, is := s.ledger.find(placeOf(r.target)); words[a.word] == op.StatusNoEffect && is == declined {
		a.mistaken = a.mistaken || r.Status != op.StatusDeclined || r.Result == nil // Nobody has seen that decline.
	}
	if _, called := r.LookupTarget(s.clock()); called {
		a.target, a.step = r.target, asking
	}
	s.tell("reads the record, and wants it", string(words[a.word]))
	return s.apply(r, s.now, event{kind: resolve, word: a.word}) != nil
}

func (s *search) resolve(a *actor, now time.Duration) {
	s.tell("resolves")
	switch outcome := s.update(a, now, event{kind: resolve, word: a.word, outdated: !a.current, found: a.found}); {
	case outcome == unacknowledged:
	case outcome == notAllowed && a.found != nil:
		a.step = recordingLookup
	default:
		a.finish()
	}
}
