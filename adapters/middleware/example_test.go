package middleware_test

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/sekali-go/sekali/adapters/middleware"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
)

func authenticatedUser(*http.Request) string { return "user-7" }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func Example() {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	store := must(sqlite.Open(ctx, filepath.Join(dir, "shop.db"), sqlite.Config{}))
	defer store.Close()
	eng := must(engine.New(store, engine.Config{}))
	defer eng.Close(ctx)
	must(store.DB().ExecContext(ctx, "CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT)"))
	mux := http.NewServeMux()

	idempotent, err := middleware.New(eng, middleware.Config{
		Mode:  middleware.InTx(store.Transact, sqlite.Tx),
		Scope: authenticatedUser,
	})
	if err != nil {
		panic(err)
	}
	mux.Handle("POST /orders", idempotent(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var id int
		row := middleware.Tx[*sql.Tx](r).QueryRowContext(r.Context(), "INSERT INTO orders (item) VALUES (?) RETURNING id", r.FormValue("item"))
		if err := row.Scan(&id); err != nil {
			http.Error(w, "try again", http.StatusServiceUnavailable)
			return
		}
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, "order ", id)
	})))

	for range 2 {
		r := httptest.NewRequest(http.MethodPost, "/orders", strings.NewReader("item=tea"))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		r.Header.Set("Idempotency-Key", "basket-41")
		w := httptest.NewRecorder()
		mux.ServeHTTP(w, r)
		fmt.Println(w.Code, w.Body, w.Header().Values("Idempotent-Replayed"))
	}
	// Output:
	// 201 order 1 []
	// 201 order 1 [true]
}
