//go:build linux

package cluster_test

import (
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sekali-go/sekali/internal/crashtest/cluster"
)

func TestACommitSurvivesAStopAndReachesAStandby(t *testing.T) {
	query := func(url, sql string) string {
		t.Helper()
		conn, err := pgconn.Connect(t.Context(), url)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close(t.Context())
		results, err := conn.Exec(t.Context(), sql).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		return string(results[len(results)-1].Rows[0][0])
	}
	primary := cluster.Start(t)
	query(primary.URLAt(primary.PgBouncer(t)), "CREATE TABLE kept AS SELECT 7 AS n; SELECT 1")
	primary.Stop()
	if _, err := pgconn.Connect(t.Context(), primary.URL()); err == nil {
		t.Fatal("a stopped server took a connection")
	}
	if err := primary.Restart(); err != nil {
		t.Fatal(err)
	}
	standby := primary.Standby(t)
	const state = "SELECT concat(n, pg_is_in_recovery()) FROM kept"
	if got := query(standby.URL(), state); got != "7t" {
		t.Errorf("the standby says %q, want 7t", got)
	}
	if err := standby.Promote(); err != nil {
		t.Fatal(err)
	}
	if got := query(standby.URL(), state); got != "7f" {
		t.Errorf("the promoted standby says %q, want 7f", got)
	}
}
