package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func (p *program) listCommand() *cobra.Command {
	var (
		filter          engine.Filter
		states, details []string
	)
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List operations",
		Long: `List the operations that fit every filter, or all of them, in the order of their
IDs. Expired ones are left out. With --json it prints one object a line.`,
		Example: `  sekali ops list --flagged
  sekali ops list --state claimed,calling-external
  sekali ops list --scope shop --subject order:42
  sekali ops list --kind charge --detail declined --json`,
		Args: takes(),
	}
	flags := cmd.Flags()
	flags.Var(nameFlag{&filter.Kind}, "kind", "only this kind")
	flags.Var(nameFlag{&filter.Scope}, "scope", "only this scope")
	flags.Var(nameFlag{&filter.Subject}, "subject", "only this subject")
	flags.Var(nameFlag{&filter.ProviderID}, "provider-id", "only this id at the provider")
	flags.StringSliceVar(&states, "state", nil, "only these `states`: "+strings.Join(spellings(spellState), ", "))
	flags.StringSliceVar(&details, "detail", nil, "only these `details`: "+strings.Join(spellings(operation.Status.Detail), ", "))
	flags.BoolVar(&filter.Flagged, "flagged", false, "only those that are flagged for review")
	flags.IntVar(&filter.Limit, "limit", 0, "list at most this many (default all)")

	cmd.RunE = p.action(func(ctx context.Context, _ []string) error {
		var err error
		if filter.Statuses, err = statusesOf(states, details); err != nil {
			return badInput(err)
		}
		if filter.Limit < 0 {
			return badInput(errors.New("--limit cannot be negative"))
		}
		return p.withEngine(ctx, func(e *engine.Engine) error {
			if p.json {
				return p.printListJSON(e.List(ctx, filter))
			}
			return p.printList(e.List(ctx, filter))
		})
	})
	return cmd
}

// nameFlag refuses an empty value, such as an unset shell variable, which would
// select everything.
type nameFlag struct{ value *string }

func (f nameFlag) Set(text string) error {
	*f.value = text
	return operation.ValidateName("value", text)
}
func (f nameFlag) String() string { return *f.value }
func (nameFlag) Type() string     { return "string" }

func spellState(s operation.Status) string { return string(s.State()) }

// spellings returns the states or the details that exist.
func spellings(spell func(operation.Status) string) (words []string) {
	for _, status := range operation.Statuses() {
		if word := spell(status); word != "" && !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	return words
}

// statusesOf returns the statuses that have one of the states and one of the
// details. A nil list is a flag that was not given.
func statusesOf(states, details []string) (statuses []operation.Status, err error) {
	if states == nil && details == nil {
		return nil, nil
	}
	statuses = operation.Statuses()
	for _, by := range []struct {
		flag  string
		words []string
		spell func(operation.Status) string
	}{{"--state", states, spellState}, {"--detail", details, operation.Status.Detail}} {
		if by.words == nil {
			continue
		}
		known := spellings(by.spell)
		if len(by.words) == 0 || slices.ContainsFunc(by.words, func(word string) bool { return !slices.Contains(known, word) }) {
			return nil, fmt.Errorf("%s takes: %s", by.flag, strings.Join(known, ", "))
		}
		statuses = slices.DeleteFunc(statuses, func(s operation.Status) bool { return !slices.Contains(by.words, by.spell(s)) })
	}
	if len(statuses) == 0 {
		return nil, errors.New("no operation can have that --state with that --detail")
	}
	return statuses, nil
}

func (p *program) printListJSON(records iter.Seq2[*operation.Record, error]) error {
	out := bufio.NewWriter(p.stdout)
	for record, err := range records {
		if err == nil {
			err = printJSON(out, newListed(record))
		}
		if err != nil {
			_ = out.Flush()
			return err
		}
	}
	return out.Flush()
}

// alignedRows is how many rows are held to line their columns up.
const alignedRows = 200

func (p *program) printList(records iter.Seq2[*operation.Record, error]) error {
	out := bufio.NewWriter(p.stdout)
	t, rows := newTable(out), 0
	flush := func() error { return errors.Join(t.Flush(), out.Flush()) }
	for r, err := range records {
		if err != nil {
			return errors.Join(err, flush())
		}
		if rows == 0 {
			t.row("ID", "KIND", "SCOPE", "STATE", "REVIEW", "CREATED", "KEY")
		}
		t.row(r.ID, r.Kind, r.Key.Scope, stateOf(r), orDash(string(r.Review)), stamp(r.CreatedAt), strings.TrimSuffix(r.Key.Name+" "+r.Key.Path, " "))
		if rows++; rows%alignedRows == 0 {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	if rows == 0 {
		fmt.Fprintln(p.stderr, "no operations")
	}
	return flush()
}
