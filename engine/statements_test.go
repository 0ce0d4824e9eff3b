package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// queueFunc queues statements for either store.
type queueFunc func(sql string, args ...any)

func (a *app) with(queue func(queueFunc)) engine.Option {
	if a.postgres {
		return postgres.With(func(b *pgx.Batch) { queue(func(sql string, args ...any) { b.Queue(sql, args...) }) })
	}
	return sqlite.With(func(b *sqlite.Batch) { queue(b.Queue) })
}

func (a *app) batchHook(queue func(queueFunc, appSettled) error) appHook {
	if a.postgres {
		return postgres.BatchHook(func(b *pgx.Batch, s appSettled) error {
			return queue(func(sql string, args ...any) { b.Queue(sql, args...) }, s)
		})
	}
	return sqlite.BatchHook(func(b *sqlite.Batch, s appSettled) error { return queue(b.Queue, s) })
}

const addEntry = "INSERT INTO entries VALUES ($1)"

// adding is a With that adds an entry, and then runs more.
func (a *app) adding(entry string, more ...string) engine.Option {
	return a.with(func(queue queueFunc) {
		queue("-- name: AddEntry :exec\n"+addEntry, entry)
		for _, sql := range more {
			queue(sql)
		}
	})
}

func queueStatus(queue queueFunc, s appSettled) error {
	queue(addEntry, s.Record.Key.Name+" "+string(s.Record.Status))
	return nil
}

func (a *app) exec(sql string) {
	a.t.Helper()
	_, err := a.db.ExecContext(a.t.Context(), sql)
	wantErr(a.t, err, nil)
}

func TestWithTakesEffectOnlyWhenItsCallStoresTheKeyAndBeforeTheSend(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		charge := a.register(chargeKind{Retention: operation.Forever, OnSettled: a.batchHook(queueStatus)})
		calls := holdCallsTo(a.fixture)
		done := appPayLater(t, charge, key("k"), a.adding("order"), engine.Exclusive("cart"))
		calls.await(1)
		a.wantEntries("order")
		appPay(t, charge, key("k"), operation.ErrInProgress, a.adding("in progress"))
		calls.release()
		wantErr(t, <-done, nil)
		wantSame(t, "hooked", appPay(t, charge, key("k"), nil, a.adding("replay")).Hooked, true)
		appPay(t, charge, key("rival"), operation.ErrSubjectTaken, a.adding("rival"), engine.Exclusive("cart"))
		_, err := charge.Do(t.Context(), key("k"), payment{Amount: 1}, a.adding("mismatch"))
		wantErr(t, err, operation.ErrMismatch)
		appCancel(t, charge, key("tombstone"), nil)
		appPay(t, charge, key("tombstone"), operation.ErrCancelled, a.adding("tombstone"))

		a.provider.Script(enginetest.Refuse, enginetest.Decline)
		appPay(t, charge, key("retried"), operation.ErrNoEffect, a.adding("first try"))
		appPay(t, charge, key("retried"), operation.ErrDeclined, a.adding("second try"))

		appSubmit(t, charge, key("queued"), nil, a.adding("submitted"))
		appSubmit(t, charge, key("queued"), nil, a.adding("submitted again"))
		for _, entry := range []string{"in a transaction", "in another"} {
			a.commit(func(ctx context.Context, tx appTx) error {
				_, err := charge.SubmitTx(ctx, tx.Tx, key("tx"), payment{Amount: 500}, a.adding(entry))
				return err
			})
		}
		appPay(t, charge, key("queued"), nil, a.adding("taken over"))
		a.Drain()
		a.wantEntries("order", "k committed", "first try", "retried declined", "submitted", "queued committed", "in a transaction", "tx committed")
	})
}

func TestWithTakesEffectWhenARecoveryReservesTheKey(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		charge := a.register(chargeKind{})
		a.recover()
		appPay(t, charge, key("bad"), operation.ErrInvalid, a.adding("bad", "INSERT INTO entries VALUES (NULL)"))
		a.provider.FailLookups(errApp)
		appPay(t, charge, key("k"), operation.ErrUnresolved, a.adding("reserved"))
		a.wantLedger(0, 0)
		a.provider.FailLookups(nil)
		appPay(t, charge, key("k"), nil, a.adding("again"))
		appPay(t, charge, key("new"), nil, a.adding("new"))
		a.wantEntries("reserved", "new")
		a.wantLedger(2, 2)
	})
}

func TestRacingDuplicatesRunTheirStatementsOnce(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		kind := chargeKind{OnSettled: a.batchHook(queueStatus)}
		charges := []*chargeHandle{a.register(kind), a.another().register(kind)}
		var want []string
		for n := range 8 {
			want = append(want, fmt.Sprint("k", n), fmt.Sprint("k", n, " committed"))
		}
		appRace(48, func(i int) {
			name := fmt.Sprint("k", i%8)
			if err := <-appPayLater(t, charges[i/8%2], key(name), a.adding(name), engine.WaitIfInProgress()); err != nil {
				t.Error(err)
			}
		})
		a.Advance(time.Minute)
		a.Drain()
		a.wantEntries(want...)
		a.wantLedger(8, 8)
	})
}

