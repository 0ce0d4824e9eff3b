package engine_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func TestAnOperatorsWriteThatLosesItsAcknowledgementIsNotRefused(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f, store := f.tapped(engine.Config{})
		charge := f.register(chargeKind{Provider: checkingProvider{f.provider}})
		f.provider.Respond = func(enginetest.Call[payment]) receipt { return receipt{Amount: 1} }
		f.provider.Script(enginetest.LoseAnswer)
		res, err := charge.Do(t.Context(), key("k"), payment{Amount: 50})
		wantErr(t, err, operation.ErrUnresolved)
		wantSame(t, "review", res.Record.Review, operation.Conflict)
		f.Advance(pastDeadline)

		struck := store.onFirst(operation.StatusCommitted, loseAcknowledgement)
		resolved, err := f.Engine.Resolve(t.Context(), res.Record.ID, operation.Resolution{
			Version: res.Record.Version, Status: operation.StatusCommitted, Result: []byte(`{"amount":1}`), Reason: "seen in the statement",
		})
		wantErr(t, err, nil)
		wantSame(t, "acknowledgement lost", struck.Load(), true)
		wantSame(t, "review", f.wantStatus(key("k"), operation.StatusCommitted).Review, "")
		// A write that was only seen may be missing from a standby.
		wantSame(t, "writes", resolved.Version-res.Record.Version, 2)

		_, err = charge.Submit(t.Context(), key("queued"), payment{Amount: 50})
		wantErr(t, err, nil)
		queued := f.wantStatus(key("queued"), operation.StatusQueued)
		store.onFirst(operation.StatusCancelled, loseAcknowledgement)
		_, err = f.Engine.CancelWith(t.Context(), queued.ID, operation.Cancel{Version: queued.Version})
		wantErr(t, err, nil)
	})
}

func TestAnUnclearWriteIsRefusedOnlyIfItCertainlyLost(t *testing.T) {
	eachStore(t, func(t *testing.T, other *fixture) {
		f, store := other.tapped(engine.Config{})
		charge := f.register(chargeKind{})
		other.register(chargeKind{})
		for name, c := range map[string]struct {
			first func(write func() error) error
			want  operation.Code
		}{"made": {loseAcknowledgement, operation.CodeUnresolved}, "lost": {loseWrite, operation.CodeRefused}} {
			id := appSubmit(t, charge, key(name), nil).ID
			store.onFirst(operation.StatusCancelled, func(write func() error) error {
				err := c.first(write)
				_, cancelErr := other.Engine.CancelWith(t.Context(), id, operation.Cancel{Reason: "another operator"})
				return errors.Join(err, cancelErr)
			})
			_, err := f.Engine.CancelWith(t.Context(), id, operation.Cancel{Version: f.wantStatus(key(name), operation.StatusQueued).Version})
			wantSame(t, name, operation.CodeOf(err), c.want)
		}
	})
}

func TestEveryMethodOfAHandleSaysUnresolvedWhenTheStoreFails(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f, store := f.tapped(noWriteRetry)
		charge := f.register(chargeKind{})
		store.onEvery(operation.StatusQueued, loseAcknowledgement)
		appSubmit(t, charge, key("k"), operation.ErrUnresolved)
		f.wantStatus(key("k"), operation.StatusQueued)
		_, err := charge.SubmitMany(t.Context(), appSubmissions("shop", 2))
		wantErr(t, err, operation.ErrUnresolved)

		store.onGet(func() error { return errWireCut })
		for _, method := range []func(context.Context, operation.Key) (engine.Result[receipt], error){charge.Get, charge.Check, charge.Cancel} {
			_, err := method(t.Context(), key("k"))
			wantErr(t, err, operation.ErrUnresolved)
			wantErr(t, err, errWireCut)
		}
	})
}

