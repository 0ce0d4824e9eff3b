package testdb

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// WholePostgres returns a new database on the server of [Variable], until the test ends.
// It is for a test that must not see the schemas of others.
func WholePostgres(t testing.TB) *Database {
	t.Helper()
	if os.Getenv(CitusVariable) != "" {
		t.Skip("a new database would not be on the Citus cluster")
	}
	server, name := Server(t), "test_"+strings.ToLower(rand.Text())
	source, err := url.Parse(server)
	if err != nil {
		t.Fatal("the test server has to be given as a postgres:// URL")
	}
	Exec(t, server, "CREATE DATABASE "+name)
	t.Cleanup(func() { Exec(t, server, "DROP DATABASE "+name+" WITH (FORCE)") })
	source.Path = "/" + name
	return &Database{Source: source.String(), Postgres: true}
}

// Dump runs pg_dump on a database from [WholePostgres]. restore runs pg_restore on its
// output, into the database at source, with flags such as --clean.
func (d *Database) Dump(t testing.TB) (restore func(source string, flags ...string)) {
	t.Helper()
	if _, err := exec.LookPath("pg_dump"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("pg_dump is not on the PATH")
	}
	run := func(program string, args ...string) {
		t.Helper()
		command := exec.CommandContext(context.WithoutCancel(t.Context()), program, args...) //nolint:gosec // Both programs are named here.
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", program, err, output)
		}
	}
	file := filepath.Join(t.TempDir(), "dump")
	run("pg_dump", "--format=custom", "--file", file, "--dbname", d.Source)
	return func(source string, flags ...string) {
		t.Helper()
		run("pg_restore", append(flags, "--exit-on-error", "--dbname", source, file)...)
	}
}
