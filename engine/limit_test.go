package engine_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// appHourly allows one call, and no second within any test.
const appHourly = 1.0 / 3600

// appLongLeases is a store whose leases outlast the test, so that work which is
// left to wait one out never happens.
type appLongLeases struct{ engine.Store }

func (s appLongLeases) Lease(ctx context.Context, lease engine.Lease) ([]*operation.Record, time.Time, error) {
	lease.For = time.Hour
	return s.Store.Lease(ctx, lease)
}

func TestCallOverTheLimitIsRefusedWithNothingStored(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		calls := holdCallsTo(f)
		charge := f.register(chargeKind{Limit: engine.Limit{InFlight: 1}})
		first := appPayLater(t, charge, key("first"))
		calls.await(1)
		appPay(t, charge, key("second"), operation.ErrUnavailable)
		appWantAbsent(f, key("second"))
		appPay(t, charge, key("first"), operation.ErrInProgress)
		calls.release()
		wantErr(t, <-first, nil)
		appPay(t, charge, key("second"), nil)
		f.wantLedger(2, 2)
	})
}

func TestReplaysNeitherUseNorMeetTheLimit(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		appPay(t, f.another().register(chargeKind{}), key("paid"), nil)
		charge := f.register(chargeKind{Limit: engine.Limit{PerSecond: appHourly}})
		appPay(t, charge, key("paid"), nil)
		appSubmit(t, charge, key("queued"), nil)
		appPay(t, charge, key("first"), nil)
		appPay(t, charge, key("second"), operation.ErrUnavailable)
		appPay(t, charge, key("paid"), nil)
		appPay(t, charge, key("queued"), operation.ErrUnresolved)
		f.wantLedger(2, 2)
	})
}

func TestEachScopeHasItsOwnLimitAndBreaker(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		for _, kind := range []chargeKind{
			{Name: "limited", Limit: engine.Limit{PerSecond: appHourly, PerScope: true}},
			{Name: "broken", Breaker: engine.Breaker{Failures: 1, Cooldown: time.Hour, PerScope: true}},
		} {
			charge := f.register(kind)
			f.provider.Script(enginetest.Refuse)
			appPay(t, charge, key(kind.Name+"1"), operation.ErrNoEffect)
			appPay(t, charge, key(kind.Name+"2"), operation.ErrUnavailable)
			appPay(t, charge, operation.Key{Scope: "other", Name: kind.Name}, nil)
		}
		f.wantLedger(4, 2)
	})
}

func TestBacklogRunsAtItsLimitWithoutWaitingOutLeases(t *testing.T) {
	for _, perScope := range []bool{false, true} {
		t.Run(fmt.Sprint("PerScope=", perScope), func(t *testing.T) {
			eachStore(t, func(t *testing.T, f *fixture) {
				const backlog, limit = 150, 3
				f = appOnStore(f, appLongLeases{f.Store})
				var inFlight atomic.Int64
				calls := holdHere(t)
				f.provider.OnCall = func(context.Context, engine.Attempt[payment]) {
					if n := inFlight.Add(1); n > limit {
						t.Errorf("%d calls are in flight", n)
					}
					calls.stop()
					inFlight.Add(-1)
				}
				charge := f.register(chargeKind{Limit: engine.Limit{InFlight: limit, PerSecond: 1000, PerScope: perScope}})
				appSubmitMany(t, charge, "shop", backlog)
				appDispatch(f)
				calls.await(limit)
				calls.release()
				awaitCommitted(t, charge, "shop", backlog)
				f.wantLedger(backlog, backlog)
			})
		})
	}
}

func TestBacklogsOfSomeScopesHoldUpNoOther(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		const busyScopes = 6
		charge := f.register(chargeKind{Limit: engine.Limit{PerSecond: appHourly, PerScope: true}})
		for i := range busyScopes {
			appSubmitMany(t, charge, fmt.Sprint("busy", i), 70)
		}
		appSubmitMany(t, charge, "quiet", 1)
		stop := appDispatch(f)
		awaitCommitted(t, charge, "quiet", 1)
		stop()
		f.wantLedger(busyScopes+1, busyScopes+1)
	})
}

func TestScopeWithAnOpenBreakerUsesNoneOfASharedLimit(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{
			Limit:   engine.Limit{PerSecond: 2}, // The failing scope's backlog would take longer than the test waits.
			Breaker: engine.Breaker{Failures: 1, Cooldown: time.Hour, PerScope: true},
		})
		f.provider.Script(enginetest.Refuse)
		appPay(t, charge, key("opens it"), operation.ErrNoEffect)
		appSubmitMany(t, charge, "shop", 200)
		appSubmitMany(t, charge, "healthy", 2)
		appDispatch(f)
		awaitCommitted(t, charge, "healthy", 2)
		f.wantLedger(3, 2)
	})
}

func TestBacklogThatWaitsForItsLimitStaysInTheDatabase(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		const backlog = 700
		// The store's own leases never run out here, so what is still due was never leased.
		first := appOnStore(f, appLongLeases{f.Store})
		charge := first.register(chargeKind{Limit: engine.Limit{PerSecond: appHourly, PerScope: true}})
		appSubmitMany(t, charge, "shop", backlog)
		stop := appDispatch(first)
		for i := range 2 { // The second is seen by a later lease.
			appSubmitMany(t, charge, fmt.Sprint("marker", i), 1)
			awaitCommitted(t, charge, fmt.Sprint("marker", i), 1)
		}
		stop()

		f.register(chargeKind{})
		left, err := f.Engine.DispatchOnce(t.Context())
		if wantErr(t, err, nil); left != backlog-8 {
			t.Errorf("%d records were left to other dispatchers, want all but the first lease", left)
		}
		f.Advance(2 * time.Hour)
		appWantAttempts(f, backlog-1-left)
		f.wantLedger(backlog+2, backlog+2)
	})
}

func TestRecordThatBacksOffWhileInLineIsNotSentEarly(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		calls := holdHere(t)
		var held atomic.Bool
		f.provider.OnCall = func(_ context.Context, attempt engine.Attempt[payment]) {
			if attempt.Key.Scope == "shop" && !held.Swap(true) {
				calls.stop()
			}
		}
		kind := chargeKind{Backoff: engine.Backoff{Min: time.Hour}}
		elsewhere := f.another().register(kind)
		kind.Limit = engine.Limit{InFlight: 1, PerScope: true}
		charge := f.register(kind)
		appSubmitMany(t, charge, "shop", 4)
		appDispatch(f)
		calls.await(1)
		appSubmitMany(t, charge, "marker", 1)
		awaitCommitted(t, charge, "marker", 1)

		f.provider.Script(enginetest.Refuse, enginetest.Refuse, enginetest.Refuse)
		for _, s := range appSubmissions("shop", 4) {
			appPay(t, elsewhere, s.Key, operation.ErrUnresolved)
		}
		appSubmit(t, charge, key("last"), nil)
		calls.release()
		_, err := charge.Wait(t.Context(), key("last"))
		wantErr(t, err, nil)
		f.wantLedger(6, 3)
	})
}
