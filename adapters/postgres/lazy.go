package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// lazyTx is a transaction that begins with its first use. If that is one of the store's
// round trips, BEGIN needs none of its own. In the same way, a write can wait for COMMIT.
type lazyTx struct {
	// ctx is for the methods that take none.
	ctx     context.Context
	conn    *pgx.Conn
	options pgx.TxOptions
	// begun is nil until the server has the transaction.
	begun pgx.Tx
	// deferred goes before any further statement. It stays until the server has run it.
	deferred   *statement
	deferredBy *Store
}

// closedTx answers every use with pgx.ErrTxClosed.
var closedTx = func() pgx.Tx {
	var batch pgx.Batch
	batch.BeginTx(pgx.TxOptions{})
	return pgx.FailedBatchResults(&batch, pgx.ErrTxClosed).Tx()
}()

// catchUp sends what has been put off.
func (t *lazyTx) catchUp(ctx context.Context) (err error) {
	if t.begun == nil {
		if err = ctx.Err(); err == nil { // pgx closes the connection after a BEGIN that was never sent.
			t.begun, err = t.conn.BeginTx(ctx, t.options)
		}
	} else if t.deferred != nil {
		if err = t.deferredBy.send(ctx, t.begun, *t.deferred); err == nil {
			t.deferred = nil
		}
	}
	return err
}

// beginWith sends BEGIN and what queue adds in one round trip. If the server runs none
// of it, the transaction has still not begun.
func (t *lazyTx) beginWith(ctx context.Context, queue func(*pgx.Batch)) error {
	var batch pgx.Batch
	batch.BeginTx(t.options)
	queue(&batch)
	results := t.conn.SendBatch(ctx, &batch)
	err := results.Close()
	if err == nil || t.conn.PgConn().TxStatus() != 'I' {
		t.begun = results.Tx()
	}
	return err
}

func (t *lazyTx) send(ctx context.Context, s *Store, statements ...statement) error {
	if t.begun == nil {
		return t.beginWith(ctx, func(batch *pgx.Batch) { s.queue(batch, statements) })
	}
	if err := t.catchUp(ctx); err != nil {
		return err
	}
	return s.send(ctx, t.begun, statements...)
}

func (t *lazyTx) session() uint32 { return t.conn.PgConn().PID() }

func (t *lazyTx) unused() *lazyTx {
	if t.begun != nil {
		return nil
	}
	return t
}

// putOff keeps a statement for the next round trip, unless that is bound to fail.
func (t *lazyTx) putOff(s *Store, st statement) bool {
	conn := t.conn.PgConn()
	if t.deferred != nil || conn.IsClosed() || conn.IsBusy() || conn.TxStatus() != 'T' {
		return false
	}
	t.deferred, t.deferredBy = &st, s
	return true
}

// catchUpOrClose is catchUp for a connection that the application holds. Without a
// transaction, each statement on it would commit by itself.
func (t *lazyTx) catchUpOrClose(ctx context.Context) error {
	err := t.catchUp(ctx)
	if err != nil {
		_ = t.conn.Close(ctx)
	}
	return err
}

// restart rolls everything back. It begins again at once, since the application may have
// kept the connection.
func (t *lazyTx) restart(ctx context.Context) error {
	if t.begun == nil {
		return nil
	}
	if err := t.Rollback(ctx); err != nil {
		return err
	}
	t.begun = nil
	return t.catchUpOrClose(ctx)
}

var errCommitsItself = errors.New("postgres: a function must not commit the transaction that it is given")

// Commit is refused, since a Local may have no result yet, or a hook no mark that it is done.
func (*lazyTx) Commit(context.Context) error { return errCommitsItself }

func (t *lazyTx) commit(ctx context.Context) error {
	if t.deferred != nil {
		err := t.deferredBy.send(ctx, t.begun, *t.deferred, statement{sql: commit})
		if err != nil {
			_ = t.Rollback(ctx) // If this fails, pgx closes the connection.
		}
		t.begun, t.deferred = closedTx, nil
		return err
	}
	if err := t.catchUp(ctx); err != nil {
		return err
	}
	return t.begun.Commit(ctx)
}

func (t *lazyTx) Rollback(ctx context.Context) error {
	if t.deferred = nil; t.begun == nil {
		t.begun = closedTx
		return nil
	}
	return t.begun.Rollback(ctx)
}

func (t *lazyTx) Begin(ctx context.Context) (pgx.Tx, error) {
	if err := t.catchUp(ctx); err != nil {
		return nil, err
	}
	return t.begun.Begin(ctx)
}

func (t *lazyTx) Prepare(ctx context.Context, name, sql string) (*pgconn.StatementDescription, error) {
	if err := t.catchUp(ctx); err != nil {
		return nil, err
	}
	return t.begun.Prepare(ctx, name, sql)
}

func (t *lazyTx) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	if err := t.catchUp(ctx); err != nil {
		return pgconn.CommandTag{}, err
	}
	return t.begun.Exec(ctx, sql, args...)
}

func (t *lazyTx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	if err := t.catchUp(ctx); err != nil {
		return pgx.FailedBatchResults(new(pgx.Batch), err).Query()
	}
	return t.begun.Query(ctx, sql, args...)
}

func (t *lazyTx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	if err := t.catchUp(ctx); err != nil {
		return pgx.FailedBatchResults(new(pgx.Batch), err).QueryRow()
	}
	return t.begun.QueryRow(ctx, sql, args...)
}

func (t *lazyTx) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	if err := t.catchUp(ctx); err != nil {
		return pgx.FailedBatchResults(batch, err)
	}
	return t.begun.SendBatch(ctx, batch)
}

func (t *lazyTx) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error) {
	if err := t.catchUp(ctx); err != nil {
		return 0, err
	}
	return t.begun.CopyFrom(ctx, table, columns, rows)
}

func (t *lazyTx) LargeObjects() pgx.LargeObjects {
	if t.catchUp(t.ctx) != nil {
		return closedTx.LargeObjects()
	}
	return t.begun.LargeObjects()
}

func (t *lazyTx) Conn() *pgx.Conn {
	_ = t.catchUpOrClose(t.ctx) // The next use fails.
	return t.conn
}
