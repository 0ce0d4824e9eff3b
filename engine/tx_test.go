package engine_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// appOrdering writes an order and submits its charge.
func appOrdering(charge *chargeHandle, name string, opts ...engine.Option) appWork {
	return func(ctx context.Context, tx appTx) error {
		ticket, err := charge.SubmitTx(ctx, tx.Tx, key(name), payment{Amount: 500}, opts...)
		if err != nil || ticket.Duplicate {
			return err
		}
		return tx.add(ctx, name)
	}
}

func TestSubmitTxIsSentOnlyIfItsTransactionCommits(t *testing.T) {
	eachApp(t, func(_ *testing.T, a *app) {
		charge := a.register(chargeKind{})
		end := a.holdOpen(appOrdering(charge, "o1"))
		a.Drain()
		end(errApp)
		a.Drain()
		a.wantLedger(0, 0)
		appWantAbsent(a.fixture, key("o1"))

		for range 2 {
			a.commit(appOrdering(charge, "o1"))
			a.commit(appOrdering(charge, "o1"))
			a.Drain()
		}
		a.wantLedger(1, 1)
		a.wantEntries("o1")
	})
}

func TestRefusedSubmitTxLeavesTheTransactionUsable(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		charge := a.register(chargeKind{Retention: operation.Forever})
		order := engine.Exclusive("order:42")
		a.provider.Script(enginetest.Refuse)
		appPay(t, charge, key("refused"), operation.ErrNoEffect, order)
		appPay(t, charge, key("paid"), nil, order)
		a.commit(func(ctx context.Context, tx appTx) error {
			_, err := charge.SubmitTx(ctx, tx.Tx, key("paid"), payment{Amount: 501})
			wantErr(t, err, operation.ErrMismatch)
			wantErr(t, appOrdering(charge, "new", order)(ctx, tx), operation.ErrSubjectTaken)
			wantErr(t, appOrdering(charge, "refused", order)(ctx, tx), operation.ErrSubjectTaken)
			return appOrdering(charge, "other")(ctx, tx)
		})
		a.Drain()
		a.wantEntries("other")
		a.wantLedger(3, 2)
	})
}

// The transaction stays open until every answer is in, so none can have waited for it.
func TestKeyHeldByAnOpenTransactionIsInProgress(t *testing.T) {
	eachPostgresApp(t, func(t *testing.T, a *app) {
		charge, local := a.register(chargeKind{Retention: operation.Forever}), appRegisterLocal(a.fixture)
		a.provider.Script(enginetest.Refuse)
		appPay(t, charge, key("again"), operation.ErrNoEffect)
		end := a.holdOpen(func(ctx context.Context, tx appTx) error {
			return errors.Join(appOrdering(charge, "new", engine.Exclusive("order:42"))(ctx, tx),
				appOrdering(charge, "again")(ctx, tx), appCrediting(local, "m1")(ctx, tx))
		})
		for _, name := range []string{"new", "again"} {
			appPay(t, charge, key(name), operation.ErrInProgress)
			appSubmit(t, charge, key(name), operation.ErrInProgress)
			appCancel(t, charge, key(name), operation.ErrInProgress)
		}
		appPay(t, charge, key("rival"), operation.ErrInProgress, engine.Exclusive("order:42"))
		a.commit(func(ctx context.Context, tx appTx) error {
			wantErr(t, appOrdering(charge, "new")(ctx, tx), operation.ErrInProgress)
			wantErr(t, appOrdering(charge, "again")(ctx, tx), operation.ErrInProgress)
			wantErr(t, appCrediting(local, "m1")(ctx, tx), operation.ErrInProgress)
			return tx.add(ctx, "still usable")
		})
		a.wantLedger(1, 0)

		end(nil)
		a.Drain()
		a.wantLedger(3, 2)
		a.wantEntries("new", "m1", "still usable")
	})
}

// lockedOnce is a transaction whose first write meets a lock.
type lockedOnce struct {
	engine.Tx
	engine.Rows
	met bool
}

func (l *lockedOnce) Savepoint(ctx context.Context, store engine.Store, work func(engine.Rows) error) error {
	return l.Tx.Savepoint(ctx, store, func(rows engine.Rows) error { l.Rows = rows; return work(l) })
}

func (l *lockedOnce) Write(ctx context.Context, writes []engine.Write) ([]bool, time.Time, error) {
	if !l.met {
		l.met = true
		return nil, time.Time{}, engine.ErrLocked
	}
	return l.Rows.Write(ctx, writes)
}

func TestLockThatPassesDoesNotRefuseANewKeyInATransaction(t *testing.T) {
	t.Parallel()
	a := appOnPostgres(t, appTransact)
	charge, local := a.register(chargeKind{}), appRegisterLocal(a.fixture)
	a.commit(func(ctx context.Context, tx appTx) error {
		if _, err := charge.SubmitTx(ctx, &lockedOnce{Tx: tx.Tx}, key("k"), pay500); err != nil {
			return err
		}
		tx.Tx = &lockedOnce{Tx: tx.Tx}
		return appCrediting(local, "m1")(ctx, tx)
	})
	a.wantStatus(key("k"), operation.StatusQueued)
	a.wantEntries("m1")
}

