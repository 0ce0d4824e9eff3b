package sqlite

import (
	"fmt"

	"github.com/sekali-go/sekali/adapters/internal/table"
)

var getStatement = "SELECT " + table.Names("") + " FROM sekali_operations WHERE bucket = ?1 AND id = ?2" //nolint:gosec // The names are constants.

func param(n int) string { return fmt.Sprintf("?%d", n) }

// writeStatement takes the columns that the shape sends.
func writeStatement(s table.Shape) string {
	value := func(c *table.Column) string {
		if s.Sent.Has(c) {
			return param(s.Sent.Place(c))
		}
		return c.Zero()
	}
	guard := " WHERE bucket = ?1 AND id = ?2 AND (version, owner) = (" + table.Join(table.Guard, value) + ")"
	switch s.Verb {
	case table.Insert:
		return "INSERT INTO sekali_operations (" + table.Names("") + ") VALUES (" + table.Join(table.Stored, value) + ") ON CONFLICT DO NOTHING"
	case table.Update:
		assign := func(c *table.Column) string { return c.Name + " = " + value(c) }
		return "UPDATE sekali_operations SET " + table.Join(s.Sent&table.Changing, assign) + guard
	default:
		return "DELETE FROM sekali_operations" + guard
	}
}

// dueStatement takes the kind, the time to be due by, the limit and a JSON array of
// the scopes to skip.
func dueStatement(column string) string {
	return "SELECT rowid AS due_row, " + column + ", coalesce(length(request), 0) + coalesce(length(result), 0) AS size" +
		" FROM sekali_operations WHERE kind = ?1 AND " + column + " <= ?2" +
		" AND scope NOT IN (SELECT value FROM json_each(?4)) ORDER BY " + column + " LIMIT ?3"
}

// leaseStatement takes the same, then the end of the lease and the bound on bytes.
// With one writer, no row can change between its parts.
func leaseStatement(column string) string {
	return "UPDATE sekali_operations SET " + column + " = ?5 WHERE rowid IN (SELECT due_row FROM (SELECT due_row, " +
		table.BytesBefore(column) + " FROM (" + dueStatement(column) + ")) WHERE bytes_before < ?6) RETURNING " + table.Names("")
}

// Both take the clock and the limit.
const (
	expiredStatement = "SELECT rowid FROM sekali_operations WHERE expires_at <= ?1 LIMIT ?2"
	purgeStatement   = "DELETE FROM sekali_operations WHERE rowid IN (" + expiredStatement + ")"
)
