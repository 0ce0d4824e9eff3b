package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

func (p *program) redactCommand() *cobra.Command {
	var (
		which engine.Redaction
		erase bool
	)
	cmd := &cobra.Command{
		Use:   "redact {ID | --scope S --key K | --scope S --subject S} [--erase]",
		Short: "Erase the payloads and history of settled operations",
		Long: `Erase the request, result, reasons and history of settled operations, for good.
Their keys stay spent, and a replay says that it was redacted. The scope, key,
subject, provider id, state and times remain.

Without --erase it only shows what it would do. It leaves an operation that has
work to finish, says why, and then exits with 5. Running it again is safe.`,
		Example: `  sekali ops redact --scope shop --subject customer:7
  sekali ops redact --scope shop --key pay-42 --erase
  sekali ops redact ` + exampleID + ` --erase`,
		Args: cobra.MaximumNArgs(1),
	}
	flags := cmd.Flags()
	flags.Var(nameFlag{&which.Scope}, "scope", "the scope of the key or the subject")
	flags.Var(nameFlag{&which.Key}, "key", "this key, and the steps derived from it")
	flags.Var(nameFlag{&which.Subject}, "subject", "every operation with this subject")
	flags.BoolVar(&erase, "erase", false, "really erase them; there is no way back")

	cmd.RunE = p.action(func(ctx context.Context, args []string) error {
		if len(args) == 1 {
			if err := checkID(args[0]); err != nil {
				return err
			}
		}
		if which.Scope == "" && which.Key+which.Subject != "" {
			return badInput(errors.New(`--key and --subject need --scope; "sekali ops list" shows each operation's`))
		}
		which.Preview = !erase
		return p.withEngine(ctx, func(e *engine.Engine) (err error) {
			if len(args) == 1 {
				if which.ID, err = e.Locate(ctx, args[0]); err != nil {
					return err
				}
			}
			all, err := e.Redact(ctx, which)
			return cmp.Or(p.printRedacted(all, which.Preview), err)
		})
	})
	return cmd
}

// printRedacted prints a line for each operation, and in the end their counts.
func (p *program) printRedacted(all []engine.Redacted, preview bool) error {
	if len(all) == 0 {
		return nil
	}
	erased := "redacted"
	if preview {
		erased = "would-redact"
	}
	t, counts := newTable(p.stdout), map[string]int{}
	if !p.json {
		t.row("ID", "KIND", "STATE", "KEY", "ACTION", "REASON")
	}
	for _, one := range all {
		r, action, reason := one.Record, erased, ""
		if one.Left != nil {
			action, reason = "left", strings.TrimPrefix(one.Left.Error(), operation.ErrRefused.Error()+": ")
		} else if one.Already {
			action = "already-redacted"
		}
		counts[action]++
		if !p.json {
			t.row(r.ID, r.Kind, stateOf(r), view.Key(r), action, reason)
			continue
		}
		err := printJSON(p.stdout, struct {
			view.Operation
			KeyPath *string `json:"key_path"`
			Action  string  `json:"action"`
			Reason  *string `json:"reason"`
		}{view.Of(r), view.Text(r.Key.Path), action, view.Text(reason)})
		if err != nil {
			return err
		}
	}
	err := t.Flush()
	if preview {
		fmt.Fprintf(p.stderr, "nothing was changed; --erase would redact %s\n", plural(counts[erased], "operation"))
	} else {
		fmt.Fprintf(p.stderr, "redacted %s\n", plural(counts[erased], "operation"))
	}
	return err
}
