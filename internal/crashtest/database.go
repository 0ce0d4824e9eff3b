//go:build linux

package crashtest

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/Shopify/toxiproxy/v2/toxics"
	_ "github.com/jackc/pgx/v5/stdlib" // The judge reads the application's table with it.
	"github.com/rs/zerolog"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/crashtest/cluster"
	"github.com/sekali-go/sekali/internal/crashtest/plan"
	"github.com/sekali-go/sekali/internal/crashtest/scratch"
	"github.com/sekali-go/sekali/internal/testdb"
)

// database is a SQLite file, or a PostgreSQL cluster with two ways to it.
type database struct {
	// source is the judge's way in, and sources are those that the processes take in turn.
	source  string
	sources []string

	// restart crashes the server, or a worker of Citus. It is nil on SQLite.
	restart        func() error
	direct, pooled *cutter

	// backUp keeps the database as it is now, and restore brings that back.
	backUp, restore func() error
	// These are set where a standby is the backup.
	primary, standby *cluster.Cluster
}

func newSQLite(dir *scratch.Dir) *database {
	path := filepath.Join(dir.Path, "sekali.db")
	d, backup := &database{source: path, sources: []string{path}}, path+".backup"
	d.backUp = func() error {
		return d.withSQL(func(db *sql.DB) error {
			_, err := db.ExecContext(context.Background(), "VACUUM INTO $1", backup)
			return err
		})
	}
	d.restore = func() error {
		return errors.Join(os.RemoveAll(path+"-wal"), os.RemoveAll(path+"-shm"), os.Rename(backup, path))
	}
	return d
}

// newDumped is a server that is restored in place, by pg_restore.
func newDumped(t testing.TB) *database {
	t.Helper()
	c := cluster.Start(t)
	return &database{
		source: c.URL(), sources: []string{c.URL()}, restart: c.Restart, backUp: c.Dump, restore: c.RestoreDump,
	}
}

// newReplicated is a primary with a standby, which falls behind and then takes its place.
func newReplicated(t testing.TB) *database {
	t.Helper()
	primary := cluster.Start(t)
	standby := primary.Standby(t)
	both := primary.URLAt(primary.Addr() + "," + standby.Addr())
	d := &database{source: both, sources: []string{both}, restart: primary.Restart, primary: primary, standby: standby}
	d.backUp = func() error {
		standby.Stop()
		return nil
	}
	d.restore = func() error {
		d.source = standby.URL()
		return standby.Restart()
	}
	return d
}

func newPostgres(t testing.TB) *database {
	t.Helper()
	c := cluster.Start(t)
	return newServer(t, c.URL(), c.URLAt(c.PgBouncer(t)), c.Restart)
}

func newCitus(t testing.TB) *database {
	t.Helper()
	db := testdb.Citus(t)
	db.Open(t)
	return newServer(t, db.Source, cluster.PgBouncerTo(t, db.Source), func() error { return testdb.RestartWorker(t.Context()) })
}

// newServer puts a cutter in front of each of a server's two URLs.
func newServer(t testing.TB, direct, pooled string, restart func() error) *database {
	t.Helper()
	d := &database{source: direct, restart: restart}
	through := func(source string) *cutter {
		u, err := url.Parse(source)
		must(t, err)
		c := newCutter(t, u.Host)
		u.Host = c.addr
		d.sources = append(d.sources, u.String())
		return c
	}
	d.direct, d.pooled = through(direct), through(pooled+"&default_query_exec_mode=cache_describe")
	return d
}

// with opens the database only for the length of work. A connection that stayed
// open would spare SQLite its recovery after the last process is killed.
func (d *database) with(ctx context.Context, work func(engine.Store, *sql.DB) error) error {
	if d.restart == nil {
		store, err := sqlite.Open(ctx, d.source, sqlite.Config{Timeout: waitLimit})
		if err != nil {
			return err
		}
		defer store.Close()
		return work(store, store.DB())
	}
	store, err := postgres.Open(ctx, d.source, postgres.Config{Timeout: waitLimit})
	if err != nil {
		return err
	}
	defer store.Close()
	return d.withSQL(func(db *sql.DB) error { return work(store, db) })
}

// withSQL opens the database without a store, which might notice a restore.
func (d *database) withSQL(work func(*sql.DB) error) error {
	driver, source := "pgx", d.source
	if d.restart == nil {
		driver, source = "sqlite", source+"?_pragma=busy_timeout(60000)"
	}
	db, err := sql.Open(driver, source)
	if err != nil {
		return err
	}
	defer db.Close()
	return work(db)
}

func (d *database) create(ctx context.Context) error {
	return d.with(ctx, func(_ engine.Store, db *sql.DB) error {
		_, err := db.ExecContext(ctx, plan.CreateEffects)
		return err
	})
}

// cutter is a toxic that closes a connection in place of acknowledging a commit.
type cutter struct {
	addr string
	// next says which acknowledgement to cut, if any.
	next atomic.Pointer[cut]
	// commits counts those that it let through.
	commits atomic.Int64
}

type cut struct {
	tag  *regexp.Regexp
	done chan struct{}
}

// acknowledgement matches a CommandComplete message with the tag, and then a
// ReadyForQuery that says "idle". The server sends those only after the commit.
// On Citus, the store's check of its indexes and its COMMIT come between them. That
// COMMIT follows a message of length 4.
func acknowledgement(tag string) *regexp.Regexp {
	return regexp.MustCompile(`(?s)` + tag + `\x00(?:.{0,100}\x04C\x00\x00\x00\x0bCOMMIT\x00)?Z\x00\x00\x00\x05I$`)
}

var (
	inserted  = acknowledgement(`C\x00\x00\x00.INSERT 0 [1-9]\d*`)
	updated   = acknowledgement(`C\x00\x00\x00.UPDATE [1-9]\d*`)
	committed = acknowledgement(`(?:^|[^\x04])C\x00\x00\x00.COMMIT`)
)

func init() { toxics.Register("cutter", new(cutter)) }

func newCutter(t testing.TB, upstream string) *cutter {
	t.Helper()
	proxy := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), "postgres", "127.0.0.1:0", upstream)
	added, err := proxy.Toxics.AddToxicJson(strings.NewReader(`{"type": "cutter", "stream": "downstream"}`))
	must(t, err)
	must(t, proxy.Start())
	t.Cleanup(proxy.Stop)
	c := added.Toxic.(*cutter) //nolint:forcetypeassert // It was registered as one.
	c.addr = proxy.Listen
	return c
}

// Pipe implements [toxics.Toxic]. The toxic is never changed, so nothing interrupts it.
func (c *cutter) Pipe(stub *toxics.ToxicStub) {
	defer stub.Close()
	for chunk := range stub.Input {
		tail := chunk.Data[max(0, len(chunk.Data)-160):]
		switch next := c.next.Load(); {
		case stub.Closed():
			continue
		case next != nil && next.tag.Match(tail) && c.next.CompareAndSwap(next, nil):
			stub.Close()
			close(next.done)
			continue
		case inserted.Match(tail), committed.Match(tail):
			c.commits.Add(1)
		}
		stub.Output <- chunk
	}
}
