package interleave_test

import (
	"slices"
	"time"

	op "github.com/sekali-go/sekali/operation"
)

// world is one state. It is a value, and what it points to never changes.
type world struct {
	shared
	actors [7]actor
}

// shared is what outlives a crash.
type shared struct {
	row    *row
	now    time.Duration // Since epoch.
	ledger *ledger
	witness
	tokens        uint8
	faults, jumps uint8 // How many are left.
}

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func (s *search) clock() time.Time { return epoch.Add(s.now) }

// surroundings are the moves that no actor makes.
var surroundings = []func(*search) bool{(*search).jump, (*search).progress}

// jump moves the clock to one of the moments that the record names.
func (s *search) jump() bool {
	r := s.row
	if s.jumps == 0 || r == nil {
		return false
	}
	moments := append(make([]time.Time, 0, 8), r.CheckAt, r.DispatchAt, r.ExpiresAt)
	if r.Status.Unresolved() {
		moments = append(moments, r.Deadline)
	}
	if r.Status.State() == op.StateCallingExternal && s.policy.AbsentAfter > 0 {
		moments = append(moments, r.Deadline.Add(s.policy.AbsentAfter+time.Microsecond))
	}
	for _, recheck := range r.Notes.Rechecks {
		moments = append(moments, recheck.At)
	}
	moments = slices.DeleteFunc(moments, func(t time.Time) bool { return !t.After(s.clock()) })
	slices.SortFunc(moments, time.Time.Compare)
	if moments = slices.CompactFunc(moments, time.Time.Equal); len(moments) == 0 {
		return false
	}
	for i := range s.actors {
		if a := &s.actors[i]; a.step.readsClock() && a.lag == 0 && s.fault("an actor has read the clock, and acts on that later") {
			a.lag = s.now + 1
		}
	}
	s.jumps--
	s.moveClock(oneOf(s, moments...))
	return true
}

func (s *search) moveClock(to time.Time) {
	s.now = to.Sub(epoch)
	if s.telling {
		s.tell("the clock jumps to", s.now.String())
	}
	s.loseCalls(func(c call) bool { return !s.mayHide(c) })
}

// live returns the record, unless it counts as absent.
func (s *search) live() *row {
	if s.row == nil || s.row.Expired(s.clock()) {
		return nil
	}
	return s.row
}

// store writes the row, or deletes it, and so outdates all that actors have read.
// at is the writer's reading of the clock.
func (s *search) store(next *row, by event, at time.Duration) {
	s.witnessWrite(s.row, next, by, at)
	s.row = next
	for i := range s.actors {
		a := &s.actors[i]
		if a.current = false; a.step != asking && a.step != closing {
			a.lag = 0 // Its write would lose, and the reload reads the clock.
		}
	}
	if s.telling {
		s.tell(next.describe())
	}
}
