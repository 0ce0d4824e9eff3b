package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"

	"golang.org/x/sync/errgroup"

	"github.com/sekali-go/sekali/adapters/dashboard"
	"github.com/sekali-go/sekali/internal/gateway"
	"github.com/sekali-go/sekali/reconciler"
)

// Serve is [Run], and then serves the dashboard on the demo's data, on loopback.
// It returns nil when an interrupt or the end of ctx stops the dashboard.
func Serve(ctx context.Context, out io.Writer, workerCommand []string) error {
	d := &demo{out: out, workerCommand: workerCommand}
	return d.play(ctx, d.serve)
}

func (d *demo) serve(ctx context.Context) (err error) {
	night := &night{provider: d.provider}
	if night.shop, err = openShop(ctx, d.database(), d.provider.url, night.offset); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, night.shop.close()) }()
	if night.reconciler, err = reconciler.New(night.shop.engine, reconciler.Config{Logger: quiet}); err != nil {
		return err
	}
	charge, err := night.stage(ctx)
	if err != nil {
		return fmt.Errorf("making up the shop's day: %w", err)
	}

	token := rand.Text()
	handler, err := dashboard.New(night.shop.engine, dashboard.Config{Token: token, Scopes: []string{lostOrder.key().Scope}, Logger: quiet})
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	d.say(`
5. The dashboard

The first shop has been given a made-up day of trade, and four things to look into:

  - At 3 am a customer says: "I was charged, but I have no order." The statement
    shows %s as paid. Search for that, read what happened, and resolve it
    as committed, with a result such as {"status": "paid"}.
  - %s lost its answer while lookups were down. They are back: check it.
  - %s is a conflict: the provider has another amount.
  - %s was queued by mistake, and no worker has sent it. Cancel it.

  Open    http://%s/
  Token   %s

Ctrl-C stops it, and removes its data.`, charge, lostOrder.ID, wrongOrder.ID, queuedOrder.ID, listener.Addr(), token)
	if d.writeErr != nil {
		return nil // Nobody has the token, and play reports why.
	}

	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { return gateway.Serve(ctx, listener, handler, gateway.ServeConfig{Logger: quiet}) })
	night.reconciler.Run(ctx)
	return running.Wait()
}
