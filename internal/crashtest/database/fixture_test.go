//go:build linux

// Package database_test checks the promises on PostgreSQL servers that lag, stall,
// crash and fail over, and behind PgBouncer. The provider's ledger is the judge.
package database_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/crashtest/cluster"
	"github.com/sekali-go/sekali/internal/testkit"
	"github.com/sekali-go/sekali/operation"
	"github.com/sekali-go/sekali/reconciler"
)

// waitLimit is every timeout. Only a test that is failing waits it out.
const waitLimit = time.Minute

type (
	kind    = engine.Kind[int, int]
	attempt = engine.Attempt[int]
)

// fixture is the provider and the clock that a test's processes share.
type fixture struct {
	*testing.T
	provider   enginetest.Provider[int, int]
	offset     atomic.Int64
	writeRetry time.Duration
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	return &fixture{T: t, writeRetry: waitLimit}
}

// pair starts a primary and its standby.
func (f *fixture) pair(settings ...string) (primary, standby *cluster.Cluster) {
	primary = cluster.Start(f, settings...)
	return primary, primary.Standby(f, "wal_retrieve_retry_interval=50ms")
}

// synchronous makes a commit wait until the standby shows it.
var synchronous = []string{"synchronous_standby_names=*", "synchronous_commit=remote_apply"}

func bothHosts(first, second *cluster.Cluster) string {
	return first.URLAt(first.Addr() + "," + second.Addr())
}

func (f *fixture) open(url string) (*postgres.Store, error) {
	store, err := postgres.Open(f.Context(), url, postgres.Config{
		Timeout:     waitLimit,
		ClockOffset: func() time.Duration { return time.Duration(f.offset.Load()) },
	})
	if err == nil {
		f.Cleanup(func() { _ = store.Close() })
	}
	return store, err
}

// process is an engine with one kind, and its reconciler.
type process struct {
	*engine.Handle[int, int]
	*fixture
	engine     *engine.Engine
	reconciler *reconciler.Reconciler
}

func (f *fixture) start(url string, k kind) *process {
	f.Helper()
	store, err := f.open(url)
	f.must(err)
	return f.startOn(store, k)
}

func (f *fixture) startOn(store *postgres.Store, k kind) *process {
	f.Helper()
	log := slog.New(slog.DiscardHandler)
	eng, err := engine.New(store, engine.Config{Logger: log, WriteRetry: f.writeRetry})
	f.must(err)
	k.Name, k.Retention, k.Timeout, k.Lookups.Timeout = "charge", operation.Forever, waitLimit, waitLimit
	k.Breaker.Failures = 1000 // Some tests lose many answers in a row.
	if k.Provider == nil {
		k.Provider = &f.provider
	}
	charge, err := engine.Register(eng, k)
	f.must(err)
	r, err := reconciler.New(eng, reconciler.Config{Logger: log})
	f.must(err)
	return &process{charge, f, eng, r}
}

func key(name string) operation.Key { return operation.Key{Scope: "shop", Name: name} }

func (p *process) pay(name string) error {
	_, err := p.Do(p.Context(), key(name), 500)
	return err
}

func (p *process) payInBackground(name string) <-chan error {
	answer := make(chan error, 1)
	go func() { answer <- p.pay(name) }()
	return answer
}

// payPatiently retries as a client would, and only after an error that permits it.
func (p *process) payPatiently(name string) {
	p.Helper()
	testkit.Until(p, name+" is paid", func() bool {
		err := p.pay(name)
		if err != nil && !operation.Retryable(err) {
			p.Fatalf("%s: %v", name, err)
		}
		return err == nil
	})
}

// loseAnswers leaves each name charged and unknown.
func (f *fixture) loseAnswers(p *process, names ...string) {
	f.Helper()
	f.provider.FailLookups(errors.New("lookups are down"))
	defer f.provider.FailLookups(nil)
	for _, name := range names {
		f.provider.Script(enginetest.LoseAnswer)
		f.wantErr(p.pay(name), operation.ErrUnresolved)
	}
}

func numbered(prefix string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint(prefix, i)
	}
	return names
}

// reconcileLater runs a pass once every check, hook and lease has fallen due.
func (p *process) reconcileLater() error {
	p.offset.Add(int64(10 * time.Minute))
	_, err := p.reconciler.Once(p.Context())
	return err
}

// wantSentOnce checks that the ledger has one call for each name, and no other.
func (f *fixture) wantSentOnce(names ...string) {
	f.Helper()
	surplus := map[string]int{}
	for _, call := range f.provider.Ledger() {
		surplus[call.Key.Name]++
	}
	for _, name := range names {
		surplus[name]--
	}
	for name, n := range surplus {
		if n != 0 {
			f.Fatalf("the calls for %q are off by %+d", name, n)
		}
	}
}

func (f *fixture) must(err error) {
	f.Helper()
	f.wantErr(err, nil)
}

func (f *fixture) wantErr(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Fatalf("error = %v, want %v", err, want)
	}
}

// query runs SQL on a new connection, and returns its last value, if there is one.
func query(ctx context.Context, url, sql string) (value string, err error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	results, err := conn.PgConn().Exec(ctx, sql).ReadAll()
	for _, result := range results {
		for _, row := range result.Rows {
			value = string(row[len(row)-1])
		}
	}
	return value, err
}

func (f *fixture) sql(server *cluster.Cluster, sql string) string {
	f.Helper()
	value, err := query(f.Context(), server.URL(), sql)
	f.must(err)
	return value
}

func (f *fixture) wantSQL(server *cluster.Cluster, sql, want string) {
	f.Helper()
	if got := f.sql(server, sql); got != want {
		f.Fatalf("%s gave %q, want %q", sql, got, want)
	}
}

func (f *fixture) untilSQL(server *cluster.Cluster, condition string) {
	f.Helper()
	testkit.Until(f, condition, func() bool { return f.sql(server, "SELECT "+condition) == "t" })
}

func (f *fixture) catchUp(standby, primary *cluster.Cluster) {
	f.Helper()
	f.untilSQL(standby, "pg_last_wal_replay_lsn() >= '"+f.sql(primary, "SELECT pg_current_wal_flush_lsn()")+"'")
}

const countCommitted = "SELECT count(*) FROM sekali_operations WHERE status = 'committed'"
