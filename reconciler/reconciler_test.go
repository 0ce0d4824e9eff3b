package reconciler_test

import (
	"context"
	"crypto/rand"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/internal/testkit"
	"github.com/sekali-go/sekali/operation"
	"github.com/sekali-go/sekali/reconciler"
)

func TestCallerToldUnknownGetsWhatTheReconcilerSettled(t *testing.T) {
	eachStore(t, func(t *testing.T, p *process) {
		charge := p.register(kind{AbsentAfter: time.Minute})
		p.loseAnswers(charge, 0, 4)
		p.provider.Finish(key(1), operation.Declined)
		p.provider.Finish(key(2), operation.Pending)
		p.provider.Finish(key(3), operation.Absent)
		report := p.once(2*time.Minute, nil)
		if want := (reconciler.Report{Checked: 4, Committed: 1, Declined: 1, Unresolved: 1, NoEffect: 1, Lacking: map[string]int{}}); !reflect.DeepEqual(report, want) {
			t.Fatalf("report = %+v, want %+v", report, want)
		}
		want(t, "value", p.do(charge, 0, nil).Value, 500)
		p.do(charge, 1, operation.ErrDeclined)
		p.do(charge, 2, operation.ErrPending)
		p.wantCalls(4)
		p.do(charge, 3, nil) // Its request never arrived, so the key tries again.
		p.wantCalls(5)
	})
}

func TestOlderFindingDoesNotOverwriteTheCallersCommit(t *testing.T) {
	eachStore(t, func(t *testing.T, p *process) {
		calling, found := make(chan struct{}), make(chan struct{})
		p.provider.OnCall = func(context.Context, attempt) { close(calling); <-found }
		charge := p.register(kind{AbsentAfter: time.Second})
		committed := make(chan engine.Result[int], 1)
		go func() {
			res, _ := charge.Do(t.Context(), key(0), 500)
			committed <- res
		}()
		<-calling

		// Its "not found" would presume no effect, but is written after the commit.
		late := p.another()
		late.register(kind{AbsentAfter: time.Second, Provider: lookups{p.provider, func(context.Context, attempt) (outcome, error) {
			return outcome{Verdict: operation.Absent}, nil
		}}})
		var first engine.Result[int]
		late.store.beforeWrite = func(writes []engine.Write) error {
			if writes[0].New.Status == operation.StatusNoEffect {
				close(found)
				first = <-committed
			}
			return nil
		}
		late.once(time.Minute, nil)
		stored := p.record(0)
		want(t, "status", stored.Status, operation.StatusCommitted)
		want(t, "settled at", stored.SettledAt, first.Record.SettledAt)
		want(t, "review", stored.Review, "")
		want(t, "replay", p.do(charge, 0, nil).Value, 500)
		p.wantCalls(1)
	})
}

func TestOlderRecordsThatStayPendingStarveNoOther(t *testing.T) {
	eachStore(t, func(t *testing.T, p *process) {
		// With this backoff, a pending record is due again as soon as it is checked.
		charge := p.register(kind{Backoff: engine.Backoff{Max: time.Microsecond}})
		for i := range 40 {
			p.provider.Script(enginetest.Pend)
			p.do(charge, i, operation.ErrPending)
		}
		p.loseAnswers(charge, 40, 41)
		report := p.once(time.Minute, nil)
		want(t, "checked and committed", [2]int{report.Checked, report.Committed}, [2]int{41, 1})
		p.wantCalls(41)
	})
}

