package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// search starts a query.
func (r rows) search(ctx context.Context) (table.Query, error) {
	clock, offset, err := r.dialect().searchClock(ctx, r)
	return table.Query{
		Param:   func(n int) string { return fmt.Sprintf("$%d", n) },
		ID:      driverID,
		Time:    func(t time.Time) any { return t },
		Ago:     func(param string) string { return after(clock, "-"+param+"::bigint") },
		Like:    "ILIKE",
		Seconds: "floor(date_part('epoch', created_at))::bigint",
		Offset:  offset, Installation: r.installation,
		CommonAge: true, // The planner finds out if it is not.
	}, err
}

// List implements [engine.Rows].
func (r rows) List(ctx context.Context, filter engine.Filter) ([]*operation.Record, time.Time, error) {
	return r.list(ctx, filter)
}

func (r rows) list(ctx context.Context, filter engine.Filter, first ...statement) (_ []*operation.Record, now time.Time, err error) {
	q, err := r.search(ctx)
	if err != nil {
		return nil, now, err
	}
	why, found := toSearch, new(reader)
	if table.Narrow(filter) {
		why = toFind
	}
	sql, args := q.List(filter)
	if now, err = r.run(ctx, why, append(first, statement{sql: sql, args: args, row: found.read})...); err != nil {
		return nil, now, err
	}
	return found.records, now, nil
}

// Tally implements [engine.Store].
func (s *Store) Tally(ctx context.Context, filter engine.Filter, step time.Duration) ([]engine.Tally, time.Time, error) {
	// Statistics taken during a backlog would have the whole table read long after it.
	settings := []setting{noTableScan}
	if filter.Text != "" {
		settings = searchSettings // No index has a part of a text.
	} else if !table.Dated(filter) && filter.Limit == 0 {
		// Each call leaves a dead entry in sekali_check. Only a plain index scan marks
		// those, so that the next one need not visit their rows.
		settings = append(settings, setting{"enable_bitmapscan", "off"})
	}
	var tallies table.Tallies
	q, err := s.search(ctx)
	if err != nil {
		return nil, time.Time{}, err
	}
	sql, args := q.Tally(filter, step)
	now, err := s.run(ctx, toSearch, statement{sql: "SELECT " + set(true, settings...)}, statement{sql: sql, args: args, row: tallies.Scan})
	if err != nil {
		return nil, now, err
	}
	return tallies, now, nil
}
