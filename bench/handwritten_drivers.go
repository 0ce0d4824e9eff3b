package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

func createPayments(ctx context.Context, d *database, text, blob string) error {
	return d.exec(ctx, fmt.Sprintf(`CREATE TABLE IF NOT EXISTS payments (
		expires_at bigint NOT NULL, scope %[1]s NOT NULL, key %[1]s NOT NULL, status text NOT NULL, provider_id text,
		fingerprint %[2]s NOT NULL, request %[2]s NOT NULL, result %[2]s, PRIMARY KEY (scope, key))`, text, blob),
		"CREATE INDEX IF NOT EXISTS payments_expiry ON payments (expires_at)")
}

// postgresDriver is pgx, which prepares each statement once for each connection.
type postgresDriver struct{ pool *pgxpool.Pool }

func openPostgresDriver(ctx context.Context, d *database) (driver, error) {
	if err := createPayments(ctx, d, `text COLLATE "C"`, "bytea"); err != nil {
		return nil, err
	}
	pool, err := d.pool(ctx)
	return postgresDriver{pool}, err
}

func (d postgresDriver) exec(ctx context.Context, query string, args ...any) (int64, error) {
	tag, err := d.pool.Exec(ctx, query, args...)
	return tag.RowsAffected(), err
}

func (d postgresDriver) read(ctx context.Context, p payment, into ...any) error {
	return d.pool.QueryRow(ctx, readSQL, p.scope, p.key).Scan(into...)
}

func (d postgresDriver) transact(ctx context.Context, statements ...statement) (bool, error) {
	return unlessRepeated(pgx.BeginFunc(ctx, d.pool, func(tx pgx.Tx) error { return execIn(ctx, tx, statements...) }))
}

// unlessRepeated takes a unique violation for a key that is stored already.
func unlessRepeated(err error) (made bool, _ error) {
	onPostgres, _ := errors.AsType[*pgconn.PgError](err)
	onSQLite, _ := errors.AsType[*sqlite.Error](err)
	if onPostgres != nil && onPostgres.Code == "23505" || onSQLite != nil && onSQLite.Code() == codes.SQLITE_CONSTRAINT_PRIMARYKEY {
		return false, nil
	}
	return err == nil, err
}

func (d postgresDriver) claimWorkSettle(ctx context.Context, claim statement, work func(any) (statement, error)) (claimed bool, err error) {
	err = pgx.BeginFunc(ctx, d.pool, func(tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, claim.sql, claim.args...)
		if claimed = tag.RowsAffected() == 1; !claimed {
			return err
		}
		settle, err := work(tx)
		if err != nil {
			return err
		}
		return execIn(ctx, tx, settle)
	})
	return claimed, err
}

// pipelinedDriver takes the fewest round trips that a caller by itself can.
type pipelinedDriver struct{ postgresDriver }

// transact needs no BEGIN, since a batch is one transaction.
func (d pipelinedDriver) transact(ctx context.Context, statements ...statement) (bool, error) {
	var batch pgx.Batch
	for _, s := range statements {
		batch.Queue(s.sql, s.args...)
	}
	return unlessRepeated(d.pool.SendBatch(ctx, &batch).Close())
}

func (d pipelinedDriver) claimWorkSettle(ctx context.Context, claim statement, work func(any) (statement, error)) (claimed bool, err error) {
	conn, err := d.pool.Acquire(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Release() // The pool drops a connection whose transaction has failed.
	var first, last pgx.Batch
	first.BeginTx(pgx.TxOptions{})
	first.Queue(claim.sql, claim.args...).Exec(func(tag pgconn.CommandTag) error { claimed = tag.RowsAffected() == 1; return nil })
	results := conn.SendBatch(ctx, &first)
	if err := results.Close(); err != nil {
		return false, err
	}
	if claimed {
		settle, err := work(results.Tx())
		if err != nil {
			return false, err
		}
		last.Queue(settle.sql, settle.args...)
	}
	last.Queue("COMMIT")
	return claimed, conn.SendBatch(ctx, &last).Close()
}

// sqliteDriver has one connection for writes, so that writers queue in Go and not
// in SQLite's sleeping busy handler, and four for reads.
type sqliteDriver struct {
	writer   *sql.DB
	prepared map[string]*sql.Stmt
}

func openSQLiteDriver(ctx context.Context, d *database, more []string) (driver, error) {
	if err := createPayments(ctx, d, "text", "blob"); err != nil {
		return nil, err
	}
	s := &sqliteDriver{prepared: map[string]*sql.Stmt{}}
	prepare := func(connections int, queries ...string) (*sql.DB, error) {
		db, err := d.openSQLite()
		if err != nil {
			return nil, err
		}
		db.SetMaxOpenConns(connections)
		db.SetMaxIdleConns(connections)
		for _, query := range queries {
			if s.prepared[query], err = db.PrepareContext(ctx, query); err != nil {
				return nil, err
			}
		}
		return db, nil
	}
	_, err := prepare(4, readSQL)
	if err == nil {
		s.writer, err = prepare(1, append(more, insertSQL, claimSQL, settleSQL)...)
	}
	return s, err
}

func (d *sqliteDriver) exec(ctx context.Context, query string, args ...any) (int64, error) {
	return rowsAffected(d.prepared[query].ExecContext(ctx, args...))
}

func rowsAffected(res sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return res.RowsAffected()
}

func (d *sqliteDriver) read(ctx context.Context, p payment, into ...any) error {
	return d.prepared[readSQL].QueryRowContext(ctx, p.scope, p.key).Scan(into...)
}

func (d *sqliteDriver) transact(ctx context.Context, statements ...statement) (bool, error) {
	return unlessRepeated(d.inTx(ctx, func(tx *sql.Tx) (err error) {
		for i := 0; err == nil && i < len(statements); i++ {
			_, err = d.execIn(ctx, tx, statements[i])
		}
		return err
	}))
}

func (d *sqliteDriver) claimWorkSettle(ctx context.Context, claim statement, work func(any) (statement, error)) (claimed bool, err error) {
	err = d.inTx(ctx, func(tx *sql.Tx) error {
		rows, err := d.execIn(ctx, tx, claim)
		if claimed = rows == 1; !claimed {
			return err
		}
		settle, err := work(tx)
		if err == nil {
			_, err = d.execIn(ctx, tx, settle)
		}
		return err
	})
	return claimed, err
}

func (d *sqliteDriver) execIn(ctx context.Context, tx *sql.Tx, s statement) (int64, error) {
	return rowsAffected(tx.StmtContext(ctx, d.prepared[s.sql]).ExecContext(ctx, s.args...))
}

func (d *sqliteDriver) inTx(ctx context.Context, work func(*sql.Tx) error) error {
	tx, err := d.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It does nothing after a commit.
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}
