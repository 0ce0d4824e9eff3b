package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

func (p *program) checkCommand() *cobra.Command {
	cmd := p.onOperation(&cobra.Command{
		Use:   "check {ID | FILTERS [--confirm CODE]}",
		Short: "Ask the provider about operations now",
		Long: `Look the operation up at its provider now, store what that shows, and print it.
It never sends the call. With an ID it exits 0 whatever the provider says; the
timeline has its answer. With filters it exits 3 if any is in conflict.`,
		Example: "  sekali ops check " + exampleID + "\n  sekali ops check --kind charge --state calling-external",
	}, (*engine.Engine).Check)
	return p.orOnMany(cmd, bulk{verb: "check", act: checkSelected})
}

var errConflict = exitError{errors.New("conflict"), exitUnsettled}

// checkSelected also fails for a conflict, and for a lookup that got no answer. Among
// many, both would otherwise pass for a lookup that found nothing new.
func checkSelected(ctx context.Context, s selection, r *operation.Record) (*operation.Record, error) {
	started := s.clock()
	after, err := s.engine.Check(ctx, r.ID)
	if err != nil {
		return after, err
	}
	if after.Review == operation.Conflict {
		return after, fmt.Errorf("%w: %s", errConflict, after.Notes.ReviewReason)
	}
	if e := view.StoryOf(after, started).LastError; e != nil && e.At.After(started) {
		return after, errors.New(explained(e.Event, e.Reason))
	}
	return after, nil
}
