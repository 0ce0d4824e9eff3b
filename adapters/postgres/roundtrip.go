package postgres

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
)

// statement is SQL, and what to do with each row that it returns.
type statement struct {
	sql  string
	args []any
	row  func(table.Scanner) error
	// result takes the place of row for SQL that names none of the store's tables.
	result func(pgx.BatchResults) error
}

// query returns a statement that scans its row into dest.
func query(sql string, dest ...any) statement {
	return statement{sql: sql, row: func(row table.Scanner) error { return row.Scan(dest...) }}
}

// purpose decides a round trip's connection, settings and deadline.
type purpose int

const (
	toWrite purpose = iota
	toGet
	toLeaseOrPurge
	toFind // A query that an index answers with few rows.
	toSearch
)

// roundTrip runs statements in one round trip and one transaction, and returns the
// database's clock if it needed an opening statement. When it returns, the monitor has
// checked the database if anything has put it in doubt.
func (s *Store) roundTrip(ctx context.Context, why purpose, statements ...statement) (time.Time, error) {
	return s.framed(ctx, why, statements, func(ctx context.Context, conn *pgx.Conn, framed []statement) error {
		return s.send(ctx, conn, framed...)
	})
}

// framed is roundTrip, for a send of the caller's own.
func (s *Store) framed(
	ctx context.Context, why purpose, statements []statement, send func(context.Context, *pgx.Conn, []statement) error,
) (now time.Time, err error) {
	d := s.dialect()
	pool, timeout := s.reads, s.timeout
	switch why {
	case toWrite:
		pool = d.writePool(s.pools)
	case toSearch:
		pool, timeout = s.searches, 6*timeout
	case toGet, toLeaseOrPurge, toFind:
	}
	err = s.withConnection(ctx, pool, timeout, func(ctx context.Context, conn *pgx.Conn) error {
		return s.checkedCommit(ctx, conn, func() error {
			err := send(ctx, conn, d.frame(why, ownsSession(conn), s.readOpening(&now), statements))
			if err == nil {
				return nil
			}
			if conn.PgConn().TxStatus() != 'I' {
				_, _ = conn.Exec(ctx, "ROLLBACK") // If this fails, the pool drops the connection.
			}
			return classify(err)
		})
	})
	return now, err
}

// readOpening takes the row of an [opening].
func (s *Store) readOpening(now *time.Time) func(table.Scanner) error {
	return func(row table.Scanner) error {
		var (
			stamp   int64
			started time.Time
		)
		if err := row.Scan(now, &stamp, &started, nil); err != nil {
			return err
		}
		s.sawServer(started)
		s.monitor.Saw(stamp)
		return nil
	}
}

// checkedCommit runs a whole transaction on one of the store's connections. It fails
// unless the commit is durable, and the database has been checked for a loss.
func (s *Store) checkedCommit(ctx context.Context, conn *pgx.Conn, transaction func() error) error {
	if err := s.checkIfInDoubt(ctx, conn); err != nil {
		return fmt.Errorf("postgres: %w: %w", engine.ErrNotWritten, err)
	}
	err := transaction()
	unconfirmed := checkReplicated(conn.PgConn())
	if err != nil {
		return err
	}
	if unconfirmed == nil {
		unconfirmed = s.checkIfInDoubt(ctx, conn)
	}
	if unconfirmed != nil {
		return fmt.Errorf("postgres: %w", unconfirmed) // The statements have been committed.
	}
	return nil
}

// withConnection runs work on a connection of pool, and notes if the server was lost.
func (s *Store) withConnection(ctx context.Context, pool *pgxpool.Pool, timeout time.Duration, work func(context.Context, *pgx.Conn) error) error {
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := pool.Acquire(bounded)
	if err != nil {
		if ctx.Err() == nil {
			s.monitor.Doubt()
		}
		return fmt.Errorf("postgres: %w: %w", engine.ErrNotWritten, err)
	}
	defer conn.Release()
	err = work(bounded, conn.Conn())
	// The connection's siblings are likely to be dead or demoted too.
	if err != nil && (demoted(err) || conn.Conn().IsClosed() && ctx.Err() == nil && !blamed(err)) {
		s.monitor.Doubt()
		s.reset()
	}
	return err
}

// sender is a pool, a connection or a transaction.
type sender interface {
	Query(context.Context, string, ...any) (pgx.Rows, error)
	QueryRow(context.Context, string, ...any) pgx.Row
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
}

// qualify puts the store's schema, if it names one, before the tables in sql.
func (s *Store) qualify(sql string) string {
	if s.schema == nil {
		return sql
	}
	return s.schema.Replace(sql)
}

// send runs statements in one round trip.
func (s *Store) send(ctx context.Context, conn sender, statements ...statement) error {
	if len(statements) == 1 && statements[0].result == nil {
		rows, err := conn.Query(ctx, s.qualify(statements[0].sql), statements[0].args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		return table.EachRow(rows, statements[0].row)
	}
	return conn.SendBatch(ctx, s.queue(new(pgx.Batch), statements)).Close()
}

func (s *Store) queue(batch *pgx.Batch, statements []statement) *pgx.Batch {
	batch.QueuedQueries = slices.Grow(batch.QueuedQueries, len(statements))
	for _, st := range statements {
		switch {
		case st.result != nil:
			batch.Queue(st.sql, st.args...).Fn = st.result
		case st.row == nil:
			batch.Queue(s.qualify(st.sql), st.args...)
		default:
			batch.Queue(s.qualify(st.sql), st.args...).Query(func(rows pgx.Rows) error { return table.EachRow(rows, st.row) })
		}
	}
	return batch
}

// command returns a statement that calls done once the server has run it.
func command(sql string, done func()) statement {
	return statement{sql: sql, result: func(results pgx.BatchResults) error {
		_, err := results.Exec()
		if err == nil {
			done()
		}
		return err
	}}
}
