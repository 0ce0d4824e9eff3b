package rules_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

func TestWhatASecondCallerDoesAndHears(t *testing.T) {
	for _, c := range []struct {
		situation string
		step      rules.Action
		answer    error
	}{
		{"queued", rules.ActionStart, op.ErrUnresolved},
		{"preparing", rules.ActionAnswer, op.ErrInProgress},
		{"in-flight", rules.ActionAnswer, op.ErrInProgress},
		{"unknown", rules.ActionCheckThenRepeat, op.ErrUnresolved},
		{"pending", rules.ActionCheck, op.ErrPending},
		{"committed", rules.ActionAnswer, nil},
		{"declined", rules.ActionAnswer, op.ErrDeclined},
		{"cancelled", rules.ActionAnswer, op.ErrCancelled},
		{"no-effect", rules.ActionStart, op.ErrNoEffect},
		{"presumed", rules.ActionCheckThenStart, op.ErrNoEffect},
	} {
		t.Run(c.situation, func(t *testing.T) {
			s := situation(t, c.situation).next(c.step).answers(c.answer)
			equal(t, "matches ErrUnresolved", errors.Is(rules.Answer(s.Record, s.now), op.ErrUnresolved), s.Status.Unresolved())
		})
	}
}

func TestACallerLooksUpOnlyWhenACheckIsDue(t *testing.T) {
	lost(t).lookup(op.Unknown).next(rules.ActionAnswer).after(time.Second).next(rules.ActionCheck)
}

func TestAPassedDeadlinePermitsALookupAndNeverASend(t *testing.T) {
	s := started(t).after(timeout).next(rules.ActionCheck).answers(op.ErrUnresolved)
	s.refuses(s.attempt(), op.ErrRefused).refuses(rules.Confirm{Owner: s.Owner}, op.ErrRefused)
}

func TestACallerDoesNotRetryWhatAgeHasCancelled(t *testing.T) {
	started(t, cancelAfter(time.Hour)).call(op.NoEffect).after(time.Hour).
		next(rules.ActionAdvance).tick().next(rules.ActionAnswer).answers(op.ErrCancelled)
	presumed(t, cancelAfter(time.Hour)).at(epoch.Add(time.Hour)).
		next(rules.ActionAdvance).tick().next(rules.ActionAnswer).answers(op.ErrUnresolved)
}

func TestRetryableIsFalseOnlyWhenAskingAgainChangesNothing(t *testing.T) {
	equal(t, "nil", op.Retryable(nil), false)
	for _, err := range []error{
		op.ErrDeclined, op.ErrCancelled, op.ErrCommitted, op.ErrMismatch,
		op.ErrSubjectTaken, op.ErrInvalid, op.ErrNotFound, op.ErrRefused,
	} {
		equal(t, err.Error(), op.Retryable(fmt.Errorf("charge: %w", err)), false)
		equal(t, "unresolved and "+err.Error(), op.Retryable(errors.Join(err, op.ErrUnresolved)), true)
	}
	for _, err := range []error{
		op.ErrUnresolved, op.ErrInProgress, op.ErrPending, op.ErrNoEffect, op.ErrUnavailable,
		context.Canceled, errors.New("connection reset"),
	} {
		equal(t, err.Error(), op.Retryable(err), true)
	}
}
