package main

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
)

const riverPaid = "SELECT args->>'key' FROM river_job WHERE state = 'completed'"

// riverForSpeed lifts River's ceiling, which is its workers for each cooldown, to
// 100,000 jobs a second.
var riverForSpeed = river.Config{
	Queues:        map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 2000}},
	FetchCooldown: 20 * time.Millisecond, FetchPollInterval: 50 * time.Millisecond,
}

type chargeJob struct {
	Scope   string  `json:"scope" river:"unique"`
	Key     string  `json:"key" river:"unique"`
	Request request `json:"request"`
}

func (chargeJob) Kind() string { return "charge" }

// queue is River, with a unique job for each payment.
type queue struct{ client *river.Client[pgx.Tx] }

func openRiver(ctx context.Context, d *database, call provider, config river.Config) (q queue, err error) {
	pool, err := d.pool(ctx)
	if err != nil {
		return q, err
	}
	driver := riverpgxv5.New(pool)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Schema: d.schema, Logger: quiet})
	if err != nil {
		return q, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return q, err
	}
	config.Schema, config.Logger, config.Workers = d.schema, quiet, river.NewWorkers()
	river.AddWorker(config.Workers, river.WorkFunc(func(ctx context.Context, job *river.Job[chargeJob]) error {
		res, err := call(ctx, job.Args.Request)
		if err != nil {
			return err
		}
		return river.RecordOutput(ctx, res)
	}))
	if q.client, err = river.NewClient(driver, &config); err != nil {
		return q, err
	}
	if err := q.client.Start(ctx); err != nil {
		return q, err
	}
	d.onClose(func() error { return q.client.Stop(context.WithoutCancel(ctx)) })
	return q, nil
}

// insert returns the state of the payment's job, new or not.
func (q queue) insert(ctx context.Context, p payment) (rivertype.JobState, error) {
	res, err := q.client.Insert(ctx, chargeJob{p.scope, p.key, p.request}, &river.InsertOpts{UniqueOpts: river.UniqueOpts{ByArgs: true}})
	if err != nil {
		return "", err
	}
	return res.Job.State, nil
}

func (q queue) target() target {
	return target{paid: riverPaid, queued: true, do: func(ctx context.Context, p payment) error {
		_, err := q.insert(ctx, p)
		return err
	}}
}
