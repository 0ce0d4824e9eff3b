//go:build linux

package database_test

import (
	"context"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/crashtest/cluster"
	"github.com/sekali-go/sekali/operation"
)

func TestStateChangesNeverQueueOnTheLockOfNotify(t *testing.T) {
	f := newFixture(t)
	server := cluster.Start(t, "synchronous_standby_names=absent", "synchronous_commit=local")
	p := f.start(server.URL(), kind{
		OnSettled: postgres.Hook(func(context.Context, pgx.Tx, engine.Settled[int, int]) error { return nil }),
	})
	f.wantSQL(server, "SELECT count(*) FROM pg_trigger WHERE tgrelid = 'sekali_operations'::regclass", "0")

	// A commit that notifies holds one lock for the whole server until it ends.
	// This one waits for a standby that never comes.
	const holder = "SET synchronous_commit = on; CREATE TABLE written (); NOTIFY held"
	go func() { _, _ = query(t.Context(), server.URL(), holder) }() // It ends with the test.
	f.untilSQL(server, "EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep')")
	wantLockHeld := func() {
		_, err := query(t.Context(), server.URL(), "SET lock_timeout = 1; NOTIFY other")
		if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != "55P03" {
			t.Fatalf("a NOTIFY gave %v, want a lock timeout", err)
		}
	}
	wantLockHeld()

	names := numbered("k", 200)
	var writers errgroup.Group
	for _, name := range names {
		writers.Go(func() error { return p.pay(name) })
	}
	f.must(writers.Wait())
	_, err := p.Submit(t.Context(), key("submitted"), 500)
	f.must(err)
	_, err = p.engine.DispatchOnce(t.Context())
	f.must(err)
	_, err = p.Cancel(t.Context(), key("cancelled"))
	f.must(err)
	f.wantErr(p.pay("cancelled"), operation.ErrCancelled)
	f.loseAnswers(p, "unknown")
	f.must(p.reconcileLater())

	wantLockHeld()
	f.wantSQL(server, countCommitted+" AND hook_at IS NULL", "202")
	f.wantSentOnce(append(names, "submitted", "unknown")...)
}
