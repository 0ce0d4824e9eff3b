package sqlite

import (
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

// writerBusyTimeout is the writer's busy timeout. SQLite's own waiting slows to ten tries
// a second, which can miss every gap that a busy process leaves.
const writerBusyTimeout = 5 * time.Millisecond

// retryBusy repeats try while another process has the lock, for up to the Timeout.
// The context that try is given ends then too.
func (s *Store) retryBusy(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, s.config.Timeout, errWriterBusy)
	defer cancel()
	for {
		switch err := try(ctx); {
		case err != nil && ctx.Err() != nil:
			return context.Cause(ctx)
		case !busy(err):
			return err
		}
		time.Sleep(time.Millisecond) // Where SQLite fears a deadlock, it has not waited at all.
	}
}

// transact waits for the writer under waitCtx, and runs the transaction under txCtx.
func (s *Store) transact(waitCtx, txCtx context.Context, work func(*sql.Tx) error) error {
	if err := s.CanWrite(waitCtx); err != nil {
		return err
	}
	var (
		conn *sql.Conn
		tx   *sql.Tx
	)
	// Closing waits for a rollback that database/sql began when txCtx ended.
	defer func() {
		if conn != nil {
			_ = conn.Close()
		}
	}()
	err := s.retryBusy(waitCtx, func(ctx context.Context) (err error) {
		if conn == nil {
			conn, err = s.writer.Conn(ctx)
		}
		if err == nil {
			err = s.verifyFiles()
		}
		if err == nil {
			tx, err = conn.BeginTx(txCtx, nil)
		}
		return err
	})
	if err != nil {
		return classify(err)
	}
	return table.Finish(txCtx, tx, work)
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
	if err := t.store.verifyFiles(); err != nil {
		return fmt.Errorf("sqlite: %w", err)
	}
	schema, err := table.ScanSchema(t.tx.QueryRowContext(ctx, table.SelectSchema))
	if code(err) == codes.SQLITE_ERROR || err == nil && schema.Installation != t.store.installation {
		return table.ErrOtherDatabase
	} else if err != nil {
		return fmt.Errorf("sqlite: %w", err)
	}
	// BEGIN works only outside a transaction, where a savepoint would commit alone.
	if t.exec("BEGIN") == nil {
		return errors.Join(errRolledBack, t.tx.Rollback())
	}
	return t.atomically(func() error { return work(t) })
}

// SQLite rolls a whole transaction back for an interrupted write, a full disk or
// an OR ROLLBACK, and database/sql does not notice.
var errRolledBack = errors.New("sqlite: an earlier error has rolled the whole transaction back")

// exec cannot be interrupted, which would end the transaction.
func (t transaction) exec(statement string) error {
	_, err := t.tx.ExecContext(context.Background(), statement)
	return err
}

// atomically runs work under a savepoint.
func (t transaction) atomically(work func() error) error {
	if err := t.exec("SAVEPOINT sekali"); err != nil {
		return fmt.Errorf("sqlite: %w", err)
	}
	return table.KeepOrUndo(work, func() error { return t.exec("RELEASE sekali") }, func() error {
		err := t.exec("ROLLBACK TO sekali; RELEASE sekali")
		if err != nil {
			// Otherwise each of the caller's later statements could commit alone.
			_ = t.tx.Rollback()
		}
		return err
	})
}

func (t transaction) Write(ctx context.Context, writes []engine.Write) (made []bool, now time.Time, err error) {
	// SQLite rolls the whole transaction back if a write in it is interrupted.
	ctx = context.WithoutCancel(ctx)
	rows, err := table.Rows(writes)
	if err != nil {
		return nil, now, err
	}
	write := func() (err error) {
		made, now, err = t.store.write(rows, func(shape table.Shape, args []any) (sql.Result, error) {
			return t.tx.ExecContext(ctx, writeStatement(shape), args...)
		})
		if err == nil {
			err = runQueued(ctx, t.tx, writes, made)
		}
		return err
	}
	if len(writes) == 1 {
		err = write()
	} else {
		err = t.atomically(write)
	}
	return made, now, err
}

func (t transaction) Get(ctx context.Context, ids []operation.ID) ([]*operation.Record, time.Time, error) {
	return t.store.getEach(ids, func(args ...any) *sql.Row { return t.tx.QueryRowContext(ctx, getStatement, args...) })
}

func (t transaction) List(ctx context.Context, filter engine.Filter) ([]*operation.Record, time.Time, error) {
	return t.store.list(ctx, t.tx, filter)
}

// HookConnections tells the engine that hooks run one at a time, as SQLite has one writer.
func (*Store) HookConnections() int { return 1 }

// Hook makes a hook that runs as in [Store.Transact]. Its transaction also marks
// the hook as done, so what run writes in it takes effect exactly once. run must
// not commit or roll it back.
func Hook[Req, Res any](run func(context.Context, *sql.Tx, engine.Settled[Req, Res]) error) engine.Hook[Req, Res] {
	return table.Hook(run, func(ctx context.Context, s *Store, work func(context.Context, *sql.Tx, engine.Rows) error) error {
		return s.Transact(ctx, func(ctx context.Context, tx *sql.Tx) error { return work(ctx, tx, transaction{tx, s}) })
	})
}
