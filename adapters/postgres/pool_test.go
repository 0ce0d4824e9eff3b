package postgres_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

type countingTracer struct{ queries atomic.Int64 }

func (c *countingTracer) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	c.queries.Add(1)
	return ctx
}

func (*countingTracer) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

type money struct {
	Amount   int64
	Currency string
}

// applicationPool returns settings that reach the test's schema only through their
// callbacks, and that can send a money only because AfterConnect has registered it.
func applicationPool(t *testing.T, source string) *pgxpool.Config {
	t.Helper()
	config, err := pgxpool.ParseConfig(source)
	must(t, err)
	user, schema := config.ConnConfig.User, config.ConnConfig.RuntimeParams["search_path"]
	config.ConnConfig.User, config.MinConns = "nobody", 20
	delete(config.ConnConfig.RuntimeParams, "search_path")
	config.BeforeConnect = func(_ context.Context, conn *pgx.ConnConfig) error { conn.User = user; return nil }
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		if _, err := conn.Exec(ctx, "SET search_path = "+schema); err != nil {
			return err
		}
		amount, err := conn.LoadType(ctx, "amount")
		if err == nil {
			conn.TypeMap().RegisterType(amount)
		}
		return err
	}
	return config
}

func TestTheStoreAndItsHooksConnectAsTheApplicationsPoolDoes(t *testing.T) {
	t.Parallel()
	for name, hook := range map[string]engine.Hook[money, string]{
		"Hook": postgres.Hook(func(ctx context.Context, tx pgx.Tx, s engine.Settled[money, string]) error {
			_, err := tx.Exec(ctx, "INSERT INTO receipts VALUES ($1)", s.Request)
			return err
		}),
		"BatchHook": postgres.BatchHook(func(b *pgx.Batch, s engine.Settled[money, string]) error {
			b.Queue("INSERT INTO receipts VALUES ($1)", s.Request)
			return nil
		}),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := testdb.Postgres(t).Source
			open(t, source, postgres.Config{})
			testdb.Exec(t, source, "CREATE TYPE amount AS (value bigint, currency text); CREATE TABLE receipts (paid amount)")
			var (
				config           = applicationPool(t, source)
				tracer           countingTracer
				prepared, closed atomic.Int64
			)
			config.ConnConfig.Tracer = &tracer
			config.PrepareConn = func(context.Context, *pgx.Conn) (bool, error) { prepared.Add(1); return true, nil }
			config.BeforeClose = func(*pgx.Conn) { closed.Add(1) }

			store, err := postgres.Open(t.Context(), "", postgres.Config{Pool: config, SkipMigrations: true})
			must(t, err)
			must(t, insert(t.Context(), store, "no hook"))
			if n := prepared.Load(); n != 0 {
				t.Errorf("PrepareConn ran %d times on the store's own connections", n)
			}
			eng, err := engine.New(store, engine.Config{})
			must(t, err)
			charge, err := engine.Register(eng, engine.Kind[money, string]{
				Name: "charge", Provider: new(enginetest.Provider[money, string]), Retention: operation.Forever, OnSettled: hook,
			})
			must(t, err)
			_, err = charge.Do(t.Context(), operation.Key{Scope: "shop", Name: "k"}, money{2500, "usd"})
			must(t, err)
			must(t, eng.Close(t.Context()))
			must(t, store.Close())

			if got := value[string](t, source, "SELECT paid::text FROM receipts"); got != "(2500,usd)" {
				t.Errorf("the hook wrote %s", got)
			}
			if tracer.queries.Load() == 0 || closed.Load() == 0 || name == "Hook" && prepared.Load() == 0 {
				t.Errorf("%d queries traced, %d connections closed, %d prepared", tracer.queries.Load(), closed.Load(), prepared.Load())
			}
			if config.MinConns != 20 || config.PrepareConn == nil || config.ConnConfig.RuntimeParams["application_name"] != "" {
				t.Error("Open changed the application's settings")
			}
		})
	}
}

func TestAPoolsSettingsHaveToBeParsedAndComeWithNoURL(t *testing.T) {
	t.Parallel()
	parsed, err := pgxpool.ParseConfig("postgres://127.0.0.1/shop")
	must(t, err)
	for want, err := range map[string]error{
		"not both":    refused(t, "postgres://127.0.0.1/shop", postgres.Config{Pool: parsed}),
		"ParseConfig": refused(t, "", postgres.Config{Pool: new(pgxpool.Config)}),
	} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("Open gave %v, want %q in it", err, want)
		}
	}
}
