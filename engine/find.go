package engine

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/sekali-go/sekali/operation"
)

const (
	defaultPage = 100
	maxPage     = 1000
	// listPage is the most records that List holds at once.
	listPage = 128
)

// Page is some of the operations that a filter selects, in the order of their IDs
// or, with [Filter.Newest], newest first.
type Page struct {
	Records []*operation.Record
	// Next is the Cursor of the next page, or empty if this is the last.
	Next string
	// Now is the database's clock, which the records' times are on.
	Now time.Time
}

// Find returns a page of the unexpired operations that the filter selects, of any
// kind. A page holds the filter's Limit: 100 by default, and never over 1,000. A
// filter that makes no sense fails with [operation.ErrInvalid].
func (e *Engine) Find(ctx context.Context, filter Filter) (Page, error) {
	filter, err := e.forStore(filter)
	if err != nil {
		return Page{}, err
	}
	size := min(cmp.Or(filter.Limit, defaultPage), maxPage)
	filter.Limit = size + 1 // One more tells whether this page is the last.
	records, now, err := e.store.List(ctx, filter)
	if err != nil {
		return Page{}, err
	}
	if len(records) <= size {
		return Page{Records: records, Now: now}, nil
	}
	return Page{Records: records[:size], Next: filter.cursorAt(records[size-1]), Now: now}, nil
}

// Count returns how many operations the filter selects, on all its pages. With a
// Limit it stops there, and so reads no more than it has to.
func (e *Engine) Count(ctx context.Context, filter Filter) (n int, err error) {
	filter.Cursor = ""
	if filter, err = e.forStore(filter); err != nil {
		return 0, err
	}
	tallies, _, err := e.store.Tally(ctx, filter, 0)
	for _, t := range tallies {
		n += t.Count
	}
	return min(n, cmp.Or(filter.Limit, n)), err
}

// Locate returns the ID that text names. text is an ID, or a reference in any form.
// Some forms hold only the start of the ID. Such a one takes a read, and fails with
// [operation.ErrNotFound] if no operation has it. Other text is [operation.ErrInvalid].
func (e *Engine) Locate(ctx context.Context, text string) (operation.ID, error) {
	prefix, err := operation.ParseReference(text)
	if err != nil {
		return operation.ParseID(text) // Any other UUID is the ID of nothing.
	}
	if id, whole := prefix.Whole(text); whole {
		return id, nil
	}
	records, _, err := e.store.List(ctx, Filter{Reference: text, Limit: 1})
	if err != nil || len(records) == 0 {
		return operation.ID{}, cmp.Or(err, operation.ErrNotFound)
	}
	return records[0].ID, nil
}

// List yields what all the pages of [Engine.Find] would hold, or the first Limit
// of it. It reads them one by one, and ends after an error.
func (e *Engine) List(ctx context.Context, filter Filter) iter.Seq2[*operation.Record, error] {
	return func(yield func(*operation.Record, error) bool) {
		filter, err := e.forStore(filter)
		if err != nil {
			yield(nil, err)
			return
		}
		for s, err := range e.list(ctx, filter) {
			if !yield(s.Record, err) {
				return
			}
		}
	}
}

func (e *Engine) list(ctx context.Context, filter Filter) iter.Seq2[snapshot, error] {
	return func(yield func(snapshot, error) bool) {
		// A page's length follows the sizes of the records before it, which come in random order.
		for page, listed, length := filter, 0, minLease; filter.Limit <= 0 || listed < filter.Limit; listed += page.Limit {
			if page.Limit = length; filter.Limit > 0 {
				page.Limit = min(length, filter.Limit-listed)
			}
			asked := time.Now()
			records, clock, err := e.store.List(ctx, page)
			if err != nil {
				yield(snapshot{}, err)
				return
			}
			s := newSnapshot(nil, clock, asked)
			for _, s.Record = range records {
				if page.After, page.AfterCreated = s.ID, s.CreatedAt; !yield(s, nil) {
					return
				}
			}
			if len(records) < page.Limit {
				return
			}
			length = min(1+maxReadBytes*len(records)/(1+payloadBytes(records...)), 4*length, listPage)
		}
	}
}
