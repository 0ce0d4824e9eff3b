package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// DefaultRetention is how long a local kind's answers, and the middleware's, are
// replayed unless they say otherwise.
const DefaultRetention = 72 * time.Hour

// LocalKind describes work whose every effect is in the store's own database,
// such as handling a message. Its fields mean what they do in [Kind].
type LocalKind[Req, Res any] struct {
	Name string
	// Retention is [DefaultRetention] by default.
	Retention time.Duration
	Ignore    []string
	Aliases   []string
}

// Local runs the operations of one local kind. It is safe for concurrent use.
type Local[Req, Res any] struct {
	kind *kind
}

// RegisterLocal adds a local kind to the engine.
func RegisterLocal[Req, Res any](e *Engine, config LocalKind[Req, Res]) (*Local[Req, Res], error) {
	k, err := newKind(e, Kind[Req, Res]{
		Name: config.Name, Retention: cmp.Or(config.Retention, DefaultRetention), Ignore: config.Ignore, Aliases: config.Aliases,
	})
	if err == nil {
		err = e.add(k)
	}
	if err != nil {
		return nil, fmt.Errorf("kind %q: %w", config.Name, err)
	}
	return &Local[Req, Res]{kind: k}, nil
}

// Do runs work, unless the key has been used: then it replays the stored result.
// work must write only in tx. Its writes and the record are committed together,
// by the caller; a rollback frees the key.
//
// If work fails or panics, its writes and the record are undone, tx stays
// usable, and the error or the panic is passed on. A key that another open
// transaction holds gives [operation.ErrInProgress], or with [WaitIfInProgress] is
// waited for.
func (l *Local[Req, Res]) Do(
	ctx context.Context, tx Tx, key operation.Key, request Req, work func(context.Context) (Res, error), opts ...Option,
) (Result[Res], error) {
	k := l.kind
	return result[Res](k, key, k.claimStep(ctx, "local", key, request, opts, func(ctx context.Context, c *claim) answer {
		return k.engine.inTx(ctx, tx, c.wait, func(via recordIO) answer {
			return k.runLocal(via, c, func() (any, error) { return work(ctx) })
		})
	}))
}

func (k *kind) runLocal(via recordIO, c *claim, work func() (any, error)) answer {
	started, err := rules.Apply(c.Record(), operation.Origin(), k.policy(), rules.StartLocal{Owner: newToken(), Request: c.Request})
	if err != nil {
		return answer{err: err}
	}
	s, made, err := insert(via, Write{New: started, Statements: c.statements()})
	if err != nil {
		return answer{err: err}
	}
	if !made {
		if err := rules.Admits(s.Record, &c.Claim, k.refingerprint); err != nil {
			return answer{err: err}
		}
		return answer{snapshot: s, err: rules.LocalAnswer(s.Record, s.now())}
	}

	value, err := work()
	if err != nil {
		return answer{madeHere: true, err: err}
	}
	var done rules.FinishLocal
	if done.Result, err = k.codec.Encode("result", value); err == nil {
		if value = asDecoded(k.flatResult, value, done.Result); value == nil {
			value, err = k.codec.DecodeResult(done.Result) // One that does not decode could never be replayed.
		}
	}
	if err != nil {
		return answer{madeHere: true, err: fmt.Errorf("%w: %w", operation.ErrInvalid, err)}
	}
	committed, err := rules.Apply(s.Record, s.now(), k.policy(), done)
	if err == nil {
		made, _, err = via.write(Write{Old: s.Record, New: committed, Last: true})
	}
	if err == nil && !made {
		err = errors.New("the work changed its own record")
	}
	if err != nil {
		return answer{madeHere: true, err: err}
	}
	s.Record = committed
	return answer{snapshot: s, madeHere: true, value: value}
}
