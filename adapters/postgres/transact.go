package postgres

import (
	"context"
	"database/sql"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sekali-go/sekali/adapters/internal/table"
)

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
