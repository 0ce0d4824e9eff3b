package middleware

import (
	"context"
	"errors"
	"math"
	"net/http"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/inprocess"
	"github.com/sekali-go/sekali/operation"
)

// Mode is what a handler promises about its effects.
type Mode struct {
	name     string
	register func(*engine.Engine, Config) (runner, error)
}

// runner runs a request's handler, or answers from the record of its key.
type runner func(context.Context, *exchange, request) (engine.Result[response], error)

// InTx is for a handler that writes only in the transaction that [Tx] gives it. A
// 2xx or 3xx response is stored with the commit, and held back until then. Any
// other rolls back, and the key can run again.
//
// transact runs a function in a transaction on the store's database, and wrap is
// the store's wrapper for it:
//
//	middleware.InTx(postgres.Transact(pool), postgres.Tx)
//	middleware.InTx(store.Transact, sqlite.Tx)
func InTx[T any](transact func(context.Context, func(context.Context, T) error) error, wrap func(T) engine.Tx) Mode {
	return Mode{name: "http-tx", register: func(e *engine.Engine, c Config) (runner, error) {
		if transact == nil || wrap == nil {
			return nil, errors.New("a function given to InTx is nil")
		}
		local, err := engine.RegisterLocal(e, engine.LocalKind[request, response]{Name: c.Name, Retention: c.Retention})
		return func(ctx context.Context, x *exchange, req request) (result engine.Result[response], err error) {
			ctx, cancel := context.WithTimeout(ctx, c.Timeout)
			defer cancel()
			err = transact(ctx, func(ctx context.Context, tx T) (err error) {
				x.tx = tx
				result, err = local.Do(ctx, wrap(tx), x.key, req, x.handleInTx)
				return err
			})
			x.shown = err == nil && !result.Replayed || errors.Is(err, errRefusal)
			return result, err
		}, err
	}}
}

var errRefusal = errors.New("the handler answered with an error")

func (x *exchange) handleInTx(ctx context.Context) (response, error) {
	res, err := x.handle(ctx, false)
	if err == nil && res.Status >= http.StatusBadRequest {
		err = errRefusal
	}
	return res, err
}

// Resumable is for a handler that makes every effect through kinds, with the
// request's context and keys derived from [Key]. Those kinds must retain
// [operation.Forever].
//
// No response is stored after a 5xx, a panic or a crash, or while a step is
// unresolved or had no effect. The same request then runs the handler again, and
// its finished steps replay.
func Resumable() Mode {
	return called("http-resumable", true, func(ctx context.Context, x *exchange) (response, operation.Verdict) {
		ctx, steps := inprocess.WithSteps(ctx)
		res, err := x.handle(ctx, true)
		x.shown = err == nil
		if err != nil || res.Status >= http.StatusInternalServerError || !steps.Finished() {
			return res, operation.NoEffect
		}
		return res, operation.Succeeded
	})
}

// Once is for a handler that does anything. Every response is stored, unless the
// handler called [Release].
//
// After a panic or a crash, or past its timeout with no response, the outcome is
// unknown: it is flagged for an operator, and the handler never runs again by
// itself. A late response is stored, and clears the flag.
func Once() Mode {
	return called("http-once", false, func(ctx context.Context, x *exchange) (response, operation.Verdict) {
		res, err := x.handle(ctx, true)
		switch x.shown = err == nil; {
		case err != nil:
			return res, operation.Unknown
		case x.released.Load():
			return res, operation.NoEffect
		}
		return res, operation.Succeeded
	})
}

// called returns a mode in which the handler is a kind's provider.
func called(name string, resumable bool, call func(context.Context, *exchange) (response, operation.Verdict)) Mode {
	return Mode{name: name, register: func(e *engine.Engine, c Config) (runner, error) {
		kind, err := engine.Register(e, engine.Kind[request, response]{
			Name: c.Name, Provider: handler{resumable, call}, AtMostOnce: true, Retention: c.Retention, Timeout: c.Timeout,
			// One client's failing requests must not shut the others out.
			Breaker: engine.Breaker{Failures: math.MaxInt32},
		})
		return func(ctx context.Context, x *exchange, req request) (engine.Result[response], error) {
			return kind.Do(ctx, x.key, req)
		}, err
	}}
}

type handler struct {
	resumable bool
	call      func(context.Context, *exchange) (response, operation.Verdict)
}

var _ inprocess.Handler = handler{}

func (h handler) Resumable() bool { return h.resumable }

func (h handler) Call(ctx context.Context, _ engine.Attempt[request]) (engine.Outcome[response], error) {
	res, verdict := h.call(ctx, exchangeOf(ctx))
	if verdict == operation.Unknown {
		return engine.Outcome[response]{}, errPanicked
	}
	return engine.Outcome[response]{Verdict: verdict, Value: res}, nil
}
