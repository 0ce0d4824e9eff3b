package postgres_test

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

// The store has connections of its own, and writes in a transaction from your pool when you give it one.
func ExampleOpen() {
	ctx, url := context.Background(), os.Getenv("DATABASE_URL")
	store, err := postgres.Open(ctx, url, postgres.Config{})
	if err != nil {
		panic(err)
	}
	defer store.Close()
	eng, err := engine.New(store, engine.Config{})
	if err != nil {
		panic(err)
	}
	defer eng.Close(ctx)

	charge, err := engine.Register(eng, engine.Kind[int, string]{
		Name: "charge", Provider: new(enginetest.Provider[int, string]), Retention: operation.Forever,
		OnSettled: postgres.Hook(func(ctx context.Context, tx pgx.Tx, s engine.Settled[int, string]) error {
			_, err := tx.Exec(ctx, "UPDATE orders SET status = $1 WHERE id = $2", s.Record.Status, s.Record.Key.Name)
			return err
		}),
	})
	if err != nil {
		panic(err)
	}

	pool, err := pgxpool.New(ctx, url)
	if err != nil {
		panic(err)
	}
	defer pool.Close()
	key := operation.Key{Scope: "shop", Name: "order-42"}
	err = postgres.Transact(pool)(ctx, func(ctx context.Context, tx pgx.Tx) error {
		if _, err := charge.SubmitTx(ctx, postgres.Tx(tx), key, 2500); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, "INSERT INTO orders VALUES ($1, 'unpaid')", key.Name)
		return err
	})
	if err != nil {
		panic(err)
	}
	if _, err := charge.Do(ctx, key, 2500); err != nil {
		panic(err)
	}
}

type order struct {
	ID     string `json:"id"`
	Amount int64  `json:"amount"`
}

// A checkout is two commits, which it shares with other checkouts. The first stores the
// order with its charge, and the second the verdict with the order's status.
func ExampleWith() {
	ctx := context.Background()
	store, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"), postgres.Config{})
	if err != nil {
		panic(err)
	}
	defer store.Close()
	eng, err := engine.New(store, engine.Config{})
	if err != nil {
		panic(err)
	}
	defer eng.Close(ctx)
	provider := new(enginetest.Provider[order, string])

	charge, err := engine.Register(eng, engine.Kind[order, string]{
		Name: "charge", Provider: provider, Retention: operation.Forever,
		OnSettled: postgres.BatchHook(func(b *pgx.Batch, s engine.Settled[order, string]) error {
			b.Queue("UPDATE orders SET status = $1 WHERE id = $2", s.Record.Status, s.Request.ID)
			return nil
		}),
	})
	if err != nil {
		panic(err)
	}

	key, request := operation.Key{Scope: "shop", Name: "pay-7f3a"}, order{ID: "42", Amount: 2500}
	res, err := charge.Do(ctx, key, request, postgres.With(func(b *pgx.Batch) {
		b.Queue("INSERT INTO orders (id, status) VALUES ($1, 'unpaid')", request.ID)
	}))
	if err != nil || !res.Hooked {
		panic(err)
	}
}

func TestTheCheckoutExampleStoresOneOrderHoweverOftenItRuns(t *testing.T) {
	url := testdb.Postgres(t).Source
	testdb.Exec(t, url, "CREATE TABLE orders (id text, status text)")
	t.Setenv("DATABASE_URL", url)
	ExampleWith()
	ExampleWith()
	if got := value[string](t, url, "SELECT string_agg(status, ', ') FROM orders"); got != "committed" {
		t.Errorf("the orders are %q", got)
	}
}

// An example cannot be skipped where there is no server, so a test runs it.
func TestTheExampleCommitsAndTransactRollsBack(t *testing.T) {
	url := testdb.Postgres(t).Source
	testdb.Exec(t, url, "CREATE TABLE orders (id text, status text)")
	t.Setenv("DATABASE_URL", url)
	ExampleOpen()

	pool, err := pgxpool.New(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	refused := errors.New("refused")
	err = postgres.Transact(pool)(t.Context(), func(ctx context.Context, tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "DELETE FROM orders"); err != nil {
			return err
		}
		return refused
	})
	if !errors.Is(err, refused) {
		t.Fatalf("Transact returned %v", err)
	}
	var status string
	if err := pool.QueryRow(t.Context(), "SELECT status FROM orders").Scan(&status); err != nil || status != "committed" {
		t.Errorf("the order is %q: %v", status, err)
	}
}
