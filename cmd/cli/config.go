package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

func (p *program) configCommand() *cobra.Command {
	return group("config", "Work with the config file", &cobra.Command{
		Use:   "check",
		Short: "Check the config file",
		Long: `Check the config file, and name the line of each problem. It touches no database
and no network. The variables that the file uses have to be set, and its TLS
files have to be there.`,
		Example: "  sekali config check\n  PAY_TOKEN=placeholder sekali config check --config deploy/sekali.yaml",
		Args:    takes(),
		RunE:    p.action(p.checkConfig),
	})
}

func (p *program) checkConfig(context.Context, []string) error {
	cfg, err := p.loadConfig()
	if err == nil {
		err = cmp.Or(p.checkTLS(cfg), p.checkAdmin(cfg))
	}
	switch {
	case err != nil && p.json:
		_ = printJSON(p.stdout, map[string]any{"valid": false, "problems": strings.Split(err.Error(), "\n")})
		return err
	case err != nil:
		return err
	case p.json:
		return printJSON(p.stdout, map[string]any{
			"valid": true, "database": cfg.Database.String(), "kinds": cfg.KindNames(), "clients": len(cfg.Clients),
			"encryption_keys": cfg.EncryptionKeyIDs(),
		})
	}
	fmt.Fprintf(p.stdout, "%s is valid\n", safe(p.configPath))
	t := newTable(p.stdout)
	t.row("  database", cfg.Database)
	t.row("  kinds", kindList(cfg.KindNames()))
	t.optional("  clients", len(cfg.Clients))
	t.optional("  encryption keys", strings.Join(cfg.EncryptionKeyIDs(), ", "))
	return t.Flush()
}

func kindList(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	return strings.Join(names, ", ")
}
