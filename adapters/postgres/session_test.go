package postgres_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/storetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

var transactors = map[string]transactor{"pgx": pgxTransact, "sql": sqlTransact, "lazy": lazyTransact}

func writeIn(t *testing.T, tx engine.Tx, store engine.Store, writes ...engine.Write) error {
	return tx.Savepoint(t.Context(), store, func(rows engine.Rows) error {
		_, _, err := rows.Write(t.Context(), writes)
		return err
	})
}

func TestEveryWriteIsFlushedAndStricterSettingsStand(t *testing.T) {
	t.Parallel()
	for set, want := range map[string]string{"off": "on", "remote_apply": "remote_apply"} {
		source := with(t, testdb.Postgres(t).Source, "synchronous_commit", set)
		store := open(t, source, postgres.Config{})
		// A deferred trigger sees the setting that its commit uses.
		testdb.Exec(t, source, `CREATE TABLE commits (setting text);
			CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
				$$ BEGIN INSERT INTO commits VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
			CREATE CONSTRAINT TRIGGER note AFTER INSERT OR UPDATE ON sekali_operations INITIALLY DEFERRED
				FOR EACH ROW EXECUTE FUNCTION note()`)
		must(t, insert(t.Context(), store, "a"))
		must(t, insert(t.Context(), store, "b", "c"))
		_, _, err := store.Write(t.Context(), []engine.Write{update(get(t, store, "a"))})
		must(t, err)
		for name, transact := range transactors {
			must(t, transact(t.Context(), source, func(tx engine.Tx, _ func(string) (string, error)) error {
				return writeIn(t, tx, store, inserts(store, name)...)
			}))
		}
		for _, h := range hooks(func(func(string) error) error { return nil }) {
			must(t, runHook(t, h, store, update(get(t, store, "a"))))
		}
		got := value[[]string](t, source, "SELECT array_agg(setting) FROM commits")
		if !slices.Equal(got, slices.Repeat([]string{want}, 9)) {
			t.Errorf("with synchronous_commit=%s, the rows were committed with %q", set, got)
		}
	}
}

const selectSettings = "SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings WHERE name NOT LIKE 'plpgsql.%'" // A migration loads those.

func TestNoSettingOutlivesACallOnASessionThatIsShared(t *testing.T) {
	t.Parallel()
	source := with(t, testdb.Postgres(t).Source, "synchronous_commit", "off", "lock_timeout", "7s", "application_name", "shop",
		"default_transaction_isolation", "serializable")
	// As behind a pooler, the server's process id is not the one that the connection was told.
	source = with(t, source, "search_path", value[string](t, source, "SELECT current_schema()")+",pg_catalog")
	testdb.Exec(t, source, "CREATE FUNCTION pg_backend_pid() RETURNS integer LANGUAGE sql AS 'SELECT 0'")
	store := open(t, source, postgres.Config{HookConnections: 1})
	for _, call := range calls(t.Context(), store) {
		must(t, call())
	}
	if err := insert(t.Context(), store, "\x00"); err == nil {
		t.Fatal("a bad row was written")
	}
	for name, h := range hooks(func(func(string) error) error { return nil }) {
		must(t, runHook(t, h, store, inserts(store, name)[0]))
	}
	want := value[string](t, source, selectSettings)
	eachSession(t, store, func(conn *pgxpool.Conn) {
		var got string
		must(t, conn.QueryRow(t.Context(), selectSettings).Scan(&got))
		wantSameSettings(t, got, want)
	})
}

func wantSameSettings(t *testing.T, got, want string) {
	t.Helper()
	kept := strings.Fields(want)
	if changed := slices.DeleteFunc(strings.Fields(got), func(s string) bool { return slices.Contains(kept, s) }); len(changed) > 0 {
		t.Errorf("these settings have changed: %q", changed)
	}
}

func TestTransactionKeepsItsOwnSettings(t *testing.T) {
	t.Parallel()
	source := testdb.Postgres(t).Source
	store := open(t, source, postgres.Config{})
	for name, transact := range transactors {
		must(t, transact(t.Context(), source, func(tx engine.Tx, exec func(string) (string, error)) error {
			_, err := exec("SELECT set_config('lock_timeout', '7s', true)")
			must(t, err)
			want, err := exec(selectSettings)
			must(t, err)
			check := func() {
				t.Helper()
				got, err := exec(selectSettings)
				must(t, err)
				wantSameSettings(t, got, want)
			}
			must(t, tx.Savepoint(t.Context(), store, func(rows engine.Rows) error {
				_, _, wrote := rows.Write(t.Context(), inserts(store, name))
				_, _, got := rows.Get(t.Context(), []operation.ID{{}, {1}})
				_, _, listed := rows.List(t.Context(), engine.Filter{})
				check() // A local kind's work runs here.
				return errors.Join(wrote, got, listed)
			}))
			check()
			if err := writeIn(t, tx, store, inserts(store, "\x00")...); !errors.Is(err, engine.ErrBadRow) {
				t.Errorf("%s: a bad row gave %v", name, err)
			}
			check()
			return nil
		}))
	}
}

func TestUnrelatedWritesDoNotConflictUnderSerializable(t *testing.T) {
	t.Parallel()
	store := open(t, with(t, testdb.Postgres(t).Source, "default_transaction_isolation", "serializable"), postgres.Config{})
	var group sync.WaitGroup
	for writer := range 4 {
		group.Go(func() {
			for i := range 50 {
				writes := inserts(store, fmt.Sprint(writer, i, "a"), fmt.Sprint(writer, i, "b"))
				_, _, err := store.Write(t.Context(), writes)
				if err == nil {
					_, _, err = store.Write(t.Context(), []engine.Write{update(writes[0].New), update(writes[1].New)})
				}
				if coded, ok := errors.AsType[*pgconn.PgError](err); ok && coded.Code == "55P03" {
					continue // A busy server can be slow to grow the table.
				} else if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
}

// pgx cannot send a batch's arrays in the last two modes, which the store replaces.
func TestEveryQueryModeWritesBatches(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			source := with(t, testdb.Postgres(t).Source, "default_query_exec_mode", mode)
			store := open(t, source, postgres.Config{ClockOffset: func() time.Duration { return time.Hour }})
			must(t, insert(t.Context(), store, "a", "b"))
			for _, call := range calls(t.Context(), store) {
				must(t, call())
			}
			// An application's connection keeps its mode, and gets one row at a time.
			for name, transact := range transactors {
				must(t, transact(t.Context(), source, func(tx engine.Tx, _ func(string) (string, error)) error {
					return tx.Savepoint(t.Context(), store, func(rows engine.Rows) error {
						r := storetest.Record(store, name+`'\`)
						r.Request, r.Notes.Reason = []byte("'\\\x00\xff"), `'\`
						_, _, inserted := rows.Write(t.Context(), []engine.Write{{New: r}})
						_, _, updated := rows.Write(t.Context(), []engine.Write{update(r)})
						_, _, got := rows.Get(t.Context(), []operation.ID{r.ID})
						_, _, listed := rows.List(t.Context(), engine.Filter{Scope: "shop", Subject: "order:42", HoldsSubject: true})
						return errors.Join(inserted, updated, got, listed)
					})
				}))
				if r := get(t, store, name+`'\`); r == nil || r.Version != 2 || string(r.Request) != "'\\\x00\xff" || r.Notes.Reason != `'\` {
					t.Errorf("%s stored %+v", name, r)
				}
			}
		})
	}
}
