package cli

import (
	"errors"

	"github.com/sekali-go/sekali/operation"
)

const (
	exitOK          = 0
	exitFailure     = 1
	exitBadInput    = 2
	exitUnsettled   = 3
	exitNotFound    = 4
	exitRefused     = 5
	exitInterrupted = 130
)

const exitCodeHelp = `Exit codes:
    0  done
    1  something failed, such as the database, or it needs "sekali migrate"
    2  the command line, the config or the input is wrong; nothing was sent
    3  not settled: some lines of a run, or the operation that was cancelled;
       or "reconcile --once" ran out of time
    4  no such operation
    5  refused: the operation does not allow that change
  130  interrupted`

var errInterrupted = errors.New("interrupted")

// exitError is an error with an exit code of its own.
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

func badInput(err error) error { return exitError{err, exitBadInput} }

func exitCode(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	switch {
	case errors.Is(err, operation.ErrUnresolved):
		return exitUnsettled
	case errors.Is(err, operation.ErrInvalid):
		return exitBadInput
	case errors.Is(err, operation.ErrNotFound):
		return exitNotFound
	case errors.Is(err, operation.ErrRefused), errors.Is(err, operation.ErrCommitted):
		return exitRefused
	case errors.Is(err, errInterrupted):
		return exitInterrupted
	}
	return exitFailure
}
