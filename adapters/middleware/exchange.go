package middleware

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime/debug"
	"sync/atomic"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/httpapi"
	"github.com/sekali-go/sekali/operation"
)

// exchange is one request on its way through the middleware.
type exchange struct {
	*middleware
	w    http.ResponseWriter
	r    *http.Request
	next http.Handler
	key  operation.Key
	body []byte

	tx       any
	released atomic.Bool
	recorder *recorder // Nil until the handler runs.
	// shown says that the client may see what the handler wrote.
	shown bool
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

// Key returns the key of the request that a handler is serving. A [Resumable]
// handler derives its steps' keys from it, with Child. Outside the middleware it
// is the zero key, which every kind refuses.
func Key(r *http.Request) operation.Key {
	if x := exchangeOf(r.Context()); x != nil {
		return x.key
	}
	return operation.Key{}
}

// Release is a [Once] handler's promise that it has had no effect. Its response
// is not stored, and the same request may run again. In other modes it does nothing.
func Release(r *http.Request) {
	if x := exchangeOf(r.Context()); x != nil {
		x.released.Store(true)
	}
}

// Tx returns an [InTx] handler's transaction. It panics if the request has none
// of type T, as in another mode or for a GET.
func Tx[T any](r *http.Request) T {
	if x := exchangeOf(r.Context()); x != nil {
		if tx, ok := x.tx.(T); ok {
			return tx
		}
	}
	panic(errNoTx)
}

var (
	errNoTx     = errors.New("middleware.Tx: the request has no transaction of that type")
	errPanicked = errors.New("the handler panicked")
)

// handle runs the handler and returns its response, in the form that is stored.
// With early, a response that is too large to store goes to the client as it is
// written.
func (x *exchange) handle(ctx context.Context, early bool) (_ response, err error) {
	x.recorder = newRecorder(x.w, x.maxResponse, early)
	r := x.r.WithContext(ctx)
	r.Body = io.NopCloser(bytes.NewReader(x.body))
	defer func() {
		// The server removes the temporary files of its own request only.
		if r.MultipartForm != nil {
			_ = r.MultipartForm.RemoveAll()
		}
		if value := recover(); value != nil {
			err = errPanicked
			// The value may hold a payload.
			x.Logger.Error("the handler panicked", "kind", x.Name, "type", fmt.Sprintf("%T", value), "stack", string(debug.Stack()))
		}
	}()
	x.next.ServeHTTP(x.recorder, r)
	return x.recorder.stored(), nil
}

// answer sends the handler's own response, a stored one, or a problem.
func (x *exchange) answer(result engine.Result[response], err error) {
	switch {
	case x.shown:
		x.recorder.send()
	case x.recorder != nil && x.recorder.sent:
		panic(http.ErrAbortHandler) // Half of a response must not pass for a whole one.
	case (err == nil || errors.Is(err, operation.ErrDeclined)) && result.Value.Status != 0:
		httpapi.MarkReplay(x.w.Header(), result.Record)
		result.Value.replay(x.w, x.r)
	default:
		x.problem(result.Record, err).Write(x.w)
	}
}

func (x *exchange) problem(record *operation.Record, err error) *httpapi.Problem {
	const sameKey = "Send the same request with the same key again, never with a new key."
	switch code := operation.CodeOf(err); {
	case code == operation.CodeRedacted && record != nil:
		return httpapi.Redacted(record)
	case code == operation.CodeUnreadable:
		// It is this server's trouble, and says nothing of the outcome.
	case code == operation.CodeMismatch:
		return httpapi.Mismatch.With("Send the first request unchanged, or use a new key for a new request.")
	case code == operation.CodeInProgress:
		return httpapi.InProgress.With(sameKey)
	case code == operation.CodeCancelled, code == operation.CodeDeclined:
		return httpapi.Cancelled.With("An operator ended it. A new request needs a new key.")
	case code == operation.CodeUnresolved && record != nil, err == nil:
		return httpapi.OutcomeUnknown.With("It does not run again by itself, and is flagged for an operator. " + sameKey)
	case errors.Is(err, errPanicked), x.recorder != nil && code == operation.CodeNoEffect:
		return httpapi.Interrupted.With(sameKey)
	}
	x.Logger.Error("a request could not be answered", "kind", x.Name, "error", err)
	return httpapi.Unavailable.With(sameKey)
}
