package postgres

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
)

// With is an option of Do and Submit. What queue adds to the batch takes effect if and
// only if that call stores the operation: in the same commit, before anything is sent.
// If a statement fails, nothing is stored or sent, and the error matches both
// operation.ErrInvalid and pgx's own.
//
// The commit is shared with other operations, at READ COMMITTED, so the statements may
// only read and write rows. If one fails, is slow, waits for a lock or has a callback
// for its result, they get a transaction of their own, and affect no other operation.
func With(queue func(b *pgx.Batch)) engine.Option {
	if queue == nil {
		return engine.With(&queued{Queued: table.Queued{Err: table.ErrNoFunction}})
	}
	var b pgx.Batch
	queue(&b)
	return engine.With(newQueued(&b))
}

// BatchHook makes a hook that only queues statements, which take effect exactly once.
// They share the verdict's commit as those of [With] share the first, which is many
// times faster than a [Hook]. queue may be called more than once, and must not block.
func BatchHook[Req, Res any](queue func(b *pgx.Batch, s engine.Settled[Req, Res]) error) engine.Hook[Req, Res] {
	if queue == nil {
		return Hook[Req, Res](nil)
	}
	fill := func(settled engine.Settled[Req, Res]) (*queued, error) {
		var b pgx.Batch
		err := queue(&b, settled)
		q := newQueued(&b)
		return q, cmp.Or(err, q.Err)
	}
	return table.BatchHook[Req, Res]{
		Queue: func(settled engine.Settled[Req, Res]) (engine.Statements, error) { return fill(settled) },
		Hook: Hook(func(ctx context.Context, tx pgx.Tx, settled engine.Settled[Req, Res]) error {
			q, err := fill(settled)
			if err != nil {
				return err
			}
			return q.run(ctx, nil, openPgx(tx))
		}),
	}
}

// queued is [engine.Statements].
type queued struct {
	table.Queued
	queries []*pgx.QueuedQuery
	// hasCallback says that one has a function for its result, which may refuse the commit.
	hasCallback bool
}

func newQueued(b *pgx.Batch) *queued {
	q := &queued{queries: b.QueuedQueries}
	for _, query := range q.queries {
		q.Add(query.SQL, query.Arguments)
		q.hasCallback = q.hasCallback || query.Fn != nil
	}
	return q
}

func (q *queued) Fits(store engine.Store) error { return cmp.Or(table.Fits[*Store](store), q.Err) }

// appendTo adds the statements to a list. result takes those that have no callback.
func (q *queued) appendTo(statements []statement, result func(pgx.BatchResults) error) []statement {
	for _, query := range q.queries {
		st := statement{sql: query.SQL, args: query.Arguments, result: query.Fn}
		if st.result == nil {
			st.result = result
		}
		statements = append(statements, st)
	}
	return statements
}

// run runs the statements in a transaction that is theirs alone. They need no store.
func (q *queued) run(ctx context.Context, s *Store, tx openTx) error {
	if q.hasCallback && tx.session() == 0 {
		return errors.New("database/sql cannot give its result to a callback")
	}
	return tx.send(ctx, s, q.appendTo(nil, func(results pgx.BatchResults) error {
		_, err := results.Exec()
		return err
	})...)
}

// judge says what the error of a write's statements proves, in a transaction that is
// theirs alone and has not been committed.
func judge(ctx context.Context, write int, err error) error {
	_, offline := errors.AsType[*net.OpError](err)
	offline = offline || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, driver.ErrBadConn)
	code := sqlState(err) + "  "
	switch {
	case err == nil:
		return nil
	case locked(err):
		return classify(err)
	// These are the connection's, the transaction's and the server's troubles.
	case offline, ctx.Err() != nil, pgconn.SafeToRetry(err), slices.Contains([]string{"08", "25", "40", "53", "57", "58", "XX"}, code[:2]):
		return fmt.Errorf("postgres: %w: %w", engine.ErrNotWritten, err)
	}
	return &engine.StatementsError{Write: write, Err: err}
}

// refusedAtCommit reports whether a commit failed for a deferred constraint or trigger.
func refusedAtCommit(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.SeverityUnlocalized == "ERROR" && (refusal.ConstraintName != "" || refusal.Where != "")
}

func (*queued) Alone(store engine.Store) engine.Rows {
	s, _ := store.(*Store) // Fits has checked it.
	return alone{s}
}

// alone is a store whose writes have a transaction of their own, on a hook connection.
type alone struct{ *Store }

func (a alone) Write(ctx context.Context, writes []engine.Write) (made []bool, now time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	began, committing := false, false
	err = a.transact(ctx, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx *ownTx) (err error) {
		made, now, err = tx.rows().Write(ctx, writes)
		began, committing = true, err == nil
		return err
	})
	switch {
	case err == nil:
		return made, now, nil
	case !began:
		err = fmt.Errorf("postgres: %w: %w", engine.ErrNotWritten, err)
	case committing && refusedAtCommit(err):
		err = judge(ctx, 0, err)
	}
	return nil, now, err
}
