package engine

import (
	"context"
	"fmt"
	"iter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sekali-go/sekali/operation"
)

// rewriter returns what to store in a record's place, or nil to leave it. It needs
// no kind.
type rewriter func(*operation.Record, time.Time) (*operation.Record, error)

// rewritten hears of a record as it was last seen, whether it was written, and if it
// should have been, why not.
type rewritten func(r *operation.Record, made bool, left error)

// preview reports what rewriteEach would do.
func preview(records iter.Seq2[snapshot, error], rewrite rewriter, report rewritten) error {
	for s, err := range records {
		if err != nil {
			return err
		}
		next, left := rewrite(s.Record, s.now())
		report(s.Record, next != nil, left)
	}
	return nil
}

// rewriteEach rewrites records, which share commits, and reports each from several
// goroutines. It stops only for a failure of the store, and ends by clearing away the
// old copies.
func (e *Engine) rewriteEach(ctx context.Context, records iter.Seq2[snapshot, error], rewrite rewriter, report rewritten) error {
	if err := e.store.CanWrite(ctx); err != nil {
		return err
	}
	if err := e.enter(ctx); err != nil {
		return err
	}
	defer e.running.Done()
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(listPage)
	for s, err := range records {
		group.Go(func() error {
			if err != nil {
				return err
			}
			return e.rewriteOne(s, rewrite, report)
		})
		if groupCtx.Err() != nil {
			break
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if store, ok := e.store.Store.(Scrubber); ok && ctx.Err() == nil {
		if err := store.Scrub(ctx); err != nil {
			return fmt.Errorf("the records were written, but their old copies remain; run it again: %w", err)
		}
	}
	return ctx.Err()
}

func (e *Engine) rewriteOne(s snapshot, rewrite rewriter, report rewritten) error {
	for range maxRounds {
		next, left := rewrite(s.Record, s.now())
		if next == nil {
			report(s.Record, false, left)
			return nil
		}
		stored, made, err := replace(e.lanes, s.Record, next)
		switch {
		case made:
			report(next, true, nil)
			return nil
		case aboutOneRecord(err):
			report(s.Record, false, err)
			return nil
		case err != nil || stored.Record == nil || !stored.CreatedAt.Equal(s.CreatedAt): // Or it has expired.
			return err
		}
		s = stored
	}
	report(s.Record, false, errContended)
	return nil
}

// Scrubber is a [Store] that can clear its files of what was overwritten.
// [Engine.Redact] and [Engine.Reencrypt] end with it.
type Scrubber interface {
	Scrub(context.Context) error
}
