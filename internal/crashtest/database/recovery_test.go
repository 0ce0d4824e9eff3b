//go:build linux

package database_test

import (
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/storetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/crashtest/cluster"
	"github.com/sekali-go/sekali/internal/recoverytest"
	"github.com/sekali-go/sekali/internal/testkit"
	"github.com/sekali-go/sekali/operation"
)

func TestACrashStartsNoRecoveryAndAPromotionDoes(t *testing.T) {
	f := newFixture(t)
	primary, standby := f.pair()
	name := f.alias(primary)
	stores := map[string]engine.Store{}
	for way, url := range map[string]string{
		"directly": name.url, "behind PgBouncer": cluster.PgBouncerTo(f, name.url) + "&default_query_exec_mode=cache_describe",
	} {
		store, err := f.open(url)
		f.must(err)
		stores[way] = store
	}
	trusted := map[string]time.Time{}
	writeAndWant := func(when string, cause operation.RecoveryCause) {
		for way, store := range stores {
			testkit.Until(f, "a write "+way, func() bool { return storetest.Insert(t.Context(), store, when+" "+way) == nil })
			r := recoverytest.Want(t, store, cause)
			if !r.TrustedSince.After(trusted[way]) {
				t.Errorf("%s, the store that connects %s is still trusted since %v", when, way, r.TrustedSince)
			}
			trusted[way] = r.TrustedSince
		}
	}
	writeAndWant("at first", "")

	primary.Stop()
	f.must(primary.Restart())
	writeAndWant("after a crash", "")

	// Nothing is lost here, but no process can know that of another's writes.
	f.catchUp(standby, primary)
	primary.Stop()
	f.must(standby.Promote())
	name.server.Store(standby)
	writeAndWant("after a promotion", operation.RecoveryFailover)
}