func TestWaitOutlastsAFailedFirstRead(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f, store := f.tapped(engine.Config{})
		charge := f.register(chargeKind{})
		f.wantDo(charge, "k", nil)
		store.onGet(func() error { store.heal(); return errWireCut })
		_, err := charge.Wait(t.Context(), key("k"))
		wantErr(t, err, nil)
	})
}

func TestAStoreThatPanicsFailsItsBatchAndTheNextOneRuns(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f, store := f.tapped(engine.Config{})
		charge := f.register(chargeKind{})
		f.leaveUnknown(charge, "k", enginetest.LoseAnswer)
		struck := store.onFirst(operation.StatusCommitted, func(func() error) error { panic("in a write") })
		f.reconcileAfter(pastDeadline)
		wantSame(t, "panicked", struck.Load(), true)
		f.wantStatus(key("k"), operation.StatusCommitted)

		store.onGet(func() error { store.heal(); panic("in a read") })
		_, err := charge.Get(t.Context(), key("k"))
		wantErr(t, err, operation.ErrUnresolved)
		f.wantDo(charge, "k", nil)
	})
}

func TestAHookThatFindsNoConnectionStaysPendingAndIsNoFailure(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		hold, connections := holdHere(t), 1
		if a.postgres {
			connections = 8
		}
		slow := a.register(chargeKind{Name: "slow", Timeout: time.Hour, OnSettled: a.hook(func(context.Context, appTx, appSettled) error {
			hold.stop()
			return nil
		})})
		charge := a.register(chargeKind{Timeout: 5 * time.Second, OnSettled: a.hook(appNoteStatus)})
		_, err := slow.SubmitMany(t.Context(), appSubmissions("slow", connections))
		wantErr(t, err, nil)
		entries := appOweHooks(a.fixture, charge, 1)
		dispatchWithoutHooks(a.fixture, "slow")
		done := make(chan error)
		go func() { done <- a.Engine.Reconciliation().RunHooks(t.Context(), "slow", func(int, bool) {}) }()
		hold.await(connections)

		res, err := charge.Wait(t.Context(), key("k0"))
		wantErr(t, err, nil)
		wantSame(t, "hooked", res.Hooked, false)
		hold.release()
		wantErr(t, <-done, nil)
		wantSame(t, "failures", a.wantStatus(key("k0"), operation.StatusCommitted).Notes.HookFailures, 0)
		a.Reconcile()
		a.wantEntries(entries...)
	})
}

func dispatchWithoutHooks(f *fixture, kind string) {
	bare := f.another()
	bare.register(chargeKind{Name: kind})
	bare.Drain()
}

// countedLists counts the records that searches return.
type countedLists struct {
	engine.Store
	records atomic.Int64
}

func (s *countedLists) List(ctx context.Context, filter engine.Filter) ([]*operation.Record, time.Time, error) {
	records, now, err := s.Store.List(ctx, filter)
	s.records.Add(int64(len(records)))
	return records, now, err
}

func TestABacklogOfAnotherProcesssHooksIsNotReadOnEveryPass(t *testing.T) {
	t.Parallel()
	const backlog = 300
	f := newFixture(t, enginetest.Config{})
	hook := engine.AtLeastOnce(func(_ context.Context, s appSettled) error { return fmt.Errorf("it ran for %s", s.Record.ID) })
	appOweHooks(f, f.register(chargeKind{OnSettled: hook}), backlog)

	store := &countedLists{Store: f.Store}
	reviewer, err := engine.New(store, engine.Config{})
	wantErr(t, err, nil)
	_, err = engine.Register(reviewer, chargeKind{Name: "charge", Provider: f.provider, Retention: time.Hour, OnReview: hook})
	wantErr(t, err, nil)
	for range 10 {
		wantErr(t, reviewer.Reconciliation().RunHooks(t.Context(), "charge", func(int, bool) { t.Error("a record was leased") }), nil)
	}
	if read := store.records.Load(); read >= 2*backlog {
		t.Errorf("ten passes read %d records of a backlog of %d", read, backlog)
	}
}
