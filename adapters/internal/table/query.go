package table

import (
	"fmt"
	"strings"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Query builds a statement over the records that a filter selects. Every text
// goes in as an argument.
type Query struct {
	// Param spells the nth argument, counting from 1.
	Param func(n int) string
	// ID gives an ID as the driver takes it.
	ID func(operation.ID) any
	// Time gives a time as the driver takes it.
	Time func(time.Time) any
	// Ago spells the store's clock less an argument in microseconds.
	Ago func(param string) string
	// Like is the operator that matches a pattern, with A to Z in either case.
	Like string
	// Seconds spells created_at in whole seconds since 1970.
	Seconds string
	// Offset is how far the store's clock is ahead of what Ago takes it for.
	Offset       time.Duration
	Installation operation.Installation
	// NameIndex tells SQLite which index to use. It has no statistics, and would
	// read the whole table in ID order to spare itself a sort.
	NameIndex bool
	// CommonAge says that too many records may have a filter's age to sort them all
	// for each page.
	CommonAge bool
	// Crowded says that the filter selects too many records to sort them by age.
	Crowded bool

	args []any
}

// List returns the statement for a store's List.
func (q Query) List(f engine.Filter) (string, []any) {
	var limit string
	if f.Limit > 0 {
		limit = " LIMIT " + q.arg(int64(f.Limit))
	}
	where := q.where(f)
	var parts []string
	overall := " ORDER BY bucket, id"
	if f.Newest {
		overall = " ORDER BY created_at DESC, id DESC"
	}
	for _, r := range q.routes(f) {
		order := overall
		if r.few && !f.Newest {
			order = " ORDER BY bucket + 0, id" // No index has this order.
		}
		parts = append(parts, "SELECT "+allNames+q.from(r, where)+order+limit)
	}
	if len(parts) == 1 {
		return parts[0], q.args
	}
	return "SELECT * FROM (" + strings.Join(parts, ") AS t UNION ALL SELECT * FROM (") + ") AS t" + overall + limit, q.args
}

var allNames = Names("")

// Tally returns the statement for a store's Tally.
func (q Query) Tally(f engine.Filter, step time.Duration) (string, []any) {
	steps, by := "0", "1, 2, 3, 4"
	if step >= time.Second {
		steps, by = fmt.Sprintf("%s / %d", q.Seconds, step/time.Second), by+", 5"
	}
	columns := "kind, status, review, " + pastDeadline(q.ago(0)) + ", " + steps +
		", count(*), min(coalesce(settled_at, created_at))"
	// Each route is grouped by itself, so a group may come in several rows.
	where := q.where(f)
	var parts []string
	for _, r := range q.routes(f) {
		from := q.from(r, where)
		if f.Limit > 0 {
			from = " FROM (SELECT kind, status, review, deadline, created_at, settled_at" + from + " LIMIT " + q.arg(int64(f.Limit)) + ") AS t"
		}
		parts = append(parts, "SELECT "+columns+from+" GROUP BY "+by)
	}
	return strings.Join(parts, " UNION ALL "), q.args
}

func (q *Query) from(r route, where string) string {
	sql := " FROM sekali_operations"
	if q.NameIndex && r.index != "" {
		sql += " INDEXED BY " + r.index
	}
	if r.term != "" {
		where = r.term + " AND " + where
	}
	return sql + " WHERE " + where
}

// Tallies gathers the rows of a Tally statement.
type Tallies []engine.Tally

// Scan adds one row.
func (ts *Tallies) Scan(row Scanner) error {
	var t engine.Tally
	err := row.Scan(&t.Kind, (*string)(&t.Status), (*string)(&t.Review), &t.PastDeadline, &t.Step, &t.Count, (*Moment)(&t.Since))
	*ts = append(*ts, t)
	return err
}

// Sum returns how many records they have.
func (ts *Tallies) Sum() (n int) {
	for _, t := range *ts {
		n += t.Count
	}
	return n
}
