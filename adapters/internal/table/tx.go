package table

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// ErrOtherDatabase refuses a transaction that would store a record where the
// engine never looks.
var ErrOtherDatabase = fmt.Errorf("%w: the transaction is not on the database and schema of the engine's store", operation.ErrInvalid)

// Cursor is rows, of pgx or of database/sql.
type Cursor interface {
	Scanner
	Next() bool
	Err() error
}

// EachRow gives each row to scan, which may be nil.
func EachRow(rows Cursor, scan func(Scanner) error) error {
	for rows.Next() {
		if scan == nil {
			continue
		}
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Querier is a pool, a connection or a transaction of database/sql.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Each runs a query and gives each row to scan, which may be nil.
func Each(ctx context.Context, db Querier, query string, args []any, scan func(Scanner) error) error {
	rows, err := db.QueryContext(ctx, query, args...) //nolint:rowserrcheck // EachRow does.
	if err != nil {
		return err
	}
	defer rows.Close()
	return EachRow(rows, scan)
}

// KeepOrUndo runs work and then keep. If either fails or panics, it runs undo.
func KeepOrUndo(work, keep, undo func() error) (err error) {
	kept := false
	defer func() {
		if kept {
			return
		}
		if undoErr := undo(); undoErr != nil && !errors.Is(undoErr, sql.ErrTxDone) {
			err = errors.Join(err, fmt.Errorf("rolling back: %w", undoErr))
		}
	}()
	if err = work(); err == nil {
		err = keep()
	}
	kept = err == nil
	return err
}

// Beginner is a pool or a connection of database/sql.
type Beginner interface {
	BeginTx(context.Context, *sql.TxOptions) (*sql.Tx, error)
}

// Transact runs work in a transaction, which it commits unless work fails.
func Transact(ctx context.Context, db Beginner, work func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	return Finish(ctx, tx, work)
}

// Finish runs work in a transaction that began under ctx, and commits it unless
// work fails.
func Finish(ctx context.Context, tx *sql.Tx, work func(*sql.Tx) error) error {
	err := KeepOrUndo(func() error { return work(tx) }, tx.Commit, tx.Rollback)
	if errors.Is(err, sql.ErrTxDone) && ctx.Err() != nil {
		// database/sql rolled it back when ctx ended, and does not say so.
		return fmt.Errorf("%w: %w", ctx.Err(), err)
	}
	return err
}

// Hook makes a hook for stores of type S, whose transactions have type T.
func Hook[S engine.Store, T, Req, Res any](
	run func(context.Context, T, engine.Settled[Req, Res]) error,
	transact func(context.Context, S, func(context.Context, T, engine.Rows) error) error,
) engine.Hook[Req, Res] {
	return hook[S, T, Req, Res]{run, transact}
}

type hook[S engine.Store, T, Req, Res any] struct {
	run      func(context.Context, T, engine.Settled[Req, Res]) error
	transact func(context.Context, S, func(context.Context, T, engine.Rows) error) error
}

func (h hook[S, T, Req, Res]) Fits(store engine.Store) error {
	if h.run == nil {
		return errors.New("the hook's function is nil")
	}
	return Fits[S](store)
}

// Fits refuses a store that is not an S.
func Fits[S engine.Store](store engine.Store) error {
	if s, ok := store.(S); !ok {
		return fmt.Errorf("it is made for a %T, and the engine has a %T (in a test, enginetest uses SQLite unless you give it a server, "+
			`as in enginetest.Config{PostgresURL: "postgres://localhost/test"})`, s, store)
	}
	return nil
}

func (h hook[S, T, Req, Res]) Run(ctx context.Context, store engine.Store, settled engine.Settled[Req, Res], markDone func(engine.Rows) error) error {
	s, _ := store.(S) // Fits has checked it.
	return h.transact(ctx, s, func(ctx context.Context, tx T, rows engine.Rows) error {
		// Clearing first locks the row, so a second runner never starts the function.
		if err := markDone(rows); err != nil {
			return err
		}
		return h.run(ctx, tx, settled)
	})
}
