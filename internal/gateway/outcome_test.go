package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func TestAReversalReachesTheClientAndItsReplayKeepsItsBytes(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{})
	paid := f.post("k").want(200, "committed").wantHeader("Sekali-Reversed", "")
	f.provider.Finish(key("k"), operation.Reversed)
	f.postTo("/webhooks/charge", "", paid.text("reference"), "Signature", "good").want(200, "")
	f.Drain()

	if replay := f.post("k").want(200, "committed").wantHeader("Sekali-Reversed", "true"); replay.body != paid.body {
		t.Errorf("the replay is %s, and the first answer was %s", replay.body, paid.body)
	}
	if read := f.get(paid.path()).want(200, "committed"); read.text("reversed_at") == "" || read.text("reversal_reason") != "the money came back" {
		t.Errorf("a GET gives %s", read.body)
	}
	f.wantCalls(1)

	// This client never saw the success, so its first final answer has the header.
	f.provider.Script(enginetest.Pend)
	pending := f.post("late").want(202, "pending")
	f.provider.Finish(key("late"), operation.Reversed)
	must(f.Engine.Check(t.Context(), must(operation.ParseID(pending.text("id")))))
	f.post("late").want(200, "committed").wantHeader("Sekali-Reversed", "true")
}

func withoutCancel(p engine.Provider[payment, payment]) engine.Caller[payment, payment] { return p }

func TestAPostRepeatsAnUnknownCallAndAGetNeverDoes(t *testing.T) {
	t.Parallel()
	for _, prefer := range []string{"", "wait=60", "respond-async"} {
		f := newFixture(t, setup{charge: kind{ResendWithin: 24 * time.Hour}, wrapProvider: withoutCancel})
		f.provider.Deduplicate = true
		f.provider.Script(enginetest.Delay)
		lost := f.post("k").want(202, "unknown")
		f.Advance(2 * testTimeout)
		f.Drain()
		f.get(lost.path()).want(200, "unknown")
		f.wantCalls(1)

		f.post("k", "Prefer", prefer)
		eventually(t, func() bool { return f.status("k") == operation.StatusCommitted })
		f.provider.Deliver()
		if read := f.get(lost.path()); read.json["repeats"] != 1.0 || read.text("reference") != lost.text("reference") || f.provider.Effects() != 1 {
			t.Errorf("with Prefer %q, %d effects and %s", prefer, f.provider.Effects(), read.body)
		}
		f.wantCalls(2)
	}
}

// picky rejects a request with a note while it prepares.
type picky struct {
	engine.Provider[payment, payment]
}

func (picky) Prepare(_ context.Context, a engine.Attempt[payment]) (string, error) {
	if a.Request.Note != "" {
		return "", fmt.Errorf("%w: no such card", operation.ErrInvalid)
	}
	return "handle", nil
}

func TestAClientLearnsWhyNothingWasPaid(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{wrapProvider: func(p engine.Provider[payment, payment]) engine.Caller[payment, payment] { return picky{p} }})
	f.provider.Script(enginetest.Refuse)
	reject := func() answer { return f.postTo("/v1/charge", "bad", `{"note":"x"}`).want(402, "declined") }
	refused, rejected := f.post("k").want(503, "no-effect"), reject()
	if refused.text("reason") != "refused" || !strings.Contains(rejected.text("reason"), "no such card") || reject().body != rejected.body {
		t.Errorf("got %s and %s", refused.body, rejected.body)
	}
}

func TestInRecoveryAKeyThatCannotBeLookedUpAsksForAnotherPost(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{})
	must(f.Engine.Recover(t.Context(), 0))
	f.provider.FailLookups(errors.New("down"))
	f.post("k").want(503, "unavailable")
	f.wantCalls(0)
	f.provider.FailLookups(nil)
	f.Advance(time.Minute)
	f.post("k").want(200, "committed")
	f.wantCalls(1)
}

func TestEveryFormOfReferenceReadsOnlyTheClientsOwnOperation(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{})
	r := *must(f.charge.Do(t.Context(), key("k"), payment{Amount: 5})).Record
	for _, r.ReferenceForm = range []operation.ReferenceForm{"", operation.ReferenceUUID, operation.ReferenceShort} {
		f.get("/v1/operations/"+r.Reference()).want(200, "committed")
		f.get("/v1/operations/"+r.Reference(), as(rivalToken)...).want(404, "not-found")
	}
}
