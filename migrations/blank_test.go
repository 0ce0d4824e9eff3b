package migrations_test

import (
	"database/sql"
	"errors"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/adapters/storetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/recoverytest"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

func openPostgres(t *testing.T, db *testdb.Database, config postgres.Config) (*postgres.Store, error) {
	t.Helper()
	store, err := postgres.Open(t.Context(), db.Source, config)
	if err == nil {
		t.Cleanup(func() { check(t, store.Close()) })
	}
	return store, err
}

func TestADumpOfTheSchemaAloneOpensAsANewInstallation(t *testing.T) {
	t.Parallel()
	original, copied := testdb.WholePostgres(t), testdb.WholePostgres(t)
	first := original.Open(t)
	check(t, storetest.Insert(t.Context(), first, "paid"))
	restore := original.Dump(t)

	restore(copied.Source, "--section=pre-data")
	if _, err := openPostgres(t, copied, postgres.Config{}); !errors.Is(err, engine.ErrWrongDatabase) {
		t.Fatalf("a restore that has yet to load its rows gave %v", err)
	}
	restore(copied.Source, "--section=post-data")
	if _, err := openPostgres(t, copied, postgres.Config{Installation: first.Installation()}); !errors.Is(err, engine.ErrWrongDatabase) {
		t.Fatalf("with a pin, Open gave %v", err)
	}

	var (
		stores  [4]*postgres.Store
		opening errgroup.Group
	)
	for i := range stores {
		opening.Go(func() (err error) {
			if stores[i], err = openPostgres(t, copied, postgres.Config{SkipMigrations: true}); err != nil {
				return err
			}
			return storetest.Insert(t.Context(), stores[i], string(rune('a'+i)))
		})
	}
	check(t, opening.Wait())
	for _, store := range stores {
		if got := store.Installation(); got != stores[0].Installation() || got == first.Installation() || got == (operation.Installation{}) {
			t.Errorf("installation %s, beside %s, from a dump of %s", got, stores[0].Installation(), first.Installation())
		}
		recoverytest.Want(t, store, "")
	}
}

func TestTheFirstReleasesEmptyTablesAreMigrated(t *testing.T) {
	t.Parallel()
	db := testdb.Postgres(t)
	firstRelease(t, db)
	testdb.Exec(t, db.Source, "TRUNCATE sekali_schema, sekali_operations")
	if _, err := openPostgres(t, db, postgres.Config{SkipMigrations: true}); !errors.Is(err, engine.ErrMigrationNeeded) {
		t.Fatalf("Open gave %v", err)
	}
	check(t, storetest.Insert(t.Context(), db.Open(t), "new"))
}

func TestACopyOfSQLitesSchemaOpensAsANewInstallation(t *testing.T) {
	t.Parallel()
	original, copied := testdb.SQLite(t), testdb.SQLite(t)
	first, _ := original.Open(t).(*sqlite.Store)
	pool := must(sql.Open("sqlite", copied.Source))
	for _, statement := range column(t, first.DB(), "SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL AND name NOT LIKE 'sqlite%' ORDER BY rowid") {
		must(pool.ExecContext(t.Context(), statement))
	}
	check(t, pool.Close())

	store := must(sqlite.Open(t.Context(), copied.Source, sqlite.Config{SkipMigrations: true}))
	defer store.Close()
	check(t, storetest.Insert(t.Context(), store, "new"))
	recoverytest.Want(t, store, "")
	if store.Installation() == first.Installation() {
		t.Error("the copy has the same installation")
	}
}
