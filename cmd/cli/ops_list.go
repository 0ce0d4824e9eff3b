package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/config"
	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

func (p *program) listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list [TEXT]",
		Short: "Find operations",
		Long: `List the operations that fit every filter, or all of them, in the order of their
IDs or newest first. Expired ones are left out. With --json it prints one object
a line, and with --csv one row each, with its amount and currency.

TEXT finds what has it as its subject, provider id, reference or ID, or as its
key in --scope or in the scope of one of the config's clients.`,
		Example: `  sekali ops list ch_81
  sekali ops list --flagged
  sekali ops list --newest --limit 20
  sekali ops list --state claimed,calling-external --min-age 10m
  sekali ops list --scope shop --key pay-1001
  sekali ops list --kind charge --detail declined --max-age 24h --json
  sekali ops list --kind payout --since 2027-01-01 --until 2027-01-31 --csv`,
		Args: optional("TEXT"),
	}
	var asCSV bool
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print CSV")
	selection := addFilterFlags(cmd)
	cmd.Flags().IntVar(&selection.given.Limit, "limit", 0, "list at most this many, and say how to go on (default all)")
	cmd.Flags().BoolVar(&selection.given.Newest, "newest", false, "list the newest first")
	cmd.Flags().Var(nameFlag{&selection.given.Cursor}, "cursor", "go on from where --limit stopped")

	cmd.RunE = p.action(func(ctx context.Context, args []string) error {
		filter, err := selection.filter()
		if err != nil {
			return err
		}
		if asCSV && p.json {
			return errTwoFormats
		}
		if len(args) > 0 {
			filter.Text = strings.TrimSpace(args[0]) // It is often pasted.
			if err := operation.ValidateName("text", filter.Text); err != nil {
				return err
			}
		}
		return p.withInstance(ctx, func(in *instance, scopes []string) error {
			filter.KeyScopes = scopes
			if asCSV {
				return p.list(ctx, in.engine, filter, csvPrinter(in.config))
			}
			return p.list(ctx, in.engine, filter, p.printPage)
		})
	})
	return cmd
}

// optional accepts one argument, or none.
func optional(name string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		return takes(name)(cmd, args)
	}
}

// alignedRows is how many operations are held at once, and have their columns lined up.
const alignedRows = 200

func (p *program) list(ctx context.Context, e *engine.Engine, filter engine.Filter, printPage pagePrinter) error {
	out := bufio.NewWriterSize(p.stdout, 64<<10)
	limit := cmp.Or(filter.Limit, math.MaxInt)
	for listed := 0; ; {
		filter.Limit = min(alignedRows, limit-listed)
		page, err := e.Find(ctx, filter)
		if err != nil {
			return err
		}
		if err := errors.Join(printPage(out, page.Records, listed == 0), out.Flush()); err != nil {
			return err
		}
		listed, filter.Cursor = listed+len(page.Records), page.Next
		switch {
		case listed == 0 && !p.json:
			fmt.Fprintln(p.stderr, "no operations"+whereElse(filter))
			return nil
		case page.Next == "":
			return nil
		case listed == limit:
			fmt.Fprintln(p.stderr, "there are more: add --cursor", page.Next)
			return nil
		}
	}
}

// whereElse names the slower search that could find what a filter did not.
func whereElse(filter engine.Filter) string {
	switch {
	case filter.Text != "":
		return "; if it is a key, --key with --derived finds it in any scope, by reading them all"
	case filter.Key != "" && !filter.Derived:
		return "; --derived also finds the keys derived from it"
	}
	return ""
}

// pagePrinter prints some of a list. Flush reports the errors of out.
type pagePrinter func(out *bufio.Writer, records []*operation.Record, first bool) error

var errTwoFormats = badInput(errors.New("give --csv or --json, not both"))

func csvPrinter(cfg *config.Config) pagePrinter {
	return func(out *bufio.Writer, records []*operation.Record, first bool) error {
		if first {
			_, _ = out.Write(view.CSVHeader())
		}
		for _, r := range records {
			_, _ = out.Write(view.CSVOf(r, cfg.Kind(r.Kind).Money))
		}
		return nil
	}
}

func (p *program) printPage(out *bufio.Writer, records []*operation.Record, first bool) error {
	if p.json {
		for _, r := range records {
			if err := printJSON(out, newListed(r)); err != nil {
				return err
			}
		}
		return nil
	}
	t := newTable(out)
	if first && len(records) > 0 {
		t.row("ID", "KIND", "SCOPE", "STATE", "REVIEW", "CREATED", "SUBJECT", "PROVIDER_ID", "KEY")
	}
	for _, r := range records {
		t.row(r.ID, r.Kind, r.Key.Scope, stateOf(r), r.Review, view.Stamp(r.CreatedAt),
			r.Subject, r.ProviderID, view.Key(r))
	}
	return t.Flush()
}
