package postgres

import (
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sekali-go/sekali/adapters/internal/table"
)

// arguments returns the parameters of a shape's statement. shift moves the times of
// an insert.
func arguments(s shape, rows []*table.Row, shift int64) []any {
	args := make([]any, 0, s.Sent.Len())
	for c := range s.Sent.All() {
		if s.arrays.Has(c) {
			args = append(args, &columnArray{column: c, rows: rows, shift: shift})
			continue
		}
		switch v := rows[0].Value(c, shift); {
		case c.Type == table.UUID:
			args = append(args, driverID([16]byte(v.Bytes)))
		case c.Type == table.Time && s.Verb != table.Insert && !v.Null:
			args = append(args, time.UnixMicro(v.Int).UTC())
		default:
			args = append(args, c.Arg(v))
		}
	}
	return args
}

// columnArray shows pgx one column of a batch as an array, without a copy.
type columnArray struct {
	column *table.Column
	rows   []*table.Row
	shift  int64
	// element is the one that pgx is encoding.
	element element
}

var _ pgtype.ArrayGetter = (*columnArray)(nil)

func (a *columnArray) Index(i int) any {
	a.element = element(a.rows[i].Value(a.column, a.shift))
	return &a.element
}

func (a *columnArray) IndexType() any { return &a.element }

func (a *columnArray) Dimensions() []pgtype.ArrayDimension {
	return []pgtype.ArrayDimension{{Length: int32(len(a.rows)), LowerBound: 1}} //nolint:gosec // A batch is small.
}

// element gives pgx a value as whichever type it asks for.
type element table.Value

func (e *element) TextValue() (pgtype.Text, error) {
	return pgtype.Text{String: e.Text, Valid: true}, nil
}
func (e *element) BoolValue() (pgtype.Bool, error) {
	return pgtype.Bool{Bool: e.Int != 0, Valid: true}, nil
}
func (e *element) Int64Value() (pgtype.Int8, error) {
	return pgtype.Int8{Int64: e.Int, Valid: !e.Null}, nil
}

func (e *element) UUIDValue() (pgtype.UUID, error) {
	return pgtype.UUID{Bytes: [16]byte(e.Bytes), Valid: true}, nil
}

func (e *element) TimestamptzValue() (pgtype.Timestamptz, error) {
	return pgtype.Timestamptz{Time: time.UnixMicro(e.Int), Valid: !e.Null}, nil
}

func (e *element) BytesValue() ([]byte, error) {
	if e.Null {
		return nil, nil
	}
	return e.Bytes, nil
}
