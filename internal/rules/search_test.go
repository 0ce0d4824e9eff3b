package rules_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

// place is a reference: so many generations back, after so many were retired.
type place struct{ back, retired int }

// calls is what the provider has. It has no trace of any other reference.
type calls map[place]rules.Finding

// search returns a finished search, and the references that it asked for.
func (s *story) search(provider calls) (search *rules.Search, asked []place) {
	s.t.Helper()
	places := map[string]place{}
	for back := range 4 {
		for retired := range 200 {
			if reference := s.ReferenceAt(s.Generation(s.CreatedAt)-int64(back), retired); back == 0 || s.Retention != op.Forever {
				places[reference] = place{back, retired}
			}
		}
	}
	search = rules.NewSearch(s.Record, s.now, &s.policy)
	for target, more := search.Next(); more; target, more = search.Next() {
		at := places[target.Reference]
		f, has := provider[at]
		if !has {
			f.Verdict = op.Absent
		} else if f.ProviderID == "" {
			f.ProviderID = fmt.Sprint("ch", at)
		}
		f.Target, f.Source, f.StartedAt, f.Result = target, op.FromLookup, s.now, []byte(`"found"`)
		search.Add(f)
		asked = append(asked, at)
	}
	return search, asked
}

func (s *story) searching(provider calls) *rules.Search {
	search, _ := s.search(provider)
	return search
}
func (s *story) finds(provider calls) *story { s.t.Helper(); return s.do(s.searching(provider)) }

func (s *story) asks(provider calls, want string) *story {
	s.t.Helper()
	_, asked := s.search(provider)
	equal(s.t, "references asked for", fmt.Sprint(asked), want)
	return s
}

// restored begins a recovery now, in which the newest record is as old as age.
func (s *story) restored(age time.Duration) *story {
	s.after(time.Second).policy.LooksFirst = true
	s.policy.Recovery = op.Recovery{Active: true, Since: s.now, Until: s.now.Add(day), Survived: s.now.Add(-age), TrustedSince: s.now}
	return s
}

// forgotten returns a key that a caller has claimed in a recovery.
func forgotten(t testingT, age time.Duration, options ...option) *story {
	t.Helper()
	return claimed(t, options...).restored(age).tick()
}

var (
	paid    = rules.Finding{Verdict: op.Succeeded}
	waiting = rules.Finding{Verdict: op.Pending, Handle: "pi_1"}
	refused = rules.Finding{Verdict: op.Declined}
	failing = calls{{0, 1}: {Verdict: op.Unknown}}
)

func TestInRecoveryNothingIsSentBeforeASearch(t *testing.T) {
	s := claimed(t).restored(0)
	s.refuses(s.attempt(), op.ErrUnresolved).tick().next(rules.ActionCheckThenStart)
	s.finds(failing).answers(op.ErrUnresolved).refuses(s.attempt(), op.ErrUnresolved)
	s.finds(nil).next(rules.ActionStart).start().call(op.NoEffect).next(rules.ActionStart)
	s.restored(0).next(rules.ActionCheckThenStart)

	s = forgotten(t, 0)
	s.policy.LooksFirst = false
	s.start()
	forgotten(t, 0, noAbsent).finds(failing).start()
}

func TestACallThatWeClosedAndThatStillShowsAsPendingKeepsItsHandle(t *testing.T) {
	s := started(t, prepares)
	s.do(rules.Prepared{Owner: s.Owner, Handle: "ours"}).call(op.Pending)
	s.do(s.finding(op.FromCancel, op.Closed)).is(op.StatusNoEffect).restored(0)
	s.finds(calls{{0, 0}: {Verdict: op.Pending}}).is(op.StatusPending)
	equal(t, "handle", s.Notes.Handle, "ours")
}

func TestASearchCoversTheGenerationsSinceTheNewestSurvivor(t *testing.T) {
	forgotten(t, instant).asks(nil, "[{0 0} {0 1}]")
	forgotten(t, retention/2).asks(nil, "[{0 0} {0 1} {1 0} {1 1}]")
	forgotten(t, 10000*day).asks(nil, "[{0 0} {0 1} {1 0} {1 1} {2 0} {2 1}]")
	forgotten(t, 10000*day, forever).asks(nil, "[{0 0} {0 1}]")
	submitted(t).after(day).restored(time.Hour).asks(nil, "[{0 0} {0 1}]")
}

