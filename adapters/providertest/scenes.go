package providertest

import (
	"cmp"
	"slices"

	"github.com/sekali-go/sekali/engine"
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
		noFinish   = unless(s.cfg.Finish != nil, "Config.Finish is not set")
		noRequest  = unless(len(s.cleanCall) > 0, "the call makes no request")
		noRejects  = unless(s.cfg.Rejects != nil, "Config.Rejects is not set")
		noReverse  = unless(s.cfg.Reverse != nil, "Config.Reverse is not set")
		noRepeats  = unless(s.cfg.ResendWithin != 0, "Config.ResendWithin is not set")
		noAdvance  = unless(s.cfg.Advance != nil, "Config.Advance is not set")
		noFinder   = unless(s.finds, "the adapter is not an engine.Finder")
		noLookup   = unless(s.traits.Lookup != engine.LookupNever, "the adapter has no lookup")
		noneEarly  = unless(s.traits.Lookup == engine.LookupByReference, "the adapter has no lookup by reference")

		// Where the request itself changes nothing, it need not be lost as well.
		failed = slices.Concat(lostAnswers, refusals)
		all    = slices.Concat(lostAnswers, lostRequests, refusals)
	)
	// ofCall leaves out a fault that is this provider's own way to accept a call.
	ofCall := func(faults []fault) []fault {
		return slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return f.bare && noRequest == "" && s.cleanCall[s.mover].bare })
	}
	call := func(fresh func() (Req, error), want operation.Verdict) func(*trial[Req, Res]) int {
		return func(t *trial[Req, Res]) int { return t.playCall(fresh, want) }
	}
	return []scene[Req, Res]{
		{"prepare", noPrepare, failed, (*trial[Req, Res]).playPrepare},
		{"call that succeeds", "", ofCall(all), call(s.cfg.Succeeds, operation.Succeeded)},
		{"call that declines", noDeclines, lostAnswers, call(s.cfg.Declines, operation.Declined)},
		{"call that pends", noPends, lostAnswers, call(s.cfg.Pends, operation.Pending)},
		{"call that is rejected", noRejects, ofCall(lostAnswers), call(s.cfg.Rejects, operation.Rejected)},
		{"lookup of a success", noLookup, failed, (*trial[Req, Res]).playLookupOfSuccess},
		{"lookup before the call arrives", cmp.Or(noneEarly, noRequest), failed, (*trial[Req, Res]).playLookupBeforeCall},
		{"lookup of a reversal", cmp.Or(noLookup, noReverse), nil, (*trial[Req, Res]).playLookupOfReversal},
		{"find of a success", noFinder, failed, (*trial[Req, Res]).playFindOfSuccess},
		{"find of an unused reference", noFinder, nil, (*trial[Req, Res]).playFindOfUnused},
		{"repeat after a lost answer", noRepeats, nil, (*trial[Req, Res]).playRepeatAfterLostAnswer},
		{"repeat of a pending call", cmp.Or(noRepeats, noPends), nil, (*trial[Req, Res]).playRepeatOfPending},
		{"repeat before the call arrives", noRepeats, nil, (*trial[Req, Res]).playRepeatBeforeCall},
		{"repeat after a 500", noRepeats, nil, (*trial[Req, Res]).playRepeatAfterServerError},
		{"repeat near the end of the window", cmp.Or(noRepeats, noAdvance), nil, (*trial[Req, Res]).playLateRepeat},
		{"cancel of a success", noCancel, failed, (*trial[Req, Res]).playCancelOfSuccess},
		{"cancel before the call arrives", cmp.Or(noCancel, noRequest), append(slices.Clone(all), callFirst), (*trial[Req, Res]).playCancelBeforeCall},
		{"cancel of a pending call", cmp.Or(noCancel, noPends), all, (*trial[Req, Res]).playCancelOfPending},
		{"cancel of an unfinished call", cmp.Or(noCancel, noFinish), append(slices.Clone(all), callFirst), (*trial[Req, Res]).playCancelOfUnfinished},
		{"open decline", noDeclines, nil, (*trial[Req, Res]).playOpenDecline},
	}
}

func (t *trial[Req, Res]) playPrepare() int {
	t.draft(t.cfg.Succeeds)
	requests, err := t.prepare(t.plan)
	if err == nil {
		if called := t.call(plan{}); !t.isTrue(called, operation.Succeeded) && !called.is(operation.NoEffect) {
			t.fail(noGuess, "Prepare returned a handle, and with it %s", called)
		}
	}
	return requests
}

func (t *trial[Req, Res]) playCall(fresh func() (Req, error), want operation.Verdict) int {
	if t.plan.clean() {
		called := t.reach(fresh, want)
		if t.canLookUp() {
			t.findAgain(called, want)
		}
		return len(called.sent)
	}
	t.start(fresh)
	called := t.call(t.plan)
	arrived := t.deliver() > 0
	if want != operation.Succeeded || t.cfg.Finish != nil {
		arrived = t.reachedProvider(called) // The ledger cannot tell.
	}
	switch {
	case called.is(operation.Unknown), t.isTrue(called, want) && arrived, called.is(operation.NoEffect) && !arrived, t.waitsSincePrepare(called):
	case called.is(operation.Pending) && arrived && want == operation.Succeeded && t.plan.index > t.mover:
		// The call was accepted, and the fault spoiled only the question of how it ended.
	case arrived:
		t.fail(noGuess, "%s, but the call arrived and its true verdict is %s", called, want)
	default:
		t.fail(noGuess, "%s, but the call never arrived", called)
	}
	if t.followID(called); arrived && t.canLookUp() {
		t.find(want)
	}
	return len(called.sent)
}

