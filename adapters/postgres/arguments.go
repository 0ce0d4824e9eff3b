package postgres

import (
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sekali-go/sekali/adapters/internal/table"
)

// part is the rows that one statement writes.
type part struct {
	shape shape
	rows  []*table.Row
	// buckets is those of the rows, if the shape is pinned.
	buckets []int16
}

// arguments returns the statement's parameters. shift moves the times of an insert.
func (p part) arguments(shift int64) []any {
	s, rows := p.shape, p.rows
	args := make([]any, 0, s.Sent.Len())
	for c := range s.Sent.All() {
		if s.arrays.Has(c) && s.listed == 0 {
			args = append(args, array(c, rows, shift))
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
		args = append(args, p.buckets)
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

// array returns one column of a batch.
func array(c *table.Column, rows []*table.Row, shift int64) any {
	switch {
	case c.Type == table.UUID:
		return mapColumn(c, rows, shift, func(v table.Value) pgtype.UUID { return pgtype.UUID{Bytes: [16]byte(v.Bytes), Valid: true} })
	case c.Type == table.Text:
		return mapColumn(c, rows, shift, func(v table.Value) string { return v.Text })
	case c.Type == table.Boolean:
		return mapColumn(c, rows, shift, func(v table.Value) bool { return v.Int != 0 })
	case c.Type == table.Bytes:
		return mapColumn(c, rows, shift, func(v table.Value) []byte {
			if v.Null {
				return nil
			}
			return v.Bytes
		})
	case c.Type == table.Time && rows[0].Verb != table.Insert:
		return mapColumn(c, rows, shift, func(v table.Value) pgtype.Timestamptz {
			return pgtype.Timestamptz{Time: time.UnixMicro(v.Int), Valid: !v.Null}
		})
	}
	return mapColumn(c, rows, shift, func(v table.Value) pgtype.Int8 { return pgtype.Int8{Int64: v.Int, Valid: !v.Null} })
}

func mapColumn[T any](c *table.Column, rows []*table.Row, shift int64, convert func(table.Value) T) pgtype.FlatArray[T] {
	values := make(pgtype.FlatArray[T], len(rows))
	for i, row := range rows {
		values[i] = convert(row.Value(c, shift))
	}
	return values
}
