package sqlite

import (
	"fmt"

	"github.com/sekali-go/sekali/adapters/internal/table"
)

var (
	getStatement = "SELECT " + table.Names("") + " FROM sekali_operations WHERE bucket = ?1 AND id = ?2" //nolint:gosec // The names are constants.

	// Each takes its verb's columns, and an insert then takes the clock.
	writeStatements = [...]string{
		table.Insert: "INSERT INTO sekali_operations (" + table.Names("") + ") VALUES (" +
			table.Join(table.Insert.Columns(), insertValue) + ") ON CONFLICT DO NOTHING",
		table.Update: "UPDATE sekali_operations SET " + table.Join(table.Changing, assignment) + guard,
		table.Delete: "DELETE FROM sekali_operations" + guard,
	}
)

const (
	guard       = " WHERE bucket = ?1 AND id = ?2 AND version = ?3 AND owner = ?4"
	guardParams = 4
)

func param(n int) string { return fmt.Sprintf("?%d", n) }

func insertValue(i int, c table.Column) string {
	if c.Type == table.Time {
		return param(i+1) + " + " + param(table.MaxColumns+1)
	}
	return param(i + 1)
}

func assignment(i int, c table.Column) string {
	value := param(guardParams + i + 1)
	if c.Payload {
		value = "coalesce(" + value + ", " + c.Name + ")"
	}
	return c.Name + " = " + value
}

// dueStatement takes the kind, the time to be due by and the limit.
func dueStatement(column string) string {
	return "SELECT rowid FROM sekali_operations WHERE kind = ?1 AND " + column + " <= ?2 ORDER BY " + column + " LIMIT ?3"
}

// leaseStatement takes the same, and then the end of the lease. With one writer,
// no row can change between its two parts.
func leaseStatement(column string) string {
	return "UPDATE sekali_operations SET " + column + " = ?4 WHERE rowid IN (" + dueStatement(column) + ") RETURNING " + table.Names("")
}

// Both take the clock and the limit.
const (
	expiredStatement = "SELECT rowid FROM sekali_operations WHERE expires_at <= ?1 LIMIT ?2"
	purgeStatement   = "DELETE FROM sekali_operations WHERE rowid IN (" + expiredStatement + ")"
)
