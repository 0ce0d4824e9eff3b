package interleave_test

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

// provider is what a kind's provider can do.
type provider struct {
	prepares, closes  bool
	noLookup, follows bool
	absentAfter       time.Duration
	window            time.Duration // For how long it de-duplicates, as its kind says.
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
	if p.window > 0 {
		name += "+ResendWithin"
	}
	if p.follows {
		name += "+follow"
	} else if p.noLookup {
		name += "+NoLookup"
	}
	return name
}

// fate is what has become of a call.
type fate uint8

const (
	unsent   fate = iota
	onItsWay      // It may arrive, or never.
	lost
	refused   // It was turned away before any work.
	rejected  // So was this, and no later try would pass.
	duplicate // It was answered from the record of an earlier call.
	closed    // It was pending when the fence came.
	declined
	returned // It was paid, and all came back as a failure.
	reversed // It was paid, and money came back.
	open     // It is declined, but the customer can still pay.
	pending
	paid
)

func (f fate) String() string {
	return [...]string{
		"unsent", "on its way", "lost", "refused", "rejected", "a duplicate", "closed", "declined", "returned", "reversed",
		"declined, but open", "pending", "paid",
	}[f]
}

// place is where the provider files a call.
type place struct{ reference, handle string }

func placeOf(t *rules.Target) place { return place{t.Reference, t.Handle} }

type call struct {
	place
	fate fate
	use  uint8 // Which use of the key made the call.
	// It is lost unless it arrives by the first time, and lookups may miss it until the
	// second. A provider that de-duplicates remembers it until the third.
	arrivesBy, hiddenUntil, knownUntil time.Duration
}

const never = time.Duration(math.MaxInt64)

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
func (l *ledger) has(use uint8, fates ...fate) bool {
	for i := range l.calls {
		if c := &l.calls[i]; c.use == use && slices.Contains(fates, c.fate) {
			return true
		}
	}
	return false
}

// mayPay reports whether one use of the key has moved money, or still can.
func (l *ledger) mayPay(use uint8) bool {
	for i := range l.calls {
		if c := &l.calls[i]; c.use == use && (c.fate >= open || c.fate == onItsWay && !l.fenced(c.place) && !l.remembers(c.place, c.arrivesBy)) {
			return true
		}
	}
	return false
}

// payments counts the calls of one use of the key that the provider has taken up.
func (l *ledger) payments(use uint8) (n int) {
	for i := range l.calls {
		if c := &l.calls[i]; c.use == use && c.fate >= returned {
			n++
		}
	}
	return n
}

// remembers reports whether a call that arrives at that time is a duplicate.
func (l *ledger) remembers(p place, at time.Duration) bool {
	number, _ := l.find(p)
	return number > 0 && l.calls[number-1].knownUntil > 0 && at <= l.calls[number-1].knownUntil
}

