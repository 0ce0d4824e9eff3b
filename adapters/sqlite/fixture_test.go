package sqlite_test

import (
	"context"
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/adapters/storetest"
	"github.com/sekali-go/sekali/engine"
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

var insert, get, update = storetest.Insert, storetest.Get, storetest.Update

func insertIn(ctx context.Context, tx *sql.Tx, store engine.Store, name string) error {
	return sqlite.Tx(tx).Savepoint(ctx, store, func(rows engine.Rows) error {
		_, _, err := rows.Write(ctx, storetest.Inserts(store, name))
		return err
	})
}
