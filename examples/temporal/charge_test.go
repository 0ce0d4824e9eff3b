package payment

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/examples/internal/bank"
	"github.com/sekali-go/sekali/examples/internal/stage"
	"github.com/sekali-go/sekali/internal/testdb"
)

func TestMain(m *testing.M) {
	stage.BeWorker(workUntilKilled)
	m.Run()
}

const taskQueue = "payments"

func TestAnActivityWhoseWorkerIsKilledChargesOnce(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	t.Cleanup(cancel)
	address, c := startServer(ctx, t)
	db := testdb.SQLite(t)
	fake, charged := bank.StartHanging()
	defer fake.Close()

	start := func(order Order) client.WorkflowRun {
		run, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: taskQueue}, PayOrder, order)
		must(t, err)
		return run
	}
	wantLedger := func(requests, charges int) {
		t.Helper()
		if got := fake.Summary(); got.Requests != requests || got.Movements != charges {
			t.Fatalf("ledger = %+v, want %d requests and %d charges", got, requests, charges)
		}
	}

	order := Order{Customer: "customer-7", Key: "key-1", Payment: bank.Payment{Order: "1", Amount: 2500, Currency: "usd"}}
	run := start(order)
	at := site{Temporal: address, Database: db.Source, Bank: fake.URL}
	if err := stage.RunWorker(ctx, at, charged); !errors.Is(err, stage.ErrKilled) {
		t.Fatalf("got %v, want the worker killed", err)
	}
	wantLedger(1, 1)

	// Hold sekali's clock before the dead call's deadline, so that the retry finds it in progress.
	db.Advance(-10 * time.Minute)
	eng, err := engine.New(db.Open(t), engine.Config{})
	must(t, err)
	defer eng.Close(ctx)
	second, err := newWorker(c, eng, fake.URL)
	must(t, err)
	must(t, second.Start())
	defer second.Stop()
	awaitRetryAfter(ctx, t, c, run, "in progress")
	db.Advance(20 * time.Minute)

	// The second run is the same order, started again.
	for _, run := range []client.WorkflowRun{run, start(order)} {
		var receipt bank.Receipt
		must(t, run.Get(ctx, &receipt))
		if want := fake.Ledger()[0].ID; receipt.ID != want {
			t.Errorf("receipt = %+v, want charge %s", receipt, want)
		}
	}
	wantLedger(1, 1)

	changed, declined := order, order
	changed.Payment.Amount++
	declined.Key, declined.Payment.Simulate = "key-2", "declined"
	for want, order := range map[string]Order{"Refused": changed, "Declined": declined} {
		err := start(order).Get(ctx, nil)
		if final, ok := errors.AsType[*temporal.ApplicationError](err); !ok || final.Type() != want || !final.NonRetryable() {
			t.Errorf("got %v, want a final error of type %s", err, want)
		}
	}

	_, err = eng.Redact(ctx, engine.Redaction{Scope: order.Customer, Key: order.Key})
	must(t, err)
	err = start(order).Get(ctx, nil)
	if final, ok := errors.AsType[*temporal.ApplicationError](err); !ok || final.Type() != "Paid" {
		t.Errorf("got %v, want an error of type Paid", err)
	}
	wantLedger(2, 1)
}

// awaitRetryAfter waits until the workflow's activity is to be retried for a reason.
func awaitRetryAfter(ctx context.Context, t *testing.T, c client.Client, run client.WorkflowRun, reason string) {
	t.Helper()
	for range time.Tick(100 * time.Millisecond) {
		state, err := c.DescribeWorkflow(ctx, run.GetID(), run.GetRunID())
		must(t, err)
		if state.RawResponse.GetWorkflowExecutionInfo().GetCloseTime() != nil {
			t.Fatalf("the workflow ended with %v, and no retry after %q", run.Get(ctx, nil), reason)
		}
		for _, activity := range state.RawResponse.GetPendingActivities() {
			if strings.Contains(activity.GetLastFailure().GetMessage(), reason) {
				return
			}
		}
	}
}

// site is what the worker processes share.
type site struct{ Temporal, Database, Bank string }

func workUntilKilled(ctx context.Context, at site) error {
	app, err := stage.Open(ctx, at.Database, 0)
	if err != nil {
		return err
	}
	c, err := client.DialContext(ctx, client.Options{HostPort: at.Temporal, Logger: quiet})
	if err != nil {
		return err
	}
	w, err := newWorker(c, app.Engine, at.Bank)
	if err != nil {
		return err
	}
	return w.Run(nil)
}

func newWorker(c client.Client, eng *engine.Engine, bankURL string) (worker.Worker, error) {
	provider, err := bank.Connect(bankURL)
	if err != nil {
		return nil, err
	}
	activities, err := NewActivities(eng, provider)
	if err != nil {
		return nil, err
	}
	w := worker.New(c, taskQueue, worker.Options{})
	w.RegisterWorkflow(PayOrder)
	w.RegisterActivity(activities)
	return w, nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
