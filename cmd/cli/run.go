package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/sekali-go/sekali/cmd/cli/internal/batch"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/config"
	"github.com/sekali-go/sekali/operation"
)

// The bounds of run's flags.
const (
	maxConcurrency = 4096
	maxAttempts    = 1000
)

const (
	// rateLimitedAttempts is what a line gets after a 429, unless --attempts is given.
	rateLimitedAttempts = 20
	// waitPastTimeout is how long the default --wait outlasts a call's deadline, after
	// which a lookup can first rule the call out.
	waitPastTimeout = 15 * time.Second
)

type runFlags struct {
	scope, results, decimalMark string
	dryRun, exclusive           bool
	batch.Config
	// given reports whether a flag was on the command line.
	given func(name string) bool
}

// complete fills in what depends on the kind, or on a flag being left out.
func (f *runFlags) complete(kind config.Kind) {
	f.Pause = cmp.Or(kind.Backoff.Min, time.Second)
	if !f.given("wait") {
		f.Wait = max(f.Wait, kind.Timeout+waitPastTimeout)
	}
	if f.RateLimitedAttempts = rateLimitedAttempts; f.given("attempts") {
		f.RateLimitedAttempts = f.Attempts
	}
}

func (p *program) runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run KIND FILE --scope SCOPE",
		Short: "Perform each line of a CSV or JSON Lines file, once",
		Long: `Perform each line of FILE as an operation of KIND. FILE may be a pipe, or - for
standard input. It is CSV, whose other columns are dotted paths of the request:

  key,subject,amount,payee.account
  pay-1,order:1,500,0012

or JSON Lines:

  {"key": "pay-1", "request": {"amount": 500}, "subject": "order:1"}

The subject is optional. The whole file is checked before anything is sent, and
--dry-run shows its totals.

Each line's outcome goes to FILE.results.csv. To resume, run the same command
again: a settled line is replayed, and a call that may have been sent is looked
up. If the results show an earlier run that the database cannot account for,
nothing is sent.

The first Ctrl-C starts no new line and lets the calls in flight be recorded.
The second exits at once, which is safe too.

It exits 0 if every line is settled (a decline is), 3 if some are not, and 2 if
the file is refused.`,
		Example: `  sekali run payout payroll.csv --scope acme --dry-run
  sekali run payout payroll.csv --scope acme
  sekali run charge payments.jsonl --scope shop --concurrency 64 --wait 5m
  gunzip -c payments.jsonl.gz | sekali run charge - --scope shop --json`,
		Args: takes("KIND", "FILE"),
		RunE: p.action(func(ctx context.Context, args []string) error { return p.run(ctx, args[0], args[1], f) }),
	}
	flags := cmd.Flags()
	f.given = flags.Changed
	flags.StringVar(&f.scope, "scope", "", "the `scope` that the keys belong to, such as a shop (required)")
	flags.Var(pathFlag{&f.results}, "results", "where to keep the results (default FILE"+resultsSuffix+")")
	flags.BoolVar(&f.dryRun, "dry-run", false, "show what would be sent, with totals; nothing is sent or stored")
	flags.BoolVar(&f.exclusive, "exclusive", false, "let only one key pay for each line's subject")
	addDecimalMarkFlag(cmd, &f.decimalMark)
	flags.IntVar(&f.Concurrency, "concurrency", 16, "how many lines to work on at once")
	flags.DurationVar(&f.Wait, "wait", 45*time.Second, "how long after the last call to wait for unknown and pending lines; unless given, at least the kind's timeout plus 15s")
	flags.IntVar(&f.Attempts, "attempts", 5, "how often to try a line whose call has no effect; unless given, 20 after a 429")
	flags.DurationVar(&f.GiveUpAfter, "give-up-after", time.Minute, "how long to wait for a failing provider or database")
	_ = cmd.MarkFlagRequired("scope") // It fails only for a flag that does not exist.
	return cmd
}

func (f runFlags) validate() error {
	switch {
	case f.Concurrency < 1 || f.Concurrency > maxConcurrency:
		return fmt.Errorf("--concurrency must be from 1 to %d", maxConcurrency)
	case f.Attempts < 1 || f.Attempts > maxAttempts:
		return fmt.Errorf("--attempts must be from 1 to %d", maxAttempts)
	case f.Wait < 0 || f.GiveUpAfter < 0:
		return errors.New("--wait and --give-up-after cannot be negative")
	}
	return operation.ValidateName("scope", f.scope)
}

