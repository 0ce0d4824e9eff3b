package telemetry

import (
	"context"
	"errors"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// answers name the errors that are answers. One that matches another comes before it.
var answers = []struct {
	err     error
	outcome string
}{
	{operation.ErrRedacted, "redacted"},
	{operation.ErrUnreadable, "unreadable"},
	{operation.ErrInProgress, "in-progress"},
	{operation.ErrPending, "pending"},
	{operation.ErrUnresolved, "unresolved"},
	{operation.ErrDeclined, "declined"},
	{operation.ErrCancelled, "cancelled"},
	{operation.ErrMismatch, "mismatch"},
	{operation.ErrSubjectTaken, "subject-taken"},
	{operation.ErrInvalid, "invalid"},
	{operation.ErrUnavailable, "unavailable"},
	{operation.ErrNoEffect, "no-effect"},
}

// outcomeOf names an answer by a word from a fixed list.
func outcomeOf(ctx context.Context, r engine.Request) string {
	switch {
	case r.Err == nil && r.Method == "submit":
		return "stored"
	case r.Err == nil:
		return "committed"
	case !r.Recorded && (ctx.Err() != nil && errors.Is(r.Err, ctx.Err()) || errors.Is(r.Err, engine.ErrClosed)):
		return "abandoned"
	}
	for _, answer := range answers {
		// With no record behind it, unresolved is how a failing store is reported.
		if errors.Is(r.Err, answer.err) && (r.Recorded || answer.outcome != "unresolved") {
			return answer.outcome
		}
	}
	return "error"
}
