package rules_test

import (
	"testing"

	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

func TestARefusalThatWaitsForALookupStillKeepsItsReference(t *testing.T) {
	s := started(t)
	first := s.Reference()
	refused := func(keep bool) {
		t.Helper()
		s.hears(op.FromCall, op.NoEffect, func(f *rules.Finding) { f.HTTPStatus, f.StatusOnly, f.KeepReference = 414, true, keep })
		s.is(op.StatusUnknown).lookup(op.Absent).is(op.StatusNoEffect).start()
	}
	for refusals := 1; refusals <= 3; refusals++ {
		refused(true)
		equal(t, "reference", s.Reference(), first)
		equal(t, "refusals", s.Notes.Refusals, refusals)
	}
	refused(false)
	equal(t, "the reference is the first", s.Reference() == first, false)
}
