package postgres

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// rows reads and writes records, through the store's pools or in a transaction.
type rows struct {
	trip         func(context.Context, purpose, ...statement) (time.Time, error)
	offset       func() time.Duration
	installation operation.Installation
}

func (r rows) clockOffset() time.Duration {
	if r.offset == nil {
		return 0
	}
	return r.offset().Truncate(time.Microsecond)
}

// run is trip, on the store's clock.
func (r rows) run(ctx context.Context, why purpose, statements ...statement) (time.Time, error) {
	offset := r.clockOffset()
	now, err := r.trip(ctx, why, statements...)
	return now.Add(offset).UTC(), err
}

func driverID(id operation.ID) any { return pgtype.UUID{Bytes: id, Valid: true} }

// Write implements [engine.Rows].
func (r rows) Write(ctx context.Context, writes []engine.Write) (made []bool, now time.Time, err error) {
	made = make([]bool, len(writes))
	var (
		id         pgtype.UUID
		insertedAt time.Time
		statements []statement
	)
	buffer, _ := valueBuffers.Get().(*[]any)
	values := slices.Grow(*buffer, len(writes)*table.MaxColumns)
	defer func() {
		clear(values)
		*buffer = values[:0]
		valueBuffers.Put(buffer)
	}()
	for _, verb := range table.Verbs {
		var st statement
		st, values, err = writeStatement(verb, writes, values)
		if err != nil {
			return nil, now, err
		}
		if st.sql == "" {
			continue
		}
		returned := []any{&id}
		if verb == table.Insert {
			st.args = append(st.args, r.clockOffset().Microseconds())
			returned = append(returned, &insertedAt)
		}
		st.row = func(row table.Scanner) error {
			if err := row.Scan(returned...); err != nil {
				return err
			}
			i, _ := slices.BinarySearchFunc(writes, id.Bytes, func(w engine.Write, id [16]byte) int {
				other := w.ID()
				return bytes.Compare(other[:], id[:])
			})
			made[i] = true
			return nil
		}
		statements = append(statements, st)
	}
	if now, err = r.run(ctx, toWrite, statements...); err != nil {
		return nil, now, err
	}
	if !insertedAt.IsZero() {
		now = insertedAt.UTC()
	}
	return made, now, nil
}

var valueBuffers = sync.Pool{New: func() any { return new([]any) }}

// writeStatement returns the statement for the writes that need verb, if any do. Its
// arguments point into buffer, which it extends.
func writeStatement(verb table.Verb, writes []engine.Write, buffer []any) (st statement, _ []any, _ error) {
	start, count := len(buffer), 0
	for _, w := range writes {
		if table.VerbOf(w) != verb {
			continue
		}
		extended, err := table.AppendValues(buffer, w, driverID(w.ID()))
		if err != nil {
			return st, buffer, err
		}
		buffer, count = extended, count+1
	}
	if count == 0 {
		return st, buffer, nil
	}
	values := buffer[start:]
	want := shape{verb: verb}
	for i, c := range verb.Columns() {
		if count > 1 && (c.Varies || varies(values[i:], len(values)/count)) {
			want.arrays |= 1 << i
		}
	}
	want, st.sql = statementFor(want)
	st.args = transpose(values, count, want)
	return st, buffer, nil
}

// collect returns a statement that gathers the records which sql returns.
func collect(into *[]*operation.Record, sql string, args ...any) statement {
	return statement{sql: sql, args: args, row: (*table.Records)(into).Scan}
}

// Get implements [engine.Rows].
func (r rows) Get(ctx context.Context, ids []operation.ID) ([]*operation.Record, time.Time, error) {
	args := make([]any, 0, 2*len(ids))
	for _, id := range ids {
		args = append(args, int64(id.Bucket()), driverID(id))
	}
	sql := getOne
	if len(ids) == 0 {
		args = []any{int64(0), nil}
	} else if len(ids) > 1 {
		sql, args = getMany, transpose(args, len(ids), shape{arrays: 0b11})
	}
	var found []*operation.Record
	now, err := r.run(ctx, toGet, collect(&found, sql, args...))
	if err != nil {
		return nil, now, err
	}
	byID := make(map[operation.ID]*operation.Record, len(found))
	for _, record := range found {
		byID[record.ID] = record
	}
	records := make([]*operation.Record, len(ids))
	for i, id := range ids {
		records[i] = byID[id]
	}
	return records, now, nil
}

// Lease implements [engine.Store].
func (s *Store) Lease(ctx context.Context, lease engine.Lease) (records []*operation.Record, now time.Time, err error) {
	now, err = s.run(ctx, toTend, collect(&records, leaseStatement(table.DueColumn(lease.Work)),
		lease.Kind, lease.Limit, s.clockOffset().Microseconds(), table.Micros(lease.DueBy), lease.For.Microseconds()))
	if err != nil {
		return nil, now, err
	}
	return records, now, nil
}

// Purge implements [engine.Store].
func (s *Store) Purge(ctx context.Context, limit int) (purged int, err error) {
	count := func(table.Scanner) error { purged++; return nil }
	if _, err := s.run(ctx, toTend, statement{purgeStatement, []any{limit, s.clockOffset().Microseconds()}, count}); err != nil {
		return 0, err
	}
	return purged, nil
}
