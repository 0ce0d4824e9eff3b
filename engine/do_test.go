package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testkit"
	"github.com/sekali-go/sekali/operation"
)

func TestSameRequestTwiceHasOneEffect(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		first := f.wantDo(f.register(chargeKind{}), "k", nil)
		second := f.wantDo(f.another().register(chargeKind{}), "k", nil)
		wantSame(t, "first value", first.Value, receipt{Amount: 500, Status: "succeeded"})
		wantSame(t, "second value", second.Value, first.Value)
		wantSame(t, "replayed", [2]bool{first.Replayed, second.Replayed}, [2]bool{false, true})
		wantSame(t, "reference", f.provider.Ledger()[0].Reference, f.wantStatus(key("k"), operation.StatusCommitted).Reference())
		f.wantLedger(1, 1)
	})
}

func TestRecordIsInFlightForOthersBeforeTheCallLeaves(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		other := f.another()
		call := f.stallCalls()
		done := doLater(t.Context(), f.register(chargeKind{}), "k")
		<-call.reached
		record := other.wantStatus(key("k"), operation.StatusInFlight)
		wantSame(t, "due at", record.CheckAt, record.Deadline)
		call.release()
		done.want(t, nil)
	})
}

func TestFiftyDuplicatesOnTwoProcessesMakeOneCall(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		handles := []*chargeHandle{f.register(chargeKind{}), f.another().register(chargeKind{})}
		call := f.stallCalls()
		errs := make(chan error, 50)
		for i := range 50 {
			go func() {
				_, err := handles[i%2].Do(t.Context(), key("k"), pay500)
				errs <- err
			}()
		}
		for range 49 {
			wantErr(t, <-errs, operation.ErrInProgress)
		}
		call.release()
		wantErr(t, <-errs, nil)
		f.wantLedger(1, 1)
	})
}

func TestWaitingDuplicatesGetTheFirstCallersAnswer(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		other, store := f.tapped(engine.Config{})
		charge := other.register(chargeKind{})
		call := f.stallCalls()
		first := doLater(t.Context(), f.register(chargeKind{}), "k")
		<-call.reached

		// A store that fails for a moment must not end a wait.
		var waiting []laterAnswer
		var reads atomic.Int64
		store.onGet(func() error { reads.Add(1); return nil })
		waiting = append(waiting, doLater(t.Context(), charge, "k", engine.WaitIfInProgress()))
		testkit.Until(t, "it has asked twice", func() bool { return reads.Load() >= 2 })
		store.onGet(func() error { reads.Add(1); return engine.ErrNotWritten })
		seen := reads.Load()
		testkit.Until(t, "two reads have failed", func() bool { return reads.Load() >= seen+3 })
		store.heal()
		for range 20 {
			waiting = append(waiting, doLater(t.Context(), charge, "k", engine.WaitIfInProgress()))
		}

		call.release()
		want := first.want(t, nil).Value
		for _, duplicate := range waiting {
			res := duplicate.want(t, nil)
			wantSame(t, "value", res.Value, want)
			wantSame(t, "replayed", res.Replayed, true)
		}
		f.wantLedger(1, 1)
	})
}

func TestWaitingDuplicateEndsWithItsContext(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		other, store := f.tapped(engine.Config{})
		call := f.stallCalls()
		doLater(t.Context(), f.register(chargeKind{}), "k")
		<-call.reached

		ctx, cancel := context.WithCancel(t.Context())
		duplicate := doLater(ctx, other.register(chargeKind{}), "k", engine.WaitIfInProgress())
		testkit.Until(t, "it has asked twice", func() bool { return store.writes.Load() >= 2 })
		cancel()
		duplicate.want(t, context.Canceled)
		duplicate.want(t, operation.ErrInProgress)
		f.wantLedger(1, 1)
	})
}

