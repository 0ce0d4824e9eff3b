package table

import (
	"strings"
	"time"
	"unicode/utf8"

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
	// NameIndex tells SQLite which index to use. It has no statistics, and would
	// read the whole table in ID order to spare itself a sort.
	NameIndex bool

	args []any
}

// List returns the statement for a store's List.
func (q Query) List(f engine.Filter) (string, []any) {
	sql := "SELECT " + Names("") + " FROM " + q.from(f) + " WHERE " + q.where(f) + " ORDER BY bucket, id"
	if f.Limit > 0 {
		sql += " LIMIT " + q.arg(int64(f.Limit))
	}
	return sql, q.args
}

// Count returns the statement for a store's Count.
func (q Query) Count(f engine.Filter) (string, []any) {
	sql := "SELECT kind, count(*) FROM " + q.from(f) + " WHERE " + q.where(f) + " GROUP BY kind"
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

func (q *Query) from(f engine.Filter) string {
	if index := narrowestIndex(f); q.NameIndex && index != "" {
		return "sekali_operations INDEXED BY sekali_" + index
	}
	return "sekali_operations"
}

func narrowestIndex(f engine.Filter) string {
	switch {
	case f.Subject != "" && f.HoldsSubject:
		return "exclusive"
	case f.ProviderID != "":
		return "provider"
	case f.Subject != "":
		return "subject"
	case f.Flagged:
		return "flagged"
	}
	return strings.TrimSuffix(DueColumn(f.Due), "_at")
}

// equals matches nothing for text that no record can hold, which PostgreSQL would
// refuse as an argument.
func (q *Query) equals(column, text string) string {
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return column + " = NULL"
	}
	return column + " = " + q.arg(text)
}

// where repeats the condition of each partial index, so that the index is used.
func (q *Query) where(f engine.Filter) string {
	now := q.ago(0)
	terms := []string{"(expires_at IS NULL OR expires_at > " + now + ")"}
	add := func(wanted bool, term func() string) {
		if wanted {
			terms = append(terms, term())
		}
	}
	add(f.Kind != "", func() string { return q.equals("kind", f.Kind) })
	add(f.Scope != "", func() string {
		bucket := q.Installation.ID(operation.Key{Scope: f.Scope}).Bucket()
		return "bucket = " + q.arg(int64(bucket)) + " AND " + q.equals("scope", f.Scope)
	})
	add(f.Subject != "", func() string { return "subject <> '' AND " + q.equals("subject", f.Subject) })
	add(f.ProviderID != "", func() string { return "provider_id <> '' AND " + q.equals("provider_id", f.ProviderID) })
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
		if f.Scope != "" {
			// An ID starts with its bucket, and only this form seeks within one.
			return "id > " + q.arg(q.ID(f.After))
		}
		return "(bucket, id) > (" + q.arg(int64(f.After.Bucket())) + ", " + q.arg(q.ID(f.After)) + ")"
	})
	return strings.Join(terms, " AND ")
}
