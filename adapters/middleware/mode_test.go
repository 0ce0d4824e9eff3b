package middleware_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/middleware"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func TestWaitingDuplicatesAllGetTheOneAnswer(t *testing.T) {
	eachMode(t, func(t *testing.T, f *fixture) {
		g := newBarrier()
		f.serve(middleware.Config{Wait: time.Minute}, func(w http.ResponseWriter, r *http.Request) { g.pass(t); f.echo(w, r) })
		first := f.start()
		<-g.reached
		var duplicates []<-chan answer
		for range 20 {
			duplicates = append(duplicates, f.start())
		}
		close(g.opened)
		want := (<-first).wantFirst(201)
		for _, duplicate := range duplicates {
			(<-duplicate).wantReplayOf(want)
		}
		f.wantRuns(1)
	})
}

func TestADuplicateInFlightGets409(t *testing.T) {
	eachMode(t, func(t *testing.T, f *fixture) {
		g := newBarrier()
		var inTx atomic.Bool
		f.serve(middleware.Config{Wait: 20 * time.Millisecond}, func(w http.ResponseWriter, r *http.Request) {
			inTx.Store(hasTx(r))
			g.pass(t)
			f.echo(w, r)
		})
		first := f.start()
		<-g.reached
		// SQLite has one writer, so there a duplicate waits for the transaction.
		if _, onSQLite := f.Store.(*sqlite.Store); !onSQLite || !inTx.Load() {
			f.post("k", "{}").wantProblem(409, "in-progress", true)
		}
		close(g.opened)
		want := (<-first).wantFirst(201)
		f.post("k", "{}").wantReplayOf(want)
		f.wantRuns(1)
	})
}

func hasTx(r *http.Request) (has bool) {
	defer func() { has = recover() == nil }()
	return middleware.Tx[*sql.Tx](r) != nil
}

func TestAClientThatLeavesDoesNotCutTheHandlerOff(t *testing.T) {
	eachMode(t, func(t *testing.T, f *fixture) {
		g, left, served := newBarrier(), make(chan struct{}), make(chan struct{}, 2)
		handler := f.wrap(middleware.Config{})(f.counted(func(w http.ResponseWriter, r *http.Request) {
			g.reached <- struct{}{}
			<-left
			fmt.Fprint(w, r.Context().Err())
		}))
		f.listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if f.runs.Load() == 0 {
				context.AfterFunc(r.Context(), func() { close(left) })
			}
			handler.ServeHTTP(w, r)
			served <- struct{}{}
		}))
		ctx, leave := context.WithCancel(t.Context())
		go f.send(f.request("POST", "/orders", "k", "{}").WithContext(ctx))
		<-g.reached
		leave()
		<-served
		f.post("k", "{}").wantReplayOf(answer{status: 200, body: "<nil>"})
	})
}

func TestNothingRunsWithoutTheStore(t *testing.T) {
	eachMode(t, func(t *testing.T, f *fixture) {
		f.serve(middleware.Config{}, f.echo)
		if err := f.Engine.Close(t.Context()); err != nil {
			t.Fatal(err)
		}
		f.post("k", "{}").wantProblem(503, "unavailable", true)
		f.wantRuns(0)
	})
}

func TestOnceStoresEveryStatusUnlessReleased(t *testing.T) {
	eachStore(t, func(_ *testing.T, f *fixture) {
		f.mode = middleware.Once()
		f.serve(middleware.Config{}, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Release") != "" {
				middleware.Release(r)
			}
			http.Error(w, "broken", http.StatusInternalServerError)
		})
		for range 12 { // More than would open a breaker.
			f.post("k", "{}", "Release", "yes").wantFirst(500)
		}
		first := f.post("k", "{}").wantFirst(500)
		f.post("k", "{}").wantReplayOf(first)
		f.wantRuns(13)
	})
}

