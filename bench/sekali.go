package main

import (
	"context"
	"io"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
	"github.com/sekali-go/sekali/reconciler"
)

const sekaliPaid = "SELECT key FROM sekali_operations WHERE status = 'committed'"

// sekali is an engine with its default settings.
type sekali struct {
	store interface {
		engine.Store
		io.Closer
	}
	engine     *engine.Engine
	reconciler *reconciler.Reconciler
	charge     *engine.Handle[request, result]
	options    []engine.Option // For each call of a target.
}

// openSekali returns an engine with one kind, and its reconciler running.
func openSekali(ctx context.Context, d *database, kind engine.Kind[request, result]) (*sekali, error) {
	s, err := openEngine(ctx, d)
	if err != nil {
		return nil, err
	}
	s.charge, err = engine.Register(s.engine, kind)
	d.background(ctx, s.reconciler.Run)
	return s, err
}

func openEngine(ctx context.Context, d *database) (_ *sekali, err error) {
	s := &sekali{}
	if d.postgres() {
		s.store, err = postgres.Open(ctx, d.source, postgres.Config{})
	} else {
		s.store, err = sqlite.Open(ctx, d.source, sqlite.Config{})
	}
	if err != nil {
		return nil, err
	}
	d.onClose(s.store.Close)
	if store, ok := s.store.(*postgres.Store); ok && d.citus {
		if _, err := store.Distribute(ctx); err != nil {
			return nil, err
		}
	}
	if s.engine, err = engine.New(s.store, engine.Config{Logger: quiet}); err != nil {
		return nil, err
	}
	d.onClose(func() error { return s.engine.Close(context.WithoutCancel(ctx)) })
	s.reconciler, err = reconciler.New(s.engine, reconciler.Config{Logger: quiet})
	return s, err
}

func (s *sekali) target(opts ...engine.Option) target {
	if s != nil {
		opts = append(opts, s.options...)
	}
	return target{paid: sekaliPaid, do: func(ctx context.Context, p payment) error {
		_, err := s.charge.Do(ctx, keyOf(p), p.request, opts...)
		return err
	}}
}

func keyOf(p payment) operation.Key { return operation.Key{Scope: p.scope, Name: p.key} }

// adapter is for a provider whose calls all succeed.
type adapter struct{ call provider }

func (a adapter) Call(ctx context.Context, attempt engine.Attempt[request]) (engine.Outcome[result], error) {
	res, err := a.call(ctx, attempt.Request)
	return succeeded(res), err
}

func (adapter) Lookup(_ context.Context, attempt engine.Attempt[request]) (engine.Outcome[result], error) {
	return succeeded(answer(attempt.Request)), nil
}

func succeeded(res result) engine.Outcome[result] {
	return engine.Outcome[result]{Verdict: operation.Succeeded, Value: res, ProviderID: res.ID}
}
