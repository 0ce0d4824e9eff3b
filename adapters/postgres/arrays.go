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
		if s.arrays.Has(c) && s.listed == 0 {
			args = append(args, &columnArray{column: c, rows: rows, shift: shift})
		} else {
			args = append(args, argument(rows[0], c, shift))
		}
	}
	// A list that is too long repeats its last row, which the insert then skips.
	for i := 1; i < s.listed; i++ {
		for c := range s.arrays.All() {
			args = append(args, argument(rows[min(i, len(rows)-1)], c, shift))
		}
	}
	if s.pinned() {
		args = append(args, int16(rows[0].ID().Bucket()))
	}
	return args
}

func argument(row *table.Row, c *table.Column, shift int64) any {
	switch v := row.Value(c, shift); {
	case c.Type == table.UUID:
		return driverID([16]byte(v.Bytes))
	case c.Type == table.Time && row.Verb != table.Insert && !v.Null:
		return time.UnixMicro(v.Int).UTC()
	default:
		return c.Arg(v)
	}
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
