// Package table maps records to the rows of sekali_operations, for both stores.
package table

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Type is a column's type, as PostgreSQL names it.
type Type string

// The types. A value of Time travels as microseconds since the origin.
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

// Column is a value that a statement takes.
type Column struct {
	Name string
	Type Type
	// Payload marks a column that an update leaves alone when given NULL.
	Payload bool
	// Varies marks a column that seldom has one value for a whole batch.
	Varies bool
}

var (
	keyColumns = []Column{{Name: "bucket", Type: Smallint, Varies: true}, {Name: "id", Type: UUID, Varies: true}}
	// guardColumns hold what a compare-and-set expects.
	guardColumns = []Column{{Name: "old_version", Type: Bigint}, {Name: "old_owner", Type: Bigint}}
	fixedColumns = []Column{
		{Name: "scope", Type: Text, Varies: true}, {Name: "key", Type: Text}, {Name: "key_path", Type: Text},
		{Name: "kind", Type: Text}, {Name: "subject", Type: Text}, {Name: "retention", Type: Bigint}, {Name: "created_at", Type: Time},
	}

	// Changing lists the columns that an update sets.
	Changing = []Column{
		{Name: "version", Type: Bigint}, {Name: "owner", Type: Bigint}, {Name: "status", Type: Text},
		{Name: "attempt", Type: Integer}, {Name: "provider_id", Type: Text}, {Name: "review", Type: Text},
		{Name: "holds_subject", Type: Boolean}, {Name: "deadline", Type: Time}, {Name: "settled_at", Type: Time},
		{Name: "expires_at", Type: Time}, {Name: "check_at", Type: Time}, {Name: "dispatch_at", Type: Time},
		{Name: "hook_at", Type: Time}, {Name: "notes", Type: Bytes}, {Name: "fingerprint", Type: Bytes, Payload: true},
		{Name: "request", Type: Bytes, Payload: true}, {Name: "result", Type: Bytes, Payload: true},
	}
)

// Verb is the statement that a write needs.
type Verb int

// The verbs, in the order that a batch runs them.
const (
	Insert Verb = iota
	Update
	Delete
)

// MaxColumns is the most values that a statement takes for one write.
var MaxColumns = len(Insert.Columns())

// Verbs lists every verb.
var Verbs = [...]Verb{Insert, Update, Delete}

// VerbOf returns the statement that w needs.
func VerbOf(w engine.Write) Verb {
	switch {
	case w.Old == nil:
		return Insert
	case w.New == nil:
		return Delete
	}
	return Update
}

// Columns lists the values that the verb's statement takes. Those of Insert are
// also what Scan reads.
func (v Verb) Columns() []Column { return verbColumns[v] }

var verbColumns = [...][]Column{
	Insert: slices.Concat(keyColumns, fixedColumns, Changing),
	Update: slices.Concat(keyColumns, guardColumns, Changing),
	Delete: slices.Concat(keyColumns, guardColumns),
}

// Join returns what format makes of each column, with commas between.
func Join(columns []Column, format func(i int, c Column) string) string {
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = format(i, c)
	}
	return strings.Join(parts, ", ")
}

// Names lists the columns that Scan reads, each after prefix.
func Names(prefix string) string {
	return Join(Insert.Columns(), func(_ int, c Column) string { return prefix + c.Name })
}

// AppendValues appends the values of w, in the order of its verb's columns. id is
// w's ID as the driver takes it.
func AppendValues(values []any, w engine.Write, id any) ([]any, error) {
	values = append(values, int64(w.ID().Bucket()), id)
	r := w.New
	if w.Old == nil {
		values = append(values, r.Key.Scope, r.Key.Name, r.Key.Path, r.Kind, r.Subject, int64(r.Retention), Micros(r.CreatedAt))
	} else {
		values = append(values, w.Old.Version, int64(w.Old.Owner))
	}
	if r == nil {
		return values, nil
	}

	var notes any
	if !reflect.ValueOf(&r.Notes).Elem().IsZero() {
		data, err := json.Marshal(&r.Notes)
		if err != nil {
			return nil, fmt.Errorf("%w: the notes of operation %s cannot be written as JSON", engine.ErrBadRow, r.ID)
		}
		notes = data
	}
	old := cmp.Or(w.Old, &noRecord)
	var fingerprint any
	if w.Old == nil || old.Fingerprint != r.Fingerprint {
		fingerprint = r.Fingerprint[:]
	}
	return append(values, r.Version, int64(r.Owner), string(r.Status), int64(r.Attempt), r.ProviderID, string(r.Review),
		r.HoldsSubject, Micros(r.Deadline), Micros(r.SettledAt), Micros(r.ExpiresAt), Micros(r.CheckAt), Micros(r.DispatchAt),
		Micros(r.HookAt), notes, fingerprint, payload(old.Request, r.Request), payload(old.Result, r.Result)), nil
}

var noRecord operation.Record

// payload returns NULL for a payload that has not changed, so that it is not
// sent and stored again.
func payload(old, next []byte) any {
	switch {
	case bytes.Equal(old, next):
		return nil
	case next == nil:
		return []byte{}
	}
	return next
}

// Micros returns a time as it travels, or NULL for the zero time.
func Micros(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UnixMicro()
}

// Scanner is a row, of pgx or of database/sql.
type Scanner interface {
	Scan(dest ...any) error
}

// Scan reads a record from the columns that Names lists.
func Scan(row Scanner) (*operation.Record, error) {
	var (
		r                  operation.Record
		bucket             int16
		fingerprint, notes []byte
	)
	err := row.Scan(&bucket, (*uuid.UUID)(&r.ID), &r.Key.Scope, &r.Key.Name, &r.Key.Path, &r.Kind, &r.Subject,
		(*int64)(&r.Retention), (*moment)(&r.CreatedAt),
		&r.Version, (*int64)(&r.Owner), (*string)(&r.Status), &r.Attempt, &r.ProviderID, (*string)(&r.Review),
		&r.HoldsSubject, (*moment)(&r.Deadline), (*moment)(&r.SettledAt), (*moment)(&r.ExpiresAt), (*moment)(&r.CheckAt),
		(*moment)(&r.DispatchAt), (*moment)(&r.HookAt), &notes, &fingerprint, &r.Request, &r.Result)
	if err != nil {
		return nil, err
	}
	copy(r.Fingerprint[:], fingerprint)
	if len(r.Request) == 0 {
		r.Request = nil
	}
	if len(r.Result) == 0 {
		r.Result = nil
	}
	if len(notes) > 0 && json.Unmarshal(notes, &r.Notes) != nil {
		return nil, fmt.Errorf("the notes of operation %s are damaged", r.ID)
	}
	return &r, nil
}

// Records gathers rows.
type Records []*operation.Record

// Scan adds one row.
func (rs *Records) Scan(row Scanner) error {
	record, err := Scan(row)
	if err == nil {
		*rs = append(*rs, record)
	}
	return err
}

// moment scans a time from either database.
type moment time.Time

func (m *moment) Scan(value any) error {
	switch v := value.(type) {
	case nil:
	case time.Time:
		*m = moment(v.UTC())
	case int64:
		*m = moment(time.UnixMicro(v).UTC())
	default:
		return fmt.Errorf("a time is stored as a %T", value)
	}
	return nil
}

// DueColumn returns the column that says when the work is due.
func DueColumn(work engine.Work) string {
	return map[engine.Work]string{engine.WorkCheck: "check_at", engine.WorkDispatch: "dispatch_at", engine.WorkHook: "hook_at"}[work]
}
