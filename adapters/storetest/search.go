package storetest

import (
	"cmp"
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
	{"NewestComeFirstHoweverManyThereAre", newestComeFirst},
	{"TalliesGroupWhatIsAlike", talliesGroupWhatIsAlike},
	{"NoFilterSelectsARecordWithNoKind", noFilterSelectsARecordWithNoKind},
}

func noFilterSelectsARecordWithNoKind(f *fixture) {
	f.add("operation")
	f.wantStored(f.add("other", func(r *operation.Record) { r.Kind = "" }))
	for _, filter := range []engine.Filter{{}, {Newest: true}, {Scope: "shop"}} {
		f.wantNames(filter, f.list(filter), "operation")
		tallies, _, err := f.store.Tally(f.Context(), filter, 0)
		if f.must(err); len(tallies) != 1 || tallies[0].Count != 1 {
			f.Errorf("%+v counts %+v", filter, tallies)
		}
	}
}

func (f *fixture) list(filter engine.Filter) []*operation.Record {
	f.Helper()
	records, _, err := f.store.List(f.Context(), filter)
	f.must(err)
	order := func(a, b *operation.Record) int { return compareIDs(a.ID, b.ID) }
	if filter.Newest {
		order = newestFirst
	}
	if !slices.IsSortedFunc(records, order) {
		f.Errorf("%+v is not in order", filter)
	}
	return records
}

func newestFirst(a, b *operation.Record) int {
	return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), compareIDs(b.ID, a.ID))
}

func newestComeFirst(f *fixture) {
	// Some bursts are too large to sort for each page, and long gaps lie between them.
	for burst, size := range []int{40, 2600, 2600, 3, 30} {
		records := make([]*operation.Record, size)
		for i := range records {
			records[i] = f.record(fmt.Sprint(burst, " ", i), released, committed, func(r *operation.Record) {
				if r.Key.Scope = fmt.Sprint("shop ", i%2); i%100 == 1 {
					r.Status = operation.StatusDeclined
				}
			})
		}
		f.insert(records...)
		f.db.Advance([]time.Duration{400 * day, time.Second, 3 * day, time.Hour, 0}[burst])
	}
	for _, filter := range []engine.Filter{
		{}, {Scope: "shop 1"}, {Statuses: []operation.Status{operation.StatusDeclined}}, {MinAge: day, MaxAge: 9 * day},
		{Text: "0 1", Match: engine.MatchPart}, {Text: "order:42"},
	} {
		want := f.list(filter)
		slices.SortFunc(want, newestFirst)
		filter.Newest, filter.Limit = true, 50
		for _, at := range []int{0, 1, 40, len(want) / 2, len(want) - 60, len(want) - 1} {
			if at = min(max(at, 0), len(want)); at > 0 {
				filter.After, filter.AfterCreated = want[at-1].ID, want[at-1].CreatedAt
			} else {
				filter.After = operation.ID{}
			}
			same := func(a, b *operation.Record) bool { return a.ID == b.ID }
			if got := f.list(filter); len(want) == 0 || !slices.EqualFunc(got, want[at:min(at+filter.Limit, len(want))], same) {
				f.Errorf("%+v: the %d records from number %d of %d are not the right ones", filter, len(got), at, len(want))
			}
		}
	}
	tallies, _, err := f.store.Tally(f.Context(), engine.Filter{Limit: 10}, 0)
	f.must(err)
	n := 0
	for _, t := range tallies {
		n += t.Count
	}
	if n < 10 {
		f.Errorf("a tally with a limit of 10 stopped at %d", n)
	}
}

