package postgres

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/operation"
)

// reader gathers records.
type reader struct {
	records table.Records
	// extra takes the columns that follow each record's.
	extra []any
	row   table.Scanner
}

func (r *reader) read(row table.Scanner) error {
	r.row = row
	return r.records.Scan(r)
}

// Scan spares pgx the way through database/sql's types, which costs 15 allocations a row.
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
	return r.row.Scan(append(dest, r.extra...)...)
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
		now, err = r.run(ctx, toFind) // It has an opening statement in every session.
		return nil, now, err
	}
	var (
		clock  pgtype.Timestamptz
		stamp  pgtype.Int8
		found  = reader{extra: []any{&clock, &stamp}}
		offset = r.clockOffset()
	)
	read := func(row table.Scanner) error {
		err := found.read(row)
		if stamp.Valid {
			r.monitor.Saw(stamp.Int64)
		}
		return err
	}
	err = r.retryOnCitus(ctx, func(d dialect) error {
		now, err = r.roundTrip(ctx, toGet, d.gets(ids, read)...)
		return err
	})
	if err != nil {
		return nil, now, err
	}
	if now.IsZero() {
		now = clock.Time
	}
	if !now.IsZero() {
		now = now.Add(offset).UTC()
	}
	byID := make(map[operation.ID]*operation.Record, len(found.records))
	for _, record := range found.records {
		byID[record.ID] = record
	}
	records = make([]*operation.Record, len(ids))
	for i, id := range ids {
		records[i] = byID[id]
	}
	return records, now, nil
}

// keyArrays returns the buckets and the IDs as two arguments.
func keyArrays(ids []operation.ID) []any {
	buckets, uuids := make([]int16, len(ids)), make(pgtype.FlatArray[pgtype.UUID], len(ids))
	for i, id := range ids {
		buckets[i], uuids[i] = int16(id.Bucket()), pgtype.UUID{Bytes: id, Valid: true}
	}
	return []any{buckets, uuids}
}
