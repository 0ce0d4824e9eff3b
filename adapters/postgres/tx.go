package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
)

// Tx lets the engine write in a pgx transaction on the store's database.
func Tx(tx pgx.Tx) engine.Tx {
	if tx == nil {
		return nil
	}
	return appTx{openPgx(tx)}
}

// SQLTx lets the engine write in a database/sql transaction on the store's database.
func SQLTx(tx *sql.Tx) engine.Tx {
	if tx == nil {
		return nil
	}
	return appTx{sqlTx{tx}}
}

// openTx is an open transaction of either driver.
type openTx interface {
	// send runs statements, in one round trip if the driver can.
	send(context.Context, *Store, ...statement) error
	// session returns the process id of a session that can, and otherwise zero.
	session() uint32
	// unused returns the transaction if it is a lazy one that has done nothing yet.
	unused() *lazyTx
}

func openPgx(tx pgx.Tx) openTx {
	// A type that only embeds one of these has methods of its own to go through.
	switch tx := tx.(type) {
	case *lazyTx:
		return tx
	case *ownTx:
		return tx
	}
	return pgxTx{tx}
}

type pgxTx struct{ tx pgx.Tx }

func (t pgxTx) send(ctx context.Context, s *Store, statements ...statement) error {
	return s.send(ctx, t.tx, statements...)
}

func (t pgxTx) session() uint32 {
	if conn := t.tx.Conn(); conn != nil {
		return conn.PgConn().PID()
	}
	return 0
}

func (pgxTx) unused() *lazyTx { return nil }

type sqlTx struct{ tx *sql.Tx }

func (t sqlTx) send(ctx context.Context, s *Store, statements ...statement) error {
	for _, st := range statements {
		if st.result == nil {
			st.sql = s.qualify(st.sql)
		}
		if err := table.Each(ctx, t.tx, st.sql, st.args, st.row); err != nil {
			return err
		}
	}
	return nil
}

func (sqlTx) session() uint32 { return 0 }

func (sqlTx) unused() *lazyTx { return nil }

// txFrame is what a transaction puts around the store's round trips.
type txFrame interface {
	openTx
	// before returns the statements that open one, and read the clock.
	before(why purpose, now *time.Time) []statement
	// afterLastInsert returns the statements that end the work in that insert's round trip.
	afterLastInsert() []statement
	// aroundLastUpdate returns the round trip that makes an update and ends the work, which
	// is empty if the update waits for the commit. It reports false if it has none.
	aroundLastUpdate(update statement) ([]statement, bool)
}

// A write in a transaction shortens the lock timeout, and then puts the caller's back.
var (
	borrowLockTimeout = `set_config('sekali.lock_timeout', current_setting('lock_timeout'), true), ` + set(true, lockTimeout)
	returnLockTimeout = statement{sql: `SELECT set_config('lock_timeout', current_setting('sekali.lock_timeout'), true)`}
)

// txRows returns the rows inside a transaction.
func (s *Store) txRows(tx txFrame) rows {
	frame := func(why purpose, now *time.Time, statements []statement) []statement {
		all := append(tx.before(why, now), s.dialect().frameInTx(why, statements)...)
		if why == toWrite {
			all = append(all, returnLockTimeout)
		}
		return all
	}
	send := func(ctx context.Context, statements ...statement) error {
		switch err := s.sendBounded(ctx, tx, statements...); {
		case err == nil:
			return nil
		case sqlState(err) == "40001": // Only a new transaction can get past it.
			return fmt.Errorf("postgres: %w: %w", engine.ErrNotWritten, err)
		default:
			return classify(err)
		}
	}
	r := s.rows
	r.roundTrip = func(ctx context.Context, why purpose, statements ...statement) (now time.Time, err error) {
		err = send(ctx, frame(why, &now, statements)...)
		return now, err
	}
	sendPlan := func(ctx context.Context, p *plan, now *time.Time) error {
		var end []statement
		switch w := p.writes[0]; {
		case len(p.writes) > 1, w.Statements != nil, s.Distributed():
		case w.Old == nil:
			end = tx.afterLastInsert()
		default:
			// It needs no lock timeout. Local work holds its row already, and a verdict has
			// to wait for it anyway.
			if statements, ok := tx.aroundLastUpdate(p.statements[0]); len(statements) > 0 {
				return send(ctx, statements...)
			} else if ok {
				p.made[0] = true
				return nil
			}
		}
		return send(ctx, append(frame(toWrite, now, p.statements), end...)...)
	}
	r.runPlan = func(ctx context.Context, p *plan) (now time.Time, err error) {
		err = sendPlan(ctx, p, &now)
		for i, w := range p.writes {
			if q, ok := w.Statements.(*queued); ok && err == nil && p.made[i] {
				err = judge(ctx, i, q.run(ctx, s, tx))
			}
		}
		return now, err
	}
	return r
}

// sendBounded sends statements under the store's deadline.
func (s *Store) sendBounded(ctx context.Context, tx openTx, statements ...statement) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	return tx.send(ctx, s, statements...)
}

// Transact returns a function that runs work in a transaction on the
// application's pool, and commits unless work fails. work cannot commit it
// itself. It is the form that middleware.InTx takes.
//
// If work starts with SubmitTx or a Local, this is faster than a transaction of your
// own: BEGIN shares their round trip, and they need no savepoint.
func Transact(pool *pgxpool.Pool) func(ctx context.Context, work func(context.Context, pgx.Tx) error) error {
	return func(ctx context.Context, work func(context.Context, pgx.Tx) error) error {
		return pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
			tx := &lazyTx{ctx: ctx, conn: conn.Conn()}
			defer tx.Rollback(ctx) //nolint:errcheck // If it fails with a transaction open, the pool drops the connection.
			if err := work(ctx, tx); err != nil {
				return err
			}
			return tx.commit(ctx)
		})
	}
}

// SQLTransact is [Transact] for database/sql.
func SQLTransact(db *sql.DB) func(ctx context.Context, work func(context.Context, *sql.Tx) error) error {
	return func(ctx context.Context, work func(context.Context, *sql.Tx) error) error {
		return table.Transact(ctx, db, func(tx *sql.Tx) error { return work(ctx, tx) })
	}
}
