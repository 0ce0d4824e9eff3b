package postgres_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/storetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

// shop is an engine behind a proxy, beside a table that does not refuse duplicates.
type shop struct {
	t        *testing.T
	source   string
	store    *postgres.Store
	engine   *engine.Engine
	provider *enginetest.Provider[string, string]
}

const addEntry = "INSERT INTO entries VALUES ($1)"

func openShop(t *testing.T, pass func(kind byte, body []byte) []byte) *shop {
	t.Helper()
	s := &shop{t: t, source: testdb.Postgres(t).Source, provider: new(enginetest.Provider[string, string])}
	testdb.Exec(t, s.source, "CREATE TABLE entries (entry text NOT NULL)")
	s.store = open(t, newProxy(t, s.source, pass).url, postgres.Config{})
	var err error
	s.engine, err = engine.New(s.store, engine.Config{Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { must(t, s.engine.Close(context.Background())) })
	return s
}

func (s *shop) register(onSettled hook) *engine.Handle[string, string] {
	s.t.Helper()
	charge, err := engine.Register(s.engine, engine.Kind[string, string]{Name: "charge", Provider: s.provider, Retention: operation.Forever, OnSettled: onSettled})
	must(s.t, err)
	return charge
}

func (s *shop) wantEntries(want ...string) {
	s.t.Helper()
	got := value[[]string](s.t, s.source, `SELECT array_agg(entry ORDER BY entry COLLATE "C") FROM entries`)
	if slices.Sort(want); !slices.Equal(got, want) {
		s.t.Fatalf("the table has %q, want %q", got, want)
	}
}

func checkout(ctx context.Context, charge *engine.Handle[string, string], name string) (engine.Result[string], error) {
	return charge.Do(ctx, operation.Key{Scope: "shop", Name: name}, name, postgres.With(func(b *pgx.Batch) { b.Queue(addEntry, name) }))
}

var paidHooks = map[string]hook{
	"BatchHook": postgres.BatchHook(func(b *pgx.Batch, s settled) error { b.Queue(addEntry, s.Request+" paid"); return nil }),
	"Hook": postgres.Hook(func(ctx context.Context, tx pgx.Tx, s settled) error {
		_, err := tx.Exec(ctx, addEntry, s.Request+" paid")
		return err
	}),
}

func TestStatementsTakeEffectOnceWhenACommitsAcknowledgementIsLost(t *testing.T) {
	t.Parallel()
	for name, onSettled := range paidHooks {
		for _, callers := range []int{1, 12} {
			t.Run(fmt.Sprint(name, callers), func(t *testing.T) {
				t.Parallel()
				var (
					toLose atomic.Int64
					wrote  atomic.Bool
				)
				s := openShop(t, func(kind byte, body []byte) []byte {
					if kind == 'C' && (bytes.HasPrefix(body, []byte("INSERT 0 1\x00")) || bytes.HasPrefix(body, []byte("COMMIT"))) {
						wrote.Store(true)
					}
					if kind == 'Z' && body[0] == 'I' && wrote.Swap(false) && toLose.Add(-1) >= 0 {
						return nil
					}
					return body
				})
				charge := s.register(onSettled)
				s.provider.OnCall = func(context.Context, engine.Attempt[string]) { toLose.Store(1) }
				toLose.Store(1)
				var (
					want []string
					all  sync.WaitGroup
				)
				for n := range callers {
					name := fmt.Sprint("k", n)
					want = append(want, name, name+" paid")
					all.Go(func() {
						// A connection that was cut can fail its neighbour's claim, which is then asked again.
						_, err := checkout(t.Context(), charge, name)
						for operation.Retryable(err) && callers > 1 && t.Context().Err() == nil {
							_, err = checkout(t.Context(), charge, name)
						}
						if err != nil {
							t.Error(err)
						}
					})
				}
				all.Wait()
				toLose.Store(0)
				for value[bool](t, s.source, "SELECT EXISTS (SELECT FROM sekali_operations WHERE hook_at IS NOT NULL)") {
					must(t, s.engine.Reconciliation().RunHooks(t.Context(), "charge", func(int, bool) {}))
				}
				if s.wantEntries(want...); len(s.provider.Ledger()) != callers {
					t.Errorf("the provider got %d calls", len(s.provider.Ledger()))
				}
			})
		}
	}
}

// statementsOf returns statements as a write takes them.
func statementsOf(t *testing.T, sql string, args ...any) engine.Statements {
	t.Helper()
	h, _ := postgres.BatchHook(func(b *pgx.Batch, _ settled) error { b.Queue(sql, args...); return nil }).(interface {
		Statements(settled) (engine.Statements, error)
	})
	statements, err := h.Statements(settled{})
	must(t, err)
	return statements
}

type panicking struct{}

func (panicking) MarshalJSON() ([]byte, error) { panic("no") }

func TestSharedCommitRunsTheStatementsOfWritesThatAreMadeOrNamesOneThatCannotStay(t *testing.T) {
	t.Parallel()
	s := openShop(t, nil)
	if s.store.Distributed() {
		t.Skip("on Citus, statements never share a commit")
	}
	must(t, insert(t.Context(), s.store, "duplicate"))
	writes := storetest.Sorted(inserts(s.store, "a", "b", "c", "duplicate"))
	for i, w := range writes {
		writes[i].Statements = statementsOf(t, addEntry, w.New.Key.Name)
	}
	b := slices.IndexFunc(writes, func(w engine.Write) bool { return w.New.Key.Name == "b" })
	for what, c := range map[string]struct {
		statements engine.Statements
		blamed     int
	}{
		"fails":            {statementsOf(t, addEntry, nil), b},
		"is slow":          {statementsOf(t, "SELECT pg_sleep(60)"), b},
		"is misspelled":    {statementsOf(t, "SELECT FROM missing"), b},
		"cannot encode":    {statementsOf(t, "SELECT $1::integer", struct{}{}), b},
		"panics in a cast": {statementsOf(t, "SELECT $1::json", panicking{}), -1},
	} {
		failing := slices.Clone(writes)
		failing[b].Statements = c.statements
		for _, batch := range [][]engine.Write{failing, failing[b : b+1]} {
			_, _, err := s.store.Write(t.Context(), batch)
			// On a busy machine, another's statement can run out of time first.
			if failed, ok := errors.AsType[*engine.StatementsError](err); !ok || len(batch) > 1 && failed.Write != c.blamed && !isTimeout(err) {
				t.Errorf("a statement that %s gave %v", what, err)
			}
		}
	}
	if get(t, s.store, "a") != nil || get(t, s.store, "b") != nil {
		t.Error("a batch that failed was written")
	}
	_, _, err := s.store.Write(t.Context(), writes)
	for isTimeout(err) {
		_, _, err = s.store.Write(t.Context(), writes)
	}
	must(t, err)
	s.wantEntries("a", "b", "c")
}

func isTimeout(err error) bool {
	coded, ok := errors.AsType[interface {
		error
		SQLState() string
	}](err)
	return ok && coded.SQLState() == "57014"
}

// The least of several tries leaves out those that prepare, connect or run out of time.
func TestRoundTripsOfALoneCaller(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]int64{"BatchHook": 2, "Hook": 3, "SubmitTx": 1, "Local": 2, "Transact and Local": 2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var trips atomic.Int64
			count := func(kind byte, body []byte) []byte {
				if kind == 'Z' {
					trips.Add(1)
				}
				return body
			}
			s := openShop(t, count)
			if s.store.Distributed() {
				t.Skip("Citus takes more")
			}
			charge := s.register(paidHooks[name])
			local, err := engine.RegisterLocal(s.engine, engine.LocalKind[string, string]{Name: "credit"})
			must(t, err)
			conn, err := pgx.Connect(t.Context(), newProxy(t, s.source, count).url)
			must(t, err)
			defer conn.Close(t.Context())
			tx, err := conn.Begin(t.Context())
			must(t, err)
			transact := s.transact(newProxy(t, s.source, count).url)
			nothing := func(context.Context) (string, error) { return "", nil }
			least := int64(100)
			for n := 0; n < 50 && least > want; n++ {
				before, key := trips.Load(), operation.Key{Scope: "shop", Name: fmt.Sprint(n)}
				switch name {
				case "SubmitTx":
					_, err = charge.SubmitTx(t.Context(), postgres.Tx(tx), key, "")
				case "Local":
					_, err = local.Do(t.Context(), postgres.Tx(tx), key, "", nothing)
				case "Transact and Local":
					err = transact(t.Context(), func(ctx context.Context, tx pgx.Tx) error {
						_, err := local.Do(ctx, postgres.Tx(tx), key, "", nothing)
						return err
					})
				default:
					_, err = checkout(t.Context(), charge, key.Name)
				}
				must(t, err)
				least = min(least, trips.Load()-before)
			}
			if least != want {
				t.Errorf("it takes %d round trips, want %d", least, want)
			}
		})
	}
}

func TestSessionThatTurnsToAnotherInstallationIsRefusedAndStaysUsable(t *testing.T) {
	t.Parallel()
	source, other := testdb.Postgres(t).Source, testdb.Postgres(t).Source
	store, otherStore := open(t, source, postgres.Config{}), open(t, other, postgres.Config{})
	must(t, pgxTransact(t.Context(), source, func(tx engine.Tx, exec func(string) (string, error)) error {
		must(t, writeIn(t, tx, store, inserts(store, "first")...))
		_, err := exec("SELECT set_config('search_path', '" + value[string](t, other, "SELECT current_schema()") + "', true)")
		must(t, err)
		second := inserts(store, "second")
		second[0].Last = true
		if err := writeIn(t, tx, store, second...); !errors.Is(err, operation.ErrInvalid) {
			t.Errorf("the write gave %v", err)
		}
		return nil
	}))
	if get(t, store, "first") == nil || get(t, otherStore, "second") != nil || value[int](t, other, "SELECT count(*) FROM sekali_operations") != 0 {
		t.Error("the first write is lost, or the second was made")
	}
}
