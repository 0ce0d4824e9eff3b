package postgres_test

import (
	"context"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/storetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// with adds settings to a URL, each as a name and then its value.
func with(t testing.TB, source string, settings ...string) string {
	t.Helper()
	u, err := url.Parse(source)
	must(t, err)
	query := u.Query()
	for i := 0; i < len(settings); i += 2 {
		query.Set(settings[i], settings[i+1])
	}
	u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20") // libpq reads "+" as itself.
	return u.String()
}

func open(t testing.TB, source string, config postgres.Config) *postgres.Store {
	t.Helper()
	store, err := postgres.Open(t.Context(), source, config)
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

// value returns the one value that sql selects, on a connection of its own.
func value[T any](t testing.TB, source, sql string, args ...any) (v T) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), source)
	must(t, err)
	defer conn.Close(t.Context())
	must(t, conn.QueryRow(t.Context(), sql, args...).Scan(&v))
	return v
}

func inserts(store engine.Store, names ...string) []engine.Write {
	writes := make([]engine.Write, len(names))
	for i, name := range names {
		writes[i].New = storetest.Record(store, name)
	}
	return storetest.Sorted(writes)
}

func insert(ctx context.Context, store engine.Store, names ...string) error {
	_, _, err := store.Write(ctx, inserts(store, names...))
	return err
}

// get returns the record that insert stores for name, or nil.
func get(t testing.TB, store engine.Store, name string) *operation.Record {
	t.Helper()
	records, _, err := store.Get(t.Context(), []operation.ID{storetest.Record(store, name).ID})
	must(t, err)
	return records[0]
}

func update(old *operation.Record) engine.Write {
	next := *old
	next.Version++
	return engine.Write{Old: old, New: &next}
}
