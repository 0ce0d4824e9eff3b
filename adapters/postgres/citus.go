package postgres

import (
	"iter"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sekali-go/sekali/operation"
)

// byBucket yields items whole or, if split, each run of them that is in one bucket.
func byBucket[T any](items []T, id func(T) operation.ID, split bool) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for rest := items; len(rest) > 0; {
			n := len(rest)
			if split {
				for n = 1; n < len(rest) && id(rest[n]).Bucket() == id(rest[0]).Bucket(); {
					n++
				}
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// pinned is the condition that sends a statement to the shard of the bucket in param.
// Said twice, it is of no use to an index scan. Otherwise a worker that believes the
// bucket to be small would read all of it, instead of probing for each row.
func pinned(param string) string {
	return "(o.bucket = " + param + "::smallint OR o.bucket = " + param + "::integer)"
}

// Only SET LOCAL in a transaction block reaches the workers, and only under propagate.
var (
	propagate = setting{"citus.propagate_set_commands", "local"}
	// A worker's own synchronous_commit cannot be read in time, so it is overruled.
	workerSettings = []setting{lockTimeout, {"synchronous_commit", "on"}}
	// A bitmap scan could use the condition of pinned after all.
	noBitmaps = setting{"enable_bitmapscan", "off"}
	// A worker plans each batch anew. At this price, it reads a whole shard only if that
	// has about as few rows as the batch.
	costlyRows = setting{"cpu_tuple_cost", "10"}
	// Citus can route few statements without their arguments.
	customPlans = setting{"plan_cache_mode", "auto"}
	// Citus sends times to a worker as text, where another style can swap day and month.
	isoDates = setting{"DateStyle", "ISO"}
	// Citus passes on what a worker says during a commit only at this level.
	hearWorkers = setting{"client_min_messages", "debug1"}
)

func onWorkers(settings ...setting) []statement {
	statements := make([]statement, len(settings))
	for i, s := range settings {
		statements[i].sql = "SET LOCAL " + s[0] + " = '" + s[1] + "'"
	}
	return statements
}

var (
	beginOnCitus = statement{sql: "BEGIN ISOLATION LEVEL READ COMMITTED"}

	// citusFrames holds each trip's opening, and the settings that follow it. They
	// last for the transaction, so they suit a pooler too.
	citusFrames = [...]struct {
		opening  string
		settings []statement
	}{
		toWrite:  {opening(set(true, propagate, customPlans, isoDates, hearWorkers)), onWorkers(append(workerSettings, noBitmaps, costlyRows)...)},
		toTend:   {opening(set(true, propagate, customPlans, isoDates)), onWorkers(noBitmaps, setting{"enable_seqscan", "off"}, setting{"jit", "off"})},
		toGet:    {opening: opening(set(true, customPlans, isoDates, setting{"citus.max_adaptive_executor_pool_size", "1"}))},
		toSearch: {opening: opening(set(true, searchSettings...), set(true, isoDates))},
	}
)

// onCitus returns all the statements of a trip. begin reads its opening.
func onCitus(why purpose, begin statement, statements []statement) []statement {
	frame := citusFrames[why]
	begin.sql = frame.opening
	if frame.settings == nil {
		return slices.Insert(statements, 0, statement{sql: setIsolation}, begin)
	}
	return slices.Concat([]statement{beginOnCitus, begin}, frame.settings, statements, []statement{{sql: "COMMIT"}})
}

// inCitusTx surrounds statements that run in the application's transaction.
func inCitusTx(why purpose, statements []statement) []statement {
	if why == toWrite {
		// Citus commits on a lone worker first and on the coordinator afterwards, which
		// could keep the engine's write and lose the application's. An insert from a
		// query makes it commit in two phases, even if it has no rows.
		twoPhases := statement{sql: "INSERT INTO sekali_operations (bucket) SELECT 0 WHERE false"}
		statements = slices.Concat([]statement{twoPhases}, onWorkers(workerSettings...), statements,
			[]statement{{sql: "SET LOCAL lock_timeout TO DEFAULT"}})
	}
	return slices.Concat([]statement{{sql: borrowSettings}}, statements, []statement{{sql: returnSettings}})
}

var (
	borrowSettings = `SELECT set_config('sekali.propagate', current_setting('citus.propagate_set_commands'), true),
		set_config('sekali.dates', current_setting('DateStyle'), true), ` + set(true, propagate, isoDates)
	returnSettings = `SELECT set_config('citus.propagate_set_commands', current_setting('sekali.propagate'), true),
		set_config('DateStyle', current_setting('sekali.dates'), true)`
)

// unconfirmedByWorker reports whether a notice puts a worker's commit in doubt, while
// the coordinator may still report success. The worker has not answered the second
// phase, or has stopped waiting for its synchronous standby.
func unconfirmedByWorker(notice *pgconn.Notice) bool {
	warning := strings.HasPrefix(notice.Code, "01") || strings.HasPrefix(notice.Code, "57")
	return notice.Routine == "FinishRemoteTransactionCommit" || notice.Routine == "DefaultCitusNoticeReceiver" && warning
}
