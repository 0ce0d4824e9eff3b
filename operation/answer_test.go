package operation_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	op "github.com/sekali-go/sekali/operation"
)

func TestWhatASecondCallerDoesAndHears(t *testing.T) {
	for _, c := range []struct {
		situation string
		step      op.Step
		answer    error
	}{
		{"queued", op.StepStart, op.ErrUnresolved},
		{"preparing", op.StepAnswer, op.ErrInProgress},
		{"in-flight", op.StepAnswer, op.ErrInProgress},
		{"unknown", op.StepCheck, op.ErrUnresolved},
		{"pending", op.StepCheck, op.ErrPending},
		{"committed", op.StepAnswer, nil},
		{"declined", op.StepAnswer, op.ErrDeclined},
		{"cancelled", op.StepAnswer, op.ErrCancelled},
		{"no-effect", op.StepStart, op.ErrNoEffect},
		{"presumed", op.StepCheckThenStart, op.ErrNoEffect},
	} {
		t.Run(c.situation, func(t *testing.T) {
			s := situation(t, c.situation).next(c.step).answers(c.answer)
			equal(t, "matches ErrUnresolved", errors.Is(s.Answer(s.now), op.ErrUnresolved), s.Status.Unresolved())
		})
	}
}

func TestACallerLooksUpOnlyWhenACheckIsDue(t *testing.T) {
	lost(t).lookup(op.Unknown).next(op.StepAnswer).after(time.Second).next(op.StepCheck)
}

func TestAPassedDeadlinePermitsALookupAndNeverASend(t *testing.T) {
	s := started(t).after(timeout).next(op.StepCheck).answers(op.ErrUnresolved)
	s.refuses(s.attempt(), op.ErrRefused).refuses(op.Confirm{Owner: s.Owner}, op.ErrRefused)
}

func TestACallerDoesNotRetryWhatAgeHasCancelled(t *testing.T) {
	started(t, cancelAfter(time.Hour)).call(op.NoEffect).after(time.Hour).
		next(op.StepAdvance).tick().next(op.StepAnswer).answers(op.ErrCancelled)
	presumed(t, cancelAfter(time.Hour)).at(epoch.Add(time.Hour)).
		next(op.StepAdvance).tick().next(op.StepAnswer).answers(op.ErrUnresolved)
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
