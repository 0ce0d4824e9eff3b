package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/sendonce"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testkit"
	"github.com/sekali-go/sekali/operation"
)

func TestAnotherScopeDoesNotWaitBehindABacklog(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		const backlog = 600 // Two minutes at the limit.
		charge := f.register(chargeKind{Limit: engine.Limit{PerSecond: 5}})
		appSubmitMany(t, charge, "bulk", backlog)
		stop := appDispatch(f)
		defer stop()
		appSubmitMany(t, charge, "quiet", 2)
		awaitCommitted(t, charge, "quiet", 2)
		appPay(t, charge, operation.Key{Scope: "quiet", Name: "direct"}, nil)
		appPay(t, charge, operation.Key{Scope: "bulk", Name: "checkout"}, nil)
		if calls := len(f.provider.Ledger()); calls > backlog/2 {
			t.Errorf("they came after %d calls", calls)
		}
	})
}

func TestAScopeWhoseCallsHangLeavesTheDispatcherRoom(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		var hanging atomic.Int64
		f.provider.OnCall = func(_ context.Context, attempt engine.Attempt[payment]) {
			if attempt.Key.Scope == "hung" {
				hanging.Add(1)
				<-t.Context().Done()
			}
		}
		charge := f.register(chargeKind{Timeout: time.Hour})
		appSubmitMany(t, charge, "hung", 400)
		appDispatch(f)
		awaitCount(t, &hanging, 256)
		appSubmitMany(t, charge, "quiet", 3)
		awaitCommitted(t, charge, "quiet", 3)
		wantSame(t, "calls that hang", hanging.Load(), 256)
	})
}

func awaitCount(t *testing.T, count *atomic.Int64, want int64) {
	t.Helper()
	testkit.Until(t, fmt.Sprint("the count is ", want), func() bool { return count.Load() >= want })
}

func TestKindsOfAGroupShareOneLimitAndOneBreaker(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		limited := chargeKind{Name: "pay", LimitGroup: "limited", Limit: engine.Limit{PerSecond: appHourly}}
		appPay(t, f.register(limited), key("1"), nil)
		limited.Name = "says the same"
		appPay(t, f.register(limited), key("2"), operation.ErrUnavailable)
		appPay(t, f.register(chargeKind{Name: "refund", LimitGroup: "limited"}), key("3"), operation.ErrUnavailable)

		f.provider.Script(enginetest.Refuse)
		fragile := engine.Breaker{Failures: 1, Cooldown: time.Hour}
		appPay(t, f.register(chargeKind{Name: "payout", LimitGroup: "broken", Breaker: fragile}), key("4"), operation.ErrNoEffect)
		appPay(t, f.register(chargeKind{Name: "transfer", LimitGroup: "broken"}), key("5"), operation.ErrUnavailable)
		appPay(t, f.register(chargeKind{Name: "apart", Breaker: fragile}), key("6"), nil)
		f.wantLedger(3, 2)

		for _, other := range []chargeKind{{Limit: engine.Limit{InFlight: 1}}, {Breaker: fragile}} {
			other.Name, other.Provider, other.Retention, other.LimitGroup = "other", f.provider, time.Hour, "limited"
			if _, err := engine.Register(f.Engine, other); err == nil || !strings.Contains(err.Error(), `LimitGroup "limited"`) {
				t.Errorf("a kind that contradicts its group: %v", err)
			}
		}
	})
}

// refusing answers every call of the scope "noisy" with an HTTP status that it does not know.
type refusing struct {
	engine.Provider[payment, receipt]
	status int
}

func (p refusing) Call(ctx context.Context, attempt engine.Attempt[payment]) (engine.Outcome[receipt], error) {
	if attempt.Key.Scope == "noisy" {
		return engine.Outcome[receipt]{HTTPStatus: p.status}, nil
	}
	return p.Provider.Call(ctx, attempt)
}

func TestOneScopesRefusedCallsOpenNoBreakerForAnother(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		for status, calls := range map[int]int{http.StatusBadRequest: 20, http.StatusTooManyRequests: 2} {
			name := fmt.Sprint(status)
			charge := f.register(chargeKind{Name: name, Provider: refusing{f.provider, status}, Breaker: engine.Breaker{Failures: 2, Cooldown: time.Hour}})
			for i := range calls {
				appPay(t, charge, operation.Key{Scope: "noisy", Name: fmt.Sprint(name, i)}, operation.ErrUnresolved)
			}
			appPay(t, charge, key(name), nil)
		}
	})
}

// mebibyte is about the largest payload.
var mebibyte = json.RawMessage(`"` + strings.Repeat("x", 1<<20-2) + `"`)

type rawKind = engine.Kind[json.RawMessage, json.RawMessage]

// countedLeases counts the bytes of the largest lease.
type countedLeases struct {
	engine.Store
	largest *atomic.Int64
}

