package postgres_test

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/storetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/recoverytest"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

var wantRecovery, wantWrongDatabase = recoverytest.Want, recoverytest.WantWrongDatabase

// asApplication returns the URL of a new role that has only the grants in docs/stores.md,
// or only their SELECT.
func asApplication(t *testing.T, source, onOperations string) string {
	t.Helper()
	role, schema := "test_"+strings.ToLower(rand.Text()), value[string](t, source, "SELECT current_schema()")
	testdb.Exec(t, source, "CREATE ROLE "+role+" LOGIN PASSWORD '"+role+"'; GRANT USAGE ON SCHEMA "+schema+" TO "+role+
		"; GRANT SELECT ON sekali_schema TO "+role+"; GRANT "+onOperations+" ON sekali_operations TO "+role)
	t.Cleanup(func() { testdb.Exec(t, source, "DROP OWNED BY "+role+"; DROP ROLE "+role) })
	u, err := url.Parse(source)
	must(t, err)
	u.User = url.UserPassword(role, role)
	return u.String()
}

const readAndWrite = "SELECT, INSERT, UPDATE, DELETE"

func TestRestoreStartsRecovery(t *testing.T) {
	t.Parallel()
	db := testdb.WholePostgres(t)
	running := open(t, db.Source, postgres.Config{})
	must(t, insert(t.Context(), running, "kept"))
	survivor, restore := get(t, running, "kept"), db.Dump(t)
	must(t, running.SetRecovery(t.Context(), 0)) // It stands in for the check that comes each second.
	must(t, insert(t.Context(), running, "lost"))
	wantRecovery(t, running, "")

	t.Run("at the start, for a role with the documented grants", func(t *testing.T) {
		other := testdb.WholePostgres(t).Source
		restore(other, "--no-privileges", "--no-owner")
		// One that may only read knows of it too, and cannot store it.
		reader := open(t, asApplication(t, other, "SELECT"), postgres.Config{SkipMigrations: true})
		wantRecovery(t, reader, operation.RecoveryRestored)

		store := open(t, asApplication(t, other, readAndWrite), postgres.Config{SkipMigrations: true})
		r := wantRecovery(t, store, operation.RecoveryRestored)
		if !r.Survived.Equal(survivor.CreatedAt) || r.Until.Sub(r.Since) != engine.DefaultRecovery {
			t.Errorf("the recovery is %+v, and the newest record is from %v", r, survivor.CreatedAt)
		}
		must(t, store.SetRecovery(t.Context(), 0))
		recoverytest.Await(t, reader, false)
		if again := open(t, other, postgres.Config{}).Recovery(); again.Active || !again.Since.Equal(r.Since) {
			t.Errorf("after its end, a new process finds %+v", again)
		}
	})

	// No connection is lost in either, so only the write itself can tell, and that is
	// the retry of the very key that was lost.
	for _, cause := range []operation.RecoveryCause{operation.RecoveryLostWrite, operation.RecoveryRestored} {
		if cause == operation.RecoveryRestored {
			restore(db.Source, "--clean", "--single-transaction")
		} else {
			testdb.Exec(t, db.Source, `CREATE TEMPORARY TABLE backup AS SELECT * FROM sekali_operations WHERE key = 'kept';
				TRUNCATE sekali_operations; INSERT INTO sekali_operations SELECT * FROM backup`)
		}
		must(t, insert(t.Context(), running, "lost"))
		if r := wantRecovery(t, running, cause); !r.Survived.Equal(survivor.CreatedAt) || !r.TrustedSince.After(survivor.CreatedAt) {
			t.Errorf("the recovery is %+v, and the newest survivor is from %v", r, survivor.CreatedAt)
		}
		must(t, running.SetRecovery(t.Context(), 0))
	}
}

