package main

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/examples/internal/bank"
	"github.com/sekali-go/sekali/examples/internal/stage"
	"github.com/sekali-go/sekali/operation"
)

func TestMain(m *testing.M) {
	stage.BeWorker(work)
	m.Run()
}

func TestTheStoryEndsWithTwoChargesAndOneRefund(t *testing.T) {
	f := newFixture(t, healthy(), healthy(), 0)
	var out strings.Builder
	must(t, story(t.Context(), f.Database, f.charges, f.refunds, &out))
	for _, want := range []string{"confirmed, with 0", "refunded, with 0", "unpaid, with 0", "2 charges and 1 refund"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the story lacks %q:\n%s", want, out.String())
		}
	}
	f.want(ending{"confirmed", 0, 2, 1})
}

func TestASagaKilledBetweenAnyTwoStepsResumes(t *testing.T) {
	down := restfake.Config{CallFaults: map[restfake.Fault]float64{restfake.RateLimit: 1}}
	for name, path := range map[string]struct {
		bank     restfake.Config
		simulate string
		stock    int
		steps    []string
		want     ending
	}{
		"in stock":  {stock: 5, steps: []string{"charge", "reserve", "finish"}, want: ending{"confirmed", 4, 1, 0}},
		"sold out":  {steps: []string{"charge", "reserve", "refund", "finish"}, want: ending{"refunded", 0, 1, 1}},
		"declined":  {stock: 5, simulate: "declined", steps: []string{"charge", "finish"}, want: ending{"unpaid", 5, 0, 0}},
		"bank down": {stock: 5, bank: down, steps: []string{"charge", "cancel", "finish"}, want: ending{"unpaid", 5, 0, 0}},
	} {
		setUp := func(t *testing.T) *fixture {
			f := newFixture(t, bank.Start(path.bank), healthy(), path.stock)
			f.Order.Payment.Simulate = path.simulate
			return f
		}
		t.Run(name+"/not killed", func(t *testing.T) {
			f := setUp(t)
			var steps []string
			f.saga.log = func(step string) { steps = append(steps, step) }
			must(t, f.saga.run(t.Context(), f.Order))
			if !slices.Equal(steps, path.steps) {
				t.Errorf("the steps are %q, but the kills come after %q", steps, path.steps)
			}
			f.want(path.want)
		})
		for _, step := range path.steps {
			t.Run(name+"/killed after "+step, func(t *testing.T) {
				f := setUp(t)
				f.kill(step, nil)
				f.resume()
				f.want(path.want)
			})
		}
	}
}

func TestASagaKilledDuringACallResumes(t *testing.T) {
	t.Run("charge", func(t *testing.T) {
		charges, charged := bank.StartHanging()
		f := newFixture(t, charges, healthy(), 5)
		f.kill("", charged)
		f.resume()
		f.want(ending{"confirmed", 4, 1, 0})
	})
	t.Run("refund", func(t *testing.T) {
		refunds, refunded := bank.StartHanging()
		f := newFixture(t, healthy(), refunds, 0)
		f.kill("", refunded)
		f.resume()
		f.want(ending{"refunded", 0, 1, 1})
	})
}

func TestNewStockDoesNotConfirmARefundedOrder(t *testing.T) {
	f := newFixture(t, healthy(), healthy(), 0)
	f.kill("refund", nil)
	must(t, f.saga.restock(t.Context(), 5))
	f.resume()
	f.want(ending{"refunded", 5, 1, 1})
}

func TestAnOrderThatWasGivenUpIsNeverCharged(t *testing.T) {
	f := newFixture(t, healthy(), healthy(), 5)
	f.charges.FailCalls(restfake.RateLimit)
	must(t, f.saga.run(t.Context(), f.Order))
	f.resume()
	f.want(ending{"unpaid", 5, 0, 0})
}