func TestOnceNeverRunsAgainAfterAPanicUntilAnOperatorSaysSo(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f.mode = middleware.Once()
		f.serve(middleware.Config{}, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "half")
			panic("after the effect")
		})
		resolve := func(status operation.Status, result []byte) error {
			record := f.wantRecords(1)[0]
			_, err := f.Engine.Resolve(t.Context(), record.ID, operation.Resolution{
				Version: record.Version, Status: status, Result: result, Reason: "read the logs",
			})
			return err
		}
		f.post("k", "{}").wantProblem(500, "outcome-unknown", true)
		if record := f.wantRecords(1)[0]; record.Review != operation.Overdue {
			t.Fatalf("review = %q", record.Review)
		}
		f.Advance(1000 * time.Hour)
		f.Drain()
		f.post("k", "{}").wantProblem(500, "outcome-unknown", true)
		f.wantRuns(1)

		if err := resolve(operation.StatusNoEffect, nil); err != nil {
			t.Fatal(err)
		}
		f.post("k", "{}").wantProblem(500, "outcome-unknown", true)
		f.wantRuns(2)

		f.Advance(time.Minute)
		if err := resolve(operation.StatusCommitted, []byte(`{"id":7}`)); !errors.Is(err, operation.ErrInvalid) {
			t.Fatalf("a result that is no response gave %v", err)
		}
		if err := resolve(operation.StatusCommitted, []byte(`{"status":201,"body":"made"}`)); err != nil {
			t.Fatal(err)
		}
		f.post("k", "{}").wantReplayOf(answer{status: 201, body: "made"})
	})
}

func TestOnceStoresALateAnswerAndClearsTheFlag(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		g := newBarrier()
		f.mode = middleware.Once()
		f.serve(middleware.Config{}, func(w http.ResponseWriter, r *http.Request) { g.pass(t); f.echo(w, r) })
		late := f.start()
		<-g.reached
		f.Advance(time.Minute)
		f.post("k", "{}").wantProblem(500, "outcome-unknown", true)
		if record := f.wantRecords(1)[0]; record.Review != operation.Overdue {
			t.Fatalf("review = %q", record.Review)
		}
		close(g.opened)
		first := (<-late).wantFirst(201)
		f.post("k", "{}").wantReplayOf(first)
		if record := f.wantRecords(1)[0]; record.Review != "" {
			t.Fatalf("review = %q", record.Review)
		}
		f.wantRuns(1)
	})
}

func TestInTxCommitsTheOrderWithItsAnswerOrNeither(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f.mode = f.inTx()
		f.serve(middleware.Config{}, func(w http.ResponseWriter, r *http.Request) {
			tx := middleware.Tx[*sql.Tx](r)
			if _, err := tx.ExecContext(r.Context(), "INSERT INTO orders VALUES ('one')"); err != nil {
				t.Error(err)
			}
			switch r.Header.Get("End") {
			case "refuse":
				w.WriteHeader(http.StatusConflict)
			case "panic":
				panic("halfway")
			case "lose the transaction":
				_ = tx.Rollback()
				f.echo(w, r)
			default:
				f.echo(w, r)
			}
		})
		wantOrders := func(want int) {
			t.Helper()
			var got int
			if err := f.db.QueryRowContext(t.Context(), "SELECT count(*) FROM orders").Scan(&got); err != nil || got != want {
				t.Fatalf("%d orders, want %d: %v", got, want, err)
			}
			f.wantRecords(want)
		}
		f.post("k", "1", "End", "refuse").wantFirst(409)
		f.post("k", "2", "End", "panic").wantProblem(500, "interrupted", true)
		f.post("k", "3", "End", "lose the transaction").wantProblem(503, "unavailable", true)
		wantOrders(0)
		first := f.post("k", "4").wantFirst(201)
		f.post("k", "4").wantReplayOf(first)
		wantOrders(1)
	})
}

func (f *fixture) charges(retention time.Duration, provider *enginetest.Provider[int, int]) (*engine.Handle[int, int], *enginetest.Provider[int, int]) {
	f.t.Helper()
	charge, err := engine.Register(f.Engine, engine.Kind[int, int]{Name: "charge", Provider: provider, Retention: retention})
	if err != nil {
		f.t.Fatal(err)
	}
	return charge, provider
}

