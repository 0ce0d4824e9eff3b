package main

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"

	"github.com/jackc/pgx/v5"

	"github.com/sekali-go/sekali/adapters/middleware"
	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
)

const (
	orders      = 10_000
	payOrderSQL = "UPDATE orders SET paid = paid + 1 WHERE id = $1"
)

// orderOf returns the row that a payment updates.
func orderOf(r request) int { return r.Amount % orders }

// withOrders runs work beside a table of orders, and checks that each payment
// updated one of them once.
func (t *trial) withOrders(ctx context.Context, work func() error) error {
	err := t.exec(ctx, "CREATE TABLE orders (id integer PRIMARY KEY, paid integer NOT NULL)", fmt.Sprintf(
		"WITH RECURSIVE n (id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM n WHERE id < %d) INSERT INTO orders SELECT id, 0 FROM n", orders-1))
	if err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	updates, err := t.number(ctx, "SELECT sum(paid) FROM orders")
	if err == nil && updates != t.issued.Load() {
		return fmt.Errorf("%d operations made %d updates", t.issued.Load(), updates)
	}
	return err
}

// payOrder takes either store's transaction.
func payOrder[Tx any](ctx context.Context, tx Tx, r request) (err error) {
	switch tx := any(tx).(type) {
	case pgx.Tx:
		_, err = tx.Exec(ctx, payOrderSQL, orderOf(r))
	case *sql.Tx:
		_, err = tx.ExecContext(ctx, payOrderSQL, orderOf(r))
	}
	return err
}

func onSettled[Tx any](ctx context.Context, tx Tx, s engine.Settled[request, result]) error {
	return payOrder(ctx, tx, s.Request)
}

func runHook(ctx context.Context, t *trial) error {
	return t.withOrders(ctx, func() error {
		if t.System == "handwritten" {
			h, err := openHandwritten(ctx, &t.database, t.charge)
			if err != nil {
				return err
			}
			h.withOrder = true
			return t.measure(ctx, h.target(h.pay), t.fresh)
		}
		kind := t.kind()
		kind.OnSettled = sqlite.Hook(onSettled[*sql.Tx])
		if t.postgres() {
			kind.OnSettled = postgres.Hook(onSettled[pgx.Tx])
		}
		s, err := openSekali(ctx, &t.database, kind)
		if err != nil {
			return err
		}
		return t.measure(ctx, s.target(), t.fresh)
	})
}

// transactions is how an application runs and wraps its own transactions.
type transactions[Tx any] struct {
	*trial
	run  func(context.Context, func(context.Context, Tx) error) error
	wrap func(Tx) engine.Tx
}

// transactional is transactions, whatever their type.
type transactional interface {
	local(context.Context, *engine.Engine) (target, error)
	inTx(context.Context, *engine.Engine) (target, error)
}

func runLocal(ctx context.Context, t *trial) error { return t.transact(ctx, transactional.local) }
func runInTx(ctx context.Context, t *trial) error  { return t.transact(ctx, transactional.inTx) }

func (t *trial) transact(ctx context.Context, open func(transactional, context.Context, *engine.Engine) (target, error)) error {
	return t.withOrders(ctx, func() error {
		s, err := openSekali(ctx, &t.database, t.kind())
		if err != nil {
			return err
		}
		var app transactional
		if store, ok := s.store.(*sqlite.Store); ok {
			app = transactions[*sql.Tx]{t, store.Transact, sqlite.Tx}
		} else {
			pool, err := t.pool(ctx)
			if err != nil {
				return err
			}
			app = transactions[pgx.Tx]{t, postgres.Transact(pool), postgres.Tx}
		}
		to, err := open(app, ctx, s.engine)
		if err != nil {
			return err
		}
		return t.measure(ctx, to, t.fresh)
	})
}

func (app transactions[Tx]) credit(ctx context.Context, tx Tx, r request) (result, error) {
	if err := payOrder(ctx, tx, r); err != nil {
		return result{}, err
	}
	return app.charge(ctx, r)
}

func (app transactions[Tx]) local(_ context.Context, eng *engine.Engine) (target, error) {
	local, err := engine.RegisterLocal(eng, engine.LocalKind[request, result]{Name: "credit"})
	return target{paid: sekaliPaid, do: func(ctx context.Context, p payment) error {
		return app.run(ctx, func(ctx context.Context, tx Tx) error {
			_, err := local.Do(ctx, app.wrap(tx), keyOf(p), p.request, func(ctx context.Context) (result, error) {
				return app.credit(ctx, tx, p.request)
			})
			return err
		})
	}}, err
}

func (app transactions[Tx]) inTx(ctx context.Context, eng *engine.Engine) (target, error) {
	return app.serveMiddleware(ctx, eng, middleware.InTx(app.run, app.wrap), func(r *http.Request, p payment) (result, error) {
		return app.credit(r.Context(), middleware.Tx[Tx](r), p.request)
	})
}
