package main

import (
	"context"
	"net"
	"net/http"

	"github.com/sekali-go/sekali/adapters/middleware"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/gateway"
)

func runMiddleware(ctx context.Context, t *trial) error {
	return t.overHTTP(ctx, func(s *sekali) (target, error) {
		return t.serveMiddleware(ctx, s.engine, middleware.Once(), func(r *http.Request, p payment) (result, error) {
			return t.charge(r.Context(), p.request)
		})
	})
}

func (t *trial) serveMiddleware(ctx context.Context, eng *engine.Engine, mode middleware.Mode, pay handler) (target, error) {
	idempotent, err := middleware.New(eng, middleware.Config{Mode: mode, Scope: scopeOf})
	if err != nil {
		return target{}, err
	}
	return t.connect(ctx, sekaliPaid, plainServer(idempotent(pay)))
}

func runGateway(ctx context.Context, t *trial) error {
	return t.overHTTP(ctx, func(s *sekali) (target, error) {
		config := gateway.Config{Logger: quiet, MaxRequests: max(gateway.DefaultMaxRequests, 2*t.Callers)}
		for i := range t.scopes {
			config.Clients = append(config.Clients, gateway.Client{Scope: scopeName(i), Token: tokenPrefix + scopeName(i), Kinds: []string{"charge"}})
		}
		handler, err := gateway.New(s.engine, config)
		if err != nil {
			return target{}, err
		}
		return t.connect(ctx, sekaliPaid, func(ctx context.Context, listener net.Listener) error {
			return gateway.Serve(ctx, listener, handler, gateway.ServeConfig{Logger: quiet})
		})
	})
}

func (t *trial) servePeer(ctx context.Context, pay func(context.Context, payment) (result, error)) (target, error) {
	return t.connect(ctx, handwrittenPaid, plainServer(handler(func(r *http.Request, p payment) (result, error) { return pay(r.Context(), p) })))
}

// overHTTP measures the server that serve starts, or else the hand-written one.
func (t *trial) overHTTP(ctx context.Context, serve func(*sekali) (target, error)) error {
	to, err := func() (target, error) {
		if t.System == "handwritten" {
			h, err := openHandwritten(ctx, &t.database, t.charge)
			if err != nil {
				return target{}, err
			}
			return t.servePeer(ctx, h.pay)
		}
		s, err := t.openSekali(ctx, t.kind())
		if err != nil {
			return target{}, err
		}
		return serve(s)
	}()
	if err != nil {
		return err
	}
	return t.measure(ctx, to, t.fresh)
}
