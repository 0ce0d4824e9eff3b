package main

import (
	"context"
	"database/sql"

	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/examples/internal/bank"
	"github.com/sekali-go/sekali/operation"
)

const schema = `CREATE TABLE IF NOT EXISTS orders (
	customer TEXT NOT NULL,
	id       TEXT NOT NULL,
	paid_by  TEXT, -- The ID of the operation that paid, or NULL.
	PRIMARY KEY (customer, id)
)`

type shop struct {
	store  *sqlite.Store
	charge *engine.Handle[bank.Payment, bank.Receipt]
}

// newShop runs in every process, so that any of them can settle a charge and mark its order.
func newShop(ctx context.Context, store *sqlite.Store, eng *engine.Engine, provider bank.Provider) (*shop, error) {
	if _, err := store.DB().ExecContext(ctx, schema); err != nil {
		return nil, err
	}
	charge, err := engine.Register(eng, engine.Kind[bank.Payment, bank.Receipt]{
		Name: "charge", Provider: provider, Retention: operation.Forever, OnSettled: sqlite.Hook(markOrder),
	})
	return &shop{store: store, charge: charge}, err
}

// checkout places an order and pays for it. While operation.Retryable(err), call it again with the same key.
func (s *shop) checkout(ctx context.Context, key operation.Key, payment bank.Payment) error {
	order := engine.Exclusive("order:" + payment.Order) // A second card cannot also pay.

	// Store the order and its charge together, or neither.
	err := s.store.Transact(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if _, err := s.charge.SubmitTx(ctx, sqlite.Tx(tx), key, payment, order); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, "INSERT INTO orders VALUES (?, ?, NULL) ON CONFLICT DO NOTHING", key.Scope, payment.Order)
		return err
	})
	if err != nil {
		return err
	}

	// Call now. If this process dies first, a dispatcher calls; if it dies later, a reconciler asks.
	_, err = s.charge.Do(ctx, key, payment, order)
	return err
}

// markOrder is the kind's OnSettled hook. It takes effect once, in whichever process settles the charge.
func markOrder(ctx context.Context, tx *sql.Tx, s engine.Settled[bank.Payment, bank.Receipt]) error {
	update := "UPDATE orders SET paid_by = ?1 WHERE customer = ?2 AND id = ?3"
	if s.Record.Status != operation.StatusCommitted { // Clear only its own mark: another card may have paid.
		update = "UPDATE orders SET paid_by = NULL WHERE paid_by = ?1 AND customer = ?2 AND id = ?3"
	}
	_, err := tx.ExecContext(ctx, update, s.Record.ID.String(), s.Record.Key.Scope, s.Request.Order)
	return err
}
