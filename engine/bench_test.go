package engine_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sekali-go/sekali/adapters/storetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

// As JSON, a benchRequest has about 140 bytes and a benchResult about 250.
type benchRequest struct {
	Amount      int64  `json:"amount"`
	Currency    string `json:"currency"`
	Customer    string `json:"customer"`
	Description string `json:"description"`
}

type benchResult struct {
	ID      string `json:"id"`
	Status  string `json:"status"`
	Receipt string `json:"receipt"`
}

var benchFiller = strings.Repeat("x", 182)

func benchCharge(key string) benchRequest {
	return benchRequest{Amount: 2500, Currency: "usd", Customer: key, Description: benchFiller[:51]}
}

func benchCall(key string) benchResult {
	return benchResult{ID: "ch_" + key, Status: "paid", Receipt: benchFiller}
}

type instantProvider struct{}

func (instantProvider) Call(_ context.Context, a engine.Attempt[benchRequest]) (engine.Outcome[benchResult], error) {
	result := benchCall(a.Key.Name)
	return engine.Outcome[benchResult]{Verdict: operation.Succeeded, Value: result, ProviderID: result.ID}, nil
}

func (instantProvider) Lookup(context.Context, engine.Attempt[benchRequest]) (engine.Outcome[benchResult], error) {
	return engine.Outcome[benchResult]{}, nil
}

// BenchmarkNewOperations sets Do beside the INSERT and UPDATE that it replaces. A
// context that can end costs Do a goroutine, so that its caller can leave.
func BenchmarkNewOperations(b *testing.B) {
	for _, callers := range []int{1, 16, 256} {
		for _, c := range []struct {
			name string
			ctx  context.Context
		}{{"background", context.Background()}, {"cancellable", b.Context()}} {
			name := fmt.Sprintf("callers=%d/%s/", callers, c.name)
			b.Run(name+"postgres/handwritten", func(b *testing.B) { benchHandwritten(c.ctx, b, callers) })
			b.Run(name+"postgres/sekali", func(b *testing.B) { benchDo(c.ctx, b, testdb.Postgres(b), callers) })
			b.Run(name+"sqlite/sekali", func(b *testing.B) { benchDo(c.ctx, b, testdb.SQLite(b), callers) })
		}
	}
}

func benchDo(ctx context.Context, b *testing.B, db *testdb.Database, callers int) {
	store := db.Open(b)
	eng, err := engine.New(store, engine.Config{})
	if err != nil {
		b.Fatal(err)
	}
	charge, err := engine.Register(eng, engine.Kind[benchRequest, benchResult]{
		Name: "charge", Provider: instantProvider{}, Retention: 72 * time.Hour,
	})
	if err != nil {
		b.Fatal(err)
	}
	measure(b, callers, func(key string) error {
		_, err := charge.Do(ctx, operation.Key{Scope: "shop", Name: key}, benchCharge(key))
		return err
	})
	if n := storetest.Count(b, store, engine.Filter{Kind: "charge", Statuses: []operation.Status{operation.StatusCommitted}}); n != b.N {
		b.Fatalf("%d of %d are committed", n, b.N)
	}
}

func benchHandwritten(ctx context.Context, b *testing.B, callers int) {
	db := testdb.Postgres(b)
	testdb.Exec(b, db.Source, `
		CREATE TABLE keys (scope text, key text, state text NOT NULL, request bytea NOT NULL, result bytea,
			provider_id text, expires_at timestamptz NOT NULL, PRIMARY KEY (scope, key));
		CREATE INDEX ON keys (expires_at)`)
	pool, err := pgxpool.New(ctx, db.Source+"&pool_max_conns=16")
	if err != nil {
		b.Fatal(err)
	}
	defer pool.Close()
	measure(b, callers, func(key string) error {
		request, _ := json.Marshal(benchCharge(key))
		_, err := pool.Exec(ctx, `INSERT INTO keys (scope, key, state, request, expires_at)
			VALUES ('shop', $1, 'calling', $2, now() + interval '72 hours') ON CONFLICT DO NOTHING`, key, request)
		if err != nil {
			return err
		}
		charge := benchCall(key)
		result, _ := json.Marshal(charge)
		_, err = pool.Exec(ctx, `UPDATE keys SET state = 'committed', result = $2, provider_id = $3
			WHERE scope = 'shop' AND key = $1`, key, result, charge.ID)
		return err
	})
}

// measure shares b.N operations, with random keys, among the callers.
func measure(b *testing.B, callers int, do func(key string) error) {
	var (
		started atomic.Int64
		running sync.WaitGroup
	)
	b.ResetTimer()
	for range callers {
		running.Go(func() {
			for started.Add(1) <= int64(b.N) {
				if err := do(rand.Text()); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "ops/s")
}
