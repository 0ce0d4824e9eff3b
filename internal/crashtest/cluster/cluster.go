//go:build linux

// Package cluster starts PostgreSQL servers and PgBouncers that a test is free to
// break. They listen on loopback, have a random password and PostgreSQL's default
// durability, and are gone when the test ends, however it ends.
//
// A program that is missing is installed with apt-get for root. Otherwise the test
// is skipped, or fails where CI is true.
package cluster

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// Cluster is a PostgreSQL server. Stop, Restart and Promote must not run at once.
type Cluster struct{ server *server }

// Start starts a new primary. Each setting is such as "max_connections=20".
func Start(t testing.TB, settings ...string) *Cluster {
	t.Helper()
	s := newServer(t, require(t, "postgresql", "initdb", "postgres", "pg_basebackup", "pg_ctl", "pg_dump", "pg_restore"), rand.Text())
	must(t, s.write("password", s.password))
	// The password is random and short-lived, and SCRAM's key stretching would slow every reconnection.
	must(t, s.run("initdb", "--pgdata=data", "--username=postgres", "--pwfile=password", "--auth=md5",
		"--encoding=UTF8", "--no-locale", "--no-sync"))
	return serve(t, s, settings)
}

// Standby starts a streaming standby from a base backup. It has the primary's
// password but not its settings, and its application name is its cluster_name.
func (c *Cluster) Standby(t testing.TB, settings ...string) *Cluster {
	t.Helper()
	s := newServer(t, c.server.bin, c.server.password)
	must(t, s.run("pg_basebackup", "--pgdata=data", "--host=127.0.0.1", "--port="+c.server.port, "--username=postgres",
		"--write-recovery-conf", "--checkpoint=fast", "--no-sync"))
	return serve(t, s, settings)
}

func serve(t testing.TB, s *server, settings []string) *Cluster {
	t.Helper()
	s.args = []string{"postgres", "-D", "data", "-h", "127.0.0.1", "-p", s.port, "--unix_socket_directories=", "--max_connections=300"}
	for _, setting := range settings {
		s.args = append(s.args, "-c", setting)
	}
	must(t, s.start())
	return &Cluster{s}
}

// Addr returns the host and port, which stay the same across restarts.
func (c *Cluster) Addr() string { return c.server.addr() }

// URL returns the superuser's URL. It has a query, so more can follow an "&".
func (c *Cluster) URL() string { return c.URLAt(c.Addr()) }

// URLAt is URL by way of a proxy or a PgBouncer.
func (c *Cluster) URLAt(addr string) string { return c.server.urlAt(addr) }

// Stop stops the server in immediate mode, as a crash would, and waits for it.
func (c *Cluster) Stop() { c.server.stop() }

// Restart stops the server if it is running, starts it, and waits out its recovery.
func (c *Cluster) Restart() error { return c.server.start() }

// Promote makes a standby a primary, and waits until it takes writes.
func (c *Cluster) Promote() error {
	return c.server.run("pg_ctl", "promote", "--pgdata=data", "--wait")
}

// Dump takes a backup with pg_dump, while the server is in use.
func (c *Cluster) Dump() error {
	return c.server.run("pg_dump", "--dbname="+c.URL(), "--format=custom", "--file=dump", "--no-sync")
}

// RestoreDump replaces the tables with those of the last Dump.
func (c *Cluster) RestoreDump() error {
	return c.server.run("pg_restore", "--dbname="+c.URL(), "--clean", "--single-transaction", "dump")
}

// PgBouncer starts a PgBouncer in transaction mode in front of the server, and
// returns its host and port. Before version 1.21 it cannot carry prepared statements.
func (c *Cluster) PgBouncer(t testing.TB) (addr string) {
	t.Helper()
	return startPgBouncer(t, c.server.password, "host=127.0.0.1 port="+c.server.port).addr()
}

// PgBouncerTo is [Cluster.PgBouncer] for the database and the search_path in another
// server's URL. It returns a URL.
func PgBouncerTo(t testing.TB, url string) string {
	t.Helper()
	to, err := pgconn.ParseConfig(url)
	must(t, err)
	target := fmt.Sprintf("host=%s port=%d dbname=%s user=%s connect_query='SET search_path = %s'",
		to.Host, to.Port, to.Database, to.User, to.RuntimeParams["search_path"])
	if to.Password != "" {
		target += " password='" + strings.ReplaceAll(to.Password, "'", "''") + "'"
	}
	s := startPgBouncer(t, rand.Text(), target)
	return s.urlAt(s.addr())
}

func startPgBouncer(t testing.TB, password, target string) *server {
	t.Helper()
	s := newServer(t, require(t, "pgbouncer", "pgbouncer"), password)
	must(t, s.write("users", fmt.Sprintf("%q %q\n", "postgres", s.password)))
	must(t, s.write("pgbouncer.ini", fmt.Sprintf(`[databases]
postgres = %s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = md5
auth_file = users
pool_mode = transaction
default_pool_size = 12
max_client_conn = 500
server_login_retry = 1
log_connections = 0
log_disconnections = 0
`, target, s.port)))
	s.args = []string{"pgbouncer", "pgbouncer.ini"}
	must(t, s.start())
	s.supervise(t) // Version 1.18 can crash on a cancel request, which pgx sends as it drops a connection.
	return s
}
