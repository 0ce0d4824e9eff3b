package storetest

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

var searchCases = []testCase{
	{"FiltersSelectAndCount", filtersSelectAndCount},
	{"PagesCoverEveryRecordOnce", pagesCoverEveryRecordOnce},
}

func (f *fixture) list(filter engine.Filter) []*operation.Record {
	f.Helper()
	records, _, err := f.store.List(f.Context(), filter)
	f.must(err)
	if !slices.IsSortedFunc(records, func(a, b *operation.Record) int { return compareIDs(a.ID, b.ID) }) {
		f.Errorf("%+v is not in ID order", filter)
	}
	return records
}

func filtersSelectAndCount(f *fixture) {
	f.add("old", dueIn(engine.WorkHook, day))
	f.add("expired", holding, expiresIn(day), dueIn(engine.WorkCheck, 0), func(r *operation.Record) {
		r.Subject, r.ProviderID, r.Review = "order:1", "ch_1", operation.Overdue
	})
	f.db.Advance(200 * day)
	f.add("paid", committed, holding, expiresIn(30*time.Minute), func(r *operation.Record) { r.ProviderID = "ch_1" })
	f.add("refund", released, dueIn(engine.WorkCheck, 0), func(r *operation.Record) { r.Kind, r.Review = "refund", operation.Conflict })
	f.add("queued", dueIn(engine.WorkDispatch, 0), dueIn(engine.WorkCheck, 30*time.Minute), func(r *operation.Record) {
		r.Status, r.Review = operation.StatusQueued, operation.Overdue
	})
	bucket := f.record("").ID.Bucket()
	for i := 0; ; i++ {
		r := f.record("neighbour", holding, func(r *operation.Record) { r.Key.Scope, r.ProviderID = fmt.Sprint(i), "ch_2" })
		if r.ID.Bucket() == bucket {
			f.insert(r)
			break
		}
	}

	tested := map[string]bool{"After": true, "Limit": true} // The paging case has these.
	for _, c := range []struct {
		filter engine.Filter
		want   []string
	}{
		{engine.Filter{}, []string{"old", "paid", "refund", "queued", "neighbour"}},
		{engine.Filter{Kind: "refund"}, []string{"refund"}},
		{engine.Filter{Scope: "shop"}, []string{"old", "paid", "refund", "queued"}},
		{engine.Filter{Subject: "order:42"}, []string{"paid", "refund", "neighbour"}},
		{engine.Filter{Subject: "order:1"}, nil},
		{engine.Filter{ProviderID: "ch_1"}, []string{"paid"}},
		{engine.Filter{Statuses: []operation.Status{operation.StatusCommitted}}, []string{"paid"}},
		{engine.Filter{Statuses: []operation.Status{operation.StatusQueued, operation.StatusCommitted}}, []string{"paid", "queued"}},
		{engine.Filter{Flagged: true}, []string{"refund", "queued"}},
		{engine.Filter{Unflagged: true}, []string{"old", "paid", "neighbour"}},
		{engine.Filter{Flagged: true, Unflagged: true}, nil},
		{engine.Filter{HoldsSubject: true}, []string{"paid", "neighbour"}},
		{engine.Filter{Due: engine.WorkCheck}, []string{"refund"}},
		{engine.Filter{Due: engine.WorkDispatch}, []string{"queued"}},
		{engine.Filter{Due: engine.WorkHook}, []string{"old"}},
		{engine.Filter{MinAge: 200 * day}, []string{"old"}},
		{engine.Filter{MinAge: 200*day + 30*time.Minute}, nil},
		{engine.Filter{Scope: "shop", Subject: "order:42", HoldsSubject: true}, []string{"paid"}},
		{engine.Filter{Due: engine.WorkHook, Kind: "charge", Unflagged: true, MinAge: time.Hour}, []string{"old"}},
		{engine.Filter{Due: engine.WorkCheck, Flagged: true, Subject: "order:42"}, []string{"refund"}},
		{engine.Filter{Kind: "refund", ProviderID: "ch_1"}, nil},
	} {
		records := f.list(c.filter)
		f.wantNames(c.filter, records, c.want...)
		want := map[string]int{}
		for _, r := range records {
			want[r.Kind]++
		}
		c.filter.Limit = 1
		got, err := f.store.Count(f.Context(), c.filter)
		if f.must(err); !maps.Equal(got, want) {
			f.Errorf("Count(%+v) = %v, want %v", c.filter, got, want)
		}
		for field, value := range reflect.ValueOf(c.filter).Fields() {
			tested[field.Name] = tested[field.Name] || !value.IsZero()
		}
	}
	for name, ok := range tested {
		if !ok {
			f.Errorf("the suite has no case for Filter.%s", name)
		}
	}
}

func pagesCoverEveryRecordOnce(f *fixture) {
	records := make([]*operation.Record, 60)
	for i := range records {
		records[i] = f.record(fmt.Sprint(i), released, dueIn(engine.WorkCheck, -time.Duration(i)*time.Second), func(r *operation.Record) {
			r.Key.Scope, r.Review = fmt.Sprint("shop ", i%4), operation.Overdue
		})
	}
	f.insert(records...)
	for _, filter := range []engine.Filter{{}, {Scope: "shop 1"}, {Subject: "order:42"}, {Flagged: true}, {Due: engine.WorkCheck}} {
		var want []string
		for _, r := range records {
			if filter.Scope == "" || filter.Scope == r.Key.Scope {
				want = append(want, r.Key.Name)
			}
		}
		var got []*operation.Record
		for filter.Limit = 7; len(got) < len(want); filter.After = got[len(got)-1].ID {
			page := f.list(filter)
			if size := min(filter.Limit, len(want)-len(got)); len(page) != size {
				f.Fatalf("%+v gave %d records, want %d", filter, len(page), size)
			}
			got = append(got, page...)
		}
		f.wantNames(filter, append(got, f.list(filter)...), want...)
	}
}