// pg_restore --clean drops the indexes before the table. No connection is lost, and the
// table keeps its file, so only the write itself can tell.
func TestNoDuplicateGetsInWhileAUniqueIndexIsMissing(t *testing.T) {
	t.Parallel()
	type index struct{ drop, add string }
	keys := index{
		"ALTER TABLE sekali_operations DROP CONSTRAINT sekali_operations_pkey",
		"ALTER TABLE sekali_operations ADD CONSTRAINT renamed PRIMARY KEY (bucket, id)",
	}
	subjects := index{
		"DROP INDEX sekali_exclusive",
		"CREATE UNIQUE INDEX renamed ON sekali_operations (subject, scope, bucket) WHERE holds_subject",
	}
	holding := func(w engine.Write) engine.Write {
		w.New.Subject, w.New.HoldsSubject = "order:42", true
		return w
	}
	for name, c := range map[string]struct {
		missing   index
		duplicate func(engine.Store) engine.Write
	}{
		"a paid key": {keys, func(s engine.Store) engine.Write { return inserts(s, "paid")[0] }},
		"a key with a subject": {keys, func(s engine.Store) engine.Write {
			w := holding(inserts(s, "paid")[0])
			w.New.Subject = "other"
			return w
		}},
		"a held subject":    {subjects, func(s engine.Store) engine.Write { return holding(inserts(s, "rival")[0]) }},
		"a retaken subject": {subjects, func(s engine.Store) engine.Write { return holding(update(storetest.Record(s, "released"))) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := testdb.Postgres(t)
			store := db.Open(t)
			released := holding(inserts(store, "released")[0])
			released.New.HoldsSubject = false
			writeAll(t, store, storetest.Sorted([]engine.Write{holding(inserts(store, "paid")[0]), released}))
			wantRefused := func(err error) {
				t.Helper()
				wantWrongDatabase(t, err, "let the restore finish")
				if !errors.Is(err, engine.ErrNotWritten) {
					t.Errorf("%v leaves open whether it wrote", err)
				}
			}

			testdb.Exec(t, db.Source, c.missing.drop)
			lone := []engine.Write{c.duplicate(store)}
			for _, writes := range [][]engine.Write{lone, storetest.Sorted(append(inserts(store, "a", "b"), lone...))} {
				_, _, err := store.Write(t.Context(), writes)
				wantRefused(err)
				for _, transact := range transactors {
					must(t, transact(t.Context(), db.Source, func(tx engine.Tx, _ func(string) (string, error)) error {
						wantRefused(writeIn(t, tx, store, writes...))
						return nil
					}))
				}
			}
			_, err := postgres.Open(t.Context(), db.Source, postgres.Config{})
			wantWrongDatabase(t, err, "let the restore finish")

			testdb.Exec(t, db.Source, c.missing.add) // It would fail on a duplicate.
			must(t, insert(t.Context(), store, "new"))
			if n := storetest.Count(t, store, engine.Filter{}); n != 3 {
				t.Errorf("there are %d records, want the first two and the new one", n)
			}
			wantRecovery(t, store, "")
		})
	}
}

// A disk snapshot keeps every part of the identity.
func TestMissedWriteStartsRecovery(t *testing.T) {
	t.Parallel()
	for name, undo := range map[string]string{
		"an insert": "DELETE FROM sekali_operations", "an update": "UPDATE sekali_operations SET version = 1",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := testdb.Postgres(t)
			other, store := db.Open(t), open(t, db.Source, postgres.Config{})
			must(t, insert(t.Context(), store, "a"))
			writeAll(t, store, []engine.Write{update(get(t, store, "a"))})
			testdb.Exec(t, db.Source, undo)
			for _, pool := range store.Pools() {
				pool.Reset()
			}
			get(t, store, "b") // Its new connection is checked before it is used.
			wantRecovery(t, store, operation.RecoveryLostWrite)
			recoverytest.Await(t, other, true)
		})
	}
}