func TestChecksBackOffFromASecondToAnHour(t *testing.T) {
	eachStore(t, func(t *testing.T, p *process) {
		charge := p.register(kind{})
		p.provider.Script(enginetest.Pend)
		p.do(charge, 0, operation.ErrPending)
		for wait := 2 * time.Second; wait < 8*time.Hour; wait *= 2 {
			want(t, "checked", p.once(wait/2, nil).Checked, 1)
			record := p.record(0)
			backoff, most := record.CheckAt.Sub(record.Notes.History[len(record.Notes.History)-1].At), min(wait, time.Hour)
			if backoff < most*3/4 || backoff > most {
				t.Fatalf("backoff = %s, want %s less up to a quarter", backoff, most)
			}
		}
		want(t, "checked early", p.once(time.Minute, nil).Checked, 0)
		want(t, "flagged after 6 days", p.once(6*24*time.Hour, nil).Flagged, 0)
		want(t, "flagged after 7 days", p.once(24*time.Hour, nil).Flagged, 1)
	})
}

func TestKindThatAProcessLacksIsLeftReportedAndFlagged(t *testing.T) {
	eachStore(t, func(t *testing.T, p *process) {
		p.loseAnswers(p.register(kind{Name: "b"}), 0, 150)
		lacking := p.another()
		lacking.register(kind{Name: "a"})
		report := lacking.once(time.Minute, nil)
		want(t, "checked, flagged and lacking", [3]int{report.Checked, report.Flagged, report.Lacking["b"]}, [3]int{0, 0, 150})
		want(t, "flagged", lacking.once(time.Hour, nil).Flagged, 150)
		want(t, "flagged again", lacking.once(time.Hour, nil).Flagged, 0)
		want(t, "review", p.record(0).Review, operation.Overdue)
		want(t, "unknown", p.count(operation.StatusUnknown), 150)

		want(t, "committed", p.once(0, nil).Committed, 150)
		want(t, "review", p.record(0).Review, "")
		p.wantCalls(150)
	})
}

func TestHookThatAProcessLacksIsFlaggedWhenLate(t *testing.T) {
	nothing := engine.AtLeastOnce(func(context.Context, engine.Settled[int, int]) error { return nil })
	for name, lacking := range map[string]kind{"no hook": {}, "only another hook": {OnReview: nothing}} {
		t.Run(name, func(t *testing.T) {
			eachStore(t, func(t *testing.T, p *process) {
				p.loseAnswers(p.register(kind{OnSettled: nothing}), 0, 1)
				other := p.another()
				other.register(lacking)
				want(t, "committed", other.once(time.Minute, nil).Committed, 1)
				want(t, "review", p.record(0).Review, "")
				other.once(2*time.Hour, nil)
				want(t, "review", p.record(0).Review, operation.Overdue)

				want(t, "hooks", p.once(time.Minute, nil).Hooks, 1)
				want(t, "review", p.record(0).Review, "")
			})
		})
	}
}

func TestStoreThatFailsMidPassIsReportedAndLaterPassesMissNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, p *process) {
		p.loseAnswers(p.register(kind{}), 0, 100)
		var rows atomic.Int64
		p.store.beforeWrite = func(writes []engine.Write) error {
			if rows.Add(int64(len(writes))) > 50 {
				return errDown
			}
			return nil
		}
		first := p.once(time.Minute, errDown).Committed
		want(t, "stored as reported", p.count(operation.StatusCommitted), first)

		p.store.beforeWrite = nil
		p.store.beforeLease = func(engine.Lease) error { return errDown }
		p.once(time.Minute, errDown)
		p.store.beforeLease = nil
		want(t, "committed later", p.once(time.Minute, nil).Committed, 100-first)
		p.wantCalls(100)
	})
}

