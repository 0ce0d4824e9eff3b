package postgres

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
)

// Tx lets the engine write in a pgx transaction on the store's database.
func Tx(tx pgx.Tx) engine.Tx {
	if tx == nil {
		return nil
	}
	return pgxSender(tx)
}

func pgxSender(tx pgx.Tx) transaction {
	return func(ctx context.Context, s *Store, statements ...statement) error {
		return s.send(ctx, tx, statements...)
	}
}

// SQLTx lets the engine write in a database/sql transaction on the store's database.
func SQLTx(tx *sql.Tx) engine.Tx {
	if tx == nil {
		return nil
	}
	return sqlSender(tx)
}

func sqlSender(tx *sql.Tx) transaction {
	return func(ctx context.Context, s *Store, statements ...statement) error {
		for _, st := range statements {
			if err := table.Each(ctx, tx, s.qualify(st.sql), st.args, st.row); err != nil {
				return err
			}
		}
		return nil
	}
}

// transaction sends statements inside an open transaction.
type transaction func(context.Context, *Store, ...statement) error

func (send transaction) Savepoint(ctx context.Context, store engine.Store, work func(engine.Rows) error) error {
	s, ok := store.(*Store)
	if !ok {
		return table.ErrOtherDatabase
	}
	if err := send.bounded(ctx, s, statement{sql: "SAVEPOINT sekali"}); err != nil {
		return fmt.Errorf("postgres: %w", err)
	}
	release := statement{sql: "RELEASE SAVEPOINT sekali"}
	return table.KeepOrUndo(
		func() error {
			if err := send.checkDatabase(ctx, s); err != nil {
				return err
			}
			return work(send.rows(s))
		},
		func() error { return send.bounded(ctx, s, release) },
		func() error {
			ctx := context.WithoutCancel(ctx)
			// Alone, because a failed transaction cannot prepare the statement after it.
			if err := send.bounded(ctx, s, statement{sql: "ROLLBACK TO SAVEPOINT sekali"}); err != nil {
				return err
			}
			return send.bounded(ctx, s, release)
		})
}

// bounded sends statements under the store's deadline.
func (send transaction) bounded(ctx context.Context, s *Store, statements ...statement) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	return send(ctx, s, statements...)
}

func (send transaction) checkDatabase(ctx context.Context, s *Store) error {
	var installation []byte
	err := send.bounded(ctx, s, query("SELECT installation FROM sekali_schema", &installation))
	if sqlState(err) == "42P01" || err == nil && !bytes.Equal(installation, s.installation[:]) {
		return table.ErrOtherDatabase
	}
	return err
}

// A write in a transaction shortens the lock timeout and then puts the caller's back.
var (
	openTxWrite  = `SELECT clock_timestamp(), concat(set_config('sekali.lock_timeout', current_setting('lock_timeout'), true), ` + set(true, lockTimeout) + `)`
	closeTxWrite = `SELECT set_config('lock_timeout', current_setting('sekali.lock_timeout'), true)`
	openTxRead   = `SELECT clock_timestamp(), ''`
)

func (send transaction) rows(s *Store) rows {
	r := s.rows
	r.roundTrip = func(ctx context.Context, why purpose, statements ...statement) (now time.Time, err error) {
		begin := query(openTxRead, &now, new(string))
		statements = s.dialect().frameInTx(why, statements)
		if why == toWrite {
			begin.sql = openTxWrite
			statements = append(statements, statement{sql: closeTxWrite})
		}
		if err := send.bounded(ctx, s, slices.Insert(statements, 0, begin)...); err != nil {
			if sqlState(err) == "40001" { // Only a new transaction can get past it.
				return now, fmt.Errorf("postgres: %w: %w", engine.ErrNotWritten, err)
			}
			return now, classify(err)
		}
		return now, nil
	}
	return r
}

// Transact returns a function that runs work in a transaction on the
// application's pool, and commits unless work fails. It is the form that
// middleware.InTx takes.
func Transact(pool *pgxpool.Pool) func(ctx context.Context, work func(context.Context, pgx.Tx) error) error {
	return func(ctx context.Context, work func(context.Context, pgx.Tx) error) error {
		return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error { return work(ctx, tx) })
	}
}

// SQLTransact is [Transact] for database/sql.
func SQLTransact(db *sql.DB) func(ctx context.Context, work func(context.Context, *sql.Tx) error) error {
	return func(ctx context.Context, work func(context.Context, *sql.Tx) error) error {
		return table.Transact(ctx, db, func(tx *sql.Tx) error { return work(ctx, tx) })
	}
}
