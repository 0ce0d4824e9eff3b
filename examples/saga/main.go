// Saga charges for an order and reserves its stock, or else cancels or refunds.
// The code to copy is in saga.go; this file stages the faults.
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
)

func main() {
	stage.BeWorker(work)
	stage.Main(func(ctx context.Context, database string) error {
		charges, refunds := bank.Start(restfake.Config{}), bank.Start(restfake.Config{})
		defer charges.Close()
		defer refunds.Close()
		return story(ctx, database, charges, refunds, os.Stdout)
	})
}

func story(ctx context.Context, database string, charges, refunds *bank.Fake, out io.Writer) error {
	t := task{Database: database, Charges: charges.URL, Refunds: refunds.URL}
	app, s, err := t.open(ctx, nil)
	if err != nil {
		return err
	}
	defer app.Close()
	if err := s.restock(ctx, 1); err != nil {
		return err
	}

	for i, scene := range []struct {
		title  string
		faults []restfake.Fault
		kills  []string
	}{
		{"buys the last lamp", nil, []string{"charge", "reserve"}},
		{"finds it sold out", nil, []string{"charge", "reserve", "refund"}},
		{"finds the bank down", []restfake.Fault{restfake.RateLimit}, []string{"cancel"}},
	} {
		t.Order = newOrder(fmt.Sprint(i + 1))
		fmt.Fprintf(out, "Order %s %s.\n", t.Order.Payment.Order, scene.title)
		charges.FailCalls(scene.faults...)
		for _, t.DieAfter = range scene.kills {
			if err := stage.RunWorker(ctx, t, nil); !errors.Is(err, stage.ErrKilled) {
				return errors.Join(fmt.Errorf("no worker was killed after %q", t.DieAfter), err)
			}
			fmt.Fprintf(out, "  A worker is killed after %q.\n", t.DieAfter)
		}
		t.DieAfter = ""
		if err := stage.RunWorker(ctx, t, nil); err != nil {
			return err
		}
		status, stock, err := s.state(ctx, t.Order)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "  The next one finishes: %s, with %d in stock.\n", status, stock)
	}
	fmt.Fprintf(out, "The bank made %d charges and %d refund.\n", charges.Summary().Movements, refunds.Summary().Movements)
	return nil
}

func newOrder(id string) order {
	return order{Customer: "customer-7", Item: "lamp", Payment: bank.Payment{Order: id, Amount: 2500, Currency: "usd"}}
}

// task is one run of the saga, as a queue would hand it to a worker until it is done.
type task struct {
	Database, Charges, Refunds string
	Order                      order
	// DieAfter is the step after which the worker is killed.
	DieAfter string
	// Later sets the worker's clock ahead.
	Later time.Duration
}

func work(ctx context.Context, t task) error {
	app, s, err := t.open(ctx, func(step string) {
		if step == t.DieAfter {
			stage.Die()
		}
	})
	if err != nil {
		return err
	}
	defer app.Close()
	return s.run(ctx, t.Order)
}

func (t task) open(ctx context.Context, log func(step string)) (*stage.App, *saga, error) {
	charges, err1 := bank.Connect(t.Charges)
	refunds, err2 := bank.Connect(t.Refunds)
	if err := errors.Join(err1, err2); err != nil {
		return nil, nil, err
	}
	app, err := stage.Open(ctx, t.Database, t.Later)
	if err != nil {
		return nil, nil, err
	}
	s, err := newSaga(ctx, app.Store, app.Engine, charges, refunds, log)
	if err != nil {
		return nil, nil, errors.Join(err, app.Close())
	}
	return app, s, nil
}

func (s *saga) restock(ctx context.Context, lamps int) error {
	_, err := s.store.DB().ExecContext(ctx, "REPLACE INTO stock VALUES ('lamp', ?)", lamps)
	return err
}

func (s *saga) state(ctx context.Context, o order) (status string, stock int, err error) {
	const query = "SELECT coalesce((SELECT status FROM orders WHERE id = ?), 'open'), count FROM stock WHERE item = ?"
	err = s.store.DB().QueryRowContext(ctx, query, o.Payment.Order, o.Item).Scan(&status, &stock)
	return status, stock, err
}
