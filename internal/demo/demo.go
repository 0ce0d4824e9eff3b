// Package demo pays one list of orders twice, through sekali and through a naive
// retry loop, against a fake provider that loses answers. On both sides the
// worker process is killed in the middle of a charge. Then each side's data is restored
// from a backup.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

// timeLimit ends a demo that is stuck. A healthy one takes a few seconds.
const timeLimit = 2 * time.Minute

// Run runs the demo and tells its story on out. It fails if sekali's records and
// the provider's ledger disagree.
//
// Each worker is started as workerCommand plus some arguments. That very process,
// not a child of it, has to pass those arguments to [Worker].
//
// Run also ends at an interrupt. However it ends, its processes and files are gone.
func Run(ctx context.Context, out io.Writer, workerCommand []string) error {
	return (&demo{out: out, workerCommand: workerCommand}).play(ctx, nil)
}

// play runs the demo. If it succeeds, then gets its data, for as long as it likes.
func (d *demo) play(ctx context.Context, then func(context.Context) error) (err error) {
	if len(d.workerCommand) == 0 {
		return errors.New("the demo needs a command that starts a worker")
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	timed, cancel := context.WithTimeoutCause(ctx, timeLimit, fmt.Errorf("it did not finish in %v", timeLimit))
	defer cancel()

	// Uncaught, a closed pipe, as in "sekali demo | head", would skip the cleanup.
	closedPipe := make(chan os.Signal, 1)
	signal.Notify(closedPipe, syscall.SIGPIPE)
	defer signal.Stop(closedPipe)

	if d.dir, err = os.MkdirTemp("", "sekali-demo-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(d.dir)) }()
	if d.provider, err = startProvider(); err != nil {
		return err
	}
	defer d.provider.close()

	err = d.run(timed)
	if err != nil && timed.Err() != nil {
		return fmt.Errorf("the demo was stopped: %w", context.Cause(timed))
	}
	if err == nil && d.writeErr == nil && then != nil {
		err = then(ctx)
	}
	return errors.Join(err, d.writeErr)
}

type demo struct {
	out           io.Writer
	writeErr      error
	workerCommand []string
	dir           string
	// provider is that of sekali's side.
	provider *provider
}

func (d *demo) database() string { return filepath.Join(d.dir, "sekali.db") }

func (d *demo) say(format string, args ...any) {
	if d.writeErr == nil {
		_, d.writeErr = fmt.Fprintf(d.out, format+"\n", args...)
	}
}

func (d *demo) run(ctx context.Context) error {
	d.say(`A shop charges %d orders of %s, first with a naive retry loop and then with
sekali. The provider is a fake on this machine. Both meet the same trouble:

  - About one charge in %d goes through, but its answer is lost.
  - One order in %d is requested twice at once, as by a double click.
  - The worker process is killed after the provider has charged %s
    and before it has answered. A new worker takes the list from the top.

This provider does not de-duplicate: it charges every request that it gets.`,
		orderCount, dollars(price), loseOneIn, duplicateOneIn, fatalOrder.ID)

	naive, err := d.runNaive(ctx)
	if err != nil {
		return err
	}
	once, disagreement, err := d.runSekali(ctx)
	if err != nil {
		return err
	}

	d.say("\n3. What the provider's ledger says\n\n%s", table(naive, once))
	if disagreement != nil {
		return fmt.Errorf("sekali's records and the provider's ledger disagree: %w", disagreement)
	}
	d.say("Each of sekali's records agrees with the ledger.")
	if err := d.runRestore(ctx); err != nil {
		return err
	}
	d.say(`
The price is a stored record and a provider that can look a payment up. One that
de-duplicates by key would protect the loop too, for as long as it keeps the key.`)
	return nil
}

func (d *demo) runNaive(ctx context.Context) (tally, error) {
	d.say(`
1. The retry loop

It skips the orders that it has noted as paid, and sends the others, each under
its own idempotency key, until it gets an answer.
`)
	p, err := startProvider()
	if err != nil {
		return tally{}, err
	}
	defer p.close()
	args := []string{naiveWorker, p.url, filepath.Join(d.dir, "paid.txt")}

	pid, err := d.killWorker(ctx, p, args)
	if err != nil {
		return tally{}, err
	}
	d.say("  The provider charges %s. The worker, process %d, is killed.", fatalOrder.ID, pid)
	if err := d.runWorker(ctx, args); err != nil {
		return tally{}, err
	}
	t := count(p.Ledger())
	d.say("  A new worker finishes the list. Charges for %s: %d.", fatalOrder.ID, t.charges[fatalOrder.ID])
	return t, nil
}

func (d *demo) runSekali(ctx context.Context) (_ tally, disagreement, err error) {
	d.say(`
2. sekali, on SQLite

It never sends a charge again to find out what happened. It asks the provider.
Follow %s, with its state as read from the database at each step:
`, fatalOrder.ID)
	p := d.provider
	args := []string{sekaliWorker, p.url, d.database()}
	shop, err := openShop(ctx, d.database(), p.url, nil)
	if err != nil {
		return tally{}, nil, err
	}
	defer func() { err = errors.Join(err, shop.close()) }()

	if err := d.followLostPayment(ctx, shop, p, args); err != nil {
		return tally{}, nil, err
	}
	if err := d.runWorker(ctx, args); err != nil {
		return tally{}, nil, err
	}
	records, err := shop.records(ctx)
	if err != nil {
		return tally{}, nil, err
	}
	ledger := p.Ledger()
	t := count(ledger)
	d.say("\n  A new worker finishes the list. Charges for %s: %d.", fatalOrder.ID, t.charges[fatalOrder.ID])
	return t, audit(records, ledger), nil
}
