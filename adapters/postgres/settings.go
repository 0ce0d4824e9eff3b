package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// setting is a server parameter's name and value.
type setting [2]string

var (
	// A batch is best served by one index probe for each row, whatever the table's
	// size was when it was planned, and planning it again each time is costly.
	probeSettings = []setting{
		{"plan_cache_mode", "force_generic_plan"}, {"jit", "off"},
		{"enable_seqscan", "off"}, {"enable_bitmapscan", "off"}, {"enable_hashjoin", "off"}, {"enable_mergejoin", "off"},
	}
	// A search needs the planner back.
	searchSettings = []setting{{"plan_cache_mode", "force_custom_plan"}, {"jit", "off"}, {"enable_seqscan", "on"}, {"enable_bitmapscan", "on"}}

	// A row that a user's transaction has locked must not hold up its batch.
	lockTimeout = setting{"lock_timeout", "10ms"}
	// noteUnreplicated has to hear warnings.
	hearWarnings  = setting{"client_min_messages", "warning"}
	writeSettings = append([]setting{lockTimeout, hearWarnings}, probeSettings...)
)

// durable makes a transaction's commit wait for its flush, and is always true. It is
// asked each time, since the server's setting can change.
const durable = `(current_setting('synchronous_commit') <> 'off' OR set_config('synchronous_commit', 'on', true) = 'on')`

// Stricter levels fail writers that only race. Unlike SET TRANSACTION, setIsolation
// draws no warning outside a transaction block.
const setIsolation = `SET transaction_isolation = 'read committed'`

var defaultIsolation = setting{"default_transaction_isolation", "read committed"}

// set returns an expression that makes settings, for the transaction alone if local.
func set(local bool, settings ...setting) string {
	calls := make([]string, len(settings))
	for i, s := range settings {
		calls[i] = fmt.Sprintf("set_config('%s', '%s', %t)", s[0], s[1], local)
	}
	return "concat(" + strings.Join(calls, ", ") + ")"
}

// opening returns the statement that starts a round trip, and evaluates expressions.
func opening(expressions ...string) string {
	return "SELECT clock_timestamp(), " + tableStamp + ", pg_postmaster_start_time(), concat(" +
		strings.Join(append(expressions, "''"), ", ") + ") IS NULL"
}

const ownSessionKey = "sekali.own_session"

// keepSettings makes settings once for a whole session, if the session is the
// connection's own. A pooler gives itself away by a process id that is not the server's.
//
// A session with Citus still opens each round trip, since a read there could return a
// worker's clock. Loading Citus takes a restart.
func keepSettings(ctx context.Context, conn *pgx.Conn, settings []setting) error {
	sql := "SELECT CASE WHEN pg_backend_pid() = $1::bigint THEN " +
		set(false, append(slices.Clone(settings), defaultIsolation)...) +
		" END IS NOT NULL, current_setting('citus.version', true) IS NOT NULL"
	var kept, hasCitus bool
	err := conn.QueryRow(ctx, sql, pgx.QueryExecModeExec, int64(conn.PgConn().PID())).Scan(&kept, &hasCitus)
	conn.PgConn().CustomData()[ownSessionKey] = kept && !hasCitus
	return err
}

// ownsSession reports whether keepSettings has set the connection up.
func ownsSession(conn *pgx.Conn) bool {
	own, _ := conn.PgConn().CustomData()[ownSessionKey].(bool)
	return own
}