// reachedProvider reports whether a spoiled call got as far as the request that
// makes the payment, and whether that was delivered.
func (t *trial[Req, Res]) reachedProvider(called said) bool {
	dropped := t.plan.delivery == never && t.plan.index == t.mover
	return !dropped && len(called.sent) > t.mover
}

// find looks up a call that arrived.
func (t *trial[Req, Res]) find(want operation.Verdict) said {
	found := t.lookup(plan{})
	if t.finish(found, want) {
		found = t.lookup(plan{})
	}
	// A provider need not keep a trace of what it refused, and a lookup cannot say rejected.
	refused := want == operation.Declined || want == operation.Rejected
	if !found.is(want) && (!refused || !found.is(operation.Declined, operation.Absent, operation.Unknown)) {
		t.stop(lookupFinds, "%s with no fault, but the call arrived and its true verdict is %s", found, want)
	}
	return found
}

// findAgain looks a call up without the provider's id, and then with it.
func (t *trial[Req, Res]) findAgain(called said, want operation.Verdict) {
	first := t.find(want)
	// The payment that a customer makes on a page may have another id than the page.
	if first.providerID != "" && called.providerID != "" && first.providerID != called.providerID && !t.awaitsFinish(called, want) {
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
	return t.checkNotMissed(t.lookup(t.plan))
}

// checkNotMissed judges a spoiled lookup of a success, and returns the number of its requests.
func (t *trial[Req, Res]) checkNotMissed(found said) int {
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
	if !found.is(operation.Absent, operation.Unknown) && !t.waitsSincePrepare(found) {
		t.fail(noGuess, "%s, but the call had not arrived", found)
	}
	if found.is(operation.Absent) && !t.plan.clean() && len(found.sent) == t.plan.index+1 {
		t.fail(notAbsent, "%s, though its last request had failed", found)
	}
	if t.proceed() == 0 {
		t.stop(harmlessLookup, "a call that arrived after a lookup moved no money")
	}
	t.find(operation.Succeeded)
	return len(found.sent)
}

func (t *trial[Req, Res]) playLookupOfReversal() int {
	t.reach(t.cfg.Succeeds, operation.Succeeded)
	t.find(operation.Succeeded)
	t.need("Config.Reverse", t.cfg.Reverse(t.attempt))
	t.moved = 0 // A ledger may count money that came back as none.
	if found := t.lookup(plan{}); !found.is(operation.Reversed) {
		t.fail(reversalShows, "%s, but the money had moved and come back", found)
	}
	return 0
}

func (t *trial[Req, Res]) playFindOfSuccess() int {
	t.reach(t.cfg.Succeeds, operation.Succeeded)
	found := t.findByReference(t.plan)
	if !t.plan.clean() {
		return t.checkNotMissed(found)
	}
	if !found.is(operation.Succeeded) {
		t.stop(finderFinds, "%s with no fault, but money had moved", found)
	}
	// Later steps have only what the find named.
	t.attempt.Handle, t.attempt.ProviderID = found.handle, found.providerID
	if t.canLookUp() {
		if again := t.lookup(plan{}); !again.is(operation.Succeeded) {
			t.fail(finderFinds, "%s with the handle and the id that FindByReference named", again)
		}
	}
	return len(found.sent)
}

func (t *trial[Req, Res]) playFindOfUnused() int {
	t.reach(t.cfg.Succeeds, operation.Succeeded) // Another's payment, which must not be taken for this one.
	t.draft(t.cfg.Succeeds)
	if found := t.findByReference(plan{}); !found.is(operation.Absent, operation.Unknown) {
		t.fail(noGuess, "%s, but nothing was sent under the reference", found)
	}
	return 0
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
	return t.cancelInTime()
}

func (t *trial[Req, Res]) playCancelOfUnfinished() int {
	t.start(t.cfg.Succeeds)
	t.attempt.ProviderID = t.call(plan{}).providerID
	return t.cancelInTime()
}

// cancelInTime cancels an attempt that can still take effect, and then lets it try.
func (t *trial[Req, Res]) cancelInTime() int {
	closed := t.cancel(t.plan)
	if moved := t.movements(); closed.is(operation.Succeeded) && moved == 0 {
		t.fail(noGuess, "%s, but no money had moved", closed)
	}
	t.proceed() // The call, and then the cancel if that was held too.
	if moved := t.proceed(); closed.is(operation.Closed) && moved > 0 {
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
	if closed.is(operation.Closed) && t.canLookUp() {
		if found := t.lookup(plan{}); found.is(operation.Pending, operation.Succeeded) || found.open || t.moved > 0 {
			t.fail(closedIsFinal, "%s, but the attempt is still open: %s", closed, found)
		}
	}
	return len(closed.sent)
}

func (t *trial[Req, Res]) playOpenDecline() int {
	called := t.reach(t.cfg.Declines, operation.Declined)
	t.attempt.ProviderID = called.providerID
	if !called.open && (!t.canLookUp() || !t.find(operation.Declined).open) {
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
