package cli

import (
	"database/sql"
	"os"
	"testing"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/migrations"
)

func TestDistributeSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	f.sekali(exitBadInput, "migrate", "--distribute").says("needs PostgreSQL with Citus")
	f.wantNoFile()

	if os.Getenv(testdb.CitusVariable) == "" {
		newFixture(t, testdb.Postgres(t)).sekali(exitFailure, "migrate", "--distribute").says("CREATE EXTENSION citus")
	}
}

func TestDistributeKeepsEveryAnswer(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.Citus(t))
	f.run(exitOK, payments(20))
	f.sekali(exitOK, "migrate", "--distribute", "--json").says(`"distributed":true`)
	f.sekali(exitOK, "migrate", "--distribute").says("up to date, distributed already")
	f.run(exitOK, payments(30))
	f.wantLedger(30, 30)
}

func TestPrintedMigrationsBuildWhatMigrateWould(t *testing.T) {
	each(t, func(f *fixture) {
		dir, driver := "sqlite", "sqlite"
		if f.db.Postgres {
			dir, driver = "postgres", "pgx"
		}
		rest := f.sekali(exitOK, "migrate", "--print", "--from", "1").stdout.String()
		first, err := migrations.Files.ReadFile(dir + "/001_operations.sql")
		must(f, err)
		f.sekali(exitOK, "migrate", "--print").says("-- +goose Up", "CREATE TABLE sekali_schema", "SET version = 2")

		pool, err := sql.Open(driver, f.db.Source)
		must(f, err)
		defer pool.Close()
		for _, script := range []string{string(first), rest} {
			_, err = pool.ExecContext(f.Context(), script)
			must(f, err)
		}
		f.sekali(exitOK, "migrate").says("up to date")
		f.run(exitOK, payments(2))
		f.wantLedger(2, 2)
	})
}

func TestPrintedMigrationsFillASchemaAndPutTheSearchPathBack(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.WholePostgres(t))
	script := f.sekali(exitOK, "migrate", "--print", "--schema", "Pay; ments").stdout.String()
	testdb.Exec(t, f.db.Source, "CREATE TABLE applied (version int);\n"+script+"INSERT INTO applied VALUES (1)")
	store, err := postgres.Open(t.Context(), f.db.Source, postgres.Config{Schema: "Pay; ments", SkipMigrations: true})
	must(f, err)
	must(f, store.Close())
}

func TestPrintRefusesWhatItCannotWrite(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	f.sekali(exitBadInput, "migrate", "--print", "--from", "99").says("no migration after version 99")
	f.sekali(exitBadInput, "migrate", "--print", "--schema", "pay").says("is for PostgreSQL")
	f.sekali(exitBadInput, "migrate", "--print", "--json").says("only SQL")
	f.sekali(exitBadInput, "migrate", "--from", "1").says("need --print")
	f.sekali(exitOK, "migrate", "--print")
	f.wantNoFile()
}
