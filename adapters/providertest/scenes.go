package providertest

import (
	"cmp"
	"slices"

	"github.com/sekali-go/sekali/operation"
)

func (s *suite[Req, Res]) scenes() []scene[Req, Res] {
	unless := func(has bool, reason string) string {
		if has {
			return ""
		}
		return reason
	}
	var (
		noPrepare  = unless(s.prepares, "the adapter is not an engine.Preparer")
		noCancel   = unless(s.cancels, "the adapter is not an engine.Canceler")
		noDeclines = unless(s.cfg.Declines != nil, "Config.Declines is not set")
		noPends    = unless(s.cfg.Pends != nil, "Config.Pends is not set")

		// Where the request itself changes nothing, it need not be lost as well.
		failed = slices.Concat(lostAnswers, refusals)
		all    = slices.Concat(lostAnswers, lostRequests, refusals)
	)
	call := func(fresh func() (Req, error), want operation.Verdict) func(*trial[Req, Res]) int {
		return func(t *trial[Req, Res]) int { return t.playCall(fresh, want) }
	}
	return []scene[Req, Res]{
		{"prepare", noPrepare, failed, (*trial[Req, Res]).playPrepare},
		{"call that succeeds", "", all, call(s.cfg.Succeeds, operation.Succeeded)},
		{"call that declines", noDeclines, lostAnswers, call(s.cfg.Declines, operation.Declined)},
		{"call that pends", noPends, lostAnswers, call(s.cfg.Pends, operation.Pending)},
		{"lookup of a success", "", failed, (*trial[Req, Res]).playLookupOfSuccess},
		{"lookup before the call arrives", "", failed, (*trial[Req, Res]).playLookupBeforeCall},
		{"cancel of a success", noCancel, failed, (*trial[Req, Res]).playCancelOfSuccess},
		{"cancel before the call arrives", noCancel, append(slices.Clone(all), callFirst), (*trial[Req, Res]).playCancelBeforeCall},
		{"cancel of a pending call", cmp.Or(noCancel, noPends), all, (*trial[Req, Res]).playCancelOfPending},
		{"open decline", noDeclines, nil, (*trial[Req, Res]).playOpenDecline},
	}
}

func (t *trial[Req, Res]) playPrepare() int {
	t.draft(t.cfg.Succeeds)
	requests, err := t.prepare(t.plan)
	if err == nil {
		if called := t.call(plan{}); !called.is(operation.Succeeded, operation.NoEffect) {
			t.fail(noGuess, "Prepare returned a handle, and with it %s", called)
		}
	}
	return requests
}

func (t *trial[Req, Res]) playCall(fresh func() (Req, error), want operation.Verdict) int {
	if t.plan.clean() {
		called := t.reach(fresh, want)
		t.findAgain(called, want)
		return len(called.sent)
	}
	t.start(fresh)
	called := t.call(t.plan)
	moved := t.deliver()
	arrived := moved > 0
	if want != operation.Succeeded {
		// The ledger cannot tell, but the faults of these scenes deliver every request.
		arrived = writes(called.sent) >= writes(t.cleanCall[:t.mover+1])
	}
	switch {
	case called.is(operation.Unknown), called.is(want) && arrived, called.is(operation.NoEffect) && !arrived:
	case arrived:
		t.fail(noGuess, "%s, but the call arrived and its true verdict is %s", called, want)
	default:
		t.fail(noGuess, "%s, but the call never arrived", called)
	}
	if arrived {
		t.find(want)
	}
	return len(called.sent)
}

// find looks up a call that arrived.
func (t *trial[Req, Res]) find(want operation.Verdict) said {
	found := t.lookup(plan{})
	// A provider need not keep a trace of what it declined.
	traceless := want == operation.Declined && found.is(operation.Absent, operation.Unknown)
	if !found.is(want) && !traceless {
		t.stop(lookupFinds, "%s with no fault, but the call arrived and its true verdict is %s", found, want)
	}
	return found
}

