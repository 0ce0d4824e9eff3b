package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sekali-go/sekali/reconciler"
)

func (p *program) reconcileCommand() *cobra.Command {
	var once bool
	cmd := &cobra.Command{
		Use:   "reconcile",
		Short: "Settle unclear calls by asking their providers",
		Long: `Look up the operations that are due for a check, flag the overdue and purge the
expired. It never makes a call, and any number can run at once.

It runs on the config's schedule until it is stopped. With --once it makes one
pass, prints a report, and exits 0 even if some operations are still unresolved.`,
		Example: "  sekali reconcile\n  sekali reconcile --once --json",
		Args:    takes(),
		RunE:    p.action(func(ctx context.Context, _ []string) error { return p.reconcile(ctx, once) }),
	}
	cmd.Flags().BoolVar(&once, "once", false, "make one pass, print a report and exit")
	return cmd
}

func (p *program) reconcile(ctx context.Context, once bool) error {
	cfg, err := p.loadConfig()
	if err != nil {
		return err
	}
	log := p.logger(p.stderr)
	in, err := open(ctx, cfg, refuseOldSchema, log)
	if err != nil {
		return err
	}
	defer in.close()
	cfg.Reconcile.Logger = log
	r, err := reconciler.New(in.engine, cfg.Reconcile)
	if err != nil {
		return err
	}
	if once {
		report, err := r.Once(ctx)
		return cmp.Or(err, p.printReport(report))
	}
	log.Info("reconciling", "schedule", cmp.Or(cfg.Reconcile.Schedule, reconciler.DefaultSchedule), "database", cfg.Database.String())
	r.Run(ctx)
	log.Info("stopped")
	return nil
}

func (p *program) printReport(r reconciler.Report) error {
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
	return t.Flush()
}