func TestASearchGoesTwoMissesPastTheLastFind(t *testing.T) {
	forgotten(t, 0).asks(calls{{0, 1}: refused, {0, 3}: paid}, "[{0 0} {0 1} {0 2} {0 3} {0 4} {0 5}]")
	forgotten(t, 0).asks(calls{{0, 1}: {Verdict: op.Absent}}, "[{0 0} {0 1} {0 2} {0 3}]") // It was prepared, and has an id.

	same := rules.Finding{Verdict: op.Succeeded, ProviderID: "ch_1"}
	always := calls{{0, 0}: same, {0, 1}: same, {0, 2}: same, {0, 3}: same}
	forgotten(t, 0).asks(always, "[{0 0} {0 1} {0 2}]").finds(always).is(op.StatusCommitted).flagged("")
}

func TestARecoveryFindsACallBehindRefusalsThatLeftNoTrace(t *testing.T) {
	retires := func(s *story) { s.policy.RetiresUnseen, s.policy.MaxAttempts = true, 5 }
	forgotten(t, 0, retires).finds(calls{{0, 4}: paid}).is(op.StatusCommitted)
	forgotten(t, 0, retires).asks(nil, "[{0 0} {0 1} {0 2} {0 3} {0 4}]")
}

func TestAForgottenCallBecomesTheRecordsOwn(t *testing.T) {
	s := forgotten(t, retention, hooked)
	reference := s.ReferenceAt(s.Generation(s.CreatedAt)-1, 1)
	s.finds(calls{{0, 0}: refused, {1, 1}: paid}).is(op.StatusCommitted).flagged("").result(`"found"`)
	equal(t, "reference", s.Reference(), reference)
	equal(t, "hooks owed", s.Notes.HooksOwed, op.HookSettled)

	s = forgotten(t, 0).finds(calls{{0, 0}: waiting, {0, 1}: refused}).is(op.StatusPending)
	equal(t, "handle", s.Notes.Handle, "pi_1")
	s.reconcile(op.Succeeded).is(op.StatusCommitted)

	forgotten(t, 0).finds(calls{{0, 0}: refused}).is(op.StatusDeclined)
	forgotten(t, 0).finds(calls{{0, 0}: {Verdict: op.Succeeded, Mismatch: "amount"}}).is(op.StatusUnknown).because(op.CauseMismatch)
	forgotten(t, 0).finds(calls{{0, 0}: paid, {0, 1}: paid}).is(op.StatusCommitted).because(op.CauseDuplicate)
}

func TestAReferenceThatWasClosedIsPassedOver(t *testing.T) {
	s := forgotten(t, 0, closes).finds(calls{{0, 0}: refused, {0, 1}: refused}).start()
	equal(t, "retired", s.Notes.Retired, 2)
	forgotten(t, 0, closes).finds(calls{{0, 0}: {Verdict: op.Declined, Denied: true}}).is(op.StatusDeclined)
}

func TestASuccessFromTwoGenerationsBackIsAConflict(t *testing.T) {
	old := calls{{2, 0}: paid}
	s := forgotten(t, retention).finds(old).because(op.CauseEarlierUse).answers(op.ErrUnresolved)
	s.refuses(s.attempt(), op.ErrRefused).resolve(op.StatusNoEffect, op.Unknown).restored(2 * retention).finds(old).flagged("").start()
	forgotten(t, retention).finds(calls{{2, 0}: refused}).start()
}

func TestOldQueuedWorkAlwaysLooksFirst(t *testing.T) {
	restart := func(s *story) *story {
		s.policy.LooksFirst, s.policy.Recovery = true, op.Recovery{TrustedSince: s.after(time.Second).now}
		return s
	}
	s := restart(submitted(t)).inBackground(rules.ActionCheckThenStart).finds(failing)
	equal(t, "dispatch", s.DispatchAt, s.Notes.BackoffUntil)
	s.finds(calls{{0, 0}: paid}).is(op.StatusCommitted)
	restart(submitted(t)).finds(nil).inBackground(rules.ActionStart)
	restart(claimed(t)).do(rules.Submit{Request: request}).inBackground(rules.ActionStart)
	restart(started(t).call(op.NoEffect)).next(rules.ActionStart)

	// Its preparation seems abandoned, but went on after the backup.
	restart(submitted(t, prepares).start()).after(timeout).tick().finds(calls{{0, 0}: paid}).is(op.StatusCommitted).flagged("")
}

