package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sekali-go/sekali/adapters/postgres"
)

func (p *program) migrateCommand() *cobra.Command {
	var (
		distribute, printOnly bool
		script                migrationScript
	)
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Create or update the database's tables",
		Long: `Create the database's tables, or bring them up to this version. It is safe to
run again, and from several processes at once. "sekali run" and "sekali serve"
do it by themselves. With --json it also prints the installation, which the
config can pin.

With --distribute, also spread the operations over the workers of a Citus
cluster. Writes are refused while the existing rows are copied.

With --print, connect to nothing, and write the SQL as one file for goose or
golang-migrate. It is for the config's database and schema or, if there is no
config file, for PostgreSQL. After an upgrade, --from leaves out the migrations
that your earlier files have.`,
		Example: "  sekali migrate --config /etc/sekali/sekali.yaml\n  sekali migrate --print > migrations/00042_sekali.sql",
		Args:    takes(),
	}
	cmd.RunE = p.action(func(ctx context.Context, _ []string) error {
		switch {
		case printOnly && (distribute || p.json):
			return badInput(errors.New("--print writes only SQL, so it takes neither --distribute nor --json"))
		case printOnly:
			return p.printMigrations(script, cmd.Flags().Changed("config"))
		case script != migrationScript{}:
			return badInput(errors.New("--from and --schema need --print"))
		}
		return p.migrate(ctx, distribute)
	})
	cmd.Flags().BoolVar(&printOnly, "print", false, "write the SQL for your own migration tool, and change nothing")
	cmd.Flags().UintVar(&script.from, "from", 0, "with --print, the schema `version` that the database has already")
	cmd.Flags().StringVar(&script.schema, "schema", "", "with --print, the PostgreSQL schema for the tables, in place of the config's")
	cmd.Flags().BoolVar(&distribute, "distribute", false, "spread the operations over the workers of a Citus cluster")
	return cmd
}

func (p *program) migrate(ctx context.Context, distribute bool) error {
	cfg, err := p.loadConfig()
	if err != nil {
		return err
	}
	if distribute && !cfg.Database.Postgres {
		return badInput(fmt.Errorf("--distribute needs PostgreSQL with Citus, and the database is %s", cfg.Database))
	}
	in, err := open(ctx, cfg, migrateSchema, p.logger(p.stderr))
	if err != nil {
		return err
	}
	defer in.close()
	report := map[string]any{"database": cfg.Database.String(), "migrated": in.migrated, "installation": in.store.Installation().String()}
	outcome := "up to date"
	if in.migrated {
		outcome = "migrated"
	}
	if store, ok := in.store.(*postgres.Store); ok && distribute {
		changed, err := store.Distribute(ctx)
		if err != nil {
			return err
		}
		report["distributed"] = changed
		if outcome += ", distributed"; !changed {
			outcome += " already"
		}
	}
	if p.json {
		return printJSON(p.stdout, report)
	}
	_, err = fmt.Fprintf(p.stdout, "%s: %s\n", safe(cfg.Database.String()), outcome)
	return err
}
