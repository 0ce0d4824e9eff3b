package postgres

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sekali-go/sekali/adapters/internal/recovery"
	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// plan is some writes, and the statements that make them.
type plan struct {
	writes     []engine.Write
	statements []statement
	// made is filled in as the statements' rows arrive.
	made []bool
}

// orFail makes the statement of a lone write fail if the write is not made, so that the
// server skips the rest of its round trip. If it is made, then is evaluated.
func orFail(st statement, then string) statement {
	st.sql = "WITH made (id, clock, stamp) AS (" + st.sql + ") SELECT id, clock, coalesce(stamp, " + raise(notMade) +
		"::bigint) FROM (SELECT) AS one LEFT JOIN made ON true WHERE " + then + " IS NOT NULL"
	return st
}

// scannedID also takes the text that lib/pq gives as bytes.
type scannedID struct{ pgtype.UUID }

func (id *scannedID) Scan(value any) error {
	if text, ok := value.([]byte); ok {
		value = string(text)
	}
	return id.UUID.Scan(value)
}

// Write implements [engine.Store].
func (s *Store) Write(ctx context.Context, writes []engine.Write) ([]bool, time.Time, error) {
	made, now, err := s.rows.Write(ctx, writes)
	if err == nil {
		s.checks.keep(recovery.ReceiptsOf(writes, made, now))
	}
	return made, now, err
}

// Write implements [engine.Rows].
func (r rows) Write(ctx context.Context, writes []engine.Write) (made []bool, now time.Time, err error) {
	err = r.retryOnCitus(ctx, func(d dialect) error {
		made, now, err = r.write(ctx, d, writes)
		return err
	})
	return made, now, err
}

func (r rows) write(ctx context.Context, d dialect, writes []engine.Write) (made []bool, now time.Time, err error) {
	all, err := table.Rows(writes)
	if err != nil {
		return nil, now, err
	}
	made = make([]bool, len(all))
	var (
		id       scannedID
		clock    pgtype.Timestamptz
		stamp    pgtype.Int8
		returned = []any{&id, &clock, &stamp}
		offset   = r.clockOffset()
	)
	note := func(row table.Scanner) error {
		if err := row.Scan(returned...); err != nil {
			return err
		}
		if stamp.Valid {
			r.monitor.Saw(stamp.Int64)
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
		if len(byVerb) == 0 {
			continue
		}
		for p := range d.writes(byVerb) {
			var sql string
			p.shape, sql = statementFor(p.shape)
			statements = append(statements, statement{sql: sql, args: p.arguments(offset.Microseconds()), row: note})
		}
	}
	var opened time.Time
	if slices.ContainsFunc(writes, func(w engine.Write) bool { return w.Statements != nil || w.Last }) {
		opened, err = r.runPlan(ctx, &plan{writes, statements, made})
	} else {
		opened, err = r.roundTrip(ctx, toWrite, statements...)
	}
	if err != nil && !raised(err, notMade) {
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
