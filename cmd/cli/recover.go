package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

func (p *program) recoverCommand() *cobra.Command {
	var (
		period time.Duration
		end    bool
	)
	cmd := &cobra.Command{
		Use:   "recover [--for DURATION | --end]",
		Short: "Look every key up before it is sent, as after a restore",
		Long: `Start a recovery in every process that shares the database. A restored database
has forgotten some payments, so their keys look new. During a recovery each key
is looked up at its provider before it is sent or cancelled. Keep it on for as
long as clients may retry a forgotten key. Running this again never shortens it.

If the database was lost whole and its installation is pinned, an empty database
takes its place. That recovery lasts until --end.`,
		Example: "  sekali recover\n  sekali recover --for 72h\n  sekali recover --end",
		Args:    takes(),
		RunE:    p.action(func(ctx context.Context, _ []string) error { return p.recover(ctx, period, end) }),
	}
	cmd.Flags().Var(durationFlag{&period}, "for", "how long it lasts (default 24h)")
	cmd.Flags().BoolVar(&end, "end", false, "end it now; a forgotten key is then sent as a new one")
	cmd.MarkFlagsMutuallyExclusive("for", "end")
	return cmd
}

func (p *program) recover(ctx context.Context, period time.Duration, end bool) error {
	cfg, err := p.loadConfig()
	if err != nil {
		return err
	}
	log := p.briefLogger(p.stderr, slog.LevelError) // The engine would only repeat the report.
	rule := adoptInstallation
	if end {
		rule = refuseOldSchema
	}
	in, err := open(ctx, cfg, rule, log)
	if err != nil {
		return err
	}
	defer in.close()

	var recovery operation.Recovery
	if end {
		recovery, err = in.engine.EndRecovery(ctx)
	} else {
		recovery, err = in.engine.Recover(ctx, period)
	}
	if err != nil {
		return err
	}
	if !end && recovery.Cause == operation.RecoveryManual {
		if page, err := in.engine.Find(ctx, engine.Filter{Limit: 1}); err == nil && len(page.Records) == 0 {
			fmt.Fprintln(p.stderr, `sekali: the database has no operations; if it replaces a lost one, set "installation:" to the lost one's and run this again`)
		}
	}
	return p.printRecovery(recovery, in)
}

func (p *program) printRecovery(r operation.Recovery, in *instance) error {
	if p.json {
		return printJSON(p.stdout, map[string]any{
			"installation": in.store.Installation().String(),
			"active":       r.Active, "cause": view.Text(r.Cause), "since": view.Time(r.Since), "until": view.Time(r.Until),
		})
	}
	t := newTable(p.stdout)
	if !r.Active {
		t.row("No recovery is under way.")
		return t.Flush()
	}
	t.row("In recovery: each key is looked up at its provider before it is sent.")
	t.row("  installation", in.store.Installation())
	t.row("  cause", r.Cause)
	t.row("  since", view.Stamp(r.Since))
	t.row("  until", cmp.Or(view.Stamp(r.Until), `"sekali recover --end"`))
	return t.Flush()
}
