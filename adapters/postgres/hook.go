package postgres

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sekali-go/sekali/adapters/internal/recovery"
	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
)

// Hook makes a hook that runs in a transaction on one of the store's hook
// connections. That transaction also marks the hook as done, so what run writes in it
// takes effect exactly once. run must not commit or roll it back.
//
// The transaction may store the verdict too, after run. So read the outcome from run's
// argument, and not from the store.
func Hook[Req, Res any](run func(context.Context, pgx.Tx, engine.Settled[Req, Res]) error) engine.Hook[Req, Res] {
	return pgxHook[Req, Res]{run: run, Hook: table.Hook(run,
		func(ctx context.Context, s *Store, work func(context.Context, pgx.Tx, engine.Rows) error) error {
			return s.transact(ctx, pgx.TxOptions{}, func(tx *ownTx) error { return work(ctx, tx, tx.rows()) })
		})}
}

type pgxHook[Req, Res any] struct {
	engine.Hook[Req, Res]
	run func(context.Context, pgx.Tx, engine.Settled[Req, Res]) error
}

// RunFirst is Run, but calls markDone after the function.
func (h pgxHook[Req, Res]) RunFirst(ctx context.Context, store engine.Store, settled engine.Settled[Req, Res], markDone func(engine.Rows) error) error {
	s, _ := store.(*Store) // Fits has checked it.
	return s.transact(ctx, pgx.TxOptions{}, func(tx *ownTx) (err error) {
		if tx.Tx, err = tx.conn.Begin(ctx); err != nil {
			return err
		}
		if err := h.run(ctx, tx, settled); err != nil {
			return err
		}
		if tx.conn.PgConn().TxStatus() == 'I' {
			return errHookEnds
		}
		return markDone(tx.rows())
	})
}

// SQLHook is [Hook] for database/sql. Its transaction always follows the verdict's.
func SQLHook[Req, Res any](run func(context.Context, *sql.Tx, engine.Settled[Req, Res]) error) engine.Hook[Req, Res] {
	return table.Hook(run, func(ctx context.Context, s *Store, work func(context.Context, *sql.Tx, engine.Rows) error) error {
		return s.hookEnded(table.Transact(ctx, s.sqlHooks, func(tx *sql.Tx) error {
			return work(ctx, tx, s.txRows(&savepoint{openTx: sqlTx{tx}, store: s, open: true}))
		}))
	})
}

// HookConnections tells the engine how many hooks can run at once.
func (s *Store) HookConnections() int {
	if s.pools == nil { // A config is checked on a store that was never opened.
		return 1
	}
	return int(s.hooks.Config().MaxConns)
}

// hookEnded drops the hooks' connections if their server takes no more writes.
func (s *Store) hookEnded(err error) error {
	if demoted(err) {
		s.hooks.Reset()
	}
	return err
}

// transact runs work in a transaction on a hook connection, and commits it unless work
// fails. The transaction begins with the first use of its rows.
func (s *Store) transact(ctx context.Context, options pgx.TxOptions, work func(*ownTx) error) error {
	conn, err := s.hooks.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	tx := &ownTx{store: s, conn: conn.Conn(), options: options}
	err = s.checkedCommit(ctx, tx.conn, func() error {
		return table.KeepOrUndo(func() error { return work(tx) }, func() error { return tx.end(ctx, pgx.Tx.Commit) }, func() error {
			_ = tx.end(ctx, pgx.Tx.Rollback) // If this fails, the pool drops the connection.
			return nil
		})
	})
	if err == nil {
		s.checks.keep(tx.receipts)
	}
	return s.hookEnded(err)
}

// ownTx is a transaction that the store has begun. It is a [txFrame], and a hook's pgx.Tx.
type ownTx struct {
	pgx.Tx
	store    *Store
	conn     *pgx.Conn
	options  pgx.TxOptions
	receipts recovery.Receipts
}

var errHookEnds = errors.New("a hook must not commit or roll back its transaction")

// Commit is refused, since the hook may not be marked as done yet.
func (*ownTx) Commit(context.Context) error { return errHookEnds }

// Rollback is refused.
func (*ownTx) Rollback(context.Context) error { return errHookEnds }

// closedTx answers every use with pgx.ErrTxClosed.
var closedTx = func() pgx.Tx {
	var batch pgx.Batch
	batch.BeginTx(pgx.TxOptions{})
	return pgx.FailedBatchResults(&batch, pgx.ErrTxClosed).Tx()
}()

// end commits or rolls back, unless the transaction has ended with its last write.
func (t *ownTx) end(ctx context.Context, how func(pgx.Tx, context.Context) error) error {
	if t.Tx == nil || t.Tx == closedTx {
		return nil
	}
	return how(t.Tx, ctx)
}

func (t *ownTx) send(ctx context.Context, s *Store, statements ...statement) error {
	if t.Tx != nil {
		return s.send(ctx, t.Tx, statements...)
	}
	var batch pgx.Batch
	batch.BeginTx(t.options)
	results := t.conn.SendBatch(ctx, s.queue(&batch, statements))
	t.Tx = results.Tx()
	return results.Close()
}

func (t *ownTx) session() uint32 { return t.conn.PgConn().PID() }

var (
	hearOwnWarnings = set(true, hearWarnings)
	ownOpening      = opening(borrowLockTimeout, hearOwnWarnings)
)

func (t *ownTx) before(why purpose, now *time.Time) []statement {
	if why != toWrite {
		return []statement{query(txOpenings[false], now, new(string))}
	}
	return []statement{{sql: ownOpening, row: t.store.readOpening(now)}}
}

const commit = "COMMIT"

func (t *ownTx) ending(last engine.Write) statement {
	if last.Old == nil {
		return statement{}
	}
	return command(commit, func() { t.Tx = closedTx })
}

func (*ownTx) atEnd() string { return hearOwnWarnings }

func (t *ownTx) rows() engine.Rows { return receiptRows{t.store.txRows(t), &t.receipts} }

// receiptRows notes the receipts of its latest write.
type receiptRows struct {
	rows
	receipts *recovery.Receipts
}

func (r receiptRows) Write(ctx context.Context, writes []engine.Write) ([]bool, time.Time, error) {
	made, now, err := r.rows.Write(ctx, writes)
	if err == nil {
		*r.receipts = recovery.ReceiptsOf(writes, made, now)
	}
	return made, now, err
}
