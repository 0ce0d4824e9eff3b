// Package reconciler settles the calls that ended without a clear answer, by
// asking their providers. It never makes a call: it sees the engine only through
// [engine.Reconciliation], which cannot.
//
// It also runs the hooks that are owed, flags what is overdue, and purges what
// has expired. Any number can run at once, in any number of processes.
package reconciler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/sekali-go/sekali/engine"
)

// DefaultSchedule is the default of [Config.Schedule].
const DefaultSchedule = "@every 1s"

// Config is a reconciler's settings. The zero value is safe. How often and how
// fast each provider is asked is set on its kind.
type Config struct {
	// Schedule says when Run looks for work: "@every 5s", "@hourly", or a cron
	// expression of five fields, in UTC unless it starts with CRON_TZ=.
	Schedule string
	// PurgeBatch is how many expired records one statement deletes. The default is 1000.
	PurgeBatch int
	// Logger gets Run's reports and errors. The default is slog.Default().
	Logger *slog.Logger
}

// Engine is what a reconciler needs of an [engine.Engine].
type Engine interface {
	Reconciliation() engine.Reconciliation
}

// Reconciler does the work that is due. It is safe for concurrent use.
type Reconciler struct {
	work       engine.Reconciliation
	schedule   cron.Schedule
	purgeBatch int
	log        *slog.Logger
}

// New returns a reconciler for the kinds that the engine has, now or later.
func New(e Engine, config Config) (*Reconciler, error) {
	schedule, err := parseSchedule(cmp.Or(config.Schedule, DefaultSchedule))
	if err != nil {
		return nil, err
	}
	if config.PurgeBatch < 0 {
		return nil, errors.New("reconciler: PurgeBatch is negative")
	}
	return &Reconciler{
		work: e.Reconciliation(), schedule: schedule,
		purgeBatch: cmp.Or(config.PurgeBatch, 1000), log: cmp.Or(config.Logger, slog.Default()),
	}, nil
}

// Once checks all that is due now, runs the hooks that are owed, flags and
// purges. With an error, the report tells what was done all the same, and a later
// pass picks up the rest.
func (r *Reconciler) Once(ctx context.Context) (Report, error) {
	var total tally
	var errs []error
	// A long backlog of checks must not keep the rest from a pass with a deadline.
	// Hooks come again after the checks, which make more of them owed.
	for _, passes := range [][]pass{r.passes(r.runHooks), r.perKind("run hooks of", r.runHooks), {r.flagPass()}} {
		failures := make([]error, len(passes))
		var running sync.WaitGroup
		for i, p := range passes {
			running.Go(func() { failures[i] = r.do(ctx, p, &total) })
		}
		running.Wait()
		if errs = append(errs, failures...); ctx.Err() != nil {
			return total.Report, context.Cause(ctx)
		}
	}
	return total.Report, errors.Join(errs...)
}

// flagEvery spaces out the search for overdue work of other processes' kinds,
// which reads all that is due.
const flagEvery = 30 * time.Second

// Run does the work of Once at its start and then on the schedule, until ctx
// ends or the engine closes. It logs errors and panics, and goes on.
//
// No pass overlaps another of the same work, and each kind has its own passes, so
// that one slow provider delays no other.
func (r *Reconciler) Run(ctx context.Context) {
	var (
		running   sync.WaitGroup
		busy      sync.Map // The names of the passes that are running.
		flaggedAt time.Time
	)
	defer running.Wait()
	for ctx.Err() == nil {
		passes := r.passes(r.followHooks)
		if time.Since(flaggedAt) >= flagEvery {
			passes, flaggedAt = append(passes, r.flagPass()), time.Now()
		}
		for _, p := range passes {
			if _, overlaps := busy.LoadOrStore(p.name, nil); overlaps {
				continue
			}
			running.Go(func() {
				defer busy.Delete(p.name)
				var t tally
				err := r.do(ctx, p, &t)
				t.log(r.log, p.name)
				if err != nil && ctx.Err() == nil && !errors.Is(err, engine.ErrClosed) {
					r.log.Error("a reconciler's pass failed, and the next will go on", "error", err)
				}
			})
		}
		select {
		case <-time.After(time.Until(r.schedule.Next(time.Now()))):
		case <-ctx.Done():
		case <-r.work.Closed():
			return
		}
	}
}

// pass is one piece of a reconciler's work.
type pass struct {
	name string
	run  func(context.Context, *tally) error
}

func (r *Reconciler) do(ctx context.Context, p pass, t *tally) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic with a %T", value)
			r.log.Error("panic", "pass", p.name, "stack", string(debug.Stack()))
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", p.name, err)
		}
	}()
	return p.run(ctx, t)
}

// passes returns the work that is looked for every time.
func (r *Reconciler) passes(hooks func(context.Context, string, *tally) error) []pass {
	return slices.Concat(r.perKind("check", r.check), r.perKind("run hooks of", hooks), []pass{r.purgePass()})
}

func (r *Reconciler) perKind(verb string, run func(ctx context.Context, kind string, t *tally) error) (passes []pass) {
	for _, kind := range r.work.Kinds() {
		passes = append(passes, pass{verb + " " + kind, func(ctx context.Context, t *tally) error { return run(ctx, kind, t) }})
	}
	return passes
}

func (r *Reconciler) check(ctx context.Context, kind string, t *tally) error {
	return r.work.Check(ctx, kind, t.checked)
}

func (r *Reconciler) runHooks(ctx context.Context, kind string, t *tally) error {
	return r.work.RunHooks(ctx, kind, t.hooked)
}

func (r *Reconciler) followHooks(ctx context.Context, kind string, t *tally) error {
	return r.work.FollowHooks(ctx, kind, t.hooked)
}

func (r *Reconciler) flagPass() pass {
	return pass{"flag", func(ctx context.Context, t *tally) error {
		flagged, lacking, err := r.work.FlagOverdue(ctx)
		t.Flagged, t.Lacking = t.Flagged+flagged, lacking
		return err
	}}
}

func (r *Reconciler) purgePass() pass {
	return pass{"purge", func(ctx context.Context, t *tally) error {
		for {
			purged, err := r.work.Purge(ctx, r.purgeBatch)
			if t.Purged += purged; err != nil || purged < r.purgeBatch {
				return err
			}
		}
	}}
}
