// Package shop adds sekali to a service that already has a PostgreSQL pool. This file
// is the fastest way to keep an order in step with its charge. The others do the same
// in the transactions of GORM, sqlx and sqlc.
package shop

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/examples/internal/bank"
	"github.com/sekali-go/sekali/operation"
)

type (
	charges = engine.Handle[bank.Payment, bank.Receipt]
	settled = engine.Settled[bank.Payment, bank.Receipt]
	hook    = engine.Hook[bank.Payment, bank.Receipt]
)

// openStore connects as pool does, with its passwords, tracer and registered types.
func openStore(ctx context.Context, pool *pgxpool.Pool) (*postgres.Store, error) {
	store, err := postgres.Open(ctx, "", postgres.Config{Pool: pool.Config()})
	return store, err
}

// checkout places an order and pays for it. While operation.Retryable(err), call it again with the same clientKey.
func checkout(ctx context.Context, charge *charges, clientKey string, payment bank.Payment) error {
	key := operation.Key{Scope: "shop", Name: payment.Order + "/" + clientKey}
	_, err := charge.Do(ctx, key, payment,
		engine.Exclusive("order:"+payment.Order), // No other key of this scope can also pay.
		postgres.With(func(b *pgx.Batch) { // Stored with the charge, before anything is sent.
			b.Queue("INSERT INTO orders (id) VALUES ($1) ON CONFLICT DO NOTHING", payment.Order)
		}))
	return err
}

// markOrder is the kind's OnSettled. It takes effect once, in whichever process settles the charge.
var markOrder = postgres.BatchHook(func(b *pgx.Batch, s engine.Settled[bank.Payment, bank.Receipt]) error {
	update := "UPDATE orders SET paid_by = $1 WHERE id = $2"
	if s.Record.Status != operation.StatusCommitted { // Clear only its own mark: another card may have paid.
		update = "UPDATE orders SET paid_by = NULL WHERE paid_by = $1 AND id = $2"
	}
	b.Queue(update, s.Record.ID.String(), s.Request.Order)
	return nil
})
