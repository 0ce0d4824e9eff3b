package migrations_test

import (
	"database/sql"
	"os"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/storetest"
	"github.com/sekali-go/sekali/internal/recoverytest"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

// firstRelease returns the first release's frozen database on PostgreSQL, and a pool on it.
func firstRelease(t *testing.T, db *testdb.Database) *sql.DB {
	t.Helper()
	path, _ := paths("postgres", 1)
	testdb.Exec(t, db.Source, string(readFrozen(t, path)))
	pool := must(sql.Open("pgx", db.Source))
	t.Cleanup(func() { pool.Close() })
	return pool
}

func TestAnUpgradeStartsNoRecoveryAndLetsTheFirstReleaseRun(t *testing.T) {
	eachFrozen(t, func(t *testing.T, w *thawed) {
		recoverytest.Want(t, w.store, "")
		pool := must(sql.Open(map[bool]string{true: "pgx", false: "sqlite"}[w.db.Postgres], w.db.Source))
		defer pool.Close()
		if oldest := column(t, pool, "SELECT oldest_version FROM sekali_schema")[0]; oldest != "1" {
			t.Errorf("oldest_version = %s", oldest)
		}
		// The first release's inserts name only its own columns.
		const first = "bucket, id, version, owner, retention, created_at, attempt, holds_subject, kind, status, review, scope, key, " +
			"key_path, subject, provider_id, fingerprint"
		must(pool.ExecContext(t.Context(), "CREATE TABLE saved AS SELECT "+first+" FROM sekali_operations"))
		must(pool.ExecContext(t.Context(), "DELETE FROM sekali_operations"))
		must(pool.ExecContext(t.Context(), "INSERT INTO sekali_operations ("+first+") SELECT * FROM saved"))
	})
}

func TestAnUpgradeRewritesNoRowAndLetsCallsPassWhileItWaits(t *testing.T) {
	t.Parallel()
	db := testdb.Postgres(t)
	pool := firstRelease(t, db)
	const file = "SELECT pg_relation_filenode('sekali_operations')"
	before := column(t, pool, file)[0]

	dump := must(pool.BeginTx(t.Context(), nil))
	must(dump.ExecContext(t.Context(), "LOCK sekali_operations IN ACCESS SHARE MODE"))
	opened := make(chan error)
	go func() {
		store, err := postgres.Open(t.Context(), db.Source, postgres.Config{})
		if err == nil {
			err = store.Close()
		}
		opened <- err
	}()
	for column(t, pool, "SELECT count(*) FROM pg_locks WHERE relation = 'sekali_operations'::regclass AND NOT granted")[0] == "0" {
		time.Sleep(5 * time.Millisecond)
	}
	// This queues behind the migration, which has to give way.
	testdb.Exec(t, db.Source, "UPDATE sekali_operations SET version = version + 1")
	check(t, dump.Rollback())
	check(t, <-opened)
	if after := column(t, pool, file)[0]; after != before {
		t.Error("the table was rewritten")
	}
}

func TestFirstReleasesDumpRestoredOverTodaysTablesStartsRecovery(t *testing.T) {
	t.Parallel()
	db := testdb.WholePostgres(t)
	firstRelease(t, db)
	restore := db.Dump(t)
	recoverytest.Want(t, db.Open(t), "")
	restore(db.Source, "--clean", "--single-transaction")
	recoverytest.Want(t, db.Open(t), operation.RecoveryRestored)
}

func TestAnUpgradeWorksOnADistributedTable(t *testing.T) {
	t.Parallel()
	db := testdb.Citus(t)
	pool := firstRelease(t, db)
	testdb.Exec(t, db.Source, "SELECT create_distributed_table('sekali_operations', 'bucket', colocate_with => 'none')")
	store := db.Open(t)
	check(t, storetest.Insert(t.Context(), store, "new"))
	check(t, store.SetRecovery(t.Context(), time.Hour))
	if n := column(t, pool, "SELECT count(*) FROM sekali_operations WHERE reversed_at IS NULL AND reference_form = ''")[0]; n != "23" {
		t.Errorf("%s records have the new columns", n)
	}
}

// The migration edits the table's definition, so SQLite itself has to vouch for the result.
func TestAnUpgradeLeavesASoundFileThatOpenConnectionsCanUse(t *testing.T) {
	t.Parallel()
	db := testdb.SQLite(t)
	path, _ := paths("sqlite", 1)
	check(t, os.WriteFile(db.Source, readFrozen(t, path), 0o600))
	earlier := must(sql.Open("sqlite", db.Source))
	defer earlier.Close()
	must(earlier.ExecContext(t.Context(), "ALTER TABLE sekali_operations ADD own TEXT; UPDATE sekali_operations SET own = 'kept'"))

	check(t, storetest.Insert(t.Context(), db.Open(t), "new"))
	for query, want := range map[string]string{
		"PRAGMA integrity_check": "ok",
		"SELECT count(*) FROM sekali_operations WHERE reversed_at IS NULL AND reference_form = ''": "23",
		"SELECT count(*) FROM sekali_operations WHERE own = 'kept'":                                "22",
	} {
		if got := column(t, earlier, query)[0]; got != want {
			t.Errorf("%s gave %s, want %s", query, got, want)
		}
	}
}