func TestAnotherPayloadIsAMismatchInEveryState(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		_, err := charge.Submit(t.Context(), key("queued"), pay500)
		wantErr(t, err, nil)
		f.leaveUnknown(charge, "unknown", enginetest.LoseAnswer)
		f.provider.Script(enginetest.Pend, enginetest.Succeed, enginetest.Decline, enginetest.Refuse)
		f.wantDo(charge, "pending", operation.ErrPending)
		f.wantDo(charge, "committed", nil)
		f.wantDo(charge, "declined", operation.ErrDeclined)
		f.wantDo(charge, "no-effect", operation.ErrNoEffect)
		call := f.stallCalls()
		doLater(t.Context(), charge, "in-flight")
		<-call.reached

		for _, name := range []string{"queued", "unknown", "pending", "committed", "declined", "no-effect", "in-flight"} {
			before := f.wantStatus(key(name), operation.Status(name))
			res, err := charge.Do(t.Context(), key(name), payment{Amount: 501})
			wantErr(t, err, operation.ErrMismatch)
			wantSame(t, "retryable", operation.Retryable(err), false)
			wantSame(t, "the other request's answer", res, engine.Result[receipt]{})
			wantSame(t, name+" version", f.wantStatus(key(name), before.Status).Version, before.Version)
		}
		f.wantLedger(6, 3)
	})
}

func TestExpiredKeyIsNewAgainUnderANewReference(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		f.wantDo(charge, "k", nil)
		f.Advance(23 * time.Hour)
		wantSame(t, "replayed", f.wantDo(charge, "k", nil).Replayed, true)

		f.Advance(time.Hour + time.Second) // Expired, and not purged.
		_, err := charge.Get(t.Context(), key("k"))
		wantErr(t, err, operation.ErrNotFound)
		res, err := charge.Do(t.Context(), key("k"), payment{Amount: 9})
		wantErr(t, err, nil)
		wantSame(t, "amount", res.Value.Amount, 9)
		wantSame(t, "attempt", res.Record.Attempt, 1)
		f.wantLedger(2, 2)
		ledger := f.provider.Ledger()
		wantSame(t, "same reference", ledger[0].Reference == ledger[1].Reference, false)
	})
}

func TestNoEffectDoesNotBlockARetry(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		f.provider.Script(enginetest.Refuse)
		f.wantDo(charge, "k", operation.ErrNoEffect)
		res := f.wantDo(charge, "k", nil)
		wantSame(t, "attempt", res.Record.Attempt, 2)
		wantSame(t, "replayed", res.Replayed, false)
		f.wantLedger(2, 1)
		ledger := f.provider.Ledger()
		wantSame(t, "same reference", ledger[0].Reference == ledger[1].Reference, false)
	})
}

func TestConcurrentRetriesAfterNoEffectMakeOneCall(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		handles := []*chargeHandle{f.register(chargeKind{}), f.another().register(chargeKind{})}
		f.provider.Script(enginetest.Refuse)
		f.wantDo(handles[0], "k", operation.ErrNoEffect)
		var retries []laterAnswer
		for i := range 20 {
			retries = append(retries, doLater(t.Context(), handles[i%2], "k", engine.WaitIfInProgress()))
		}
		for _, retry := range retries {
			retry.want(t, nil)
		}
		f.wantLedger(2, 1)
	})
}

func TestResultComesWithPendingAndDeclined(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		f.provider.Script(enginetest.Pend, enginetest.Decline)
		for range 2 {
			wantSame(t, "status", f.wantDo(charge, "p", operation.ErrPending).Value.Status, "pending")
			wantSame(t, "status", f.wantDo(charge, "d", operation.ErrDeclined).Value.Status, "declined")
		}
		f.provider.Finish(key("p"), operation.Succeeded)
		f.Advance(time.Minute)
		wantSame(t, "status", f.wantDo(charge, "p", nil).Value.Status, "succeeded")
		f.wantLedger(2, 1)
	})
}

func TestRetryLooksUpOnlyWhenACheckIsDue(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{Backoff: engine.Backoff{Min: 10 * time.Minute}})
		f.leaveUnknown(charge, "k", enginetest.LoseAnswer)
		f.wantDo(charge, "k", operation.ErrUnresolved)
		wantSame(t, "lookups", f.provider.Lookups(), 1)
		f.Advance(10 * time.Minute)
		f.wantDo(charge, "k", nil)
		wantSame(t, "lookups", f.provider.Lookups(), 2)
		f.wantLedger(1, 1)
	})
}

