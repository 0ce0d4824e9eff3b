// Package testdb gives each test a database of its own, on either store.
package testdb

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
)

// Variable names the PostgreSQL server for tests.
const Variable = "SEKALI_TEST_DATABASE_URL"

// CitusVariable names a Citus coordinator. It takes the place of that server, and
// [Database.Open] then distributes the table.
const CitusVariable = "SEKALI_TEST_CITUS_URL"

// RestartVariable holds a shell command that crashes one of that coordinator's workers,
// and ends when the worker is back.
const RestartVariable = "SEKALI_TEST_CITUS_RESTART"

// RestartWorker runs that command.
func RestartWorker(ctx context.Context) error {
	command := exec.CommandContext(ctx, "sh", "-c", os.Getenv(RestartVariable)) //nolint:gosec // Whoever runs the tests sets it.
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", RestartVariable, err, output)
	}
	return nil
}

// Database is an empty database, which any number of stores can open.
type Database struct {
	// Source is a PostgreSQL URL or a SQLite path, as a config file takes it.
	Source   string
	Postgres bool
	citus    bool
	offset   atomic.Int64
}

// Each runs test in parallel on a database of each sort.
func Each(t *testing.T, test func(*testing.T, *Database)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { t.Parallel(); test(t, SQLite(t)) })
	t.Run("postgres", func(t *testing.T) { t.Parallel(); test(t, Postgres(t)) })
}

// SQLite returns a file that does not exist yet.
func SQLite(t testing.TB) *Database {
	return &Database{Source: filepath.Join(t.TempDir(), "sekali.db")}
}

// Server returns the URL of the server for tests. Without one it skips the test,
// or fails it where CI is true.
func Server(t testing.TB) string {
	t.Helper()
	server := cmp.Or(os.Getenv(CitusVariable), os.Getenv(Variable))
	if server == "" && os.Getenv("CI") == "true" {
		t.Fatalf("CI is true and %s is not set; run make test", Variable)
	} else if server == "" {
		t.Skipf("%s is not set; make test starts a server", Variable)
	}
	return server
}

// Citus returns a new schema on a Citus coordinator, or skips the test.
func Citus(t testing.TB) *Database {
	t.Helper()
	if os.Getenv(CitusVariable) == "" {
		t.Skipf("%s is not set", CitusVariable)
	}
	return Postgres(t)
}

// Postgres returns a new schema on the [Server].
func Postgres(t testing.TB) *Database {
	t.Helper()
	return PostgresAt(t, Server(t))
}

// PostgresAt returns a new schema on the server at a URL, until the test ends.
func PostgresAt(t testing.TB, server string) *Database {
	t.Helper()
	source, err := url.Parse(server)
	if err != nil || source.Scheme == "" {
		t.Fatal("the test server has to be given as a postgres:// URL")
	}
	schema := "test_" + strings.ToLower(rand.Text())
	Exec(t, server, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { Exec(t, server, "DROP SCHEMA "+schema+" CASCADE") })
	query := source.Query()
	query.Set("search_path", schema)
	citus := server == os.Getenv(CitusVariable)
	if citus {
		query.Set("citus.shard_count", "4") // The usual 32 are slow to create.
	}
	source.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20") // pgx takes a plus literally.
	return &Database{Source: source.String(), Postgres: true, citus: citus}
}

// Exec runs SQL on a PostgreSQL connection of its own.
func Exec(t testing.TB, source, sql string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, source)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, sql); err != nil {
		t.Fatal(err)
	}
}

// Open opens a store, as one more process would, until the test ends. It is a
// *postgres.Store or a *sqlite.Store.
func (d *Database) Open(t testing.TB) engine.Store {
	t.Helper()
	var (
		store interface {
			engine.Store
			Close() error
		}
		err error
	)
	if d.Postgres {
		store, err = postgres.Open(t.Context(), d.Source, postgres.Config{ClockOffset: d.Offset})
	} else {
		store, err = sqlite.Open(t.Context(), d.Source, sqlite.Config{ClockOffset: d.Offset})
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := store.Close(); err != nil {
			t.Error(err)
		}
	})
	if pg, ok := store.(*postgres.Store); ok && d.citus && !pg.Distributed() {
		if _, err := pg.Distribute(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	return store
}

// Advance moves the clock of the stores that Open returns.
func (d *Database) Advance(by time.Duration) { d.offset.Add(int64(by)) }

// Offset returns how far that clock has been moved.
func (d *Database) Offset() time.Duration { return time.Duration(d.offset.Load()) }
