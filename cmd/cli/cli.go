// Package cli is sekali's command line. A command parses its flags, calls the
// library and prints; it holds no rule about operations.
//
// A main of your own can call [Main] to get every command, with kinds and hooks
// that are written in Go.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sekali-go/sekali/engine"
)

// Program is what a main adds to the commands. The zero value adds nothing.
type Program struct {
	// Setup registers kinds, beside those of the config file. The config's clients
	// can list them, and every command reaches them.
	//
	// It runs first on an engine with no database, while the config is checked, and
	// again on the real one if the command needs it. So it should do nothing but
	// register, and keep no handle from one run for the next.
	Setup func(*engine.Engine) error
}

// Main runs the command that the process's arguments name, and exits.
//
// An interrupt, SIGTERM or SIGHUP lets the command finish what it has begun. An
// interrupt or SIGTERM after that exits at once.
func Main(own Program) {
	// A pipe's reader may die of the same Ctrl-C, and writing to it then must not
	// kill the calls in flight.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	// A terminal that closes may send two hangups, so they never cut a drain short.
	hangups := make(chan os.Signal, 1)
	if !signal.Ignored(syscall.SIGHUP) { // As under nohup.
		signal.Notify(hangups, syscall.SIGHUP)
	}
	ctx, stop := context.WithCancelCause(context.Background())
	go func() {
		select {
		case <-signals:
		case <-hangups:
		}
		stop(errInterrupted)
		<-signals
		os.Exit(exitInterrupted)
	}()
	p := &program{Program: own, stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, ownsProcess: true}
	os.Exit(p.execute(ctx, os.Args[1:]))
}

// program is one run of the command line.
type program struct {
	Program
	stdin          io.Reader
	stdout, stderr io.Writer
	// ownsProcess lets a command set the process's default log and its memory limit.
	ownsProcess bool

	// The flags that every command takes.
	configPath    string
	json, verbose bool

	// started says that the command line was accepted.
	started bool
}

func (p *program) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "sekali",
		Short: "Make calls that must happen once",
		Long: `sekali makes calls that must happen once, such as payments. It records each
call before sending it. When an answer is lost, it asks the provider what
happened, and never sends the call again to find out.

` + exitCodeHelp,
		Example: `  sekali demo
  sekali config check
  sekali run payout payroll.csv --scope acme --dry-run
  sekali serve
  sekali ops list --flagged`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&p.configPath, "config", "sekali.yaml", "the config `file`")
	flags.BoolVar(&p.json, "json", false, "print JSON")
	flags.BoolVar(&p.verbose, "verbose", false, "log every event, however often it repeats")
	root.Flags().Bool("version", false, "print the version")
	root.InitDefaultHelpFlag() // Cobra adds it too late to know that it takes no value.
	root.AddCommand(
		p.demoCommand(), p.demoWorkerCommand(),
		p.migrateCommand(), p.runCommand(), p.auditCommand(),
		p.serveCommand(), p.reconcileCommand(), p.recoverCommand(), p.configCommand(), p.opsCommand(),
	)
	return root
}

// execute runs a command line, and returns its exit code.
func (p *program) execute(ctx context.Context, args []string) int {
	root := p.root()
	root.SetArgs(append([]string{}, args...)) // For nil, cobra would take the process's.
	root.SetOut(p.stdout)
	root.SetErr(p.stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	if !p.started {
		err = badInput(fmt.Errorf("%w\nsee %q", err, cmd.CommandPath()+" --help"))
	}
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		err = errInterrupted
	}
	// A reader such as head has had enough, which is no news to the user.
	if !errors.Is(err, syscall.EPIPE) {
		for line := range strings.Lines(err.Error()) {
			if line = strings.TrimSpace(line); line != "" {
				fmt.Fprintln(p.stderr, "sekali:", safe(line))
			}
		}
	}
	return exitCode(err)
}

// action makes a command's body, whose errors are not about the command line.
func (p *program) action(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		p.started = true
		return run(cmd.Context(), args)
	}
}

// group makes a command that only holds others. Left alone, cobra would answer a
// misspelt one with help and exit code 0.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name + " COMMAND", Short: short,
		RunE: func(cmd *cobra.Command, args []string) error {
			var names []string
			for _, command := range cmd.Commands() {
				names = append(names, command.Name())
			}
			if len(args) > 0 {
				return fmt.Errorf("unknown command %q; %s has: %s", args[0], name, strings.Join(names, ", "))
			}
			return fmt.Errorf("%s needs a command: %s", name, strings.Join(names, ", "))
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}

// takes accepts one argument for each name.
func takes(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return fmt.Errorf("missing %s", strings.Join(names[len(args):], " and "))
		case len(args) > len(names):
			return fmt.Errorf("unexpected argument %q", args[len(names)])
		}
		return nil
	}
}

// stampedVersion is set by the linker in "make dist".
var stampedVersion string

// version is the stamped one, or else the module's, which Go derives from the commit in a checkout.
func version() string {
	if stampedVersion != "" {
		return stampedVersion
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
