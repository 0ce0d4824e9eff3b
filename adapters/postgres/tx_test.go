package postgres_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/storetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

// The holder commits only afterwards, so a write that waited would end at its
// deadline instead.
func TestRowOfAnOpenTransactionGivesErrLocked(t *testing.T) {
	t.Parallel()
	source := testdb.Postgres(t).Source
	store := open(t, source, postgres.Config{})
	must(t, insert(t.Context(), store, "updated"))
	holder, rival := storetest.Record(store, "inserted"), storetest.Record(store, "rival")
	holder.Subject, holder.HoldsSubject, rival.Subject, rival.HoldsSubject = "order:42", true, "order:42", true
	change := update(get(t, store, "updated"))

	must(t, pgxTransact(t.Context(), source, func(tx engine.Tx, _ func(string) (string, error)) error {
		must(t, writeIn(t, tx, store, storetest.Sorted([]engine.Write{{New: holder}, change})...))
		for what, w := range map[string]engine.Write{"insert": {New: holder}, "subject": {New: rival}, "update": change, "delete": {Old: change.Old}} {
			_, _, err := store.Write(t.Context(), storetest.Sorted(append(inserts(store, "bystander"), w)))
			if !errors.Is(err, engine.ErrLocked) || get(t, store, "bystander") != nil {
				t.Errorf("%s gave %v, or wrote the rest of its batch", what, err)
			}
			for name, transact := range transactors {
				must(t, transact(t.Context(), source, func(second engine.Tx, _ func(string) (string, error)) error {
					if err := writeIn(t, second, store, w); !errors.Is(err, engine.ErrLocked) {
						t.Errorf("%s in a %s transaction gave %v", what, name, err)
					}
					return writeIn(t, second, store, inserts(store, what+name)...)
				}))
			}
		}
		return insert(t.Context(), store, "bystander")
	}))
}

func TestTransactionWithoutTheTablesIsRefusedAndStaysUsable(t *testing.T) {
	t.Parallel()
	store, bare := open(t, testdb.Postgres(t).Source, postgres.Config{}), testdb.Postgres(t).Source
	for name, transact := range transactors {
		must(t, transact(t.Context(), bare, func(tx engine.Tx, exec func(string) (string, error)) error {
			if err := writeIn(t, tx, store, inserts(store, "a")...); !errors.Is(err, operation.ErrInvalid) {
				t.Errorf("%s gave %v", name, err)
			}
			_, err := exec("SELECT 'usable'")
			return err
		}))
	}
}

func TestNilTransactionStaysNil(t *testing.T) {
	if postgres.Tx(nil) != nil || postgres.SQLTx(nil) != nil {
		t.Error("the engine could not tell that the transaction is nil")
	}
}

func TestSavepointOnASilentConnectionEndsAtTheDeadline(t *testing.T) {
	t.Parallel()
	source := testdb.Postgres(t).Source
	open(t, source, postgres.Config{})
	store, p := open(t, source, postgres.Config{Timeout: time.Second}), newProxy(t, source, nil)
	conn, err := pgx.Connect(t.Context(), p.url)
	must(t, err)
	defer conn.PgConn().Conn().Close()
	tx, err := conn.Begin(t.Context())
	must(t, err)
	p.silence()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	err = postgres.Tx(tx).Savepoint(ctx, store, func(engine.Rows) error { return nil })
	if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
		t.Errorf("Savepoint gave %v, with the caller's context at %v", err, ctx.Err())
	}
}

type (
	hook    = engine.Hook[string, string]
	settled = engine.Settled[string, string]
)

// hooks returns run as a hook of each sort.
func hooks(run func(exec func(sql string) error) error) map[string]hook {
	return map[string]hook{
		"pgx": postgres.Hook(func(ctx context.Context, tx pgx.Tx, _ settled) error {
			return run(func(sql string) error { _, err := tx.Exec(ctx, sql); return err })
		}),
		"sql": postgres.SQLHook(func(ctx context.Context, tx *sql.Tx, _ settled) error {
			return run(func(sql string) error { _, err := tx.ExecContext(ctx, sql); return err })
		}),
	}
}

