package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	codes "modernc.org/sqlite/lib"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Transact runs work in a transaction that holds the write lock from its start,
// and commits it unless work fails or panics. Keep it short: every operation
// waits for it.
//
// Inside it, use the context that work is given. With that one, Do, Wait and
// whatever else would wait for this very transaction fail at once. SubmitTx and a
// local kind's Do work in it, through [Tx].
func (s *Store) Transact(ctx context.Context, work func(context.Context, *sql.Tx) error) error {
	open := new(atomic.Bool)
	open.Store(true)
	defer open.Store(false)
	return s.transact(ctx, ctx, func(tx *sql.Tx) error { return work(context.WithValue(ctx, insideKey{s.installation}, open), tx) })
}

// insideKey finds whether a context's transaction on a database is still open.
type insideKey struct{ installation operation.Installation }

// CanWrite implements [engine.Store].
func (s *Store) CanWrite(ctx context.Context) error {
	if open, ok := ctx.Value(insideKey{s.installation}).(*atomic.Bool); ok && open.Load() {
		return fmt.Errorf("%w: SQLite has one writer, and it is the transaction that this call is inside; "+
			"use SubmitTx in it, or call after it has committed", operation.ErrInvalid)
	}
	return nil
}

var errWriterBusy = errors.New("another transaction has held the write lock for too long")

// transact waits for the writer under waitCtx, and runs the transaction under txCtx.
func (s *Store) transact(waitCtx, txCtx context.Context, work func(*sql.Tx) error) error {
	if err := s.CanWrite(waitCtx); err != nil {
		return err
	}
	waitCtx, cancel := context.WithTimeoutCause(waitCtx, s.config.Timeout, errWriterBusy)
	defer cancel()
	conn, err := s.writer.Conn(waitCtx)
	if err != nil {
		return classify(cmp.Or(context.Cause(waitCtx), err))
	}
	defer conn.Close()
	began := false
	err = table.Transact(txCtx, conn, func(tx *sql.Tx) error {
		began = true
		return work(tx)
	})
	if !began {
		return classify(err)
	}
	return err
}

// Tx lets the engine write in a transaction on the store's file. Get one from
// [Store.Transact].
func Tx(tx *sql.Tx) engine.Tx {
	if tx == nil {
		return nil
	}
	return transaction{tx: tx}
}

// transaction is an engine.Tx, and with its store it is the engine.Rows inside it.
type transaction struct {
	tx    *sql.Tx
	store *Store
}

func (t transaction) Savepoint(ctx context.Context, store engine.Store, work func(engine.Rows) error) error {
	var ok bool
	if t.store, ok = store.(*Store); !ok {
		return table.ErrOtherDatabase
	}
	schema, err := table.ScanSchema(t.tx.QueryRowContext(ctx, table.SelectSchema))
	if code(err) == codes.SQLITE_ERROR || err == nil && schema.Installation != t.store.installation {
		return table.ErrOtherDatabase
	}
	exec := func(statement string) error {
		_, err := t.tx.ExecContext(context.WithoutCancel(ctx), statement)
		return err
	}
	if err == nil {
		err = exec("SAVEPOINT sekali")
	}
	if err != nil {
		return fmt.Errorf("sqlite: %w", err)
	}
	return table.KeepOrUndo(
		func() error { return work(t) },
		func() error { return exec("RELEASE sekali") },
		func() error { return exec("ROLLBACK TO sekali; RELEASE sekali") })
}

func (t transaction) Write(ctx context.Context, writes []engine.Write) ([]bool, time.Time, error) {
	// SQLite rolls the whole transaction back if a write in it is interrupted.
	ctx = context.WithoutCancel(ctx)
	return t.store.write(writes, func(verb table.Verb, args []any) (sql.Result, error) {
		return t.tx.ExecContext(ctx, writeStatements[verb], args...)
	})
}

func (t transaction) Get(ctx context.Context, ids []operation.ID) ([]*operation.Record, time.Time, error) {
	return t.store.getEach(ids, func(args ...any) *sql.Row { return t.tx.QueryRowContext(ctx, getStatement, args...) })
}

func (t transaction) List(ctx context.Context, filter engine.Filter) ([]*operation.Record, time.Time, error) {
	return t.store.list(ctx, t.tx, filter)
}

// Hook makes a hook that runs as in [Store.Transact]. Its transaction also clears
// the debt, so what run writes in it takes effect exactly once. run must not
// commit or roll it back.
func Hook[Req, Res any](run func(context.Context, *sql.Tx, engine.Settled[Req, Res]) error) engine.Hook[Req, Res] {
	return table.Hook(run, func(ctx context.Context, s *Store, work func(context.Context, *sql.Tx, engine.Rows) error) error {
		return s.Transact(ctx, func(ctx context.Context, tx *sql.Tx) error { return work(ctx, tx, transaction{tx, s}) })
	})
}