func TestLostConnectionsAndARewrittenTableStartNoRecovery(t *testing.T) {
	t.Parallel()
	source, name := testdb.Postgres(t).Source, rand.Text()
	store := open(t, with(t, source, "application_name", name), postgres.Config{})
	must(t, insert(t.Context(), store, "a"))
	opened := store.Recovery().TrustedSince
	value[int](t, source, "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE application_name = $1", name)
	testdb.Exec(t, source, "VACUUM FULL sekali_operations")
	_ = insert(t.Context(), store, "b") // It may meet a dead connection.
	must(t, insert(t.Context(), store, "c"))
	if r := wantRecovery(t, store, ""); !r.TrustedSince.After(opened) {
		t.Errorf("the store was trusted since %v, and now since %v", opened, r.TrustedSince)
	}
}

func TestOnlyARoleThatWritesOperationsChangesRecovery(t *testing.T) {
	t.Parallel()
	db := testdb.Postgres(t)
	owner := db.Open(t)
	must(t, open(t, asApplication(t, db.Source, readAndWrite), postgres.Config{}).SetRecovery(t.Context(), time.Hour))
	reader := asApplication(t, db.Source, "SELECT")
	if err := open(t, reader, postgres.Config{}).SetRecovery(t.Context(), 0); err == nil || !strings.Contains(err.Error(), "may update sekali_operations") {
		t.Errorf("a reader's SetRecovery gave %v", err)
	}
	if value[bool](t, reader, "SELECT sekali_set_recovery((SELECT recovery FROM sekali_schema), '') IS TRUE") {
		t.Error("the function took a reader's change")
	}
	recoverytest.Await(t, owner, true)
}

func TestRoleInARenamedSchemaIsToldWhatToGrant(t *testing.T) {
	t.Parallel()
	source := testdb.WholePostgres(t).Source
	open(t, source, postgres.Config{Schema: "first"})
	testdb.Exec(t, source, "ALTER SCHEMA first RENAME TO second")
	source = with(t, source, "search_path", "second")
	must(t, open(t, source, postgres.Config{}).SetRecovery(t.Context(), time.Hour))
	err := open(t, asApplication(t, source, readAndWrite), postgres.Config{}).SetRecovery(t.Context(), 0)
	if err == nil || !strings.Contains(err.Error(), "grant this role UPDATE") {
		t.Errorf("SetRecovery gave %v", err)
	}
}

func TestProbeThatTheServerRefusesIsSkipped(t *testing.T) {
	t.Parallel()
	source := testdb.WholePostgres(t).Source
	open(t, source, postgres.Config{})
	testdb.Exec(t, source, "REVOKE EXECUTE ON FUNCTION pg_control_system, pg_walfile_name FROM PUBLIC")
	wantRecovery(t, open(t, asApplication(t, source, readAndWrite), postgres.Config{}), "")
	wantRecovery(t, open(t, source, postgres.Config{}), "")
}

func TestSecondInstallationNeedsItsSchemaNamed(t *testing.T) {
	t.Parallel()
	source := testdb.WholePostgres(t).Source
	const billing = "Billing $1"
	first := open(t, source, postgres.Config{Schema: billing})
	for _, config := range []postgres.Config{{}, {SkipMigrations: true}, {Schema: "biling"}} {
		wantWrongDatabase(t, refused(t, source, config), billing, "schema:", "search_path")
	}
	wantWrongDatabase(t, refused(t, with(t, source, "search_path", "biling"), postgres.Config{}), billing)
	if n := value[int](t, source, countRelations); n != 0 {
		t.Errorf("%d relations were created in public", n)
	}
	if same := open(t, with(t, source, "search_path", pgx.Identifier{billing}.Sanitize()), postgres.Config{}); same.Installation() != first.Installation() {
		t.Error("the search_path found other tables")
	}

	testdb.Exec(t, source, "CREATE SCHEMA second; CREATE SCHEMA third; CREATE SCHEMA fourth")
	for _, store := range []engine.Store{
		open(t, source, postgres.Config{Schema: "second"}),
		open(t, with(t, source, "search_path", "third"), postgres.Config{}),
		open(t, with(t, source, "options", "-c search_path=fourth"), postgres.Config{}),
	} {
		if store.Installation() == first.Installation() {
			t.Error("a second installation shares the first's tables")
		}
	}
	if err := refused(t, source, postgres.Config{Schema: "it's"}); !strings.Contains(err.Error(), "no quote") {
		t.Errorf("a name with a quote gave %v", err)
	}
}

