package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sekali-go/sekali/cmd/cli/internal/audit"
	"github.com/sekali-go/sekali/cmd/cli/internal/sheet"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/config"
	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

// A provider's object can be older than its operation only by the clocks' difference,
// and younger by as long as the operation waited or a payment page stayed open.
const (
	listBefore = time.Hour
	listAfter  = 7 * 24 * time.Hour
)

type auditFlags struct {
	audit.Format
	// period has the scope too.
	period       engine.Filter
	csv, confirm bool
}

// statementFlags say how to read a file.
var statementFlags = []string{"reference-column", "amount-column", "currency-column", "paid", "scale", "decimal-mark"}

func (p *program) auditCommand() *cobra.Command {
	var f auditFlags
	cmd := &cobra.Command{
		Use:   "audit KIND [STATEMENT.csv]",
		Short: "Hold a provider's own list of payments against the records",
		Long: `Compare the provider's statement with the operations of KIND, both ways. It finds
what is paid twice, paid there and not here, paid here and not there, or paid with
another amount. A Stripe kind needs no file: its lists are read from Stripe.

Each row needs an amount, and sekali's reference or the provider's id. With --since
and --until, only the operations created in that period have to be in the statement.

It exits 0 if the two agree, and 3 if they differ. It changes nothing, unless
--confirm makes a lookup due for each operation that differs. A reconciler then
stores what the provider says.`,
		Example: `  sekali audit payout january.csv --since 2027-01-01 --until 2027-01-31 --paid status=paid
  sekali audit payout bank.csv --reference-column Description --amount-column Debit --scale 100
  sekali audit card --since 2027-01-01 --until 2027-01-31 --csv > differences.csv`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) >= 2 {
				return takes("KIND", "STATEMENT")(cmd, args)
			}
			for _, name := range statementFlags {
				if cmd.Flags().Changed(name) {
					return fmt.Errorf("--%s needs a statement file", name)
				}
			}
			return takes("KIND")(cmd, args)
		},
		RunE: p.action(func(ctx context.Context, args []string) error { return p.audit(ctx, args[0], args[1:], f) }),
	}
	flags := cmd.Flags()
	f.ReferenceColumn, f.AmountColumn = "reference", "amount"
	flags.Var(nameFlag{&f.ReferenceColumn}, "reference-column", "the `column` with sekali's reference or the provider's id")
	flags.Var(nameFlag{&f.AmountColumn}, "amount-column", "the `column` with the amount")
	flags.Var(nameFlag{&f.CurrencyColumn}, "currency-column", "the `column` with the currency (default currency, if there is one)")
	flags.Func("paid", "which rows are paid, as `COLUMN=VALUE,VALUE` (default all, unless a status column says otherwise)", func(text string) error {
		column, values, _ := strings.Cut(text, "=")
		for value := range strings.SplitSeq(values, ",") {
			f.PaidValues = append(f.PaidValues, strings.TrimSpace(value))
		}
		if column == "" || values == "" || f.PaidColumn != "" && f.PaidColumn != column {
			return errors.New("give one column and its values, such as status=paid,settled")
		}
		f.PaidColumn = column
		return nil
	})
	flags.Int64Var(&f.Scale, "scale", 1, "multiply the statement's amounts, as by 100 if it has 25.00 for a request's 2500")
	addDecimalMarkFlag(cmd, &f.DecimalMark)
	addPeriodFlags(cmd, &f.period.Since, &f.period.Until)
	flags.Var(nameFlag{&f.period.Scope}, "scope", "only this scope's operations (default all)")
	flags.BoolVar(&f.csv, "csv", false, "print every difference as CSV")
	flags.BoolVar(&f.confirm, "confirm", false, "make a lookup due for each operation that differs")
	return cmd
}

func (p *program) audit(ctx context.Context, kindName string, paths []string, f auditFlags) error {
	switch err := f.period.Validate(); {
	case err != nil:
		return err
	case f.csv && p.json:
		return errTwoFormats
	case f.Scale < 1:
		return badInput(errors.New("--scale must be 1 or more"))
	}
	cfg, err := p.loadKind(kindName)
	if err != nil {
		return err
	}
	kind := cfg.Kind(kindName)
	a := &audit.Audit{Money: kind.Money, Scope: f.period.Scope, Since: f.period.Since, Until: f.period.Until}
	var (
		list iter.Seq2[audit.Row, error]
		name string
	)
	switch {
	case len(paths) > 0:
		file, fileName, err := p.openInput(paths[0])
		if err != nil {
			return err
		}
		defer file.Close()
		list, name = audit.ReadStatement(file, f.Format), fileName
	case kind.Listing != nil:
		list, a.Lacks = listedRows(ctx, kind.Listing, f.period), kind.Listing.Lacks
	default:
		return badInput(fmt.Errorf("the provider of %q cannot list its payments; give its statement as a CSV file", kindName))
	}

	p.collectSooner()
	screen := p.newProgress()
	in, err := open(ctx, cfg, refuseOldSchema, p.briefLogger(screen, slog.LevelWarn))
	if err != nil {
		return err
	}
	defer in.close()
	clock, err := in.clock(ctx)
	if err != nil {
		return err
	}
	report := p.newAuditReport(f)
	a.Engine, a.IsKind, a.Started = in.engine, in.isKind(kindName), clock()
	a.Report = func(d audit.Difference) error {
		if f.confirm && d.Record != nil {
			if err := makeLookupDue(ctx, in.engine, d); err != nil {
				return err
			}
			report.hinted++
		}
		return report.add(d)
	}
	hide := screen.count("rows and records read", unknownTotal, &a.Progress)
	summary, err := unlessInterrupted(ctx, func() (audit.Summary, error) { return a.Run(ctx, list) })
	if hide(); errors.As(err, new(*sheet.Error)) {
		return badInput(fmt.Errorf("%s: %w", name, err))
	} else if err != nil {
		return err
	}
	return report.finish(summary)
}

// makeLookupDue names the row's own reference, which may be an earlier attempt's.
func makeLookupDue(ctx context.Context, e *engine.Engine, d audit.Difference) error {
	if row := d.Row; row != nil && row.Paid && d.Type != audit.ReversedThere {
		if prefix, err := operation.ParseReference(row.Reference); err == nil && prefix == operation.IDPrefix(d.Record.ID[:]) {
			return e.HintEffect(ctx, row.Reference, row.ProviderID)
		}
	}
	return e.Hint(ctx, d.Record.ID)
}

// listedRows reads a provider's own list, for a little more than the period.
func listedRows(ctx context.Context, listing *config.Listing, period engine.Filter) iter.Seq2[audit.Row, error] {
	since, until := period.Since, period.Until
	if !since.IsZero() {
		since = since.Add(-listBefore)
	}
	if !until.IsZero() {
		until = until.Add(listAfter)
	}
	return func(yield func(audit.Row, error) bool) {
		for l, err := range listing.List(ctx, period.Scope, since, until) {
			row := audit.Row{
				Reference: l.Reference, ProviderID: l.ID, Created: l.Created, Paid: l.Paid, Reversed: l.Reversed, Status: l.Status,
				Money: view.Money{Amount: strconv.FormatInt(l.Amount, 10), Currency: strings.ToUpper(l.Currency)},
			}
			if !yield(row, err) {
				return
			}
		}
	}
}
