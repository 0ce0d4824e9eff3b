package postgres

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/operation"
)

// collect returns a statement that gathers the records which sql returns.
func collect(into *[]*operation.Record, sql string, args ...any) statement {
	return statement{sql: sql, args: args, row: (&reader{records: into}).read}
}

// reader gathers records.
type reader struct {
	records *[]*operation.Record
	// clock, if set, takes a column that follows each record's.
	clock *pgtype.Timestamptz
	row   table.Scanner
}

func (r *reader) read(row table.Scanner) error {
	r.row = row
	return (*table.Records)(r.records).Scan(r)
}

// Scan spares pgx the way through database/sql's types, which doubles its work.
func (r *reader) Scan(dest ...any) error {
	if _, native := r.row.(pgx.Rows); native {
		for i := range dest {
			switch into := dest[i].(type) {
			case *table.Moment:
				dest[i] = (*moment)(into)
			case *uuid.UUID:
				dest[i] = (*identifier)(into)
			}
		}
	}
	if r.clock != nil {
		dest = append(dest, r.clock)
	}
	return r.row.Scan(dest...)
}

type moment time.Time

func (m *moment) ScanTimestamptz(t pgtype.Timestamptz) error {
	*m = moment(t.Time.UTC())
	return nil
}

type identifier uuid.UUID

func (id *identifier) ScanUUID(from pgtype.UUID) error {
	*id = from.Bytes
	return nil
}

// Get implements [engine.Rows].
func (r rows) Get(ctx context.Context, ids []operation.ID) (records []*operation.Record, now time.Time, err error) {
	if len(ids) == 0 {
		now, err = r.run(ctx, toTend)
		return nil, now, err
	}
	var found []*operation.Record
	into, offset := &reader{records: &found, clock: new(pgtype.Timestamptz)}, r.clockOffset()
	err = r.adapt(ctx, func(distributed bool) error {
		sorted := ids
		if distributed {
			sorted = slices.SortedFunc(slices.Values(ids), func(a, b operation.ID) int { return cmp.Compare(a.Bucket(), b.Bucket()) })
		}
		statements := make([]statement, 0, 3) // With room for the trip's own.
		for part := range byBucket(sorted, func(id operation.ID) operation.ID { return id }, distributed) {
			statements = append(statements, get(into, part, distributed))
		}
		now, err = r.trip(ctx, toGet, statements...)
		return err
	})
	if err != nil {
		return nil, now, err
	}
	if now.IsZero() {
		now = into.clock.Time
	}
	if !now.IsZero() {
		now = now.Add(offset).UTC()
	}
	byID := make(map[operation.ID]*operation.Record, len(found))
	for _, record := range found {
		byID[record.ID] = record
	}
	records = make([]*operation.Record, len(ids))
	for i, id := range ids {
		records[i] = byID[id]
	}
	return records, now, nil
}

// get returns the statement for some IDs, which on Citus are in one bucket.
func get(into *reader, ids []operation.ID, distributed bool) statement {
	if len(ids) == 1 {
		return statement{getOne, []any{int64(ids[0].Bucket()), driverID(ids[0])}, into.read}
	}
	buckets, uuids := make([]int16, len(ids)), make(pgtype.FlatArray[pgtype.UUID], len(ids))
	for i, id := range ids {
		buckets[i], uuids[i] = int16(id.Bucket()), pgtype.UUID{Bytes: id, Valid: true}
	}
	if distributed {
		return statement{getBucket, []any{buckets, uuids, buckets[0]}, into.read}
	}
	return statement{getMany, []any{buckets, uuids}, into.read}
}
