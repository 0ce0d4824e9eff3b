package storetest

import (
	"context"
	"testing"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Inserts returns the batch that inserts a [Record] for each name.
func Inserts(store engine.Store, names ...string) []engine.Write {
	writes := make([]engine.Write, len(names))
	for i, name := range names {
		writes[i].New = Record(store, name)
	}
	return Sorted(writes)
}

// Insert writes the batch of [Inserts].
func Insert(ctx context.Context, store engine.Store, names ...string) error {
	_, _, err := store.Write(ctx, Inserts(store, names...))
	return err
}

// Get returns the record that [Insert] stores for name, or nil.
func Get(t testing.TB, store engine.Store, name string) *operation.Record {
	t.Helper()
	records, _, err := store.Get(t.Context(), []operation.ID{Record(store, name).ID})
	if err != nil {
		t.Fatal(err)
	}
	return records[0]
}

// Update returns the write that changes only old's version.
func Update(old *operation.Record) engine.Write { return change(old) }

// Count returns how many records the filter selects.
func Count(t testing.TB, store engine.Store, filter engine.Filter) (n int) {
	t.Helper()
	tallies, _, err := store.Tally(t.Context(), filter, 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, tally := range tallies {
		n += tally.Count
	}
	return n
}
