package cli

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/sekali-go/sekali/internal/demo"
)

const demoWorker = "demo-worker"

func (p *program) demoCommand() *cobra.Command {
	var serve bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch payments survive lost answers and a killed process",
		Long: `Make payments against a fake provider, with lost answers, duplicate requests and
a worker that is killed, beside a retry loop under the same faults. It needs no
config and no network, and fails if sekali's record and the ledger disagree.

With --serve it then opens the dashboard on its data, on this machine alone, with
a few operations that need a person. Ctrl-C ends it, and removes the data.`,
		Example: "  sekali demo\n  sekali demo --serve",
		Args:    takes(),
		RunE: p.action(func(ctx context.Context, _ []string) error {
			if p.json {
				return badInput(errors.New("the demo has no JSON form"))
			}
			self, err := os.Executable()
			if err != nil {
				return err
			}
			if serve {
				return demo.Serve(ctx, p.stdout, []string{self, demoWorker})
			}
			return demo.Run(ctx, p.stdout, []string{self, demoWorker})
		}),
	}
	cmd.Flags().BoolVar(&serve, "serve", false, "then serve the dashboard on the demo's data")
	return cmd
}

// demoWorkerCommand is the process that the demo starts and kills.
func (p *program) demoWorkerCommand() *cobra.Command {
	return &cobra.Command{Use: demoWorker, Hidden: true, DisableFlagParsing: true, RunE: p.action(demo.Worker)}
}
