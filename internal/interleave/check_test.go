package interleave_test

import (
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

// The steps here follow check.go, cancel.go and operator.go in package engine.

func (s *search) check(a *actor, r *row, always bool) {
	*a = actor{role: a.role, runs: a.runs, checked: a.checked, born: r.born, step: advancing}
	current := s.apply(r, s.now, event{})
	target, called := rules.LookupTarget(current.Record, s.clock())
	switch {
	case !always && !rules.LookupDue(current.Record, s.clock(), s.policy):
	case rules.MustLookFirst(current.Record, s.policy) && !current.InProgress(s.clock()):
		a.seen, a.step = r, searching
	case called:
		if a.target, a.step = s.targets.share(target), asking; r.InProgress(s.clock()) {
			a.deadline = r.Deadline.Sub(epoch)
		}
	}
}

func (s *search) ask(a *actor, now time.Duration) {
	switch a.found, a.deadline = s.lookUp(a, a.target, now), 0; {
	case a.called != nil:
		a.step = recordingCall
	case a.role == operator:
		a.step = resolving
	default:
		a.step = recordingLookup
	}
}

func (s *search) record(a *actor, now time.Duration) {
	e := event{called: a.called, found: a.found, looked: a.looked}
	if a.step == recordingClose {
		e.found = a.closed
	}
	s.tell("writes what it knows")
	switch outcome := s.update(a, now, e); {
	case outcome == unacknowledged:
	case outcome != written, a.role == operator:
		a.finish()
	case a.step == recordingCall && s.row.Notes.HeldDecline != "" && (s.row.Notes.HeldDecline == op.FromCancel || a.found == nil):
		s.check(a, s.row, true)
	case a.step == recordingSearch && rules.LookupFollowsSearch(s.row.Record, s.clock(), s.policy):
		a.looked, a.target, a.step = nil, s.row.target, asking
	case a.step == recordingLookup && rules.CloseDue(s.row.Record, a.found.real(), s.policy):
		if a.target, a.step = s.row.target, closing; !a.checked {
			a.found = nil
		}
	case a.checked && a.role == dispatcher:
		s.dispatch(a, s.row)
	case a.checked:
		s.decide(a, s.row)
	case a.role == canceller:
		s.answerCancel(a)
	case a.role == retrier:
		*a = actor{role: a.role, runs: a.runs, born: a.born, step: retrying}
	default:
		a.finish()
	}
}

func (s *search) cancel(a *actor) {
	if s.insert(event{kind: cancel, request: noRequest}); s.row.Status.Settled() {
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
	case s.row.Status.State() == op.StateCallingExternal && !s.row.InProgress(s.clock()),
		s.row.Status.State() != op.StateCallingExternal && rules.MustLookFirst(s.row.Record, s.policy):
		s.check(a, s.row, true)
	default:
		s.answerCancel(a)
	}
}

func (s *search) answerCancel(a *actor) {
	if a.finish(); rules.CancelAnswer(s.row.Record, s.clock()) == nil {
		s.tell("is told that no money moved")
		s.cancelled = true
	}
}

func (s *search) review(a *actor) bool {
	r := s.row
	a.word, a.born, a.current, a.step = uint8(s.choose(len(words))), r.born, true, resolving
	word := words[a.word]
	a.mistaken = word != op.StatusCommitted && s.ledger.mayPay(s.use)
	if _, is := s.ledger.find(placeOf(r.target)); word == op.StatusNoEffect {
		unseen := is == declined && (r.Status != op.StatusDeclined || r.Result == nil)
		a.mistaken = a.mistaken || unseen || is == returned || is == reversed
	}
	if word == op.StatusCommitted && !s.ledger.has(s.use, paid, reversed) || s.ledger.has(s.use, onItsWay, open) ||
		a.mistaken && (!s.policy.Finds(*r.target) || r.Notes.Cause == op.CauseEarlierUse) {
		return false // No lookup could show that the operator is wrong.
	}
	if _, called := rules.LookupTarget(r.Record, s.clock()); called {
		a.target, a.step = r.target, asking
	}
	if rules.MustLookFirst(r.Record, s.policy) {
		a.seen, a.step = r, searching
	}
	s.tell("reads the record, and wants it", string(word))
	return s.apply(r, s.now, event{kind: resolve, word: a.word}) != nil
}

// resolve gives the second word, for a lookup that failed, only if the first is true.
func (s *search) resolve(a *actor, now time.Duration) {
	s.tell("resolves")
	e := event{kind: resolve, word: a.word, outdated: !a.current, withoutLookup: !a.mistaken, found: a.found, looked: a.looked}
	switch outcome := s.update(a, now, e); {
	case outcome == unacknowledged:
	case outcome == notAllowed && (a.found != nil || a.looked != nil):
		a.step = recordingLookup
	default:
		a.finish()
	}
}

func (s *search) retry(a *actor, now time.Duration) {
	s.tell("asks for a retry")
	if s.update(a, now, event{kind: retry}) != unacknowledged {
		a.finish()
	}
}
