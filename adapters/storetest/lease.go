package storetest

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

var leaseCases = []testCase{
	{"LeaseTakesTheLongestDue", leaseTakesTheLongestDue},
	{"LeaseChangesOnlyItsOwnWork", leaseChangesOnlyItsOwnWork},
	{"LeaseStopsAtDueBy", leaseStopsAtDueBy},
	{"LeaseSkipsScopes", leaseSkipsScopes},
	{"LeaseStopsAtMaxBytes", leaseStopsAtMaxBytes},
	{"NoRecordGoesToTwoLeasers", noRecordGoesToTwoLeasers},
	{"PurgeDeletesOnlyTheExpired", purgeDeletesOnlyTheExpired},
	{"ConcurrentPurgesCountEachRecordOnce", concurrentPurgesCountEachRecordOnce},
}

var works = []engine.Work{engine.WorkCheck, engine.WorkDispatch, engine.WorkHook}

func dueAt(r *operation.Record, work engine.Work) *time.Time {
	return map[engine.Work]*time.Time{engine.WorkCheck: &r.CheckAt, engine.WorkDispatch: &r.DispatchAt, engine.WorkHook: &r.HookAt}[work]
}

func dueIn(work engine.Work, d time.Duration) edit {
	return func(r *operation.Record) { *dueAt(r, work) = in(d) }
}

func checks(limit int) engine.Lease {
	return engine.Lease{Work: engine.WorkCheck, Kind: "charge", For: time.Hour, Limit: limit}
}

func (f *fixture) wantLeased(lease engine.Lease, want ...string) {
	f.Helper()
	records, _, err := f.store.Lease(f.Context(), lease)
	f.must(err)
	f.wantNames(lease, records, want...)
}

func leaseTakesTheLongestDue(f *fixture) {
	for _, hours := range []time.Duration{2, 5, 1, 4, 3} {
		f.add(fmt.Sprintf("%d", hours), dueIn(engine.WorkCheck, -hours*time.Hour))
	}
	f.add("never")
	f.add("soon", dueIn(engine.WorkCheck, 30*time.Minute))
	f.add("refund", dueIn(engine.WorkCheck, -day), func(r *operation.Record) { r.Kind = "refund" })

	f.wantLeased(checks(2), "5", "4")
	f.wantLeased(checks(1), "3")
	f.wantLeased(checks(9), "2", "1")
	f.wantLeased(checks(9))
	f.db.Advance(45 * time.Minute)
	f.wantLeased(checks(9), "soon")
	f.db.Advance(16 * time.Minute)
	f.wantLeased(checks(2), "5", "4")
	f.wantLeased(engine.Lease{Work: engine.WorkCheck, Kind: "refund", For: time.Hour, Limit: 9}, "refund")
}

func leaseSkipsScopes(f *fixture) {
	busy := f.add("busy", dueIn(engine.WorkCheck, -2*time.Hour))
	f.add("quiet", dueIn(engine.WorkCheck, -time.Hour), func(r *operation.Record) {
		r.Key.Scope = "quiet"
		r.ID = f.store.Installation().ID(r.Key)
	})
	lease := checks(1)
	lease.SkipScopes = []string{`"a,{b}'`, busy.Key.Scope}
	f.wantLeased(lease, "quiet")
	f.wantLeased(lease)
	f.wantLeased(checks(9), "busy")
}

func leaseStopsAtMaxBytes(f *fixture) {
	for hours := range time.Duration(5) {
		f.add(fmt.Sprintf("%d", hours), dueIn(engine.WorkCheck, -(hours+1)*time.Hour), func(r *operation.Record) {
			r.Request, r.Result = make([]byte, 60_000), make([]byte, 40_000)
		})
	}
	lease := checks(9)
	lease.MaxBytes = 200_000
	f.wantLeased(lease, "4", "3")
	lease.MaxBytes = 1
	f.wantLeased(lease, "2")
	f.wantLeased(checks(9), "1", "0")
}

func leaseChangesOnlyItsOwnWork(f *fixture) {
	all := f.add("all", committed, dueIn(works[0], -time.Hour), dueIn(works[1], -time.Hour), dueIn(works[2], -time.Hour))
	for _, work := range works {
		f.add(fmt.Sprint(work), dueIn(work, -time.Hour))
	}
	want := *all
	for i, work := range works {
		lease := engine.Lease{Work: work, Kind: "charge", For: time.Duration(i+1) * 100 * day, Limit: 9}
		before := f.now()
		records, now, err := f.store.Lease(f.Context(), lease)
		f.must(err)
		f.wantNames(lease, records, "all", fmt.Sprint(work))
		after := f.now()

		until := *dueAt(f.get(all.ID), work)
		for _, at := range []time.Time{now, until.Add(-lease.For)} {
			if at.Before(before) || at.After(after) {
				f.Errorf("the lease counts from %v, want from %v to %v", at, before, after)
			}
		}
		*dueAt(&want, work) = until
		f.wantStored(&want)
		for _, r := range records {
			f.wantSame(r, f.get(r.ID))
		}
	}
	// A caller that read the record before the leases can still write it.
	f.apply(change(all))
}

