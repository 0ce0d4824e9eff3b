package sqlite_test

import (
	"context"
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/sekali-go/sekali/adapters/sqlite"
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

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "sekali.db") }

func open(t testing.TB, path string, config sqlite.Config) *sqlite.Store {
	t.Helper()
	store, err := sqlite.Open(t.Context(), path, config)
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

func execute(t testing.TB, db *sql.DB, statement string) {
	t.Helper()
	_, err := db.ExecContext(t.Context(), statement)
	must(t, err)
}

func value[T any](t testing.TB, db *sql.DB, query string) (v T) {
	t.Helper()
	must(t, db.QueryRowContext(t.Context(), query).Scan(&v))
	return v
}

func insert(ctx context.Context, store engine.Store, name string) error {
	_, _, err := store.Write(ctx, []engine.Write{{New: storetest.Record(store, name)}})
	return err
}

func insertIn(ctx context.Context, tx *sql.Tx, store engine.Store, name string) error {
	return sqlite.Tx(tx).Savepoint(ctx, store, func(rows engine.Rows) error {
		_, _, err := rows.Write(ctx, []engine.Write{{New: storetest.Record(store, name)}})
		return err
	})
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
