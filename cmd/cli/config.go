package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sekali-go/sekali/internal/config"
)

func (p *program) configCommand() *cobra.Command {
	var pr probe
	check := &cobra.Command{
		Use:   "check",
		Short: "Check the config file",
		Long: `Check the config file, and name the line of each problem. It touches no database,
and no network unless --probe is given. The variables that the file uses have to
be set, and its TLS files have to be there.`,
		Example: "  sekali config check\n  sekali config check --probe charge\n  PAY_TOKEN=placeholder sekali config check --config deploy/sekali.yaml",
		Args:    takes(),
		RunE:    p.action(func(ctx context.Context, _ []string) error { return p.checkConfig(ctx, &pr) }),
	}
	pr.addFlags(check)
	return group("config", "Work with the config file", check)
}

func (p *program) checkConfig(ctx context.Context, pr *probe) error {
	cfg, err := p.loadConfig()
	if err == nil {
		err = cmp.Or(p.checkTLS(cfg), p.checkAdmin(cfg))
	}
	var probed string
	if err == nil {
		probed, err = pr.run(ctx, cfg)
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
			"encryption_keys": cfg.EncryptionKeyIDs(), "notes": notes(cfg), "probe": probed,
		})
	}
	fmt.Fprintf(p.stdout, "%s is valid\n", safe(p.configPath))
	t := newTable(p.stdout)
	t.row("  database", cfg.Database)
	t.row("  kinds", kindList(cfg.KindNames()))
	t.optional("  clients", len(cfg.Clients))
	t.optional("  encryption keys", strings.Join(cfg.EncryptionKeyIDs(), ", "))
	for _, note := range notes(cfg) {
		t.row("  note", note)
	}
	t.optional("  probe", probed)
	return t.Flush()
}

func notes(cfg *config.Config) []string {
	all := []string{}
	for _, kind := range cfg.Kinds {
		if kind.Note != "" {
			all = append(all, kind.Name+": "+kind.Note)
		}
	}
	return all
}

func kindList(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	return strings.Join(names, ", ")
}
