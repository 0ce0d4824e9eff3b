package interleave_test

import (
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

// The steps here follow do.go, dispatch.go, submit.go, start.go and attempt.go in package engine.

func (s *search) claim(a *actor) {
	switch {
	case a.role == dispatcher || !s.insert(event{kind: start, owner: s.tokens + 1, request: a.request()}):
		s.lostClaim(a)
	case s.row.Attempt == 0:
		a.finish()
		s.decide(a, s.row)
	default:
		a.repeats = false
		s.started(a)
	}
}

func (s *search) decide(a *actor, r *row) {
	checked, found := a.checked, a.found
	if a.finish(); r == nil || r.Expired(s.clock()) {
		a.step = claiming
		return
	}
	if !s.admits(r, a.request()) {
		s.tell("gets a mismatch")
		return
	}
	s.witnessAdmission(r, a.request())
	switch action := rules.Next(r.Record, s.clock(), s.policy); {
	case action == rules.ActionAnswer, checked && !action.Sends():
	case !action.Sends():
		s.check(a, r, false)
	default:
		s.goOn(a, r, action, checked, found)
	}
}

func (s *search) dispatch(a *actor, r *row) {
	checked, found := a.checked, a.found
	a.finish()
	if action := rules.NextInBackground(r.Record, s.clock(), s.policy); action.Sends() {
		s.goOn(a, r, action, checked, found)
	} else if action == rules.ActionAdvance {
		a.born, a.step = r.born, advancing
	}
}

// goOn takes an action that ends in a send to its next step.
func (s *search) goOn(a *actor, r *row, action rules.Action, checked bool, found *finding) {
	if action.ChecksFirst() && !checked {
		a.checked = true
		s.check(a, r, true)
		return
	}
	a.seen, a.current, a.found, a.repeats, a.step = r, r == s.row, found, action.Repeats(), starting
}

func (s *search) submit() {
	if e := (event{kind: submit}); !s.insert(e) && s.admits(s.row, usualRequest) {
		s.write(e)
	}
}

func (s *search) start(a *actor, now time.Duration) {
	e := event{kind: start, owner: s.tokens + 1, request: a.request(), found: a.found, background: a.role == dispatcher}
	if a.repeats {
		e.kind = repeat
	}
	seen, next := a.seen, s.apply(a.seen, now, e)
	switch {
	case next == nil && (e.background || rules.Next(seen.Record, epoch.Add(now), s.policy).Sends()):
		s.tell("may not send")
		a.finish()
	case next == nil:
		a.finish()
		s.decide(a, seen)
	case a.current:
		s.tell("writes its send")
		s.store(next, e, now)
		s.started(a)
	default:
		s.lostClaim(a)
	}
}

func (s *search) started(a *actor) {
	s.tokens++
	*a = actor{role: a.role, runs: a.runs, owner: s.tokens, repeats: a.repeats}
	if s.fault("the acknowledgement is lost") {
		a.step = claiming
		return
	}
	s.won(a)
}

func (s *search) lostClaim(a *actor) {
	s.tell("reads the record")
	r, owner, repeats := s.row, a.owner, a.repeats
	a.finish()
	switch {
	case r != nil && owner != 0 && r.Owner == op.Token(owner):
		a.owner, a.repeats, a.born, a.target, a.step = owner, repeats, r.born, r.target, confirming
	case a.role != dispatcher:
		s.decide(a, r)
	}
}

// won follows the acknowledgement of commit 1, which may have shown a restore.
func (s *search) won(a *actor) {
	if a.own(s.row); !a.repeats && rules.MustLookFirst(s.row.Record, s.policy) {
		a.step = withdrawing
	}
}

func (a *actor) own(r *row) {
	a.born, a.target, a.deadline, a.step = r.born, r.target, r.Deadline.Sub(epoch), sending
	if r.Status == op.StatusPreparing {
		a.prepares, a.step = true, preparing
	}
}

func (s *search) withdraw(a *actor, now time.Duration) {
	s.tell("takes its attempt back")
	outcome := s.update(a, now, event{kind: withdraw, owner: a.owner})
	if a.finish(); outcome == written && a.role != dispatcher {
		s.decide(a, s.row)
	}
}

func (s *search) keepAttempt(a *actor, now time.Duration, kind eventKind) {
	switch outcome := s.update(a, now, event{kind: kind, owner: a.owner}); {
	case outcome == unacknowledged:
	case outcome != written:
		s.giveUp(a)
	case kind == confirm:
		s.won(a)
	default:
		a.own(s.row)
	}
}

func (s *search) giveUp(a *actor) {
	s.tell("will not send")
	target := *a.target
	if a.prepares {
		target.Handle = "" // The engine names the attempt as it began.
	}
	notSent := finding{target: s.targets.share(target), source: op.FromCall, verdict: op.NoEffect, unsent: true, repeat: a.repeats, keepReference: true}
	*a = actor{role: a.role, runs: a.runs, born: a.born, called: s.findings.share(notSent), step: recordingCall}
}

func (s *search) send(a *actor) {
	if s.now >= a.deadline || s.fault("the caller leaves") {
		s.giveUp(a)
		return
	}
	s.tell("sends")
	s.witnessSend(a)
	target := a.target
	*a = actor{role: a.role, runs: a.runs, born: a.born, called: s.call(a), step: recordingCall}
	if a.called.real().NeedsLookup() && s.policy.Finds(*target) {
		a.target, a.step = target, asking
	}
}
