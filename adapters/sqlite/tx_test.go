package sqlite_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

const endlessInsert = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) INSERT INTO orders SELECT i, NULL FROM n WHERE i < 0"

func withOrders(t *testing.T, path string) *sqlite.Store {
	t.Helper()
	store := open(t, path, sqlite.Config{})
	execute(t, store.DB(), "CREATE TABLE orders (n INTEGER PRIMARY KEY, parent REFERENCES orders DEFERRABLE INITIALLY DEFERRED)")
	return store
}

func TestCallThatWouldWaitForItsOwnTransactionFailsAtOnce(t *testing.T) {
	t.Parallel()
	path := newPath(t)
	store, sameFile, otherFile := open(t, path, sqlite.Config{}), open(t, path, sqlite.Config{}), open(t, newPath(t), sqlite.Config{})
	var inside context.Context
	must(t, store.Transact(t.Context(), func(ctx context.Context, _ *sql.Tx) error {
		inside = ctx
		for what, err := range map[string]error{
			"CanWrite": store.CanWrite(ctx), "Write": insert(ctx, store, "a"), "another store's Write": insert(ctx, sameFile, "a"),
			"Transact": store.Transact(ctx, func(context.Context, *sql.Tx) error { return nil }),
		} {
			if !errors.Is(err, operation.ErrInvalid) {
				t.Errorf("%s gave %v", what, err)
			}
		}
		return errors.Join(store.CanWrite(t.Context()), insert(ctx, otherFile, "a"))
	}))
	// The context may outlive its transaction.
	must(t, insert(inside, store, "a"))
}

func TestWaitForTheWriterEndsWithTheTimeoutOrTheContext(t *testing.T) {
	t.Parallel()
	path := newPath(t)
	patient := open(t, path, sqlite.Config{Timeout: time.Minute})
	hasty := open(t, path, sqlite.Config{Timeout: 50 * time.Millisecond})
	// The lock is first held as by another process, and then by the waiter's own store.
	for _, holder := range []*sqlite.Store{open(t, path, sqlite.Config{}), patient} {
		must(t, holder.Transact(t.Context(), func(context.Context, *sql.Tx) error {
			if err := insert(t.Context(), hasty, "a"); !errors.Is(err, engine.ErrNotWritten) || !strings.Contains(err.Error(), "write lock") {
				t.Errorf("past the timeout, Write gave %v", err)
			}
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			defer cancel()
			if err := insert(ctx, patient, "a"); !errors.Is(err, engine.ErrNotWritten) || !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("past its context, Write gave %v", err)
			}
			// With nothing to do, these need no lock.
			_, _, leased := hasty.Lease(t.Context(), engine.Lease{Work: engine.WorkCheck, Kind: "charge", Limit: 1})
			_, purged := hasty.Purge(t.Context(), 1)
			return errors.Join(leased, purged)
		}))
	}
	if get(t, patient, "a") != nil {
		t.Error("a write that gave up was made")
	}
}

func TestFailedTransactionLeavesNothingAndFreesTheWriter(t *testing.T) {
	t.Parallel()
	path := newPath(t)
	store, other := withOrders(t, path), open(t, path, sqlite.Config{})
	execute(t, store.DB(), "INSERT INTO orders VALUES (1, NULL), (2, NULL)")
	exec := func(ctx context.Context, tx *sql.Tx, statement string) error {
		_, err := tx.ExecContext(ctx, statement)
		return err
	}
	for name, c := range map[string]struct {
		want string
		end  func(ctx context.Context, cancel func(), tx *sql.Tx) error
	}{
		"error": {"no", func(context.Context, func(), *sql.Tx) error { return errors.New("no") }},
		"panic": {"panic", func(context.Context, func(), *sql.Tx) error { panic("no") }},
		"failed commit": {"FOREIGN KEY", func(ctx context.Context, _ func(), tx *sql.Tx) error {
			return exec(ctx, tx, "INSERT INTO orders VALUES (3, 404)")
		}},
		"ended context": {"context canceled", func(_ context.Context, cancel func(), tx *sql.Tx) error {
			for cancel(); exec(t.Context(), tx, "SELECT 1") == nil; {
				continue // database/sql rolls back in the background.
			}
			return nil
		}},
		"ended context and open rows": {"context canceled", func(ctx context.Context, cancel func(), tx *sql.Tx) error {
			rows, err := tx.QueryContext(ctx, "SELECT n FROM orders")
			must(t, err)
			rows.Next()
			cancel()
			return rows.Err()
		}},
		"interrupted statement": {"context canceled", func(ctx context.Context, cancel func(), tx *sql.Tx) error {
			time.AfterFunc(5*time.Millisecond, cancel)
			return exec(ctx, tx, endlessInsert)
		}},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		err := recovered(func() error {
			return store.Transact(ctx, func(ctx context.Context, tx *sql.Tx) error {
				must(t, insertIn(ctx, tx, store, name))
				return c.end(ctx, cancel, tx)
			})
		})
		cancel()
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: Transact gave %v", name, err)
		}
		must(t, insert(t.Context(), other, name+" other"))
		must(t, insert(t.Context(), store, name+" next"))
		if get(t, other, name) != nil || get(t, other, name+" next") == nil {
			t.Errorf("%s: its record is stored, or the next one is not", name)
		}
	}
}

func recovered(work func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return work()
}

