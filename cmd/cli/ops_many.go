package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

// bulk is what a command does to each of many operations.
type bulk struct {
	verb string
	// terms, if set, checks the command's own flags, and returns the words that
	// complete the verb, such as "as no-effect". A preview's code stands for them too.
	terms func() (string, error)
	// final says that it cannot be undone. So it needs a filter, and keeps to what
	// was previewed. Its act names the record's version.
	final bool
	// done, if set, reports that acting again on a record would change nothing.
	done func(*operation.Record) bool
	act  bulkAct
}

// bulkAct returns the record as it is afterwards, beside an error too if it knows it.
type bulkAct func(context.Context, selection, *operation.Record) (*operation.Record, error)

const (
	bulkConcurrency = 16
	previewRows     = 10
)

// orOnMany lets a command that takes an ID take filters instead.
func (p *program) orOnMany(cmd *cobra.Command, b bulk) *cobra.Command {
	var code string
	flags := addFilterFlags(cmd)
	cmd.Flags().Var(nameFlag{&code}, "confirm", "act on what the preview that gave this `code` selected")
	cmd.Long += `

With filters instead of an ID, it changes nothing: it shows what they select, and
gives a code. The same command with --confirm CODE then acts on them, leaves out
what was created since, and names each that fails.`
	onOne := cmd.RunE
	cmd.Args = optional("ID")
	cmd.RunE = p.action(func(ctx context.Context, args []string) error {
		filter, err := flags.filter()
		switch filtered := !reflect.ValueOf(filter).IsZero(); {
		case err != nil:
			return err
		case len(args) > 0 && (filtered || code != ""):
			return badInput(errors.New("give an ID or filters, not both"))
		case len(args) > 0:
			return onOne(cmd, args)
		case b.final && !filtered:
			return badInput(fmt.Errorf("%s needs an ID, or at least one filter such as --subject", b.verb))
		case cmd.Flags().Changed("payloads"):
			return badInput(errors.New("--payloads needs an ID"))
		}
		var terms string
		if b.terms != nil {
			if terms, err = b.terms(); err != nil {
				return badInput(err)
			}
		}
		return p.withInstance(ctx, func(in *instance, _ []string) error {
			clock, err := in.clock(ctx)
			if err != nil {
				return err
			}
			s := selection{engine: in.engine, clock: clock, command: strings.TrimSpace(b.verb + " them " + terms), filter: filter, asOf: clock()}
			if code == "" {
				return p.preview(ctx, s)
			}
			if s, err = s.confirmed(code); err != nil {
				return err
			}
			if !b.final {
				return p.actOnMany(ctx, b, s)
			}
			previewed, err := s.previewed(ctx)
			if err != nil {
				return err
			}
			return p.actOnMany(ctx, b.only(previewed), s)
		})
	})
	return cmd
}

// only refuses the operations that are not among ids, or have left the selection.
func (b bulk) only(ids map[operation.ID]bool) bulk {
	act := b.act
	b.act = func(ctx context.Context, s selection, r *operation.Record) (*operation.Record, error) {
		// One that is done already loses nothing, and an interrupted command has to resume.
		if !ids[r.ID] && (b.done == nil || !b.done(r)) {
			return r, fmt.Errorf("%w: it has changed since the preview, which may not have had it, so it was left alone; preview again",
				operation.ErrRefused)
		}
		return s.whileSelected(ctx, r, act)
	}
	return b
}

// census counts operations by kind and then by status.
type census struct {
	Selected int                                 `json:"selected"`
	Kinds    map[string]map[operation.Status]int `json:"kinds"`
}

func newCensus() census { return census{Kinds: map[string]map[operation.Status]int{}} }

func (c *census) add(r *operation.Record) {
	if c.Kinds[r.Kind] == nil {
		c.Kinds[r.Kind] = map[operation.Status]int{}
	}
	c.Selected++
	c.Kinds[r.Kind][r.Status]++
}

func (c *census) print(t table) {
	for _, kind := range slices.Sorted(maps.Keys(c.Kinds)) {
		for _, status := range operation.Statuses() {
			if n := c.Kinds[kind][status]; n > 0 {
				t.row("", kind, status, n)
			}
		}
	}
}

