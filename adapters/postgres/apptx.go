package postgres

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
)

// appTx is the application's transaction as an [engine.Tx].
type appTx struct{ openTx }

// undoable is a [txFrame] whose work can be undone while the transaction goes on.
type undoable interface {
	txFrame
	// begin starts it now. Otherwise it starts with its first round trip.
	begin(context.Context) error
	keep(context.Context) error
	undo(context.Context) error
}

// sessions holds the process ids of some of the application's sessions that have been
// found to have the store's tables.
type sessions [1024]atomic.Uint32

func (s *sessions) slot(pid uint32) *atomic.Uint32 { return &s[int(pid)%len(s)] }

func (tx appTx) Savepoint(ctx context.Context, store engine.Store, work func(engine.Rows) error) error {
	s, ok := store.(*Store)
	if !ok {
		return table.ErrOtherDatabase
	}
	var frame undoable
	if lazy := tx.unused(); lazy != nil {
		frame = &firstWork{lazyTx: lazy, store: s}
	} else {
		frame = &savepoint{openTx: tx.openTx, store: s}
	}
	return table.KeepOrUndo(
		func() error {
			// pgx prepares a round trip's statements before it runs the first. Without the
			// tables, that would fail the transaction ahead of the savepoint.
			if pid := tx.session(); pid == 0 || s.sessions.slot(pid).Load() != pid || s.Distributed() {
				if err := frame.begin(ctx); err != nil {
					return err
				}
				if err := s.checkTx(ctx, tx); err != nil {
					return err
				}
				s.sessions.slot(pid).Store(pid)
			}
			return work(s.txRows(frame))
		},
		func() error { return frame.keep(ctx) },
		func() error { return frame.undo(context.WithoutCancel(ctx)) })
}

var (
	checkDatabase = "CASE WHEN (SELECT installation FROM sekali_schema) = $1 THEN '' ELSE " + raise(otherDatabase) + " END"
	// txOpenings holds a round trip's first statement, by whether it writes.
	txOpenings = map[bool]string{false: "SELECT clock_timestamp(), ''", true: "SELECT clock_timestamp(), concat(" + borrowLockTimeout + ")"}
)

// checkTx refuses a transaction on another database.
func (s *Store) checkTx(ctx context.Context, tx openTx) error {
	err := s.sendBounded(ctx, tx, statement{sql: "SELECT " + checkDatabase, args: []any{s.installation[:]}})
	if sqlState(err) == "42P01" || raised(err, otherDatabase) {
		return table.ErrOtherDatabase
	}
	return err
}

// txOpening returns the statement that starts a round trip in a transaction. That of the
// work's first also checks the database.
func (s *Store) txOpening(why purpose, now *time.Time, first bool) statement {
	opening := query(txOpenings[why == toWrite], now, new(string))
	if first {
		opening.sql, opening.args = opening.sql+" || "+checkDatabase, []any{s.installation[:]}
	}
	return opening
}
