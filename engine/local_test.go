package engine_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

type appLocal = engine.Local[payment, receipt]

func appRegisterLocal(f *fixture) *appLocal {
	local, err := engine.RegisterLocal(f.Engine, engine.LocalKind[payment, receipt]{Name: "credit"})
	wantErr(f.t, err, nil)
	return local
}

// appCredit writes an entry that is named for its key, once.
func appCredit(ctx context.Context, local *appLocal, tx appTx, name string, opts ...engine.Option) (engine.Result[receipt], error) {
	return local.Do(ctx, tx.Tx, key(name), payment{Amount: 500}, func(ctx context.Context) (receipt, error) {
		return receipt{Amount: 500, Status: "credited"}, tx.add(ctx, name)
	}, opts...)
}

func appCrediting(local *appLocal, name string) appWork {
	return func(ctx context.Context, tx appTx) error {
		_, err := appCredit(ctx, local, tx, name)
		return err
	}
}

func TestLocalRunsOnceAndReplaysUntilItExpires(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		local := appRegisterLocal(a.fixture)
		for _, replayed := range []bool{false, true} {
			a.commit(func(ctx context.Context, tx appTx) error {
				res, err := appCredit(ctx, local, tx, "m1")
				if res.Replayed != replayed || res.Value != (receipt{500, "credited"}) {
					t.Errorf("result = %+v, want Replayed %t", res, replayed)
				}
				return err
			})
			a.Advance(engine.DefaultRetention/2 - time.Hour)
		}
		a.wantEntries("m1")
		a.wantStatus(key("m1"), operation.StatusCommitted)

		a.Advance(3 * time.Hour)
		a.commit(appCrediting(local, "m1"))
		a.wantEntries("m1", "m1")
	})
}

func TestLocalRefusesAnotherRequestAndACancelledKey(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		local, charge := appRegisterLocal(a.fixture), a.register(chargeKind{})
		a.commit(appCrediting(local, "m1"))
		appPay(t, charge, key("paid"), nil)
		appCancel(t, charge, key("barred"), nil)
		a.commit(func(ctx context.Context, tx appTx) error {
			for name, want := range map[string]error{
				"m1": operation.ErrMismatch, "paid": operation.ErrMismatch, "barred": operation.ErrCancelled, "": operation.ErrInvalid,
			} {
				_, err := local.Do(ctx, tx.Tx, key(name), payment{Amount: 501}, func(ctx context.Context) (receipt, error) {
					return receipt{}, tx.add(ctx, "ran")
				})
				if !errors.Is(err, want) {
					t.Errorf("key %q: error = %v, want %v", name, err, want)
				}
			}
			return tx.add(ctx, "still usable")
		})
		a.wantEntries("m1", "still usable")
	})
}

func TestRollbackFreesALocalKey(t *testing.T) {
	eachApp(t, func(_ *testing.T, a *app) {
		local := appRegisterLocal(a.fixture)
		a.holdOpen(appCrediting(local, "m1"))(errApp)
		appWantAbsent(a.fixture, key("m1"))
		a.commit(appCrediting(local, "m1"))
		a.wantEntries("m1")
	})
}

func TestFailedLocalWorkIsUndoneAndTheTransactionGoesOn(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		local := appRegisterLocal(a.fixture)
		for name, fail := range map[string]func(context.Context, appTx, context.CancelFunc) error{
			"error": func(context.Context, appTx, context.CancelFunc) error { return errApp },
			"panic": func(context.Context, appTx, context.CancelFunc) error { panic(errApp) },
			"bad statement": func(ctx context.Context, tx appTx, _ context.CancelFunc) error {
				return tx.exec(ctx, "INSERT INTO entries VALUES (NULL)")
			},
			"caller left": func(ctx context.Context, _ appTx, leave context.CancelFunc) error { leave(); return ctx.Err() },
		} {
			a.commit(func(ctx context.Context, tx appTx) error {
				var cause, err error
				func() {
					defer func() {
						if panicked, ok := recover().(error); ok {
							cause, err = errApp, panicked
						}
					}()
					ctx, leave := context.WithCancel(ctx)
					defer leave()
					_, err = local.Do(ctx, tx.Tx, key(name), payment{}, func(ctx context.Context) (receipt, error) {
						wantErr(t, tx.add(ctx, "undone"), nil)
						cause = fail(ctx, tx, leave)
						return receipt{}, cause
					})
				}()
				if cause == nil || !errors.Is(err, cause) {
					t.Errorf("%s: error = %v, want %v", name, err, cause)
				}
				return appCrediting(local, name)(ctx, tx)
			})
		}
		a.wantEntries("error", "panic", "bad statement", "caller left")
	})
}

