package engine_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

func TestEachStateChangeSurvivesAnUnclearWrite(t *testing.T) {
	faults := map[string]func(write func() error) error{
		"acknowledgement lost": loseAcknowledgement,
		"write lost":           loseWrite,
		"statement sent twice": func(write func() error) error { return errors.Join(write(), write()) },
	}
	changes := []struct {
		to             operation.Status
		prepare, retry bool
		step           enginetest.Step
		want           error
	}{
		{to: operation.StatusPreparing, prepare: true},
		{to: operation.StatusInFlight, prepare: true},
		{to: operation.StatusInFlight},
		{to: operation.StatusInFlight, retry: true},
		{to: operation.StatusCommitted},
		{to: operation.StatusCommitted, step: enginetest.LoseAnswer},
		{to: operation.StatusDeclined, step: enginetest.Decline, want: operation.ErrDeclined},
		{to: operation.StatusPending, step: enginetest.Pend, want: operation.ErrPending},
		{to: operation.StatusNoEffect, step: enginetest.Refuse, want: operation.ErrNoEffect},
		{to: operation.StatusUnknown, step: enginetest.LoseRequest, want: operation.ErrUnresolved},
	}
	eachStore(t, func(t *testing.T, f *fixture) {
		f, store := f.tapped(engine.Config{})
		handles := map[bool]*chargeHandle{
			false: f.register(chargeKind{}),
			true:  f.register(chargeKind{Name: "prepared", Provider: preparingProvider{chargeProvider: f.provider}}),
		}
		for faultName, fault := range faults {
			for _, c := range changes {
				name, attempts := fmt.Sprintf("%s %+v", faultName, c), 1
				t.Log(name)
				calls := len(f.provider.Ledger())
				if c.retry {
					f.provider.Script(enginetest.Refuse)
					f.wantDo(handles[c.prepare], name, operation.ErrNoEffect)
					attempts++
				}
				f.provider.Script(c.step)
				struck := store.onFirst(c.to, fault)
				if c.retry { // Its first write is an insert, which only meets the record.
					store.onFirst(c.to, func(write func() error) error { struck = store.onFirst(c.to, fault); return write() })
				}
				res := f.wantDo(handles[c.prepare], name, c.want)
				wantSame(t, "struck", struck.Load(), true)
				stored := f.wantStatus(key(name), res.Record.Status)
				wantSame(t, "attempts", stored.Attempt, attempts)
				wantSame(t, "review", stored.Review, "")
				wantSame(t, "calls", len(f.provider.Ledger())-calls, attempts)
			}
		}
	})
}

// The row shows on the primary, but no write of it is ever acknowledged.
func TestReadingOnesOwnClaimBackPermitsNoSend(t *testing.T) {
	eachStore(t, func(_ *testing.T, f *fixture) {
		f, store := f.tapped(noWriteRetry)
		charge := f.register(chargeKind{})
		var tries atomic.Int64
		store.onEvery(operation.StatusInFlight, func(write func() error) error {
			if tries.Add(1) == 2 {
				return write() // The second insert meets the first, and writes nothing.
			}
			return loseAcknowledgement(write)
		})
		f.wantDo(charge, "k", operation.ErrNoEffect)
		f.wantStatus(key("k"), operation.StatusNoEffect)
		f.wantLedger(0, 0)

		store.heal()
		f.wantDo(charge, "k", nil)
		f.wantLedger(1, 1)
	})
}

func TestUnclearClaimThatAnotherCallerWonSendsNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		loser, store := f.tapped(engine.Config{})
		write := newStall(t)
		store.onFirst(operation.StatusInFlight, func(func() error) error { write.hold(); return errWireCut })
		lost := doLater(t.Context(), loser.register(chargeKind{}), "k")
		<-write.reached

		call := f.stallCalls()
		won := doLater(t.Context(), f.register(chargeKind{}), "k")
		<-call.reached
		write.release()
		lost.want(t, operation.ErrInProgress)
		call.release()
		won.want(t, nil)
		f.wantLedger(1, 1)
	})
}

func TestStoreThatIsDownSendsNothingAndHoldsNoPermit(t *testing.T) {
	eachStore(t, func(_ *testing.T, f *fixture) {
		f, store := f.tapped(noWriteRetry)
		charge := f.register(chargeKind{Limit: engine.Limit{InFlight: 1}, Breaker: engine.Breaker{Failures: 1, Cooldown: time.Hour}})
		for _, failure := range []error{errWireCut, engine.ErrNotWritten, engine.ErrBadRow} {
			store.onWrite(func([]engine.Write, func() error) error { return failure })
			f.wantDo(charge, "k", failure)
		}
		f.wantLedger(0, 0)
		store.heal()
		f.wantDo(charge, "k", nil)
	})
}

