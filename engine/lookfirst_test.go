package engine_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// restore puts back a key's record as it was, or with none deletes it.
func (f *fixture) restore(k operation.Key, backup *operation.Record) {
	f.t.Helper()
	stored, err := f.Engine.Get(f.t.Context(), f.Engine.ID(k))
	wantErr(f.t, err, nil)
	made, _, err := f.Store.Write(f.t.Context(), []engine.Write{{Old: stored, New: backup}})
	wantErr(f.t, err, nil)
	wantSame(f.t, "restored", made[0], true)
}

func (f *fixture) recover() {
	f.t.Helper()
	_, err := f.Engine.Recover(f.t.Context(), 0)
	wantErr(f.t, err, nil)
}

func TestInRecoveryAForgottenKeyIsNotPaidAgainAndANewOneIs(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		f.provider.Script(enginetest.Refuse)
		appPay(t, charge, key("k"), operation.ErrNoEffect)
		first := appPay(t, charge, key("k"), nil)
		wantSame(t, "lookups outside a recovery", f.provider.Lookups(), 0)
		f.restore(key("k"), nil)
		f.Advance(12 * time.Hour) // The next generation.
		f.recover()

		f.provider.FailLookups(errApp)
		appPay(t, charge, key("k"), operation.ErrUnresolved)
		appPay(t, charge, key("new"), operation.ErrUnresolved)
		f.provider.FailLookups(nil)
		again := appPay(t, charge, key("k"), nil)
		wantSame(t, "reference", again.Record.Reference(), first.Record.Reference())
		wantSame(t, "replayed", again.Replayed, true)
		f.wantLedger(2, 1)
		appPay(t, charge, key("new"), nil)
		f.wantLedger(3, 2)
	})
}

func TestOldQueuedWorkIsLookedUpBeforeItIsSentOrCancelled(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		for _, name := range []string{"sent", "cancelled"} {
			appSubmit(t, charge, key(name), nil)
			backup := f.wantStatus(key(name), operation.StatusQueued)
			f.Drain()
			f.restore(key(name), backup)
			f.Advance(time.Second)
			next := f.another()
			if restarted := next.register(chargeKind{}); name == "cancelled" {
				appCancel(t, restarted, key(name), operation.ErrCommitted)
			}
			next.Drain()
			f.wantStatus(key(name), operation.StatusCommitted)
		}
		f.wantLedger(2, 2)
	})
}

func TestInRecoveryACancelOfAnUnseenKeyAsksTheProvider(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		appPay(t, charge, key("paid"), nil)
		f.restore(key("paid"), nil)
		f.recover()

		f.provider.FailLookups(errApp)
		appCancel(t, charge, key("paid"), operation.ErrUnresolved)
		appCancel(t, charge, key("unpaid"), operation.ErrUnresolved)
		f.provider.FailLookups(nil)
		appCancel(t, charge, key("paid"), operation.ErrCommitted)
		f.Advance(time.Minute)
		f.Drain()
		appPay(t, charge, key("unpaid"), operation.ErrCancelled)
		f.wantLedger(1, 1)
	})
}

// revealingStore starts a recovery during a write, as a store does that finds its
// database restored.
type revealingStore struct {
	engine.Store
	reveal func()
}

func (s revealingStore) Write(ctx context.Context, writes []engine.Write) ([]bool, time.Time, error) {
	defer s.reveal()
	return s.Store.Write(ctx, writes)
}

func TestAClaimThatRevealsARestoreIsNotSent(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		appPay(t, f.register(chargeKind{}), key("k"), nil)
		f.restore(key("k"), nil)
		other := appOnStore(f, revealingStore{f.Store, func() {
			if !f.Engine.Recovery().Active {
				f.recover()
			}
		}})
		appPay(t, other.register(chargeKind{}), key("k"), nil)
		f.wantLedger(1, 1)
	})
}

func TestARestoredNoEffectIsNotBelievedWhileTheBreakerIsOpen(t *testing.T) {
	t.Parallel()
	f := newFixture(t, enginetest.Config{})
	charge := f.register(chargeKind{Breaker: engine.Breaker{Failures: 2, Cooldown: time.Hour}})
	f.provider.Script(enginetest.Refuse)
	backup := appPay(t, charge, key("k"), operation.ErrNoEffect).Record
	appPay(t, charge, key("k"), nil)
	for _, name := range []string{"a", "b"} {
		f.provider.Script(enginetest.Refuse)
		appPay(t, charge, key(name), operation.ErrNoEffect)
	}
	f.restore(key("k"), backup)
	f.recover()

	f.provider.FailLookups(errApp)
	_, err := charge.Do(t.Context(), key("k"), payment{Amount: 500})
	wantErr(t, err, operation.ErrUnresolved)
	wantSame(t, "it is said to have had no effect", errors.Is(err, operation.ErrNoEffect), false)
	f.provider.FailLookups(nil)
	appPay(t, charge, key("k"), nil)
	f.wantLedger(4, 1)
}
