// Package table maps records to the rows of sekali_operations, for both stores.
package table

import (
	"bytes"
	"iter"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Type is a column's type, as PostgreSQL names it.
type Type string

// The types.
const (
	UUID     Type = "uuid"
	Smallint Type = "smallint"
	Integer  Type = "integer"
	Bigint   Type = "bigint"
	Boolean  Type = "boolean"
	Text     Type = "text"
	Bytes    Type = "bytea"
	Time     Type = "timestamptz"
)

// Value is one column of one row. Int also holds a boolean, and a time in Unix
// microseconds.
type Value struct {
	Text  string
	Bytes []byte
	Int   int64
	Null  bool
}

// Equal reports whether two values of one column are the same.
func (v Value) Equal(other Value) bool {
	return v.Int == other.Int && v.Null == other.Null && v.Text == other.Text && bytes.Equal(v.Bytes, other.Bytes)
}

func blob(data []byte) Value { return Value{Bytes: data, Null: len(data) == 0} }

func boolean(is bool) Value {
	if is {
		return Value{Int: 1}
	}
	return Value{}
}

func micros(t time.Time) Value {
	if t.IsZero() {
		return Value{Null: true}
	}
	return Value{Int: t.UnixMicro()}
}

// Micros returns a time as an argument, or NULL for the zero time.
func Micros(t time.Time) any { return (&Column{Type: Time}).Arg(micros(t)) }

// Column is a value that a statement takes.
type Column struct {
	Name string
	Type Type
	of   func(*operation.Record) Value
	// index is its bit in a set of Columns.
	index int
}

// Arg returns a value as database/sql takes it.
func (c *Column) Arg(v Value) any {
	switch {
	case v.Null:
		return nil
	case c.Type == Text:
		return v.Text
	case c.Type == Bytes, c.Type == UUID:
		return v.Bytes
	case c.Type == Boolean:
		return v.Int != 0
	}
	return v.Int
}

// Zero spells the column's value in an empty record.
func (c *Column) Zero() string {
	switch c.Type {
	case Text:
		return "''"
	case Bytes, UUID, Time:
		return "NULL"
	case Boolean:
		return "false"
	default:
		return "0"
	}
}

type record = operation.Record

// columns is in the order of Scan, and then has what a compare-and-set expects.
var columns = numbered([]*Column{
	{Name: "bucket", Type: Smallint, of: func(r *record) Value { return Value{Int: int64(r.ID.Bucket())} }},
	{Name: "id", Type: UUID, of: func(r *record) Value { return blob(r.ID[:]) }},
	{Name: "scope", Type: Text, of: func(r *record) Value { return Value{Text: r.Key.Scope} }},
	{Name: "key", Type: Text, of: func(r *record) Value { return Value{Text: r.Key.Name} }},
	{Name: "key_path", Type: Text, of: func(r *record) Value { return Value{Text: r.Key.Path} }},
	{Name: "kind", Type: Text, of: func(r *record) Value { return Value{Text: r.Kind} }},
	{Name: "subject", Type: Text, of: func(r *record) Value { return Value{Text: r.Subject} }},
	{Name: "retention", Type: Bigint, of: func(r *record) Value { return Value{Int: int64(r.Retention)} }},
	{Name: "created_at", Type: Time, of: func(r *record) Value { return micros(r.CreatedAt) }},
	{Name: "fingerprint", Type: Bytes, of: func(r *record) Value { return blob(r.Fingerprint[:]) }},
	{Name: "version", Type: Bigint, of: func(r *record) Value { return Value{Int: r.Version} }},
	{Name: "owner", Type: Bigint, of: func(r *record) Value { return Value{Int: int64(r.Owner)} }},
	{Name: "status", Type: Text, of: func(r *record) Value { return Value{Text: string(r.Status)} }},
	{Name: "attempt", Type: Integer, of: func(r *record) Value { return Value{Int: int64(r.Attempt)} }},
	{Name: "reference_form", Type: Text, of: func(r *record) Value { return Value{Text: string(r.ReferenceForm)} }},
	{Name: "provider_id", Type: Text, of: func(r *record) Value { return Value{Text: r.ProviderID} }},
	{Name: "review", Type: Text, of: func(r *record) Value { return Value{Text: string(r.Review)} }},
	{Name: "holds_subject", Type: Boolean, of: func(r *record) Value { return boolean(r.HoldsSubject) }},
	{Name: "deadline", Type: Time, of: func(r *record) Value { return micros(r.Deadline) }},
	{Name: "settled_at", Type: Time, of: func(r *record) Value { return micros(r.SettledAt) }},
	{Name: "reversed_at", Type: Time, of: func(r *record) Value { return micros(r.ReversedAt) }},
	{Name: "expires_at", Type: Time, of: func(r *record) Value { return micros(r.ExpiresAt) }},
	{Name: "check_at", Type: Time, of: func(r *record) Value { return micros(r.CheckAt) }},
	{Name: "dispatch_at", Type: Time, of: func(r *record) Value { return micros(r.DispatchAt) }},
	{Name: "hook_at", Type: Time, of: func(r *record) Value { return micros(r.HookAt) }},
	{Name: "notes", Type: Bytes}, // A Row has them encoded.
	{Name: "request", Type: Bytes, of: func(r *record) Value { return blob(r.Request) }},
	{Name: "result", Type: Bytes, of: func(r *record) Value { return blob(r.Result) }},
	{Name: "metadata", Type: Bytes, of: func(r *record) Value { return blob(r.Metadata) }},
	{Name: "old_version", Type: Bigint, of: func(r *record) Value { return Value{Int: r.Version} }},
	{Name: "old_owner", Type: Bigint, of: func(r *record) Value { return Value{Int: int64(r.Owner)} }},
})

func numbered(list []*Column) []*Column {
	for i, c := range list {
		c.index = i
	}
	return list
}

// Columns is a set of columns.
type Columns uint32

// Sets of columns.
var (
	// Key is the primary key.
	Key = Named("bucket", "id")
	// Guard is what a compare-and-set expects.
	Guard = Named("old_version", "old_owner")
	// Stored is the table's own columns.
	Stored = Columns(1<<len(columns)-1) &^ Guard
	// Changing is what an update can set.
	Changing = Stored &^ Key &^ Named("scope", "key", "key_path", "kind", "subject", "retention", "created_at")
	// Nullable is what an insert can leave out.
	Nullable = leased | Named("deadline", "settled_at", "reversed_at", "expires_at", "notes", "request", "result", "metadata")

	leased      = Named("check_at", "dispatch_at", "hook_at")
	notes       = Named("notes")
	fingerprint = Named("fingerprint")
)

// Named returns the columns that have these names.
func Named(names ...string) (set Columns) {
	for _, c := range columns {
		if slices.Contains(names, c.Name) {
			set = set.With(c)
		}
	}
	return set
}

// Has reports whether c is in the set.
func (set Columns) Has(c *Column) bool { return set>>c.index&1 == 1 }

// With returns the set with c in it.
func (set Columns) With(c *Column) Columns { return set | 1<<c.index }

// Len returns how many columns the set has.
func (set Columns) Len() int { return bits.OnesCount32(uint32(set)) }

// Place returns where c comes in the set, counting from 1.
func (set Columns) Place(c *Column) int { return (set & (1<<c.index - 1)).Len() + 1 }

// All yields the set's columns in order.
func (set Columns) All() iter.Seq[*Column] {
	return func(yield func(*Column) bool) {
		for rest := uint32(set); rest != 0 && yield(columns[bits.TrailingZeros32(rest)]); {
			rest &= rest - 1
		}
	}
}

// Join returns what format makes of each column, with commas between.
func Join(set Columns, format func(*Column) string) string {
	var parts []string
	for c := range set.All() {
		parts = append(parts, format(c))
	}
	return strings.Join(parts, ", ")
}

// DueColumn returns the column that says when the work is due.
func DueColumn(work engine.Work) string {
	return map[engine.Work]string{engine.WorkCheck: "check_at", engine.WorkDispatch: "dispatch_at", engine.WorkHook: "hook_at"}[work]
}
