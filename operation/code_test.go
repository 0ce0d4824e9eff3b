package operation_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/sekali-go/sekali/operation"
)

func TestAnErrorThatMatchesSeveralHasTheCodeToActOn(t *testing.T) {
	for err, want := range map[error]operation.Code{
		nil:                      "",
		io.EOF:                   operation.CodeOther,
		operation.ErrInProgress:  operation.CodeInProgress,
		operation.ErrPending:     operation.CodePending,
		operation.ErrUnavailable: operation.CodeUnavailable,

		fmt.Errorf("charge: %w", operation.ErrNoEffect):               operation.CodeNoEffect,
		errors.Join(operation.ErrCommitted, operation.ErrRedacted):    operation.CodeRedacted,
		errors.Join(operation.ErrUnresolved, operation.ErrUnreadable): operation.CodeUnreadable,
		errors.Join(operation.ErrRefused, operation.ErrUnresolved):    operation.CodeUnresolved,
		errors.Join(operation.ErrInvalid, operation.ErrDeclined):      operation.CodeDeclined,
		errors.Join(operation.ErrNoEffect, operation.ErrInvalid):      operation.CodeInvalid,
	} {
		if got := operation.CodeOf(err); got != want {
			t.Errorf("CodeOf(%q) = %q, want %q", err, got, want)
		}
	}
}
