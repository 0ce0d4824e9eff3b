package cli

import (
	"github.com/spf13/cobra"

	"github.com/sekali-go/sekali/engine"
)

func (p *program) cancelCommand() *cobra.Command {
	return p.onOperation(&cobra.Command{
		Use:   "cancel ID",
		Short: "Bar any further call, and end an operation if possible",
		Long: `Bar any further call under the operation's key, and end it if that can be done
safely. It never undoes a payment.

Only exit code 0 means that no money moved. With 5 it is committed. With 3 it is
too early to say: checks go on, and cancel can be run again.`,
		Example: "  sekali ops cancel " + exampleID,
	}, (*engine.Engine).Cancel)
}
