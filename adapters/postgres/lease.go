package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// dueQuery is a lease or a purge.
type dueQuery struct {
	// sql takes the limit, the clock, args, more and, on Citus, the buckets of one shard.
	sql func(dueTerms) string
	// dueBuckets finds the buckets of the rows that sql would take, for Citus. It takes
	// the limit, the clock, args and the buckets to leave out.
	dueBuckets func(dueTerms) string
	limit      int
	args, more []any
	row        func(table.Scanner) error
	// full, if set, reports that no further shard should be visited.
	full func() bool
}

// dueTerms is the SQL of a [dueQuery] that depends on the dialect.
type dueTerms struct {
	// clock is the store's clock, from the second parameter.
	clock string
	// dueBy is the fourth parameter, or the clock if that is null.
	dueBy string
	// inBuckets gives the condition that each table needs, from the buckets' parameter.
	inBuckets func(param string) string
}

func (q dueQuery) statement(terms dueTerms, limit int, clock int64) statement {
	return statement{sql: q.sql(terms), args: slices.Concat([]any{limit, clock}, q.args, q.more), row: q.row}
}

func (s *Store) leaseOrPurge(ctx context.Context, q dueQuery) (now time.Time, err error) {
	err = s.retryOnCitus(ctx, func(d dialect) error {
		now, err = d.leaseOrPurge(ctx, s.rows, q)
		return err
	})
	return now, err
}

// Lease implements [engine.Store].
func (s *Store) Lease(ctx context.Context, lease engine.Lease) ([]*operation.Record, time.Time, error) {
	column, found := table.DueColumn(lease.Work), new(reader)
	now, err := s.leaseOrPurge(ctx, dueQuery{
		sql: func(t dueTerms) string { return leaseStatement(column, t) },
		dueBuckets: func(t dueTerms) string {
			return "SELECT bucket FROM sekali_operations WHERE kind = $3 AND " + column + " <= " + t.dueBy +
				" AND scope <> ALL ($5::text[]) AND bucket <> ALL ($6::smallint[]) ORDER BY " + column + " LIMIT $1"
		},
		limit: lease.Limit, args: []any{lease.Kind, table.Micros(lease.DueBy), table.SkipScopes(lease)},
		more: []any{lease.For.Microseconds(), table.MaxBytes(lease)},
		row:  found.read,
		full: func() bool {
			var size int64
			for _, r := range found.records {
				size += int64(len(r.Request) + len(r.Result))
			}
			return size >= table.MaxBytes(lease)
		},
	})
	if err != nil {
		return nil, now, err
	}
	return found.records, now, nil
}

// leaseStatement repeats its condition outside, as purgeStatement does, so as not to
// take a row that has changed meanwhile.
func leaseStatement(column string, t dueTerms) string {
	due, bucket := column+" <= "+t.dueBy, t.inBuckets("$8")
	return `WITH locked AS MATERIALIZED (
			SELECT bucket, id, ` + column + `, coalesce(octet_length(request), 0) + coalesce(octet_length(result), 0) AS size
			FROM sekali_operations o WHERE kind = $3 AND ` + due + bucket + ` AND scope <> ALL ($5::text[])
			ORDER BY ` + column + ` LIMIT $1 FOR UPDATE SKIP LOCKED),
		due AS MATERIALIZED (
			SELECT bucket, id FROM (SELECT bucket, id, ` + table.BytesBefore(column) + ` FROM locked) AS sized
			WHERE bytes_before < $7::bigint)
		UPDATE sekali_operations o SET ` + column + ` = ` + after(t.clock, "$6::bigint") + ` FROM due
		WHERE o.bucket = due.bucket AND o.id = due.id AND (o.` + due + `) IS TRUE` + bucket + `
		RETURNING ` + table.Names("o.")
}

// Purge implements [engine.Store].
func (s *Store) Purge(ctx context.Context, limit int) (purged int, err error) {
	_, err = s.leaseOrPurge(ctx, dueQuery{
		sql: purgeStatement,
		dueBuckets: func(t dueTerms) string {
			return "SELECT bucket FROM sekali_operations WHERE expires_at <= " + t.clock +
				" AND bucket <> ALL ($3::smallint[]) ORDER BY expires_at LIMIT $1"
		},
		limit: limit, row: func(table.Scanner) error { purged++; return nil },
	})
	if err != nil {
		return 0, err
	}
	return purged, nil
}

// purgeStatement finds the locked rows by their place, since a key is random and its page
// of the index seldom in memory. IS TRUE keeps the planner from finding them by expiry.
func purgeStatement(t dueTerms) string {
	expired, bucket := "expires_at <= "+t.clock, t.inBuckets("$3")
	return `DELETE FROM sekali_operations o WHERE o.ctid = ANY (ARRAY(
		SELECT ctid FROM sekali_operations o WHERE ` + expired + bucket + `
		ORDER BY expires_at LIMIT $1 FOR UPDATE SKIP LOCKED))
	AND (o.` + expired + `) IS TRUE` + bucket + `
	RETURNING true`
}