func (p *program) preview(ctx context.Context, s selection) error {
	var first []*operation.Record
	counts := newCensus()
	err := s.each(ctx, func(r *operation.Record) {
		s.shown.add(r)
		if counts.add(r); len(first) < previewRows {
			first = append(first, r)
		}
	})
	switch {
	case err != nil:
		return err
	case p.json:
		return printJSON(p.stdout, struct {
			census
			Confirm string `json:"confirm"`
		}{counts, s.code()})
	case counts.Selected == 0:
		fmt.Fprintln(p.stderr, "no operations"+whereElse(s.filter))
		return nil
	}
	out := bufio.NewWriter(p.stdout)
	err = p.printPage(out, first, true)
	t := newTable(out)
	if more := counts.Selected - len(first); more > 0 {
		t.row(fmt.Sprintf("and %d more", more))
	}
	t.row()
	t.row("The filters select " + plural(counts.Selected, "operation") + ":")
	counts.print(t)
	t.row()
	t.row(fmt.Sprintf("Nothing was changed. To %s, run this again with --confirm %s", s.command, s.code()))
	return errors.Join(err, t.Flush(), out.Flush())
}

// failure is an operation that a command on many did not get its way with.
type failure struct {
	ID    operation.ID `json:"id"`
	Scope string       `json:"scope"`
	Key   string       `json:"key"`
	Error string       `json:"error"`
}

// bulkExits are the exit codes of failures, the one that says most last.
var bulkExits = []int{exitOK, exitNotFound, exitRefused, exitUnsettled, exitBadInput, exitFailure}

func (p *program) actOnMany(ctx context.Context, b bulk, s selection) error {
	var (
		group                    errgroup.Group
		mu                       sync.Mutex
		counts                   = newCensus()
		failed, conflicts, worst int
	)
	group.SetLimit(bulkConcurrency)
	stopped := s.each(ctx, func(r *operation.Record) {
		group.Go(func() error {
			after, err := b.act(context.WithoutCancel(ctx), s, r) // What has begun is finished and reported.
			mu.Lock()
			defer mu.Unlock()
			if after == nil {
				after = r
			}
			if counts.add(after); err == nil {
				return nil
			}
			if errors.Is(err, errConflict) {
				conflicts++
			} else {
				failed++
			}
			worst = max(worst, slices.Index(bulkExits, exitCode(err)), 1)
			return p.printFailure(r, err)
		})
	})
	if err := errors.Join(group.Wait(), p.printOutcome(counts, failed, conflicts)); err != nil {
		return err
	}
	if stopped != nil {
		return fmt.Errorf("it stopped early, and can be run again with the same code: %w", stopped)
	}
	var problems []error
	selected := plural(counts.Selected, "operation")
	if failed > 0 {
		problems = append(problems, fmt.Errorf("could not %s %d of %s", b.verb, failed, selected))
	}
	if conflicts > 0 {
		problems = append(problems, fmt.Errorf(`a conflict needs a person on %d of %s; see "sekali ops show ID"`, conflicts, selected))
	}
	if problems == nil {
		return nil
	}
	return exitError{errors.Join(problems...), bulkExits[worst]}
}

func (p *program) printFailure(r *operation.Record, err error) error {
	why := strings.TrimPrefix(err.Error(), "operation "+r.ID.String()+": ") // The line names it already.
	if p.json {
		return printJSON(p.stdout, failure{r.ID, r.Key.Scope, r.Key.Name, why})
	}
	_, err = fmt.Fprintln(p.stdout, safe(fmt.Sprintf("%s  %s  %s  %s", r.ID, r.Key.Scope, view.Key(r), why)))
	return err
}

func (p *program) printOutcome(counts census, failed, conflicts int) error {
	if p.json {
		return printJSON(p.stdout, struct {
			census
			Failed    int `json:"failed"`
			Conflicts int `json:"conflicts"`
		}{counts, failed, conflicts})
	}
	t := newTable(p.stdout)
	t.row(plural(counts.Selected, "operation") + ", as they stand now:")
	counts.print(t)
	return t.Flush()
}