func leaseStopsAtDueBy(f *fixture) {
	edge := f.record("edge", dueIn(engine.WorkCheck, -time.Hour))
	f.insert(edge, f.record("later", dueIn(engine.WorkCheck, -time.Hour+time.Microsecond)))
	lease := checks(9)
	lease.DueBy = edge.CheckAt.Add(-time.Microsecond)
	f.wantLeased(lease)
	lease.DueBy = edge.CheckAt
	f.wantLeased(lease, "edge")
	// The lease counts from now, not from DueBy.
	f.wantLeased(checks(9), "later")
}

func (f *fixture) addMany(count int, e edit) (names []string) {
	records := make([]*operation.Record, count)
	for i := range records {
		names = append(names, fmt.Sprint(i))
		records[i] = f.record(names[i], e)
	}
	f.insert(records...)
	return names
}

func noRecordGoesToTwoLeasers(f *fixture) {
	names := f.addMany(200, dueIn(engine.WorkCheck, -time.Hour))
	var (
		mu     sync.Mutex
		leased []*operation.Record
	)
	f.race(f.db.Open(f), func(_ int, store engine.Store) error {
		for range names {
			records, _, err := store.Lease(f.Context(), checks(5))
			if len(records) == 0 {
				return err
			}
			mu.Lock()
			leased = append(leased, records...)
			mu.Unlock()
		}
		return nil
	})
	f.wantNames("leasing", leased, names...)
}

func (f *fixture) wantPurged(limit, want int) {
	f.Helper()
	got, err := f.store.Purge(f.Context(), limit)
	if f.must(err); got != want {
		f.Errorf("Purge(%d) = %d, want %d", limit, got, want)
	}
}

func purgeDeletesOnlyTheExpired(f *fixture) {
	active, young := f.add("active"), f.add("young", committed, expiresIn(400*day+30*time.Minute))
	var expired []*operation.Record
	for i := range 5 {
		expired = append(expired, f.add(fmt.Sprint(i), committed, expiresIn(day)))
	}
	f.wantPurged(9, 0)
	f.db.Advance(400 * day)
	f.wantPurged(2, 2)
	f.wantPurged(9, 3)
	f.wantPurged(9, 0)
	f.wantAbsent(expired...)
	f.wantStored(active, young)
}

func concurrentPurgesCountEachRecordOnce(f *fixture) {
	names := f.addMany(200, expiresIn(-time.Hour))
	counts := make([]int, racers)
	f.race(f.db.Open(f), func(racer int, store engine.Store) error {
		for range names {
			n, err := store.Purge(f.Context(), 5)
			if counts[racer] += n; n == 0 {
				return err
			}
		}
		return nil
	})
	total := 0
	for _, n := range counts {
		total += n
	}
	if total != len(names) {
		f.Errorf("%d records were purged, want %d", total, len(names))
	}
}

// during starts work on another store while an open transaction has made w. It
// commits when work has ended or seems to wait, since a store may do either.
func (f *fixture) during(w engine.Write, work func(engine.Store) error) {
	f.Helper()
	other, ended := f.db.Open(f), make(chan struct{})
	var err error
	f.must(f.inSavepoint(func(ctx context.Context, rows engine.Rows) error {
		f.applyIn(ctx, rows, w)
		go func() {
			defer close(ended)
			err = work(other)
		}()
		select {
		case <-ended:
		case <-time.After(100 * time.Millisecond):
		}
		return nil
	}))
	<-ended
	f.must(err)
}

func leaseLeavesARecordThatChangedMeanwhile(f *fixture) {
	f.add("still due", dueIn(engine.WorkCheck, -time.Hour))
	w := change(f.add("settled", dueIn(engine.WorkCheck, -day)), committed, func(r *operation.Record) { r.CheckAt = time.Time{} })
	f.during(w, func(store engine.Store) error {
		records, _, err := store.Lease(f.Context(), checks(9))
		f.wantNames("Lease", records, "still due")
		return err
	})
	f.wantStored(w.New)
}

func purgeLeavesARecordMadeActiveMeanwhile(f *fixture) {
	expired := f.add("expired", expiresIn(-time.Hour))
	w := change(f.add("flagged", expiresIn(-day)), func(r *operation.Record) { r.Review, r.ExpiresAt = operation.Conflict, time.Time{} })
	f.during(w, func(store engine.Store) error {
		_, err := store.Purge(f.Context(), 9)
		return err
	})
	f.wantStored(w.New)
	f.wantAbsent(expired)
}
