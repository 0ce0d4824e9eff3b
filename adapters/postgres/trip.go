package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// statement is SQL, and what to do with each row that it returns.
type statement struct {
	sql  string
	args []any
	row  func(table.Scanner) error
}

// purpose decides a trip's connection, settings and deadline.
type purpose int

const (
	toWrite purpose = iota
	toGet
	toTend // A lease or a purge.
	toSearch
)

var errStandby = errors.New("the server is a standby, which may lack the latest operations; connect to the primary")

// trip runs statements in one round trip and one transaction, and returns the
// database's clock if it needed an opening statement.
func (s *Store) trip(ctx context.Context, why purpose, statements ...statement) (now time.Time, err error) {
	pool, timeout, distributed := s.others, s.timeout, s.distributed.Load()
	switch why {
	case toWrite:
		if pool = s.writes; distributed {
			pool = s.citusWrites
		}
	case toSearch:
		timeout *= 6
	case toGet, toTend:
	}
	tripCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := pool.Acquire(tripCtx)
	if err != nil {
		return now, fmt.Errorf("postgres: %w: %w", engine.ErrNotWritten, err)
	}
	defer conn.Release()

	begin := statement{sql: openings[why].own, row: func(row table.Scanner) error {
		var standby bool
		if err := row.Scan(&now, &standby, nil); err != nil || !standby {
			return err
		}
		return errStandby
	}}
	if own, _ := conn.Conn().PgConn().CustomData()[ownSession].(bool); distributed {
		statements = onCitus(why, begin, statements)
	} else if !own {
		begin.sql = openings[why].shared
		statements = slices.Insert(statements, 0, statement{sql: setIsolation}, begin)
	} else if begin.sql != "" {
		statements = slices.Insert(statements, 0, begin)
	}
	sendFromRoom(conn.Conn().PgConn())
	err = sendBatch(tripCtx, conn, statements)
	if doubt := checkReplicated(conn.Conn().PgConn()); err == nil {
		err = doubt
	}
	if err == nil {
		return now, nil
	}
	if conn.Conn().PgConn().TxStatus() == 'E' {
		_, _ = conn.Exec(tripCtx, "ROLLBACK") // If this fails, the pool drops the connection.
	}
	// The connection's siblings are likely to be dead or demoted too.
	if demoted(err) || conn.Conn().IsClosed() && ctx.Err() == nil {
		s.writes.Reset()
		s.citusWrites.Reset()
		s.others.Reset()
		s.hooks.Reset()
	}
	return now, classify(err)
}

// sender is a connection or a transaction.
type sender interface {
	Query(context.Context, string, ...any) (pgx.Rows, error)
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
}

func sendBatch(ctx context.Context, conn sender, statements []statement) error {
	if len(statements) == 1 {
		rows, err := conn.Query(ctx, statements[0].sql, statements[0].args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		return table.EachRow(rows, statements[0].row)
	}
	batch := pgx.Batch{QueuedQueries: make([]*pgx.QueuedQuery, 0, len(statements))}
	for _, st := range statements {
		batch.Queue(st.sql, st.args...).Query(func(rows pgx.Rows) error { return table.EachRow(rows, st.row) })
	}
	return conn.SendBatch(ctx, &batch).Close()
}

const unreplicated = "sekali.unreplicated"

// noteUnreplicated catches the warning of a commit whose wait for a synchronous
// standby was cancelled. The server reports such a commit as a success.
func noteUnreplicated(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.Routine == "SyncRepWaitForLSN" || unconfirmedByWorker(notice) {
		conn.CustomData()[unreplicated] = true
	}
}

func checkReplicated(conn *pgconn.PgConn) error {
	if _, noted := conn.CustomData()[unreplicated]; !noted {
		return nil
	}
	delete(conn.CustomData(), unreplicated)
	return errors.New("the commit may not have reached the synchronous standby, or a Citus worker")
}

// sqlState returns the server's code for an error, from pgx or from lib/pq.
func sqlState(err error) string {
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) {
		return coded.SQLState()
	}
	return ""
}

func demoted(err error) bool { return errors.Is(err, errStandby) || sqlState(err) == "25006" }

// classify says what an error proves. Only codes that are raised before a commit
// prove that nothing was written.
func classify(err error) error {
	var proof error
	switch code := sqlState(err); {
	case code == "55P03", code == "40P01", code == "40001": // A lock timeout, a deadlock, a serialization failure.
		proof = engine.ErrLocked
	case code == "23505": // Inserts skip conflicts, so this is an update that retakes a subject.
		return operation.ErrSubjectTaken
	case strings.HasPrefix(code, "22"), strings.HasPrefix(code, "23"), strings.HasPrefix(code, "54"), code == "P0001":
		proof = engine.ErrBadRow
	case strings.HasPrefix(code, "25"), strings.HasPrefix(code, "42"), code == unsupported, demoted(err), pgconn.SafeToRetry(err):
		proof = engine.ErrNotWritten
	default:
		return fmt.Errorf("postgres: %w", err)
	}
	return fmt.Errorf("postgres: %w: %w", proof, err)
}
