package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// savepoint is [undoable]. Where it can, it begins with the work's first round trip
// and ends with its last.
type savepoint struct {
	openTx
	store *Store
	open  bool // Whether the server has it now.
}

const (
	setSavepoint = "SAVEPOINT sekali"
	release      = "RELEASE SAVEPOINT sekali"
)

func (p *savepoint) begin(ctx context.Context) error {
	if err := p.store.sendBounded(ctx, p, statement{sql: setSavepoint}); err != nil {
		return fmt.Errorf("postgres: %w", err)
	}
	p.open = true
	return nil
}

func (p *savepoint) keep(ctx context.Context) error { return p.end(ctx, release) }

// undo sends the rollback alone, because a failed transaction cannot prepare a statement after it.
func (p *savepoint) undo(ctx context.Context) error {
	return p.end(ctx, "ROLLBACK TO SAVEPOINT sekali", release)
}

// end sends each command alone, if the savepoint is still open.
func (p *savepoint) end(ctx context.Context, commands ...string) (err error) {
	for i := 0; p.open && err == nil && i < len(commands); i++ {
		err = p.store.sendBounded(ctx, p, statement{sql: commands[i]})
	}
	return err
}

func (p *savepoint) before(why purpose, now *time.Time) []statement {
	opening := p.store.txOpening(why, now, !p.open)
	if p.open {
		return []statement{opening}
	}
	return []statement{command(setSavepoint, func() { p.open = true }), opening}
}

// afterLastInsert ends only a savepoint that holds nothing else. Work goes on after an
// insert that is not made, so that must leave nothing to undo.
func (p *savepoint) afterLastInsert() []statement {
	if p.session() == 0 || p.open {
		return nil
	}
	return []statement{p.release()}
}

func (p *savepoint) aroundLastUpdate(update statement) ([]statement, bool) {
	if p.session() == 0 || !p.open {
		return nil, false
	}
	return []statement{orFail(update, "true"), p.release()}, true
}

func (p *savepoint) release() statement { return command(release, func() { p.open = false }) }

// firstWork is [undoable] work that is the first thing in its transaction. A rollback
// then undoes nothing else, so it needs no savepoint.
type firstWork struct {
	*lazyTx
	store   *Store
	checked bool // Whether a round trip has checked the database.
}

func (*firstWork) begin(context.Context) error { return nil }

func (w *firstWork) keep(context.Context) error {
	if w.conn.PgConn().TxStatus() == 'E' {
		return errors.New("postgres: a statement has failed the transaction")
	}
	return nil
}

func (w *firstWork) undo(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, w.store.timeout)
	defer cancel()
	return w.restart(ctx)
}

func (w *firstWork) before(why purpose, now *time.Time) []statement {
	first := !w.checked
	w.checked = true
	return []statement{w.store.txOpening(why, now, first)}
}

func (*firstWork) afterLastInsert() []statement { return nil }

func (w *firstWork) aroundLastUpdate(update statement) ([]statement, bool) {
	return nil, w.checked && w.putOff(w.store, orFail(update, "true"))
}
