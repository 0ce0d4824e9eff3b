package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func (p *program) retryCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:   "retry {ID | FILTERS [--confirm CODE]} --reason TEXT",
		Short: "Let operations be tried again, or repeated",
		Long: `Give your word that an operation may be sent once more: as a new attempt if the
last one had no effect, or as a repeat if its outcome is unknown and its kind
has resend_within. It looks the operation up first, and is refused (exit code 5)
if a send could pay twice.

This command sends nothing. The dispatcher of "sekali serve" does, or the next
"sekali run" of the operation's file.`,
		Example: "  sekali ops retry " + exampleID + ` --reason "the provider is back"
  sekali ops retry --kind charge --detail unknown,no-effect --reason "the outage is over"`,
	}
	cmd.Flags().StringVar(&reason, "reason", "", "why; it goes into the history (required)")
	_ = cmd.MarkFlagRequired("reason") // It fails only for a flag that does not exist.
	p.onOperation(cmd, func(e *engine.Engine, ctx context.Context, id operation.ID) (*operation.Record, error) {
		return e.Retry(ctx, id, operation.Retry{Reason: reason, By: operator()})
	})
	return p.orOnMany(cmd, bulk{verb: "retry", final: true,
		act: func(ctx context.Context, s selection, r *operation.Record) (*operation.Record, error) {
			after, err := s.engine.Retry(ctx, r.ID, operation.Retry{Version: r.Version, Reason: reason, By: operator()})
			if errors.Is(err, operation.ErrRefused) && after != nil && after.Status.Settled() && !r.Status.Settled() {
				return after, nil // Its lookup has settled it, which is all that a retry is for.
			}
			return after, err
		}})
}
