package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/sekali-go/sekali/engine"
)

func (p *program) reencryptCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "reencrypt",
		Short: "Store every payload under the first encryption key",
		Long: `Store every operation's request and result under the first of the config's
encryption_keys, plain ones too. It can run beside live traffic, and running it
again resumes it.

Run it once every process encrypts with that key. After exit code 0, no operation
needs another key. Backups still do.`,
		Example: "  sekali ops reencrypt",
		Args:    takes(),
		RunE: p.action(func(ctx context.Context, _ []string) error {
			return p.withEngine(ctx, func(e *engine.Engine) error {
				report, err := e.Reencrypt(ctx)
				if err != nil && report == (engine.ReencryptReport{}) {
					return err
				}
				if p.json {
					return cmp.Or(printJSON(p.stdout, report), err)
				}
				t := newTable(p.stdout)
				t.row("rewritten", report.Rewritten)
				t.row("unchanged", report.Unchanged)
				t.row("left", report.Left)
				return cmp.Or(t.Flush(), err)
			})
		}),
	}
}
