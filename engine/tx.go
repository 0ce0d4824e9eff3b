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
	err := tx.Savepoint(ctx, e.store.Store, func(rows Rows) error {
		a = work(e.txPath(ctx, rows))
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

type txPath struct {
	ctx  context.Context
	rows sealedRows
}

func (e *Engine) txPath(ctx context.Context, rows Rows) *txPath {
	return &txPath{ctx, sealedRows{rows, e.store.keys}}
}

func (p *txPath) get(id operation.ID) (*operation.Record, time.Time, error) {
	records, now, err := p.rows.Get(p.ctx, []operation.ID{id})
	if err != nil {
		return nil, now, err
	}
	return records[0], now, nil
}

func (p *txPath) write(w Write) (bool, time.Time, error) { return writeOne(p.ctx, &p.rows, w) }

func (p *txPath) list(filter Filter) ([]*operation.Record, time.Time, error) {
	return p.rows.List(p.ctx, filter)
}

// patientPath is the lanes, for a key that someone's open transaction may hold.
type patientPath struct{ *lanes }

// write gives that transaction a moment to end. After that, the key counts as in
// progress.
func (p patientPath) write(w Write) (bool, time.Time, error) {
	for retry := newRetry(lockedPatience); ; {
		made, now, err := p.lanes.write(w)
		if !errors.Is(err, ErrLocked) {
			return made, now, err
		}
		// A hook locks its record, whose answer is final all the same.
		if s, err := find(p, w.ID()); err == nil && w.Old == nil && s.Status.Settled() {
			return false, s.clock, nil
		}
		if !retry.wait() {
			return false, now, operation.ErrInProgress
		}
	}
}