func TestLosingEveryConnectionMidPassMissesNothing(t *testing.T) {
	t.Parallel()
	db, name := testdb.Postgres(t), "reconciler_"+rand.Text()
	server := db.Source
	db.Source += "&application_name=" + name
	p := newProcess(t, db)
	p.loseAnswers(p.register(kind{}), 0, 100)

	checking, reached, terminated := p.another(), make(chan struct{}), make(chan struct{})
	var seen atomic.Int64
	checking.register(kind{Lookups: engine.Lookups{InFlight: 1}, Provider: p.beforeLookup(func(attempt) {
		if seen.Add(1) == 20 {
			close(reached)
			<-terminated
		}
	})})
	db.Advance(time.Minute)
	r, failed := checking.reconciler(reconciler.Config{}), make(chan error)
	go func() {
		_, err := r.Once(t.Context())
		failed <- err
	}()
	<-reached
	testdb.Exec(t, server, `DO $$ BEGIN ASSERT (SELECT count(pg_terminate_backend(pid))
		FROM pg_stat_activity WHERE application_name = '`+name+`') > 0; END $$`)
	close(terminated)

	err, next := <-failed, p.another()
	if settled := next.count(operation.StatusCommitted); err == nil && settled != 100 {
		t.Fatalf("the pass reported no error, and settled %d of 100", settled)
	}
	testkit.Until(t, "a pass works", func() bool {
		db.Advance(time.Minute)
		_, err := r.Once(t.Context())
		return err == nil
	})
	want(t, "committed", next.count(operation.StatusCommitted), 100)
	p.wantCalls(100)
}

func TestRecordThatCannotBeWrittenStopsNoOther(t *testing.T) {
	for _, failure := range []error{engine.ErrBadRow, engine.ErrLocked} {
		t.Run(failure.Error(), func(t *testing.T) {
			eachStore(t, func(t *testing.T, p *process) {
				p.loseAnswers(p.register(kind{}), 0, 1)
				p.db.Advance(time.Minute)
				p.loseAnswers(p.another().register(kind{}), 1, 20)
				p.store.beforeWrite = func(writes []engine.Write) error {
					if slices.ContainsFunc(writes, func(w engine.Write) bool { return w.Old.Key == key(0) }) {
						return failure
					}
					return nil
				}
				report := p.once(time.Minute, nil)
				want(t, "committed and unresolved", [2]int{report.Committed, report.Unresolved}, [2]int{19, 1})
				want(t, "logged", p.log.Has(failure.Error()), true)

				p.store.beforeWrite = nil
				want(t, "committed", p.once(time.Minute, nil).Committed, 1)
				p.wantCalls(20)
			})
		})
	}
}

func TestLookupThatHangsEndsAtItsDeadlineAndTheOtherNineSettle(t *testing.T) {
	eachStore(t, func(t *testing.T, p *process) {
		p.loseAnswers(p.register(kind{}), 0, 10)
		checking := p.another()
		checking.register(kind{Lookups: engine.Lookups{Timeout: time.Second}, Provider: p.beforeLookup(func(a attempt) {
			if a.Key == key(3) {
				<-t.Context().Done() // It does not even heed its own context.
			}
		})})
		report := checking.once(time.Minute, nil)
		want(t, "committed and unresolved", [2]int{report.Committed, report.Unresolved}, [2]int{9, 1})
		want(t, "committed", p.once(time.Minute, nil).Committed, 1)
		p.wantCalls(10)
	})
}

func TestCancelledPassSaysSoAndStrandsNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, p *process) {
		p.loseAnswers(p.register(kind{}), 0, 20)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		checking := p.another()
		checking.register(kind{Lookups: engine.Lookups{InFlight: 1}, Provider: p.beforeLookup(func(attempt) { cancel() })})
		p.db.Advance(time.Minute)
		_, err := checking.reconciler(reconciler.Config{}).Once(ctx)
		wantErr(t, err, context.Canceled)
		checking.once(time.Minute, nil)
		want(t, "committed", p.count(operation.StatusCommitted), 20)
	})
}

