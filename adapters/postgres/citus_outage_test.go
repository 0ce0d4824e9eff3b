package postgres_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/storetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
	"github.com/sekali-go/sekali/reconciler"
)

// These tests disturb the whole cluster, so none of them is parallel.

// underLoad makes payments before, during and after disturb. Each has to be sent
// once, and be stored as committed.
func underLoad(t *testing.T, source string, disturb func()) {
	t.Helper()
	ctx, quiet := t.Context(), slog.New(slog.DiscardHandler)
	eng, err := engine.New(open(t, source, postgres.Config{}), engine.Config{Logger: quiet})
	must(t, err)
	defer eng.Close(ctx)
	provider := &enginetest.Provider[int64, int64]{}
	// An outage can leave a call unknown that was never sent, and only a cancel proves that.
	charge, err := engine.Register(eng, engine.Kind[int64, int64]{
		Name: "charge", Provider: provider.WithCancel(), Timeout: 5 * time.Second, Retention: time.Hour,
	})
	must(t, err)
	rec, err := reconciler.New(eng, reconciler.Config{Logger: quiet})
	must(t, err)

	var (
		begun, paid atomic.Int64
		stop        atomic.Bool
		callers     sync.WaitGroup
	)
	defer callers.Wait()
	defer stop.Store(true)
	for range 32 {
		callers.Go(func() {
			for !stop.Load() {
				n := begun.Add(1)
				for until := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
					_, err := charge.Do(ctx, operation.Key{Scope: fmt.Sprint(n % 12), Name: fmt.Sprint(n)}, n)
					if err == nil {
						break
					} else if !operation.Retryable(err) || time.Now().After(until) {
						t.Errorf("payment %d: %v", n, err)
						return
					}
				}
				paid.Add(1)
			}
		})
	}
	payMore := func() {
		for want := paid.Load() + 300; paid.Load() < want && !t.Failed(); time.Sleep(20 * time.Millisecond) {
			_, _ = rec.Once(ctx) // It may meet the outage's last errors.
		}
	}
	payMore()
	disturb()
	payMore()
	stop.Store(true)
	callers.Wait()

	sent := map[int64]bool{}
	for _, call := range provider.Ledger() {
		if sent[call.Request] {
			t.Errorf("payment %d was sent twice", call.Request)
		}
		sent[call.Request] = true
	}
	stored := value[int64](t, source, "SELECT count(*) FROM sekali_operations WHERE status = 'committed'")
	if n := begun.Load(); int64(len(sent)) != n || stored != n {
		t.Errorf("of %d payments, %d were sent and %d are committed", n, len(sent), stored)
	}
}

func TestDistributingUnderLoadLosesNothing(t *testing.T) {
	db := testdb.Citus(t)
	underLoad(t, db.Source, func() { db.Open(t) })
}

func TestShardMovesUnderLoadLoseNothing(t *testing.T) {
	_, source := distributed(t)
	underLoad(t, source, func() {
		for i, mode := range []string{"block_writes", "force_logical"} {
			value[string](t, source, `SELECT citus_move_shard_placement(shardid, here.nodeid, (
					SELECT min(nodeid) FROM pg_dist_node WHERE shouldhaveshards AND nodeid <> here.nodeid), $2::citus.shard_transfer_mode)::text
				FROM pg_dist_placement JOIN pg_dist_node here USING (groupid)
				WHERE shardid = (SELECT get_shard_id_for_distribution_column('sekali_operations', $1::smallint))`,
				value[int](t, source, "SELECT min(bucket) FROM sekali_operations WHERE scope = $1", fmt.Sprint(i)), mode)
		}
	})
}

func TestWorkersCrashUnderLoadLosesNothing(t *testing.T) {
	_, source := distributed(t)
	if os.Getenv(testdb.RestartVariable) == "" {
		t.Skipf("%s is not set", testdb.RestartVariable)
	}
	// Without the store's own setting, the crash would lose the last commits.
	setOnWorkers(t, source, "synchronous_commit", "off")
	underLoad(t, source, func() { must(t, testdb.RestartWorker(t.Context())) })
}

// setOnWorkers changes a setting of the workers until the test ends.
func setOnWorkers(t *testing.T, source, name, to string) {
	t.Helper()
	alter := func(sql string) {
		testdb.Exec(t, source, "SELECT run_command_on_workers($$"+sql+"$$), run_command_on_workers('SELECT pg_reload_conf()')")
	}
	t.Cleanup(func() { alter("ALTER SYSTEM RESET " + name) })
	alter("ALTER SYSTEM SET " + name + " = '" + to + "'")
	for !value[bool](t, source, "SELECT bool_and(result = $2) FROM run_command_on_workers('SHOW ' || $1)", name, to) {
		time.Sleep(10 * time.Millisecond)
	}
}

// A worker waits for a standby that does not exist, which holds it inside its commit.
func TestWorkersTroubleInsideACommitIsNeitherSuccessNorProof(t *testing.T) {
	store, source := distributed(t)
	many := spread(store, 20)
	t.Cleanup(func() { testdb.Exec(t, source, "SELECT recover_prepared_transactions()") }) // Sooner than Citus would.
	setOnWorkers(t, source, "synchronous_commit", "off")
	setOnWorkers(t, source, "synchronous_standby_names", "absent")
	time.Sleep(200 * time.Millisecond) // The checkpointer has to hear of it too.

	for i, end := range []string{"pg_cancel_backend", "pg_terminate_backend"} {
		// A lone row commits in one phase, and a batch across buckets in two.
		for _, writes := range [][]engine.Write{inserts(store, end), storetest.Sorted(many[i*20:][:20])} {
			ended := make(chan error, 1)
			go func() { _, _, err := store.Write(t.Context(), writes); ended <- err }()
			for len(ended) == 0 {
				testdb.Exec(t, source, "SELECT run_command_on_workers($$SELECT count("+end+"(pid)) FROM pg_stat_activity WHERE wait_event = 'SyncRep'$$)")
			}
			if err := <-ended; err == nil || errors.Is(err, engine.ErrNotWritten) {
				t.Errorf("after %s, a write of %d rows gave %v", end, len(writes), err)
			}
		}
	}
}
