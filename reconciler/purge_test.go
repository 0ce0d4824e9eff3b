package reconciler_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
	"github.com/sekali-go/sekali/reconciler"
)

const day = 24 * time.Hour

func TestRecordUnresolvedForThirtyDaysIsKeptAndNotSentAgain(t *testing.T) {
	eachStore(t, func(t *testing.T, p *process) {
		charge := p.register(kind{})
		p.loseAnswers(charge, 0, 1)
		p.provider.FailLookups(errDown)
		report := p.once(30*day, nil)
		want(t, "purged and flagged", [2]int{report.Purged, report.Flagged}, [2]int{0, 1})
		p.do(charge, 0, operation.ErrUnresolved)
		p.wantCalls(1)
	})
}

func TestRetentionCountsFromSettlement(t *testing.T) {
	eachStore(t, func(t *testing.T, p *process) {
		charge := p.register(kind{})
		p.loseAnswers(charge, 0, 1)
		want(t, "committed", p.once(3*day, nil).Committed, 1)
		want(t, "purged early", p.once(day-5*time.Minute, nil).Purged, 0)
		want(t, "replayed", p.do(charge, 0, nil).Replayed, true)
		p.wantCalls(1)
		want(t, "purged", p.once(5*time.Minute, nil).Purged, 1)
	})
}

func TestPurgeThatDiesHalfwaySaysSoAndItsKeysInheritNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, p *process) {
		charge := p.register(kind{})
		p.loseAnswers(charge, 0, 10) // Each gets a history.
		p.once(time.Minute, nil)
		p.db.Advance(2 * day)
		p.store.afterPurge = func(int) error { return errDown }
		_, err := p.reconciler(reconciler.Config{PurgeBatch: 5}).Once(t.Context())
		wantErr(t, err, errDown)

		left := 0
		for i := range 10 {
			rows, _, err := p.store.Get(t.Context(), []operation.ID{p.engine.ID(key(i))})
			wantErr(t, err, nil)
			if rows[0] != nil {
				want(t, "the result of a row that is left", string(rows[0].Result), "500")
				left++
			}
			_, err = charge.Do(t.Context(), key(i), 7)
			wantErr(t, err, nil)
			record := p.record(i)
			want(t, "result", string(record.Result), "7")
			want(t, "attempts and history", [2]int{record.Attempt, len(record.Notes.History)}, [2]int{1, 0})
		}
		want(t, "rows left", left, 5)
		p.wantCalls(20)
	})
}

func TestLargePurgeGoesInBatchesWhileClaimsCarryOn(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.Database) {
		records := 20_000 // The race detector slows SQLite down most.
		if db.Postgres {
			records = 100_000
		}
		seeding := newProcess(t, db)
		seeding.seed(records)
		db.Advance(2 * day)

		if db.Postgres {
			db.Source += "&statement_timeout=5000"
		}
		p := seeding.another()
		charge, claims := p.register(kind{}), 0
		batches, claimed := make(chan int), make(chan struct{})
		p.store.afterPurge = func(purged int) error { batches <- purged; return nil }
		go func() {
			defer close(claimed)
			for purged := range batches { // Each claim runs beside the next batch.
				if _, err := charge.Do(t.Context(), key(claims), 500); err != nil || purged > 1000 {
					t.Errorf("a claim beside a batch of %d: %v", purged, err)
				}
				claims++
			}
		}()
		report, err := p.reconciler(reconciler.Config{}).Once(t.Context())
		close(batches)
		<-claimed
		wantErr(t, err, nil)
		want(t, "purged", report.Purged, records)
		want(t, "claims that are kept", p.count(operation.StatusCommitted), records/1000+1)
	})
}

// seed stores committed records that expire in a day, with no call.
func (p *process) seed(records int) {
	p.t.Helper()
	writes := make([]engine.Write, records)
	for i := range writes {
		k := operation.Key{Scope: "old", Name: key(i).Name}
		writes[i].New = &operation.Record{
			ID: p.engine.ID(k), Key: k, Kind: "charge", Retention: day, Version: 1, Status: operation.StatusCommitted,
			Request: []byte("500"), Result: []byte("500"),
			CreatedAt: operation.Origin(), SettledAt: operation.Origin(), ExpiresAt: operation.Origin().Add(day),
		}
	}
	slices.SortFunc(writes, func(a, b engine.Write) int { return bytes.Compare(a.New.ID[:], b.New.ID[:]) })
	for batch := range slices.Chunk(writes, 1000) {
		_, _, err := p.store.Write(p.t.Context(), batch)
		wantErr(p.t, err, nil)
	}
}
