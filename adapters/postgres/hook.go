package postgres

import (
	"context"
	"database/sql"

	"github.com/jackc/pgx/v5"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
)

// Hook makes a hook that runs in a transaction on one of the store's hook
// connections. That transaction also marks the hook as done, so what run writes in it
// takes effect exactly once. run must not commit or roll it back.
func Hook[Req, Res any](run func(context.Context, pgx.Tx, engine.Settled[Req, Res]) error) engine.Hook[Req, Res] {
	return table.Hook(run, func(ctx context.Context, s *Store, work func(context.Context, pgx.Tx, engine.Rows) error) error {
		return s.hookEnded(pgx.BeginFunc(ctx, s.hooks, func(tx pgx.Tx) error { return work(ctx, tx, pgxSender(tx).rows(s)) }))
	})
}

// SQLHook is [Hook] for database/sql.
func SQLHook[Req, Res any](run func(context.Context, *sql.Tx, engine.Settled[Req, Res]) error) engine.Hook[Req, Res] {
	return table.Hook(run, func(ctx context.Context, s *Store, work func(context.Context, *sql.Tx, engine.Rows) error) error {
		return s.hookEnded(table.Transact(ctx, s.sqlHooks, func(tx *sql.Tx) error { return work(ctx, tx, sqlSender(tx).rows(s)) }))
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
