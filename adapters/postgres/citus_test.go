package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/storetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/internal/testkit"
	"github.com/sekali-go/sekali/operation"
)

// distributed returns a store on Citus, and its URL.
func distributed(t *testing.T) (*postgres.Store, string) {
	t.Helper()
	db := testdb.Citus(t)
	db.Open(t)
	return open(t, db.Source, postgres.Config{}), db.Source
}

// spread returns inserts of two records in each of some scopes. The later the scope,
// the longer they have been due and expired.
func spread(store engine.Store, scopes int) (writes []engine.Write) {
	for i := range 2 * scopes {
		r := storetest.Record(store, fmt.Sprint(i))
		r.Key.Scope = fmt.Sprint("shop-", i/2)
		r.ID = store.Installation().ID(r.Key)
		r.CheckAt = operation.Origin().Add(-time.Duration(i+1) * time.Minute)
		r.ExpiresAt = r.CheckAt
		writes = append(writes, engine.Write{New: r})
	}
	return storetest.Sorted(writes)
}

func idsOf(writes []engine.Write) (ids []operation.ID) {
	for _, w := range writes {
		ids = append(ids, w.ID())
	}
	return ids
}

func updatesOf(writes []engine.Write) (updates []engine.Write) {
	for _, w := range writes {
		updates = append(updates, update(w.New))
	}
	return updates
}

func writeAll(t *testing.T, store engine.Rows, writes []engine.Write) time.Time {
	t.Helper()
	made, now, err := store.Write(t.Context(), writes)
	if must(t, err); slices.Contains(made, false) {
		t.Fatalf("made = %v", made)
	}
	return now
}

// holdRow writes in a transaction that stays open until the test ends.
func holdRow(t *testing.T, store engine.Store, source string, w engine.Write) pgx.Tx {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), source)
	must(t, err)
	t.Cleanup(func() { conn.Close(context.Background()) })
	tx, err := conn.Begin(t.Context())
	must(t, err)
	must(t, postgres.Tx(tx).Savepoint(t.Context(), store, func(rows engine.Rows) error {
		_, _, err := rows.Write(t.Context(), []engine.Write{w})
		return err
	}))
	return tx
}

func TestOpenStoresCarryOnWhenTheTableIsDistributed(t *testing.T) {
	t.Parallel()
	source, ctx := testdb.Citus(t).Source, t.Context()
	store := open(t, source, postgres.Config{})
	old := spread(store, 20)
	writeAll(t, store, old)
	ids := idsOf(old)
	before, _, err := store.Get(ctx, ids)
	must(t, err)

	// Each step is the first thing that one store does afterwards.
	steps := []func(*postgres.Store){
		func(s *postgres.Store) {
			after, _, err := s.Get(ctx, ids)
			if must(t, err); !reflect.DeepEqual(after, before) {
				t.Error("the records have changed")
			}
			writeAll(t, s, inserts(s, "alone"))
		},
		func(s *postgres.Store) {
			if now := writeAll(t, s, inserts(s, "a", "b")); !s.Distributed() || !get(t, s, "a").CreatedAt.Equal(now) {
				t.Errorf("the inserts went as plain ones, or their time is not %v", now)
			}
		},
		func(s *postgres.Store) {
			writeAll(t, s, storetest.Sorted(append(updatesOf(old), inserts(s, "c", "d")...)))
		},
		func(s *postgres.Store) {
			submit := func(tx engine.Tx, _ func(string) (string, error)) error {
				save := func(rows engine.Rows) error { _, _, err := rows.Write(ctx, inserts(s, "in a transaction")); return err }
				if err := tx.Savepoint(ctx, s, save); !errors.Is(err, engine.ErrNotWritten) {
					t.Errorf("the first try gave %v", err)
				}
				return tx.Savepoint(ctx, s, save)
			}
			must(t, pgxTransact(ctx, source, submit))
		},
		func(s *postgres.Store) {
			leased, _, err := s.Lease(ctx, engine.Lease{Work: engine.WorkCheck, Kind: "charge", For: time.Hour, Limit: 99})
			if must(t, err); len(leased) != len(old) {
				t.Errorf("%d records were leased", len(leased))
			}
		},
		func(s *postgres.Store) {
			purged, err := s.Purge(ctx, 99)
			if must(t, err); purged != len(old) {
				t.Errorf("%d records were purged", purged)
			}
		},
	}
	var stores []*postgres.Store
	for range steps {
		stores = append(stores, open(t, source, postgres.Config{}))
	}
	for _, want := range []bool{true, false} {
		if changed, err := store.Distribute(ctx); err != nil || changed != want {
			t.Fatalf("Distribute = %t, %v, want %t", changed, err, want)
		}
	}
	if size := value[int64](t, source, "SELECT pg_relation_size('sekali_operations')"); size != 0 {
		t.Errorf("the coordinator keeps %d bytes of old rows", size)
	}
	for i, step := range steps {
		if step(stores[i]); !stores[i].Distributed() {
			t.Errorf("store %d has not noticed", i)
		}
	}
}

