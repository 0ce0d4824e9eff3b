package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"

	"github.com/sekali-go/sekali/cmd/cli/internal/batch"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/config"
)

// dryRun makes every check that a run makes before its first send, and writes nothing:
// no table, no record and no results.
func (p *program) dryRun(ctx context.Context, cfg *config.Config, kindName, path string, input batch.Input, f runFlags, screen *progress) error {
	var plan batch.Plan
	in, err := open(ctx, cfg, refuseOldSchema, p.briefLogger(screen, slog.LevelWarn))
	switch {
	case errors.Is(err, engine.ErrNoTables):
		p.briefLogger(screen, slog.LevelInfo).Info("the database is empty, so every line is new", "database", cfg.Database.String())
		in = &instance{}
		in.engine, err = cfg.OfflineEngine()
	case err == nil:
		defer in.close()
		plan.Store = in.store
		f.Now, err = in.clock(ctx)
	}
	if err != nil {
		return err
	}
	file, err := p.checkFile(ctx, in.engine, kindName, input, screen)
	if err != nil {
		return err
	}
	defer file.Close()
	results, err := batch.OpenResults(ctx, file, in.resultsConfig(kindName, path, f))
	if err != nil {
		return asBadInput(err)
	}
	results.Close()

	hide := screen.count("lines compared", file.Operations, &plan.Progress)
	err = plan.Make(ctx, file)
	if hide(); err == nil {
		err = p.printPlan(&plan, file)
	}
	if refused := plan.RefusedLines().Len(); err == nil && refused > 0 {
		return exitError{fmt.Errorf("%s would be refused", plural(refused, "line")), exitUnsettled}
	}
	return err
}

func (p *program) printPlan(plan *batch.Plan, file *batch.File) error {
	lists := []lineList{{"refused_lines", plan.RefusedLines()}}
	if p.json {
		return p.printWithLists(struct {
			Operations   int             `json:"operations"`
			Duplicates   int             `json:"repeats"`
			New          int             `json:"new"`
			Settled      int             `json:"settled"`
			Unsettled    int             `json:"unsettled"`
			Mismatch     int             `json:"mismatch"`
			SubjectTaken int             `json:"subject_taken"`
			NoAmount     int             `json:"no_amount"`
			Totals       map[string]sums `json:"totals"`
			Shape        json.RawMessage `json:"request_shape"`
		}{
			file.Operations, file.Duplicates, plan.New.Lines, plan.Settled.Lines, plan.Unsettled.Lines, plan.Mismatch.Lines,
			plan.SubjectTaken.Lines, file.NoAmount,
			map[string]sums{
				"operations": file.Totals.ByCurrency(), "new": plan.New.Totals.ByCurrency(), "settled": plan.Settled.Totals.ByCurrency(),
				"unsettled": plan.Unsettled.Totals.ByCurrency(), "mismatch": plan.Mismatch.Totals.ByCurrency(),
				"subject_taken": plan.SubjectTaken.Totals.ByCurrency(),
			},
			file.Shape,
		}, lists)
	}
	t := newTable(p.stdout)
	t.row("", "LINES", "TOTAL")
	t.row("operations", file.Operations, file.Totals)
	t.row("  new", plan.New.Lines, plan.New.Totals)
	t.row("  settled", plan.Settled.Lines, plan.Settled.Totals)
	t.optional("  begun, not settled", plan.Unsettled.Lines, plan.Unsettled.Totals)
	t.row("  mismatch", plan.Mismatch.Lines, plan.Mismatch.Totals)
	t.optional("  subject taken", plan.SubjectTaken.Lines, plan.SubjectTaken.Totals)
	t.optional("with no amount, so in no total", file.NoAmount)
	t.optional("duplicate lines skipped", file.Duplicates)
	t.row()
	if file.Shape != nil {
		t.row("Each row becomes " + string(file.Shape))
	}
	t.row("This was a dry run. Nothing was sent or stored.")
	return t.finishWith(lists)
}
