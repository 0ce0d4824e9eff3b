package postgres

import (
	"fmt"
	"strings"
	"sync"

	"github.com/sekali-go/sekali/adapters/internal/table"
)

// shape is the statement for some writes of one verb. The columns that are not
// arrays have one value for all of them, which costs far less, and a lone row has
// no arrays at all.
type shape struct {
	table.Shape
	arrays table.Columns
	// onCitus says that Citus has to take it. An update or a delete is then for one shard.
	onCitus bool
	// listed is how many rows an insert spells out, each with parameters of its own in
	// place of the arrays. It is zero for an insert from arrays.
	listed int
}

// varying holds the columns that seldom have one value for a whole batch. Sending
// them as arrays even then keeps the shapes few. With a single value for the guard,
// the planner would search a small table by it, and keep that plan.
var varying = table.Key | table.Guard | table.Named("scope", "key", "fingerprint", "request", "result", "provider_id", "settled_at", "expires_at")

// shapeOf returns the narrowest shape that fits the rows.
func shapeOf(rows []*table.Row) shape {
	s := shape{Shape: rows[0].Shape}
	if len(rows) == 1 {
		if s.Verb == table.Insert {
			s.listed = 1
		}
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

// pinned reports whether the statement takes its buckets once more, as its last parameter.
func (s shape) pinned() bool { return s.onCitus && s.arrays != 0 && s.Verb != table.Insert }

var holdsSubject = table.Named("holds_subject")

// takesSubject reports whether a row may come to hold a subject, which takes both unique indexes.
func (s shape) takesSubject() bool { return s.Sent&holdsSubject != 0 }

// onConflict names the primary key, so that the server refuses an insert while a restore
// has taken that away. It cannot name two indexes, which is what needIndexes is for.
func (s shape) onConflict() string {
	if s.takesSubject() {
		return " ON CONFLICT DO NOTHING"
	}
	return " ON CONFLICT (bucket, id) DO NOTHING"
}

// returning gives each write's ID, its time of creation or else the clock, and the
// table's stamp. It also makes the commit durable, so that a write needs no statement
// before it. Citus takes no such function here, and leaves them to the statements around it.
func (s shape) returning() string {
	clock := "statement_timestamp()"
	switch {
	case s.Verb == table.Insert:
		clock = "o.created_at"
	case s.onCitus:
		clock = "NULL::timestamptz"
	}
	if s.onCitus {
		return " RETURNING o.id, " + clock + ", NULL::bigint"
	}
	ready := durable
	if s.takesSubject() {
		ready += " AND " + needIndexes
	}
	return " RETURNING o.id, CASE WHEN " + s.once(ready) + " THEN " + clock + " END, " + s.once(tableStamp)
}

// once has an expression evaluated for the statement, and not for each of its rows.
func (s shape) once(expression string) string {
	if s.arrays == 0 || s.onCitus {
		return expression
	}
	return "(SELECT " + expression + ")"
}

func (s shape) sql() string {
	var row int // Of a list.
	param := func(c *table.Column) string {
		place := s.Sent.Place(c)
		if row > 0 && s.arrays.Has(c) {
			place = s.Sent.Len() + (row-1)*s.arrays.Len() + s.arrays.Place(c)
		}
		if c.Type == table.Time && s.Verb == table.Insert {
			return fmt.Sprintf("$%d::%s", place, table.Bigint)
		}
		return fmt.Sprintf("$%d::%s", place, c.Type)
	}
	value := func(c *table.Column) string {
		sent := param(c)
		if s.arrays.Has(c) && s.listed == 0 {
			sent = "t." + c.Name
		}
		switch {
		case !s.Sent.Has(c):
			return c.Zero()
		case c.Type == table.Time && s.Verb == table.Insert && s.arrays.Has(c):
			return after("statement_timestamp()", sent)
		case c.Type == table.Time && s.Verb == table.Insert:
			return s.once(after("statement_timestamp()", sent))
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
	if s.pinned() {
		guard += " AND " + pinned(fmt.Sprintf("$%d", s.Sent.Len()+1))
	}
	returning := s.returning()
	switch s.Verb {
	case table.Insert:
		// Citus pays for each value that is spelled out, even a null.
		given := table.Stored &^ (table.Nullable &^ s.Sent)
		values := "SELECT " + table.Join(given, value) + source("FROM")
		if s.listed > 0 {
			list := make([]string, s.listed)
			for row = range list {
				list[row] = table.Join(given, value)
			}
			values = "VALUES (" + strings.Join(list, "), (") + ")"
		}
		return "INSERT INTO sekali_operations AS o (" + table.Join(given, func(c *table.Column) string { return c.Name }) + ") " + values + s.onConflict() + returning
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
	limit := maxShapes
	if want.onCitus { // Each length of list is a shape, and its write connections keep none.
		limit *= 8
	}
	if _, known := shapes.sql[want]; !known && len(shapes.sql) >= limit {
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

// after spells a time that is some microseconds after another. An interval of
// microseconds holds no days, so no time zone can stretch it.
func after(base, micros string) string {
	return "(" + base + " + " + micros + " * interval '1 microsecond')"
}

const epoch = "timestamptz 'epoch'"
