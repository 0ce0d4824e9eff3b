package sqlite

import (
	"cmp"
	"context"
	"database/sql"

	codes "modernc.org/sqlite/lib"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
)

// Batch holds the statements that [With] or a [BatchHook] queues.
type Batch struct{ queued queued }

// Queue adds a statement, which reads or writes rows. Its arguments are read when it runs.
func (b *Batch) Queue(query string, args ...any) {
	b.queued.Add(query, args)
	b.queued.statements = append(b.queued.statements, statement{query, args})
}

// With is an option of Do and Submit. What queue adds to the batch takes effect if and
// only if that call stores the operation: in the same commit, before anything is sent.
// If a statement fails, nothing is stored or sent, and the error matches both
// operation.ErrInvalid and the driver's own.
//
// The commit is shared with other operations, which a failure does not affect.
func With(queue func(b *Batch)) engine.Option {
	var b Batch
	if queue == nil {
		b.queued.Err = table.ErrNoFunction
	} else {
		queue(&b)
	}
	return engine.With(&b.queued)
}

// BatchHook makes a hook that only queues statements, which take effect exactly once.
// They share the verdict's commit with other operations, which is many times faster
// than a [Hook]. queue may be called more than once, and must not block.
func BatchHook[Req, Res any](queue func(b *Batch, s engine.Settled[Req, Res]) error) engine.Hook[Req, Res] {
	if queue == nil {
		return Hook[Req, Res](nil)
	}
	fill := func(settled engine.Settled[Req, Res]) (*queued, error) {
		var b Batch
		err := queue(&b, settled)
		return &b.queued, cmp.Or(err, b.queued.Err)
	}
	return table.BatchHook[Req, Res]{
		Queue: func(settled engine.Settled[Req, Res]) (engine.Statements, error) { return fill(settled) },
		Hook: Hook(func(ctx context.Context, tx *sql.Tx, settled engine.Settled[Req, Res]) error {
			q, err := fill(settled)
			if err != nil {
				return err
			}
			return q.run(ctx, tx, map[string]*sql.Stmt{})
		}),
	}
}

// queued is [engine.Statements].
type queued struct {
	table.Queued
	statements []statement
}

type statement struct {
	sql  string
	args []any
}

func (q *queued) Fits(store engine.Store) error { return cmp.Or(table.Fits[*Store](store), q.Err) }

// Alone has nothing to change, since one writer never waits for a row's lock.
func (*queued) Alone(store engine.Store) engine.Rows { return store }

// run keeps what it prepares in prepared, for others in the same transaction.
func (q *queued) run(ctx context.Context, tx *sql.Tx, prepared map[string]*sql.Stmt) (err error) {
	for _, st := range q.statements {
		if prepared[st.sql] == nil {
			if prepared[st.sql], err = tx.PrepareContext(ctx, st.sql); err != nil { //nolint:sqlclosecheck // The transaction closes it.
				return err
			}
		}
		if _, err := prepared[st.sql].ExecContext(ctx, st.args...); err != nil {
			return err
		}
	}
	return nil
}

// runQueued runs the statements of the writes that were made.
func runQueued(ctx context.Context, tx *sql.Tx, writes []engine.Write, made []bool) error {
	prepared := map[string]*sql.Stmt{}
	for i, w := range writes {
		q, ok := w.Statements.(*queued)
		if !ok || !made[i] {
			continue
		}
		switch err := q.run(ctx, tx, prepared); {
		case err == nil:
		case failedByItself(err):
			return &engine.StatementsError{Write: i, Err: err}
		default:
			return classify(err)
		}
	}
	return nil
}

// failedByItself tells a statement's own error from the disk's. One of database/sql,
// about an argument, has no code.
func failedByItself(err error) bool {
	switch primaryCode(err) {
	case 0, codes.SQLITE_ERROR, codes.SQLITE_CONSTRAINT, codes.SQLITE_TOOBIG, codes.SQLITE_MISMATCH, codes.SQLITE_RANGE:
		return true
	}
	return false
}