func TestTableThatCitusManagesOnTheCoordinatorWorksAndCanBeDistributed(t *testing.T) {
	t.Parallel()
	source := testdb.Citus(t).Source
	store := open(t, source, postgres.Config{})
	testdb.Exec(t, source, "SELECT citus_add_local_table_to_metadata('sekali_operations')")
	writes := spread(store, 3)
	writeAll(t, store, writes)
	writeAll(t, store, updatesOf(writes))
	if changed, err := store.Distribute(t.Context()); err != nil || !changed {
		t.Fatalf("Distribute = %t, %v", changed, err)
	}
	if purged, err := store.Purge(t.Context(), 9); err != nil || purged != len(writes) {
		t.Errorf("Purge = %d, %v", purged, err)
	}
}

func TestBucketsOfAShardShareOneStatement(t *testing.T) {
	t.Parallel()
	store, _ := distributed(t)
	writes := slices.DeleteFunc(spread(store, 100), func(w engine.Write) bool { return store.Shard(w.ID().Bucket()) != 1 })
	if len(writes) == 200 || writes[0].ID().Bucket() == writes[len(writes)-1].ID().Bucket() {
		t.Fatalf("a shard has %d of the records, or only one bucket", len(writes))
	}
	for what, run := range map[string]func(engine.Store){
		"insert": func(s engine.Store) { _, _, _ = s.Write(t.Context(), writes) },
		"update": func(s engine.Store) { _, _, _ = s.Write(t.Context(), updatesOf(writes)) },
		"Get":    func(s engine.Store) { _, _, _ = s.Get(t.Context(), idsOf(writes)) },
	} {
		plan, err := store.Explain(run)
		if must(t, err); strings.Count(plan, "Task Count: ") != 1 || !strings.Contains(plan, "Task Count: 1\n") {
			t.Errorf("%s is not one statement for one shard:\n%.1500s", what, plan)
		}
	}
}

func TestOpenStoresCarryOnWhenShardsAreSplit(t *testing.T) {
	t.Parallel()
	store, source := distributed(t)
	writes := spread(store, 50)
	writeAll(t, store, writes)
	reader, writer, purger := open(t, source, postgres.Config{}), open(t, source, postgres.Config{}), open(t, source, postgres.Config{})
	testdb.Exec(t, source, "SELECT alter_distributed_table('sekali_operations', shard_count => 7)")

	records, _, err := reader.Get(t.Context(), idsOf(writes))
	if must(t, err); slices.Contains(records, nil) {
		t.Error("a record was not found")
	}
	writeAll(t, writer, updatesOf(writes))
	if purged, err := purger.Purge(t.Context(), 999); err != nil || purged != len(writes) {
		t.Errorf("Purge = %d, %v", purged, err)
	}
	testkit.Until(t, "the writer to know the new shards", func() bool {
		return slices.ContainsFunc(writes, func(w engine.Write) bool { return writer.Shard(w.ID().Bucket()) > 3 })
	})
}

func TestBatchAcrossWorkersIsAllOrNothing(t *testing.T) {
	t.Parallel()
	store, source := distributed(t)
	writes := spread(store, 20)
	writeAll(t, store, writes)
	updates := updatesOf(writes)
	tx := holdRow(t, store, source, updates[len(updates)-1])
	if _, _, err := store.Write(t.Context(), updates); !errors.Is(err, engine.ErrLocked) {
		t.Fatalf("a batch with a locked row gave %v", err)
	}
	must(t, tx.Rollback(t.Context()))
	writeAll(t, store, updates)
}

func TestLeaseAndPurgeTakeTheOldestOfAllShards(t *testing.T) {
	t.Parallel()
	store, source := distributed(t)
	writes := spread(store, 20)
	writeAll(t, store, writes)
	// The oldest is locked, which must not keep other shards from their turn.
	slices.SortFunc(writes, func(a, b engine.Write) int { return a.New.CheckAt.Compare(b.New.CheckAt) })
	sameShard := func(r *operation.Record) bool {
		return store.Shard(r.ID.Bucket()) == store.Shard(writes[0].ID().Bucket())
	}
	holdRow(t, store, source, update(writes[0].New))

	leased, _, err := store.Lease(t.Context(), engine.Lease{Work: engine.WorkCheck, Kind: "charge", For: time.Hour, Limit: 9})
	if must(t, err); len(leased) != 9 {
		t.Fatalf("%d records were leased", len(leased))
	}
	for _, r := range leased {
		if !slices.Contains(idsOf(writes[1:10]), r.ID) && !sameShard(r) {
			t.Errorf("%s was leased before its turn", r.Key.Name)
		}
	}
	for _, want := range []int{30, 9, 0} {
		if purged, err := store.Purge(t.Context(), 30); err != nil || purged != want {
			t.Errorf("Purge = %d, %v, want %d", purged, err, want)
		}
	}
}

