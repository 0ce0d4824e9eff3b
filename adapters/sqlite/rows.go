package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/sekali-go/sekali/adapters/internal/recovery"
	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Write implements [engine.Rows].
func (s *Store) Write(ctx context.Context, writes []engine.Write) (made []bool, now time.Time, err error) {
	if err := s.CanWrite(ctx); err != nil {
		return nil, now, err
	}
	if err := s.checkIfInDoubt(ctx); err != nil {
		return nil, now, fmt.Errorf("%w: %w", engine.ErrNotWritten, err)
	}
	rows, err := table.Rows(writes)
	if err == nil {
		err = s.prepare(ctx, rows)
	}
	if err != nil {
		return nil, now, err
	}
	// Past the wait for the writer, the work is short and local. The driver would
	// start a goroutine for each statement to watch a context that can end.
	steady := context.WithoutCancel(ctx)
	err = s.transact(ctx, steady, func(tx *sql.Tx) error {
		if err := s.readStamp(steady, tx); err != nil {
			return err
		}
		made, now, err = s.write(rows, s.execRow(steady, tx))
		return err
	})
	if err == nil {
		err = s.checkIfInDoubt(ctx)
	}
	if err != nil {
		return nil, now, err
	}
	s.marker.keep(recovery.ReceiptsOf(writes, made, now))
	return made, now, nil
}

func (s *Store) write(rows []table.Row, exec func(table.Shape, []any) (sql.Result, error)) (made []bool, now time.Time, err error) {
	made, now = make([]bool, len(rows)), s.now()
	args := make([]any, 0, table.Stored.Len())
	for i := range rows {
		row := &rows[i]
		args = args[:0]
		for c := range row.Sent.All() {
			args = append(args, c.Arg(row.Value(c, now.UnixMicro())))
		}
		changed, err := rowsAffected(exec(row.Shape, args))
		if err != nil {
			return nil, now, classify(err)
		}
		made[i] = changed == 1
	}
	return made, now, nil
}

func rowsAffected(result sql.Result, err error) (int, error) {
	if err != nil {
		return 0, err
	}
	n, err := result.RowsAffected()
	return int(n), err
}

func driverID(id operation.ID) any { return id[:] }

func code(err error) int {
	if coded, ok := errors.AsType[*driver.Error](err); ok {
		return coded.Code()
	}
	return 0
}

// An extended result code has its primary one in the low byte.
func primaryCode(err error) int { return code(err) & 0xff }

func busy(err error) bool { return primaryCode(err) == codes.SQLITE_BUSY }

// classify says what the failure of a statement before the commit proves.
func classify(err error) error {
	proof := engine.ErrNotWritten
	switch {
	case code(err) == codes.SQLITE_CONSTRAINT_UNIQUE: // Inserts skip conflicts, so this is an update that retakes a subject.
		return operation.ErrSubjectTaken
	case primaryCode(err) == codes.SQLITE_CONSTRAINT, primaryCode(err) == codes.SQLITE_TOOBIG:
		proof = engine.ErrBadRow
	}
	return fmt.Errorf("sqlite: %w: %w", proof, err)
}

// Get implements [engine.Rows].
func (s *Store) Get(ctx context.Context, ids []operation.ID) ([]*operation.Record, time.Time, error) {
	records, now, err := s.getEach(ids, func(args ...any) *sql.Row { return s.get.QueryRowContext(ctx, args...) })
	if err == nil && (len(ids) == 0 || slices.Contains(records, nil)) {
		// A record that is found did exist. One that is missing may be in another file.
		if err := s.verifyFiles(); err != nil {
			return nil, now, fmt.Errorf("sqlite: %w", err)
		}
	}
	if err == nil {
		err = s.checkIfInDoubt(ctx)
	}
	if err != nil {
		return nil, now, err
	}
	return records, now, nil
}

func (s *Store) getEach(ids []operation.ID, query func(args ...any) *sql.Row) ([]*operation.Record, time.Time, error) {
	records := make([]*operation.Record, len(ids))
	for i, id := range ids {
		record, err := table.Scan(query(int64(id.Bucket()), driverID(id)))
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return nil, time.Time{}, fmt.Errorf("sqlite: %w", err)
		}
		records[i] = record
	}
	return records, s.now(), nil
}

// exists reports whether a query has a row. Asking first keeps an idle reconciler
// from taking the writer's lock.
func (s *Store) exists(ctx context.Context, query string, args ...any) (found bool, err error) {
	if err = s.readers.QueryRowContext(ctx, "SELECT EXISTS ("+query+")", args...).Scan(&found); err != nil {
		return false, fmt.Errorf("sqlite: %w", err)
	}
	return found, nil
}

// Lease implements [engine.Store].
func (s *Store) Lease(ctx context.Context, lease engine.Lease) ([]*operation.Record, time.Time, error) {
	column, now := table.DueColumn(lease.Work), s.now()
	dueBy := cmp.Or(lease.DueBy, now).UnixMicro()
	if due, err := s.exists(ctx, dueStatement(column), lease.Kind, dueBy, 1); !due {
		return nil, now, err
	}
	var records table.Records
	err := s.transact(ctx, ctx, func(tx *sql.Tx) error {
		now = s.now()
		args := []any{lease.Kind, dueBy, lease.Limit, now.Add(lease.For).UnixMicro()}
		return table.Each(ctx, tx, leaseStatement(column), args, records.Scan)
	})
	if err != nil {
		return nil, now, err
	}
	return records, now, nil
}

// Purge implements [engine.Store].
func (s *Store) Purge(ctx context.Context, limit int) (purged int, err error) {
	now := s.now().UnixMicro()
	if expired, err := s.exists(ctx, expiredStatement, now, 1); !expired {
		return 0, err
	}
	err = s.transact(ctx, ctx, func(tx *sql.Tx) error {
		purged, err = rowsAffected(tx.ExecContext(ctx, purgeStatement, now, limit))
		return err
	})
	if err != nil {
		return 0, err
	}
	return purged, nil
}
