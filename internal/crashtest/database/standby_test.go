//go:build linux

package database_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/crashtest/cluster"
	"github.com/sekali-go/sekali/internal/testkit"
	"github.com/sekali-go/sekali/operation"
)

// cancelWaits cancels the next commits that wait for a synchronous standby, which
// makes them show on the primary alone. It returns when one more is waiting, and
// nothing may be sent meanwhile.
func (f *fixture) cancelWaits(primary *cluster.Cluster, commits int) {
	f.Helper()
	const waiting = " FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND application_name = 'sekali' AND backend_xid "
	for last := "0"; ; commits-- {
		var xid string
		testkit.Until(f, "a commit waits for the standby", func() bool {
			xid = f.sql(primary, "SELECT backend_xid"+waiting+"<> '"+last+"'")
			f.wantSentOnce()
			return xid != ""
		})
		if commits == 0 {
			return
		}
		f.wantSQL(primary, "SELECT pg_cancel_backend(pid)"+waiting+"= '"+xid+"'", "t")
		last = xid
	}
}

func TestClaimThatMissedItsStandbyIsSentOnlyOnceTheStandbyHasIt(t *testing.T) {
	f := newFixture(t)
	primary, standby := f.pair(synchronous...)
	var atTheCall string
	f.provider.OnCall = func(ctx context.Context, _ attempt) {
		atTheCall, _ = query(ctx, standby.URL(), "SELECT status FROM sekali_operations") // An error leaves it empty.
	}
	p := f.start(primary.URL(), kind{})

	standby.Stop()
	answer := p.payInBackground("k1")
	f.cancelWaits(primary, 3)
	f.wantSQL(primary, "SELECT status FROM sekali_operations", "in-flight")

	f.must(standby.Restart())
	f.must(<-answer)
	f.wantSentOnce("k1")
	if atTheCall != "in-flight" {
		t.Errorf("at the call the standby had %q, want in-flight", atTheCall)
	}
}

func TestClaimThatAFailoverLosesWasNeverSent(t *testing.T) {
	f := newFixture(t)
	primary, standby := f.pair(synchronous...)
	p := f.start(bothHosts(primary, standby), kind{})

	standby.Stop()
	answer := p.payInBackground("k1")
	f.cancelWaits(primary, 1)
	f.wantSQL(primary, "SELECT status FROM sekali_operations", "in-flight")
	primary.Stop()
	f.must(standby.Restart())
	f.wantSQL(standby, "SELECT count(*) FROM sekali_operations", "0")
	f.wantSentOnce()

	f.must(standby.Promote())
	if err := <-answer; err != nil && !operation.Retryable(err) {
		t.Fatal(err)
	}
	p.payPatiently("k1")
	f.wantSentOnce("k1")
	f.wantSQL(standby, countCommitted, "1")
}

func TestStandbyThatLacksAKeyDecidesNothingAboutIt(t *testing.T) {
	f := newFixture(t)
	f.writeRetry = time.Millisecond // No write to a standby gets better.
	primary, standby := f.pair()
	name := f.alias(primary)
	p := f.start(name.url, kind{})
	f.catchUp(standby, primary)
	f.sql(standby, "SELECT pg_wal_replay_pause()")
	f.untilSQL(standby, "pg_get_wal_replay_pause_state() = 'paused'")
	f.must(p.pay("k1"))
	f.wantSQL(standby, "SELECT count(*) FROM sekali_operations", "0")

	refused := func(err error) bool { return err != nil && strings.Contains(err.Error(), "is a standby") }
	for way, url := range map[string]string{
		"directly":      standby.URL(),
		"by preference": bothHosts(primary, standby) + "&target_session_attrs=prefer-standby",
	} {
		if _, err := f.open(url); !refused(err) {
			t.Errorf("opening the standby %s gave %v", way, err)
		}
	}
	f.must(f.start(bothHosts(standby, primary), kind{}).pay("k1"))

	// A process that is running already comes to the standby when it reconnects.
	name.server.Store(standby)
	primary.Stop()
	wantRefused := func(action string, try func() error) {
		testkit.Until(f, action+" names the standby", func() bool {
			err := try() // A dead connection may come first.
			if err == nil || errors.Is(err, operation.ErrNotFound) || !operation.Retryable(err) {
				t.Fatalf("%s on the standby gave %v", action, err)
			}
			return refused(err)
		})
	}
	wantRefused("Get", func() error { _, err := p.Get(t.Context(), key("k1")); return err })
	wantRefused("Do", func() error { return p.pay("k1") })
	wantRefused("Submit", func() error { _, err := p.Submit(t.Context(), key("k1"), 500); return err })
	wantRefused("Cancel", func() error { _, err := p.Cancel(t.Context(), key("k1")); return err })

	f.must(primary.Restart())
	name.server.Store(primary)
	p.payPatiently("k1")
	f.wantSentOnce("k1")
}
