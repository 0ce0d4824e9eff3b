package postgres

import (
	"cmp"
	"context"
	"iter"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/operation"
)

// citus is the [dialect] for a table that Citus manages.
type citus struct {
	// shards has the number of each bucket's shard.
	shards [256]uint8
}

func (*citus) writePool(p *pools) *pgxpool.Pool { return p.citusWrites }

// byShard yields the items of each shard in their order, with the buckets that they are in.
func byShard[T any](c *citus, items []T, bucket func(T) uint8) iter.Seq2[[]T, []int16] {
	shard := func(item T) uint8 { return c.shards[bucket(item)] }
	rest := slices.SortedStableFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(shard(a), shard(b)) })
	return func(yield func([]T, []int16) bool) {
		for len(rest) > 0 {
			var buckets []int16
			n := 0
			for ; n < len(rest) && shard(rest[n]) == shard(rest[0]); n++ {
				if b := int16(bucket(rest[n])); !slices.Contains(buckets, b) {
					buckets = append(buckets, b)
				}
			}
			if !yield(rest[:n], buckets) {
				return
			}
			rest = rest[n:]
		}
	}
}

// pinned is the condition that sends a statement to the shard of the buckets in param.
// Said twice, it is of no use to an index scan. Otherwise a worker that believes a
// bucket to be small would read all of it, instead of probing for each row.
func pinned(param string) string {
	return "(o.bucket = ANY (" + param + "::smallint[]) OR o.bucket = (" + param + "::smallint[])[1]::integer)"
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
	checkIndexes = statement{sql: "SELECT " + needIndexes}

	// citusFrames holds each round trip's opening, and the settings that follow it. They
	// last for the transaction, so they suit a pooler too.
	citusFrames = [...]struct {
		opening  string
		settings []statement
	}{
		toWrite:        {opening(set(true, propagate, customPlans, isoDates, hearWorkers)), onWorkers(append(workerSettings, noBitmaps, costlyRows)...)},
		toLeaseOrPurge: {opening(set(true, propagate, customPlans, isoDates)), onWorkers(noBitmaps, setting{"enable_seqscan", "off"}, setting{"jit", "off"})},
		toGet:          {opening: opening(set(true, customPlans, isoDates, setting{"citus.max_adaptive_executor_pool_size", "1"}))},
		toFind:         {opening: citusSearch},
		toSearch:       {opening: citusSearch},
	}
	citusSearch = opening(set(true, searchSettings...), set(true, isoDates))
)

func (*citus) frame(why purpose, _ bool, readOpening func(table.Scanner) error, statements []statement) []statement {
	frame := citusFrames[why]
	begin := statement{sql: frame.opening, row: readOpening}
	if frame.settings == nil {
		return slices.Insert(statements, 0, statement{sql: setIsolation}, begin)
	}
	if why == toWrite {
		statements = append(statements, checkIndexes)
	}
	return slices.Concat([]statement{beginOnCitus, begin}, frame.settings, statements, []statement{{sql: "COMMIT"}})
}

func (*citus) frameInTx(why purpose, statements []statement) []statement {
	if why == toWrite {
		// Citus commits on a lone worker first and on the coordinator afterwards, which
		// could keep the engine's write and lose the application's. An insert from a
		// query makes it commit in two phases, even if it has no rows.
		twoPhases := statement{sql: "INSERT INTO sekali_operations (bucket) SELECT 0 WHERE false"}
		statements = slices.Concat([]statement{twoPhases}, onWorkers(workerSettings...), statements,
			[]statement{checkIndexes, {sql: "SET LOCAL lock_timeout TO DEFAULT"}})
	}
	return slices.Concat([]statement{{sql: borrowSettings}}, statements, []statement{{sql: returnSettings}})
}

var (
	borrowSettings = `SELECT set_config('sekali.propagate', current_setting('citus.propagate_set_commands'), true),
		set_config('sekali.dates', current_setting('DateStyle'), true), ` + set(true, propagate, isoDates)
	returnSettings = `SELECT set_config('citus.propagate_set_commands', current_setting('sekali.propagate'), true),
		set_config('DateStyle', current_setting('sekali.dates'), true)`
)

// Citus sends listed rows straight to their shard. It commits an insert from arrays in
// two phases, which a worker's crash can leave locked for a minute. The bound holds the
// engine's largest batch, and keeps within a statement's 65,535 parameters.
const maxListed = 2048

// roundUp keeps three binary digits of n, so that there are few lengths of list.
func roundUp(n int) int {
	step := 1 << max(0, bits.Len(uint(n))-3)
	return (n + step - 1) / step * step
}

