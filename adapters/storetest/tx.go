package storetest

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

var txCases = []testCase{
	{"TransactionShowsItsWritesAtCommit", transactionShowsItsWritesAtCommit},
	{"RollbackFreesTheKey", rollbackFreesTheKey},
	{"FailedSavepointIsUndone", failedSavepointIsUndone},
	{"SavepointsNest", savepointsNest},
	{"FailedBatchInATransactionWritesNothing", failedBatchInATransactionWritesNothing},
	{"AnotherDatabaseIsRefused", anotherDatabaseIsRefused},
	{"LeaseLeavesARecordThatChangedMeanwhile", leaseLeavesARecordThatChangedMeanwhile},
	{"PurgeLeavesARecordMadeActiveMeanwhile", purgeLeavesARecordMadeActiveMeanwhile},
}

var errWork = errors.New("the work failed")

func (f *fixture) inTx(work func(context.Context, engine.Tx) error) error {
	return f.db.Transact(f.Context(), f.store, work)
}

func (f *fixture) inSavepoint(work func(context.Context, engine.Rows) error) error {
	return f.inTx(func(ctx context.Context, tx engine.Tx) error {
		return tx.Savepoint(ctx, f.store, func(rows engine.Rows) error { return work(ctx, rows) })
	})
}

// applyIn is apply inside a transaction. It moves the times of what it inserts.
func (f *fixture) applyIn(ctx context.Context, rows engine.Rows, writes ...engine.Write) {
	f.Helper()
	made, now, err := write(ctx, rows, writes...)
	if f.must(err); slices.Contains(made, false) {
		f.Fatalf("made = %v, want all", made)
	}
	for _, w := range writes {
		if w.Old == nil {
			moveTimes(w.New, now)
		}
	}
}

// save inserts r under a savepoint, whose work ends with then.
func (f *fixture) save(ctx context.Context, tx engine.Tx, r *operation.Record, then func(engine.Rows) error) error {
	return tx.Savepoint(ctx, f.store, func(rows engine.Rows) error {
		f.applyIn(ctx, rows, engine.Write{New: r})
		return then(rows)
	})
}

func succeed(engine.Rows) error { return nil }
func fail(engine.Rows) error    { return errWork }

func transactionShowsItsWritesAtCommit(f *fixture) {
	f.db.Advance(day)
	deleted, update := f.add("deleted"), change(f.add("updated"), committed)
	a, b := f.record("a", holding, dueIn(engine.WorkDispatch, time.Minute)), f.record("b")
	f.must(f.inSavepoint(func(ctx context.Context, rows engine.Rows) error {
		// The clock is that of the write, not of the transaction's start.
		before := f.now()
		f.applyIn(ctx, rows, engine.Write{New: a}, engine.Write{New: b}, update, engine.Write{Old: deleted})
		if a.CreatedAt.Before(before) {
			f.Errorf("created at %v, before %v", a.CreatedAt, before)
		}

		got, now, err := rows.Get(ctx, []operation.ID{a.ID, deleted.ID, update.ID()})
		f.must(err)
		f.wantSame(got[0], a)
		f.wantSame(got[2], update.New)
		if got[1] != nil || now.Before(a.CreatedAt) {
			f.Errorf("at %v, the transaction sees %+v for what it deleted", now, got[1])
		}
		listed, _, err := rows.List(ctx, engine.Filter{Scope: "shop", Subject: a.Subject, HoldsSubject: true})
		f.wantNames("List", listed, "a")

		// Readers outside neither see the writes nor wait for them.
		f.wantAbsent(a, b)
		f.wantStored(deleted, update.Old)
		return err
	}))
	f.wantStored(a, b, update.New)
	f.wantAbsent(deleted)
}

func rollbackFreesTheKey(f *fixture) {
	err := f.inTx(func(ctx context.Context, tx engine.Tx) error {
		f.must(f.save(ctx, tx, f.record("a", holding), succeed))
		return errWork
	})
	if !errors.Is(err, errWork) {
		f.Fatalf("the transaction gave %v", err)
	}
	f.wantStored(f.add("a", holding, ownedBy(8)))
}