func TestSecondKeyCannotPayAnExclusiveSubject(t *testing.T) {
	eachStore(t, func(_ *testing.T, f *fixture) {
		charge, order := f.register(chargeKind{Retention: operation.Forever}), engine.Exclusive("order:42")
		f.provider.Script(enginetest.Decline, enginetest.Refuse)
		f.wantDo(charge, "declined", operation.ErrDeclined, order)
		f.wantDo(charge, "refused", operation.ErrNoEffect, order)
		f.leaveUnknown(charge, "lost", enginetest.LoseAnswer, order)
		for range 2 { // While its holder is unknown, and when it is committed.
			f.wantDo(charge, "new", operation.ErrSubjectTaken, order)
			f.wantDo(charge, "refused", operation.ErrSubjectTaken, order)
			f.reconcileAfter(time.Minute)
		}
		f.wantStatus(key("lost"), operation.StatusCommitted)
		f.wantLedger(3, 1)
	})
}

func TestEmptyResultsAreCommittedAndReplayed(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		echo, provider := registerTyped(f, engine.Kind[string, json.RawMessage]{})
		provider.Respond = func(call enginetest.Call[string]) json.RawMessage { return json.RawMessage(call.Request) }
		results := map[string]string{"": "null", `""`: `""`, "0": "0", "false": "false", "null": "null", "{}": "{}"}
		for given, want := range results {
			for range 2 {
				res, err := echo.Do(t.Context(), key("k"+given), given)
				wantErr(t, err, nil)
				wantSame(t, "result", string(res.Value), want)
			}
		}
		wantSame(t, "calls", len(provider.Ledger()), len(results))
	})
}

func TestHostClockDecidesNothing(t *testing.T) {
	for name, skew := range map[string]time.Duration{"ahead": -10 * time.Minute, "behind": 10 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			eachStore(t, func(t *testing.T, f *fixture) {
				f.Advance(skew)
				kind, other := chargeKind{Timeout: time.Minute, Retention: time.Minute}, f.another()
				duplicate := other.register(kind)
				call := f.stallCalls()
				first := doLater(t.Context(), f.register(kind), "k")
				<-call.reached
				other.wantDo(duplicate, "k", operation.ErrInProgress)
				wantSame(t, "checked", other.Reconcile().Checked, 0)

				call.release()
				first.want(t, nil)
				wantSame(t, "purged early", other.Reconcile().Purged, 0)
				other.wantDo(duplicate, "k", nil)
				f.wantLedger(1, 1)
				f.Advance(time.Minute)
				wantSame(t, "purged", other.Reconcile().Purged, 1)
			})
		})
	}
}

// It is not parallel, since it looks at every goroutine of the process.
func TestManyKeysLeaveNoGoroutineOrPermitBehind(t *testing.T) {
	eachStoreInTurn(t, func(t *testing.T, f *fixture) {
		const callers = 512
		keys := int64(10_000) // The race detector slows SQLite down most.
		if f.postgres {
			keys = 40_000
		}
		charge := f.register(chargeKind{Limit: engine.Limit{InFlight: callers}})
		var next atomic.Int64
		var running sync.WaitGroup
		for range callers {
			running.Go(func() {
				for i := next.Add(1); i <= keys; i = next.Add(1) {
					if _, err := charge.Do(t.Context(), key(fmt.Sprint(i)), pay500); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		running.Wait()
		f.wantLedger(int(keys), int(keys))
		stacks := make([]byte, 4<<20)
		testkit.Until(t, "the engine has no goroutine", func() bool {
			return !strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), "sekali/engine.")
		})

		call := f.stallCalls()
		for i := range callers {
			go func() {
				if _, err := charge.Do(context.Background(), key(fmt.Sprint("last-", i)), pay500); errors.Is(err, operation.ErrUnavailable) {
					t.Error(err)
					call.reached <- struct{}{}
				}
			}()
		}
		for range callers {
			<-call.reached
		}
	})
}
