package reconciler_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/internal/testkit"
	"github.com/sekali-go/sekali/operation"
	"github.com/sekali-go/sekali/reconciler"
)

// A request is an amount, and so is a result.
type (
	kind    = engine.Kind[int, int]
	handle  = engine.Handle[int, int]
	attempt = engine.Attempt[int]
	outcome = engine.Outcome[int]
)

var errDown = errors.New("it is down")

// process is an engine with a store and a log of its own, and the provider that
// all processes share.
type process struct {
	t        *testing.T
	db       *testdb.Database
	provider *enginetest.Provider[int, int]
	store    *store
	engine   *engine.Engine
	log      *logbook
}

func eachStore(t *testing.T, test func(*testing.T, *process)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.Database) { test(t, newProcess(t, db)) })
}

func newProcess(t *testing.T, db *testdb.Database) *process {
	provider := &enginetest.Provider[int, int]{Respond: func(call enginetest.Call[int]) int { return call.Request }}
	return (&process{t: t, db: db, provider: provider}).another()
}

func (p *process) another() *process {
	other := &process{t: p.t, db: p.db, provider: p.provider, store: &store{Store: p.db.Open(p.t)}, log: &logbook{}}
	var err error
	other.engine, err = engine.New(other.store, engine.Config{Logger: other.log.logger()})
	wantErr(p.t, err, nil)
	p.t.Cleanup(func() { wantErr(p.t, other.engine.Close(context.Background()), nil) })
	return other
}

// store is a real store, with functions that may pause a call or fail it. Set
// them while the process is idle.
type store struct {
	engine.Store
	beforeWrite func([]engine.Write) error
	beforeLease func(engine.Lease) error
	// afterPurge sees each batch that was deleted, and can lose its acknowledgement.
	afterPurge func(purged int) error
}

func (s *store) Write(ctx context.Context, writes []engine.Write) ([]bool, time.Time, error) {
	if s.beforeWrite != nil {
		if err := s.beforeWrite(writes); err != nil {
			return nil, time.Time{}, err
		}
	}
	return s.Store.Write(ctx, writes)
}

func (s *store) Lease(ctx context.Context, lease engine.Lease) ([]*operation.Record, time.Time, error) {
	if s.beforeLease != nil {
		if err := s.beforeLease(lease); err != nil {
			return nil, time.Time{}, err
		}
	}
	return s.Store.Lease(ctx, lease)
}

func (s *store) Purge(ctx context.Context, limit int) (int, error) {
	purged, err := s.Store.Purge(ctx, limit)
	if err == nil && s.afterPurge != nil {
		if err := s.afterPurge(purged); err != nil {
			return 0, err
		}
	}
	return purged, err
}

type logbook struct{ testkit.Log }

func (l *logbook) logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

// lookups is a provider with another Lookup.
type lookups struct {
	engine.Provider[int, int]
	lookup func(context.Context, attempt) (outcome, error)
}

func (l lookups) Lookup(ctx context.Context, a attempt) (outcome, error) { return l.lookup(ctx, a) }

// beforeLookup returns the shared provider, with a function that runs before each lookup.
func (p *process) beforeLookup(before func(attempt)) engine.Provider[int, int] {
	return lookups{p.provider, func(ctx context.Context, a attempt) (outcome, error) {
		before(a)
		return p.provider.Lookup(ctx, a)
	}}
}

// register registers k, by default as "charge" on the shared provider, with a
// retention of a day and a breaker that stays closed.
func (p *process) register(k kind) *handle {
	p.t.Helper()
	if k.Name == "" {
		k.Name = "charge"
	}
	if k.Provider == nil {
		k.Provider = p.provider
	}
	k.Retention, k.Breaker.Failures = 24*time.Hour, 1_000_000
	h, err := engine.Register(p.engine, k)
	wantErr(p.t, err, nil)
	return h
}

func key(name any) operation.Key { return operation.Key{Scope: "shop", Name: fmt.Sprint(name)} }

func (p *process) do(h *handle, name any, want error) engine.Result[int] {
	p.t.Helper()
	res, err := h.Do(p.t.Context(), key(name), 500)
	wantErr(p.t, err, want)
	return res
}

// loseAnswers charges the keys from first up to end, and leaves them unknown.
func (p *process) loseAnswers(h *handle, first, end int) {
	p.t.Helper()
	p.provider.FailLookups(errDown)
	defer p.provider.FailLookups(nil)
	var running sync.WaitGroup
	for i := first; i < end; i++ {
		p.provider.Script(enginetest.LoseAnswer)
		running.Go(func() {
			if _, err := h.Do(p.t.Context(), key(i), 500); !errors.Is(err, operation.ErrUnresolved) {
				p.t.Errorf("error = %v, want it unresolved", err)
			}
		})
	}
	running.Wait()
}

func (p *process) reconciler(config reconciler.Config) *reconciler.Reconciler {
	p.t.Helper()
	config.Logger = p.log.logger()
	r, err := reconciler.New(p.engine, config)
	wantErr(p.t, err, nil)
	return r
}

// once lets time pass, and runs a pass that ends with the error want.
func (p *process) once(after time.Duration, want error) reconciler.Report {
	p.t.Helper()
	p.db.Advance(after)
	report, err := p.reconciler(reconciler.Config{}).Once(p.t.Context())
	wantErr(p.t, err, want)
	return report
}

// run runs a reconciler until the test ends. The channel closes when Run returns.
func (p *process) run(schedule string) <-chan struct{} {
	r, done := p.reconciler(reconciler.Config{Schedule: schedule}), make(chan struct{})
	go func() {
		defer close(done)
		r.Run(p.t.Context())
	}()
	p.t.Cleanup(func() { <-done })
	return done
}

func (p *process) record(name any) *operation.Record {
	p.t.Helper()
	record, err := p.engine.Get(p.t.Context(), p.engine.ID(key(name)))
	wantErr(p.t, err, nil)
	return record
}

func (p *process) count(status operation.Status) (n int) {
	p.t.Helper()
	for _, err := range p.engine.List(p.t.Context(), engine.Filter{Statuses: []operation.Status{status}}) {
		wantErr(p.t, err, nil)
		n++
	}
	return n
}

func (p *process) wantCalls(n int) {
	p.t.Helper()
	want(p.t, "calls", len(p.provider.Ledger()), n)
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s = %+v, want %+v", what, got, want)
	}
}

func wantErr(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("error = %v, want %v", err, want)
	}
}
