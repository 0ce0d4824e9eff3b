package enginetest_test

import (
	"testing"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

var attempt = engine.Attempt[payment]{Key: key, Reference: "r1"}

func lookUp(t *testing.T, p *enginetest.Provider[payment, receipt]) operation.Verdict {
	t.Helper()
	outcome, err := p.Lookup(t.Context(), attempt)
	if err != nil {
		t.Fatal(err)
	}
	return outcome.Verdict
}

func TestEachStepAnswersAndIsFoundAsDocumented(t *testing.T) {
	for step, want := range map[enginetest.Step]struct{ call, lookup, delivered operation.Verdict }{
		enginetest.Succeed:     {operation.Succeeded, operation.Succeeded, operation.Succeeded},
		enginetest.Decline:     {operation.Declined, operation.Declined, operation.Declined},
		enginetest.Pend:        {operation.Pending, operation.Pending, operation.Pending},
		enginetest.Refuse:      {operation.NoEffect, operation.Absent, operation.Absent},
		enginetest.LoseAnswer:  {operation.Unknown, operation.Succeeded, operation.Succeeded},
		enginetest.LoseRequest: {operation.Unknown, operation.Absent, operation.Absent},
		enginetest.Reject:      {operation.Rejected, operation.Absent, operation.Absent},
		enginetest.Delay:       {operation.Unknown, operation.Absent, operation.Succeeded},
	} {
		p := &enginetest.Provider[payment, receipt]{}
		p.Script(step)
		outcome, err := p.Call(t.Context(), attempt)
		if outcome.Verdict != want.call || (err != nil) != (want.call == operation.Unknown) {
			t.Errorf("step %d: the call says %s, %v", step, outcome.Verdict, err)
		}
		before := lookUp(t, p)
		p.Deliver()
		if after := lookUp(t, p); before != want.lookup || after != want.delivered || p.Lookups() != 2 {
			t.Errorf("step %d: %d lookups say %s and then %s", step, p.Lookups(), before, after)
		}
	}
}

func TestLedgerShowsACallThatWasSentTwice(t *testing.T) {
	p := &enginetest.Provider[payment, receipt]{}
	for range 2 {
		if _, err := p.Call(t.Context(), attempt); err != nil {
			t.Fatal(err)
		}
	}
	if len(p.Ledger()) != 2 || p.Effects() != 2 {
		t.Errorf("ledger = %+v", p.Ledger())
	}
}

func TestAProviderThatDeduplicatesTakesEffectOnceWhicheverCallArrivesFirst(t *testing.T) {
	for _, first := range []enginetest.Step{enginetest.LoseAnswer, enginetest.LoseRequest, enginetest.Delay} {
		p := &enginetest.Provider[payment, receipt]{Deduplicate: true}
		p.Script(first)
		_, _ = p.Call(t.Context(), attempt)
		outcome, err := p.WithoutLookup().Call(t.Context(), attempt)
		if p.Deliver(); err != nil || outcome.Verdict != operation.Succeeded || len(p.Ledger()) != 2 || p.Effects() != 1 {
			t.Errorf("step %d: the repeat says %s, %v; ledger = %+v", first, outcome.Verdict, err, p.Ledger())
		}
	}
}

func TestCancelClosesAllButASuccess(t *testing.T) {
	for step, effects := range map[enginetest.Step]int{enginetest.LoseAnswer: 1, enginetest.Pend: 0, enginetest.Delay: 0} {
		p := &enginetest.Provider[payment, receipt]{}
		p.Script(step)
		_, _ = p.Call(t.Context(), attempt)
		canceler, _ := p.WithCancel().(engine.Canceler[payment, receipt])
		outcome, err := canceler.Cancel(t.Context(), attempt)
		p.Deliver()
		if closed := outcome.Verdict == operation.Closed; err != nil || closed != (effects == 0) || p.Effects() != effects {
			t.Errorf("step %d: Cancel says %s, %v, with %d effects", step, outcome.Verdict, err, p.Effects())
		}
	}
}