func filtersSelectAndCount(f *fixture) {
	f.add("old", dueIn(engine.WorkHook, day))
	f.add("expired", holding, expiresIn(day), dueIn(engine.WorkCheck, 0), func(r *operation.Record) {
		r.Subject, r.ProviderID, r.Review = "order:1", "ch_1", operation.Overdue
	})
	f.db.Advance(200 * day)
	f.add("paid", committed, holding, expiresIn(30*time.Minute), func(r *operation.Record) { r.ProviderID, r.ReversedAt = "ch_1", in(0) })
	f.add("refund", released, dueIn(engine.WorkCheck, 0), func(r *operation.Record) { r.Kind, r.Review = "refund", operation.Conflict })
	f.add("queued", dueIn(engine.WorkDispatch, 0), dueIn(engine.WorkCheck, 30*time.Minute), func(r *operation.Record) {
		r.Status, r.Review = operation.StatusQueued, operation.Overdue
	})
	paid := f.record("paid")
	bucket, nearby := paid.ID.Bucket(), *paid
	nearby.ID[len(operation.IDPrefix{})-1]++
	inForm := func(r operation.Record, form operation.ReferenceForm) string {
		r.ReferenceForm = form
		return r.Reference()
	}
	for i := 0; ; i++ {
		r := f.record("neighbour", holding, func(r *operation.Record) { r.Key.Scope, r.ProviderID = fmt.Sprint(i), "ch_2" })
		if r.ID.Bucket() == bucket {
			f.insert(r)
			break
		}
	}

	old := f.list(engine.Filter{Key: "old"})[0].CreatedAt
	tested := map[string]bool{"After": true, "Limit": true, "Cursor": true, "Newest": true, "AfterCreated": true} // Those are for pages.
	for _, c := range []struct {
		filter engine.Filter
		want   []string
	}{
		{engine.Filter{}, []string{"old", "paid", "refund", "queued", "neighbour"}},
		{engine.Filter{Kind: "refund"}, []string{"refund"}},
		{engine.Filter{Kind: "payout", Aliases: []string{"transfer", "refund"}}, []string{"refund"}},
		{engine.Filter{Text: "neighbour", Match: engine.MatchWhole}, []string{"neighbour"}},
		{engine.Filter{Text: "ch_1", Match: engine.MatchWhole}, []string{"paid"}},
		{engine.Filter{Text: "ch_", Match: engine.MatchWhole}, nil},
		{engine.Filter{Text: "CH_", Match: engine.MatchPart}, []string{"paid", "neighbour"}},
		{engine.Filter{Text: "DER:4", Match: engine.MatchPart, Scope: "shop"}, []string{"paid", "refund"}},
		{engine.Filter{Text: "Ueu", Match: engine.MatchPart}, []string{"queued"}},
		{engine.Filter{Text: paid.Reference(), Match: engine.MatchPart}, []string{"paid"}},
		{engine.Filter{Text: "%", Match: engine.MatchPart}, nil},
		{engine.Filter{Text: "p_id", Match: engine.MatchPart}, nil},
		{engine.Filter{Text: "p!aid", Match: engine.MatchPart}, nil},
		{engine.Filter{Statuses: []operation.Status{operation.StatusQueued}, Standing: true}, []string{"queued"}},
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
		{engine.Filter{Reference: paid.ID.String()}, []string{"paid"}},
		{engine.Filter{Reference: paid.Reference(), Kind: "charge"}, []string{"paid"}},
		{engine.Filter{Reference: operation.ID{}.String()}, nil},
		{engine.Filter{Reference: "paid"}, nil},
		{engine.Filter{Reference: inForm(*paid, operation.ReferenceUUID)}, []string{"paid"}},
		{engine.Filter{Reference: inForm(*paid, operation.ReferenceShort)}, []string{"paid"}},
		{engine.Filter{Reference: inForm(nearby, operation.ReferenceUUID)}, nil},
		{engine.Filter{Text: inForm(*paid, operation.ReferenceUUID), Scope: "shop"}, []string{"paid"}},
		{engine.Filter{Text: inForm(*paid, operation.ReferenceShort)}, []string{"paid"}},
		{engine.Filter{Key: "paid"}, []string{"paid"}},
		{engine.Filter{Key: "paid", Scope: "shop", Derived: true}, []string{"paid"}},
		{engine.Filter{Key: "expired", Scope: "shop"}, nil},
		{engine.Filter{Text: "order:42"}, []string{"paid", "refund", "neighbour"}},
		{engine.Filter{Text: "order:42", Kind: "refund"}, []string{"refund"}},
		{engine.Filter{Text: "ch_1"}, []string{"paid"}},
		{engine.Filter{Text: paid.Reference()}, []string{"paid"}},
		{engine.Filter{Text: "old"}, nil},
		{engine.Filter{Text: "old", Scope: "shop"}, []string{"old"}},
		{engine.Filter{Text: "old", KeyScopes: []string{"other", "shop", "shop"}}, []string{"old"}},
		{engine.Filter{Text: "\xff\x00", KeyScopes: []string{"shop"}}, nil},
		{engine.Filter{Statuses: []operation.Status{operation.StatusQueued, operation.StatusQueued}}, []string{"queued"}},
		{engine.Filter{Statuses: []operation.Status{operation.StatusInFlight, operation.StatusQueued}, Kind: "refund"}, []string{"refund"}},
		{engine.Filter{Review: operation.Conflict}, []string{"refund"}},
		{engine.Filter{Reversed: true}, []string{"paid"}},
		{engine.Filter{OwesHook: true}, []string{"old"}},
		{engine.Filter{MaxAge: 199 * day}, []string{"paid", "refund", "queued", "neighbour"}},
		{engine.Filter{MinAge: day, MaxAge: 201 * day}, []string{"old"}},
		{engine.Filter{Since: old, Until: old.Add(time.Microsecond)}, []string{"old"}},
		{engine.Filter{Until: old}, nil},
		{engine.Filter{Since: old.Add(day)}, []string{"paid", "refund", "queued", "neighbour"}},
		{engine.Filter{MaxAge: operation.Forever, Key: "old"}, []string{"old"}},
	} {
		records := f.list(c.filter)
		f.wantNames(c.filter, records, c.want...)
		want := map[string]int{}
		for _, r := range records {
			want[r.Kind]++
		}
		tallies, _, err := f.store.Tally(f.Context(), c.filter, 0)
		f.must(err)
		got := map[string]int{}
		for _, t := range tallies {
			got[t.Kind] += t.Count
		}
		if !maps.Equal(got, want) {
			f.Errorf("Tally(%+v) = %v, want %v", c.filter, tallies, want)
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
	statuses := []operation.Status{operation.StatusInFlight, operation.StatusUnknown, operation.StatusDeclined}
	records := make([]*operation.Record, 100)
	for i := range records {
		records[i] = f.record(fmt.Sprint(i), released, dueIn(engine.WorkCheck, -time.Duration(i)*time.Second), func(r *operation.Record) {
			r.Key.Scope, r.Review, r.Status = fmt.Sprint("shop ", i%4), operation.Overdue, statuses[i%3]
			if i%5 == 0 {
				r.Subject, r.ProviderID = "", r.Subject
			}
		})
	}
	f.insert(records...)
	for _, filter := range []engine.Filter{
		{}, {Scope: "shop 1"}, {Subject: "order:42"}, {Flagged: true}, {Due: engine.WorkCheck},
		{Text: "order:42"}, {Statuses: statuses}, {Statuses: statuses, Scope: "shop 1"}, {MaxAge: day},
	} {
		var want []string
		for _, r := range records {
			if cmp.Or(filter.Scope, r.Key.Scope) == r.Key.Scope && cmp.Or(filter.Subject, r.Subject) == r.Subject {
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

func talliesGroupWhatIsAlike(f *fixture) {
	calling := func(r *operation.Record) { r.Deadline, r.CheckAt = in(time.Hour), in(time.Hour) }
	late := f.add("late", calling)
	settled := f.add("settled", committed, func(r *operation.Record) { r.SettledAt, r.Review = in(time.Minute), operation.Conflict })
	f.db.Advance(2 * day)
	first, second := f.record("first", calling), f.record("second", calling)
	f.insert(first, second)

	tally := func(r *operation.Record, pastDeadline bool, count int, since time.Time) engine.Tally {
		return engine.Tally{
			Kind: r.Kind, Status: r.Status, Review: r.Review, PastDeadline: pastDeadline,
			Step: r.CreatedAt.Unix() / 3600, Count: count, Since: since,
		}
	}
	for status, want := range map[operation.Status][]string{operation.StatusUnknown: {"late"}, operation.StatusInFlight: {"first", "second"}} {
		filter := engine.Filter{Statuses: []operation.Status{status}, Standing: true}
		f.wantNames(filter, f.list(filter), want...)
	}
	got, now, err := f.store.Tally(f.Context(), engine.Filter{}, time.Hour)
	f.must(err)
	slices.SortFunc(got, func(a, b engine.Tally) int { return cmp.Or(cmp.Compare(a.Status, b.Status), a.Since.Compare(b.Since)) })
	want := []engine.Tally{tally(settled, false, 1, settled.SettledAt), tally(late, true, 1, late.CreatedAt), tally(first, false, 2, first.CreatedAt)}
	if !slices.Equal(got, want) || now.Before(first.CreatedAt) {
		f.Errorf("at %v, the tallies are %+v, want %+v", now, got, want)
	}
}