func TestFailingStatementAffectsOnlyItsOwnOperation(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		a.exec("CREATE TABLE parents (id integer PRIMARY KEY)")
		a.exec("CREATE TABLE children (parent integer REFERENCES parents DEFERRABLE INITIALLY DEFERRED)")
		failures := []string{
			"INSERT INTO entries VALUES (NULL)", "INSERT INTO missing VALUES (1)", "INSERT INTO children VALUES (1)",
			"INSERT INTO entries VALUES ($1)", "ROLLBACK", "/* done */ commit", "SELECT 1; COMMIT", "SET LOCAL search_path = ''",
		}
		var mended atomic.Bool
		charge := a.register(chargeKind{OnSettled: a.batchHook(func(queue queueFunc, s appSettled) error {
			_ = queueStatus(queue, s)
			switch n := int(s.Request.Amount); {
			case mended.Load() || !strings.HasPrefix(s.Record.Key.Name, "hook"):
			case n < len(failures):
				queue(failures[n])
			case n%2 == 0:
				return errApp
			default:
				panic("no")
			}
			return nil
		})})
		var now, later []string
		for n := range len(failures) + 2 {
			now = append(now, fmt.Sprint("good", n), fmt.Sprint("good", n, " committed"), fmt.Sprint("hook", n))
			later = append(later, fmt.Sprint("hook", n, " committed"))
		}
		appRace(len(later)*3, func(i int) {
			sort, n := []string{"good", "hook", "with"}[i%3], i/3
			name := fmt.Sprint(sort, n)
			option, want := a.adding(name), error(nil)
			if sort == "with" {
				option, want = a.adding(name, failures[n%len(failures)]), operation.ErrInvalid
			}
			res, err := charge.Do(t.Context(), key(name), payment{Amount: int64(n)}, option)
			if !errors.Is(err, want) || operation.Retryable(err) || res.Hooked != (sort == "good") {
				t.Errorf("%s gave %v, hooked: %t", name, err, res.Hooked)
			}
		})
		a.wantEntries(now...)
		a.wantLedger(len(later)*2, len(later)*2)
		appWantAbsent(a.fixture, key("with0"))
		for _, failure := range failures { // A lone write takes another way.
			appPay(t, charge, key("lone"), operation.ErrInvalid, a.adding("lone", failure))
		}
		a.commit(func(ctx context.Context, tx appTx) error {
			_, err := charge.SubmitTx(ctx, tx.Tx, key("lone"), payment{}, a.adding("lone", failures[0]))
			wantErr(t, err, operation.ErrInvalid)
			return nil
		})
		appWantAbsent(a.fixture, key("lone"))

		mended.Store(true)
		a.Advance(time.Minute)
		a.Drain()
		a.wantEntries(append(now, later...)...)
	})
}

func TestWithIsRefusedIfItIsUnusable(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		charge, other := a.register(chargeKind{}), &app{fixture: &fixture{postgres: !a.postgres}}
		for _, options := range [][]engine.Option{{other.adding("x")}, {a.adding("x"), a.adding("y")}, {postgres.With(nil)}, {sqlite.With(nil)}} {
			appPay(t, charge, key("k"), operation.ErrInvalid, options...)
		}
		_, err := engine.Register(a.Engine, chargeKind{Name: "other", Provider: a.provider, Retention: operation.Forever, OnSettled: other.batchHook(queueStatus)})
		if err == nil {
			t.Error("a hook for the other store is accepted")
		}
		a.wantLedger(0, 0)
		appPay(t, charge, key("k"), nil, a.with(func(queueFunc) {}))
	})
}

func TestCallbackOfAQueuedStatementCanRefuseTheOperation(t *testing.T) {
	t.Parallel()
	a := appOnPostgres(t, appPgx)
	charge := a.register(chargeKind{})
	a.exec("CREATE TABLE stock AS SELECT 1 AS n")
	take := postgres.With(func(b *pgx.Batch) {
		b.Queue(addEntry, "order")
		b.Queue("UPDATE stock SET n = n - 1 WHERE n > 0").Exec(func(tag pgconn.CommandTag) error {
			if tag.RowsAffected() == 0 {
				return errApp
			}
			return nil
		})
	})
	appPay(t, charge, key("first"), nil, take)
	appPay(t, charge, key("second"), errApp, take)
	appWantAbsent(a.fixture, key("second"))
	a.wantEntries("order")
	a.wantLedger(1, 1)
}

// awaitWaiting returns when n statements that match a pattern have waited for a lock
// for longer than a shared commit would.
func (a *app) awaitWaiting(n int, pattern string) {
	a.t.Helper()
	for waiting := 0; waiting < n; time.Sleep(5 * time.Millisecond) {
		wantErr(a.t, a.db.QueryRowContext(a.t.Context(), `SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE $1
			AND query_start < now() - interval '200 ms'`, pattern).Scan(&waiting), nil)
	}
}

