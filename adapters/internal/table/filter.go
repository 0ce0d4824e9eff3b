package table

import (
	"strings"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Query builds a statement over the records that a filter selects. Every value
// goes in as an argument.
type Query struct {
	// Param spells the nth argument, counting from 1.
	Param func(n int) string
	// ID gives an ID as the driver takes it.
	ID func(operation.ID) any
	// Ago spells the store's clock less an argument in microseconds.
	Ago func(param string) string
	// Offset is how far the store's clock is ahead of what Ago takes it for.
	Offset       time.Duration
	Installation operation.Installation

	args []any
}

// List returns the statement for a store's List.
func (q Query) List(f engine.Filter) (string, []any) {
	sql := "SELECT " + Names("") + " FROM sekali_operations WHERE " + q.where(f) + " ORDER BY bucket, id"
	if f.Limit > 0 {
		sql += " LIMIT " + q.arg(int64(f.Limit))
	}
	return sql, q.args
}

// Count returns the statement for a store's Count.
func (q Query) Count(f engine.Filter) (string, []any) {
	sql := "SELECT kind, count(*) FROM sekali_operations WHERE " + q.where(f) + " GROUP BY kind"
	return sql, q.args
}

// Counts gathers the rows of a Count statement.
type Counts map[string]int

// Scan adds one row.
func (c Counts) Scan(row Scanner) error {
	var (
		kind  string
		count int
	)
	err := row.Scan(&kind, &count)
	c[kind] = count
	return err
}

func (q *Query) arg(value any) string {
	q.args = append(q.args, value)
	return q.Param(len(q.args))
}

func (q *Query) ago(d time.Duration) string { return q.Ago(q.arg((d - q.Offset).Microseconds())) }

// where repeats the condition of each partial index, so that the index is used.
func (q *Query) where(f engine.Filter) string {
	now := q.ago(0)
	terms := []string{"(expires_at IS NULL OR expires_at > " + now + ")"}
	add := func(wanted bool, term func() string) {
		if wanted {
			terms = append(terms, term())
		}
	}
	add(f.Kind != "", func() string { return "kind = " + q.arg(f.Kind) })
	add(f.Scope != "", func() string {
		bucket := q.Installation.ID(operation.Key{Scope: f.Scope}).Bucket()
		return "bucket = " + q.arg(int64(bucket)) + " AND scope = " + q.arg(f.Scope)
	})
	add(f.Subject != "", func() string { return "subject <> '' AND subject = " + q.arg(f.Subject) })
	add(f.ProviderID != "", func() string { return "provider_id <> '' AND provider_id = " + q.arg(f.ProviderID) })
	add(len(f.Statuses) > 0, func() string {
		params := make([]string, len(f.Statuses))
		for i, status := range f.Statuses {
			params[i] = q.arg(string(status))
		}
		return "status IN (" + strings.Join(params, ", ") + ")"
	})
	add(f.Flagged, func() string { return "review <> ''" })
	add(f.Unflagged, func() string { return "review = ''" })
	add(f.HoldsSubject, func() string { return "holds_subject" })
	add(f.Due != 0, func() string { return DueColumn(f.Due) + " <= " + now })
	add(f.MinAge > 0, func() string { return "created_at <= " + q.ago(f.MinAge) })
	add(f.After != operation.ID{}, func() string {
		return "(bucket, id) > (" + q.arg(int64(f.After.Bucket())) + ", " + q.arg(q.ID(f.After)) + ")"
	})
	return strings.Join(terms, " AND ")
}