func TestSchemaServesTransactionsThatLookElsewhere(t *testing.T) {
	t.Parallel()
	schema, elsewhere := value[string](t, testdb.Postgres(t).Source, "SELECT current_schema()"), testdb.Postgres(t).Source
	store := open(t, elsewhere, postgres.Config{Schema: schema})
	for name, call := range calls(t.Context(), store) {
		if err := call(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	must(t, store.SetRecovery(t.Context(), time.Hour))
	testdb.Exec(t, elsewhere, "CREATE TABLE orders ()")
	for name, transact := range transactors {
		must(t, transact(t.Context(), elsewhere, func(tx engine.Tx, _ func(string) (string, error)) error {
			return writeIn(t, tx, store, inserts(store, name)...)
		}))
	}
	for name, h := range hooks(func(exec func(string) error) error { return exec("INSERT INTO orders DEFAULT VALUES") }) {
		must(t, runHook(t, h, store, inserts(store, "hook "+name)[0]))
	}
	if n := value[int](t, elsewhere, "SELECT count(*) FROM "+schema+".sekali_operations"); n != 6 {
		t.Errorf("the schema has %d records", n)
	}
}

func TestPinRefusesAnotherDatabaseUntilAnEmptyOneAdoptsIt(t *testing.T) {
	t.Parallel()
	pin := operation.Installation{1, 2, 3}
	pinned, adopting := postgres.Config{Installation: pin}, postgres.Config{Installation: pin, Adopt: true}

	empty := testdb.Postgres(t).Source
	wantWrongDatabase(t, refused(t, empty, pinned), pin.String(), "has none", "sekali recover")
	if n := value[int](t, empty, countRelations); n != 0 {
		t.Errorf("%d relations were created", n)
	}
	used := testdb.Postgres(t)
	store := used.Open(t)
	must(t, insert(t.Context(), store, "a"))
	for _, config := range []postgres.Config{pinned, adopting} {
		wantWrongDatabase(t, refused(t, used.Source, config), pin.String(), store.Installation().String())
	}

	migrated := testdb.Postgres(t)
	unpinned := migrated.Open(t)
	for _, source := range []string{empty, migrated.Source} {
		open(t, source, adopting)
		store := open(t, source, pinned)
		if r := wantRecovery(t, store, operation.RecoveryAdopted); store.Installation() != pin || !r.Until.IsZero() || !r.Survived.IsZero() {
			t.Errorf("the installation is %v, and the recovery %+v", store.Installation(), r)
		}
	}
	// A process that has the old installation would give each key another ID.
	wantWrongDatabase(t, unpinned.SetRecovery(t.Context(), 0), "no longer holds")
	wantWrongDatabase(t, insert(t.Context(), unpinned, "a"), "no longer holds")
}

func TestSearchesHoldUpNoReadOrLease(t *testing.T) {
	t.Parallel()
	store := open(t, testdb.Postgres(t).Source, postgres.Config{})
	must(t, insert(t.Context(), store, "a"))
	record := get(t, store, "a")
	// These stand in for searches that scan a large table.
	searches := store.SearchPool()
	for range searches.Config().MaxConns {
		conn, err := searches.Acquire(t.Context())
		must(t, err)
		defer conn.Release()
	}
	all := calls(t.Context(), store)
	for _, name := range []string{"Write", "Get", "Lease", "Purge"} {
		must(t, all[name]())
	}
	for _, filter := range []engine.Filter{
		{Reference: record.Reference()}, {ProviderID: "ch_1"}, {Scope: "shop", Subject: "order:42", HoldsSubject: true},
	} {
		_, _, err := store.List(t.Context(), filter)
		must(t, err)
	}
	soon, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	for _, name := range []string{"List", "Tally"} {
		if err := calls(soon, store)[name](); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s did not wait for a search's connection: %v", name, err)
		}
	}
}
