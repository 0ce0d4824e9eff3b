package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// migrationLock is "sekali" in ASCII. It is held for a transaction, not for a
// session, which a pooler would lose.
const migrationLock = 0x73656b616c69

const lockMigrations = "SELECT pg_advisory_xact_lock($1), " + durable

// migrationTries bounds how often a migration waits for a table's lock. Each wait is
// short and is followed by a pause, since calls queue behind it.
const migrationTries = 10

// qualifier returns what puts a schema before the names in a statement.
func qualifier(schema string) (*strings.Replacer, error) {
	if schema == "" {
		return nil, nil //nolint:nilnil // The search_path decides.
	}
	// The name also stands inside SQL strings, and the server would cut a longer one.
	if operation.ValidateName("schema", schema) != nil || len(schema) > 63 || strings.ContainsAny(schema, `'"\`) {
		return nil, errors.New("a schema's name has at most 63 bytes, and no quote, backslash or control character")
	}
	var pairs []string
	for _, name := range []string{"sekali_operations", "sekali_schema", "sekali_set_recovery"} {
		pairs = append(pairs, name, pgx.Identifier{schema}.Sanitize()+"."+name)
	}
	return strings.NewReplacer(pairs...), nil
}

// setsSearchPath reports whether the URL has a search_path, by itself or in its options.
func setsSearchPath(config *pgxpool.Config) bool {
	params := config.ConnConfig.RuntimeParams
	return params["search_path"] != "" || strings.Contains(params["options"], "search_path")
}

// describeEmptyTables also tells a dump of the schema alone from a restore whose rows are
// still to come, since a restore adds each primary key after the rows.
const describeEmptyTables = `SELECT EXISTS (SELECT FROM pg_attribute WHERE attrelid = 'sekali_schema'::regclass AND attname = 'recovery'),
	(SELECT count(*) = 2 FROM pg_index WHERE indrelid IN ('sekali_schema'::regclass, 'sekali_operations'::regclass) AND indisprimary)`

func (s *Store) migrator(ctx context.Context, config Config, setsSearchPath bool) table.Migrator {
	read := func(db sender) (table.Schema, error) {
		ctx, cancel := context.WithTimeout(ctx, s.timeout)
		defer cancel()
		if exists, err := s.findTables(ctx, db, config.Schema, setsSearchPath); err != nil || !exists {
			return table.Schema{}, err
		}
		return table.ScanSchemaOrColumns(db.QueryRow(ctx, s.qualify(table.SelectSchema)), func() (hasRecovery bool, err error) {
			var complete bool
			if err = db.QueryRow(ctx, s.qualify(describeEmptyTables)).Scan(&hasRecovery, &complete); err == nil && !complete {
				err = errIncomplete
			}
			return hasRecovery, err
		})
	}
	migrate := func(tx pgx.Tx, work func(table.Migration) error) error {
		if _, err := tx.Exec(ctx, lockMigrations, migrationLock); err != nil {
			return err
		}
		return work(table.Migration{
			Read:  func() (table.Schema, error) { return read(tx) },
			Apply: func(script string) error { return applyIn(ctx, tx, config.Schema, script) },
			Query: func(sql string, args []any, scan func(table.Scanner) error) error {
				return s.send(ctx, tx, statement{sql: sql, args: args, row: scan})
			},
		})
	}
	return table.Migrator{
		Dir: "postgres", Skip: config.SkipMigrations, Pin: config.Installation, Adopt: config.Adopt,
		Read: func() (table.Schema, error) { return read(s.reads) },
		Locked: func(work func(table.Migration) error) error {
			for try := 1; ; try++ {
				err := pgx.BeginTxFunc(ctx, s.reads, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error { return migrate(tx, work) })
				if !locked(err) {
					return err
				}
				if try == migrationTries {
					return fmt.Errorf("a long transaction, such as a dump, is using sekali's tables; try again when it has ended: %w", err)
				}
				select {
				case <-ctx.Done():
					return ctx.Err()
				case <-time.After(2 * time.Second):
				}
			}
		},
	}
}

// findTables reports whether the store's tables exist. If they do not, it fails where
// creating them would make a second installation by accident.
func (s *Store) findTables(ctx context.Context, db sender, schema string, setsSearchPath bool) (bool, error) {
	// pg_class is read as a table, because to_regclass can answer from a cache that is
	// older than the migration lock.
	const find = `SELECT pg_is_in_recovery(), current_schemas(false)::text[], EXISTS (SELECT FROM pg_namespace WHERE nspname::text = $1),
		ARRAY(SELECT n.nspname::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relname = 'sekali_schema' ORDER BY 1)`
	var (
		standby, schemaExists bool
		searched, holders     []string
	)
	if err := db.QueryRow(ctx, find, schema).Scan(&standby, &searched, &schemaExists, &holders); err != nil {
		return false, err
	}
	if schema != "" {
		searched = []string{schema}
	}
	switch {
	case standby:
		return false, errStandby
	case slices.ContainsFunc(holders, func(name string) bool { return slices.Contains(searched, name) }):
		return true, nil
	case len(holders) == 0, schemaExists, schema == "" && setsSearchPath && len(searched) > 0:
		return false, nil
	}
	return false, fmt.Errorf("%w: sekali's tables are in the schema %q, where this connection does not look; name it as `schema:` "+
		"(in Go, Config.Schema) or as the URL's search_path. For a second installation, create another schema and name that",
		engine.ErrWrongDatabase, holders[0])
}

// applyIn runs a migration's file in a schema, or by the search_path if schema is empty.
func applyIn(ctx context.Context, tx pgx.Tx, schema, script string) error {
	if schema != "" {
		// CREATE SCHEMA IF NOT EXISTS would need a privilege even for one that does.
		var missing bool
		name := pgx.Identifier{schema}.Sanitize()
		if err := tx.QueryRow(ctx, "SELECT to_regnamespace($1) IS NULL", name).Scan(&missing); err != nil {
			return err
		}
		if script = "SET LOCAL search_path = " + name + ";\n" + script; missing {
			script = "CREATE SCHEMA " + name + ";\n" + script
		}
	}
	_, err := tx.Exec(ctx, script)
	return err
}