func TestSeveralReconcilersShareTheWork(t *testing.T) {
	eachStore(t, func(t *testing.T, p *process) {
		const records = 200
		p.loseAnswers(p.register(kind{}), 0, records)
		p.db.Advance(time.Minute)
		var reconcilers []*reconciler.Reconciler
		for range 4 {
			other := p.another()
			other.register(kind{})
			reconcilers = append(reconcilers, other.reconciler(reconciler.Config{}))
		}
		before := p.provider.Lookups()
		var committed atomic.Int64
		var running sync.WaitGroup
		for _, r := range reconcilers {
			running.Go(func() {
				report, err := r.Once(t.Context())
				if committed.Add(int64(report.Committed)); err != nil {
					t.Error(err)
				}
			})
		}
		running.Wait()
		want(t, "reported", committed.Load(), records)
		want(t, "lookups", p.provider.Lookups()-before, records)
		want(t, "committed", p.count(operation.StatusCommitted), records)
		p.wantCalls(records)
	})
}

func TestRunLogsAPanicOrAnErrorAndTheNextTickRuns(t *testing.T) {
	eachStore(t, func(t *testing.T, p *process) {
		p.loseAnswers(p.register(kind{}), 0, 1)
		p.db.Advance(time.Minute)
		running := p.another()
		var leases, lookups atomic.Int64
		running.store.beforeLease = func(engine.Lease) error {
			switch leases.Add(1) {
			case 1:
				panic("s3cr3t")
			case 2:
				return errDown
			}
			return nil
		}
		running.register(kind{Backoff: engine.Backoff{Max: time.Millisecond}, Provider: p.beforeLookup(func(attempt) {
			if lookups.Add(1) == 1 {
				panic("s3cr3t")
			}
		})})
		running.run("@every 10ms")
		testkit.Until(t, "it is reported as committed", func() bool { return running.log.Has("committed=1") })
		for _, text := range []string{"panic with a string", errDown.Error(), "lookup panicked with a string"} {
			want(t, "logged "+text, running.log.Has(text), true)
		}
		want(t, "logged the panic's value", running.log.Has("s3cr3t"), false)
		want(t, "status", p.record(0).Status, operation.StatusCommitted)
		p.wantCalls(1)
	})
}

func TestSlowKindNeitherOverlapsItselfNorDelaysOneRegisteredLater(t *testing.T) {
	eachStore(t, func(t *testing.T, p *process) {
		p.loseAnswers(p.register(kind{Name: "slow"}), 0, 1)
		p.loseAnswers(p.register(kind{Name: "quick"}), 1, 2)
		p.db.Advance(time.Minute)
		running, hanging := p.another(), make(chan struct{})
		leases := map[string]*atomic.Int64{"slow": {}, "quick": {}}
		running.store.beforeLease = func(lease engine.Lease) error { leases[lease.Kind].Add(1); return nil }
		running.register(kind{Name: "slow", Lookups: engine.Lookups{Timeout: time.Hour}, Provider: p.beforeLookup(func(attempt) {
			close(hanging)
			<-t.Context().Done()
		})})
		running.run("@every 10ms")
		<-hanging
		running.register(kind{Name: "quick"})
		testkit.Until(t, "several ticks have passed", func() bool { return leases["quick"].Load() > 5 })
		want(t, "status", p.record(1).Status, operation.StatusCommitted)
		want(t, "leases of the slow kind", leases["slow"].Load(), 1)
	})
}

func TestRunWorksAtItsStartAndEndsWhenTheEngineCloses(t *testing.T) {
	eachStore(t, func(t *testing.T, p *process) {
		p.loseAnswers(p.register(kind{}), 0, 1)
		p.db.Advance(time.Minute)
		var purged atomic.Bool
		p.store.afterPurge = func(int) error { purged.Store(true); return nil }
		done := p.run("@yearly")
		testkit.Until(t, "its passes have run", func() bool { return p.log.Has("committed=1") && purged.Load() })
		wantErr(t, p.engine.Close(t.Context()), nil)
		select {
		case <-done:
		case <-time.After(time.Minute):
			t.Fatal("Run goes on after the engine has closed")
		}
		want(t, "logged an error", p.log.Has("level=ERROR"), false)
		p.once(0, engine.ErrClosed)
	})
}
