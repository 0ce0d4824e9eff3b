package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func (r rows) query() table.Query {
	return table.Query{
		Param:   func(n int) string { return fmt.Sprintf("$%d", n) },
		ID:      driverID,
		Ago:     func(param string) string { return after("statement_timestamp()", "-"+param+"::bigint") },
		Seconds: "floor(date_part('epoch', created_at))::bigint",
		Offset:  r.clockOffset(), Installation: r.installation,
		CommonAge: true, // The planner finds out if it is not.
	}
}

// List implements [engine.Rows].
func (r rows) List(ctx context.Context, filter engine.Filter) (records []*operation.Record, now time.Time, err error) {
	sql, args := r.query().List(filter)
	if now, err = r.run(ctx, toSearch, collect(&records, sql, args...)); err != nil {
		return nil, now, err
	}
	return records, now, nil
}

// Count implements [engine.Store].
func (s *Store) Count(ctx context.Context, filter engine.Filter) (map[string]int, error) {
	counts := table.Counts{}
	sql, args := s.query().Count(filter)
	_, err := s.run(ctx, toSearch, statement{sql, args, counts.Scan})
	return counts, err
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
	sql, args := s.query().Tally(filter, step)
	now, err := s.run(ctx, toSearch, statement{sql: "SELECT " + set(true, settings...)}, statement{sql, args, tallies.Scan})
	if err != nil {
		return nil, now, err
	}
	return tallies, now, nil
}
