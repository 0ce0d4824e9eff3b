package storetest

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

var writeCases = []testCase{
	{"InsertNeverReplaces", insertNeverReplaces},
	{"WriteNeedsVersionAndOwner", writeNeedsVersionAndOwner},
	{"MixedBatchReportsEachWrite", mixedBatchReportsEachWrite},
	{"UpdateReplacesALease", updateReplacesALease},
	{"DeletedKeyInheritsNothing", deletedKeyInheritsNothing},
	{"SubjectHasOneHolder", subjectHasOneHolder},
	{"FailedBatchWritesNothing", failedBatchWritesNothing},
	{"ConcurrentWritesHaveOneWinner", concurrentWritesHaveOneWinner},
}

func committed(r *operation.Record) { r.Status, r.Result = operation.StatusCommitted, []byte(`"paid"`) }
func holding(r *operation.Record)   { r.Subject, r.HoldsSubject = "order:42", true }
func released(r *operation.Record)  { r.Subject, r.HoldsSubject = "order:42", false }

func ownedBy(owner int) edit {
	return func(r *operation.Record) { r.Owner = operation.Token(owner) }
}

func expiresIn(d time.Duration) edit {
	return func(r *operation.Record) { r.ExpiresAt = in(d) }
}

func insertNeverReplaces(f *fixture) {
	live, expired := f.add("live"), f.add("expired", expiresIn(-time.Hour))
	again := []engine.Write{{New: f.record("live", committed)}, {New: f.record("expired", committed)}}
	f.wantMade([]bool{false}, again[0])
	f.wantMade([]bool{false}, again[1])
	f.wantMade([]bool{false, false}, again...)
	f.wantStored(live, expired)
}

func writeNeedsVersionAndOwner(f *fixture) {
	a, b := f.add("a"), f.add("b")
	for _, stale := range []edit{
		func(r *operation.Record) { r.Version-- }, func(r *operation.Record) { r.Version++ }, ownedBy(8),
	} {
		oldA, oldB := *a, *b
		stale(&oldA)
		stale(&oldB)
		f.wantMade([]bool{false}, change(&oldA, committed))
		f.wantMade([]bool{false}, engine.Write{Old: &oldA})
		f.wantMade([]bool{false, false}, change(&oldA, committed), change(&oldB, committed))
		f.wantMade([]bool{false, false}, engine.Write{Old: &oldA}, engine.Write{Old: &oldB})
		f.wantStored(a, b)
	}

	// The same write, sent twice, takes effect once.
	w := change(a, committed, ownedBy(8))
	f.apply(w)
	f.wantMade([]bool{false}, w)
	f.wantStored(w.New, b)
}

func mixedBatchReportsEachWrite(f *fixture) {
	for _, each := range []int{1, 86} { // The second makes a batch of over 512.
		records := make([]*operation.Record, 4*each)
		for i := range records {
			records[i] = f.record(fmt.Sprint(each, " ", i))
		}
		f.insert(records...)
		var (
			writes              []engine.Write
			made                []bool
			fresh, stored, gone []*operation.Record
		)
		for four := range slices.Chunk(records, 4) {
			name := four[0].Key.Name
			added, missing, stale := f.record(name+" new"), f.record(name+" missing"), *four[3]
			stale.Version++
			update := change(four[1], committed)
			writes = append(writes, engine.Write{New: added}, engine.Write{New: f.record(name, committed)},
				update, change(missing), engine.Write{Old: four[2]}, engine.Write{Old: &stale})
			made = append(made, true, false, true, false, true, false)
			fresh, stored, gone = append(fresh, added), append(stored, four[0], update.New, four[3]), append(gone, missing, four[2])
		}
		now := f.wantMade(made, writes...)
		for _, r := range fresh {
			moveTimes(r, now)
		}
		f.wantStored(append(stored, fresh...)...)
		f.wantAbsent(gone...)
	}
}

// A writer that read the record before a lease has not seen the time that it set.
func updateReplacesALease(f *fixture) {
	due := f.add("a", func(r *operation.Record) { r.CheckAt = in(-time.Minute) })
	leased, _, err := f.store.Lease(f.Context(), engine.Lease{Work: engine.WorkCheck, Kind: due.Kind, For: time.Hour, Limit: 1})
	if f.must(err); len(leased) != 1 {
		f.Fatalf("%d records were leased", len(leased))
	}
	w := change(due, committed)
	f.apply(w)
	f.wantStored(w.New)
}

func deletedKeyInheritsNothing(f *fixture) {
	first := f.add("a", committed, holding, func(r *operation.Record) { r.Notes.Reason = "first use" })
	f.apply(engine.Write{Old: first})
	second := f.add("a", ownedBy(8))
	// The version has started again, so only the owner tells the two apart.
	f.wantMade([]bool{false}, change(first))
	f.wantMade([]bool{false}, engine.Write{Old: first})
	f.wantStored(second)
}

