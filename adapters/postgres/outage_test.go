package postgres_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/storetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

// eachSession opens every connection that the store may have, and visits it.
func eachSession(t *testing.T, store *postgres.Store, visit func(*pgxpool.Conn)) {
	t.Helper()
	for _, pool := range store.Pools() {
		for range pool.Config().MaxConns {
			conn, err := pool.Acquire(t.Context())
			must(t, err)
			defer conn.Release()
			visit(conn)
		}
	}
}

// calls holds one call of each of a store's methods.
func calls(ctx context.Context, store engine.Store) map[string]func() error {
	return map[string]func() error{
		"Write": func() error { return insert(ctx, store, rand.Text()) },
		"Get":   func() error { _, _, err := store.Get(ctx, []operation.ID{{}}); return err },
		"List":  func() error { _, _, err := store.List(ctx, engine.Filter{}); return err },
		"Tally": func() error { _, _, err := store.Tally(ctx, engine.Filter{}, 0); return err },
		"Purge": func() error { _, err := store.Purge(ctx, 1); return err },
		"Lease": func() error {
			_, _, err := store.Lease(ctx, engine.Lease{Work: engine.WorkCheck, Kind: "charge", Limit: 1})
			return err
		},
	}
}

func TestSilentConnectionsEndAtTheDeadlineAndAreReplaced(t *testing.T) {
	t.Parallel()
	p := newProxy(t, testdb.Postgres(t).Source, nil)
	must(t, open(t, p.url, postgres.Config{}).Close())
	store := open(t, p.url, postgres.Config{Timeout: 2 * time.Second, HookConnections: 1})
	eachSession(t, store, func(*pgxpool.Conn) {})
	p.silence()

	// Every connection for writes and reads is caught in a call.
	all, errs := calls(t.Context(), store), make(chan error)
	caught := []string{"Write", "Write", "Write", "Write", "Get", "Get", "Lease", "Purge"}
	for _, name := range caught {
		go func() { errs <- all[name]() }()
	}
	for range caught {
		// A pool pings a connection that has been idle for a second, and may so
		// replace it before the call.
		if err := <-errs; err != nil && !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a call on a silent connection gave %v", err)
		}
	}
	for name, call := range all {
		if err := call(); err != nil {
			t.Errorf("the next %s: %v", name, err)
		}
	}
}

func TestIdleSilentConnectionsAreReplacedWithinOneCall(t *testing.T) {
	t.Parallel()
	p := newProxy(t, testdb.Postgres(t).Source, nil)
	store := open(t, p.url, postgres.Config{Timeout: 3 * time.Second, HookConnections: 1})
	eachSession(t, store, func(*pgxpool.Conn) {})
	p.silence()
	time.Sleep(1100 * time.Millisecond) // pgx pings after a second, on a clock that cannot be moved.
	must(t, insert(t.Context(), store, "a"))
}

func TestLostAcknowledgementIsNotCalledUnwritten(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"cache_statement", "cache_describe"} {
		var inserted, armed atomic.Bool
		p := newProxy(t, testdb.Postgres(t).Source, func(kind byte, body []byte) []byte {
			if kind == 'C' && bytes.HasPrefix(body, []byte("INSERT")) && armed.Swap(false) {
				inserted.Store(true)
			}
			if kind == 'Z' && inserted.Swap(false) { // ReadyForQuery follows the commit.
				return nil
			}
			return body
		})
		store := open(t, with(t, p.url, "default_query_exec_mode", mode), postgres.Config{})
		armed.Store(true)
		if err := insert(t.Context(), store, "a"); err == nil || errors.Is(err, engine.ErrNotWritten) {
			t.Errorf("%s: a write whose answer was lost gave %v", mode, err)
		}
		if get(t, store, "a") == nil {
			t.Errorf("%s: the write was not committed", mode)
		}
	}
}