func TestWorkQueuedInARecoveryLooksFirstAfterItsEnd(t *testing.T) {
	s := claimed(t).restored(0).do(rules.Submit{Request: request}).after(day)
	s.policy.Recovery.Active = false
	s.inBackground(rules.ActionCheckThenStart)

	fresh := claimed(t).at(s.now)
	fresh.policy = s.policy
	fresh.start()
}

func TestACancelLooksFirst(t *testing.T) {
	for _, asked := range []func() *story{
		func() *story { return submitted(t).restored(0).do(rules.Cancel{}) },
		func() *story { return submitted(t, cancelAfter(time.Second)).restored(0).tick() },
		func() *story { return started(t).call(op.NoEffect).restored(0).do(rules.Cancel{}) },
		func() *story { return claimed(t, noRequest).restored(0).do(rules.Cancel{}) },
	} {
		s := asked().answersCancel(op.ErrUnresolved)
		equal(t, "due", rules.LookupDue(s.Record, s.now, &s.policy), true)
		s.finds(failing).answersCancel(op.ErrUnresolved).finds(nil).is(op.StatusCancelled)
		asked().finds(calls{{0, 1}: paid}).answersCancel(op.ErrCommitted)
	}
	claimed(t, noRequest).restored(0).do(rules.Cancel{}).finds(calls{{0, 0}: paid}).because(op.CauseNoRequest)
}

func TestAnOpenCallThatSurvivedMayHaveHadALaterAttempt(t *testing.T) {
	s := lost(t).restored(0).asks(nil, "[{0 0} {0 1} {0 2}]")
	equal(t, "attempt", s.finds(calls{{0, 0}: paid}).Attempt, 1)
	equal(t, "its own lookup follows", rules.LookupFollowsSearch(s.Record, s.now, &s.policy), true)
	lost(t).restored(0).finds(calls{{0, 0}: refused, {0, 1}: paid}).is(op.StatusCommitted).flagged("")

	s = lost(t, resends).restored(0)
	s.refuses(s.repeating(), op.ErrUnresolved)
}

func TestAbandonedPreparationsDoNotUseUpTheReferencesThatASearchTries(t *testing.T) {
	s := claimed(t, prepares)
	for range 3 {
		s.start().after(timeout).tick().is(op.StatusNoEffect)
	}
	equal(t, "retired", s.start().Notes.Retired, 0)
}

func TestALaterAttemptMayHaveKeptTheReferenceUnderAnotherHandle(t *testing.T) {
	sent := func() *story {
		s := started(t, prepares)
		return s.do(rules.Prepared{Owner: s.Owner, Handle: "pi_1"}).call(op.Unknown).restored(0)
	}
	equal(t, "attempt", sent().finds(calls{{0, 0}: waiting}).Attempt, 1)
	s := sent().finds(calls{{0, 0}: {Verdict: op.Succeeded, Handle: "pi_2"}}).is(op.StatusCommitted).flagged("")
	equal(t, "handle", s.Notes.Handle, "pi_2")

	s = sent().lookup(op.Pending).finds(calls{{0, 0}: {Verdict: op.Pending, Handle: "stand-in"}})
	equal(t, "attempt and handle of a call that was shown", fmt.Sprint(s.Attempt, s.Notes.Handle), "1pi_1")
}

func TestAnOwnersAnswerBringsBackTheHandleThatARestoreLost(t *testing.T) {
	for verdict, want := range map[op.Verdict]op.Status{op.Succeeded: op.StatusCommitted, op.Pending: op.StatusPending, op.Unknown: op.StatusUnknown} {
		for _, wait := range []time.Duration{0, timeout} {
			s := started(t, prepares)
			backup := s.Record
			answer := s.do(rules.Prepared{Owner: s.Owner, Handle: "pi_1"}).finding(op.FromCall, verdict)
			s.Record = backup
			equal(t, "handle", s.restored(0).after(wait).do(answer).is(want).flagged("").Notes.Handle, "pi_1")
		}
	}
}

