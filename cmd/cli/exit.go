package cli

import (
	"cmp"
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
       a conflict among many checks; a difference in an audit;
       or "reconcile --once" ran out of time
    4  no such operation
    5  refused: the operation does not allow that change
  130  interrupted`

var errInterrupted error = exitError{errors.New("interrupted"), exitInterrupted}

// exitError is an error with an exit code of its own.
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

func badInput(err error) error { return exitError{err, exitBadInput} }

// exitCodes has the codes that are not a plain failure.
var exitCodes = map[operation.Code]int{
	operation.CodeInProgress: exitUnsettled,
	operation.CodePending:    exitUnsettled,
	operation.CodeUnresolved: exitUnsettled,
	operation.CodeInvalid:    exitBadInput,
	operation.CodeNotFound:   exitNotFound,
	operation.CodeRefused:    exitRefused,
	operation.CodeCommitted:  exitRefused,
	operation.CodeRedacted:   exitRefused,
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	return cmp.Or(exitCodes[operation.CodeOf(err)], exitFailure)
}
