package enginetest_test

import (
	"context"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

type settled = engine.Settled[payment, receipt]

// The statement fails unless the hook runs on the test's own database.
const probe = "SELECT count(*) FROM sekali_operations"

var postgresHooks = []engine.Hook[payment, receipt]{
	postgres.BatchHook(func(b *pgx.Batch, _ settled) error { b.Queue(probe); return nil }),
	postgres.Hook(func(ctx context.Context, tx pgx.Tx, _ settled) error { _, err := tx.Exec(ctx, probe); return err }),
}

func register(t *testing.T, config enginetest.Config, hook engine.Hook[payment, receipt]) (*engine.Handle[payment, receipt], error) {
	t.Helper()
	return engine.Register(enginetest.New(t, config).Engine, engine.Kind[payment, receipt]{
		Name: "charge", Provider: new(enginetest.Provider[payment, receipt]), Retention: operation.Forever, OnSettled: hook,
	})
}

func wantHooked(t *testing.T, config enginetest.Config, hook engine.Hook[payment, receipt]) {
	t.Helper()
	charge, err := register(t, config, hook)
	if err != nil {
		t.Fatal(err)
	}
	if res, err := charge.Do(t.Context(), key, payment{}); err != nil || !res.Hooked {
		t.Errorf("hooked: %t, error: %v", res.Hooked, err)
	}
}

func TestAPostgresHookWithNoServerIsToldHowToGetOne(t *testing.T) {
	for _, hook := range postgresHooks {
		if _, err := register(t, enginetest.Config{}, hook); err == nil || !strings.Contains(err.Error(), "enginetest.Config{PostgresURL:") {
			t.Errorf("Register gave %v", err)
		}
	}
}

func TestHooksRunOnTheStoreThatTheyAreMadeFor(t *testing.T) {
	wantHooked(t, enginetest.Config{}, sqlite.BatchHook(func(b *sqlite.Batch, _ settled) error { b.Queue(probe); return nil }))
	for _, hook := range postgresHooks {
		wantHooked(t, enginetest.Config{PostgresURL: testdb.Server(t)}, hook)
	}
}
