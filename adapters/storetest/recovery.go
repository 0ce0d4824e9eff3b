package storetest

import (
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/recoverytest"
	"github.com/sekali-go/sekali/operation"
)

var recoveryCases = []testCase{
	{"OrdinaryWorkStartsNoRecovery", ordinaryWorkStartsNoRecovery},
	{"RecoveryIsStoredAndRunsOut", recoveryIsStoredAndRunsOut},
	{"RecoveryIsNeverShortenedButCanBeEnded", recoveryIsNeverShortenedButCanBeEnded},
	{"OpenStoresLearnOfRecovery", openStoresLearnOfRecovery},
}

func ordinaryWorkStartsNoRecovery(f *fixture) {
	opened := f.store.Recovery()
	if opened.Active || !opened.Since.IsZero() || opened.TrustedSince.IsZero() || opened.TrustedSince.After(f.now()) {
		f.Errorf("a new database has %+v", opened)
	}
	check := func(after string) {
		f.must(f.store.SetRecovery(f.Context(), 0)) // It ends nothing, and reads the database.
		if r := f.store.Recovery(); !r.Since.IsZero() {
			f.Fatalf("after %s, the recovery is %+v", after, r)
		}
	}
	f.db.Advance(day)
	lone := f.add("lone")
	check("an insert")
	f.apply(change(lone), engine.Write{New: f.record("a")}, engine.Write{New: f.record("b")})
	check("a batch")
	f.apply(change(f.get(lone.ID)))
	check("an update")

	// The last record that this store wrote expires, and another store purges it.
	f.add("purged", expiresIn(time.Hour))
	f.db.Advance(2 * time.Hour)
	other := f.db.Open(f)
	if purged, err := other.Purge(f.Context(), 1); err != nil || purged != 1 {
		f.Fatalf("Purge = %d, %v", purged, err)
	}
	check("a purge")
	recoverytest.Want(f, other, "")
	recoverytest.Want(f, f.db.Open(f), "")
}

func recoveryIsStoredAndRunsOut(f *fixture) {
	before := f.now()
	f.must(f.store.SetRecovery(f.Context(), day))
	want := f.store.Recovery()
	if !want.Active || want.Cause != operation.RecoveryManual || want.Since.Before(before) || want.Until.Sub(want.Since) != day {
		f.Fatalf("after %v, the recovery is %+v", before, want)
	}
	for _, want.Active = range []bool{true, false} {
		for _, store := range []engine.Store{f.store, f.db.Open(f)} {
			got := recoverytest.Await(f, store, want.Active)
			if want.TrustedSince = got.TrustedSince; got != want {
				f.Errorf("the recovery is %+v, want %+v", got, want)
			}
		}
		f.db.Advance(day)
	}
}

func recoveryIsNeverShortenedButCanBeEnded(f *fixture) {
	set := func(period time.Duration) operation.Recovery {
		f.must(f.store.SetRecovery(f.Context(), period))
		return f.store.Recovery()
	}
	first := set(day)
	if r := set(time.Hour); !r.Until.Equal(first.Until) {
		f.Errorf("%+v was shortened to %+v", first, r)
	}
	if r := set(2 * day); r.Until.Sub(first.Until) < day || !r.Since.Equal(first.Since) {
		f.Errorf("%+v was extended to %+v", first, r)
	}
	set(operation.Forever)
	f.db.Advance(1000 * day)
	if r := set(time.Hour); !r.Active || !r.Until.IsZero() {
		f.Errorf("a recovery with no end became %+v", r)
	}
	if r := set(0); r.Active || r.Until.IsZero() || r.Until.After(f.now()) || !r.Since.Equal(first.Since) {
		f.Errorf("a recovery that was ended is %+v", r)
	}
}

func openStoresLearnOfRecovery(f *fixture) {
	other := f.db.Open(f)
	f.must(other.SetRecovery(f.Context(), day))
	recoverytest.Await(f, f.store, true)
	f.must(other.SetRecovery(f.Context(), 0))
	recoverytest.Await(f, f.store, false)
}
