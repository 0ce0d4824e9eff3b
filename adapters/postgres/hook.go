package postgres

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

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
	return s.transact(ctx, pgx.TxOptions{}, func(tx *ownTx) error {
		if err := h.run(ctx, tx, settled); err != nil {
			return err
		}
		if tx.begun != nil && tx.conn.PgConn().TxStatus() == 'I' {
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
// fails.
func (s *Store) transact(ctx context.Context, options pgx.TxOptions, work func(*ownTx) error) error {
	conn, err := s.hooks.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	tx := &ownTx{lazyTx: lazyTx{ctx: ctx, conn: conn.Conn(), options: options}, store: s}
	err = s.checkedCommit(ctx, tx.conn, func() error {
		return table.KeepOrUndo(func() error { return work(tx) }, func() error { return tx.commit(ctx) }, func() error {
			_ = tx.lazyTx.Rollback(ctx) // If this fails, the pool drops the connection.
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
	lazyTx
	store     *Store
	committed bool // With its last write.
	receipts  recovery.Receipts
}

var errHookEnds = errors.New("a hook must not commit or roll back its transaction")

// Rollback is refused, as Commit is.
func (*ownTx) Rollback(context.Context) error { return errHookEnds }

// Exec takes BEGIN along, if a batch would run the statement just as Exec does.
func (t *ownTx) Exec(ctx context.Context, sql string, args ...any) (tag pgconn.CommandTag, err error) {
	if t.begun == nil && !t.store.traced && len(args) > 0 {
		if _, hasMode := args[0].(pgx.QueryExecMode); !hasMode {
			err = t.beginWith(ctx, func(batch *pgx.Batch) {
				batch.Queue(sql, args...).Exec(func(result pgconn.CommandTag) error { tag = result; return nil })
			})
			// One that was refused before BEGIN has to fail inside the transaction.
			if t.begun != nil || t.conn.IsClosed() {
				return tag, err
			}
		}
	}
	return t.lazyTx.Exec(ctx, sql, args...)
}

func (t *ownTx) commit(ctx context.Context) error {
	if t.committed {
		return nil
	}
	return t.lazyTx.commit(ctx)
}

var (
	hearOwnWarnings = set(true, hearWarnings)
	ownOpening      = opening(borrowLockTimeout, hearOwnWarnings)
)

func (t *ownTx) before(why purpose, now *time.Time) []statement {
	if why != toWrite {
		return []statement{t.store.txOpening(why, now, false)}
	}
	return []statement{{sql: ownOpening, row: t.store.readOpening(now)}}
}

const commit = "COMMIT"

func (*ownTx) afterLastInsert() []statement { return nil }

func (t *ownTx) aroundLastUpdate(update statement) ([]statement, bool) {
	return []statement{orFail(update, hearOwnWarnings), command(commit, func() { t.begun, t.committed = closedTx, true })}, true
}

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
