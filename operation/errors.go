package operation

import (
	"errors"
	"fmt"
)

// Errors that leave the outcome open. Ask again with the same key, never with
// a new one.
var (
	// ErrUnresolved means that the call may have taken effect, or still may.
	ErrUnresolved = errors.New("unresolved")
	// ErrInProgress means that another caller is at work on the key. It also
	// matches ErrUnresolved.
	ErrInProgress = fmt.Errorf("%w: in progress", ErrUnresolved)
	// ErrPending means that the provider holds the call and has not finished.
	// It also matches ErrUnresolved.
	ErrPending = fmt.Errorf("%w: pending at the provider", ErrUnresolved)
)

// Errors after which the same key may try again.
var (
	// ErrNoEffect means that the call did not take effect.
	ErrNoEffect = errors.New("no effect")
	// ErrUnavailable means that a breaker or a limit refused the call, and that
	// nothing was stored or sent. It also matches ErrNoEffect.
	ErrUnavailable = fmt.Errorf("%w: provider unavailable", ErrNoEffect)
)

// ErrUnreadable means that the operation exists, but that this process cannot
// decrypt it, or that its row is damaged. It says nothing of the outcome: ask again
// with the same key, once the cause that the error names is mended.
var ErrUnreadable = errors.New("unreadable")

// Errors that asking again does not change.
var (
	// ErrRedacted means that the key's request and result have been erased. An
	// answer with it also matches ErrCommitted, ErrDeclined or ErrCancelled.
	ErrRedacted = errors.New("redacted")
	// ErrDeclined means that the provider refused the call for good.
	ErrDeclined = errors.New("declined")
	// ErrCancelled means that the operation was cancelled and took no effect.
	ErrCancelled = errors.New("cancelled")
	// ErrCommitted means that the operation took effect, and so cannot be cancelled
	// or, if it is redacted, replayed.
	ErrCommitted = errors.New("already committed")
	// ErrMismatch means that the key was used before with another request.
	ErrMismatch = errors.New("the key was used with another request")
	// ErrSubjectTaken means that another exclusive operation holds the subject.
	ErrSubjectTaken = errors.New("subject taken")
	// ErrInvalid means that the input was refused, with nothing stored or sent.
	ErrInvalid = errors.New("invalid")
	// ErrNotFound means that there is no such operation, or that it has expired.
	ErrNotFound = errors.New("no such operation")
	// ErrRefused means that the record does not allow the change that was asked.
	ErrRefused = errors.New("refused")
	// ErrChanged means that the record is no longer at the version that an operator
	// named. It also matches ErrRefused.
	ErrChanged = fmt.Errorf("%w: the operation has changed", ErrRefused)
	// ErrLookupFailed means that an operation was not resolved as unpaid, because
	// the provider could not be asked first. It also matches ErrRefused. See
	// [Resolution.WithoutLookup].
	ErrLookupFailed = fmt.Errorf("%w: the lookup got no answer", ErrRefused)
)

// Retryable reports whether asking again can change the answer, as it can after
// a store's error or a cancelled context. Ask with the same key, never with a
// new one. It is false for nil.
func Retryable(err error) bool {
	if errors.Is(err, ErrUnresolved) {
		return true
	}
	for _, final := range []error{
		ErrDeclined, ErrCancelled, ErrCommitted, ErrMismatch, ErrSubjectTaken, ErrInvalid, ErrNotFound, ErrRefused, ErrRedacted,
	} {
		if errors.Is(err, final) {
			return false
		}
	}
	return err != nil
}
