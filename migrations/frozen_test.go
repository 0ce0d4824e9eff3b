package migrations_test

import (
	"context"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/middleware"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/notes"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/migrations"
	"github.com/sekali-go/sekali/operation"
	"github.com/sekali-go/sekali/reconciler"
)

// manifest says what a frozen database held, as the version that wrote it saw it.
type manifest struct {
	// At is the database's clock when it was frozen. A test sets the clock back to
	// it, so that nothing expires as real time passes.
	At         time.Time
	Response   response
	Operations []frozen
}

// frozen is one operation. It repeats the fields of a record, so that a change to
// that type cannot change both sides of a comparison.
type frozen struct {
	Scope, Key, Path, Kind, Subject string
	ID, Reference, Fingerprint      string
	Status, Review, ProviderID      string
	Attempt                         int
	HoldsSubject                    bool
	CreatedAt, SettledAt, ExpiresAt time.Time `json:",omitzero"`
	CheckAt, DispatchAt, HookAt     time.Time `json:",omitzero"`
	Request, Result, Notes          string
}

func describe(r *operation.Record) frozen {
	return frozen{
		Scope: r.Key.Scope, Key: r.Key.Name, Path: r.Key.Path, Kind: r.Kind, Subject: r.Subject,
		ID: r.ID.String(), Reference: r.Reference(), Fingerprint: hex.EncodeToString(r.Fingerprint[:]),
		Status: string(r.Status), Review: string(r.Review), ProviderID: r.ProviderID,
		Attempt: r.Attempt, HoldsSubject: r.HoldsSubject,
		CreatedAt: r.CreatedAt.UTC(), SettledAt: r.SettledAt.UTC(), ExpiresAt: r.ExpiresAt.UTC(),
		CheckAt: r.CheckAt.UTC(), DispatchAt: r.DispatchAt.UTC(), HookAt: r.HookAt.UTC(),
		Request: string(r.Request), Result: string(r.Result), Notes: string(must(notes.Encode(&r.Notes))),
	}
}

func (f frozen) key() operation.Key { return operation.Key{Scope: f.Scope, Name: f.Key, Path: f.Path} }

func key(name string) operation.Key { return operation.Key{Scope: "shop", Name: name} }

type payment struct {
	Amount int64  `json:"amount"`
	Note   string `json:"note"`
}

// request is what every operation asked for. Its JSON has escapes and a number past 2^53.
var request = payment{Amount: 9007199254740993, Note: `tea & "coffee" <é>`}

var encryptionKeys = []engine.EncryptionKey{{ID: "test", Secret: []byte("thirty-two bytes, for tests only")}}

type (
	provider = engine.Provider[payment, json.RawMessage]
	attempt  = engine.Attempt[payment]
	outcome  = engine.Outcome[json.RawMessage]
	settled  = engine.Settled[payment, json.RawMessage]
)

// preparer gives a provider a Prepare step.
type preparer struct {
	provider
	prepare func(attempt)
}

func (p preparer) Prepare(_ context.Context, a attempt) (string, error) {
	p.prepare(a)
	return "handle-" + a.Key.Name, nil
}

// shop is the program that writes a frozen database, and later opens it.
type shop struct {
	*engine.Engine
	store    engine.Store
	kinds    map[string]*engine.Handle[payment, json.RawMessage]
	endpoint func(http.Handler) http.Handler
}

const (
	timeout   = 10 * time.Minute
	retention = 72 * time.Hour
)

func openShop(t *testing.T, db *testdb.Database, bank preparer, keys []engine.EncryptionKey, hook func(settled) error) shop {
	t.Helper()
	logger := slog.New(slog.NewTextHandler(t.Output(), nil))
	s := shop{store: db.Open(t), kinds: map[string]*engine.Handle[payment, json.RawMessage]{}}
	s.Engine = must(engine.New(s.store, engine.Config{Logger: logger, EncryptionKeys: keys}))
	t.Cleanup(func() { check(t, s.Close(context.WithoutCancel(t.Context()))) })

	onSettled := engine.AtLeastOnce(func(_ context.Context, s settled) error { return hook(s) })
	for _, kind := range []engine.Kind[payment, json.RawMessage]{
		{Name: "charge", Provider: bank.provider, Retention: operation.Forever},
		{Name: "card", Provider: bank, Retention: operation.Forever},
		{Name: "transfer", Provider: bank.provider, Retention: operation.Forever, AbsentAfter: time.Minute},
		{Name: "order", Provider: bank.provider, Retention: operation.Forever, OnSettled: onSettled},
		{Name: "top-up", Provider: bank.provider, Retention: retention},
	} {
		kind.Timeout = timeout
		s.kinds[kind.Name] = must(engine.Register(s.Engine, kind))
	}
	s.endpoint = must(middleware.New(s.Engine, middleware.Config{
		Mode: middleware.Once(), Scope: func(*http.Request) string { return "shop" }, Retention: retention, Logger: logger,
	}))
	return s
}

func (s shop) reconcile(t *testing.T) reconciler.Report {
	t.Helper()
	report, err := must(reconciler.New(s.Engine, reconciler.Config{})).Once(t.Context())
	check(t, err)
	return report
}

type response struct {
	Status   int
	Location string
	Body     []byte
}

// post sends the one request that the middleware has an answer for.
func (s shop) post(handler http.HandlerFunc) response {
	r := httptest.NewRequest(http.MethodPost, "/orders?gift=true", strings.NewReader(`{"item": "tea"}`))
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Idempotency-Key", "middleware")
	w := httptest.NewRecorder()
	s.endpoint(handler).ServeHTTP(w, r)
	return response{Status: w.Code, Location: w.Header().Get("Location"), Body: w.Body.Bytes()}
}

// sources returns the migrations of "postgres" or "sqlite", in order.
func sources(store string) (texts []string) {
	for _, name := range must(fs.Glob(migrations.Files, store+"/*.sql")) {
		texts = append(texts, string(must(migrations.Files.ReadFile(name))))
	}
	return texts
}

// paths returns the files of a store's frozen database and of its manifest.
func paths(store string, version int) (database, manifest string) {
	stem := filepath.Join("testdata", fmt.Sprint("v", version), store)
	return stem + map[string]string{"postgres": ".sql", "sqlite": ".sqlite3"}[store], stem + ".json"
}

func storeOf(db *testdb.Database) string {
	if db.Postgres {
		return "postgres"
	}
	return "sqlite"
}

func readFrozen(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatalf("%v; CONTRIBUTING.md says how to freeze a database for a new migration", err)
	}
	return data
}

// column returns the first column of a query's rows.
func column(t *testing.T, db *sql.DB, query string) (values []string) {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), query)
	check(t, err)
	defer rows.Close()
	for rows.Next() {
		var value string
		check(t, rows.Scan(&value))
		values = append(values, value)
	}
	check(t, rows.Err())
	return values
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
