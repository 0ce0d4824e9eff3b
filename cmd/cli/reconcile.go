package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/config"
	"github.com/sekali-go/sekali/reconciler"
)

func (p *program) reconcileCommand() *cobra.Command {
	var (
		once   bool
		budget time.Duration
	)
	cmd := &cobra.Command{
		Use:   "reconcile",
		Short: "Settle unclear calls by asking their providers",
		Long: `Look up the operations that are due for a check, run the hooks and send the
notifications that are owed, flag the overdue and purge the expired. It never
makes a call, and any number can run at once.

It runs on the config's schedule until it is stopped, and outlasts a database
that fails. With "admin" in the config, it serves the dashboard and /metrics there.

With --once it serves nothing, makes one pass and prints a report. It then exits:
  0  all that was due is done, even if some operations are still unresolved
  3  the --budget ran out, and the next pass goes on from there
  1  something failed, such as the database`,
		Example: "  sekali reconcile --json\n  sekali reconcile --once --budget 50s",
		Args:    takes(),
	}
	flags := cmd.Flags()
	flags.BoolVar(&once, "once", false, "make one pass, print a report and exit")
	flags.DurationVar(&budget, "budget", 0, "with --once, how long to start new work for (default: no limit)")
	cmd.RunE = p.action(func(ctx context.Context, _ []string) error {
		if flags.Changed("budget") && (!once || budget <= 0) {
			return badInput(errors.New("--budget needs --once, and a duration above zero"))
		}
		cfg, err := p.loadConfig()
		if err != nil {
			return err
		}
		cfg.Reconcile.Logger = p.serviceLogger()
		if once {
			return p.reconcileOnce(ctx, cfg, budget)
		}
		return p.reconcile(ctx, cfg)
	})
	return cmd
}

func (p *program) reconcile(ctx context.Context, cfg *config.Config) error {
	log := cfg.Reconcile.Logger
	admin, err := p.listenForAdmin(ctx, cfg, log)
	if err != nil {
		return err
	}
	defer admin.close()
	return withReconciler(ctx, cfg, func(eng *engine.Engine, r *reconciler.Reconciler) error {
		if err := admin.watch(eng); err != nil {
			return err
		}
		log.Info("reconciling", "schedule", cmp.Or(cfg.Reconcile.Schedule, reconciler.DefaultSchedule), "database", cfg.Database.String())
		running, ctx := errgroup.WithContext(ctx)
		running.Go(func() error { return admin.serve(ctx) })
		r.Run(ctx)
		defer log.Info("stopped")
		return running.Wait()
	})
}

func withReconciler(ctx context.Context, cfg *config.Config, use func(*engine.Engine, *reconciler.Reconciler) error) error {
	in, err := open(ctx, cfg, refuseOldSchema, cfg.Reconcile.Logger)
	if err != nil {
		return err
	}
	defer in.close()
	r, err := reconciler.New(in.engine, cfg.Reconcile)
	if err != nil {
		return err
	}
	return use(in.engine, r)
}

var errOutOfTime = exitError{errors.New("the budget ran out with work left; the next pass goes on from there"), exitUnsettled}

// report is a reconciler's, and how its pass ended.
type report struct {
	reconciler.Report
	Outcome string `json:"outcome"`
}

// reconcileOnce prints a report however the pass ends. A zero budget is no limit.
func (p *program) reconcileOnce(ctx context.Context, cfg *config.Config, budget time.Duration) error {
	var r report
	err := withReconciler(ctx, cfg, func(_ *engine.Engine, pass *reconciler.Reconciler) (err error) {
		ctx, cancel := context.WithTimeoutCause(ctx, cmp.Or(budget, math.MaxInt64), errOutOfTime)
		defer cancel()
		r.Report, err = pass.Once(ctx)
		return err
	})
	switch {
	case err == nil:
		r.Outcome = "done"
	case ctx.Err() != nil:
		r.Outcome, err = "interrupted", errInterrupted
	case errors.Is(err, errOutOfTime):
		r.Outcome = "out-of-time"
	default:
		// An error about one operation would otherwise give another exit code.
		r.Outcome, err = "failed", exitError{err, exitFailure}
	}
	return cmp.Or(err, p.printReport(r))
}

func (p *program) printReport(r report) error {
	if p.json {
		return printJSON(p.stdout, r)
	}
	t := newTable(p.stdout)
	t.row("checked", r.Checked)
	t.optional("  committed", r.Committed)
	t.optional("  declined", r.Declined)
	t.optional("  cancelled", r.Cancelled)
	t.optional("  no effect", r.NoEffect)
	t.optional("  unresolved", r.Unresolved)
	t.row("flagged", r.Flagged)
	t.optional("hooks run", r.Hooks)
	t.optional("hooks failed", r.HookFailures)
	t.row("purged", r.Purged)
	for _, kind := range slices.Sorted(maps.Keys(r.Lacking)) {
		t.row("left", fmt.Sprintf("%d of kind %q, which the config lacks", r.Lacking[kind], kind))
	}
	t.row("outcome", r.Outcome)
	return t.Flush()
}
