package operation_test

import (
	"testing"

	op "github.com/sekali-go/sekali/operation"
)

func TestAHintOfAnEarlierAttemptLooksThatCallUp(t *testing.T) {
	s := started(t)
	hint := op.Hint{Reference: s.Reference(), Handle: "pi_1"}
	s.call(op.NoEffect).start().call(op.Succeeded).do(hint).do(hint)
	equal(t, "rechecks", len(s.Notes.Rechecks), 1)

	target, _ := s.after(instant).LookupTarget(s.now)
	equal(t, "target", target, op.Target{Reference: hint.Reference, Handle: "pi_1"})
	s.do(op.Finding{Target: target, Source: op.FromLookup, Verdict: op.Succeeded, StartedAt: s.now})
	s.is(op.StatusCommitted).flagged(op.Conflict)
	equal(t, "rechecks", len(s.Notes.Rechecks), 0)
}
