package rules_test

import (
	"testing"

	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

func TestAHintOfAnEarlierAttemptLooksThatCallUp(t *testing.T) {
	s := started(t)
	hint := rules.Hint{Reference: s.Reference(), Handle: "pi_1"}
	s.call(op.NoEffect).start().call(op.Succeeded).do(hint).do(hint)
	equal(t, "rechecks", len(s.Notes.Rechecks), 1)

	target, _ := rules.LookupTarget(s.after(instant).Record, s.now)
	equal(t, "target", target, rules.Target{Reference: hint.Reference, Handle: "pi_1", Closed: true})
	s.do(rules.Finding{Target: target, Source: op.FromLookup, Verdict: op.Succeeded, StartedAt: s.now})
	s.is(op.StatusCommitted).flagged(op.Conflict)
	equal(t, "rechecks", len(s.Notes.Rechecks), 0)
}
