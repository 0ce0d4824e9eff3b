package stripe

import (
	"context"
	"errors"
	"net/http"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// prepare creates an object that moves no money, and returns its id.
func prepare[T object](ctx context.Context, a api, r request) (string, error) {
	made, err := fetch[T](ctx, a, r, "")
	if err != nil {
		return "", failedPrepare(err)
	}
	return made.identity().id, nil
}

// failedPrepare tells the engine what a failure to create an intent or a session means.
func failedPrepare(err error) error {
	r, refused := errors.AsType[*refusal](err)
	switch {
	case !refused, r.beforeAnyWork():
		// Under the same reference, a retry gets whatever this request has created.
		return classified{err, engine.ErrNotSent}
	case r.mayPassLater():
		return err
	case r.invalid(), r.status == http.StatusPaymentRequired, r.status == http.StatusBadRequest && r.Type == "idempotency_error":
		return classified{err, operation.ErrInvalid}
	}
	return err
}

// classified is an error that also matches one of the engine's.
type classified struct {
	error
	class error
}

func (c classified) Unwrap() []error { return []error{c.error, c.class} }
