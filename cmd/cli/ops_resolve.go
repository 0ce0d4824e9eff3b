package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func (p *program) resolveCommand() *cobra.Command {
	var (
		r      operation.Resolution
		result string
	)
	cmd := &cobra.Command{
		Use:   "resolve ID --as OUTCOME --version N --reason TEXT",
		Short: "Record what a person found out about an operation",
		Long: `Record your word on an operation, and clear its review flag. Confirm it with the
provider first: after no-effect the key may call again, and pays twice if the
first call did take effect.

It looks the operation up, and is refused (exit code 5) if the provider says
pending or contradicts you, if the call's deadline has not passed, or if the
operation has changed since "sekali ops show" gave you its version.`,
		Example: `  sekali ops resolve ` + exampleID + ` --as committed --version 4 \
    --reason "on the statement" --result '{"status":"paid"}' --provider-id ch_81
  sekali ops resolve ` + exampleID + ` --as no-effect --version 4 \
    --reason "the provider's support has no trace of it"`,
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&r.Status), "as", "", "the `outcome`: committed, declined, cancelled or no-effect (required)")
	flags.Int64Var(&r.Version, "version", 0, "the version that you saw (required)")
	flags.StringVar(&r.Reason, "reason", "", "how you know; it goes into the history (required)")
	flags.StringVar(&result, "result", "", "the `JSON` that callers get from now on; committed needs it")
	flags.StringVar(&r.ProviderID, "provider-id", "", "the provider's own `id` for the payment")
	for _, name := range []string{"as", "version", "reason"} {
		_ = cmd.MarkFlagRequired(name) // It fails only for a flag that does not exist.
	}
	return p.onOperation(cmd, func(e *engine.Engine, ctx context.Context, id operation.ID) (*operation.Record, error) {
		if flags.Changed("result") {
			r.Result = []byte(result)
		}
		return e.Resolve(ctx, id, r)
	})
}
