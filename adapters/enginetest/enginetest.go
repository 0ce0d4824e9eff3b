// Package enginetest lets you test your own code and hooks on a real engine and
// store, with a scripted provider, no network and no sleeping.
package enginetest

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/reconciler"
)

// Config is the settings of an [Env]. The zero value uses a SQLite file.
type Config struct {
	// PostgresURL names a server on which the test gets a schema of its own. Package
	// postgres's hooks, statements and transactions need one.
	PostgresURL string
	// Engine's Logger is by default the test's log.
	Engine engine.Config
}

// Env is an engine on an empty database, until the test ends.
type Env struct {
	Engine *engine.Engine
	// Store is a *sqlite.Store or a *postgres.Store.
	Store engine.Store
	// Database is the SQLite file's path or the PostgreSQL URL, for tables of
	// your own.
	Database string

	t      testing.TB
	db     *testdb.Database
	config engine.Config
}

// New returns an engine on which to register kinds.
func New(t testing.TB, config Config) *Env {
	t.Helper()
	if config.Engine.Logger == nil {
		config.Engine.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	if config.PostgresURL != "" {
		return open(t, testdb.PostgresAt(t, config.PostgresURL), config.Engine)
	}
	return open(t, testdb.SQLite(t), config.Engine)
}

func open(t testing.TB, db *testdb.Database, config engine.Config) *Env {
	t.Helper()
	store := db.Open(t)
	eng, err := engine.New(store, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		if err := eng.Close(ctx); err != nil {
			t.Error(err)
		}
	})
	return &Env{Engine: eng, Store: store, Database: db.Source, t: t, db: db, config: config}
}

// Another returns what a second process would have: its own store and engine,
// with no kinds yet, on the same database and clock.
func (e *Env) Another() *Env {
	e.t.Helper()
	return open(e.t, e.db, e.config)
}

// Advance moves the database's clock on, so that deadlines pass, checks fall due
// and records expire. Breakers and limits keep real time.
func (e *Env) Advance(d time.Duration) { e.db.Advance(d) }

// Reconcile runs a reconciler once.
func (e *Env) Reconcile() reconciler.Report {
	e.t.Helper()
	r, err := reconciler.New(e.Engine, reconciler.Config{Logger: e.config.Logger})
	if err != nil {
		e.t.Fatal(err)
	}
	report, err := r.Once(e.t.Context())
	if err != nil {
		e.t.Fatal(err)
	}
	return report
}

// maxDrains ends a Drain whose hooks keep submitting more.
const maxDrains = 1000

// Drain dispatches, checks and runs hooks until nothing more is due. What is
// backing off needs an Advance first.
func (e *Env) Drain() {
	e.t.Helper()
	for range maxDrains {
		attempts, err := e.Engine.DispatchOnce(e.t.Context())
		if err != nil {
			e.t.Fatal(err)
		}
		if report := e.Reconcile(); attempts+report.Checked+report.Hooks+report.Flagged == 0 {
			return
		}
	}
	e.t.Fatalf("work is still due after %d rounds", maxDrains)
}
