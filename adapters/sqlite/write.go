package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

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
	rows, err := table.Rows(writes)
	if err == nil {
		err = s.prepare(ctx, rows)
	}
	if err != nil {
		return nil, now, err
	}
	// Past the wait for the writer, the work is short and local. The driver would
	// start a goroutine for each statement to watch a context that can end.
	steady, committing := context.WithoutCancel(ctx), false
	for err = errInDoubt; errors.Is(err, errInDoubt); {
		if err := s.checkIfInDoubt(ctx); err != nil {
			return nil, now, fmt.Errorf("%w: %w", engine.ErrNotWritten, err)
		}
		err = s.transact(ctx, steady, func(tx *sql.Tx) (err error) {
			if err = s.readStamp(steady, tx); err == nil {
				made, now, err = s.write(rows, s.execRow(steady, tx))
			}
			if err == nil {
				err = runQueued(steady, tx, writes, made)
			}
			committing = err == nil
			return err
		})
	}
	if committing && primaryCode(err) == codes.SQLITE_CONSTRAINT { // Only the application's tables defer one.
		err = &engine.StatementsError{Write: -1, Err: err}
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