func TestContextThatEndsAtAnyMomentLeavesTheWriterUsable(t *testing.T) {
	t.Parallel()
	store := open(t, newPath(t), sqlite.Config{})
	for i := range 200 {
		name := fmt.Sprint(i)
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i*i)*100*time.Nanosecond)
		err := store.Transact(ctx, func(ctx context.Context, tx *sql.Tx) error { return insertIn(ctx, tx, store, name) })
		cancel()
		must(t, insert(t.Context(), store, name+" next"))
		if get(t, store, name+" next") == nil || err == nil && get(t, store, name) == nil {
			t.Fatalf("round %d: an acknowledged write is missing", i)
		}
	}
}

// SQLite ends a whole transaction for some errors, and then commits each later
// statement by itself.
func TestTransactionThatSQLiteRolledBackStoresNothingMore(t *testing.T) {
	t.Parallel()
	store := withOrders(t, newPath(t))
	const conflict = "INSERT OR ROLLBACK INTO orders VALUES (1, NULL), (1, NULL)"
	for name, work := range map[string]func(context.Context, *sql.Tx){
		"before a savepoint": func(ctx context.Context, tx *sql.Tx) {
			_, _ = tx.ExecContext(ctx, conflict)
			if insertIn(ctx, tx, store, "a") == nil {
				t.Error("the savepoint succeeded")
			}
		},
		"inside a savepoint": func(ctx context.Context, tx *sql.Tx) {
			_ = sqlite.Tx(tx).Savepoint(ctx, store, func(engine.Rows) error { _, err := tx.ExecContext(ctx, conflict); return err })
		},
	} {
		err := store.Transact(t.Context(), func(ctx context.Context, tx *sql.Tx) error {
			work(ctx, tx)
			_, _ = tx.ExecContext(ctx, "INSERT INTO orders VALUES (2, NULL)")
			return nil
		})
		if err == nil || get(t, store, "a") != nil || value[int](t, store.DB(), "SELECT count(*) FROM orders") != 0 {
			t.Errorf("%s: Transact gave %v, or something was stored", name, err)
		}
		must(t, insert(t.Context(), store, name))
	}
}

func TestApplicationsOwnTransactionWorksOnlyOnTheStoresFile(t *testing.T) {
	t.Parallel()
	store := open(t, newPath(t), sqlite.Config{})
	for db, want := range map[*sql.DB]error{store.DB(): nil, application(t, newPath(t)): operation.ErrInvalid} {
		tx, err := db.BeginTx(t.Context(), nil)
		must(t, err)
		if err := insertIn(t.Context(), tx, store, "a"); !errors.Is(err, want) {
			t.Errorf("the savepoint gave %v, want %v", err, want)
		}
		must(t, tx.Commit())
	}
	if get(t, store, "a") == nil || sqlite.Tx(nil) != nil {
		t.Error("the record is missing, or a nil transaction is not nil")
	}
}

func TestRefusedRowIsABadRow(t *testing.T) {
	t.Parallel()
	store := open(t, newPath(t), sqlite.Config{})
	execute(t, store.DB(), "CREATE TRIGGER refuse AFTER INSERT ON sekali_operations BEGIN SELECT RAISE(FAIL, 'refused'); END")
	if err := insert(t.Context(), store, "a"); !errors.Is(err, engine.ErrBadRow) || get(t, store, "a") != nil {
		t.Errorf("Write gave %v, or stored the row", err)
	}
}

func TestHookAndItsDebtCommitTogether(t *testing.T) {
	t.Parallel()
	store := withOrders(t, newPath(t))
	must(t, insert(t.Context(), store, "a"))
	done := update(get(t, store, "a"))
	var failure error
	hook := sqlite.Hook(func(ctx context.Context, tx *sql.Tx, _ engine.Settled[string, string]) error {
		if store.CanWrite(ctx) == nil {
			t.Error("a call in the hook would wait for the hook")
		}
		_, err := tx.ExecContext(ctx, "INSERT INTO orders DEFAULT VALUES")
		return errors.Join(err, failure)
	})
	must(t, hook.Fits(store))
	errHook, errDone := errors.New("no"), errors.New("the hook was done already")
	for _, c := range []struct {
		failure, want error
		runs          int
	}{{errHook, errHook, 0}, {nil, nil, 1}, {nil, errDone, 1}} {
		failure = c.failure
		err := hook.Run(t.Context(), store, engine.Settled[string, string]{}, func(rows engine.Rows) error {
			made, _, err := rows.Write(t.Context(), []engine.Write{done})
			if err == nil && !made[0] {
				return errDone
			}
			return err
		})
		orders, version := value[int](t, store.DB(), "SELECT count(*) FROM orders"), get(t, store, "a").Version
		if !errors.Is(err, c.want) || orders != c.runs || version != int64(1+c.runs) {
			t.Errorf("error %v, %d orders and version %d, want %+v", err, orders, version, c)
		}
	}
}

func TestSearchEndsAtADeadlineAndDelaysNoGet(t *testing.T) {
	t.Parallel()
	path := newPath(t)
	open(t, path, sqlite.Config{})
	store := open(t, path, sqlite.Config{Timeout: 100 * time.Millisecond})
	searchers := store.Pools()[2]
	for range searchers.Stats().MaxOpenConnections {
		conn, err := searchers.Conn(t.Context())
		must(t, err)
		defer conn.Close()
	}
	get(t, store, "a")
	if _, _, err := store.Tally(t.Context(), engine.Filter{}, 0); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Tally gave %v", err)
	}
}
