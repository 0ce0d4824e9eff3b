//go:build linux

package main

import (
	"context"
	"database/sql"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sekali-go/sekali/adapters/middleware"
	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/crashtest/plan"
)

// database is all that differs between the stores.
type database struct {
	store engine.Store
	inTx  middleware.Mode
	// order writes an InTx handler's row, and returns its transaction.
	order func(r *http.Request, name string) (engine.Tx, error)
}

// openDatabase keeps trying, since a process may start while the database is down.
func openDatabase(ctx context.Context, source string) database {
	open := openSQLite
	if strings.Contains(source, "://") {
		open = openPostgres
	}
	for {
		db, err := open(ctx, source)
		if err == nil {
			return db
		}
		slog.Error("could not open the database", "error", err)
		time.Sleep(100 * time.Millisecond)
	}
}

func openSQLite(ctx context.Context, path string) (database, error) {
	store, err := sqlite.Open(ctx, path, sqlite.Config{})
	if err != nil {
		return database{}, err
	}
	return database{store, middleware.InTx(store.Transact, sqlite.Tx), func(r *http.Request, name string) (engine.Tx, error) {
		tx := middleware.Tx[*sql.Tx](r)
		_, err := tx.ExecContext(r.Context(), plan.InsertEffect, name, string(plan.Ordered))
		return sqlite.Tx(tx), err
	}}, nil
}

func openPostgres(ctx context.Context, url string) (database, error) {
	store, err := postgres.Open(ctx, url, postgres.Config{})
	if err != nil {
		return database{}, err
	}
	pool, err := pgxpool.New(ctx, url)
	return database{store, middleware.InTx(postgres.Transact(pool), postgres.Tx), func(r *http.Request, name string) (engine.Tx, error) {
		tx := middleware.Tx[pgx.Tx](r)
		_, err := tx.Exec(r.Context(), plan.InsertEffect, name, string(plan.Ordered))
		return postgres.Tx(tx), err
	}}, err
}

// settledHook writes a row for each settlement.
func settledHook[Req, Res any](store engine.Store) engine.Hook[Req, Res] {
	if _, ok := store.(*sqlite.Store); ok {
		return sqlite.Hook(func(ctx context.Context, tx *sql.Tx, s engine.Settled[Req, Res]) error {
			_, err := tx.ExecContext(ctx, plan.InsertEffect, s.Record.Key.Name, string(s.Record.Status))
			return err
		})
	}
	return postgres.Hook(func(ctx context.Context, tx pgx.Tx, s engine.Settled[Req, Res]) error {
		_, err := tx.Exec(ctx, plan.InsertEffect, s.Record.Key.Name, string(s.Record.Status))
		return err
	})
}