func TestAVerdictOnAForgottenAttemptDoesNotEndOneWithItsNumber(t *testing.T) {
	s := submitted(t, closes)
	backup := s.Record
	closed := s.start().after(timeout).lookup(op.Absent).finding(op.FromCancel, op.Closed)
	s.Record = backup
	s.restored(0).finds(calls{{0, 0}: refused}).start().call(op.Pending).do(closed).is(op.StatusPending)
}

func TestADeclineThatTheCustomerCanStillPayIsNeverPassedOver(t *testing.T) {
	open := rules.Finding{Verdict: op.Declined, Open: true}
	forgotten(t, retention, closes).finds(calls{{2, 0}: open}).because(op.CauseEarlierUse)
	s := forgotten(t, 0, closes).finds(calls{{0, 0}: open, {0, 1}: {Verdict: op.Declined, Denied: true}}).is(op.StatusUnknown)
	equal(t, "closing", s.Notes.Closing, true)
}

func TestInRecoveryALookupThatCannotSayAbsentStillHasToAnswer(t *testing.T) {
	down := calls{{0, 0}: {Verdict: op.Unknown, HTTPStatus: 503}}
	s := forgotten(t, 0, noAbsent).finds(down)
	s.refuses(s.attempt(), op.ErrUnresolved).finds(calls{{0, 0}: {Verdict: op.Unknown, HTTPStatus: 404}}).start()

	s = submitted(t, noAbsent) // A restart is no sign of a loss.
	s.policy.LooksFirst, s.policy.Recovery = true, op.Recovery{TrustedSince: s.after(time.Second).now}
	s.finds(down).start()
}

func TestACancelThatRevealsARestoreLooksFirst(t *testing.T) {
	stored := func() *story {
		s := claimed(t, noRequest)
		s.policy.LooksFirst = true
		return s.do(rules.Cancel{}).answersCancel(op.ErrUnresolved)
	}
	stored().do(rules.Cancel{}).is(op.StatusCancelled)
	stored().reconcile(op.Absent).is(op.StatusCancelled)
	stored().restored(0).do(rules.Cancel{}).answersCancel(op.ErrUnresolved).finds(calls{{0, 0}: paid}).answersCancel(op.ErrCommitted)
}

func TestAnOperatorCannotCloseAKeyThatWasPaidAndForgotten(t *testing.T) {
	s := submitted(t).restored(0)
	e := s.resolution(op.StatusCancelled, op.Absent)
	e.Search, e.WithoutLookup = s.searching(calls{{0, 0}: paid}), false
	s.refuses(e, op.ErrRefused)
	e.Search = s.searching(failing)
	s.refuses(e, op.ErrLookupFailed)
	e.Search = s.searching(nil)
	s.do(e)
}

func TestAClaimWhoseCallerLeftEndsOnceItIsSearched(t *testing.T) {
	s := forgotten(t, 0)
	equal(t, "check", s.CheckAt, s.now.Add(timeout))
	s.after(timeout).finds(failing).tick().is(op.StatusQueued).finds(nil).reconcile(op.Absent).is(op.StatusNoEffect)
}

func TestAnAttemptThatRevealsARestoreIsTakenBack(t *testing.T) {
	s := started(t).restored(0)
	equal(t, "must look", rules.MustLookFirst(s.Record, &s.policy), true)
	s.do(rules.Withdraw{Owner: s.Owner}).answers(op.ErrUnresolved).finds(calls{{0, 0}: paid}).is(op.StatusCommitted)
}

func TestARecordKeepsTheFormOfReferenceThatItWasSentWith(t *testing.T) {
	for form, want := range map[op.ReferenceForm]string{op.ReferenceUUID: "e4305c32-488d-4ded-bcc7-99859e267c49", op.ReferenceShort: "4QYFYMSIRWG63PGHTGCZ4JT4JE"} {
		s := submitted(t)
		s.policy.ReferenceForm = form
		s.start().policy.ReferenceForm = ""
		equal(t, "reference", s.call(op.Unknown).Reference(), want)
		prefix, err := op.ParseReference(want)
		matches(t, err, nil)
		equal(t, "prefix", prefix, op.IDPrefix(s.ID[:]))
	}
}
