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
		Param:  func(n int) string { return fmt.Sprintf("$%d", n) },
		ID:     driverID,
		Ago:    func(param string) string { return after("statement_timestamp()", "-"+param+"::bigint") },
		Offset: r.clockOffset(), Installation: r.installation,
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