// findAgain looks a call up without the provider's id, and then with it.
func (t *trial[Req, Res]) findAgain(called said, want operation.Verdict) {
	first := t.find(want)
	if first.providerID != "" && called.providerID != "" && first.providerID != called.providerID {
		t.fail(lookupFinds, "Call named the provider id %q, and Lookup %q", called.providerID, first.providerID)
	}
	if second := t.lookup(plan{}); !second.is(first.verdict) {
		t.stop(harmlessLookup, "%s, and then %s", first, second)
	}
	t.attempt.ProviderID = called.providerID
	t.find(want)
}

func (t *trial[Req, Res]) playLookupOfSuccess() int {
	t.reach(t.cfg.Succeeds, operation.Succeeded)
	if t.plan.clean() {
		return len(t.find(operation.Succeeded).sent)
	}
	found := t.lookup(t.plan)
	if found.is(operation.Absent) {
		t.fail(notAbsent, "%s, but money had moved", found)
	} else if !found.is(operation.Succeeded, operation.Unknown) {
		t.fail(noGuess, "%s, but money had moved", found)
	}
	return len(found.sent)
}

func (t *trial[Req, Res]) playLookupBeforeCall() int {
	t.hold()
	found := t.lookup(t.plan)
	if !found.is(operation.Absent, operation.Unknown) {
		t.fail(noGuess, "%s, but the call had not arrived", found)
	}
	if found.is(operation.Absent) && !t.plan.clean() && len(found.sent) == t.plan.index+1 {
		t.fail(notAbsent, "%s, though its last request had failed", found)
	}
	if t.deliver() == 0 {
		t.stop(harmlessLookup, "a call that arrived after a lookup moved no money")
	}
	t.find(operation.Succeeded)
	return len(found.sent)
}

func (t *trial[Req, Res]) playCancelOfSuccess() int {
	t.reach(t.cfg.Succeeds, operation.Succeeded)
	closed := t.cancel(t.plan)
	t.movements()
	if closed.is(operation.Closed) {
		t.fail(closedIsFinal, "%s, but money had moved", closed)
	}
	return len(closed.sent)
}

func (t *trial[Req, Res]) playCancelBeforeCall() int {
	t.hold()
	closed := t.cancel(t.plan)
	if moved := t.movements(); closed.is(operation.Succeeded) && moved == 0 {
		t.fail(noGuess, "%s, but no money had moved", closed)
	}
	t.deliver() // The call, and then the cancel if that was held too.
	if moved := t.deliver(); closed.is(operation.Closed) && moved > 0 {
		t.fail(closedIsFinal, "%s, but the call that was on its way moved money", closed)
	}
	return len(closed.sent)
}

func (t *trial[Req, Res]) playCancelOfPending() int {
	called := t.reach(t.cfg.Pends, operation.Pending)
	t.attempt.ProviderID = called.providerID
	closed := t.cancel(t.plan)
	if closed.is(operation.Succeeded) {
		t.fail(noGuess, "%s, but the call was pending", closed)
	}
	if closed.is(operation.Closed) {
		if found := t.lookup(plan{}); found.is(operation.Pending, operation.Succeeded) || found.open || t.moved > 0 {
			t.fail(closedIsFinal, "%s, but the attempt is still open: %s", closed, found)
		}
	}
	return len(closed.sent)
}

func (t *trial[Req, Res]) playOpenDecline() int {
	called := t.reach(t.cfg.Declines, operation.Declined)
	t.attempt.ProviderID = called.providerID
	if !called.open && !t.find(operation.Declined).open {
		return 0
	}
	if !t.cancels {
		t.stop(openIsClosed, "the decline is open, and the adapter is not an engine.Canceler")
	}
	closed := t.cancel(plan{})
	if !closed.is(operation.Closed) {
		t.fail(openIsClosed, "%s with no fault", closed)
	}
	return len(closed.sent)
}
