package sqlite

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func (s *Store) query(now time.Time) table.Query {
	return table.Query{
		Param: param, ID: driverID, Like: "LIKE", Seconds: "created_at / 1000000", Installation: s.installation, NameIndex: true,
		Time: func(t time.Time) any { return t.UnixMicro() },
		Ago:  func(param string) string { return fmt.Sprintf("(%d - %s)", now.UnixMicro(), param) },
	}
}

// search runs a query that may read the whole table.
func (s *Store) search(ctx context.Context, db table.Querier, query string, args []any, scan func(table.Scanner) error) error {
	ctx, cancel := context.WithTimeout(ctx, 6*s.config.Timeout)
	defer cancel()
	if err := table.Each(ctx, db, query, args, scan); err != nil {
		return fmt.Errorf("sqlite: %w", err)
	}
	return nil
}

// List implements [engine.Rows].
func (s *Store) List(ctx context.Context, filter engine.Filter) ([]*operation.Record, time.Time, error) {
	if table.Narrow(filter) {
		return s.list(ctx, s.readers, filter)
	}
	return s.list(ctx, s.searchers, filter)
}

func (s *Store) list(ctx context.Context, db table.Querier, filter engine.Filter) (_ []*operation.Record, now time.Time, err error) {
	now = s.now()
	q := s.query(now)
	if table.MayCrowd(filter) {
		// No index has both the filter's records and their order, so count by the one that has them.
		q.CommonAge = true
		probe, tallies := filter, table.Tallies{}
		probe.Limit = table.Crowd
		query, args := q.Tally(probe, 0)
		if err := s.search(ctx, db, query, args, tallies.Scan); err != nil {
			return nil, now, err
		}
		q.Crowded = tallies.Sum() >= table.Crowd
	} else if filter.Limit > 0 && q.ByAge(filter) {
		if q.CommonAge, err = s.commonAge(ctx, db, filter, now); err != nil {
			return nil, now, err
		}
	}
	var records table.Records
	query, args := q.List(filter)
	if err := s.search(ctx, db, query, args, records.Scan); err != nil {
		return nil, now, err
	}
	return records, now, nil
}

// ageStatement estimates how many records were created between two times, and how
// many there are, from their rowids, which rise with each insert.
const ageStatement = `SELECT coalesce(
	(SELECT rowid FROM sekali_operations WHERE created_at <= ?2 ORDER BY created_at DESC LIMIT 1) -
	(SELECT rowid FROM sekali_operations WHERE created_at >= ?1 ORDER BY created_at LIMIT 1), 0),
	coalesce((SELECT max(rowid) FROM sekali_operations) - (SELECT min(rowid) FROM sekali_operations), 0)`

// walkCost is about how many times more a row costs in ID order, which is random,
// than in the order of age.
const walkCost = 10

// commonAge reports whether so many records have the filter's age that a walk in ID
// order fills a page sooner than sorting them all would.
func (s *Store) commonAge(ctx context.Context, db table.Querier, filter engine.Filter, now time.Time) (bool, error) {
	from, to := int64(math.MinInt64), now.Add(-filter.MinAge).UnixMicro()
	if filter.MaxAge > 0 {
		from = now.Add(-filter.MaxAge).UnixMicro()
	}
	if !filter.Since.IsZero() {
		from = max(from, filter.Since.UnixMicro())
	}
	if !filter.Until.IsZero() {
		to = min(to, filter.Until.UnixMicro())
	}
	var ofAge, all float64
	err := s.search(ctx, db, ageStatement, []any{from, to},
		func(row table.Scanner) error { return row.Scan(&ofAge, &all) })
	return ofAge > 0 && walkCost*float64(filter.Limit)*all/ofAge < ofAge, err
}

// Tally implements [engine.Store].
func (s *Store) Tally(ctx context.Context, filter engine.Filter, step time.Duration) ([]engine.Tally, time.Time, error) {
	var tallies table.Tallies
	now := s.now()
	query, args := s.query(now).Tally(filter, step)
	if err := s.search(ctx, s.searchers, query, args, tallies.Scan); err != nil {
		return nil, now, err
	}
	return tallies, now, nil
}
