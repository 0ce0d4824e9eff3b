package postgres

import (
	"bytes"
	"context"
	"slices"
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
	all, err := table.Rows(writes)
	if err != nil {
		return nil, now, err
	}
	made = make([]bool, len(all))
	var (
		id    pgtype.UUID
		clock pgtype.Timestamptz
		// Inserts come first, so this is their time if any was made.
		returned = []any{&id, &clock}
	)
	note := func(row table.Scanner) error {
		if err := row.Scan(returned...); err != nil {
			return err
		}
		if now.IsZero() {
			now = clock.Time
		}
		i, _ := slices.BinarySearchFunc(writes, id.Bytes, func(w engine.Write, id [16]byte) int {
			other := w.ID()
			return bytes.Compare(other[:], id[:])
		})
		made[i] = true
		return nil
	}

	offset := r.clockOffset()
	statements, byVerb := make([]statement, 0, len(table.Verbs)), make([]*table.Row, 0, len(all))
	for _, verb := range table.Verbs {
		byVerb = byVerb[len(byVerb):]
		for i := range all {
			if all[i].Verb == verb {
				byVerb = append(byVerb, &all[i])
			}
		}
		if len(byVerb) > 0 {
			s, sql := statementFor(shapeOf(byVerb))
			statements = append(statements, statement{sql, arguments(s, byVerb, offset.Microseconds()), note})
		}
	}
	if _, err := r.trip(ctx, toWrite, statements...); err != nil {
		return nil, time.Time{}, err
	}
	if !now.IsZero() {
		now = now.Add(offset).UTC()
	}
	return made, now, nil
}

// collect returns a statement that gathers the records which sql returns.
func collect(into *[]*operation.Record, sql string, args ...any) statement {
	return statement{sql: sql, args: args, row: (*table.Records)(into).Scan}
}

// Get implements [engine.Rows].
func (r rows) Get(ctx context.Context, ids []operation.ID) ([]*operation.Record, time.Time, error) {
	sql, args := getOne, []any{int64(0), nil}
	if len(ids) == 1 {
		args = []any{int64(ids[0].Bucket()), driverID(ids[0])}
	} else if len(ids) > 1 {
		buckets, uuids := make([]int16, len(ids)), make(pgtype.FlatArray[pgtype.UUID], len(ids))
		for i, id := range ids {
			buckets[i], uuids[i] = int16(id.Bucket()), pgtype.UUID{Bytes: id, Valid: true}
		}
		sql, args = getMany, []any{buckets, uuids}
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
