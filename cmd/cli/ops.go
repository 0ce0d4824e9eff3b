package cli

import (
	"context"
	"fmt"
	"os/user"

	"github.com/spf13/cobra"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func (p *program) opsCommand() *cobra.Command {
	return group("ops", "Find operations, and act on them",
		p.listCommand(), p.showCommand(), p.checkCommand(), p.cancelCommand(), p.retryCommand(), p.resolveCommand(),
		p.redactCommand(), p.reencryptCommand())
}

// act is what a command does to one operation. It returns the record as it is
// afterwards, beside an error too if it knows it.
type act func(*engine.Engine, context.Context, operation.ID) (*operation.Record, error)

// onOperation completes a command that takes an ID or a reference, acts on that
// operation and shows it.
func (p *program) onOperation(cmd *cobra.Command, do act) *cobra.Command {
	var payloads bool
	cmd.Flags().BoolVar(&payloads, "payloads", false, "also print the request and the result")
	cmd.Long += "\n\nID is the operation's ID, or the reference that the provider has for it."
	cmd.Args = takes("ID")
	cmd.RunE = p.action(func(ctx context.Context, args []string) error {
		if err := checkID(args[0]); err != nil {
			return err
		}
		return p.withInstance(ctx, func(in *instance, _ []string) error {
			clock, err := in.clock(ctx)
			if err != nil {
				return err
			}
			id, err := in.engine.Locate(ctx, args[0])
			if err != nil {
				return err
			}
			record, err := do(in.engine, ctx, id)
			if record == nil {
				return err
			}
			if payloads && err == nil {
				err = record.Unreadable()
			}
			if printErr := p.printStory(record, clock(), payloads); err == nil {
				return printErr
			}
			return err
		})
	})
	return cmd
}

// checkID refuses, before the database is opened, text that can name no operation.
func checkID(text string) error {
	if text == "" || (engine.Filter{Reference: text}).Validate() != nil {
		return badInput(fmt.Errorf(`%q is not an operation's ID or reference; "sekali ops list" shows the ID of each key`, text))
	}
	return nil
}

// operator names who runs the command, for an operation's history.
func operator() string {
	current, err := user.Current()
	if err != nil {
		return "" // A container may run as a number that has no name.
	}
	return current.Username
}
