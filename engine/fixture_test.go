package engine_test

import (
	"errors"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

type payment struct {
	Amount int64 `json:"amount"`
}

type receipt struct {
	Amount int64  `json:"amount"`
	Status string `json:"status"`
}

type (
	chargeKind   = engine.Kind[payment, receipt]
	chargeHandle = engine.Handle[payment, receipt]
)

// fixture is one process, and the provider that all processes share.
type fixture struct {
	*enginetest.Env
	t        *testing.T
	postgres bool
	provider *enginetest.Provider[payment, receipt]
}

// eachStore runs test in parallel on both stores.
func eachStore(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { t.Parallel(); test(t, newFixture(t, enginetest.Config{})) })
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, newFixture(t, enginetest.Config{PostgresURL: testdb.Server(t)}))
	})
}

func newFixture(t *testing.T, config enginetest.Config) *fixture {
	provider := &enginetest.Provider[payment, receipt]{Respond: func(call enginetest.Call[payment]) receipt {
		return receipt{Amount: call.Request.Amount, Status: call.Verdict.String()}
	}}
	return &fixture{Env: enginetest.New(t, config), t: t, postgres: config.PostgresURL != "", provider: provider}
}

// another returns a second process.
func (f *fixture) another() *fixture {
	other := *f
	other.Env = f.Another()
	return &other
}

// register registers kind, by default as "charge" on the fixture's provider, with
// a retention of a day.
func (f *fixture) register(kind chargeKind) *chargeHandle {
	f.t.Helper()
	if kind.Name == "" {
		kind.Name = "charge"
	}
	if kind.Provider == nil {
		kind.Provider = f.provider
	}
	if kind.Retention == 0 {
		kind.Retention = 24 * time.Hour
	}
	handle, err := engine.Register(f.Engine, kind)
	if err != nil {
		f.t.Fatal(err)
	}
	return handle
}

func key(name string) operation.Key { return operation.Key{Scope: "shop", Name: name} }

// wantStatus checks and returns a key's record.
func (f *fixture) wantStatus(k operation.Key, want operation.Status) *operation.Record {
	f.t.Helper()
	record, err := f.Engine.Get(f.t.Context(), f.Engine.ID(k))
	if err != nil {
		f.t.Fatal(err)
	}
	if record.Status != want {
		f.t.Fatalf("status = %s, want %s; history: %+v", record.Status, want, record.Notes.History)
	}
	return record
}

// wantLedger checks how many calls the provider was sent, and how many took effect.
func (f *fixture) wantLedger(calls, effects int) {
	f.t.Helper()
	if gotCalls, gotEffects := len(f.provider.Ledger()), f.provider.Effects(); gotCalls != calls || gotEffects != effects {
		f.t.Fatalf("the provider saw %d calls and %d effects, want %d and %d", gotCalls, gotEffects, calls, effects)
	}
}

// wantErr checks that err matches want, which may be nil.
func wantErr(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("error = %v, want %v", err, want)
	}
}
