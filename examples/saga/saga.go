package main

import (
	"context"
	"database/sql"
	"errors"

	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/examples/internal/bank"
	"github.com/sekali-go/sekali/operation"
)

const schema = `
CREATE TABLE IF NOT EXISTS stock  (item TEXT PRIMARY KEY, count INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, status TEXT NOT NULL)`

type order struct {
	Customer, Item string
	Payment        bank.Payment
}

type saga struct {
	store          *sqlite.Store
	charge, refund *engine.Handle[bank.Payment, bank.Receipt]
	reserve        *engine.Local[string, bool]
	log            func(step string)
}

// newSaga registers the steps. They retain for ever, since a step that had expired would run again.
func newSaga(ctx context.Context, store *sqlite.Store, eng *engine.Engine, charges, refunds bank.Provider, log func(string)) (*saga, error) {
	type kind = engine.Kind[bank.Payment, bank.Receipt]
	charge, err1 := engine.Register(eng, kind{Name: "charge", Provider: charges, Retention: operation.Forever})
	refund, err2 := engine.Register(eng, kind{Name: "refund", Provider: refunds, Retention: operation.Forever})
	reserve, err3 := engine.RegisterLocal(eng, engine.LocalKind[string, bool]{Name: "reserve", Retention: operation.Forever})
	_, err4 := store.DB().ExecContext(ctx, schema)
	return &saga{store: store, charge: charge, refund: refund, reserve: reserve, log: log}, errors.Join(err1, err2, err3, err4)
}

// run takes an order to its end. After a crash, or while operation.Retryable(err),
// run it again from the top: the steps that are done replay their answers, so every
// run takes the same branches. Any other error needs a person.
func (s *saga) run(ctx context.Context, o order) error {
	key := operation.Key{Scope: o.Customer, Name: "order-" + o.Payment.Order}

	paid, err := s.charge.Do(ctx, key.Child("charge"), o.Payment)
	s.log("charge")
	if errors.Is(err, operation.ErrNoEffect) {
		// This shop does not wait for a bank that is down. But another run could
		// still pay under the key, so only Cancel makes it safe to give up.
		paid, err = s.charge.Cancel(ctx, key.Child("charge"))
		s.log("cancel")
		if err == nil {
			err = operation.ErrCancelled
		}
	}
	switch {
	case errors.Is(err, operation.ErrDeclined), errors.Is(err, operation.ErrCancelled):
		return s.finish(ctx, o, "unpaid")
	case errors.Is(err, operation.ErrRedacted), errors.Is(err, operation.ErrUnreadable):
		return err // There is no receipt, and a refund would need it.
	case err != nil && !errors.Is(err, operation.ErrCommitted):
		return err // It may have been paid, so neither go on nor give up.
	}

	reserved, err := s.reserveStock(ctx, key.Child("reserve"), o.Item)
	s.log("reserve")
	if err != nil {
		return err
	}
	if reserved {
		return s.finish(ctx, o, "confirmed")
	}

	back := bank.Payment{Refunds: paid.Value.ID, Amount: o.Payment.Amount, Currency: o.Payment.Currency}
	_, err = s.refund.Do(ctx, key.Child("refund"), back)
	s.log("refund")
	if err != nil {
		return err
	}
	return s.finish(ctx, o, "refunded")
}

// reserveStock stores "sold out" as a result, not as an error. An error would free
// the key, and after new stock came in, a later run would confirm a refunded order.
func (s *saga) reserveStock(ctx context.Context, key operation.Key, item string) (reserved bool, err error) {
	err = s.store.Transact(ctx, func(ctx context.Context, tx *sql.Tx) error {
		res, err := s.reserve.Do(ctx, sqlite.Tx(tx), key, item, func(ctx context.Context) (bool, error) {
			update, err := tx.ExecContext(ctx, "UPDATE stock SET count = count - 1 WHERE item = ? AND count > 0", item)
			if err != nil {
				return false, err
			}
			rows, err := update.RowsAffected()
			return rows == 1, err
		})
		reserved = res.Value
		return err
	})
	return reserved, err
}

func (s *saga) finish(ctx context.Context, o order, status string) error {
	_, err := s.store.DB().ExecContext(ctx, "INSERT INTO orders VALUES (?, ?) ON CONFLICT DO NOTHING", o.Payment.Order, status)
	s.log("finish")
	return err
}