// The server tells of a cancelled wait for its standby only in a warning. Here a
// trigger warns at the commit, and the proxy gives that the real one's source.
func TestCommitThatMissedItsStandbyIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	source := testdb.Postgres(t).Source
	open(t, source, postgres.Config{})
	testdb.Exec(t, source, `
		CREATE FUNCTION warn() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE WARNING 'cancelled'; RETURN NULL; END $$;
		CREATE CONSTRAINT TRIGGER warn AFTER INSERT ON sekali_operations INITIALLY DEFERRED
			FOR EACH ROW WHEN (NEW.key LIKE 'missed%') EXECUTE FUNCTION warn()`)
	p := newProxy(t, source, func(kind byte, body []byte) []byte {
		if kind == 'N' {
			return bytes.Replace(body, []byte("exec_stmt_raise"), []byte("SyncRepWaitForLSN"), 1)
		}
		return body
	})
	for _, level := range []string{"notice", "error"} {
		store := open(t, with(t, p.url, "client_min_messages", level), postgres.Config{})
		if err := insert(t.Context(), store, "missed "+level); err == nil || errors.Is(err, engine.ErrNotWritten) {
			t.Errorf("with client_min_messages=%s, the write gave %v", level, err)
		}
		must(t, insert(t.Context(), store, level))
	}
}

func TestKilledBackendsCostOneCall(t *testing.T) {
	t.Parallel()
	source, name := testdb.Postgres(t).Source, rand.Text()
	store := open(t, with(t, source, "application_name", name), postgres.Config{HookConnections: 1})
	eachSession(t, store, func(*pgxpool.Conn) {})
	killed := value[[]int](t, source, "SELECT array_agg(pid) FILTER (WHERE pg_terminate_backend(pid)) FROM pg_stat_activity WHERE application_name = $1", name)
	if len(killed) == 0 {
		t.Fatal("no backend has the application_name of the URL")
	}
	for value[bool](t, source, "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE pid = ANY ($1))", killed) {
		continue
	}
	if err := insert(t.Context(), store, "a"); (err == nil) != (get(t, store, "a") != nil) {
		t.Errorf("the first write gave %v, and the table disagrees", err)
	}
	for name, call := range calls(t.Context(), store) {
		if err := call(); err != nil {
			t.Errorf("the next %s: %v", name, err)
		}
	}
}

func makeReadOnly(t *testing.T, store *postgres.Store) {
	t.Helper()
	eachSession(t, store, func(conn *pgxpool.Conn) {
		_, err := conn.Exec(t.Context(), "SET default_transaction_read_only = on")
		must(t, err)
	})
}

func TestReadOnlySessionsWriteNothingAndAreReplaced(t *testing.T) {
	t.Parallel()
	store := open(t, testdb.Postgres(t).Source, postgres.Config{HookConnections: 1})
	for _, first := range []string{"Write", "Lease", "Purge"} {
		makeReadOnly(t, store)
		all := calls(t.Context(), store)
		before := storetest.Count(t, store, engine.Filter{})
		if err := all[first](); !errors.Is(err, engine.ErrNotWritten) {
			t.Errorf("%s in a read-only session gave %v", first, err)
		}
		if after := storetest.Count(t, store, engine.Filter{}); after != before {
			t.Errorf("the count went from %d to %d", before, after)
		}
		for name, call := range all {
			if err := call(); err != nil {
				t.Errorf("%s after a failed %s: %v", name, first, err)
			}
		}
	}
}

func TestRefusedRowFailsItsWholeBatch(t *testing.T) {
	t.Parallel()
	source := testdb.Postgres(t).Source
	store := open(t, source, postgres.Config{})
	// This one fails at the commit, when every statement has reported success.
	testdb.Exec(t, source, `
		CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'refused'; END $$;
		CREATE CONSTRAINT TRIGGER refuse AFTER INSERT ON sekali_operations INITIALLY DEFERRED
			FOR EACH ROW WHEN (NEW.key = 'at commit') EXECUTE FUNCTION refuse()`)
	must(t, insert(t.Context(), store, "kept"))
	for _, bad := range []string{"a\x00", "\xff", "at commit"} {
		writes := storetest.Sorted(append(inserts(store, "good", bad), update(get(t, store, "kept"))))
		if _, _, err := store.Write(t.Context(), writes); !errors.Is(err, engine.ErrBadRow) {
			t.Errorf("the key %q gave %v", bad, err)
		}
		if get(t, store, "good") != nil || get(t, store, "kept").Version != 1 {
			t.Errorf("the batch with %q was written in part", bad)
		}
	}
}
