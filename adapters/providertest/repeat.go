package providertest

import (
	"net/http"
	"time"

	"github.com/sekali-go/sekali/operation"
)

// foreverChecked is how far the clock is moved to check a window that never ends.
const foreverChecked = 366 * 24 * time.Hour

// repeat sends the attempt again from a new adapter, as another process would.
func (t *trial[Req, Res]) repeat() said {
	t.restart()
	repeated := t.call(plan{})
	t.checkDeduplicated()
	return repeated
}

func (t *trial[Req, Res]) checkDeduplicated() {
	moved, err := t.cfg.Movements(t.attempt)
	t.need("Config.Movements", err)
	if moved > 1 {
		t.stop(deduplicated, "money moved %d times under one reference", moved)
	}
}

// repeatOf repeats a call that has arrived, and checks that its verdict can then be learned.
func (t *trial[Req, Res]) repeatOf(want operation.Verdict) said {
	repeated := t.repeat()
	// An engine takes no refusal by status code from a repeat.
	unclear := repeated.is(operation.Unknown) || repeated.statusOnly
	if !unclear && !t.isTrue(repeated, want) {
		t.stop(noGuess, "repeated, %s, but the first call's true verdict is %s", repeated, want)
	}
	if t.followID(repeated); t.canLookUp() {
		t.find(want)
	} else if !repeated.is(want) {
		t.fail(repeatTells, "repeated, %s, and no lookup can follow that; the true verdict is %s", repeated, want)
	}
	return repeated
}

func (t *trial[Req, Res]) playRepeatAfterLostAnswer() int {
	t.spoil(answerLost)
	t.repeatOf(operation.Succeeded)
	t.repeatOf(operation.Succeeded)
	return 0
}

func (t *trial[Req, Res]) playRepeatOfPending() int {
	first := t.reach(t.cfg.Pends, operation.Pending)
	// No money has moved, so only the ids can show a second payment.
	if second := t.repeatOf(operation.Pending); first.providerID != "" && second.providerID != "" && second.providerID != first.providerID {
		t.fail(deduplicated, "the call made %q, and its repeat %q", first.providerID, second.providerID)
	}
	return 0
}

func (t *trial[Req, Res]) playRepeatBeforeCall() int {
	t.hold()
	repeated := t.repeat()
	if t.finish(repeated, operation.Succeeded); !t.isTrue(repeated, operation.Succeeded) || t.movements() != 1 {
		t.stop(clearAnswer, "%s as the first copy to arrive, and money moved %d times", repeated, t.moved)
	}
	t.need("delivering a held request", t.proxy.deliver())
	t.checkDeduplicated()
	return 0
}

// Some providers store no failures, so an engine needs the status to leave this repeat to an operator.
func (t *trial[Req, Res]) playRepeatAfterServerError() int {
	if called := t.spoil(serverError); called.httpStatus != http.StatusInternalServerError {
		t.fail(statusIsGiven, "the answer was a 500, and HTTPStatus is %d", called.httpStatus)
	}
	t.repeatOf(operation.Succeeded)
	return 0
}

func (t *trial[Req, Res]) playLateRepeat() int {
	t.spoil(answerLost)
	if window := t.cfg.ResendWithin; window == operation.Forever {
		t.cfg.Advance(foreverChecked)
	} else {
		t.cfg.Advance(window - window/20) // Real time passes too.
	}
	t.repeatOf(operation.Succeeded)
	return 0
}
