package sqlite_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func wantPlan(t *testing.T, store *sqlite.Store, what any, statement, index string) {
	t.Helper()
	var plan string
	must(t, table.Each(t.Context(), store.DB(), "EXPLAIN QUERY PLAN "+statement, make([]any, table.Stored.Len()), func(row table.Scanner) error {
		var step string
		err := row.Scan(new(int), new(int), new(int), &step)
		plan += step + "\n"
		return err
	}))
	if !strings.Contains(plan, "INDEX "+index) || strings.Contains(plan, "SCAN sekali_operations\n") {
		t.Errorf("%+v does not use %s:\n%s", what, index, plan)
	}
}

func TestStatementsUseTheirIndexes(t *testing.T) {
	t.Parallel()
	store := open(t, newPath(t), sqlite.Config{})
	for statement, index := range sqlite.Statements() {
		wantPlan(t, store, statement, statement, index)
	}
}

func TestFiltersUseTheirIndexes(t *testing.T) {
	t.Parallel()
	store := open(t, newPath(t), sqlite.Config{})
	const key = "sqlite_autoindex_sekali_operations_1"
	for _, c := range []struct {
		filter engine.Filter
		index  string
	}{
		{engine.Filter{Scope: "shop"}, key + " (bucket=?"},
		{engine.Filter{Subject: "order:42"}, "sekali_subject (subject=?"},
		{engine.Filter{Scope: "shop", Subject: "order:42"}, "sekali_subject (subject=?"},
		{engine.Filter{Scope: "shop", Subject: "order:42", HoldsSubject: true}, "sekali_exclusive (subject=? AND scope=?)"},
		{engine.Filter{Kind: "charge", ProviderID: "ch_1"}, "sekali_provider (provider_id=?)"},
		{engine.Filter{Scope: "shop", ProviderID: "ch_1"}, "sekali_provider (provider_id=?)"},
		{engine.Filter{Reference: operation.ID{1, 6: 0x80}.String()}, key + " (bucket=? AND id=?)"},
		{engine.Filter{Reference: operation.ID{1, 6: 0x40}.String()}, key + " (bucket=? AND id>? AND id<?)"},
		{engine.Filter{Scope: "shop", Key: "k"}, key + " (bucket=? AND id=?)"},
		{engine.Filter{Text: "k"}, "sekali_subject (subject=?"},
		{engine.Filter{Text: "k"}, "sekali_provider (provider_id=?)"},
		{engine.Filter{Text: "k", KeyScopes: []string{"a", "b"}}, key + " (bucket=? AND id=?)"},
		{engine.Filter{Statuses: []operation.Status{operation.StatusQueued, operation.StatusDeclined}}, "sekali_status (status=?"},
		{engine.Filter{Statuses: []operation.Status{operation.StatusInFlight, operation.StatusPreparing}}, "sekali_check"},
		{engine.Filter{Kind: "charge", MaxAge: time.Hour}, "sekali_created (created_at>?)"},
		{engine.Filter{OwesHook: true}, "sekali_hook"},
		{engine.Filter{Review: operation.Conflict}, "sekali_flagged"},
		{engine.Filter{Flagged: true}, "sekali_flagged"},
		{engine.Filter{Scope: "shop", Flagged: true}, "sekali_flagged (bucket=?"},
		{engine.Filter{Due: engine.WorkCheck}, "sekali_check"},
		{engine.Filter{Due: engine.WorkDispatch}, "sekali_dispatch"},
		{engine.Filter{Due: engine.WorkHook, Unflagged: true, MinAge: time.Hour}, "sekali_hook"},
		{engine.Filter{Due: engine.WorkCheck, Kind: "charge", Unflagged: true}, "sekali_check (kind=? AND check_at<?)"},
	} {
		for _, c.filter.After = range []operation.ID{{}, {1}} {
			c.filter.Limit = 500
			list, count := store.Searches(c.filter)
			wantPlan(t, store, c.filter, list, c.index)
			wantPlan(t, store, c.filter, count, c.index)
		}
	}

	// A later page starts where the last one ended.
	list, _ := store.Searches(engine.Filter{After: operation.ID{1}})
	wantPlan(t, store, "a page", list, key+" ((bucket,id)>(?,?))")
	list, _ = store.Searches(engine.Filter{After: operation.ID{1}, Scope: "shop"})
	wantPlan(t, store, "a scope's page", list, key+" (bucket=? AND id>?)")
}
