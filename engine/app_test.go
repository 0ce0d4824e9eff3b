package engine_test

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

type (
	appSettled = engine.Settled[payment, receipt]
	appHook    = engine.Hook[payment, receipt]
	appHookRun = func(context.Context, appTx, appSettled) error
	appWork    = func(context.Context, appTx) error
)

// appTx is an application's transaction, of whichever type.
type appTx struct {
	engine.Tx
	exec func(ctx context.Context, sql string, args ...any) error
}

// add writes a row to the application's table, which does not refuse duplicates.
func (tx appTx) add(ctx context.Context, entry string) error {
	return tx.exec(ctx, "INSERT INTO entries VALUES ($1)", entry)
}

func appPgxTx(tx pgx.Tx) appTx {
	return appTx{postgres.Tx(tx), func(ctx context.Context, sql string, args ...any) error {
		_, err := tx.Exec(ctx, sql, args...)
		return err
	}}
}

func appSQLTx(tx *sql.Tx, wrap func(*sql.Tx) engine.Tx) appTx {
	return appTx{wrap(tx), func(ctx context.Context, sql string, args ...any) error {
		_, err := tx.ExecContext(ctx, sql, args...)
		return err
	}}
}

// app is a process with a table of its own beside the engine's.
type app struct {
	*fixture
	db       *sql.DB
	transact func(context.Context, appWork) error
	hook     func(appHookRun) appHook
}

const appPoolSize = 4

var errApp = errors.New("the application failed")

// eachApp runs test with every type of transaction.
func eachApp(t *testing.T, test func(*testing.T, *app)) {
	eachPostgresApp(t, test)
	t.Run("sqlite", func(t *testing.T) { t.Parallel(); test(t, appOnSQLite(t)) })
}

func eachPostgresApp(t *testing.T, test func(*testing.T, *app)) {
	t.Parallel()
	for _, driver := range []appDriver{appPgx, appTransact, appSQL} {
		t.Run(string(driver), func(t *testing.T) { t.Parallel(); test(t, appOnPostgres(t, driver)) })
	}
}

// appDriver is how an application begins its transactions on PostgreSQL.
type appDriver string

const (
	appPgx      appDriver = "pgx"
	appTransact appDriver = "transact"
	appSQL      appDriver = "postgres-sql"
)

func appOnSQLite(t *testing.T) *app {
	f := newFixture(t, enginetest.Config{})
	store, _ := f.Store.(*sqlite.Store)
	a := &app{fixture: f, db: store.DB()}
	a.transact = func(ctx context.Context, work appWork) error {
		return store.Transact(ctx, func(ctx context.Context, tx *sql.Tx) error { return work(ctx, appSQLTx(tx, sqlite.Tx)) })
	}
	a.hook = func(run appHookRun) appHook {
		return sqlite.Hook(func(ctx context.Context, tx *sql.Tx, s appSettled) error { return run(ctx, appSQLTx(tx, sqlite.Tx), s) })
	}
	return a.withTable()
}

func appOnPostgres(t *testing.T, driver appDriver) *app {
	f := newFixture(t, enginetest.Config{PostgresURL: testdb.Server(t)})
	config, err := pgxpool.ParseConfig(f.Database)
	wantErr(t, err, nil)
	config.MaxConns = appPoolSize
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	wantErr(t, err, nil)
	t.Cleanup(pool.Close)

	a := &app{fixture: f, db: stdlib.OpenDBFromPool(pool)}
	t.Cleanup(func() { _ = a.db.Close() })
	a.transact = func(ctx context.Context, work appWork) error {
		if driver == appSQL {
			return postgres.SQLTransact(a.db)(ctx, func(ctx context.Context, tx *sql.Tx) error { return work(ctx, appSQLTx(tx, postgres.SQLTx)) })
		}
		if driver == appTransact {
			return postgres.Transact(pool)(ctx, func(ctx context.Context, tx pgx.Tx) error { return work(ctx, appPgxTx(tx)) })
		}
		return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error { return work(ctx, appPgxTx(tx)) })
	}
	a.hook = func(run appHookRun) appHook {
		if driver == appSQL {
			return postgres.SQLHook(func(ctx context.Context, tx *sql.Tx, s appSettled) error {
				return run(ctx, appSQLTx(tx, postgres.SQLTx), s)
			})
		}
		return postgres.Hook(func(ctx context.Context, tx pgx.Tx, s appSettled) error { return run(ctx, appPgxTx(tx), s) })
	}
	return a.withTable()
}