func (c *citus) writes(rows []*table.Row) iter.Seq[part] {
	return func(yield func(part) bool) {
		if rows[0].Verb == table.Insert { // They stay together, so that they have one time.
			s := shapeOf(rows)
			if s.onCitus = true; len(rows) <= maxListed {
				s.listed = roundUp(len(rows))
			}
			yield(part{shape: s, rows: rows})
			return
		}
		for rows, buckets := range byShard(c, rows, func(r *table.Row) uint8 { return r.ID().Bucket() }) {
			s := shapeOf(rows)
			if s.onCitus = true; !yield(part{s, rows, buckets}) {
				return
			}
		}
	}
}

// A worker's clock and stamp are not the coordinator's, so these leave both out.
var (
	getOneOnCitus = "SELECT " + table.Names("") + ", NULL::timestamptz, NULL::bigint FROM sekali_operations WHERE bucket = $1 AND id = $2"
	// No planner setting reaches a worker for a read, so the limit forces one probe for each ID.
	getShard = "SELECT " + table.Names("o.") + `, NULL::timestamptz, NULL::bigint FROM unnest($1::smallint[], $2::uuid[]) AS t (bucket, id),
		LATERAL (SELECT * FROM sekali_operations o WHERE o.bucket = t.bucket AND o.id = t.id AND ` + pinned("$3") + " LIMIT 1) o"
)

func (c *citus) gets(ids []operation.ID, read func(table.Scanner) error) (statements []statement) {
	for ids, buckets := range byShard(c, ids, operation.ID.Bucket) {
		if len(ids) == 1 {
			statements = append(statements, statement{sql: getOneOnCitus, args: []any{buckets[0], driverID(ids[0])}, row: read})
		} else {
			statements = append(statements, statement{sql: getShard, args: append(keyArrays(ids), buckets), row: read})
		}
	}
	return statements
}

// searchClock makes the time an argument, since a worker would read its own clock.
func (*citus) searchClock(ctx context.Context, r rows) (string, time.Duration, error) {
	now, err := r.run(ctx, toGet)
	return epoch, time.Duration(now.UnixNano()), err
}

// citusDue takes the coordinator's time as its clock, since now() would be a worker's.
var citusDue = dueTerms{
	clock:     after(epoch, "$2::bigint"),
	dueBy:     after(epoch, "coalesce($4::bigint, $2::bigint)"), // Citus takes no sum of times inside coalesce.
	inBuckets: func(param string) string { return " AND " + pinned(param) },
}

// leaseOrPurge works on one shard at a time, which is how Citus locks rows. A query of
// all shards finds the buckets of the rows that have waited longest, and each shard gets
// its share. So none is favoured, and those with nothing to do cost nothing.
func (c *citus) leaseOrPurge(ctx context.Context, r rows, q dueQuery) (now time.Time, err error) {
	if now, err = r.run(ctx, toGet); err != nil {
		return now, err
	}
	left, row := q.limit, q.row
	q.row = func(found table.Scanner) error { left--; return row(found) }
	// A bucket is exhausted when others hold the rest of its rows. Each round fills the
	// limit, finds no more rows, or exhausts a bucket.
	for exhausted := []int16{}; left > 0; {
		due, asked := []uint8(nil), left
		args := append(append([]any{asked, now.UnixMicro()}, q.args...), exhausted)
		dueBuckets := statement{sql: q.dueBuckets(citusDue), args: args, row: func(row table.Scanner) error {
			due = append(due, 0)
			return row.Scan(&due[len(due)-1])
		}}
		if _, err := r.roundTrip(ctx, toGet, dueBuckets); err != nil {
			return now, err
		}
		for share, buckets := range byShard(c, due, func(bucket uint8) uint8 { return bucket }) {
			before, st := left, q.statement(citusDue, len(share), now.UnixMicro())
			st.args = append(st.args, buckets)
			if _, err := r.roundTrip(ctx, toLeaseOrPurge, st); err != nil {
				return now, err
			}
			if q.full != nil && q.full() {
				return now, nil
			}
			if before-left < len(share) {
				exhausted = append(exhausted, buckets...)
			}
		}
		if len(due) < asked {
			break
		}
	}
	return now, nil
}

// unconfirmedByWorker reports whether a notice puts a worker's commit in doubt, while
// the coordinator may still report success. The worker has not answered the second
// phase, or has stopped waiting for its synchronous standby.
func unconfirmedByWorker(notice *pgconn.Notice) bool {
	warning := strings.HasPrefix(notice.Code, "01") || strings.HasPrefix(notice.Code, "57")
	return notice.Routine == "FinishRemoteTransactionCommit" || notice.Routine == "DefaultCitusNoticeReceiver" && warning
}