var errDone = errors.New("the hook was done already")

// runHook runs h as the engine does, with w as the write that marks it as done.
func runHook(t *testing.T, h hook, store engine.Store, w engine.Write) (err error) {
	must(t, h.Fits(store))
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return h.Run(t.Context(), store, settled{}, func(rows engine.Rows) error {
		made, _, err := rows.Write(t.Context(), []engine.Write{w})
		if err == nil && !made[0] {
			return errDone
		}
		return err
	})
}

func TestHookAndItsDebtCommitTogether(t *testing.T) {
	t.Parallel()
	source := testdb.Postgres(t).Source
	// With one connection, a failure that kept it would stop the next run.
	store := open(t, source, postgres.Config{HookConnections: 1})
	testdb.Exec(t, source, "CREATE TABLE paid (n int UNIQUE INITIALLY DEFERRED)")
	var then func(exec func(string) error) error
	for name, h := range hooks(func(exec func(string) error) error {
		return errors.Join(exec("INSERT INTO paid VALUES (1)"), then(exec))
	}) {
		testdb.Exec(t, source, "DELETE FROM paid")
		must(t, insert(t.Context(), store, name))
		done := update(get(t, store, name))
		check := func(what string, err error, fails bool, runs int) {
			t.Helper()
			paid, version := value[int](t, source, "SELECT count(*) FROM paid"), get(t, store, name).Version
			if (err != nil) != fails || paid != runs || version != int64(1+runs) {
				t.Errorf("%s hook, %s: error %v, %d rows, version %d", name, what, err, paid, version)
			}
		}
		for what, failure := range map[string]func(func(string) error) error{
			"error":         func(func(string) error) error { return errors.New("no") },
			"panic":         func(func(string) error) error { panic("no") },
			"dropped error": func(exec func(string) error) error { _ = exec("SELECT 1/0"); return nil },
			"failed commit": func(exec func(string) error) error { return exec("INSERT INTO paid VALUES (1)") },
		} {
			then = failure
			check(what, runHook(t, h, store, done), true, 0)
		}
		then = func(func(string) error) error { return nil }
		check("success", runHook(t, h, store, done), false, 1)
		then = func(func(string) error) error { t.Error("the hook ran again"); return errDone }
		check("repeat", runHook(t, h, store, done), true, 1)
	}
}

func TestHooksRecoverFromReadOnlySessions(t *testing.T) {
	t.Parallel()
	store := open(t, testdb.Postgres(t).Source, postgres.Config{HookConnections: 2})
	for name, h := range hooks(func(func(string) error) error { return nil }) {
		makeReadOnly(t, store)
		w := inserts(store, name)[0]
		if err := runHook(t, h, store, w); !errors.Is(err, engine.ErrNotWritten) {
			t.Errorf("a %s hook in a read-only session gave %v", name, err)
		}
		must(t, runHook(t, h, store, w))
	}
}

func TestHookFitsOnlyItsOwnStore(t *testing.T) {
	for name, h := range hooks(nil) {
		if h.Fits(testdb.SQLite(t).Open(t)) == nil {
			t.Errorf("a %s hook fits SQLite", name)
		}
	}
	if postgres.Hook[string, string](nil).Fits(&postgres.Store{}) == nil {
		t.Error("a nil function is accepted")
	}
}

func TestKeyNewerThanATransactionsSnapshotIsNotWorthWaitingFor(t *testing.T) {
	t.Parallel()
	source := testdb.Postgres(t).Source
	store := open(t, source, postgres.Config{})
	must(t, sqlTransact(t.Context(), with(t, source, "default_transaction_isolation", "repeatable read"),
		func(tx engine.Tx, _ func(string) (string, error)) error {
			must(t, writeIn(t, tx, store, inserts(store, "first")...))
			must(t, insert(t.Context(), store, "newer"))
			if err := writeIn(t, tx, store, inserts(store, "newer")...); !errors.Is(err, engine.ErrNotWritten) || errors.Is(err, engine.ErrLocked) {
				t.Errorf("the insert gave %v", err)
			}
			return writeIn(t, tx, store, inserts(store, "last")...)
		}))
}
