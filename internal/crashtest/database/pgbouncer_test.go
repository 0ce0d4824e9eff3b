//go:build linux

package database_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/crashtest/cluster"
	"github.com/sekali-go/sekali/operation"
)

func TestEverythingWorksBehindPgBouncerInTransactionMode(t *testing.T) {
	f := newFixture(t)
	server := cluster.Start(t)
	pooled := server.URLAt(server.PgBouncer(t)) + "&default_query_exec_mode="
	f.sql(server, "CREATE TABLE effects (source text, key text)")
	record := func(ctx context.Context, tx pgx.Tx, source string, key operation.Key) error {
		_, err := tx.Exec(ctx, "INSERT INTO effects VALUES ($1, $2)", source, key.Name)
		return err
	}

	// There is a process for each mode that docs/stores.md names, and all migrate at once.
	modes := []string{"cache_describe", "describe_exec", "exec", "simple_protocol"}
	stores, processes := make([]*postgres.Store, len(modes)), make([]*process, len(modes))
	var group errgroup.Group
	for i, mode := range modes {
		group.Go(func() (err error) { stores[i], err = f.open(pooled + mode); return err })
	}
	f.must(group.Wait())
	f.wantSQL(server, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'", "0")
	for i, store := range stores {
		processes[i] = f.startOn(store, kind{OnSettled: postgres.Hook(func(ctx context.Context, tx pgx.Tx, s engine.Settled[int, int]) error {
			return record(ctx, tx, "hook", s.Record.Key)
		})})
	}

	// Their connections outnumber the pooler's, so each keeps changing its session.
	paid := numbered("paid", 40)
	for i, p := range processes {
		for _, name := range paid {
			group.Go(func() error {
				if _, err := p.Do(t.Context(), key(name), 500, engine.WaitIfInProgress()); err != nil {
					return fmt.Errorf("%s: %w", modes[i], err)
				}
				return nil
			})
		}
	}
	f.must(group.Wait())
	f.wantSentOnce(paid...)

	pool, err := pgxpool.New(t.Context(), pooled+"cache_describe")
	f.must(err)
	defer pool.Close()
	submitted, rollback := numbered("submitted", len(modes)), errors.New("rolled back")
	for i, p := range processes {
		local, err := engine.RegisterLocal(p.engine, engine.LocalKind[int, int]{Name: "credit"})
		f.must(err)
		order := func(name string, end error) error {
			return postgres.Transact(pool)(t.Context(), func(ctx context.Context, tx pgx.Tx) error {
				_, submitErr := p.SubmitTx(ctx, postgres.Tx(tx), key(name), 500)
				_, localErr := local.Do(ctx, postgres.Tx(tx), key("message"), 500, func(ctx context.Context) (int, error) {
					return 0, record(ctx, tx, "local", key("message"))
				})
				return cmp.Or(submitErr, localErr, end)
			})
		}
		f.wantErr(order("rolled back", rollback), rollback)
		f.must(order(submitted[i], nil))
		_, err = p.engine.DispatchOnce(t.Context())
		f.must(err)
	}

	unknown := numbered("unknown", len(modes))
	for i, p := range processes {
		f.loseAnswers(p, unknown[i])
		f.must(p.reconcileLater())
	}

	all := slices.Concat(paid, submitted, unknown)
	f.wantSentOnce(all...)
	f.wantSQL(server, countCommitted+" AND kind = 'charge'", fmt.Sprint(len(all)))
	f.wantSQL(server, "SELECT concat(count(*), ' for ', count(DISTINCT key)) FROM effects WHERE source = 'hook'", fmt.Sprint(len(all), " for ", len(all)))
	f.wantSQL(server, "SELECT count(*) FROM effects WHERE source = 'local'", "1")
}