func TestRetryThatCannotReachTheRecordIsUnresolved(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f.leaveUnknown(f.register(chargeKind{}), "k", enginetest.LoseAnswer)
		f, store := f.tapped(noWriteRetry)
		plain := f.register(chargeKind{})
		limited := f.register(chargeKind{Name: "limited", Limit: engine.Limit{InFlight: 1}})

		store.onWrite(func([]engine.Write, func() error) error { return engine.ErrNotWritten })
		store.onGet(func() error { return errWireCut })
		f.wantDo(plain, "k", operation.ErrUnresolved)
		f.wantDo(limited, "k", operation.ErrUnresolved)
		store.heal()

		ended, cancel := context.WithCancel(t.Context())
		cancel()
		doLater(ended, plain, "k").want(t, operation.ErrUnresolved)
		wantErr(t, f.Engine.Close(t.Context()), nil)
		f.wantDo(plain, "k", operation.ErrUnresolved)
		f.wantLedger(1, 1)
	})
}

func TestInsertThatLosesToARowJustPurgedClaimsAgain(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f.wantDo(f.register(chargeKind{}), "k", nil)
		late, store := f.tapped(engine.Config{})
		read := newStall(t)
		store.onGet(func() error { read.hold(); return nil })
		done := doLater(t.Context(), late.register(chargeKind{}), "k")
		<-read.reached

		f.Advance(25 * time.Hour)
		wantSame(t, "purged", f.Reconcile().Purged, 1)
		read.release()
		res := done.want(t, nil)
		wantSame(t, "owner", f.wantStatus(key("k"), operation.StatusCommitted).Owner, res.Record.Owner)
		f.wantLedger(2, 2)
	})
}

func TestInsertThatKeepsLosingToAnUnseenRowIsInProgress(t *testing.T) {
	eachStore(t, func(_ *testing.T, f *fixture) {
		f.wantDo(f.register(chargeKind{}), "k", nil)
		unaware, store := f.tapped(engine.Config{})
		store.Store = rowlessReads{store.Store}
		unaware.wantDo(unaware.register(chargeKind{}), "k", operation.ErrInProgress)
		f.wantLedger(1, 1)
	})
}

// rowlessReads is a store in which no row has become visible yet.
type rowlessReads struct{ engine.Store }

func (s rowlessReads) Get(ctx context.Context, ids []operation.ID) ([]*operation.Record, time.Time, error) {
	_, now, err := s.Store.Get(ctx, ids)
	return make([]*operation.Record, len(ids)), now, err
}

func TestOwnerThatStalledInClaimedNeitherCallsNorSettlesNorReleases(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		kind := chargeKind{Provider: preparingProvider{chargeProvider: f.provider}}
		stalled, store := f.tapped(engine.Config{})
		write := newStall(t)
		store.onFirst(operation.StatusInFlight, write.beforeWrite)
		a := doLater(t.Context(), stalled.register(kind), "k")
		<-write.reached

		f.Advance(pastDeadline)
		b := f.wantDo(f.register(kind), "k", nil)
		write.release()
		wantSame(t, "replayed for the stalled owner", a.want(t, nil).Replayed, true)
		stored := f.wantStatus(key("k"), operation.StatusCommitted)
		wantSame(t, "target", rules.TargetOf(stored), rules.TargetOf(b.Record))
		wantSame(t, "review", stored.Review, "")
		f.wantLedger(1, 1)
	})
}

func TestRetryRunsOnceAfterAProcessDiedInClaimed(t *testing.T) {
	eachStore(t, func(_ *testing.T, f *fixture) {
		kind := chargeKind{Provider: preparingProvider{chargeProvider: f.provider}}
		dying, store := f.tapped(noWriteRetry)
		store.onFirst(operation.StatusPreparing, func(write func() error) error {
			store.onWrite(func([]engine.Write, func() error) error { return errWireCut })
			return write()
		})
		dying.wantDo(dying.register(kind), "k", errWireCut)
		f.wantStatus(key("k"), operation.StatusPreparing)

		charge := f.register(kind)
		f.wantDo(charge, "k", operation.ErrInProgress)
		f.wantLedger(0, 0)
		f.Advance(pastDeadline)
		f.wantDo(charge, "k", nil)
		f.wantDo(charge, "k", nil)
		f.wantLedger(1, 1)
	})
}

func TestClaimAcknowledgedAfterItsDeadlineSendsNothing(t *testing.T) {
	eachStore(t, func(_ *testing.T, f *fixture) {
		f, store := f.tapped(engine.Config{})
		charge := f.register(chargeKind{})
		f.provider.Script(enginetest.Refuse)
		f.wantDo(charge, "k", operation.ErrNoEffect)
		store.onWrite(func(_ []engine.Write, write func() error) error { f.Advance(pastDeadline); return write() })
		f.wantDo(charge, "k", operation.ErrNoEffect)
		f.wantLedger(1, 0)
		store.heal()
		f.wantDo(charge, "k", nil)
		f.wantLedger(2, 1)
	})
}

