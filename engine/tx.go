package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sekali-go/sekali/operation"
)

// Tx is a caller's open transaction, as wrapped by a store's package:
// postgres.Tx, postgres.SQLTx or sqlite.Tx.
type Tx interface {
	// Savepoint runs work on store's rows inside the transaction. If work fails
	// or panics, all that it did is undone and the transaction stays usable. A
	// transaction on another database is refused with [operation.ErrInvalid].
	Savepoint(ctx context.Context, store Store, work func(Rows) error) error
}

// inTx runs work on the caller's goroutine, which owns the transaction.
func (e *Engine) inTx(ctx context.Context, tx Tx, work func(path) answer) (a answer) {
	if tx == nil {
		return answer{err: fmt.Errorf("%w: the transaction is nil", operation.ErrInvalid)}
	}
	if err := e.enter(ctx); err != nil {
		return answer{err: err}
	}
	defer e.running.Done()
	err := tx.Savepoint(ctx, e.store, func(rows Rows) error {
		a = work(txPath{ctx, rows})
		return a.err
	})
	if errors.Is(err, ErrLocked) {
		err = fmt.Errorf("%w: %w", operation.ErrInProgress, err)
	}
	a.err = err
	return a
}

type txPath struct {
	ctx  context.Context
	rows Rows
}

func (p txPath) get(id operation.ID) (*operation.Record, time.Time, error) {
	records, now, err := p.rows.Get(p.ctx, []operation.ID{id})
	if err != nil {
		return nil, now, err
	}
	return records[0], now, nil
}

func (p txPath) write(w Write) (bool, time.Time, error) { return writeOne(p.ctx, p.rows, w) }

func (p txPath) list(filter Filter) ([]*operation.Record, time.Time, error) {
	return p.rows.List(p.ctx, filter)
}
