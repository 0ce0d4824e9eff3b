package interleave_test

import (
	"fmt"
	"slices"
	"time"

	op "github.com/sekali-go/sekali/operation"
)

// provider is what a kind's provider can do. None de-duplicates.
type provider struct {
	prepares, closes bool
	absentAfter      time.Duration
}

func (p provider) String() string {
	name := "plain"
	if p.prepares {
		name = "prepare"
	}
	if p.closes {
		name += "+fence"
	}
	if p.absentAfter > 0 {
		name += "+AbsentAfter"
	}
	return name
}

// fate is what has become of a call.
type fate uint8

const (
	unsent   fate = iota
	onItsWay      // It may arrive, or never.
	lost
	refused // It was turned away before any work.
	closed  // It was pending when the fence came.
	declined
	open // It is declined, but the customer can still pay.
	pending
	paid
)

func (f fate) String() string {
	return [...]string{"unsent", "on its way", "lost", "refused", "closed", "declined", "declined, but open", "pending", "paid"}[f]
}

// place is where the provider files a call.
type place struct{ reference, handle string }

func placeOf(t *op.Target) place { return place{t.Reference, t.Handle} }

type call struct {
	place
	fate     fate
	deadline time.Duration
	born     time.Duration // It tells which use of the key made the call.
}

// ledger is all that the provider knows, and the judge of every promise.
type ledger struct {
	calls  [5]call
	fences [5]place
}

func (l *ledger) fenced(p place) bool { return slices.Contains(l.fences[:], p) }

// find returns the number of the call that went furthest in a place, or 0.
func (l *ledger) find(p place) (number int, furthest fate) {
	for i, c := range &l.calls {
		if c.fate >= closed && c.fate > furthest && c.place == p {
			number, furthest = i+1, c.fate
		}
	}
	return number, furthest
}

// has reports whether one use of the key made a call with one of these fates.
func (l *ledger) has(born time.Duration, fates ...fate) bool {
	for i := range l.calls {
		if c := &l.calls[i]; c.born == born && slices.Contains(fates, c.fate) {
			return true
		}
	}
	return false
}

// mayPay reports whether one use of the key has moved money, or still can.
func (l *ledger) mayPay(born time.Duration) bool {
	for i := range l.calls {
		if c := &l.calls[i]; c.born == born && (c.fate >= open || c.fate == onItsWay && !l.fenced(c.place)) {
			return true
		}
	}
	return false
}

// mayHide reports whether a call can still be late, or missing from a lookup.
func (s *search) mayHide(c call) bool {
	return s.policy.AbsentAfter == 0 || s.now <= c.deadline+s.policy.AbsentAfter
}

func (s *search) setCall(i int, c call) {
	l := *s.ledger
	l.calls[i] = c
	s.ledger = s.ledgers.share(l)
	if s.telling {
		s.tell(fmt.Sprintf("call %d is %s", i+1, c.fate))
	}
}

func (s *search) loseCalls(which func(call) bool) {
	for i, c := range &s.ledger.calls {
		if c.fate == onItsWay && which(c) {
			c.fate = lost
			s.setCall(i, c)
		}
	}
}

// arrive picks what the provider does with a call.
func (s *search) arrive(p place) fate {
	switch {
	case s.ledger.fenced(p):
		return declined
	case s.policy.Closes:
		return oneOf(s, paid, declined, pending, refused, open)
	}
	return oneOf(s, paid, declined, pending, refused)
}

// progress lets a late call arrive, or a customer finish.
func (s *search) progress() bool {
	unfinished := make([]int, 0, len(s.ledger.calls))
	for i := range s.ledger.calls {
		if f := s.ledger.calls[i].fate; f == onItsWay || f == pending || f == open {
			unfinished = append(unfinished, i)
		}
	}
	if len(unfinished) == 0 {
		return false
	}
	i := oneOf(s, unfinished...)
	c := s.ledger.calls[i]
	if c.fate == onItsWay {
		c.fate = s.arrive(c.place)
	} else {
		c.fate = oneOf(s, paid, declined)
	}
	s.tell("at the provider")
	s.setCall(i, c)
	return true
}

// report fills in what the provider says of a call.
func (f finding) report(number int, is fate) finding {
	f.call, f.open = number, is == open
	switch is {
	case paid:
		f.verdict = op.Succeeded
	case pending:
		f.verdict = op.Pending
	case refused:
		f.call, f.verdict = 0, op.NoEffect
	default:
		f.verdict = op.Declined
	}
	return f
}

func (s *search) answer(f finding) *finding {
	shared := s.findings.share(f)
	if s.telling {
		s.tell("the", string(f.source), "says", shared.String())
	}
	return shared
}

func (s *search) call(a *actor) *finding {
	i := slices.Index(s.ledger.calls[:], call{})
	c := call{place: placeOf(a.target), fate: onItsWay, deadline: a.deadline, born: a.born}
	f := finding{target: a.target, source: op.FromCall}
	if !s.fault("the request is late or lost") {
		if c.fate = s.arrive(c.place); !s.fault("the answer is lost") {
			f = f.report(i+1, c.fate)
		}
	}
	s.setCall(i, c)
	return s.answer(f)
}

func (s *search) lookUp(target *op.Target, startedAt time.Duration, reliable bool) *finding {
	f := finding{target: target, source: op.FromLookup, startedAt: startedAt}
	number, is := s.ledger.find(placeOf(target))
	switch {
	case !reliable && s.fault("the lookup fails"):
	case !reliable && number > 0 && s.mayHide(s.ledger.calls[number-1]) && s.fault("the lookup lags"):
		f.verdict = op.Absent
	case number > 0 || s.ledger.fenced(placeOf(target)):
		f = f.report(number, is)
	default:
		f.verdict = op.Absent
	}
	return s.answer(f)
}

// fence closes a place to all that is not paid yet.
func (s *search) fence(target *op.Target, startedAt time.Duration) *finding {
	f, p := finding{target: target, source: op.FromCancel, startedAt: startedAt}, placeOf(target)
	if s.fault("the cancel does not arrive") {
		return s.answer(f)
	}
	if number, is := s.ledger.find(p); is == paid {
		return s.answer(f.report(number, is))
	}
	l := *s.ledger
	if !l.fenced(p) {
		l.fences[slices.Index(l.fences[:], place{})] = p
	}
	for i, c := range l.calls {
		if c.place == p && c.fate == pending {
			l.calls[i].fate = closed
		} else if c.place == p && c.fate == open {
			l.calls[i].fate = declined
		}
	}
	s.ledger = s.ledgers.share(l)
	if !s.fault("the cancel's answer is lost") {
		f.verdict = op.Closed
	}
	return s.answer(f)
}