func TestARunThatIsTooLateToCancelGoesOnAsPaid(t *testing.T) {
	f := newFixture(t, healthy(), healthy(), 0)
	f.charges.FailCalls(restfake.RateLimit)
	f.saga.log = func(step string) {
		if step == "charge" {
			f.kill("charge", nil) // A rival run pays, and dies.
		}
	}
	must(t, f.saga.run(t.Context(), f.Order))
	f.want(ending{"refunded", 0, 1, 1})
}

func TestAnUnknownChargeKeepsTheOrderOpen(t *testing.T) {
	f := newFixture(t, healthy(), healthy(), 5)
	f.charges.FailCalls(restfake.DropAnswer)
	f.charges.FailLookups(restfake.ErrorBefore)
	if err := f.saga.run(t.Context(), f.Order); !operation.Retryable(err) {
		t.Fatalf("got %v, want an error to retry", err)
	}
	f.want(ending{"open", 5, 1, 0})
	f.resume()
	f.want(ending{"confirmed", 4, 1, 0})
}

func TestARedactedChargeStopsTheSagaBeforeARefundThatNamesNone(t *testing.T) {
	f := newFixture(t, healthy(), healthy(), 0)
	f.kill("charge", nil)
	_, err := f.engine.Redact(t.Context(), engine.Redaction{Scope: f.Order.Customer, Key: "order-1"})
	must(t, err)
	if err := f.saga.run(t.Context(), f.Order); !errors.Is(err, operation.ErrRedacted) {
		t.Errorf("got %v, want it redacted", err)
	}
	f.want(ending{"open", 0, 1, 0})
}

type fixture struct {
	task
	t                *testing.T
	charges, refunds *bank.Fake
	saga             *saga
	engine           *engine.Engine
}

func healthy() *bank.Fake { return bank.Start(restfake.Config{}) }

func newFixture(t *testing.T, charges, refunds *bank.Fake, stock int) *fixture {
	t.Cleanup(charges.Close)
	t.Cleanup(refunds.Close)
	t.Parallel()
	task := task{Database: filepath.Join(t.TempDir(), "shop.db"), Charges: charges.URL, Refunds: refunds.URL, Order: newOrder("1")}
	app, s, err := task.open(t.Context(), func(string) {})
	must(t, err)
	t.Cleanup(func() { must(t, app.Close()) })
	must(t, s.restock(t.Context(), stock))
	return &fixture{task: task, t: t, charges: charges, refunds: refunds, saga: s, engine: app.Engine}
}

// kill runs a worker that is killed after a step, or on a signal.
func (f *fixture) kill(step string, signal <-chan struct{}) {
	f.t.Helper()
	task := f.task
	task.DieAfter = step
	if err := stage.RunWorker(f.t.Context(), task, signal); !errors.Is(err, stage.ErrKilled) {
		f.t.Fatalf("got %v, want the worker killed", err)
	}
}

// resume runs the saga again on a new engine, past the deadline of any dead call.
func (f *fixture) resume() {
	f.t.Helper()
	task := f.task
	task.Later = 10 * time.Minute
	must(f.t, work(f.t.Context(), task))
}

type ending struct {
	status                  string
	stock, charges, refunds int
}

func (f *fixture) want(want ending) {
	f.t.Helper()
	status, stock, err := f.saga.state(f.t.Context(), f.Order)
	must(f.t, err)
	if got := (ending{status, stock, f.charges.Summary().Movements, f.refunds.Summary().Movements}); got != want {
		f.t.Errorf("got %+v, want %+v", got, want)
	}
	for _, entry := range f.refunds.Ledger() {
		var refund bank.Payment
		must(f.t, json.Unmarshal(entry.Body, &refund))
		if !slices.ContainsFunc(f.charges.Ledger(), func(e restfake.Entry) bool { return e.Movements == 1 && e.ID == refund.Refunds }) {
			f.t.Errorf("the refund %s names no charge", entry.Body)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
