package table

import (
	"fmt"
	"reflect"

	"github.com/sekali-go/sekali/engine"
	storednotes "github.com/sekali-go/sekali/internal/notes"
	"github.com/sekali-go/sekali/operation"
)

// Verb is the statement that a write needs.
type Verb int

// The verbs, in the order that a batch runs them.
const (
	Insert Verb = iota
	Update
	Delete
)

// Verbs lists every verb.
var Verbs = [...]Verb{Insert, Update, Delete}

// Shape is what a write's statement depends on. Leaving out the columns that are
// empty or unchanged spares a database a fifth of its work.
type Shape struct {
	Verb Verb
	// Sent holds the statement's parameters.
	Sent Columns
}

// Widest returns the shape that fits every write of the verb.
func (v Verb) Widest() Shape {
	return Shape{v, [...]Columns{Insert: Stored, Update: Key | Changing | Guard, Delete: Key | Guard}[v]}
}

// Row is a write, ready to be sent.
type Row struct {
	Shape
	write engine.Write
	notes []byte
}

var noRecord record

// Rows prepares writes.
func Rows(writes []engine.Write) ([]Row, error) {
	rows := make([]Row, len(writes))
	var latest [len(Verbs)]*Row
	for i, w := range writes {
		row := &rows[i]
		row.set(w)
		if err := row.encodeNotes(latest[row.Verb]); err != nil {
			return nil, err
		}
		latest[row.Verb] = row
	}
	return rows, nil
}

// encodeNotes takes the encoding of an earlier row if it can, as calls that simply
// succeed all have the same notes.
func (r *Row) encodeNotes(earlier *Row) (err error) {
	switch next := r.write.New; {
	case next == nil || reflect.ValueOf(&next.Notes).Elem().IsZero():
	case earlier != nil && reflect.DeepEqual(&earlier.write.New.Notes, &next.Notes):
		r.notes = earlier.notes
	default:
		if r.notes, err = storednotes.Encode(&next.Notes); err != nil {
			return fmt.Errorf("%w: the notes of operation %s cannot be written as JSON", engine.ErrBadRow, next.ID)
		}
	}
	return nil
}

func (r *Row) set(w engine.Write) {
	r.write = w
	if w.New == nil {
		r.Shape = Delete.Widest()
		return
	}
	old, compared := &noRecord, Stored
	r.Shape = Shape{Insert, Key | notes | fingerprint}
	if w.Old != nil {
		old, compared = w.Old, Changing
		r.Shape = Shape{Update, Key | notes | Guard}
	}
	for c := range (compared &^ r.Sent).All() {
		// A lease moves a time and leaves the version, so Old may not know that time.
		if v := c.of(w.New); !v.Equal(c.of(old)) || leased.Has(c) && !v.Null {
			r.Sent = r.Sent.With(c)
		}
	}
}

// ID returns the ID of the record that is written.
func (r *Row) ID() operation.ID { return r.write.ID() }

// Value returns what the row has for a column. The times of an insert are moved
// from the origin by shift microseconds.
func (r *Row) Value(c *Column, shift int64) Value {
	switch {
	case notes.Has(c):
		return blob(r.notes)
	case r.Verb != Insert && (Key | Guard).Has(c):
		return c.of(r.write.Old)
	}
	v := c.of(r.write.New)
	if r.Verb == Insert && !v.Null && c.Type == Time {
		v.Int += shift
	}
	return v
}
