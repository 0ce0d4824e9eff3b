package postgres

import (
	"bytes"
	"context"
	"slices"
	"sync/atomic"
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
	// distributed says that Citus has the table. It never turns false again.
	distributed *atomic.Bool
	notice      func(context.Context) error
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
	err = r.adapt(ctx, func(distributed bool) error {
		made, now, err = r.write(ctx, writes, distributed)
		return err
	})
	return made, now, err
}

func (r rows) write(ctx context.Context, writes []engine.Write, distributed bool) (made []bool, now time.Time, err error) {
	all, err := table.Rows(writes)
	if err != nil {
		return nil, now, err
	}
	made = make([]bool, len(all))
	var (
		id       pgtype.UUID
		clock    pgtype.Timestamptz
		returned = []any{&id, &clock}
		offset   = r.clockOffset()
	)
	note := func(row table.Scanner) error {
		if err := row.Scan(returned...); err != nil {
			return err
		}
		i, _ := slices.BinarySearchFunc(writes, id.Bytes, func(w engine.Write, id [16]byte) int {
			other := w.ID()
			return bytes.Compare(other[:], id[:])
		})
		made[i] = true
		// Inserts come first, so this is their time if any was made.
		if w := writes[i]; now.IsZero() && w.Old == nil {
			now = clock.Time.Add(operation.Origin().Sub(w.New.CreatedAt) - offset)
		} else if now.IsZero() {
			now = clock.Time
		}
		return nil
	}

	statements, byVerb := make([]statement, 0, len(table.Verbs)), make([]*table.Row, 0, len(all))
	for _, verb := range table.Verbs {
		byVerb = byVerb[len(byVerb):]
		for i := range all {
			if all[i].Verb == verb {
				byVerb = append(byVerb, &all[i])
			}
		}
		// Inserts stay together, so that they have one time.
		for part := range byBucket(byVerb, (*table.Row).ID, distributed && verb != table.Insert) {
			s, sql := statementFor(shapeOf(part, distributed))
			statements = append(statements, statement{sql, arguments(s, part, offset.Microseconds()), note})
		}
	}
	opened, err := r.trip(ctx, toWrite, statements...)
	if err != nil {
		return nil, time.Time{}, err
	}
	if now.IsZero() {
		now = opened
	}
	if !now.IsZero() {
		now = now.Add(offset).UTC()
	}
	return made, now, nil
}
