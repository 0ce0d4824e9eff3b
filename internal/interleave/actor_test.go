package interleave_test

import (
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

type role uint8

const (
	caller      role = iota // Do.
	otherCaller             // Do, with another request.
	submitter
	dispatcher
	reconciler // Its lease keeps no other away, as if that had run out.
	canceller
	operator // Resolve.
	retrier  // An operator's Retry.
	purger
	hookRunner
	webhook
	firstRelease
	backup // It copies the row, and later puts the copy back.
)

func (r role) String() string {
	return [...]string{
		"caller", "caller with another request", "submitter", "dispatcher", "reconciler", "canceller", "operator", "retry", "purge", "hook",
		"webhook", "first release", "backup",
	}[r]
}

// step is what an actor does next.
type step uint8

const (
	idle     step = iota
	claiming      // Commit 1 as an insert, or again after a lost acknowledgement.
	restoring
	recovering
	sending
	starting // Commit 1 over a record that was read.
	confirming
	withdrawing
	preparing
	searching
	asking
	closing
	recordingCall // Commit 2.
	recordingSearch
	recordingLookup
	recordingClose
	advancing
	marking
	resolving
	retrying
)

// readsClock reports whether an old reading of the clock can change the step. A
// send on an old reading is a late request, which is a fault of its own.
func (s step) readsClock() bool { return s >= starting }

// actor is a process, with all that it remembers between two steps.
type actor struct {
	seen                  *row // What commit 1 compares with, or a search begins from.
	target                *rules.Target
	called, found, closed *finding
	looked                *firstLook
	born, deadline        time.Duration
	lag                   time.Duration // One more than an old reading of the clock, or 0.

	kept witness // What had happened at the time of a backup.

	role     role
	step     step
	runs     uint8 // How often it can still begin.
	owner    uint8
	word     uint8
	current  bool // Nobody has written since it read.
	checked  bool // Its check is the one before a send.
	repeats  bool // Its send is a repeat.
	prepares bool // Its attempt began by preparing.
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
	case withdrawing:
		s.withdraw(a, now)
	case preparing:
		if s.fault("the preparation fails") {
			s.giveUp(a)
		} else {
			s.tell("stores its handle")
			s.keepAttempt(a, now, prepared)
		}
	case sending:
		s.send(a)
	case searching:
		s.lookFirst(a, now)
	case asking:
		s.ask(a, now)
	case closing:
		a.closed, a.step = s.fence(a.target, now), recordingClose
	case recordingCall, recordingSearch, recordingLookup, recordingClose, advancing:
		s.record(a, now)
	case marking:
		s.mark(a, now)
	case resolving:
		s.resolve(a, now)
	case retrying:
		s.retry(a, now)
	case restoring:
		return s.restore(a)
	case recovering:
		return s.endRecovery(a)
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
	case a.role == backup:
		s.tell("copies the row")
		a.seen, a.kept, a.step = r, s.witness, restoring
	case r == nil:
		return false
	case a.role == dispatcher && due(r.DispatchAt):
		s.tell("leases the record")
		s.dispatch(a, r)
	case a.role == reconciler && due(r.CheckAt):
		s.tell("leases the record")
		s.check(a, r, false)
	case a.role == operator && s.live() != nil:
		return s.review(a)
	case a.role == retrier && s.live() != nil && !r.Status.Settled():
		s.tell("reads the record")
		s.check(a, r, true)
	case a.role == firstRelease:
		return s.dropNotes()
	case a.role == purger && s.live() == nil:
		s.store(nil, event{}, s.now)
	case a.role == hookRunner && due(r.HookAt):
		return s.write(event{kind: hookRan})
	case a.role == webhook && s.live() != nil:
		if s.allows(reversals) { // Its news is later than any lookup that has begun.
			s.moveClock(s.clock().Add(time.Microsecond))
		}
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
	policy := s.policy
	if s.unnoticed && s.choose(2) == 1 {
		s.tell("does not know of the restore yet")
		policy = s.policyIn(operation.Recovery{})
	}
	if e.kind == start && rules.MustLookFirst(s.claims[e.request].Record(), policy) {
		e = event{request: e.request} // The key is reserved, and nothing starts.
	}
	s.store(s.applyUnder(policy, nil, s.now, e), e, s.now)
	return true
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
