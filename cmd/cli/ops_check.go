package cli

import (
	"github.com/spf13/cobra"

	"github.com/sekali-go/sekali/engine"
)

func (p *program) checkCommand() *cobra.Command {
	return p.onOperation(&cobra.Command{
		Use:   "check ID",
		Short: "Ask the provider about an operation now",
		Long: `Look the operation up at its provider now, store what that shows, and print it.
It never sends the call. It exits 0 whatever the provider says; the history ends
with its answer.`,
		Example: "  sekali ops check " + exampleID,
	}, (*engine.Engine).Check)
}