// twoSteps charges twice, and runs between in between. It answers 202 if a step fails.
func twoSteps(charge *engine.Handle[int, int], between func(*http.Request) int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, err := charge.Do(r.Context(), middleware.Key(r).Child("deposit"), 100)
		if status := between(r); status != 0 {
			w.WriteHeader(status)
			return
		}
		if err == nil {
			_, err = charge.Do(r.Context(), middleware.Key(r).Child("balance"), 900)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusAccepted)
		}
	}
}

func wantCharges(t *testing.T, provider *enginetest.Provider[int, int], calls, effects int) {
	t.Helper()
	if len(provider.Ledger()) != calls || provider.Effects() != effects {
		t.Fatalf("the provider saw %d calls and %d effects, want %d and %d", len(provider.Ledger()), provider.Effects(), calls, effects)
	}
}

func TestResumableRunsAgainAfterA5xxOrAPanicAndItsStepsReplay(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f.mode = middleware.Resumable()
		charge, provider := f.charges(operation.Forever, new(enginetest.Provider[int, int]))
		f.serve(middleware.Config{}, twoSteps(charge, func(*http.Request) int {
			switch f.runs.Load() {
			case 1:
				return http.StatusBadGateway
			case 2:
				panic("between the steps")
			}
			return 0
		}))
		f.post("k", "{}").wantFirst(502)
		f.post("k", "[]").wantProblem(422, "mismatch", false)
		f.post("k", "{}").wantProblem(500, "interrupted", true)
		first := f.post("k", "{}").wantFirst(200)
		f.post("k", "{}").wantReplayOf(first)
		f.wantRuns(3)
		wantCharges(t, provider, 2, 2)
	})
}

func TestResumableStoresNoAnswerWhileAStepIsOpen(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f.mode = middleware.Resumable()
		charge, provider := f.charges(operation.Forever, new(enginetest.Provider[int, int]))
		f.serve(middleware.Config{}, twoSteps(charge, func(*http.Request) int { return 0 }))

		provider.Script(enginetest.Refuse, enginetest.LoseAnswer, enginetest.Decline)
		provider.FailLookups(errors.New("down"))
		for range 3 { // No effect, unknown, and unknown still.
			f.post("k", "{}").wantFirst(202)
		}
		provider.FailLookups(nil)
		f.Advance(time.Minute)
		declined := f.post("k", "{}").wantFirst(202)
		f.post("k", "{}").wantReplayOf(declined)
		wantCharges(t, provider, 3, 1)
	})
}

func TestResumableIsTakenOverFromAProcessThatStalls(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		g, other := newBarrier(), f.another()
		f.mode, other.mode = middleware.Resumable(), middleware.Resumable()
		charge, provider := f.charges(operation.Forever, new(enginetest.Provider[int, int]))
		otherCharge, _ := other.charges(operation.Forever, provider)
		f.serve(middleware.Config{}, twoSteps(charge, func(*http.Request) int { g.pass(t); return 0 }))
		other.serve(middleware.Config{}, twoSteps(otherCharge, func(*http.Request) int { return 0 }))

		stalled := f.start()
		<-g.reached
		other.post("k", "{}").wantProblem(409, "in-progress", true)
		f.Advance(time.Minute)
		other.post("k", "{}").wantFirst(200)
		close(g.opened)
		(<-stalled).wantFirst(200)
		wantCharges(t, provider, 2, 2)
		for _, record := range f.wantRecords(3) {
			if record.Status != operation.StatusCommitted || record.Review != "" {
				t.Errorf("%s is %s, flagged %q", record.Kind, record.Status, record.Review)
			}
		}
	})
}

func TestResumableRefusesAStepThatWouldExpire(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f.mode = middleware.Resumable()
		charge, provider := f.charges(time.Hour, new(enginetest.Provider[int, int]))
		f.serve(middleware.Config{}, twoSteps(charge, func(*http.Request) int { return 0 }))
		// The mistake is the program's, so its answer is not kept for the client.
		for range 2 {
			if got := f.post("k", "{}").wantFirst(202); !strings.Contains(got.body, "Forever") {
				t.Fatalf("the step's error is %q", got.body)
			}
		}
		wantCharges(t, provider, 0, 0)
	})
}
