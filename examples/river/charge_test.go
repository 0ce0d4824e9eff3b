package payment

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/examples/internal/bank"
	"github.com/sekali-go/sekali/examples/internal/stage"
	"github.com/sekali-go/sekali/internal/testdb"
)

func TestMain(m *testing.M) {
	stage.BeWorker(workUntilKilled)
	m.Run()
}

var args = ChargeArgs{Customer: "customer-7", Key: "key-1", Payment: bank.Payment{Order: "1", Amount: 2500, Currency: "usd"}}

func TestAJobWhoseWorkerIsKilledChargesOnce(t *testing.T) {
	fake, charged := bank.StartHanging()
	f := newFixture(t, fake)
	job := f.insert(args)

	if err := stage.RunWorker(f.ctx, site{Database: f.db.Source, Bank: fake.URL}, charged); !errors.Is(err, stage.ErrKilled) {
		t.Fatalf("got %v, want the worker killed", err)
	}
	f.wantOneCharge(1)

	// River rescues a job after an hour, and waits out a dead leader. Let that time pass.
	testdb.Exec(t, f.db.Source, "UPDATE river_job SET attempted_at = attempted_at - interval '2 hours'; DELETE FROM river_leader")
	// Hold sekali's clock before the dead call's deadline, so that the retry finds it in progress.
	f.db.Advance(-10 * time.Minute)
	must(t, f.client.Start(f.ctx))
	f.await(job, river.EventKindJobSnoozed)

	f.db.Advance(20 * time.Minute)
	if done := f.await(job, river.EventKindJobCompleted); done.Attempt != 2 {
		t.Errorf("the job took %d attempts, want 2", done.Attempt)
	}
	f.wantOneCharge(1)
}

func TestAJobIsRetriedOnlyWhileTheAnswerCanChange(t *testing.T) {
	f := newFixture(t, bank.Start(restfake.Config{}))
	must(t, f.client.Start(f.ctx))

	f.bank.FailCalls(restfake.RateLimit)
	job := f.insert(args)
	f.await(job, river.EventKindJobFailed)
	f.await(job, river.EventKindJobCompleted)
	f.wantOneCharge(2)

	f.await(f.insert(args), river.EventKindJobCompleted)
	f.wantOneCharge(2)

	_, err := f.engine.Redact(f.ctx, engine.Redaction{Scope: args.Customer, Key: args.Key})
	must(t, err)
	f.await(f.insert(args), river.EventKindJobCompleted)

	declined := args
	declined.Key, declined.Payment.Simulate = "key-2", "declined"
	if job := f.await(f.insert(declined), river.EventKindJobCancelled); !strings.Contains(job.Errors[0].Error, "declined") {
		t.Errorf("the job's errors are %+v, want a decline", job.Errors)
	}
	f.wantOneCharge(3)
}

// site is what the worker processes share.
type site struct{ Database, Bank string }

func workUntilKilled(ctx context.Context, at site) error {
	store, err := postgres.Open(ctx, at.Database, postgres.Config{})
	if err != nil {
		return err
	}
	eng, err := engine.New(store, engine.Config{})
	if err != nil {
		return err
	}
	pool, err := pgxpool.New(ctx, at.Database)
	if err != nil {
		return err
	}
	client, err := newClient(pool, eng, at.Bank)
	if err != nil {
		return err
	}
	if err := client.Start(ctx); err != nil {
		return err
	}
	<-client.Stopped()
	return nil
}

func newClient(pool *pgxpool.Pool, eng *engine.Engine, bankURL string) (*river.Client[pgx.Tx], error) {
	provider, err := bank.Connect(bankURL)
	if err != nil {
		return nil, err
	}
	worker, err := NewChargeWorker(eng, provider)
	if err != nil {
		return nil, err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, worker)
	return river.NewClient(riverpgxv5.New(pool), &river.Config{
		Queues:  map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 4}},
		Workers: workers,
	})
}

// fixture has a client in the test's own process, which works jobs once it is started.
type fixture struct {
	t      *testing.T
	ctx    context.Context
	db     *testdb.Database
	bank   *bank.Fake
	engine *engine.Engine
	client *river.Client[pgx.Tx]
	events <-chan *river.Event
}

func newFixture(t *testing.T, fake *bank.Fake) *fixture {
	t.Cleanup(fake.Close)
	t.Parallel()
	db := testdb.Postgres(t)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)

	pool, err := pgxpool.New(ctx, db.Source)
	must(t, err)
	t.Cleanup(pool.Close)
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), nil)
	must(t, err)
	_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	must(t, err)

	eng, err := engine.New(db.Open(t), engine.Config{})
	must(t, err)
	t.Cleanup(func() { must(t, eng.Close(context.Background())) })
	client, err := newClient(pool, eng, fake.URL)
	must(t, err)
	t.Cleanup(func() { must(t, client.Stop(context.Background())) })
	events, _ := client.Subscribe(river.EventKindJobCompleted, river.EventKindJobFailed, river.EventKindJobSnoozed, river.EventKindJobCancelled)
	return &fixture{t: t, ctx: ctx, db: db, bank: fake, engine: eng, client: client, events: events}
}

func (f *fixture) insert(args ChargeArgs) int64 {
	f.t.Helper()
	inserted, err := f.client.Insert(f.ctx, args, nil)
	must(f.t, err)
	return inserted.Job.ID
}

// await returns the job after its next run, which has to end as wanted. It passes over other snoozes.
func (f *fixture) await(job int64, want river.EventKind) *rivertype.JobRow {
	f.t.Helper()
	for event := range f.events {
		if event.Job.ID == job && event.Kind == want {
			return event.Job
		}
		if event.Kind != river.EventKindJobSnoozed {
			f.t.Fatalf("job %d: %s with %+v, want job %d: %s", event.Job.ID, event.Kind, event.Job.Errors, job, want)
		}
	}
	f.t.Fatalf("the client stopped before job %d: %s", job, want)
	return nil
}

func (f *fixture) wantOneCharge(requests int) {
	f.t.Helper()
	if got := f.bank.Summary(); got.Requests != requests || got.Movements != 1 {
		f.t.Errorf("ledger = %+v, want %d requests and one charge", got, requests)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
