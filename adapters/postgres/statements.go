package postgres

import (
	"fmt"
	"math"
	"sync"

	"github.com/sekali-go/sekali/adapters/internal/table"
)

var (
	getOne  = "SELECT " + table.Names("") + " FROM sekali_operations WHERE bucket = $1 AND id = $2"
	getMany = "SELECT " + table.Names("o.") + ` FROM unnest($1::smallint[], $2::uuid[]) AS t (bucket, id)
		JOIN sekali_operations o ON o.bucket = t.bucket AND o.id = t.id`
)

// after spells a time that is some microseconds after another. An interval of
// microseconds holds no days, so no time zone can stretch it.
func after(base, micros string) string {
	return "(" + base + " + " + micros + " * interval '1 microsecond')"
}

const epoch = "timestamptz 'epoch'"

// shape is a write's statement: its verb, and a bit for each column that comes as
// an array. The other columns have one value for the whole batch, which costs far
// less, and a lone row has no arrays at all.
type shape struct {
	verb   table.Verb
	arrays uint64
}

func (s shape) isArray(column int) bool { return s.arrays>>column&1 == 1 }

func (s shape) sql() string {
	columns := s.verb.Columns()
	// In a select list, unnest streams its arrays. In FROM, it would copy each.
	source := "(SELECT " + table.Join(columns, func(i int, c table.Column) string {
		if c.Type == table.Time {
			c.Type = table.Bigint
		}
		if s.isArray(i) {
			return fmt.Sprintf("unnest($%d::%s[]) AS %s", i+1, c.Type, c.Name)
		}
		return fmt.Sprintf("$%d::%s AS %s", i+1, c.Type, c.Name)
	}) + ") AS t"

	const guard = " WHERE o.bucket = t.bucket AND o.id = t.id AND o.version = t.old_version AND o.owner = t.old_owner RETURNING o.id"
	switch s.verb {
	case table.Insert:
		offset := fmt.Sprintf("$%d::bigint", len(columns)+1)
		return "WITH clock AS MATERIALIZED (SELECT " + after("clock_timestamp()", offset) + " AS now) " +
			"INSERT INTO sekali_operations (" + table.Names("") + ") SELECT " +
			table.Join(columns, func(_ int, c table.Column) string { return value(c, "clock.now") }) +
			" FROM clock, " + source + " ON CONFLICT DO NOTHING RETURNING id, created_at"
	case table.Update:
		return "UPDATE sekali_operations o SET " + table.Join(table.Changing, func(_ int, c table.Column) string {
			if c.Payload {
				return fmt.Sprintf("%s = coalesce(t.%[1]s, o.%[1]s)", c.Name)
			}
			return c.Name + " = " + value(c, epoch)
		}) + " FROM " + source + guard
	default:
		return "DELETE FROM sekali_operations o USING " + source + guard
	}
}

// maxShapes bounds the statements that each connection has to plan and keep.
const maxShapes = 64

var shapes = struct {
	sync.Mutex
	sql map[shape]string
}{sql: map[shape]string{}}

// statementFor returns the statement for want, or for the shape that fits every
// batch if there are too many.
func statementFor(want shape) (shape, string) {
	shapes.Lock()
	defer shapes.Unlock()
	if _, known := shapes.sql[want]; !known && want.arrays != 0 && len(shapes.sql) >= maxShapes {
		want.arrays = math.MaxUint64
	}
	if _, known := shapes.sql[want]; !known {
		shapes.sql[want] = want.sql()
	}
	return want, shapes.sql[want]
}

func value(c table.Column, origin string) string {
	if c.Type == table.Time {
		return after(origin, "t."+c.Name)
	}
	return "t." + c.Name
}

// leaseStatement takes the kind, the limit, the clock's offset, the time to be
// due by, and the length of the lease. Like purgeStatement, it repeats its
// condition outside, so as not to take a row that has changed meanwhile.
func leaseStatement(column string) string {
	dueBy := "coalesce(" + after(epoch, "$4::bigint") + ", " + after("now()", "$3::bigint") + ")"
	return `WITH due AS MATERIALIZED (
			SELECT bucket, id FROM sekali_operations WHERE kind = $1 AND ` + column + ` <= ` + dueBy + `
			ORDER BY ` + column + ` LIMIT $2 FOR UPDATE SKIP LOCKED)
		UPDATE sekali_operations o SET ` + column + ` = ` + after("now()", "($3::bigint + $5::bigint)") + ` FROM due
		WHERE o.bucket = due.bucket AND o.id = due.id AND (o.` + column + ` <= ` + dueBy + `) IS TRUE
		RETURNING ` + table.Names("o.")
}

// purgeStatement takes the limit and the clock's offset. IS TRUE keeps the
// planner from finding the outer rows by expiry instead of by key.
var purgeStatement = `WITH expired AS MATERIALIZED (
		SELECT bucket, id FROM sekali_operations WHERE expires_at <= ` + after("now()", "$2::bigint") + `
		ORDER BY expires_at LIMIT $1 FOR UPDATE SKIP LOCKED)
	DELETE FROM sekali_operations o USING expired
	WHERE o.bucket = expired.bucket AND o.id = expired.id AND (o.expires_at <= ` + after("now()", "$2::bigint") + `) IS TRUE
	RETURNING true`