func (a *app) withTable() *app {
	_, err := a.db.ExecContext(a.t.Context(), "CREATE TABLE entries (entry text NOT NULL)")
	wantErr(a.t, err, nil)
	return a
}

// commit runs a transaction that has to work.
func (a *app) commit(work appWork) {
	a.t.Helper()
	wantErr(a.t, a.transact(a.t.Context(), work), nil)
}

// holdOpen runs work in a transaction, and keeps that open until end is called:
// with nil to commit it, and with an error to roll it back.
func (a *app) holdOpen(work appWork) (end func(error)) {
	a.t.Helper()
	worked, outcome, ended := make(chan error, 2), make(chan error, 1), make(chan error, 1)
	go func() {
		err := a.transact(a.t.Context(), func(ctx context.Context, tx appTx) error {
			worked <- work(ctx, tx)
			select {
			case err := <-outcome:
				return err
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		worked <- err
		ended <- err
	}()
	wantErr(a.t, <-worked, nil)
	return func(err error) {
		a.t.Helper()
		outcome <- err
		wantErr(a.t, <-ended, err)
	}
}

// wantEntries checks the application's table, in any order.
func (a *app) wantEntries(want ...string) {
	a.t.Helper()
	rows, err := a.db.QueryContext(a.t.Context(), "SELECT entry FROM entries")
	wantErr(a.t, err, nil)
	defer rows.Close()
	var got []string
	for rows.Next() {
		var entry string
		wantErr(a.t, rows.Scan(&entry), nil)
		got = append(got, entry)
	}
	wantErr(a.t, rows.Err(), nil)
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		a.t.Fatalf("the application's table has %q, want %q", got, want)
	}
}

// appNoteStatus is a hook's function that writes "key status".
func appNoteStatus(ctx context.Context, tx appTx, s appSettled) error {
	return tx.add(ctx, s.Record.Key.Name+" "+string(s.Record.Status))
}

// appPay is Do of an amount of 500.
func appPay(t *testing.T, charge *chargeHandle, k operation.Key, want error, opts ...engine.Option) engine.Result[receipt] {
	t.Helper()
	res, err := charge.Do(t.Context(), k, payment{Amount: 500}, opts...)
	wantErr(t, err, want)
	return res
}

// appSubmit is Submit of an amount of 500.
func appSubmit(t *testing.T, charge *chargeHandle, k operation.Key, want error, opts ...engine.Option) engine.Ticket {
	t.Helper()
	ticket, err := charge.Submit(t.Context(), k, payment{Amount: 500}, opts...)
	wantErr(t, err, want)
	return ticket
}

func appCancel(t *testing.T, charge *chargeHandle, k operation.Key, want error) {
	t.Helper()
	_, err := charge.Cancel(t.Context(), k)
	wantErr(t, err, want)
}

func appWantAbsent(f *fixture, k operation.Key) {
	f.t.Helper()
	_, err := f.Engine.Get(f.t.Context(), f.Engine.ID(k))
	wantErr(f.t, err, operation.ErrNotFound)
}

// appRace runs work n times at once.
func appRace(n int, work func(i int)) {
	var all sync.WaitGroup
	start := make(chan struct{})
	for i := range n {
		all.Go(func() { <-start; work(i) })
	}
	close(start)
	all.Wait()
}

// holdPoint stops goroutines until it is released, or the test ends.
type holdPoint struct {
	t        *testing.T
	arrivals chan struct{}
	released context.Context
	release  func()
}

func holdHere(t *testing.T) *holdPoint {
	released, release := context.WithCancel(t.Context())
	return &holdPoint{t: t, arrivals: make(chan struct{}, 10_000), released: released, release: release}
}

// holdCallsTo stops the calls that a provider gets from now on.
func holdCallsTo(f *fixture) *holdPoint {
	h := holdHere(f.t)
	f.provider.OnCall = func(context.Context, engine.Attempt[payment]) { h.stop() }
	return h
}

func (h *holdPoint) stop() {
	h.arrivals <- struct{}{}
	<-h.released.Done()
}

// await returns when n more goroutines have arrived.
func (h *holdPoint) await(n int) {
	h.t.Helper()
	for i := range n {
		select {
		case <-h.arrivals:
		case <-time.After(time.Minute):
			h.t.Fatalf("only %d of %d arrived", i, n)
		}
	}
}

// appPayLater starts a Do, and returns where its error will arrive.
func appPayLater(t *testing.T, charge *chargeHandle, k operation.Key, opts ...engine.Option) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := charge.Do(t.Context(), k, payment{Amount: 500}, opts...)
		done <- err
	}()
	return done
}
