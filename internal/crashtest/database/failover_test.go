//go:build linux

package database_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/crashtest/cluster"
	"github.com/sekali-go/sekali/internal/testkit"
)

func TestConnectionsLeftOnADemotedServerSendNothingAndRecover(t *testing.T) {
	f := newFixture(t)
	primary, standby := f.pair()
	name := f.alias(primary)
	processes := map[string]*process{
		"one name":   f.start(name.url, kind{}),
		"both hosts": f.start(bothHosts(primary, standby), kind{}),
	}
	for _, p := range processes {
		f.must(p.pay("before"))
	}

	// A switchover fences the old primary like this, which ends no connection.
	f.sql(primary, "ALTER SYSTEM SET default_transaction_read_only = on")
	f.sql(primary, "SELECT pg_reload_conf()")
	f.untilSQL(primary, "current_setting('transaction_read_only') = 'on'")
	f.catchUp(standby, primary)
	f.must(standby.Promote())
	name.server.Store(standby)

	for way, p := range processes {
		f.wantErr(p.pay(way), engine.ErrNotWritten)
	}
	f.wantSentOnce("before")
	for way, p := range processes {
		p.payPatiently(way)
		f.must(p.pay("before"))
	}
	f.wantSentOnce("before", "one name", "both hosts")
	f.wantSQL(standby, countCommitted, "3")
}

func TestCallInFlightAtAFailoverIsRecordedOnTheNewPrimary(t *testing.T) {
	f := newFixture(t)
	primary, standby := f.pair(synchronous...)
	p := f.start(bothHosts(primary, standby), kind{})
	f.must(p.pay("before"))
	f.loseAnswers(p, "unknown")

	crashed := make(chan struct{})
	f.provider.OnCall = func(_ context.Context, a attempt) {
		if a.Key == key("in flight") {
			primary.Stop()
			close(crashed)
		}
	}
	answer := p.payInBackground("in flight")
	select {
	case <-crashed:
	case err := <-answer:
		t.Fatalf("it ended before the call: %v", err)
	}
	f.must(standby.Promote())
	f.must(<-answer)
	f.must(p.reconcileLater())
	f.wantSQL(standby, countCommitted, "3")
	for _, name := range []string{"before", "unknown", "in flight", "after"} {
		f.must(p.pay(name))
	}
	f.wantSentOnce("before", "unknown", "in flight", "after")
}

func TestAsynchronousFailoverSendsNothingAgain(t *testing.T) {
	f := newFixture(t)
	primary, standby := f.pair()
	p := f.start(bothHosts(primary, standby), kind{})
	f.loseAnswers(p, "lost verdict")
	f.catchUp(standby, primary)
	standby.Stop()
	f.must(p.reconcileLater())
	f.must(p.pay("lost record"))
	f.wantSQL(primary, countCommitted, "2")

	primary.Stop()
	f.must(standby.Restart())
	f.must(standby.Promote())
	f.wantSQL(standby, countCommitted, "0")
	p.payPatiently("lost verdict")
	p.payPatiently("lost record")
	p.payPatiently("new")
	f.wantSentOnce("lost verdict", "lost record", "new")
}

func TestServerThatCrashesMidPassIsReportedAndLaterPassesMissNothing(t *testing.T) {
	f := newFixture(t)
	server, names := cluster.Start(t), numbered("k", 100)
	f.loseAnswers(f.start(server.URL(), kind{}), names...)

	var lookups atomic.Int64
	p := f.start(server.URL(), kind{Lookups: engine.Lookups{InFlight: 1}, Provider: watched{&f.provider, func() {
		if lookups.Add(1) == 20 {
			server.Stop()
		}
	}}})
	if err := p.reconcileLater(); err == nil {
		t.Fatal("the pass reported no error")
	}
	f.must(server.Restart())
	f.wantSQL(server, "SELECT count(*) > 80 FROM sekali_operations WHERE status = 'unknown'", "t")
	testkit.Until(f, "a pass works", func() bool { return p.reconcileLater() == nil })
	f.wantSQL(server, countCommitted, "100")
	f.wantSentOnce(names...)
}

// watched is a provider that runs a function before each lookup.
type watched struct {
	engine.Provider[int, int]
	beforeLookup func()
}

func (w watched) Lookup(ctx context.Context, a attempt) (engine.Outcome[int], error) {
	w.beforeLookup()
	return w.Provider.Lookup(ctx, a)
}
