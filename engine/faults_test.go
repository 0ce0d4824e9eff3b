package engine_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

// pastDeadline is longer than a kind's default Timeout.
const pastDeadline = 31 * time.Second

var (
	errWireCut    = errors.New("the connection to the database was lost")
	errLookupDown = errors.New("the provider's search is down")

	pay500 = payment{Amount: 500}
)

// eachStoreInTurn is eachStore for a test that no other may run beside.
func eachStoreInTurn(t *testing.T, test func(*testing.T, *fixture)) {
	t.Run("sqlite", func(t *testing.T) { test(t, newFixture(t, enginetest.Config{})) })
	t.Run("postgres", func(t *testing.T) { test(t, newFixture(t, enginetest.Config{PostgresURL: testdb.Server(t)})) })
}

// tappedStore is a real store whose calls a test can pause, fail or repeat.
type tappedStore struct {
	engine.Store
	aroundWrite atomic.Pointer[writeFault]
	beforeGet   atomic.Pointer[func() error]
	writes      atomic.Int64
}

// writeFault stands in for a write, which write makes for real.
type writeFault func(writes []engine.Write, write func() error) error

func (s *tappedStore) Write(ctx context.Context, writes []engine.Write) (made []bool, now time.Time, err error) {
	s.writes.Add(1)
	write := func() (err error) {
		made, now, err = s.Store.Write(ctx, writes)
		return err
	}
	if fault := s.aroundWrite.Load(); fault != nil {
		err = (*fault)(writes, write)
	} else {
		err = write()
	}
	if err != nil {
		return nil, time.Time{}, err
	}
	return made, now, nil
}

func (s *tappedStore) Get(ctx context.Context, ids []operation.ID) ([]*operation.Record, time.Time, error) {
	if before := s.beforeGet.Load(); before != nil {
		if err := (*before)(); err != nil {
			return nil, time.Time{}, err
		}
	}
	return s.Store.Get(ctx, ids)
}

func (s *tappedStore) onWrite(fault writeFault)  { s.aroundWrite.Store(&fault) }
func (s *tappedStore) onGet(before func() error) { s.beforeGet.Store(&before) }

func (s *tappedStore) heal() {
	s.aroundWrite.Store(nil)
	s.beforeGet.Store(nil)
}

// onEvery puts fault in the place of each write that leads to status.
func (s *tappedStore) onEvery(status operation.Status, fault func(write func() error) error) {
	s.onWrite(func(writes []engine.Write, write func() error) error {
		if slices.ContainsFunc(writes, func(w engine.Write) bool { return w.New != nil && w.New.Status == status }) {
			return fault(write)
		}
		return write()
	})
}

// onFirst is onEvery for one write, and the result says whether it came.
func (s *tappedStore) onFirst(status operation.Status, fault func(write func() error) error) *atomic.Bool {
	var struck atomic.Bool
	s.onEvery(status, func(write func() error) error {
		if struck.Swap(true) {
			return write()
		}
		return fault(write)
	})
	return &struck
}

func loseAcknowledgement(write func() error) error { return errors.Join(write(), errWireCut) }
func loseWrite(func() error) error                 { return errWireCut }

// tapped returns another process, whose store is tapped.
func (f *fixture) tapped(config engine.Config) (*fixture, *tappedStore) {
	f.t.Helper()
	other := f.another()
	store := &tappedStore{Store: other.Store}
	if config.Logger == nil {
		config.Logger = slog.New(slog.NewTextHandler(f.t.Output(), nil))
	}
	eng, err := engine.New(store, config)
	wantErr(f.t, err, nil)
	f.t.Cleanup(func() { wantErr(f.t, eng.Close(context.Background()), nil) })
	other.Engine = eng
	return other, store
}

// noWriteRetry gives up on a failing store at once, as a process that dies does.
var noWriteRetry = engine.Config{WriteRetry: time.Millisecond}

// stall holds goroutines at one point, until it is released or the test ends.
type stall struct {
	reached  chan struct{}
	released chan struct{}
	release  func()
}

// newStall has to come after the engines whose goroutines it holds.
func newStall(t *testing.T) *stall {
	s := &stall{reached: make(chan struct{}, 1024), released: make(chan struct{})}
	s.release = sync.OnceFunc(func() { close(s.released) })
	t.Cleanup(s.release)
	return s
}

func (s *stall) hold() {
	select {
	case <-s.released:
	case s.reached <- struct{}{}:
		<-s.released
	}
}

func (s *stall) beforeWrite(write func() error) error { s.hold(); return write() }

