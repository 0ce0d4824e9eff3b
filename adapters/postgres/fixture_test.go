package postgres_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/storetest"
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

var inserts, insert, get, update = storetest.Inserts, storetest.Insert, storetest.Get, storetest.Update