func TestLocalResultThatCannotBeReplayedUndoesTheWork(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		type undecodable struct{ Problem error }
		local, err := engine.RegisterLocal(a.Engine, engine.LocalKind[payment, undecodable]{Name: "credit"})
		wantErr(t, err, nil)
		a.commit(func(ctx context.Context, tx appTx) error {
			_, err := local.Do(ctx, tx.Tx, key("m1"), payment{}, func(ctx context.Context) (undecodable, error) {
				return undecodable{errApp}, tx.add(ctx, "undone")
			})
			wantErr(t, err, operation.ErrInvalid)
			return nil
		})
		a.wantEntries()
		appWantAbsent(a.fixture, key("m1"))
	})
}

func TestNestedLocalWorkIsUndoneLevelByLevel(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		local := appRegisterLocal(a.fixture)
		outer := func(ctx context.Context, tx appTx, name string, outcome error) error {
			_, err := local.Do(ctx, tx.Tx, key(name), payment{Amount: 500}, func(ctx context.Context) (receipt, error) {
				wantErr(t, appCrediting(local, name+" inner")(ctx, tx), nil)
				_, err := appCredit(ctx, local, tx, name, engine.WaitIfInProgress())
				wantErr(t, err, operation.ErrInProgress)
				wantErr(t, tx.add(ctx, name), nil)
				return receipt{}, outcome
			})
			return err
		}
		a.commit(func(ctx context.Context, tx appTx) error {
			wantErr(t, outer(ctx, tx, "kept", nil), nil)
			wantErr(t, outer(ctx, tx, "undone", errApp), errApp)
			return nil
		})
		a.wantEntries("kept", "kept inner")
		a.wantStatus(key("kept inner"), operation.StatusCommitted)
		appWantAbsent(a.fixture, key("undone inner"))
	})
}

func TestConcurrentLocalDuplicatesRunOnce(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		local := appRegisterLocal(a.fixture)
		var fresh atomic.Int64
		appRace(16, func(int) {
			err := a.transact(t.Context(), func(ctx context.Context, tx appTx) error {
				res, err := appCredit(ctx, local, tx, "m1", engine.WaitIfInProgress())
				if !res.Replayed {
					fresh.Add(1)
				}
				return err
			})
			if err != nil {
				t.Error(err)
			}
		})
		if a.wantEntries("m1"); fresh.Load() != 1 {
			t.Errorf("%d callers were told that they ran it", fresh.Load())
		}
	})
}

// appEndOnLock calls locked whenever a savepoint has met a locked row.
type appEndOnLock struct {
	engine.Tx
	locked func()
}

func (tx appEndOnLock) Savepoint(ctx context.Context, store engine.Store, work func(engine.Rows) error) error {
	err := tx.Tx.Savepoint(ctx, store, work)
	if errors.Is(err, engine.ErrLocked) {
		tx.locked()
	}
	return err
}

func TestLocalThatWaitedRunsFailingWorkOnce(t *testing.T) {
	eachPostgresApp(t, func(t *testing.T, a *app) {
		local := appRegisterLocal(a.fixture)
		end := a.holdOpen(appCrediting(local, "m1"))
		a.commit(func(ctx context.Context, tx appTx) error {
			runs := 0
			_, err := local.Do(ctx, appEndOnLock{tx.Tx, func() { end(errApp) }}, key("m1"), payment{}, func(context.Context) (receipt, error) {
				if runs++; runs > 1 {
					t.Fatal("the work ran again")
				}
				return receipt{}, errApp
			}, engine.WaitIfInProgress())
			wantErr(t, err, errApp)
			return nil
		})
		a.wantEntries()
	})
}

func TestLocalStopsWaitingWithItsContext(t *testing.T) {
	eachPostgresApp(t, func(t *testing.T, a *app) {
		local := appRegisterLocal(a.fixture)
		end := a.holdOpen(appCrediting(local, "m1"))
		a.commit(func(ctx context.Context, tx appTx) error {
			waiting, leave := context.WithCancel(ctx)
			defer leave()
			_, err := appCredit(waiting, local, appTx{appEndOnLock{tx.Tx, leave}, tx.exec}, "m1", engine.WaitIfInProgress())
			wantErr(t, err, operation.ErrInProgress)
			wantErr(t, err, context.Canceled)
			return tx.add(ctx, "still usable")
		})
		end(nil)
		a.wantEntries("m1", "still usable")
	})
}

func TestLocalUnderRepeatableReadNeverRunsForAKeyThatItCannotSee(t *testing.T) {
	eachPostgresApp(t, func(t *testing.T, a *app) {
		local := appRegisterLocal(a.fixture)
		a.commit(func(ctx context.Context, tx appTx) error {
			wantErr(t, tx.exec(ctx, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"), nil)
			wantErr(t, tx.add(ctx, "snapshot taken"), nil)
			a.commit(appCrediting(local, "m1"))
			// A worker of Citus takes its own snapshot, later, so there the key is replayed.
			store, _ := a.Store.(engine.Distributed)
			if err := appCrediting(local, "m1")(ctx, tx); !operation.Retryable(err) && (err != nil || !store.Distributed()) {
				t.Errorf("error = %v, want one that a new transaction can pass", err)
			}
			return nil
		})
		a.wantEntries("snapshot taken", "m1")
	})
}
