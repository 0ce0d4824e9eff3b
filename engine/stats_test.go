package engine_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// wantStats checks a kind's stats, with ages in whole hours.
func (f *fixture) wantStats(kind string, want engine.KindStats) {
	f.t.Helper()
	stats, err := f.Engine.Stats(f.t.Context())
	wantErr(f.t, err, nil)
	got, there := stats.Kinds[kind]
	for _, b := range []*engine.Backlog{&got.Unknown, &got.Pending, &got.Queued, &got.OwesHook, &got.Overdue, &got.Conflict} {
		b.Oldest = b.Oldest.Truncate(time.Hour)
	}
	if !there || len(stats.Kinds) != 1 || got != want {
		f.t.Fatalf("stats = %+v, want only %s: %+v", stats.Kinds, kind, want)
	}
}

func backlog(count int, hours time.Duration) engine.Backlog {
	return engine.Backlog{Count: count, Oldest: hours * time.Hour}
}

// holdCall leaves a call in flight until the test ends.
func (f *fixture) holdCall(charge *chargeHandle, name string) {
	reached := make(chan struct{})
	f.provider.OnCall = func(context.Context, engine.Attempt[payment]) { close(reached); <-f.t.Context().Done() }
	doLater(f.t.Context(), charge, name)
	<-reached
}

func TestStatsCountUnfinishedWorkOfAnyKind(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		f.wantStats("charge", engine.KindStats{})
		f.provider.Script(enginetest.Succeed, enginetest.Decline, enginetest.Pend)
		f.wantDo(charge, "paid", nil)
		f.wantDo(charge, "declined", operation.ErrDeclined)
		f.wantDo(charge, "pending", operation.ErrPending)
		f.Advance(time.Hour)
		f.leaveUnknown(charge, "unknown", enginetest.LoseRequest)
		f.Advance(2 * time.Hour)
		_, err := f.Engine.Check(t.Context(), f.Engine.ID(key("unknown")))
		wantErr(t, err, nil)
		_, err = charge.Submit(t.Context(), key("queued"), payment{1})
		wantErr(t, err, nil)
		f.holdCall(charge, "in flight")
		f.wantStats("charge", engine.KindStats{Unknown: backlog(1, 2), Pending: backlog(1, 3), Queued: backlog(1, 0), Overdue: backlog(1, 2)})

		f.Advance(time.Hour)
		want := engine.KindStats{Unknown: backlog(2, 3), Pending: backlog(1, 4), Queued: backlog(1, 1), Overdue: backlog(1, 3)}
		f.another().wantStats("charge", want)
		renamed := f.another()
		renamed.register(chargeKind{Name: "payment", Aliases: []string{"charge"}})
		renamed.wantStats("payment", want)
	})
}

type deafListener struct{}

func (deafListener) Wants(string, string) bool { return true }
func (deafListener) Notify(context.Context, *operation.Record) error {
	return errors.New("nobody is there")
}

func TestASettledOperationsAgeCountsFromItsSettlement(t *testing.T) {
	t.Parallel()
	f := newFixture(t, enginetest.Config{Engine: engine.Config{Notifier: deafListener{}}})
	f.provider.Script(enginetest.Pend)
	f.wantDo(f.register(chargeKind{}), "k", operation.ErrPending)
	id := f.Engine.ID(key("k"))
	for _, verdict := range []operation.Verdict{operation.Succeeded, operation.Declined} {
		f.Advance(5 * time.Hour)
		f.provider.Finish(key("k"), verdict)
		_, err := f.Engine.Check(t.Context(), id)
		wantErr(t, err, nil)
	}
	f.wantStats("charge", engine.KindStats{OwesHook: backlog(1, 5), Conflict: backlog(1, 5)})
}

func TestOutcomesFallInThePeriodOfTheirCreation(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		now := f.find(engine.Filter{}).Now
		start := now.Truncate(time.Hour).Add(time.Hour)
		f.Advance(start.Sub(now) + 40*time.Minute)
		f.wantDo(charge, "too old", nil)
		f.Advance(30 * time.Minute)
		f.provider.Script(enginetest.Succeed, enginetest.Succeed, enginetest.Decline)
		f.wantDo(charge, "a", nil)
		f.wantDo(charge, "b", nil)
		f.wantDo(charge, "c", operation.ErrDeclined)
		f.Advance(2 * time.Hour)
		f.holdCall(charge, "late")
		f.Advance(5 * time.Minute)

		periods, err := f.Engine.Outcomes(t.Context(), time.Hour, 3)
		wantErr(t, err, nil)
		var got string
		for _, p := range periods {
			got += fmt.Sprint(p.Start.Sub(start).Hours(), p.Counts, "; ")
		}
		wantSame(t, "periods", got, "1 map[committed:2 declined:1]; 2 map[]; 3 map[unknown:1]; ")
		for step, count := range map[time.Duration]int{0: 1, 1500 * time.Millisecond: 1, time.Minute: 0, time.Hour: 1001} {
			_, err := f.Engine.Outcomes(t.Context(), step, count)
			wantErr(t, err, operation.ErrInvalid)
		}
	})
}