// stallCalls holds each call at the provider, after it has been entered in the ledger.
func (f *fixture) stallCalls() *stall {
	s := newStall(f.t)
	f.provider.OnCall = func(context.Context, chargeAttempt) { s.hold() }
	return s
}

// laterAnswer is the answer of work that runs beside the test.
type laterAnswer func() (engine.Result[receipt], error)

func answerLater(work laterAnswer) laterAnswer {
	answer := sync.OnceValues(work)
	go func() { _, _ = answer() }()
	return answer
}

func doLater(ctx context.Context, h *chargeHandle, name string, opts ...engine.Option) laterAnswer {
	return answerLater(func() (engine.Result[receipt], error) { return h.Do(ctx, key(name), pay500, opts...) })
}

func (a laterAnswer) want(t *testing.T, want error) engine.Result[receipt] {
	t.Helper()
	res, err := a()
	wantErr(t, err, want)
	return res
}

// wantDo pays 500 under a key, and checks the error.
func (f *fixture) wantDo(h *chargeHandle, name string, want error, opts ...engine.Option) engine.Result[receipt] {
	f.t.Helper()
	res, err := h.Do(f.t.Context(), key(name), pay500, opts...)
	wantErr(f.t, err, want)
	return res
}

// leaveUnknown makes a call that meets step, and whose first lookup fails.
func (f *fixture) leaveUnknown(h *chargeHandle, name string, step enginetest.Step, opts ...engine.Option) *operation.Record {
	f.t.Helper()
	f.provider.Script(step)
	f.provider.FailLookups(errLookupDown)
	defer f.provider.FailLookups(nil)
	f.wantDo(h, name, operation.ErrUnresolved, opts...)
	return f.wantStatus(key(name), operation.StatusUnknown)
}

// reconcileAfter lets time pass, and runs a reconciler once.
func (f *fixture) reconcileAfter(d time.Duration) {
	f.t.Helper()
	f.Advance(d)
	f.Reconcile()
}

func wantSame[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s = %v, want %v", what, got, want)
	}
}

type (
	chargeAttempt  = engine.Attempt[payment]
	chargeOutcome  = engine.Outcome[receipt]
	chargeProvider = engine.Provider[payment, receipt]
	// detour stands in for a provider's step, which step takes for real.
	detour func(ctx context.Context, step func() (chargeOutcome, error)) (chargeOutcome, error)
)

// detoured is a provider whose calls or lookups take a detour.
type detoured struct {
	chargeProvider
	call, lookup detour
}

func (d detoured) Call(ctx context.Context, a chargeAttempt) (chargeOutcome, error) {
	if d.call == nil {
		return d.chargeProvider.Call(ctx, a)
	}
	return d.call(ctx, func() (chargeOutcome, error) { return d.chargeProvider.Call(ctx, a) })
}

func (d detoured) Lookup(ctx context.Context, a chargeAttempt) (chargeOutcome, error) {
	if d.lookup == nil {
		return d.chargeProvider.Lookup(ctx, a)
	}
	return d.lookup(ctx, func() (chargeOutcome, error) { return d.chargeProvider.Lookup(ctx, a) })
}

// preparingProvider adds Prepare to a provider.
type preparingProvider struct {
	chargeProvider
	prepare func(context.Context) (string, error)
}

func (p preparingProvider) Prepare(ctx context.Context, a chargeAttempt) (string, error) {
	if p.prepare == nil {
		return "intent-" + a.Reference, nil
	}
	return p.prepare(ctx)
}

// checkingProvider adds Validate and Match to a provider.
type checkingProvider struct{ chargeProvider }

func (checkingProvider) Validate(p payment) error {
	if p.Amount > 100 {
		return errors.New("the amount is over the ceiling")
	}
	return nil
}

func (checkingProvider) Match(p payment, r receipt) error {
	if p.Amount != r.Amount {
		return errors.New("amount")
	}
	return nil
}

// registerTyped registers a "charge" of any types, with a scripted provider of its own.
func registerTyped[Req, Res any](f *fixture, kind engine.Kind[Req, Res]) (*engine.Handle[Req, Res], *enginetest.Provider[Req, Res]) {
	f.t.Helper()
	provider := &enginetest.Provider[Req, Res]{}
	kind.Provider, kind.Retention = provider, 24*time.Hour
	if kind.Name == "" {
		kind.Name = "charge"
	}
	handle, err := engine.Register(f.Engine, kind)
	wantErr(f.t, err, nil)
	return handle, provider
}
