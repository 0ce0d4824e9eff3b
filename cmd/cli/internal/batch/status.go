package batch

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"unique"

	"github.com/sekali-go/sekali/operation"
)

// lineStatus is what a run knows of a line.
type lineStatus uint8

const (
	notSent lineStatus = iota // A breaker or a limit held it back, or its turn never came.
	settled
	unknown
	inProgress
	pending
	noEffect
	conflict
	mismatch
	failed // An error that says nothing of the provider.
)

func (s lineStatus) String() string {
	return [...]string{"not-sent", "settled", "unknown", "in-progress", "pending", "no-effect", "conflict", "mismatch", "error"}[s]
}

// unresolved reports whether waiting may settle the line.
func (s lineStatus) unresolved() bool { return s == unknown || s == inProgress || s == pending }

func statusOf(r *operation.Record, err error) lineStatus {
	switch {
	case errors.Is(err, operation.ErrMismatch):
		return mismatch
	case r != nil && r.Status.Settled():
		return settled
	case errors.Is(err, operation.ErrUnreadable):
		return failed
	case r != nil && r.Review == operation.Conflict:
		return conflict
	case errors.Is(err, operation.ErrInProgress):
		return inProgress
	case errors.Is(err, operation.ErrPending):
		return pending
	case errors.Is(err, operation.ErrUnresolved):
		return unknown
	case r == nil && errors.Is(err, operation.ErrUnavailable):
		return notSent
	case errors.Is(err, operation.ErrNoEffect):
		return noEffect
	}
	return failed
}

// entry is a line that is not settled. It takes 32 bytes, since every line of a file
// may have one.
type entry struct {
	place
	reason unique.Handle[string]
	// retryAt is when a no-effect is tried again, in seconds from the run's start.
	retryAt  float32
	attempts int16
	status   lineStatus
	// stored says that the line's record has been seen.
	stored bool
}

const stoppedFirst = "the run stopped first"

func newEntry(at place) *entry {
	return &entry{place: at, reason: unique.Make(stoppedFirst)}
}

// reasonOf returns an error's text without the operation's kind and ID, so that
// lines can share it. If a failing lookup keeps the line open, it says that too.
func reasonOf(r *operation.Record, err error) unique.Handle[string] {
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	text := err.Error()
	for _, said := range []string{"unresolved: ", "outcome unknown: ", "no effect: "} { // The status says as much.
		text = strings.TrimPrefix(text, said)
	}
	text = operation.Printable(text)
	if why, failed := lookupFailure(r); failed {
		text += "; the last lookup failed: " + cmp.Or(why, "no reason given")
	}
	return unique.Make(text)
}

// lookupFailure reports whether the last lookup of an unresolved attempt learned
// nothing, and why. Only the history says so: a record's own reason is the call's.
func lookupFailure(r *operation.Record) (why string, failed bool) {
	if r == nil || r.Status.State() != operation.StateCallingExternal {
		return "", false
	}
	for _, entry := range slices.Backward(r.Notes.History) {
		if verdict, ok := strings.CutPrefix(entry.Event, string(operation.FromLookup)+": "); ok {
			return entry.Reason, entry.Attempt == r.Attempt && verdict == operation.Unknown.String()
		}
	}
	return "", false
}