// It is also what a process leaves that is killed after its request has left.
func TestVerdictThatCannotBeStoredIsUnresolvedUntilALookup(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		dying, store := f.tapped(noWriteRetry)
		store.onEvery(operation.StatusCommitted, loseWrite)
		res := dying.wantDo(dying.register(chargeKind{}), "k", operation.ErrUnresolved)
		wantSame(t, "value", res.Value, receipt{})
		f.wantStatus(key("k"), operation.StatusInFlight)

		charge := f.register(chargeKind{})
		f.wantDo(charge, "k", operation.ErrInProgress)
		f.reconcileAfter(pastDeadline)
		wantSame(t, "replayed", f.wantDo(charge, "k", nil).Replayed, true)
		f.wantLedger(1, 1)
	})
}

func TestVerdictIsWrittenAgainUntilItIsAcknowledged(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f, store := f.tapped(engine.Config{})
		var tries atomic.Int64
		store.onEvery(operation.StatusCommitted, func(write func() error) error {
			if tries.Add(1) <= 5 {
				return errWireCut
			}
			return write()
		})
		f.wantDo(f.register(chargeKind{}), "k", nil)
		f.wantStatus(key("k"), operation.StatusCommitted)
		wantSame(t, "lookups", f.provider.Lookups(), 0)
		f.wantLedger(1, 1)
	})
}

func TestVerdictThatIsNeverAcknowledgedIsNoSuccess(t *testing.T) {
	eachStore(t, func(_ *testing.T, f *fixture) {
		f, store := f.tapped(noWriteRetry)
		store.onEvery(operation.StatusCommitted, loseAcknowledgement)
		f.wantDo(f.register(chargeKind{}), "k", operation.ErrUnresolved)
		f.wantLedger(1, 1)
	})
}

func TestSeededFaultsEndWithRecordsThatAgreeWithTheLedger(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		const seed, keys = 7, 60
		t.Log("seed", seed)
		random := rand.New(rand.NewPCG(seed, 0))
		steps := []enginetest.Step{
			enginetest.Succeed, enginetest.Decline, enginetest.Refuse, enginetest.LoseAnswer, enginetest.LoseRequest, enginetest.Delay,
		}
		for range 4 * keys {
			f.provider.Script(steps[random.IntN(len(steps))])
		}
		var mu sync.Mutex
		kind := chargeKind{Provider: f.provider.WithCancel(), Breaker: engine.Breaker{Failures: 1000}}
		var stores []*tappedStore
		var handles []*chargeHandle
		for range 3 {
			process, store := f.tapped(engine.Config{WriteRetry: 10 * time.Millisecond})
			store.onWrite(func(_ []engine.Write, write func() error) error {
				mu.Lock()
				draw := random.IntN(6)
				mu.Unlock()
				switch draw {
				case 0:
					return errWireCut
				case 1:
					return loseAcknowledgement(write)
				}
				return write()
			})
			stores, handles = append(stores, store), append(handles, process.register(kind))
		}
		f.register(kind)

		var told sync.Map // The keys whose callers were told that they paid.
		for range 3 {
			var running sync.WaitGroup
			for i := range keys * len(handles) {
				running.Go(func() {
					k := key(fmt.Sprint(i % keys))
					if _, err := handles[i/keys].Do(t.Context(), k, pay500); err == nil {
						told.Store(k, nil)
					}
				})
			}
			running.Wait()
			f.reconcileAfter(pastDeadline)
			f.provider.Deliver()
		}
		for _, store := range stores {
			store.heal()
		}
		f.reconcileAfter(10 * time.Minute)

		paid, sent := map[operation.Key]int{}, map[string]bool{}
		for _, call := range f.provider.Ledger() {
			wantSame(t, "sent twice", sent[call.Reference], false)
			sent[call.Reference] = true
			if call.Verdict == operation.Succeeded {
				paid[call.Key]++
			}
		}
		for record, err := range f.Engine.List(t.Context(), engine.Filter{}) {
			wantErr(t, err, nil)
			_, toldPaid := told.Load(record.Key)
			committed := record.Status == operation.StatusCommitted
			if record.Status.Unresolved() || record.Review != "" || paid[record.Key] > 1 || committed != (paid[record.Key] == 1) || toldPaid && !committed {
				t.Errorf("key %s is %s, flagged %q, and was paid %d times: %+v", record.Key.Name, record.Status, record.Review, paid[record.Key], record.Notes.History)
			}
		}
		wantSame(t, "any paid", len(paid) > 0, true)
	})
}
