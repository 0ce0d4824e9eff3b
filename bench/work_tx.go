package main

import (
	"context"
	"database/sql"
	"net/http"

	"github.com/jackc/pgx/v5"

	"github.com/sekali-go/sekali/adapters/middleware"
	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
)

type (
	settled = engine.Settled[request, result]
	// hookMaker makes a hook that runs one statement.
	hookMaker func(*trial, func(request) statement) engine.Hook[request, result]
)

func (t *trial) hook(of func(request) statement) engine.Hook[request, result] {
	if t.postgres() {
		return postgres.Hook(func(ctx context.Context, tx pgx.Tx, s settled) error { return execIn(ctx, tx, of(s.Request)) })
	}
	return sqlite.Hook(func(ctx context.Context, tx *sql.Tx, s settled) error { return execIn(ctx, tx, of(s.Request)) })
}

func (t *trial) batchHook(of func(request) statement) engine.Hook[request, result] {
	if t.postgres() {
		return postgres.BatchHook(func(b *pgx.Batch, s settled) error { st := of(s.Request); b.Queue(st.sql, st.args...); return nil })
	}
	return sqlite.BatchHook(func(b *sqlite.Batch, s settled) error { st := of(s.Request); b.Queue(st.sql, st.args...); return nil })
}

func (t *trial) with(s statement) engine.Option {
	if t.postgres() {
		return postgres.With(func(b *pgx.Batch) { b.Queue(s.sql, s.args...) })
	}
	return sqlite.With(func(b *sqlite.Batch) { b.Queue(s.sql, s.args...) })
}

func runHook(ctx context.Context, t *trial) error      { return t.hooked(ctx, (*trial).hook) }
func runBatchHook(ctx context.Context, t *trial) error { return t.hooked(ctx, (*trial).batchHook) }

func (t *trial) hooked(ctx context.Context, hook hookMaker) error {
	return t.measureBeside(ctx, totalTable, func() (target, error) {
		if t.System != "sekali" {
			h, err := t.openPeer(ctx, addPaidSQL)
			h.after = addToTotal
			return h.target(h.pay), err
		}
		s, err := t.openHooked(ctx, hook(t, addToTotal))
		return s.target(), err
	})
}

// openHooked returns an engine whose kind has a hook, which may be nil.
func (t *trial) openHooked(ctx context.Context, hook engine.Hook[request, result]) (*sekali, error) {
	kind := t.kind()
	kind.OnSettled = hook
	return t.openSekali(ctx, kind)
}

func runCheckout(ctx context.Context, t *trial) error {
	return t.checkout(ctx, (*trial).batchHook, func(s *sekali) (target, error) {
		return target{paid: sekaliPaid, do: func(ctx context.Context, p payment) error {
			_, err := s.charge.Do(ctx, keyOf(p), p.request, t.with(addOrder(p.request)))
			return err
		}}, nil
	})
}

func runOutbox(ctx context.Context, t *trial) error {
	return t.checkout(ctx, (*trial).hook, func(s *sekali) (target, error) { return t.transact(ctx, s, transactional.outbox) })
}

func (t *trial) checkout(ctx context.Context, hook hookMaker, open func(*sekali) (target, error)) error {
	return t.measureBeside(ctx, orderTable, func() (target, error) {
		if t.System != "sekali" {
			h, err := t.openPeer(ctx, addOrderSQL, addPaidSQL)
			h.before, h.after = addOrder, payOrder
			return h.target(h.pay), err
		}
		s, err := t.openHooked(ctx, hook(t, payOrder))
		if err != nil {
			return target{}, err
		}
		return open(s)
	})
}

func runLocal(ctx context.Context, t *trial) error {
	return t.locally(ctx, transactional.local, func(h *handwritten) (target, error) { return h.target(h.payLocally), nil })
}

func runInTx(ctx context.Context, t *trial) error {
	return t.locally(ctx, transactional.inTx, func(h *handwritten) (target, error) { return t.servePeer(ctx, h.payLocally) })
}

func (t *trial) locally(ctx context.Context, ours txWorkload, peer func(*handwritten) (target, error)) error {
	return t.measureBeside(ctx, totalTable, func() (target, error) {
		if t.System != "sekali" {
			h, err := t.openPeer(ctx)
			if err != nil {
				return target{}, err
			}
			return peer(h)
		}
		s, err := t.openHooked(ctx, nil)
		if err != nil {
			return target{}, err
		}
		return t.transact(ctx, s, ours)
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
	outbox(context.Context, *sekali) (target, error)
	local(context.Context, *sekali) (target, error)
	inTx(context.Context, *sekali) (target, error)
}

type txWorkload func(transactional, context.Context, *sekali) (target, error)

func (t *trial) transact(ctx context.Context, s *sekali, open txWorkload) (target, error) {
	if store, ok := s.store.(*sqlite.Store); ok {
		return open(transactions[*sql.Tx]{t, store.Transact, sqlite.Tx}, ctx, s)
	}
	pool, err := t.pool(ctx)
	if err != nil {
		return target{}, err
	}
	return open(transactions[pgx.Tx]{t, postgres.Transact(pool), postgres.Tx}, ctx, s)
}

func (app transactions[Tx]) outbox(_ context.Context, s *sekali) (target, error) {
	return target{paid: sekaliPaid, do: func(ctx context.Context, p payment) error {
		err := app.run(ctx, func(ctx context.Context, tx Tx) error {
			if ticket, err := s.charge.SubmitTx(ctx, app.wrap(tx), keyOf(p), p.request); err != nil || ticket.Duplicate {
				return err
			}
			return execIn(ctx, tx, addOrder(p.request))
		})
		if err == nil {
			_, err = s.charge.Do(ctx, keyOf(p), p.request)
		}
		return err
	}}, nil
}

func (app transactions[Tx]) credit(ctx context.Context, tx Tx, r request) (result, error) {
	if err := execIn(ctx, tx, addToTotal(r)); err != nil {
		return result{}, err
	}
	return app.charge(ctx, r)
}

func (app transactions[Tx]) local(_ context.Context, s *sekali) (target, error) {
	local, err := engine.RegisterLocal(s.engine, engine.LocalKind[request, result]{Name: "credit"})
	return target{paid: sekaliPaid, do: func(ctx context.Context, p payment) error {
		return app.run(ctx, func(ctx context.Context, tx Tx) error {
			_, err := local.Do(ctx, app.wrap(tx), keyOf(p), p.request, func(ctx context.Context) (result, error) {
				return app.credit(ctx, tx, p.request)
			})
			return err
		})
	}}, err
}

func (app transactions[Tx]) inTx(ctx context.Context, s *sekali) (target, error) {
	return app.serveMiddleware(ctx, s.engine, middleware.InTx(app.run, app.wrap), func(r *http.Request, p payment) (result, error) {
		return app.credit(r.Context(), middleware.Tx[Tx](r), p.request)
	})
}