func failedSavepointIsUndone(f *fixture) {
	f.add("holder", holding)
	retake := change(f.add("rival", released), holding)
	for _, c := range []struct {
		name string
		want error
		then func(ctx context.Context, cancel func(), rows engine.Rows) error
	}{
		{"error", errWork, func(context.Context, func(), engine.Rows) error { return errWork }},
		{"panic", errPanicked, func(context.Context, func(), engine.Rows) error { panic(errWork) }},
		{"ended context", context.Canceled, func(ctx context.Context, cancel func(), _ engine.Rows) error {
			cancel()
			return ctx.Err()
		}},
		{"refused write", operation.ErrSubjectTaken, func(ctx context.Context, _ func(), rows engine.Rows) error {
			_, _, err := write(ctx, rows, retake)
			return err
		}},
	} {
		before, undone, after := f.record(c.name+" before"), f.record(c.name), f.record(c.name+" after")
		f.must(f.inTx(func(ctx context.Context, tx engine.Tx) error {
			f.must(f.save(ctx, tx, before, succeed))
			err := recovered(func() error {
				ctx, cancel := context.WithCancel(ctx)
				defer cancel()
				return f.save(ctx, tx, undone, func(rows engine.Rows) error { return c.then(ctx, cancel, rows) })
			})
			if !errors.Is(err, c.want) {
				f.Errorf("%s: Savepoint gave %v, want %v", c.name, err, c.want)
			}
			return f.save(ctx, tx, after, succeed)
		}))
		f.wantStored(before, after)
		f.wantAbsent(undone)
	}
}

var errPanicked = errors.New("the work panicked")

func recovered(work func() error) (err error) {
	defer func() {
		if recover() != nil {
			err = errPanicked
		}
	}()
	return work()
}

func savepointsNest(f *fixture) {
	for name, outerEnd := range map[string]error{"kept": nil, "undone": errWork} {
		outer, failed, inner := f.record(name), f.record(name+" failed"), f.record(name+" inner")
		f.must(f.inTx(func(ctx context.Context, tx engine.Tx) error {
			err := f.save(ctx, tx, outer, func(engine.Rows) error {
				if err := f.save(ctx, tx, failed, fail); !errors.Is(err, errWork) {
					f.Errorf("the inner savepoint gave %v", err)
				}
				f.must(f.save(ctx, tx, inner, succeed))
				return outerEnd
			})
			if !errors.Is(err, outerEnd) {
				f.Errorf("the outer savepoint gave %v, want %v", err, outerEnd)
			}
			return nil
		}))
		f.wantAbsent(failed)
		if outerEnd == nil {
			f.wantStored(outer, inner)
		} else {
			f.wantAbsent(outer, inner)
		}
	}
}

func failedBatchInATransactionWritesNothing(f *fixture) {
	writes, untouched := f.doomedBatch()
	f.must(f.inTx(func(ctx context.Context, tx engine.Tx) error {
		// The work drops the error. A store may fail the savepoint all the same.
		_ = tx.Savepoint(ctx, f.store, func(rows engine.Rows) error {
			if _, _, err := write(ctx, rows, writes...); !errors.Is(err, operation.ErrSubjectTaken) {
				f.Errorf("the batch gave %v", err)
			}
			return nil
		})
		return nil
	}))
	untouched()
}

func anotherDatabaseIsRefused(f *fixture) {
	type otherSort struct{ engine.Store }
	other, r := f.create(f.T).Open(f), f.record("a")
	f.must(f.inTx(func(ctx context.Context, tx engine.Tx) error {
		for _, store := range []engine.Store{other, otherSort{other}} {
			if err := tx.Savepoint(ctx, store, fail); !errors.Is(err, operation.ErrInvalid) || errors.Is(err, errWork) {
				f.Errorf("a savepoint for a %T on another database gave %v", store, err)
			}
		}
		return f.save(ctx, tx, r, succeed)
	}))
	f.wantStored(r)
}
