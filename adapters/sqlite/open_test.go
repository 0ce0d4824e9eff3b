package sqlite_test

import (
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/adapters/storetest"
	"github.com/sekali-go/sekali/engine"
)

// refused returns the error of an Open that has to fail.
func refused(t *testing.T, path string, config sqlite.Config) error {
	t.Helper()
	store, err := sqlite.Open(t.Context(), path, config)
	if err == nil {
		store.Close()
		t.Fatalf("%q was opened", path)
	}
	return err
}

func TestAnyPathNamesItsOwnPrivateFile(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has neither these names nor these modes")
	}
	for _, name := range []string{"my data.db", "a?mode=memory", "a#b", "100%", "%41", "a&_pragma=x", "a:b", "uang 💸", `a\b`, "-x"} {
		dir := filepath.Join(t.TempDir(), name)
		must(t, os.Mkdir(dir, 0o700))
		t.Chdir(dir)
		store := open(t, name, sqlite.Config{})
		t.Chdir(t.TempDir()) // Connections that are opened later find the same file.
		must(t, insert(t.Context(), store, "a"))
		if get(t, store, "a") == nil || get(t, open(t, filepath.Join(dir, name), sqlite.Config{}), "a") == nil {
			t.Errorf("%q lost its record", name)
		}
		for _, suffix := range []string{"", "-wal", "-shm"} {
			info, err := os.Stat(filepath.Join(dir, name+suffix))
			if must(t, err); info.Mode().Perm() != 0o600 || info.Size() == 0 {
				t.Errorf("%q has mode %v and %d bytes", name+suffix, info.Mode(), info.Size())
			}
		}
	}
}

func TestWhatIsNoDatabaseFileIsRefusedAndLeftAlone(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	text := strings.Repeat("These are notes, not a database.\n", 100)
	must(t, os.WriteFile("notes.txt", []byte(text), 0o600))
	for path, want := range map[string]string{
		"": "path of a file", ":memory:": "path of a file", "file:a.db?mode=memory": "path of a file",
		"mysql://u:hunter2@127.0.0.1/db": "not a URL", "notes.txt": "notes.txt: file is not a database", dir: "is a directory",
	} {
		if err := refused(t, path, sqlite.Config{}).Error(); !strings.Contains(err, want) || strings.Contains(err, "hunter2") {
			t.Errorf("%q gave %q, want %q", path, err, want)
		}
	}
	if err := refused(t, "missing/a.db", sqlite.Config{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing directory gave %v", err)
	}
	if err := refused(t, "a.db", sqlite.Config{Timeout: -1}); !strings.Contains(err.Error(), "negative") {
		t.Errorf("a negative Timeout gave %v", err)
	}
	if err := refused(t, "a.db", sqlite.Config{SkipMigrations: true}); !errors.Is(err, engine.ErrMigrationNeeded) {
		t.Errorf("SkipMigrations gave %v", err)
	}
	files, err := os.ReadDir(dir)
	must(t, err)
	if after, _ := os.ReadFile("notes.txt"); len(files) != 1 || string(after) != text {
		t.Errorf("the directory now holds %v, or the notes have changed", files)
	}
}

func TestEveryConnectionHasTheSettings(t *testing.T) {
	t.Parallel()
	store := open(t, newPath(t), sqlite.Config{Timeout: 7 * time.Second})
	for i, pool := range store.Pools() {
		pool.SetMaxIdleConns(0) // Each query gets a new connection.
		for pragma, want := range map[string]string{"journal_mode": "wal", "synchronous": "2", "fullfsync": "1", "foreign_keys": "1"} {
			if got := value[string](t, pool, "PRAGMA "+pragma); got != want {
				t.Errorf("pool %d: %s = %s, want %s", i, pragma, got, want)
			}
		}
		// The writer waits in short turns.
		if got := value[int](t, pool, "PRAGMA busy_timeout"); got == 0 || i > 0 && got != 7000 {
			t.Errorf("pool %d: busy_timeout = %d", i, got)
		}
	}
	must(t, insert(t.Context(), store, "a"))
}

// application opens a file as a program without the store would.
func application(t *testing.T, path string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

const countObjects = "SELECT count(*) FROM sqlite_schema"

func TestMigrationJoinsAnApplicationsFileUnlessSkipped(t *testing.T) {
	t.Parallel()
	path, skip := newPath(t), sqlite.Config{SkipMigrations: true}
	db := application(t, path)
	execute(t, db, "CREATE TABLE orders (n); INSERT INTO orders VALUES (42)")
	if err := refused(t, path, skip); !errors.Is(err, engine.ErrMigrationNeeded) || value[int](t, db, countObjects) != 1 {
		t.Errorf("Open gave %v, or created something", err)
	}
	open(t, path, sqlite.Config{})
	store := open(t, path, skip)
	if must(t, insert(t.Context(), store, "a")); value[int](t, store.DB(), "SELECT n FROM orders") != 42 {
		t.Error("the application's row has changed")
	}
}

func TestNewerSchemaIsUsedOnlyIfItAllowsThisProgram(t *testing.T) {
	t.Parallel()
	path := newPath(t)
	running := open(t, path, sqlite.Config{})
	execute(t, running.DB(), "ALTER TABLE sekali_operations ADD later TEXT; UPDATE sekali_schema SET version = 1000")
	for name, store := range map[string]engine.Store{"running": running, "restarted": open(t, path, sqlite.Config{})} {
		if must(t, insert(t.Context(), store, name)); get(t, store, name) == nil {
			t.Errorf("the %s store lost its record", name)
		}
	}

	execute(t, running.DB(), "UPDATE sekali_schema SET oldest_version = 1000")
	for _, skip := range []bool{false, true} {
		if err := refused(t, path, sqlite.Config{SkipMigrations: skip}); !strings.Contains(err.Error(), "newer sekali") {
			t.Errorf("Open gave %v", err)
		}
	}
	if err := storetest.Insert(t.Context(), running, "paid"); err != nil {
		t.Fatal(err)
	}
	execute(t, running.DB(), "DELETE FROM sekali_schema")
	if err := os.Remove(path + "-marker"); err != nil { // As a pin, it would refuse the database first.
		t.Fatal(err)
	}
	if err := refused(t, path, sqlite.Config{}); !strings.Contains(err.Error(), "sekali_schema is damaged") {
		t.Errorf("with no row in sekali_schema, Open gave %v", err)
	}
}

func TestFailedMigrationLeavesNothing(t *testing.T) {
	t.Parallel()
	path := newPath(t)
	db := application(t, path)
	execute(t, db, "CREATE TABLE sekali_exclusive (n)") // The name of an index.
	if err := refused(t, path, sqlite.Config{}); !strings.Contains(err.Error(), "sekali_exclusive") {
		t.Errorf("Open gave %v", err)
	}
	execute(t, db, "DROP TABLE sekali_exclusive")
	if n := value[int](t, db, countObjects); n != 0 {
		t.Errorf("%d tables and indexes are left", n)
	}
	open(t, path, sqlite.Config{})
}

func TestRemovedFileIsNotCreatedAgain(t *testing.T) {
	t.Parallel()
	path := newPath(t)
	store := open(t, path, sqlite.Config{})
	if err := os.Remove(path); err != nil {
		t.Skipf("an open file cannot be removed here: %v", err)
	}
	_, _, listed := store.List(t.Context(), engine.Filter{})
	if _, err := os.Stat(path); listed == nil || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("List gave %v, and the file %v", listed, err)
	}
}
