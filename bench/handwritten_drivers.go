package main

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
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

func (d postgresDriver) settleWithOrder(ctx context.Context, order int, args ...any) error {
	return pgx.BeginFunc(ctx, d.pool, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, settleSQL, args...)
		if err == nil {
			_, err = tx.Exec(ctx, payOrderSQL, order)
		}
		return err
	})
}

// sqliteDriver has one connection for writes, so that writers queue in Go and not
// in SQLite's sleeping busy handler, and four for reads.
type sqliteDriver struct {
	writer   *sql.DB
	prepared map[string]*sql.Stmt
}

func openSQLiteDriver(ctx context.Context, d *database) (driver, error) {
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
		s.writer, err = prepare(1, claimSQL, settleSQL)
	}
	return s, err
}

func (d *sqliteDriver) exec(ctx context.Context, query string, args ...any) (int64, error) {
	res, err := d.prepared[query].ExecContext(ctx, args...)
	if err != nil {
		return 0, err
	}
	return res.RowsAffected()
}

func (d *sqliteDriver) read(ctx context.Context, p payment, into ...any) error {
	return d.prepared[readSQL].QueryRowContext(ctx, p.scope, p.key).Scan(into...)
}

func (d *sqliteDriver) settleWithOrder(ctx context.Context, order int, args ...any) error {
	tx, err := d.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It does nothing after a commit.
	if _, err := tx.StmtContext(ctx, d.prepared[settleSQL]).ExecContext(ctx, args...); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, payOrderSQL, order); err != nil {
		return err
	}
	return tx.Commit()
}
