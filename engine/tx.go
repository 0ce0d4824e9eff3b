package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sekali-go/sekali/engine/internal/limit"
	"github.com/sekali-go/sekali/operation"
)

// inTx runs work on the caller's goroutine, which owns the transaction. If a lock keeps
// it from starting, it tries again: for a moment, or with wait until ctx ends. On a busy
// server, even a new key can meet a lock, while the table grows.
func (e *Engine) inTx(ctx context.Context, tx Tx, wait bool, work func(recordIO) answer) answer {
	if tx == nil {
		return answer{err: fmt.Errorf("%w: the transaction is nil", operation.ErrInvalid)}
	}
	for began, pause := time.Now(), pause(0); ; {
		a := e.inSavepoint(ctx, tx, work)
		if a.madeHere || !errors.Is(a.err, ErrLocked) || !wait && time.Since(began) > lockedTimeout {
			return a
		}
		if err := limit.Sleep(ctx, pause.next()); err != nil {
			return answer{err: fmt.Errorf("%w: %w", a.err, err)}
		}
	}
}

func (e *Engine) inSavepoint(ctx context.Context, tx Tx, work func(recordIO) answer) (a answer) {
	if err := e.enter(ctx); err != nil {
		return answer{err: err}
	}
	defer e.running.Done()
	err := tx.Savepoint(ctx, e.store.Store, func(rows Rows) error {
		a = work(e.txIO(ctx, rows))
		return a.err
	})
	if err != nil && a.err == nil {
		a.snapshot = snapshot{} // What the work stored has been undone.
	}
	a.err = lockedAsInProgress(err)
	return a
}

// lockedAsInProgress says what a locked row means to a caller.
func lockedAsInProgress(err error) error {
	if errors.Is(err, ErrLocked) && !errors.Is(err, operation.ErrInProgress) {
		return fmt.Errorf("%w: %w", operation.ErrInProgress, err)
	}
	return err
}

// txIO is the way to single records inside a caller's transaction.
type txIO struct {
	ctx  context.Context
	rows sealedRows
}

func (e *Engine) txIO(ctx context.Context, rows Rows) *txIO {
	return &txIO{ctx, sealedRows{rows, e.store.keys}}
}

func (p *txIO) get(id operation.ID) (*operation.Record, time.Time, error) {
	records, now, err := p.rows.Get(p.ctx, []operation.ID{id})
	if err != nil {
		return nil, now, err
	}
	return records[0], now, nil
}

func (p *txIO) write(w Write) (bool, time.Time, error) {
	made, now, err := p.rows.Write(p.ctx, []Write{w})
	return err == nil && made[0], now, statementsAsInvalid(err)
}

func (p *txIO) list(filter Filter) ([]*operation.Record, time.Time, error) {
	return p.rows.List(p.ctx, filter)
}
