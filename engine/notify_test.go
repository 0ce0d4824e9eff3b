package engine_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// flakyNotifier wants the scope "shop", and fails its first notification.
type flakyNotifier struct{ tries atomic.Int64 }

func (*flakyNotifier) Wants(_, scope string) bool { return scope == "shop" }

func (n *flakyNotifier) Notify(context.Context, *operation.Record) error {
	if n.tries.Add(1) == 1 {
		return errors.New("the listener is down")
	}
	return nil
}

func TestANotificationIsOwedApartFromTheHookAndHoldsUpNoCall(t *testing.T) {
	t.Parallel()
	var (
		notifier flakyNotifier
		hooks    atomic.Int64
	)
	f := newFixture(t, enginetest.Config{Engine: engine.Config{Notifier: &notifier}})
	charge := f.register(chargeKind{OnSettled: engine.AtLeastOnce(func(context.Context, engine.Settled[payment, receipt]) error {
		hooks.Add(1)
		return nil
	})})
	want := func(tries int64, expires bool) {
		t.Helper()
		record := f.wantStatus(key("k"), operation.StatusCommitted)
		if notifier.tries.Load() != tries || hooks.Load() != 2 || record.ExpiresAt.IsZero() == expires {
			t.Fatalf("%d notifications, %d hooks, expiry %v", notifier.tries.Load(), hooks.Load(), record.ExpiresAt)
		}
	}
	for _, k := range []operation.Key{key("k"), {Scope: "other", Name: "k"}} {
		_, err := charge.Do(t.Context(), k, payment{Amount: 5})
		wantErr(t, err, nil)
	}
	want(0, false)
	f.Reconcile()
	want(1, false)
	f.Advance(time.Minute)
	f.Drain()
	want(2, true)
}