func (s countedLeases) Lease(ctx context.Context, lease engine.Lease) ([]*operation.Record, time.Time, error) {
	records, now, err := s.Store.Lease(ctx, lease)
	s.largest.Store(max(s.largest.Load(), int64(len(records)*len(mebibyte))))
	return records, now, err
}

func TestLargeQueuedRequestsRunAFewAtATime(t *testing.T) {
	t.Parallel()
	const backlog, atOnce = 32, 27
	var calling, largest atomic.Int64
	f := newFixture(t, enginetest.Config{})
	f = appOnStore(f, countedLeases{f.Store, &largest})
	held, release := context.WithCancel(t.Context())
	defer release()
	provider := &enginetest.Provider[json.RawMessage, json.RawMessage]{OnCall: func(_ context.Context, a engine.Attempt[json.RawMessage]) {
		if a.Key.Scope == "shop" {
			calling.Add(1)
			<-held.Done()
		}
	}}
	upload, err := engine.Register(f.Engine, rawKind{Name: "upload", Provider: provider, Retention: time.Hour, Timeout: time.Hour})
	wantErr(t, err, nil)
	for i := range backlog {
		_, err := upload.Submit(t.Context(), key(fmt.Sprint(i)), mebibyte)
		wantErr(t, err, nil)
	}
	appDispatch(f)
	awaitCount(t, &calling, atOnce)
	other := operation.Key{Scope: "other", Name: "k"}
	_, err = upload.Submit(t.Context(), other, mebibyte)
	wantErr(t, err, nil)
	_, err = upload.Wait(t.Context(), other)
	wantErr(t, err, nil)
	wantSame(t, "calls at once", calling.Load(), atOnce)
	wantSame(t, "the largest lease", largest.Load(), 4<<20)
	release()
	awaitCount(t, &calling, backlog)
}

// largeAnswers reads an answer of a mebibyte as an HTTP adapter does, and keeps it until held ends.
type largeAnswers struct {
	engine.Provider[payment, receipt]
	asked, read *atomic.Int64
	held        context.Context
}

func (p largeAnswers) Call(ctx context.Context, attempt engine.Attempt[payment]) (engine.Outcome[receipt], error) {
	p.asked.Add(1)
	res := &http.Response{Request: new(http.Request).WithContext(ctx), ContentLength: -1, Body: io.NopCloser(strings.NewReader(string(mebibyte)))}
	if _, err := sendonce.ReadBody(res, 1<<20); err != nil {
		return engine.Outcome[receipt]{}, err
	}
	if attempt.Key.Scope == "shop" {
		p.read.Add(1)
		<-p.held.Done()
	}
	return p.Provider.Call(ctx, attempt)
}

func TestLargeAnswersAreReadAFewAtATime(t *testing.T) {
	t.Parallel()
	const callers, atOnce = 40, 13
	var asked, read atomic.Int64
	held, release := context.WithCancel(t.Context())
	defer release()
	f := newFixture(t, enginetest.Config{})
	charge := f.register(chargeKind{Provider: largeAnswers{f.provider, &asked, &read, held}, Timeout: time.Hour})
	var paying sync.WaitGroup
	for i := range callers {
		paying.Go(func() {
			if err := <-appPayLater(t, charge, key(fmt.Sprint(i))); err != nil {
				t.Error(err)
			}
		})
	}
	awaitCount(t, &asked, callers)
	awaitCount(t, &read, atOnce)
	appPay(t, charge, operation.Key{Scope: "other", Name: "k"}, nil)
	wantSame(t, "answers in memory", read.Load(), atOnce)
	release()
	paying.Wait()
	f.wantLedger(callers+1, callers+1)
}

// fullDisk is a store that reads, and writes only while it is not full.
type fullDisk struct {
	engine.Store
	full   *atomic.Bool
	writes *atomic.Int64
}

func (s fullDisk) Write(ctx context.Context, writes []engine.Write) ([]bool, time.Time, error) {
	if s.writes.Add(1); s.full.Load() {
		return nil, time.Time{}, errors.Join(engine.ErrNotWritten, errApp)
	}
	return s.Store.Write(ctx, writes)
}

func TestHealthFailsWhileWritesFailAndRecoversWithNoTraffic(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		disk := fullDisk{f.Store, new(atomic.Bool), new(atomic.Int64)}
		f = appOnStore(f, disk)
		charge := f.register(chargeKind{})
		wantErr(t, f.Engine.Health(t.Context()), nil)
		wantSame(t, "writes", disk.writes.Load(), 0)

		disk.full.Store(true)
		appPay(t, charge, key("k"), errApp)
		for range 2 {
			wantErr(t, f.Engine.Health(t.Context()), errApp)
		}
		disk.full.Store(false)
		wantErr(t, f.Engine.Health(t.Context()), nil)
		writes := disk.writes.Load()
		wantErr(t, f.Engine.Health(t.Context()), nil)
		wantSame(t, "writes", disk.writes.Load(), writes)
		left, err := f.Store.Purge(t.Context(), 10)
		wantErr(t, err, nil)
		wantSame(t, "records left by the checks", left, 0)
	})
}
