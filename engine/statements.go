package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sekali-go/sekali/operation"
)

// Statements are SQL statements of the application's, which a store runs in the
// commit of one [Write]. A store's package makes them, as postgres.With does.
type Statements interface {
	// Fits returns an error if they are made for another store, or cannot be run.
	Fits(Store) error
	// Size is about how many bytes they hold.
	Size() int
	// Alone returns store's rows, with a Write that gives them a transaction of
	// their own, in which they may wait for locks.
	Alone(store Store) Rows
}

// StatementsError says that a store wrote nothing, because of a write's [Statements].
// In a shared commit, it is enough that they would have held up the other writes.
// It matches [ErrNotWritten].
type StatementsError struct {
	// Write is the index of that write, or -1 if it can be any that has statements.
	Write int
	Err   error
}

func (e *StatementsError) Error() string { return "a queued statement failed: " + e.Err.Error() }

// Unwrap returns Err and [ErrNotWritten].
func (e *StatementsError) Unwrap() []error { return []error{e.Err, ErrNotWritten} }

// With is for a store's package. Applications use postgres.With or sqlite.With.
func With(statements Statements) Option {
	return func(o *options) { o.with = append(o.with, statements) }
}

// statements returns what With has given, if anything.
func (o *options) statements() Statements {
	if len(o.with) == 0 {
		return nil
	}
	return o.with[0]
}

func (o *options) checkStatements(store Store) (err error) {
	if len(o.with) > 1 {
		err = errors.New("it is given twice; queue all the statements in one")
	} else if len(o.with) == 1 {
		err = o.with[0].Fits(store)
	}
	if err != nil {
		return fmt.Errorf("%w: With: %w", operation.ErrInvalid, err)
	}
	return nil
}

// blamedWrite returns the write that a [StatementsError] names.
func blamedWrite(err error) (index int, ok bool) {
	failed, ok := errors.AsType[*StatementsError](err)
	if !ok {
		return 0, false
	}
	return failed.Write, true
}

// writeAlone makes a write whose statements have had to leave the group commit.
func (e *Engine) writeAlone(w Write) (bool, time.Time, error) {
	ctx, cancel := context.WithTimeout(context.Background(), e.config.WriteRetry)
	defer cancel()
	if err := e.hookSlots.Acquire(ctx, 1); err != nil {
		return false, time.Time{}, fmt.Errorf("%w: no connection was free for the queued statements", ErrNotWritten)
	}
	defer e.hookSlots.Release(1)
	alone := e.store
	alone.rows = w.Statements.Alone(e.store.Store)
	made, now, err := alone.Write(ctx, []Write{w})
	return err == nil && made[0], now, statementsAsInvalid(err)
}

// statementsAsInvalid says what statements that fail by themselves mean to a caller.
func statementsAsInvalid(err error) error {
	if _, failed := blamedWrite(err); failed {
		return fmt.Errorf("%w: %w", operation.ErrInvalid, err)
	}
	return err
}
