package table

import (
	"cmp"
	"math"

	"github.com/sekali-go/sekali/engine"
)

// BytesBefore returns a column bytes_before, which sums the column size over the rows
// that have been due for longer.
func BytesBefore(dueColumn string) string {
	return "sum(size) OVER (ORDER BY " + dueColumn + " ROWS UNBOUNDED PRECEDING) - size AS bytes_before"
}

// MaxBytes returns what bytes_before has to stay under.
func MaxBytes(lease engine.Lease) int64 { return cmp.Or(int64(lease.MaxBytes), math.MaxInt64) }

// SkipScopes returns a lease's as an argument, which must not be NULL.
func SkipScopes(lease engine.Lease) []string { return append([]string{}, lease.SkipScopes...) }
