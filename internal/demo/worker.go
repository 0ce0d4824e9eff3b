package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
)

// A worker's arguments are one of these, the provider's URL and the file that
// holds its state.
const (
	sekaliWorker = "sekali"
	naiveWorker  = "naive"
)

// payer returns from pay once it knows that the order is paid.
type payer interface {
	pay(context.Context, order) error
	close() error
}

// Worker pays the demo's orders, in a process that [Run] started with args. It
// stops when its standard input ends, so that it never outlives the demo.
func Worker(ctx context.Context, args []string) (err error) {
	p, err := openPayer(ctx, args)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.close()) }()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()
	return payAll(ctx, p, orders())
}

func openPayer(ctx context.Context, args []string) (payer, error) {
	switch {
	case len(args) == 3 && args[0] == sekaliWorker:
		return openShop(ctx, args[2], args[1], nil)
	case len(args) == 3 && args[0] == naiveWorker:
		return openNaive(args[2], args[1])
	}
	return nil, errors.New("a worker is started by the demo, not by hand")
}

func payAll(ctx context.Context, p payer, list []order) error {
	for _, o := range list {
		var clicks errgroup.Group
		for range o.clicks {
			clicks.Go(func() error { return p.pay(ctx, o) })
		}
		if err := clicks.Wait(); err != nil {
			return fmt.Errorf("%s: %w", o.ID, err)
		}
	}
	return nil
}

// pause waits between two tries.
func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(20 * time.Millisecond):
		return nil
	}
}
