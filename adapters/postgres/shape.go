package postgres

import (
	"fmt"
	"sync"

	"github.com/sekali-go/sekali/adapters/internal/table"
)

// shape is the statement for some writes of one verb. The columns that are not
// arrays have one value for all of them, which costs far less, and a lone row has
// no arrays at all.
type shape struct {
	table.Shape
	arrays table.Columns
}

// varying holds the columns that seldom have one value for a whole batch. Sending
// them as arrays even then keeps the shapes few. With a single value for the guard,
// the planner would search a small table by it, and keep that plan.
var varying = table.Key | table.Guard | table.Named("scope", "key", "fingerprint", "request", "result", "provider_id", "settled_at", "expires_at")

// shapeOf returns the narrowest shape that fits the rows.
func shapeOf(rows []*table.Row) shape {
	s := shape{Shape: rows[0].Shape}
	if len(rows) == 1 {
		return s
	}
	for _, row := range rows {
		s.Sent |= row.Sent
	}
	s.arrays = s.Sent & varying
	for c := range (s.Sent &^ varying).All() {
		first := rows[0].Value(c, 0)
		for _, row := range rows[1:] {
			if !row.Value(c, 0).Equal(first) {
				s.arrays = s.arrays.With(c)
				break
			}
		}
	}
	return s
}

// returning gives each write's ID and the clock. It also makes the commit durable,
// so that a write needs no statement before it.
const returning = " RETURNING o.id, CASE WHEN " + durable + " THEN statement_timestamp() END"

func (s shape) sql() string {
	param := func(c *table.Column) string {
		if c.Type == table.Time && s.Verb == table.Insert {
			return fmt.Sprintf("$%d::%s", s.Sent.Place(c), table.Bigint)
		}
		return fmt.Sprintf("$%d::%s", s.Sent.Place(c), c.Type)
	}
	value := func(c *table.Column) string {
		sent := param(c)
		if s.arrays.Has(c) {
			sent = "t." + c.Name
		}
		switch {
		case !s.Sent.Has(c):
			return c.Zero()
		case c.Type == table.Time && s.Verb == table.Insert:
			return after("statement_timestamp()", sent)
		}
		return sent
	}
	// In a select list, unnest streams its arrays. In FROM, it would copy each.
	source := func(keyword string) string {
		if s.arrays == 0 {
			return ""
		}
		unnest := func(c *table.Column) string { return "unnest(" + param(c) + "[]) AS " + c.Name }
		return " " + keyword + " (SELECT " + table.Join(s.arrays, unnest) + ") AS t"
	}
	guard := " WHERE (o.bucket, o.id, o.version, o.owner) = (" + table.Join(table.Key|table.Guard, value) + ")"
	switch s.Verb {
	case table.Insert:
		return "INSERT INTO sekali_operations AS o (" + table.Names("") + ") SELECT " + table.Join(table.Stored, value) +
			source("FROM") + " ON CONFLICT DO NOTHING" + returning
	case table.Update:
		assign := func(c *table.Column) string { return c.Name + " = " + value(c) }
		return "UPDATE sekali_operations o SET " + table.Join(s.Sent&table.Changing, assign) + source("FROM") + guard + returning
	default:
		return "DELETE FROM sekali_operations o" + source("USING") + guard + returning
	}
}

// maxShapes bounds the statements that each connection has to plan and keep.
const maxShapes = 128

var shapes = struct {
	sync.Mutex
	sql map[shape]string
}{sql: map[shape]string{}}

// statementFor returns the statement for want, or for a shape that fits more if
// there are too many.
func statementFor(want shape) (shape, string) {
	shapes.Lock()
	defer shapes.Unlock()
	if _, known := shapes.sql[want]; !known && len(shapes.sql) >= maxShapes {
		// A payload that has not changed is still not sent again.
		want.Sent |= want.Verb.Widest().Sent &^ table.Named("request", "result")
		if want.arrays != 0 {
			want.arrays = want.Sent
		}
	}
	if _, known := shapes.sql[want]; !known {
		shapes.sql[want] = want.sql()
	}
	return want, shapes.sql[want]
}
