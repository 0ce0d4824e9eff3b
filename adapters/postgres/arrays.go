package postgres

import (
	"bytes"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
)

// varies reports whether the values that are width apart differ.
func varies(values []any, width int) bool {
	first, isBytes := values[0].([]byte)
	for i := width; i < len(values); i += width {
		if other, ok := values[i].([]byte); ok != isBytes || isBytes && !bytes.Equal(first, other) || !isBytes && values[i] != values[0] {
			return true
		}
	}
	return false
}

// transpose turns the values of count rows into one argument for each column.
func transpose(values []any, count int, s shape) []any {
	width := len(values) / count
	args := append(make([]any, 0, width+1), values[:width]...)
	room := 0
	for column := width - 1; column >= 0; column-- {
		if s.isArray(column) {
			array := columnArray{values: values[column:], width: width, count: count}
			room += array.size()
			array.room = room
			args[column] = array
		}
	}
	return args
}

// columnArray shows pgx one column of a batch as an array, without a copy.
type columnArray struct {
	values       []any
	width, count int
	// room is about how many bytes it takes on the wire, with the arrays after it.
	room int
}

var _ pgtype.ArrayGetter = columnArray{}

func (a columnArray) Index(i int) any { return a.values[i*a.width] }
func (columnArray) IndexType() any    { return nil }

func (a columnArray) Dimensions() []pgtype.ArrayDimension {
	return []pgtype.ArrayDimension{{Length: int32(a.count), LowerBound: 1}} //nolint:gosec // A batch is small.
}

func (a columnArray) size() int {
	const header, length, fixed = 20, 4, 16
	size := header + a.count*length
	for i := range a.count {
		switch value := a.Index(i).(type) {
		case string:
			size += len(value)
		case []byte:
			size += len(value)
		default:
			size += fixed
		}
	}
	return size
}

// reserveRoom makes a connection size its buffer for a whole batch at the first
// array, the buckets. Growing it step by step makes a fifth of a call's garbage.
func reserveRoom(types *pgtype.Map) {
	if buckets, ok := types.TypeForOID(pgtype.Int2ArrayOID); ok {
		types.RegisterType(&pgtype.Type{Name: buckets.Name, OID: buckets.OID, Codec: roomyCodec{buckets.Codec}})
	}
}

type roomyCodec struct{ pgtype.Codec }

func (c roomyCodec) PlanEncode(m *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if plan := c.Codec.PlanEncode(m, oid, format, value); plan != nil {
		return roomyPlan{plan}
	}
	return nil
}

type roomyPlan struct{ pgtype.EncodePlan }

func (p roomyPlan) Encode(value any, buf []byte) ([]byte, error) {
	array, _ := value.(columnArray)
	return p.EncodePlan.Encode(value, slices.Grow(buf, array.room))
}
