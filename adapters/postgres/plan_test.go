package postgres_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/storetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

// node is a step of a plan that has run.
type node struct {
	Type     string  `json:"Node Type"`
	Relation string  `json:"Relation Name"`
	Index    string  `json:"Index Name"`
	Cond     string  `json:"Index Cond"`
	Rows     float64 `json:"Actual Rows"`
	Removed  float64 `json:"Rows Removed by Filter"`
	Loops    float64 `json:"Actual Loops"`
	Plans    []node
}

// plans gathers the scans of the statements that a store really runs, under its
// own settings, from the notices of auto_explain.
type plans struct {
	mu    sync.Mutex
	scans []node
}

func (p *plans) add(n node) {
	if n.Relation == "sekali_operations" && strings.HasSuffix(n.Type, "Scan") {
		p.scans = append(p.scans, n)
	}
	for _, child := range n.Plans {
		p.add(child)
	}
}

func (p *plans) take() (scans []node) {
	p.mu.Lock()
	defer p.mu.Unlock()
	scans, p.scans = p.scans, nil
	return scans
}

func explained(t *testing.T, source string) (string, *plans) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), source)
	must(t, err)
	defer conn.Close(t.Context())
	if _, err := conn.Exec(t.Context(), "LOAD 'auto_explain'"); err != nil {
		t.Skipf("plans cannot be seen: %v", err)
	}
	p := &plans{}
	proxy := newProxy(t, source, func(kind byte, body []byte) []byte {
		var notice pgproto3.NoticeResponse
		if kind == 'N' && notice.Decode(body) == nil {
			var explain struct{ Plan node }
			if _, text, _ := strings.Cut(notice.Message, "plan:"); json.Unmarshal([]byte(text), &explain) == nil {
				p.mu.Lock()
				defer p.mu.Unlock()
				p.add(explain.Plan)
			}
		}
		return body
	})
	return with(t, proxy.url, "session_preload_libraries", "auto_explain", "auto_explain.log_min_duration", "0",
		"auto_explain.log_analyze", "on", "auto_explain.log_format", "json", "auto_explain.log_level", "info"), p
}

// grow adds 20,000 records. A tenth are due and a tenth expired, so that a lease
// or a purge has more to choose from than it takes.
const grow = `INSERT INTO sekali_operations (id, bucket, version, owner, retention, created_at, expires_at, check_at, dispatch_at, hook_at,
		attempt, holds_subject, kind, status, review, scope, key, key_path, subject, provider_id, fingerprint)
	SELECT md5(i::text)::uuid, get_byte(decode(md5(i::text), 'hex'), 0), 1, 1, 1, now() - interval '2 days',
		now() + CASE WHEN i % 10 = 0 THEN interval '-1 day' ELSE interval '1 day' END, due, due, CASE WHEN i % 1000 = 1 THEN due END,
		1, true, 'charge', 'committed', CASE WHEN i % 1000 = 1 THEN 'overdue' ELSE '' END, 'shop', i, '', 'order:' || i, 'ch_' || i, ''
	FROM generate_series(1, 20000) i, LATERAL (SELECT CASE WHEN i % 10 = 1 THEN now() - i * interval '1 ms' END) AS t (due)`

func TestStatementsProbeIndexesWhateverTheTablesSize(t *testing.T) {
	t.Parallel()
	plain := testdb.Postgres(t).Source
	source, plans := explained(t, plain)
	store, ctx := open(t, source, postgres.Config{}), t.Context()
	testdb.Exec(t, plain, "ALTER TABLE sekali_operations SET (autovacuum_enabled = off); ANALYZE sekali_operations")

	check := func(size, what string, err error) {
		t.Helper()
		must(t, err)
		scans := plans.take()
		if len(scans) == 0 {
			t.Errorf("%s table, %s: no plan was seen", size, what)
		}
		for _, n := range scans {
			if (n.Rows+n.Removed)*n.Loops > 100 {
				t.Errorf("%s table, %s reads too many rows: %+v", size, what, n)
			} else if size == "empty" && n.Type != "Tid Scan" && (n.Cond == "" || n.Index == "sekali_operations_pkey" && !strings.Contains(n.Cond, "(id = ")) {
				t.Errorf("%s table, %s is no index probe: %+v", size, what, n)
			}
		}
	}
	// A session keeps a plan from its sixth run on.
	const runs = 7
	exercise := func(size string) {
		for _, names := range slices.Repeat([][]string{{"a"}, {"a", "b", "c"}}, runs) {
			var (
				ids              []operation.ID
				updates, deletes []engine.Write
			)
			writes := inserts(store, names...)
			for _, w := range writes {
				w.New.Retention = 0 // Or the store would miss the record, and start a recovery, which reads the table.
				ids, updates, deletes = append(ids, w.ID()), append(updates, update(w.New)), append(deletes, engine.Write{Old: update(w.New).New})
			}
			_, _, err := store.Write(ctx, writes)
			must(t, err)
			_, _, err = store.Get(ctx, ids)
			check(size, "Get", err)
			_, _, err = store.Write(ctx, updates)
			check(size, "update", err)
			_, _, err = store.Write(ctx, deletes)
			check(size, "delete", err)
			if t.Failed() {
				return
			}
		}
	}
	leaseOrPurge := func(size string) {
		exercise(size)
		for _, work := range []engine.Work{engine.WorkCheck, engine.WorkDispatch, engine.WorkHook} {
			_, _, err := store.Lease(ctx, engine.Lease{Work: work, Kind: "charge", For: time.Hour, Limit: 5})
			check(size, "Lease", err)
		}
		_, err := store.Purge(ctx, 5)
		check(size, "Purge", err)
	}

	leaseOrPurge("empty")
	testdb.Exec(t, plain, grow)
	leaseOrPurge("grown")
	testdb.Exec(t, plain, "ANALYZE sekali_operations")
	leaseOrPurge("large")

	for _, filter := range []engine.Filter{
		{Limit: 10}, {Limit: 10, After: operation.ID{0xf0}}, {Limit: 10, Scope: "shop", After: storetest.Record(store, "").ID},
		{Subject: "order:7", Limit: 500}, {Scope: "shop", Subject: "order:7", HoldsSubject: true}, {ProviderID: "ch_7", Limit: 500},
		{Flagged: true, Limit: 500}, {Due: engine.WorkHook, Unflagged: true, MinAge: time.Hour, Limit: 500},
		{Key: "7", Scope: "shop", Limit: 500}, {Text: "ch_7", KeyScopes: []string{"a", "b"}, Limit: 500}, {OwesHook: true, Limit: 500},
		{Statuses: []operation.Status{operation.StatusUnknown, operation.StatusDeclined}, Limit: 500},
	} {
		_, _, err := store.List(ctx, filter)
		check("large", fmt.Sprintf("%+v", filter), err)
	}

	// The statistics still tell of a backlog that is over.
	testdb.Exec(t, plain, `UPDATE sekali_operations SET status = 'queued', check_at = now(), hook_at = now(), review = 'overdue';
		ANALYZE sekali_operations; UPDATE sekali_operations SET status = 'committed', check_at = NULL, hook_at = NULL, review = ''`)
	eng, err := engine.New(store, engine.Config{})
	must(t, err)
	_, err = eng.Stats(ctx)
	check("drained", "Stats", err)
}
