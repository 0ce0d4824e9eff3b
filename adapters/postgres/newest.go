package postgres

import (
	"context"
	"time"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// The first window of time, the factor by which each is longer than the last, and the
// length below which a crowded one is not split.
const (
	firstWindow    = time.Minute
	windowGrowth   = 8
	shortestWindow = time.Second
	longestWindow  = 10 * 365 * 24 * time.Hour // A longer one could overflow as it grows.
)

var noTableScan = setting{"enable_seqscan", "off"}

// List implements [engine.Rows].
//
// No index has the order of creation, since every call would pay for it. So a list
// that is newest first, and too long to sort, is read in windows of time, whose pages
// the BRIN index finds. They go back from the newest until the page is full.
func (s *Store) List(ctx context.Context, filter engine.Filter) (records []*operation.Record, now time.Time, err error) {
	if !table.MayCrowd(filter) {
		return s.list(ctx, filter)
	}
	n, now, err := s.countToCrowd(ctx, filter)
	switch {
	case err != nil, n == 0:
		return nil, now, err
	case n < table.Crowd:
		return s.list(ctx, filter)
	}

	var crowdedSince time.Time
	window := filter
	end, floor := createdBetween(filter, now)
	for length := firstWindow; len(records) < filter.Limit && end.After(floor); {
		if crowdedSince.Before(end) {
			length = min(length, max(end.Sub(crowdedSince)/2, shortestWindow))
		}
		if window.Since = end.Add(-length).Truncate(time.Microsecond); window.Since.Before(floor) {
			window.Since = floor
		}
		if n, _, err = s.countToCrowd(ctx, window); err != nil {
			return nil, now, err
		}
		if n >= table.Crowd && length > shortestWindow {
			crowdedSince = window.Since
			continue
		}
		if n > 0 {
			window.Limit = filter.Limit - len(records)
			found, _, err := s.list(ctx, window, statement{sql: "SELECT " + set(true, noTableScan)})
			if err != nil {
				return nil, now, err
			}
			records = append(records, found...)
		}
		end, window.Until, length = window.Since, window.Since, min(length, longestWindow)*windowGrowth
	}
	return records, now, nil
}

// createdBetween returns where the windows of a filter begin, and where they stop.
func createdBetween(f engine.Filter, now time.Time) (newest, oldest time.Time) {
	newest, oldest = now.Add(-f.MinAge), operation.Origin()
	if !f.Until.IsZero() && f.Until.Before(newest) {
		newest = f.Until
	}
	if f.After != (operation.ID{}) && f.AfterCreated.Before(newest) {
		newest = f.AfterCreated
	}
	if f.Since.After(oldest) {
		oldest = f.Since
	}
	if !newest.After(oldest) { // The first window has no end of its own, and is always read.
		newest = oldest.Add(time.Microsecond)
	}
	return newest, oldest
}

func (s *Store) countToCrowd(ctx context.Context, filter engine.Filter) (int, time.Time, error) {
	filter.Limit = table.Crowd
	tallies, now, err := s.Tally(ctx, filter, 0)
	return (*table.Tallies)(&tallies).Sum(), now, err
}
