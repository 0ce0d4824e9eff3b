package postgres_test

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

// refused returns the error of an Open that has to fail.
func refused(t *testing.T, source string, config postgres.Config) error {
	t.Helper()
	store, err := postgres.Open(t.Context(), source, config)
	if err == nil {
		store.Close()
		t.Fatal("Open succeeded")
	}
	return err
}

const countRelations = "SELECT count(*) FROM pg_class WHERE relnamespace = current_schema()::regnamespace"

func TestManyStoresMigrateAtOnce(t *testing.T) {
	t.Parallel()
	for _, isolation := range []string{"read committed", "serializable"} {
		source := with(t, testdb.Postgres(t).Source, "default_transaction_isolation", isolation)
		var group sync.WaitGroup
		installations := make([]operation.Installation, 12)
		for i := range installations {
			group.Go(func() {
				store, err := postgres.Open(t.Context(), source, postgres.Config{})
				if err != nil {
					t.Error(err)
					return
				}
				defer store.Close()
				installations[i] = store.Installation()
			})
		}
		group.Wait()
		for _, got := range installations {
			if want := value[[]byte](t, source, "SELECT installation FROM sekali_schema"); string(got[:]) != string(want) {
				t.Errorf("%s: installation = %x, want %x", isolation, got, want)
			}
		}
	}
}

func TestSkipMigrationsCreatesNothing(t *testing.T) {
	t.Parallel()
	source, skip := testdb.Postgres(t).Source, postgres.Config{SkipMigrations: true}
	if err := refused(t, source, skip); !errors.Is(err, engine.ErrMigrationNeeded) {
		t.Errorf("Open gave %v", err)
	}
	if n := value[int](t, source, countRelations); n != 0 {
		t.Errorf("%d relations were created", n)
	}
	open(t, source, postgres.Config{})
	must(t, insert(t.Context(), open(t, source, skip), "a"))
}

func TestCurrentSchemaOpensWithoutWriting(t *testing.T) {
	t.Parallel()
	source := testdb.Postgres(t).Source
	must(t, insert(t.Context(), open(t, source, postgres.Config{}), "a"))
	if get(t, open(t, with(t, source, "default_transaction_read_only", "on"), postgres.Config{}), "a") == nil {
		t.Error("the record is missing")
	}
}

func TestNewerSchemaIsUsedOnlyIfItAllowsThisProgram(t *testing.T) {
	t.Parallel()
	source := testdb.Postgres(t).Source
	running := open(t, source, postgres.Config{})
	must(t, insert(t.Context(), running, "a"))
	get(t, running, "a")
	testdb.Exec(t, source, "ALTER TABLE sekali_operations ADD later text; UPDATE sekali_schema SET version = 1000")
	for name, store := range map[string]engine.Store{"running": running, "restarted": open(t, source, postgres.Config{})} {
		if must(t, insert(t.Context(), store, name)); get(t, store, name) == nil {
			t.Errorf("the %s store lost its record", name)
		}
	}

	testdb.Exec(t, source, "UPDATE sekali_schema SET oldest_version = 1000")
	for _, skip := range []bool{false, true} {
		if err := refused(t, source, postgres.Config{SkipMigrations: skip}); !strings.Contains(err.Error(), "newer sekali") {
			t.Errorf("Open gave %v", err)
		}
	}
}

func TestFailedMigrationLeavesNothing(t *testing.T) {
	t.Parallel()
	source := testdb.Postgres(t).Source
	testdb.Exec(t, source, "CREATE TABLE sekali_exclusive ()") // The name of an index.
	if err := refused(t, source, postgres.Config{}); !strings.Contains(err.Error(), "sekali_exclusive") {
		t.Errorf("Open gave %v", err)
	}
	testdb.Exec(t, source, "DROP TABLE sekali_exclusive")
	if n := value[int](t, source, countRelations); n != 0 {
		t.Errorf("%d relations are left", n)
	}
	open(t, source, postgres.Config{})
}

// A new installation would give every stored key another ID, and so send it again.
func TestDamagedSchemaRowIsRefused(t *testing.T) {
	t.Parallel()
	source := testdb.Postgres(t).Source
	must(t, insert(t.Context(), open(t, source, postgres.Config{}), "paid"))
	for _, damage := range []string{
		"UPDATE sekali_schema SET installation = installation || installation",
		"UPDATE sekali_schema SET installation = substr(installation, 1, 16), version = -1",
		"DELETE FROM sekali_schema",
	} {
		testdb.Exec(t, source, damage)
		if err := refused(t, source, postgres.Config{}); !strings.Contains(err.Error(), "sekali_schema is damaged") {
			t.Errorf("after %s, Open gave %v", damage, err)
		}
	}
	testdb.Exec(t, source, "DROP TABLE sekali_schema")
	if err := refused(t, source, postgres.Config{}); !strings.Contains(err.Error(), "sekali_operations") {
		t.Errorf("with no sekali_schema, Open gave %v", err)
	}
}

// deadEnd listens on loopback, and either hangs up at once or never answers.
func deadEnd(t *testing.T, hangUp bool) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for hangUp {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestOpenErrorsNameTheCauseAndNoPassword(t *testing.T) {
	t.Parallel()
	closing, silent := deadEnd(t, true), deadEnd(t, false)
	_, port, _ := net.SplitHostPort(closing)
	for source, want := range map[string]string{
		"postgres://u:hunter2@" + closing + "/db":                              "failed to connect",
		"postgres://u@" + closing + "/db?password=hunter2":                     "failed to connect",
		"host=127.0.0.1 user=u password=hunter2 port=" + port:                  "failed to connect",
		"postgres://u:hunter2@" + silent + "/db":                               "deadline exceeded",
		"postgres://u:hunter2@" + closing + "/db?sslmode=sometimes":            "cannot be parsed",
		"postgres://u:hunter2%zz@" + closing + "/db":                           "cannot be parsed",
		"host=127.0.0.1 port=" + port + " password='hunter2":                   "cannot be parsed",
		"postgres://127.0.0.1:" + port + "/hunter2@" + closing + "/db":         "percent-encode",
		"postgres://u:hunter2@" + closing + "/db?default_query_exec_mode=fast": "cannot be parsed",
	} {
		err := refused(t, source, postgres.Config{Timeout: 500 * time.Millisecond})
		if text := fmt.Sprintf("%v %+v", err, err); strings.Contains(text, "hunter2") || !strings.Contains(text, want) {
			t.Errorf("%s gave %q, want %q and no password", source, err, want)
		}
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	address := deadEnd(t, true)
	for _, config := range []postgres.Config{{Timeout: -1}, {HookConnections: -1}} {
		if err := refused(t, "postgres://u@"+address+"/db", config); !strings.Contains(err.Error(), "negative") {
			t.Errorf("%+v gave %v", config, err)
		}
	}
	// pgx would fill an empty URL from these.
	host, port, _ := net.SplitHostPort(address)
	t.Setenv("PGHOST", host)
	t.Setenv("PGPORT", port)
	if err := refused(t, " ", postgres.Config{}); !strings.Contains(err.Error(), "empty") {
		t.Errorf("an empty URL gave %v", err)
	}
}
