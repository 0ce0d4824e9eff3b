package rules_test

import (
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

// repeating returns a repeat that follows a lookup which found nothing.
func (s *story) repeating() rules.Repeat {
	found := s.finding(op.FromLookup, op.Absent)
	s.tokens++
	return rules.Repeat{Owner: s.tokens, After: &found}
}

func (s *story) repeat() *story { s.t.Helper(); return s.do(s.repeating()).is(op.StatusInFlight) }

// repeatSays is the answer to the latest repeat.
func (s *story) repeatSays(v op.Verdict, code int) *story {
	s.t.Helper()
	return s.hears(op.FromCall, v, func(f *rules.Finding) { f.Repeat, f.HTTPStatus, f.StatusOnly = true, code, code != 0 })
}

func (s *story) inBackground(want rules.Action) *story {
	s.t.Helper()
	equal(s.t, "a dispatcher's action", rules.NextInBackground(s.Record, s.now, &s.policy), want)
	return s
}

var retry = rules.Retry{Reason: "the outage is over"}

func TestARepeatIsTheSameAttemptUnderTheSameReference(t *testing.T) {
	s := lost(t, resends, noLookup).next(rules.ActionRepeat).inBackground(rules.ActionAnswer).flagged("")
	before := *s.Record
	s.after(time.Second).do(rules.Repeat{Owner: 9}).is(op.StatusInFlight).next(rules.ActionAnswer)
	equal(t, "reference", s.Reference(), before.Reference())
	equal(t, "attempt", s.Attempt, 1)
	equal(t, "deadline", s.Deadline, s.now.Add(timeout))
	s.repeatSays(op.Succeeded, 0).is(op.StatusCommitted)
}

func TestWithoutTheSettingNothingIsRepeated(t *testing.T) {
	for _, s := range []*story{lost(t), lost(t, noLookup).because(op.CauseNoLookup)} {
		s.refuses(s.repeating(), op.ErrRefused).refuses(retry, op.ErrRefused)
		// Nor once it is turned on, since the time of that send was not stored.
		resends(s)
		s.refuses(s.repeating(), op.ErrRefused).refuses(retry, op.ErrRefused)
	}
	s := lost(t, resends)
	s.policy.ResendWithin = 0
	s.refuses(s.repeating(), op.ErrRefused)
}

func TestARepeatFollowsTheLastSendAndALookupThatSaysAbsent(t *testing.T) {
	s := started(t, resends)
	s.refuses(s.repeating(), op.ErrRefused).after(timeout).next(rules.ActionCheckThenRepeat)
	for _, spoil := range []func(*rules.Repeat){
		func(e *rules.Repeat) { e.After = nil },
		func(e *rules.Repeat) { e.After.Verdict = op.Unknown },
		func(e *rules.Repeat) { e.After.DuringSend = true },
		func(e *rules.Repeat) { e.After.Target.Owner++ },
	} {
		e := s.repeating()
		spoil(&e)
		s.refuses(e, op.ErrUnresolved)
	}
	s.repeat()

	s = lost(t, resends, noAbsent)
	e := s.repeating()
	e.After.Verdict, e.After.HTTPStatus = op.Unknown, 503
	s.refuses(e, op.ErrUnresolved)
	e.After.HTTPStatus = 404
	s.do(e)
}

func TestWhatBarsARepeatBarsAnOperatorsToo(t *testing.T) {
	for name, bar := range map[string]func(*story){
		"a cancel":              func(s *story) { s.call(op.Unknown).do(rules.Cancel{}) },
		"a conflict":            func(s *story) { s.call(op.Unknown).do(rules.Undecodable{}) },
		"the provider has it":   func(s *story) { s.lookup(op.Pending).call(op.Unknown) },
		"its id is known":       func(s *story) { s.hears(op.FromCall, op.Unknown, func(f *rules.Finding) { f.ProviderID = "ch_1" }) },
		"a refusal is held":     func(s *story) { s.status(400, op.NoEffect) },
		"it is being closed":    func(s *story) { closes(s); s.after(timeout).lookup(op.Absent) },
		"another destination":   func(s *story) { s.call(op.Unknown).policy.Destination = "elsewhere" },
		"the window's end":      func(s *story) { s.call(op.Unknown).after(day/2 - timeout + instant) },
		"the notes were erased": func(s *story) { s.call(op.Unknown).Notes.Repeat = op.Repeat{} },
	} {
		t.Run(name, func(t *testing.T) {
			s := started(t, resends)
			bar(s)
			s.is(op.StatusUnknown).refuses(s.repeating(), op.ErrRefused).refuses(retry, op.ErrRefused)
		})
	}
}

func TestTheWindowCountsFromTheFirstSend(t *testing.T) {
	s := submitted(t, resends).after(day).start().call(op.Unknown).after(day/2-timeout).repeat().repeatSays(op.Unknown, 0).after(time.Minute)
	s.refuses(s.repeating(), op.ErrRefused)

	s = presumed(t, resends).after(day / 2).retry().call(op.Unknown)
	s.refuses(s.repeating(), op.ErrRefused)

	lost(t, func(s *story) { s.policy.ResendWithin = op.Forever }).after(1000 * day).repeat()
}

func TestAnUnknownCallIsFlaggedWhileThereIsTimeToRepeatIt(t *testing.T) {
	s := lost(t, noLookup, func(s *story) { s.policy.ResendWithin = 10 * time.Minute }).flagged("")
	s.reconcile(op.Unknown).because(op.CauseNoRepeat).after(time.Minute).do(retry)
	lost(t, resends).after(time.Hour).tick().because(op.CauseNoRepeat)
}

func TestRepeatsBackOffAndAreBounded(t *testing.T) {
	s := lost(t, resends, noLookup)
	for range s.policy.MaxAttempts {
		s.repeat().repeatSays(op.Unknown, 0).next(rules.ActionAnswer).at(s.Notes.Repeat.NotBefore)
	}
	s.next(rules.ActionAnswer).do(retry).repeat()

	asked := func(f *rules.Finding) { f.HTTPStatus, f.RetryAfter = 429, time.Minute }
	started(t, resends, noLookup).hears(op.FromCall, op.Unknown, asked).next(rules.ActionAnswer).after(time.Minute).next(rules.ActionRepeat)
}

func TestAfterA500OnlyAnOperatorRepeats(t *testing.T) {
	s := started(t, resends, noLookup).status(500, op.Unknown).next(rules.ActionAnswer).because(op.CauseNoRepeat)
	s.do(retry).repeat().repeatSays(op.Unknown, 0).after(time.Hour).next(rules.ActionAnswer)
	for _, gateway := range []int{502, 503, 504} {
		started(t, resends, noLookup).status(gateway, op.Unknown).next(rules.ActionRepeat)
	}
}

func TestOnceARepeatIsWrittenNoRefusalEndsTheAttempt(t *testing.T) {
	for _, v := range []op.Verdict{op.NoEffect, op.Rejected, op.Declined} {
		s := started(t, resends)
		first := s.finding(op.FromCall, v)
		first.StatusOnly = v == op.Declined
		s.after(timeout).repeat().do(first).is(op.StatusInFlight)
		s.Notes.Repeat = op.Repeat{} // As the first release would write it.
		s.repeatSays(v, 401).do(first).after(day).lookup(op.Absent).is(op.StatusUnknown).lookup(op.Succeeded).do(first).flagged("")
	}
	lost(t, resends).repeat().repeatSays(op.Unknown, 429).after(day).lookup(op.Absent).is(op.StatusUnknown)
	lost(t, resends).repeat().repeatSays(op.Declined, 0).is(op.StatusDeclined)
}

func TestAFirstSendThatWakesLateSettlesTheRepeatedCall(t *testing.T) {
	s := started(t, resends)
	first, unclear := s.finding(op.FromCall, op.Succeeded), s.finding(op.FromCall, op.Unknown)
	s.after(timeout).repeat().do(unclear).is(op.StatusInFlight).do(first).is(op.StatusCommitted).repeatSays(op.Succeeded, 0).flagged("")
}

func TestADispatcherRepeatsOnceForEachWordOfAnOperator(t *testing.T) {
	s := submitted(t, resends).start().call(op.Unknown).inBackground(rules.ActionAnswer)
	background := func() rules.Repeat { e := s.repeating(); e.Background = true; return e }
	s.refuses(background(), op.ErrRefused).refuses(rules.Retry{}, op.ErrInvalid).refuses(rules.Retry{Version: 99, Reason: "x"}, op.ErrChanged)
	equal(t, "dispatch", s.do(retry).inBackground(rules.ActionCheckThenRepeat).DispatchAt, s.now)
	equal(t, "dispatch after a failed lookup", s.lookup(op.Unknown).DispatchAt, s.Notes.BackoffUntil)
	s.do(background()).repeatSays(op.Unknown, 0).after(time.Hour).refuses(background(), op.ErrRefused)
	equal(t, "dispatch", s.DispatchAt, never)

	s.do(retry).after(day).inBackground(rules.ActionAdvance)
	equal(t, "dispatch after the window", s.tick().DispatchAt, never)
}

func TestARetryQueuesACallThatHadNoEffect(t *testing.T) {
	started(t).call(op.NoEffect).do(retry).is(op.StatusQueued).inBackground(rules.ActionStart).remembers("retry asked")
	presumed(t).do(retry).inBackground(rules.ActionCheckThenStart).retry().call(op.NoEffect).is(op.StatusNoEffect)
	presumed(t).do(rules.Cancel{}).refuses(retry, op.ErrRefused)
}

func TestASubmittedCallThatIsProvedClosedIsQueuedAgain(t *testing.T) {
	closed := func(s *story) *story { return s.after(timeout).lookup(op.Absent).close(op.Closed) }
	closed(submitted(t, closes).start()).is(op.StatusQueued).inBackground(rules.ActionStart)
	closed(started(t, closes).do(rules.Submit{Request: request})).is(op.StatusQueued)
	closed(started(t, closes)).is(op.StatusNoEffect)
	closed(submitted(t, closes).start().status(503, op.Unknown)).is(op.StatusNoEffect)
	closed(submitted(t, closes).start().do(rules.Cancel{})).is(op.StatusCancelled)

	old := submitted(t, closes).start()
	old.Notes.RequeueIfClosed = false // As the first release wrote it.
	closed(old).is(op.StatusNoEffect)
}

func TestOnceItsIDIsKnownACallIsFollowed(t *testing.T) {
	follows := func(s *story) { s.policy.NoLookup, s.policy.Follows = true, true }
	equal(t, "check", lost(t, follows).because(op.CauseNoLookup).do(rules.Hint{}).CheckAt, never)
	started(t, follows).hears(op.FromCall, op.Pending, func(f *rules.Finding) { f.ProviderID = "ch_1" }).reconcile(op.Succeeded).is(op.StatusCommitted)
}
