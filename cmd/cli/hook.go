package cli

import (
	"context"
	"database/sql"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
)

// Hook is [postgres.SQLHook] or [sqlite.Hook], whichever fits the config's database.
// What run writes in the transaction takes effect exactly once. A program for one
// database can use that store's own hooks instead.
func Hook[Req, Res any](run func(context.Context, *sql.Tx, engine.Settled[Req, Res]) error) engine.Hook[Req, Res] {
	return eitherHook[Req, Res]{postgres.SQLHook(run), sqlite.Hook(run)}
}

type eitherHook[Req, Res any] struct{ postgres, sqlite engine.Hook[Req, Res] }

func (h eitherHook[Req, Res]) on(store engine.Store) engine.Hook[Req, Res] {
	if _, ok := store.(*postgres.Store); ok {
		return h.postgres
	}
	return h.sqlite
}

func (h eitherHook[Req, Res]) Fits(store engine.Store) error { return h.on(store).Fits(store) }

func (h eitherHook[Req, Res]) Run(ctx context.Context, store engine.Store, settled engine.Settled[Req, Res], markDone func(engine.Rows) error) error {
	return h.on(store).Run(ctx, store, settled, markDone)
}
