package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

func (p *program) resolveCommand() *cobra.Command {
	word := operation.Resolution{By: operator()}
	cmd := &cobra.Command{
		Use:   "resolve {ID --version N | FILTERS [--confirm CODE]} --as OUTCOME --reason TEXT",
		Short: "Record what a person found out about operations",
		Long: `Record your word on an operation, and clear its review flag. Confirm it with the
provider first: after no-effect the key may call again, and pays twice if the
first call did take effect.

It looks the operation up, and is refused (exit code 5) if the provider says
pending or contradicts you, if the call's deadline has not passed, or if the
operation has changed since "sekali ops show" gave you its version. If the
lookup gets no answer, any outcome but committed also needs --without-lookup.`,
		Example: `  sekali ops resolve ` + exampleID + ` --as committed --version 4 \
    --reason "on the statement" --result '{"status":"paid"}' --provider-id ch_81
  sekali ops resolve --kind charge --detail unknown --as no-effect \
    --reason "the provider's support has no trace of them"`,
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&word.Status), "as", "", "the `outcome`: committed, declined, cancelled or no-effect (required)")
	flags.Int64Var(&word.Version, "version", 0, "the version that you saw (required with an ID)")
	flags.StringVar(&word.Reason, "reason", "", "how you know; it goes into the history (required)")
	flags.Func("result", "the `JSON` that callers get, unless the lookup finds the payment", func(text string) error {
		word.Result = []byte(text)
		return nil
	})
	flags.StringVar(&word.ProviderID, "provider-id", "", "the provider's own `id` for the payment")
	flags.BoolVar(&word.WithoutLookup, "without-lookup", false, "resolve as unpaid even if the lookup gets no answer")
	for _, name := range []string{"as", "reason"} {
		_ = cmd.MarkFlagRequired(name) // It fails only for a flag that does not exist.
	}
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return cmd.MarkFlagRequired("version")
		}
		if flags.Changed("version") || flags.Changed("provider-id") {
			return errors.New("--version and --provider-id need an ID")
		}
		return nil
	}
	p.onOperation(cmd, func(e *engine.Engine, ctx context.Context, id operation.ID) (*operation.Record, error) {
		return resolve(ctx, e, id, word)
	})
	done := func(r *operation.Record) bool { return r.Status == word.Status && r.Review == "" }
	return p.orOnMany(cmd, bulk{verb: "resolve", final: true, done: done,
		terms: func() (string, error) {
			if !word.Status.Settled() && word.Status != operation.StatusNoEffect {
				return "", errors.New("--as takes committed, declined, cancelled or no-effect")
			}
			return "as " + string(word.Status), nil
		},
		act: func(ctx context.Context, s selection, r *operation.Record) (*operation.Record, error) {
			if done(r) {
				return r, nil
			}
			return resolveSelected(ctx, s, r, word)
		}})
}

func resolve(ctx context.Context, e *engine.Engine, id operation.ID, word operation.Resolution) (*operation.Record, error) {
	r, err := e.Resolve(ctx, id, word)
	if errors.Is(err, operation.ErrLookupFailed) {
		err = fmt.Errorf("%w; try again later, or add --without-lookup if you are sure that nothing was paid", err)
	}
	return r, err
}

// resolveSelected leaves alone what a word on many operations cannot be meant for.
func resolveSelected(ctx context.Context, s selection, r *operation.Record, word operation.Resolution) (*operation.Record, error) {
	word, err := rules.AmongMany(r, word)
	switch {
	case err != nil:
		return r, err
	case r.Deadline.After(s.asOf):
		return r, fmt.Errorf("%w: a call was still on its way at the preview, or has been sent since; preview again", operation.ErrRefused)
	}
	return resolve(ctx, s.engine, r.ID, word)
}
