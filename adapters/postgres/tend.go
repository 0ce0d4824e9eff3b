package postgres

import (
	"context"
	"time"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Lease implements [engine.Store].
func (s *Store) Lease(ctx context.Context, lease engine.Lease) (records []*operation.Record, now time.Time, err error) {
	column := table.DueColumn(lease.Work)
	now, err = s.tend(ctx, chore{
		sql: func(distributed bool) string { return leaseStatement(column, distributed) }, survey: surveyLease(column),
		limit: lease.Limit, args: []any{lease.Kind, table.Micros(lease.DueBy)}, more: []any{lease.For.Microseconds()},
		row: (&reader{records: &records}).read,
	})
	if err != nil {
		return nil, now, err
	}
	return records, now, nil
}

// Purge implements [engine.Store].
func (s *Store) Purge(ctx context.Context, limit int) (purged int, err error) {
	count := func(table.Scanner) error { purged++; return nil }
	if _, err := s.tend(ctx, chore{sql: purgeStatement, survey: surveyPurge, limit: limit, row: count}); err != nil {
		return 0, err
	}
	return purged, nil
}

// chore is a lease or a purge. Its statement takes the limit, the clock, args, more
// and, on Citus, a bucket. Its survey takes the limit, the clock, args and the buckets
// to leave out.
type chore struct {
	sql        func(distributed bool) string
	survey     string
	limit      int
	args, more []any
	row        func(table.Scanner) error
}

func (c chore) statement(distributed bool, limit int, clock int64) statement {
	return statement{c.sql(distributed), append(append([]any{limit, clock}, c.args...), c.more...), c.row}
}

func (s *Store) tend(ctx context.Context, c chore) (now time.Time, err error) {
	err = s.adapt(ctx, func(distributed bool) error {
		if distributed {
			now, err = s.tendBuckets(ctx, c)
		} else {
			now, err = s.run(ctx, toTend, c.statement(false, c.limit, s.clockOffset().Microseconds()))
		}
		return err
	})
	return now, err
}

// tendBuckets does a chore on Citus, which locks rows in one bucket at a time. A survey
// of all shards finds the buckets of the rows that have waited longest, and each gets
// its share. So no bucket is favoured, and those with nothing to do cost nothing.
func (s *Store) tendBuckets(ctx context.Context, c chore) (now time.Time, err error) {
	if now, err = s.run(ctx, toGet); err != nil {
		return now, err
	}
	left, row := c.limit, c.row
	c.row = func(r table.Scanner) error { left--; return row(r) }
	// A bucket is spent when others hold the rest of its rows. Each round fills the
	// limit, finds no more rows, or spends a bucket.
	for spent := []int16{}; left > 0; {
		shares, found, asked := map[int16]int{}, 0, left
		survey := statement{c.survey, append(append([]any{asked, now.UnixMicro()}, c.args...), spent), func(r table.Scanner) error {
			var bucket int16
			err := r.Scan(&bucket)
			shares[bucket]++
			found++
			return err
		}}
		if _, err := s.trip(ctx, toGet, survey); err != nil {
			return now, err
		}
		for bucket, share := range shares {
			before, st := left, c.statement(true, share, now.UnixMicro())
			st.args = append(st.args, bucket)
			if _, err := s.trip(ctx, toTend, st); err != nil {
				return now, err
			}
			if before-left < share {
				spent = append(spent, bucket)
			}
		}
		if found < asked {
			break
		}
	}
	return now, nil
}
