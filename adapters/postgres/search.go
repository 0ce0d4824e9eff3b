package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// query starts a search. On Citus the time is an argument, since a worker would read
// its own clock.
func (r rows) query(ctx context.Context) (_ table.Query, err error) {
	clock, offset := "statement_timestamp()", r.clockOffset()
	if r.distributed.Load() {
		var now time.Time
		now, err = r.run(ctx, toGet)
		clock, offset = epoch, time.Duration(now.UnixNano())
	}
	return table.Query{
		Param:   func(n int) string { return fmt.Sprintf("$%d", n) },
		ID:      driverID,
		Ago:     func(param string) string { return after(clock, "-"+param+"::bigint") },
		Seconds: "floor(date_part('epoch', created_at))::bigint",
		Offset:  offset, Installation: r.installation,
		CommonAge: true, // The planner finds out if it is not.
	}, err
}

// List implements [engine.Rows].
func (r rows) List(ctx context.Context, filter engine.Filter) (records []*operation.Record, now time.Time, err error) {
	q, err := r.query(ctx)
	if err != nil {
		return nil, now, err
	}
	sql, args := q.List(filter)
	if now, err = r.run(ctx, toSearch, collect(&records, sql, args...)); err != nil {
		return nil, now, err
	}
	return records, now, nil
}

// Tally implements [engine.Store].
func (s *Store) Tally(ctx context.Context, filter engine.Filter, step time.Duration) ([]engine.Tally, time.Time, error) {
	// Statistics taken during a backlog would have the whole table read long after it.
	settings := []setting{{"enable_seqscan", "off"}}
	if filter.MaxAge == 0 && filter.MinAge == 0 {
		// Each call leaves a dead entry in sekali_check. Only a plain index scan marks
		// those, so that the next one need not visit their rows.
		settings = append(settings, setting{"enable_bitmapscan", "off"})
	}
	var tallies table.Tallies
	q, err := s.query(ctx)
	if err != nil {
		return nil, time.Time{}, err
	}
	sql, args := q.Tally(filter, step)
	now, err := s.run(ctx, toSearch, statement{sql: "SELECT " + set(true, settings...)}, statement{sql, args, tallies.Scan})
	if err != nil {
		return nil, now, err
	}
	return tallies, now, nil
}
