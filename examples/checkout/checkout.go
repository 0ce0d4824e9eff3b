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
	id      TEXT PRIMARY KEY,
	paid_by TEXT -- The ID of the operation that paid, or NULL.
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

// paymentKey has the shop as its scope, whoever pays, because subjects compete only
// within a scope. The order is in its name, so one client's keys reach no other order.
func paymentKey(order, clientKey string) operation.Key {
	return operation.Key{Scope: "shop", Name: order + "/" + clientKey}
}

// checkout places an order and pays for it. While operation.Retryable(err), call it again with the same clientKey.
func (s *shop) checkout(ctx context.Context, clientKey string, payment bank.Payment) error {
	key := paymentKey(payment.Order, clientKey)
	order := engine.Exclusive("order:" + payment.Order) // No other card or customer can also pay.

	// Store the order and its charge together, or neither.
	err := s.store.Transact(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if _, err := s.charge.SubmitTx(ctx, sqlite.Tx(tx), key, payment, order); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, "INSERT INTO orders VALUES (?, NULL) ON CONFLICT DO NOTHING", payment.Order)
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
	update := "UPDATE orders SET paid_by = ?1 WHERE id = ?2"
	if s.Record.Status != operation.StatusCommitted { // Clear only its own mark: another card may have paid.
		update = "UPDATE orders SET paid_by = NULL WHERE paid_by = ?1 AND id = ?2"
	}
	_, err := tx.ExecContext(ctx, update, s.Record.ID.String(), s.Request.Order)
	return err
}