func (p *program) run(ctx context.Context, kindName, path string, f runFlags) error {
	if err := f.validate(); err != nil {
		return badInput(err)
	}
	cfg, err := p.loadKind(kindName)
	if err != nil {
		return err
	}
	kind := cfg.Kind(kindName)
	input := batch.Input{
		Scope: f.scope, Exclusive: f.exclusive, Money: kind.Money, Columns: kind.Columns, DecimalMark: f.decimalMark,
		MaxPayloadBytes: cmp.Or(cfg.Engine.MaxPayloadBytes, engine.DefaultMaxPayloadBytes),
	}
	source, name, err := p.openInput(path)
	if err != nil {
		return err
	}
	defer source.Close()
	input.Reader, input.Name = source, name

	p.collectSooner()
	screen := p.newProgress()
	if f.dryRun {
		return p.dryRun(ctx, cfg, kindName, path, input, f, screen)
	}
	notes := p.briefLogger(screen, slog.LevelInfo)
	in, err := open(ctx, cfg, migrateSchema, p.briefLogger(screen, slog.LevelWarn))
	if err != nil {
		return err
	}
	defer in.close()
	if in.migrated {
		notes.Info("set up the database", "database", cfg.Database.String())
	}
	if f.Now, err = in.clock(ctx); err != nil {
		return err
	}
	file, err := p.checkFile(ctx, in.engine, kindName, input, screen)
	if err != nil {
		return err
	}
	defer file.Close()

	f.Logger = notes
	f.complete(kind)
	results, err := startResults(ctx, file, in.resultsConfig(kindName, path, f), f.results != "", notes)
	if err != nil {
		return fmt.Errorf("%w\nnothing was sent", err)
	}
	defer results.Close()

	runner := batch.NewRunner(file, results, f.Config)
	hide := screen.show("lines settled", file.Operations, func() (done, open int) {
		counts := runner.Counts()
		return counts.Settled(), counts.Unsettled
	})
	told := make(chan struct{})
	unwatch := context.AfterFunc(ctx, func() {
		defer close(told)
		notes.Info("stopping once the calls in flight are recorded; interrupt again to exit now")
	})
	summary := runner.Run(ctx)
	if !unwatch() {
		<-told
	}
	hide()

	err = errors.Join(results.Finish(), p.printSummary(summary))
	runPendingHooks(ctx, in.engine, kindName, f.GiveUpAfter, notes)
	if left := summary.Operations - summary.Settled(); left > 0 {
		unsettled := fmt.Errorf("%s not settled; running the same command again resumes all but mismatches, conflicts, subjects that are paid and lines that need an ops command", plural(left, "line"))
		return exitError{errors.Join(err, unsettled), exitUnsettled}
	}
	return err
}

// runPendingHooks runs a kind's pending hooks and sends its notifications, since no
// reconciler may be running. What it leaves stays pending.
func runPendingHooks(ctx context.Context, e *engine.Engine, kindName string, limit time.Duration, notes *slog.Logger) {
	if ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, max(limit, time.Second))
	defer cancel()
	var left atomic.Bool
	err := e.Reconciliation().RunHooks(ctx, kindName, func(_ int, failed bool) { left.CompareAndSwap(false, failed) })
	if err != nil || left.Load() {
		notes.Warn(`notifications or hooks may still be pending; "sekali reconcile" and "sekali serve" catch up on them`)
	}
}

// checkFile returns when ctx ends even if the input is a pipe that has stalled.
func (p *program) checkFile(ctx context.Context, e *engine.Engine, kindName string, input batch.Input, screen *progress) (*batch.File, error) {
	kind, err := e.JSON(kindName)
	if err != nil {
		return nil, err
	}
	input.Kind, input.ID, input.Progress = kind, e.ID, new(atomic.Int64)
	hide := screen.count("lines checked", unknownTotal, input.Progress)
	file, err := unlessInterrupted(ctx, func() (*batch.File, error) { return batch.Check(input) })
	if hide(); err != nil {
		return nil, fmt.Errorf("%w\nnothing was sent", asBadInput(err))
	}
	if file.TitleLines > 0 {
		p.briefLogger(screen, slog.LevelInfo).Info("skipped " + plural(file.TitleLines, "line") + " above the header")
	}
	return file, nil
}
