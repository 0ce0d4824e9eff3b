package recovery

import (
	"math/bits"
	"slices"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Receipt is a write that the database has acknowledged. The zero value is none.
type Receipt struct {
	ID      operation.ID
	Version int64
	// Created tells the record from one that a retry inserts in its place. Until is the
	// earliest time at which it may expire. Both are in Unix microseconds.
	Created, Until int64
}

// slots is how many receipts are kept. A loss takes the latest writes, so one would do,
// but that one must not be of a kind that expires long before the others.
const slots = 8

// Receipts holds the latest receipt for each length of retention.
type Receipts [slots]Receipt

// ReceiptsOf returns the receipts for a commit, from what a store's Write takes and returns.
func ReceiptsOf(writes []engine.Write, made []bool, now time.Time) (receipts Receipts) {
	var latest [slots]*engine.Write
	for i := range writes {
		if w := &writes[i]; made[i] && w.New != nil && w.New.Retention > 0 { // A health check's record has none.
			latest[bits.Len64(uint64(w.New.Retention))%slots] = w
		}
	}
	for slot, w := range latest {
		if w == nil {
			continue
		}
		created := now.Add(w.New.CreatedAt.Sub(operation.Origin()))
		if w.Old != nil {
			created = w.Old.CreatedAt
		}
		// Another process may settle the record, which then expires no sooner than this.
		receipts[slot] = Receipt{ID: w.New.ID, Version: w.New.Version, Created: created.UnixMicro(), Until: created.Add(w.New.Retention).UnixMicro()}
	}
	return receipts
}

// distinct returns each receipt of the lists once.
func distinct(lists ...[]Receipt) (all []Receipt) {
	for _, r := range slices.Concat(lists...) {
		if r != (Receipt{}) && !slices.Contains(all, r) {
			all = append(all, r)
		}
	}
	return all
}

// lost reports whether a record that has to exist is missing or behind its receipt.
func lost(receipts []Receipt, versions []int64, now time.Time) bool {
	for i, r := range receipts {
		if versions[i] < r.Version && now.UnixMicro() < r.Until {
			return true
		}
	}
	return false
}
