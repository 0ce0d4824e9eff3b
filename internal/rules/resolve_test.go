package rules_test

import (
	"slices"
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

func TestResolveRefusesWhatIsIncompleteOrStale(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*rules.Resolve)
		want  error
	}{
		"no reason":             {func(e *rules.Resolve) { e.Reason = " " }, op.ErrInvalid},
		"no result":             {func(e *rules.Resolve) { e.Result = nil }, op.ErrInvalid},
		"an empty result":       {func(e *rules.Resolve) { e.Result = []byte{} }, op.ErrInvalid},
		"a broken result":       {func(e *rules.Resolve) { e.Result = []byte(`{"a"`) }, op.ErrInvalid},
		"cancelled with result": {func(e *rules.Resolve) { e.Status = op.StatusCancelled }, op.ErrInvalid},
		"an open status":        {func(e *rules.Resolve) { e.Status, e.Result = op.StatusQueued, nil }, op.ErrInvalid},
		"a bad provider id":     {func(e *rules.Resolve) { e.ProviderID = "a\nb" }, op.ErrInvalid},
		"an older version":      {func(e *rules.Resolve) { e.Version-- }, op.ErrRefused},
	} {
		t.Run(name, func(t *testing.T) {
			s := lost(t).after(timeout)
			e := s.resolution(op.StatusCommitted, op.Unknown)
			c.spoil(&e)
			s.refuses(e, c.want)
		})
	}
}

func TestResolveWaitsForTheDeadline(t *testing.T) {
	s := lost(t).after(timeout - instant)
	s.refuses(s.resolution(op.StatusDeclined, op.Absent), op.ErrRefused).after(instant).resolve(op.StatusDeclined, op.Absent)
}

func TestResolveCannotContradictTheLookup(t *testing.T) {
	all := []op.Status{op.StatusCommitted, op.StatusDeclined, op.StatusCancelled, op.StatusNoEffect}
	for found, allowed := range map[op.Verdict][]op.Status{
		op.Unknown: all, op.Absent: all, op.Pending: nil,
		op.Succeeded: {op.StatusCommitted},
		op.Declined:  {op.StatusDeclined, op.StatusCancelled},
	} {
		for _, status := range all {
			s := lost(t).after(timeout)
			if slices.Contains(allowed, status) {
				s.resolve(status, found).is(status).remembers("lookup: " + found.String()).remembers("resolved as " + string(status))
			} else {
				s.refuses(s.resolution(status, found), op.ErrRefused)
			}
		}
	}
}

func TestResolveReadsOurOwnCancelAsClosed(t *testing.T) {
	s := lost(t, closes).after(timeout).lookup(op.Absent)
	dead := s.Reference()
	s.refuses(s.resolution(op.StatusCommitted, op.Declined), op.ErrRefused).resolve(op.StatusNoEffect, op.Declined).start()
	equal(t, "the dead reference is used again", s.Reference() == dead, false)
}

func TestAKeyCannotPayOnTopOfAPaymentOfAnotherAmount(t *testing.T) {
	s := lost(t).after(timeout)
	e := s.resolution(op.StatusNoEffect, op.Succeeded)
	e.Lookup.Mismatch = "amount"
	s.refuses(e, op.ErrRefused)
	e.Status = op.StatusDeclined
	s.do(e).is(op.StatusDeclined)
}

func TestAnotherAmountIsNotCommittedUnseen(t *testing.T) {
	s := lost(t)
	s.now = s.Deadline
	found := s.finding(op.FromLookup, op.Succeeded)
	found.Mismatch = "amount"
	e := rules.Resolve{Resolution: op.Resolution{Version: s.Version, Status: op.StatusCommitted, Reason: "all were paid"}, Lookup: found}
	s.refuses(e, op.ErrRefused)
	e.Version = s.do(found).flagged(op.Conflict).Version
	s.do(e).is(op.StatusCommitted).result(`{"lookup":"succeeded"}`)
}

func TestOnlyAnOperatorClearsAConflict(t *testing.T) {
	s := started(t).call(op.Declined).lookup(op.Succeeded).flagged(op.Conflict)
	s.after(day).lookup(op.Declined).flagged(op.Conflict).answers(op.ErrDeclined).result(`{"call":"declined"}`)
	s.resolve(op.StatusCommitted, op.Succeeded).flagged("").answers(nil).result(`{"lookup":"succeeded"}`)
	equal(t, "expiry", s.ExpiresAt, s.now.Add(retention))
}

func TestAConflictBlocksNewAttempts(t *testing.T) {
	s := started(t).do(rules.Undecodable{})
	s.refuses(rules.Confirm{Owner: s.Owner}, op.ErrRefused).call(op.NoEffect).next(rules.ActionAnswer).answers(op.ErrUnresolved)
	s.refuses(s.attempt(), op.ErrRefused).refuses(rules.Submit{Request: request}, op.ErrRefused)
	s.after(timeout).resolve(op.StatusNoEffect, op.Unknown).start()
}

func TestConfirmingAnAnswerLeavesItAsItIs(t *testing.T) {
	s := started(t, hooked)
	f := s.finding(op.FromCall, op.Succeeded)
	f.ProviderID = "ch_1"
	s.do(f, rules.HookRan{Hook: op.HookSettled}).after(time.Hour).lookup(op.Declined).flagged(op.Conflict)
	e := s.resolution(op.StatusCommitted, op.Succeeded)
	e.Result, e.Lookup.ProviderID = nil, "ch_2"
	s.do(e).flagged("").result(string(f.Result))
	equal(t, "provider id", s.ProviderID, "ch_1")
	equal(t, "settled", s.SettledAt, epoch)
	equal(t, "hook", s.HookAt, never)
}

func TestAnOperatorsNoEffectKeepsTheReference(t *testing.T) {
	for found, step := range map[op.Verdict]rules.Action{op.Absent: rules.ActionCheckThenStart, op.Unknown: rules.ActionStart} {
		s := lost(t).after(timeout)
		reference := s.Reference()
		s.resolve(op.StatusNoEffect, found).next(step)
		equal(t, "rechecked", !s.CheckAt.IsZero(), found == op.Absent)
		equal(t, "reference", s.retry().Reference(), reference)
	}
}

func TestACallThatWasNeverMadeIsNotRechecked(t *testing.T) {
	s := submitted(t).resolve(op.StatusNoEffect, op.Absent).next(rules.ActionStart)
	equal(t, "check", s.CheckAt, never)
}

func TestARetryIsNotTakenForTheDeclineBeforeIt(t *testing.T) {
	for _, found := range []op.Verdict{op.Unknown, op.Absent} {
		s := started(t).call(op.Declined).after(timeout)
		declined := s.Reference()
		s.resolve(op.StatusNoEffect, found).start()
		equal(t, "the reference is kept", s.Reference() == declined, false)
	}

	// An operator's decline proves nothing, so the provider can still de-duplicate.
	s := lost(t).after(timeout).resolve(op.StatusDeclined, op.Unknown)
	reference := s.Reference()
	equal(t, "reference", s.resolve(op.StatusNoEffect, op.Unknown).start().Reference(), reference)
}

func TestAWordOnManyNeverChangesAFinalAnswer(t *testing.T) {
	paid := started(t).call(op.Succeeded).Record
	_, err := rules.AmongMany(paid, op.Resolution{Status: op.StatusNoEffect})
	matches(t, err, op.ErrRefused)
	word, err := rules.AmongMany(paid, op.Resolution{Status: op.StatusCommitted, Result: []byte("1")})
	matches(t, err, nil)
	equal(t, "result", len(word.Result), 0)
}