// withoutLag returns the ledger once lookups show the calls that are in a place.
func (l ledger) withoutLag(in func(place) bool) ledger {
	for i, c := range &l.calls {
		if c.fate != unsent && in(c.place) {
			l.calls[i].hiddenUntil = -1
		}
	}
	return l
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
func (s *search) arrive(c *call) {
	switch {
	case s.ledger.remembers(c.place, s.now):
		c.fate = duplicate
	case s.ledger.fenced(c.place):
		c.fate = declined
	case s.policy.Closes:
		c.fate = oneOf(s, paid, declined, pending, refused, open)
	default:
		c.fate = oneOf(s, paid, declined, pending, refused)
	}
	if s.policy.ResendWithin > 0 {
		c.knownUntil = s.now + s.policy.ResendWithin
	}
}

// progress lets a late call arrive, a customer finish, or money come back.
func (s *search) progress() bool {
	unfinished := make([]int, 0, len(s.ledger.calls))
	for i := range s.ledger.calls {
		if f := s.ledger.calls[i].fate; f == onItsWay || f == pending || f == open || f == paid && s.allows(reversals) {
			unfinished = append(unfinished, i)
		}
	}
	if len(unfinished) == 0 {
		return false
	}
	i := oneOf(s, unfinished...)
	c := s.ledger.calls[i]
	switch c.fate {
	case onItsWay:
		s.arrive(&c)
	case paid:
		c.fate, c.hiddenUntil = oneOf(s, returned, reversed), -1
	default:
		c.fate = oneOf(s, paid, declined)
	}
	s.tell("at the provider")
	s.setCall(i, c)
	return true
}

// report fills in what the provider says of a call.
func (f finding) report(number int, is fate) finding {
	f.call, f.open, f.returned = number, is == open, is == returned
	switch is {
	case paid:
		f.verdict = op.Succeeded
	case pending:
		f.verdict = op.Pending
	case returned, reversed:
		f.verdict = op.Reversed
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
	c := call{place: placeOf(a.target), fate: onItsWay, use: s.use, arrivesBy: never, hiddenUntil: never}
	if s.policy.AbsentAfter > 0 {
		c.arrivesBy, c.hiddenUntil = a.deadline+s.policy.AbsentAfter, a.deadline+s.policy.AbsentAfter
	} else if s.policy.ResendWithin > 0 {
		c.arrivesBy = a.deadline + s.policy.ResendWithin/2
	}
	f := finding{target: a.target, source: op.FromCall, repeat: a.repeats}
	switch {
	case s.fault("the request is late or lost"):
	case s.allows(statusCodes) && s.choose(2) == 1:
		s.answerByStatus(a, &c, &f)
	case s.allows(rateLimits) && s.choose(2) == 1:
		c.fate, f.verdict, f.status, f.statusOnly = refused, op.NoEffect, 429, true
	default:
		if s.arrive(&c); s.fault("the answer is lost") {
			break
		}
		if f = f.report(i+1, c.fate); c.fate == duplicate {
			f = f.report(s.ledger.find(c.place))
		}
	}
	s.setCall(i, c)
	return s.answer(f)
}

// statusAnswers are answers with little but a status code, and what they usually mean.
var statusAnswers = []struct {
	finding
	means fate
}{
	{finding{verdict: op.Rejected, status: 404}, rejected},
	{finding{verdict: op.NoEffect, status: 401, statusOnly: true}, refused},
	{finding{verdict: op.NoEffect, status: 400, statusOnly: true}, refused},
	{finding{verdict: op.Rejected, status: 422, statusOnly: true}, rejected},
	{finding{verdict: op.Declined, status: 400, statusOnly: true}, rejected},
	{finding{verdict: op.Unknown, status: 429}, refused},
	{finding{verdict: op.Unknown, status: 500}, lost},
}

// answerByStatus picks one of statusAnswers. All but the first two can mislead: 400 and
// 422 also mean "duplicate reference", and an unlisted status means nothing for sure.
func (s *search) answerByStatus(a *actor, c *call, f *finding) {
	answer := oneOf(s, statusAnswers...)
	c.fate, f.verdict, f.status, f.statusOnly = answer.means, answer.verdict, answer.status, answer.statusOnly
	// With no lookup, nothing can tell what the answer to a first send meant.
	if f.status == 404 || f.status == 401 || f.statusOnly && s.policy.NoLookup || !s.fault("the status code misleads") {
		return
	}
	s.arrive(c)
	switch {
	case c.fate == refused:
		c.fate = answer.means
	case f.statusOnly:
		c.hiddenUntil = -1
		s.ledger = s.ledgers.share(s.ledger.withoutLag(func(p place) bool { return p == c.place }))
	case f.status == 429:
		c.hiddenUntil = a.deadline - 1
	}
}

// lookUp asks the provider about the actor's target. A mistaken operator's lookup
// can fail, but does not mislead.
func (s *search) lookUp(a *actor, target *rules.Target, startedAt time.Duration) *finding {
	f, p := finding{target: target, source: op.FromLookup, startedAt: startedAt, duringSend: startedAt < a.deadline}, placeOf(target)
	if target.Forgotten {
		p = s.ledger.placeUnder(target.Reference)
	}
	number, is := s.ledger.find(p)
	shown := s.row != nil && (s.row.Status == op.StatusPending || s.row.Status == op.StatusCommitted)
	switch {
	case !s.policy.Finds(*target), s.fault("the lookup fails"):
	case !a.mistaken && number > 0 && s.now <= s.ledger.calls[number-1].hiddenUntil && s.fault("the lookup lags"),
		s.allows(misses) && shown && s.fault("the lookup misses a call that it has shown"):
		f.verdict = op.Absent
	case number > 0 || s.ledger.fenced(p):
		if f = f.report(number, is); target.Forgotten {
			f.handle, f.denied = p.handle, is == declined
		}
	default:
		f.verdict = op.Absent
	}
	return s.answer(f)
}

// placeUnder returns the place that a find by reference alone comes to: that of the
// call which went furthest, or else a closed one.
func (l *ledger) placeUnder(reference string) place {
	found, furthest := place{reference: reference}, duplicate
	for _, p := range &l.fences {
		if p.reference == reference {
			found = p
		}
	}
	for _, c := range &l.calls {
		if c.reference == reference && c.fate > furthest {
			found, furthest = c.place, c.fate
		}
	}
	return found
}

// fence closes a place to all that is not paid yet.
func (s *search) fence(target *rules.Target, startedAt time.Duration) *finding {
	f, p := finding{target: target, source: op.FromCancel, startedAt: startedAt}, placeOf(target)
	if s.fault("the cancel does not arrive") {
		return s.answer(f)
	}
	if number, is := s.ledger.find(p); is == paid || is == returned || is == reversed {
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