func subjectHasOneHolder(f *fixture) {
	holder, rival := f.add("holder", holding), f.add("rival", released)
	late := f.record("late", holding, func(r *operation.Record) { r.Kind = "transfer" })
	f.wantMade([]bool{false}, engine.Write{New: late})
	f.wantMade([]bool{false, true}, engine.Write{New: late}, engine.Write{New: f.record("bystander")})
	f.wantAbsent(late)
	// Of so many scopes, some share the holder's bucket.
	for i, found := 0, 0; found < 2; i++ {
		other := f.record("other", holding, func(r *operation.Record) { r.Key.Scope = fmt.Sprint("shop ", i) })
		if i == 0 || other.ID.Bucket() == holder.ID.Bucket() {
			f.insert(other)
			found++
		}
	}

	retake := change(rival, holding)
	if _, _, err := writeInTurn(f.Context(), f.store, retake); !errors.Is(err, operation.ErrSubjectTaken) {
		f.Fatalf("retaking a held subject gave %v", err)
	}
	f.wantStored(rival)
	kept := change(holder, committed)
	f.apply(kept)
	f.apply(change(kept.New, released))
	f.apply(retake)

	f.apply(engine.Write{Old: retake.New})
	made, _, err := writeInTurn(f.Context(), f.store, engine.Write{New: late}, engine.Write{New: f.record("later", holding)})
	if f.must(err); made[0] == made[1] {
		f.Errorf("of two inserts for a free subject in one batch, made = %v", made)
	}
}

// doomedBatch returns good writes of each sort on both sides of one that retakes
// a subject, and a check that none was made.
func (f *fixture) doomedBatch() (writes []engine.Write, check func()) {
	f.add("holder", holding)
	records := make([]*operation.Record, 13)
	for i := range records {
		records[i] = f.record(fmt.Sprint(i), released)
	}
	slices.SortFunc(records, func(a, b *operation.Record) int { return compareIDs(a.ID, b.ID) })
	var stored, absent []*operation.Record
	for i, r := range records {
		if i%3 == 1 {
			absent, writes = append(absent, r), append(writes, engine.Write{New: r})
			continue
		}
		f.insert(r)
		stored = append(stored, r)
		switch {
		case i == len(records)/2:
			writes = append(writes, change(r, holding))
		case i%3 == 0:
			writes = append(writes, change(r, committed))
		default:
			writes = append(writes, engine.Write{Old: r})
		}
	}
	return writes, func() { f.Helper(); f.wantStored(stored...); f.wantAbsent(absent...) }
}

func failedBatchWritesNothing(f *fixture) {
	writes, untouched := f.doomedBatch()
	if _, _, err := writeInTurn(f.Context(), f.store, writes...); !errors.Is(err, operation.ErrSubjectTaken) {
		f.Fatalf("the batch gave %v", err)
	}
	untouched()
}

const racers = 8

// race runs work several times at once, on two stores.
func (f *fixture) race(other engine.Store, work func(racer int, store engine.Store) error) {
	f.Helper()
	var group sync.WaitGroup
	start, errs := make(chan struct{}), make([]error, racers)
	for i := range racers {
		group.Go(func() {
			<-start
			errs[i] = work(i, []engine.Store{f.store, other}[i%2])
		})
	}
	close(start)
	group.Wait()
	f.must(errors.Join(errs...))
}

func concurrentWritesHaveOneWinner(f *fixture) {
	other := f.db.Open(f)
	// contest checks that each place in the racers' batches has one winner, whose
	// write is the one that is stored.
	contest := func(what string, size int, writeOf func(racer, place int) engine.Write) {
		var mu sync.Mutex
		winners := make([][]engine.Write, size)
		f.race(other, func(racer int, store engine.Store) error {
			writes := make([]engine.Write, size)
			for place := range writes {
				writes[place] = writeOf(racer, place)
			}
			made, _, err := writeInTurn(f.Context(), store, writes...)
			mu.Lock()
			defer mu.Unlock()
			for place := range made {
				if made[place] {
					winners[place] = append(winners[place], writes[place])
				}
			}
			if errors.Is(err, operation.ErrSubjectTaken) {
				return nil
			}
			return err
		})
		for _, won := range winners {
			if len(won) != 1 {
				f.Fatalf("%s had %d winners", what, len(won))
			}
			if got, want := f.get(won[0].ID()), won[0].New; (got == nil) != (want == nil) || got != nil && got.Owner != want.Owner {
				f.Fatalf("%s stored %+v, and its winner wrote %+v", what, got, want)
			}
		}
	}

	for round, size := range []int{1, 8, 1, 8} {
		name := func(n int) string { return fmt.Sprint(round, " ", n) }
		stored := make([]*operation.Record, size)
		load := func() {
			for i := range stored {
				stored[i] = f.get(f.record(name(i)).ID)
			}
		}
		contest("an insert", size, func(racer, i int) engine.Write { return engine.Write{New: f.record(name(i), ownedBy(racer))} })
		load()
		contest("an update", size, func(racer, i int) engine.Write { return change(stored[i], ownedBy(racer)) })
		load()
		contest("a delete", size, func(_, i int) engine.Write { return engine.Write{Old: stored[i]} })

		subject := func(r *operation.Record) { r.Subject = name(0) }
		contest("taking a subject", 1, func(racer, _ int) engine.Write {
			return engine.Write{New: f.record("taker "+name(racer), holding, subject)}
		})
		rivals := make([]*operation.Record, racers)
		for i := range rivals {
			rivals[i] = f.record("rival "+name(i), func(r *operation.Record) { r.Subject = name(1) })
		}
		f.insert(rivals...)
		contest("retaking a subject", 1, func(racer, _ int) engine.Write {
			return change(rivals[racer], func(r *operation.Record) { r.HoldsSubject = true })
		})
	}
}