func TestIdleLeaseDoesNotVisitBuckets(t *testing.T) {
	t.Parallel()
	_, source := distributed(t)
	var updates atomic.Int64
	proxy := newProxy(t, source, func(kind byte, body []byte) []byte {
		if kind == 'C' && strings.HasPrefix(string(body), "UPDATE") {
			updates.Add(1)
		}
		return body
	})
	store := open(t, proxy.url, postgres.Config{})
	writeAll(t, store, spread(store, 1))
	for range 3 {
		_, _, err := store.Lease(t.Context(), engine.Lease{Work: engine.WorkCheck, Kind: "charge", For: time.Hour, Limit: 9})
		must(t, err)
	}
	if updates.Load() != 1 {
		t.Errorf("%d updates were sent for one bucket with work", updates.Load())
	}
}

// Only a commit in two phases keeps a table on the coordinator in step with a worker.
func TestApplicationsTransactionCommitsInTwoPhases(t *testing.T) {
	t.Parallel()
	store, source := distributed(t)
	for i, spread := range []string{"", "SELECT create_reference_table('%s')", "SELECT create_distributed_table('%s', 'n', colocate_with => 'none')"} {
		name := fmt.Sprint("orders", i)
		testdb.Exec(t, source, "CREATE TABLE "+name+" (n integer); "+strings.Replace(spread, "%s", name, 1))
		tx := holdRow(t, store, source, inserts(store, name)[0])
		_, err := tx.Exec(t.Context(), "INSERT INTO "+name+" VALUES (1)")
		must(t, err)
		var id, settings string
		must(t, tx.QueryRow(t.Context(), `SELECT pg_current_xact_id()::xid::text,
			current_setting('lock_timeout') || ' ' || current_setting('citus.propagate_set_commands')`).Scan(&id, &settings))
		must(t, tx.Commit(t.Context()))
		if settings != "0 none" {
			t.Errorf("the transaction was left with the settings %q", settings)
		}
		if !value[bool](t, source, "SELECT EXISTS (SELECT FROM pg_dist_transaction WHERE xmin::text = $1)", id) {
			t.Errorf("the commit with %s had one phase", name)
		}
		if get(t, store, name) == nil || value[int](t, source, "SELECT count(*) FROM "+name) != 1 {
			t.Errorf("the commit with %s lost a row", name)
		}
	}
}

func TestInsertsOfOneBucketGoStraightToTheirShard(t *testing.T) {
	t.Parallel()
	store, source := distributed(t)
	var names []string
	for i := range 9 { // A list of nine is padded.
		names = append(names, fmt.Sprint(i))
	}
	writes := inserts(store, names...)
	plan, err := store.Explain(func(s engine.Store) { _, _, _ = s.Write(t.Context(), writes) })
	if must(t, err); !strings.Contains(plan, "Task Count: 1\n") {
		t.Errorf("the insert does not go straight to one shard:\n%s", plan)
	}
	writeAll(t, store, writes)
	if stored := value[int](t, source, "SELECT count(DISTINCT key) FROM sekali_operations"); stored != len(names) {
		t.Errorf("%d records are stored", stored)
	}
}

// Statistics say that a bucket is empty, and then it grows.
func TestBatchesProbeTheKeyOnShards(t *testing.T) {
	t.Parallel()
	_, source := distributed(t)
	onShards := func(sql string) {
		t.Helper()
		if !value[bool](t, source, "SELECT bool_and(success) FROM run_command_on_shards('sekali_operations', $1)", sql) {
			t.Fatalf("%s failed", sql)
		}
	}
	onShards("ALTER TABLE %s SET (autovacuum_enabled = off)")
	for _, before := range []string{"ANALYZE sekali_operations", grow + "; ANALYZE sekali_operations"} {
		store := open(t, source, postgres.Config{})
		var names []string
		for i := range 200 {
			names = append(names, fmt.Sprint("new ", i))
		}
		writes := inserts(store, names...)
		bucket := writes[0].ID().Bucket()
		testdb.Exec(t, source, "TRUNCATE sekali_operations")
		testdb.Exec(t, source, before)
		testdb.Exec(t, source, strings.NewReplacer("get_byte(decode(md5(i::text), 'hex'), 0)", fmt.Sprint(bucket), "20000", "5000",
			"md5(i::text)", "md5('more' || i)", "'order:'", "'more:'").Replace(grow))

		for what, run := range map[string]func(engine.Store){
			"update": func(s engine.Store) { _, _, _ = s.Write(t.Context(), updatesOf(writes)) },
			"Get":    func(s engine.Store) { _, _, _ = s.Get(t.Context(), idsOf(writes)) },
		} {
			plan, err := store.Explain(run)
			if must(t, err); !strings.Contains(plan, "Task Count: 1\n") || !probe.MatchString(plan) {
				t.Errorf("after %.20q, %s is no probe of one shard:\n%.1500s", before, what, plan)
			}
		}
	}
}

var probe = regexp.MustCompile(`Index Cond: \(\(bucket = .*\) AND \(id = `)
