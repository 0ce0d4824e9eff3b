package interleave_test

import (
	"slices"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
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
	policy *rules.Policy // A restore changes it.
	witness
	use           uint8 // How often the key has expired.
	unnoticed     bool  // Nobody has written since a restore.
	tokens        uint8
	faults, jumps uint8 // How many are left.
}

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func (s *search) clock() time.Time { return epoch.Add(s.now) }

// surroundings are the moves that no actor makes.
var surroundings = []func(*search) bool{(*search).jump, (*search).progress}

// moments returns the times that the record or its kind names.
func (s *search) moments() []time.Time {
	r := s.row
	if r == nil && s.unsearched {
		return []time.Time{epoch.Add(retention / 2), epoch.Add(retention)} // A forgotten key comes back in a later generation.
	} else if r == nil {
		return nil
	}
	moments := append(make([]time.Time, 0, 10), r.CheckAt, r.DispatchAt)
	if !s.allows(restores) {
		moments = append(moments, r.ExpiresAt)
	}
	if r.Status.Unresolved() {
		moments = append(moments, r.Deadline)
	}
	if r.Status.State() == op.StateCallingExternal && s.policy.AbsentAfter > 0 {
		moments = append(moments, r.Deadline.Add(s.policy.AbsentAfter+time.Microsecond))
	}
	if r.Status.State() == op.StateCallingExternal && s.policy.ResendWithin > 0 {
		moments = append(moments, r.Notes.Repeat.NotBefore, r.CreatedAt.Add(s.policy.ResendWithin+time.Microsecond))
	}
	if !r.Notes.MissedAt.IsZero() {
		moments = append(moments, r.Notes.MissedAt.Add(time.Hour))
	}
	for _, recheck := range r.Notes.Rechecks {
		moments = append(moments, recheck.At)
	}
	return moments
}

// jump moves the clock to one of the moments.
func (s *search) jump() bool {
	if s.jumps == 0 {
		return false
	}
	moments := slices.DeleteFunc(s.moments(), func(t time.Time) bool { return !t.After(s.clock()) })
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
	s.loseCalls(func(c call) bool { return s.now > c.arrivesBy })
}

// live returns the record, unless it counts as absent.
func (s *search) live() *row {
	if s.row == nil || s.row.Expired(s.clock()) {
		return nil
	}
	return s.row
}

func (s *search) apply(on *row, now time.Duration, e event) *row {
	return s.applyUnder(s.policy, on, now, e)
}

// store writes the row, or deletes it, and so outdates all that actors have read.
// at is the writer's reading of the clock.
func (s *search) store(next *row, by event, at time.Duration) {
	s.witnessWrite(s.row, next, by, at)
	s.replaceRow(next)
}

func (s *search) replaceRow(next *row) {
	s.row, s.unnoticed = next, false
	for i := range s.actors {
		a := &s.actors[i]
		if a.current = false; a.step != asking && a.step != closing && a.step != searching {
			a.lag = 0 // Its write would lose, and the reload reads the clock.
		}
	}
	if s.telling {
		s.tell(next.describe())
	}
}
