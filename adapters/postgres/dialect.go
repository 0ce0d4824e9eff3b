package postgres

import (
	"context"
	"fmt"
	"iter"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sekali-go/sekali/adapters/internal/recovery"
	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// dialect is all that differs between a plain table and one that Citus manages.
type dialect interface {
	writePool(*pools) *pgxpool.Pool
	// frame returns all the statements of a round trip on one of the store's own
	// connections. readOpening takes the row of its opening statement, if it has one.
	frame(why purpose, ownSession bool, readOpening func(table.Scanner) error, statements []statement) []statement
	// frameInTx surrounds statements that run in the application's transaction.
	frameInTx(why purpose, statements []statement) []statement
	// writes divides some rows of one verb among statements.
	writes(rows []*table.Row) iter.Seq[part]
	// gets returns the statements that read some records.
	gets(ids []operation.ID, read func(table.Scanner) error) []statement
	// searchClock spells a search's clock, and says how far the store's is ahead of it.
	searchClock(ctx context.Context, r rows) (sql string, offset time.Duration, err error)
	// leaseOrPurge runs q, and returns the store's clock.
	leaseOrPurge(ctx context.Context, r rows, q dueQuery) (time.Time, error)
}

// rows reads and writes records, through the store's pools or in a transaction.
type rows struct {
	roundTrip func(context.Context, purpose, ...statement) (time.Time, error)
	// runPlan runs writes that bring statements, or that end their transaction's work.
	runPlan      func(context.Context, *plan) (time.Time, error)
	offset       func() time.Duration
	installation operation.Installation
	monitor      *recovery.Monitor
	// onCitus is nil for a plain table, and never turns nil again.
	onCitus     *atomic.Pointer[citus]
	detectCitus func(context.Context) error
}

func (r rows) dialect() dialect {
	if c := r.onCitus.Load(); c != nil {
		return c
	}
	return plain{}
}

// unsupported is the code with which Citus refuses a statement.
const unsupported = "0A000"

// retryOnCitus calls try, and calls it again if the table turns out to have been
// distributed, or distributed anew. Citus refuses every statement that it would get
// wrong, before it writes anything, so an open store need not keep asking.
func (r rows) retryOnCitus(ctx context.Context, try func(dialect) error) error {
	first := r.dialect()
	err := try(first)
	if err == nil || sqlState(err) != unsupported || r.detectCitus(ctx) != nil || r.dialect() == first {
		return err
	}
	if err = try(r.dialect()); sqlState(err) == "25P02" { // The refusal has failed the caller's savepoint.
		return fmt.Errorf("postgres: %w: the table has just been distributed; try again", engine.ErrNotWritten)
	}
	return err
}

func (r rows) clockOffset() time.Duration {
	if r.offset == nil {
		return 0
	}
	return r.offset().Truncate(time.Microsecond)
}

// run is roundTrip, on the store's clock.
func (r rows) run(ctx context.Context, why purpose, statements ...statement) (time.Time, error) {
	offset := r.clockOffset()
	now, err := r.roundTrip(ctx, why, statements...)
	return now.Add(offset).UTC(), err
}

func driverID(id operation.ID) any { return pgtype.UUID{Bytes: id, Valid: true} }
