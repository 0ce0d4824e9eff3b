package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
)

// appTx is the application's transaction as an [engine.Tx].
type appTx struct{ openTx }

// sessions holds the process ids of some of the application's sessions that have been
// found to have the store's tables.
type sessions [1024]atomic.Uint32

func (s *sessions) slot(pid uint32) *atomic.Uint32 { return &s[int(pid)%len(s)] }

func (tx appTx) Savepoint(ctx context.Context, store engine.Store, work func(engine.Rows) error) error {
	s, ok := store.(*Store)
	if !ok {
		return table.ErrOtherDatabase
	}
	p := &savepoint{openTx: tx.openTx, store: s, whole: tx.unused()}
	return table.KeepOrUndo(
		func() error {
			// pgx prepares a round trip's statements before it runs the first. Without the
			// tables, that would fail the transaction ahead of the savepoint.
			if pid := tx.session(); pid == 0 || s.sessions.slot(pid).Load() != pid || s.Distributed() {
				if err := p.begin(ctx); err != nil {
					return err
				}
				s.sessions.slot(pid).Store(pid)
			}
			return work(s.txRows(p))
		},
		func() error { return p.keep(ctx) },
		func() error { return p.undo(context.WithoutCancel(ctx)) })
}

// savepoint is a [txFrame]. Where it can, it begins with the work's first round trip
// and ends with its last.
type savepoint struct {
	openTx
	store *Store
	open  bool // Whether the server has it now.
	// whole is the transaction, if the work is the first thing in it. A rollback then
	// undoes nothing else, and the server needs no savepoint.
	whole *lazyTx
}

const (
	setSavepoint = "SAVEPOINT sekali"
	release      = "RELEASE SAVEPOINT sekali"
)

var (
	checkDatabase = "CASE WHEN (SELECT installation FROM sekali_schema) = $1 THEN '' ELSE " + raise(otherDatabase) + " END"
	// txOpenings holds a round trip's first statement, by whether it writes.
	txOpenings = map[bool]string{false: "SELECT clock_timestamp(), ''", true: "SELECT clock_timestamp(), concat(" + borrowLockTimeout + ")"}
)

// set returns the statements that set the savepoint.
func (p *savepoint) set() []statement {
	if p.open = p.whole != nil; p.open {
		return nil
	}
	return []statement{command(setSavepoint, func() { p.open = true })}
}

// begin sets the savepoint in a round trip of its own, and then checks the database.
func (p *savepoint) begin(ctx context.Context) error {
	if err := p.store.sendBounded(ctx, p, p.set()...); err != nil {
		return fmt.Errorf("postgres: %w", err)
	}
	p.open = true
	err := p.store.sendBounded(ctx, p, statement{sql: "SELECT " + checkDatabase, args: []any{p.store.installation[:]}})
	if sqlState(err) == "42P01" || raised(err, otherDatabase) {
		return table.ErrOtherDatabase
	}
	return err
}

// end sends each command alone, if the savepoint is still open.
func (p *savepoint) end(ctx context.Context, commands ...string) (err error) {
	for i := 0; p.open && err == nil && i < len(commands); i++ {
		err = p.store.sendBounded(ctx, p, statement{sql: commands[i]})
	}
	return err
}

func (p *savepoint) keep(ctx context.Context) error {
	switch {
	case p.whole == nil:
		return p.end(ctx, release)
	case p.whole.conn.PgConn().TxStatus() == 'E':
		return errors.New("postgres: a statement has failed the transaction")
	}
	return nil
}

func (p *savepoint) undo(ctx context.Context) error {
	if p.whole != nil {
		ctx, cancel := context.WithTimeout(ctx, p.store.timeout)
		defer cancel()
		return p.whole.restart(ctx)
	}
	// The rollback goes alone, because a failed transaction cannot prepare a statement after it.
	return p.end(ctx, "ROLLBACK TO SAVEPOINT sekali", release)
}

func (p *savepoint) before(why purpose, now *time.Time) []statement {
	opening := query(txOpenings[why == toWrite], now, new(string))
	if p.open {
		return []statement{opening}
	}
	opening.sql, opening.args = opening.sql+" || "+checkDatabase, []any{p.store.installation[:]}
	return append(p.set(), opening)
}

// afterLastInsert ends only a savepoint that holds nothing else. Work goes on after an
// insert that is not made, so that must leave nothing to undo.
func (p *savepoint) afterLastInsert() []statement {
	if p.session() == 0 || p.open || p.whole != nil {
		return nil
	}
	return []statement{p.release()}
}

func (p *savepoint) aroundLastUpdate(update statement) ([]statement, bool) {
	switch {
	case p.session() == 0, !p.open:
		return nil, false
	case p.whole != nil:
		return nil, p.whole.putOff(p.store, orFail(update, "true"))
	}
	return []statement{orFail(update, "true"), p.release()}, true
}

func (p *savepoint) release() statement { return command(release, func() { p.open = false }) }
