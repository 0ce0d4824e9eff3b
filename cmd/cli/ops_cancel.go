package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func (p *program) cancelCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:   "cancel {ID | FILTERS [--confirm CODE]}",
		Short: "Bar any further call, and end operations if possible",
		Long: `Bar any further call under the operation's key, and end it if that can be done
safely. It never undoes a payment.

Only exit code 0 means that no money moved. With 5 it is committed. With 3 it is
too early to say: checks go on, and cancel can be run again.`,
		Example: "  sekali ops cancel " + exampleID + "\n  sekali ops cancel --subject payroll:march --reason \"the wrong file\"",
	}
	cmd.Flags().StringVar(&reason, "reason", "", "why; it goes into the history")
	p.onOperation(cmd, func(e *engine.Engine, ctx context.Context, id operation.ID) (*operation.Record, error) {
		return e.CancelWith(ctx, id, operation.Cancel{Reason: reason, By: operator()})
	})
	return p.orOnMany(cmd, bulk{verb: "cancel", final: true,
		done: func(r *operation.Record) bool { return r.Notes.CancelAsked },
		act: func(ctx context.Context, s selection, r *operation.Record) (*operation.Record, error) {
			return s.engine.CancelWith(ctx, r.ID, operation.Cancel{Version: r.Version, Reason: reason, By: operator()})
		}})
}