func TestDuplicatesOfHeldKeysStallNoOtherKey(t *testing.T) {
	eachPostgresApp(t, func(t *testing.T, a *app) {
		charge := a.register(chargeKind{})
		held := func(i int) string { return fmt.Sprint("held-", i%4) }
		end := a.holdOpen(func(ctx context.Context, tx appTx) (err error) {
			for i := range 4 {
				err = errors.Join(err, appOrdering(charge, held(i))(ctx, tx))
			}
			return err
		})
		streaming, stop := context.WithCancel(t.Context())
		var duplicates sync.WaitGroup
		for i := range 32 {
			duplicates.Go(func() {
				for ok := true; ok; ok = streaming.Err() == nil {
					if err := <-appPayLater(t, charge, key(held(i))); !errors.Is(err, operation.ErrInProgress) {
						t.Errorf("a duplicate got %v", err)
					}
				}
			})
		}
		appRace(8, func(i int) {
			for n := range 25 {
				if err := <-appPayLater(t, charge, key(fmt.Sprint(i, "-", n))); err != nil {
					t.Errorf("another key got %v", err)
				}
			}
		})
		stop()
		duplicates.Wait()
		end(errApp)
		a.wantLedger(200, 200)
	})
}

func TestFullUserPoolBlocksNeitherCallsNorHooks(t *testing.T) {
	eachPostgresApp(t, func(t *testing.T, a *app) {
		charge := a.register(chargeKind{OnSettled: a.hook(appNoteStatus)})
		var ends []func(error)
		for i := range appPoolSize {
			ends = append(ends, a.holdOpen(appOrdering(charge, fmt.Sprint("o", i))))
		}
		if res := appPay(t, charge, key("k"), nil); !res.Hooked {
			t.Error("the hook has not run")
		}
		for _, end := range ends {
			end(errApp)
		}
		a.wantEntries("k committed")
	})
}

func TestWorkThatWouldWaitForItsOwnSQLiteTransactionFailsAtOnce(t *testing.T) {
	t.Parallel()
	a := appOnSQLite(t)
	charge := a.register(chargeKind{})
	appSubmit(t, charge, key("k"), nil)
	var inside context.Context
	a.commit(func(ctx context.Context, _ appTx) error {
		inside = context.WithoutCancel(ctx)
		errs := map[string]error{}
		_, errs["Do"] = charge.Do(ctx, key("k"), payment{Amount: 500})
		_, errs["Wait"] = charge.Wait(ctx, key("k"))
		_, errs["Check"] = charge.Check(ctx, key("k"))
		_, errs["Cancel"] = charge.Cancel(ctx, key("k"))
		_, errs["Submit"] = charge.Submit(ctx, key("k"), payment{Amount: 500})
		_, errs["SubmitMany"] = charge.SubmitMany(ctx, appSubmissions("shop", 2))
		_, errs["DispatchOnce"] = a.Engine.DispatchOnce(ctx)
		for name, err := range errs {
			if !errors.Is(err, operation.ErrInvalid) || operation.Retryable(err) {
				t.Errorf("%s: error = %v, want a final ErrInvalid", name, err)
			}
		}
		return nil
	})
	a.wantLedger(0, 0)
	_, err := charge.Do(inside, key("k"), payment{Amount: 500})
	wantErr(t, err, nil)
}

func TestTransactionOnAnotherDatabaseIsRefused(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		others := []*app{appOnSQLite(t)}
		if a.postgres {
			others = append(others, appOnPostgres(t, appPgx))
		}
		for _, other := range others {
			charge, local := other.register(chargeKind{}), appRegisterLocal(other.fixture)
			a.commit(func(ctx context.Context, tx appTx) error {
				wantErr(t, appOrdering(charge, "k")(ctx, tx), operation.ErrInvalid)
				wantErr(t, appCrediting(local, "k")(ctx, tx), operation.ErrInvalid)
				return nil
			})
			appWantAbsent(other.fixture, key("k"))
		}
		a.wantEntries()
	})
}

func TestNilOrEndedTransactionStoresNothing(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		charge := a.register(chargeKind{})
		for _, tx := range []engine.Tx{nil, postgres.Tx(nil), postgres.SQLTx(nil), sqlite.Tx(nil)} {
			wantErr(t, appOrdering(charge, "k")(t.Context(), appTx{Tx: tx}), operation.ErrInvalid)
		}
		var ended appTx
		a.commit(func(_ context.Context, tx appTx) error { ended = tx; return nil })
		if _, err := charge.SubmitTx(t.Context(), ended.Tx, key("k"), payment{}); err == nil {
			t.Error("a transaction that has ended gave a ticket")
		}
		appWantAbsent(a.fixture, key("k"))
	})
}
