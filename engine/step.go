package engine

import (
	"context"
	"fmt"

	"github.com/sekali-go/sekali/internal/inprocess"
	"github.com/sekali-go/sekali/operation"
)

// step runs a caller's work on a key. If the caller is a resumable handler, it
// tells the middleware whether the answer is final.
func (k *kind) step(ctx context.Context, key operation.Key, work func(context.Context) answer) answer {
	ctx, steps := inprocess.TakeSteps(ctx)
	if steps != nil && k.retention != operation.Forever {
		// A corrected program has to be able to finish the request.
		steps.Report(key, operation.ErrUnresolved)
		return answer{err: fmt.Errorf("%w: a step of a resumable handler must retain Forever, or a late retry would run it again",
			operation.ErrInvalid)}
	}
	a := work(ctx)
	steps.Report(key, a.err)
	return a
}

// claimStep is step for work that brings a request.
func (k *kind) claimStep(
	ctx context.Context, method string, key operation.Key, request any, opts []Option, work func(context.Context, *claim) answer,
) answer {
	watched := k.watchRequest(ctx)
	a := k.step(ctx, key, func(ctx context.Context) answer {
		c, err := k.newClaim(key, request, opts)
		if err != nil {
			return answer{err: err}
		}
		c.Trace = watched.trace
		return work(ctx, c)
	})
	watched.end(ctx, k, method, &a)
	return a
}

// onRecord returns work that reads a key's record through run, and goes on from it.
func (k *kind) onRecord(
	key operation.Key, run func(context.Context, func() answer) answer, work func(context.Context, snapshot) answer,
) func(context.Context) answer {
	return func(ctx context.Context) answer {
		return run(ctx, func() answer {
			s, err := k.find(key)
			if err != nil {
				return answer{err: err}
			}
			return work(ctx, s)
		})
	}
}