func TestStatementThatWaitsForALockHoldsUpNoOtherOperation(t *testing.T) {
	t.Parallel()
	a := appOnPostgres(t, appPgx)
	a.exec("CREATE TABLE awaited AS SELECT 0 AS n")
	const count = "UPDATE awaited SET n = n + 1"
	charge := a.register(chargeKind{OnSettled: a.batchHook(func(queue queueFunc, s appSettled) error {
		if s.Record.Key.Name == "hook" {
			queue(count)
		}
		return queueStatus(queue, s)
	})})
	end := a.holdOpen(func(ctx context.Context, tx appTx) error { return tx.exec(ctx, count) })
	with, hook := appPayLater(t, charge, key("with"), a.adding("with", count)), appPayLater(t, charge, key("hook"))
	a.awaitWaiting(2, count)
	appPay(t, charge, key("other"), nil, a.adding("other"))
	a.wantStatus(key("hook"), operation.StatusCommitted)
	a.wantEntries("other", "other committed")
	a.wantLedger(2, 2)

	end(nil)
	wantErr(t, errors.Join(<-with, <-hook), nil)
	a.exec("INSERT INTO entries SELECT n FROM awaited")
	a.wantEntries("other", "other committed", "with", "with committed", "hook committed", "3")
}

func TestStatementsThatDeadlockBothTakeEffectOnce(t *testing.T) {
	t.Parallel()
	a := appOnPostgres(t, appPgx)
	charge := a.register(chargeKind{})
	a.exec("CREATE TABLE pair AS SELECT id, 0 AS n FROM generate_series(1, 3) AS id")
	const gate = "SELECT FROM pair WHERE id = 3 FOR SHARE"
	end := a.holdOpen(func(ctx context.Context, tx appTx) error {
		return tx.exec(ctx, "SELECT FROM pair WHERE id = 3 FOR UPDATE")
	})
	one, two := "UPDATE pair SET n = n + 1 WHERE id = 1", "UPDATE pair SET n = n + 1 WHERE id = 2"
	first, second := appPayLater(t, charge, key("a"), a.adding("a", one, gate, two)), appPayLater(t, charge, key("b"), a.adding("b", two, gate, one))
	a.awaitWaiting(2, gate) // Each holds the row that the other needs next.
	end(nil)
	wantErr(t, errors.Join(<-first, <-second), nil)
	a.exec("INSERT INTO entries SELECT n FROM pair WHERE id < 3")
	a.wantEntries("a", "b", "2", "2")
	a.wantLedger(2, 2)
}

func TestSlowHookLetsTheVerdictGoAheadAndRunsOnce(t *testing.T) {
	t.Parallel()
	a := appOnPostgres(t, appPgx)
	hooks := holdHere(t)
	charge := a.register(chargeKind{OnSettled: a.hook(func(ctx context.Context, tx appTx, s appSettled) error {
		hooks.stop()
		return appNoteStatus(ctx, tx, s)
	})})
	done := appPayLater(t, charge, key("k"))
	hooks.await(1)
	for {
		if res, err := charge.Get(t.Context(), key("k")); !errors.Is(err, operation.ErrInProgress) {
			wantErr(t, err, nil)
			wantSame(t, "hooked", res.Hooked, false)
			break
		}
		time.Sleep(5 * time.Millisecond)
	}
	hooks.release()
	wantErr(t, <-done, nil)
	a.wantEntries("k committed")
	wantSame(t, "further runs", len(hooks.arrivals), 0)
	wantSame(t, "hooked", appPay(t, charge, key("k"), nil).Hooked, true)
}

func TestVerdictThatNoLookupCouldFindIsStoredBeforeItsHookRuns(t *testing.T) {
	t.Parallel()
	a := appOnPostgres(t, appPgx)
	charge := a.register(chargeKind{Provider: a.provider.WithoutLookup(), AtMostOnce: true, OnSettled: a.hook(func(ctx context.Context, tx appTx, _ appSettled) error {
		stored, err := a.Engine.Get(ctx, a.Engine.ID(key("k")))
		if err != nil {
			return err
		}
		return tx.add(ctx, string(stored.Status))
	})})
	appPay(t, charge, key("k"), nil)
	a.wantEntries("committed")
}

func TestHookThatGetsNoConnectionIsDueAtOnce(t *testing.T) {
	t.Parallel()
	const hookConnections = 8
	a, slow := appOnPostgres(t, appPgx), holdHere(t)
	hog := a.register(chargeKind{Name: "hog", OnSettled: a.hook(func(context.Context, appTx, appSettled) error { slow.stop(); return nil })})
	var hogs []<-chan error
	for i := range hookConnections {
		hogs = append(hogs, appPayLater(t, hog, key(fmt.Sprint(i))))
	}
	slow.await(hookConnections)

	charge := a.register(chargeKind{Timeout: 10 * time.Second, OnSettled: a.hook(appNoteStatus)})
	wantSame(t, "hooked", appPay(t, charge, key("k"), nil).Hooked, false)
	slow.release()
	for _, done := range hogs {
		wantErr(t, <-done, nil)
	}
	wantSame(t, "hooked by a replay", appPay(t, charge, key("k"), nil).Hooked, true)
	a.wantEntries("k committed")
}
