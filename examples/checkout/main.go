// Checkout keeps orders in step with their charges. The code to copy is in
// checkout.go; this file stages the faults.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/examples/internal/bank"
	"github.com/sekali-go/sekali/examples/internal/stage"
	"github.com/sekali-go/sekali/operation"
	"github.com/sekali-go/sekali/reconciler"
)

func main() {
	stage.BeWorker(catchUp)
	stage.Main(func(ctx context.Context, database string) error {
		fake := bank.Start(restfake.Config{})
		defer fake.Close()
		return story(ctx, database, fake, os.Stdout)
	})
}

func story(ctx context.Context, database string, fake *bank.Fake, out io.Writer) error {
	at := site{Database: database, Bank: fake.URL}
	app, s, err := at.open(ctx, 0)
	if err != nil {
		return err
	}
	defer app.Close()

	var failures []error
	report := func(what, order string) {
		state, err := s.state(ctx, order)
		fmt.Fprintf(out, "%-62s order %s is %s\n", what, order, state)
		failures = append(failures, err)
	}
	pay := func(what, key, order, simulate string, want error) {
		payment := bank.Payment{Order: order, Amount: 2500, Currency: "usd", Simulate: simulate}
		if err := s.checkout(ctx, key, payment); !errors.Is(err, want) {
			failures = append(failures, errors.Join(fmt.Errorf("not as told: %s", what), err))
		}
		report(what, order)
	}

	pay("A card pays.", "key-1", "1", "", nil)
	pay("The customer clicks again, and gets the same answer.", "key-1", "1", "", nil)

	pay("A card is declined.", "key-2", "2", "declined", operation.ErrDeclined)
	pay("Another card pays.", "key-3", "2", "", nil)

	fake.FailCalls(restfake.DropAnswer)
	fake.FailLookups(restfake.ErrorBefore)
	pay("The bank charges, its answer is lost, and the lookup fails.", "key-4", "3", "", operation.ErrUnresolved)
	pay("Another card is refused, since the first may have paid.", "key-5", "3", "", operation.ErrSubjectTaken)
	failures = append(failures, stage.RunWorker(ctx, at, nil))
	report("Another process's reconciler asks the bank.", "3")

	ledger := fake.Summary()
	fmt.Fprintf(out, "The bank got %d requests and made %d charges.\n", ledger.Requests, ledger.Movements)
	return errors.Join(failures...)
}

// site is what the shop's processes share.
type site struct{ Database, Bank string }

func (at site) open(ctx context.Context, ahead time.Duration) (*stage.App, *shop, error) {
	provider, err := bank.Connect(at.Bank)
	if err != nil {
		return nil, nil, err
	}
	app, err := stage.Open(ctx, at.Database, ahead)
	if err != nil {
		return nil, nil, err
	}
	s, err := newShop(ctx, app.Store, app.Engine, provider)
	if err != nil {
		return nil, nil, errors.Join(err, app.Close())
	}
	return app, s, nil
}

// catchUp is the other process, ten minutes later. It makes one pass of what a
// service keeps running with sekali.Run.
func catchUp(ctx context.Context, at site) error {
	app, _, err := at.open(ctx, 10*time.Minute)
	if err != nil {
		return err
	}
	defer app.Close()
	if _, err := app.Engine.DispatchOnce(ctx); err != nil {
		return err
	}
	rec, err := reconciler.New(app.Engine, reconciler.Config{})
	if err != nil {
		return err
	}
	_, err = rec.Once(ctx)
	return err
}

func (s *shop) state(ctx context.Context, order string) (state string, err error) {
	const query = "SELECT iif(paid_by IS NULL, 'unpaid', 'paid') FROM orders WHERE id = ?"
	err = s.store.DB().QueryRowContext(ctx, query, order).Scan(&state)
	return state, err
}
