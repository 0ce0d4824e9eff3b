package cli

import (
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/internal/testdb"
)

func TestOnePassReportsHoweverItEnds(t *testing.T) {
	each(t, func(f *fixture) {
		f.sekali(exitFailure, "reconcile", "--once", "--json").says(`"checked":0`, `"outcome":"failed"`)
		f.configure("backoff: {min: 1us, max: 1us}")
		f.run(exitUnsettled, payment(1, "pending"), "--wait", "0")
		f.sekali(exitOK, "reconcile", "--once", "--budget", "1h").says("checked 1", "outcome done")

		f.url = f.host(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
		f.configure("timeout: 1h", "lookups: {timeout: 1h}")
		f.sekali(exitUnsettled, "reconcile", "--once", "--budget", "100ms").says("checked 0", "outcome out-of-time", "the budget ran out")
		f.wantLedger(1, 0)
	})
}

// link stands between the commands and PostgreSQL, so that a test can take the
// database away.
type link struct {
	mu    sync.Mutex
	down  bool
	conns []net.Conn
}

func (f *fixture) link() *link {
	config, err := pgconn.ParseConfig(f.db.Source)
	must(f, err)
	source, err := url.Parse(f.db.Source)
	must(f, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(f, err)
	network, address := pgconn.NetworkAddress(config.Host, config.Port)
	l := &link{}
	f.Cleanup(func() { listener.Close(); l.set(true) })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial(network, address)
			if err != nil {
				client.Close()
				continue
			}
			l.mu.Lock()
			if l.conns = append(l.conns, client, server); l.down {
				client.Close()
			}
			l.mu.Unlock()
			go func() { _, _ = io.Copy(server, client); server.Close() }()
			go func() { _, _ = io.Copy(client, server); client.Close() }()
		}
	}()
	query := source.Query()
	query.Del("host")
	query.Del("port")
	source.Host, source.RawQuery = listener.Addr().String(), query.Encode()
	f.db = &testdb.Database{Source: source.String(), Postgres: true}
	return l
}

// set breaks every connection, and says whether new ones fail.
func (l *link) set(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		conn.Close()
	}
	l.down, l.conns = down, nil
}

func TestTheReconcilerOutlastsItsDatabase(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.Postgres(t))
	database := f.link()
	f.configure("lookups: {timeout: 500ms}") // The outage can strand a lease, of twice this.
	f.run(exitUnsettled, payment(1, "pending"), "--wait", "0")
	reference := f.list()["pay-1"].Reference

	service := f.start("reconcile", "--json")
	service.logs(`"unresolved":1`)
	database.set(true)
	service.logs("pass failed")
	f.fake.Complete(reference, restfake.Paid)
	database.set(false)
	service.logs(`"committed":1`)
	service.interrupt()
	for line := range strings.Lines(service.exits(exitOK).stderr.String()) {
		decode[struct{ Msg string }](f, line)
	}
	f.wantLedger(1, 1)
}
