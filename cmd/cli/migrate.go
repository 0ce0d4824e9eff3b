package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
)

func (p *program) migrateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "migrate",
		Short: "Create or update the database's tables",
		Long: `Create the database's tables, or bring them up to this version. It is safe to
run again, and from several processes at once. "sekali run" and "sekali serve"
do it by themselves.`,
		Example: "  sekali migrate --config /etc/sekali/sekali.yaml",
		Args:    takes(),
		RunE:    p.action(p.migrate),
	}
}

func (p *program) migrate(ctx context.Context, _ []string) error {
	cfg, err := p.loadConfig()
	if err != nil {
		return err
	}
	in, err := open(ctx, cfg, migrateSchema, p.logger(p.stderr))
	if err != nil {
		return err
	}
	defer in.close()
	if p.json {
		return printJSON(p.stdout, map[string]any{"database": cfg.Database.String(), "migrated": in.migrated})
	}
	outcome := "up to date"
	if in.migrated {
		outcome = "migrated"
	}
	_, err = fmt.Fprintf(p.stdout, "%s: %s\n", safe(cfg.Database.String()), outcome)
	return err
}
