package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sekali-go/sekali/operation"
)

// Store keeps records. It holds no rules, and it keeps times to the
// microsecond. Package storetest is the suite that every store passes.
//
// Each method is safe for concurrent use, and ends at a deadline of the store's
// own if ctx has none. The times that methods return are the database's clock,
// read during the call. A Write that makes nothing, and a Get that finds none of its
// IDs, may return the zero time. A record that is preparing or in flight always has a
// CheckAt, so a store can find it by that.
//
// A record with no kind is not an operation, and no filter selects it.
//
// A record whose notes cannot be decoded fails no read. It comes back without notes or
// payloads, and with an [operation.Sealed] that says so. The engine never updates it.
type Store interface {
	Rows
	// Installation returns the value that the first migration stored.
	Installation() operation.Installation
	// Recovery returns what the store last learned of recovery, with no I/O. It has
	// learned of a loss that it can detect before a Write on that database returns.
	Recovery() operation.Recovery
	// SetRecovery makes a recovery last for at least period from now, or ends it if
	// period is zero. [operation.Forever] has no end.
	SetRecovery(ctx context.Context, period time.Duration) error
	// CanWrite returns an error if a write would have to wait for a transaction
	// that ctx itself is inside.
	CanWrite(ctx context.Context) error
	// Lease takes the records that have been due longest, and puts their work
	// off so that others leave them alone. Their versions stay as they are.
	Lease(ctx context.Context, lease Lease) ([]*operation.Record, time.Time, error)
	// Tally groups the unexpired records that the filter selects. With a Limit, it
	// may stop once it has that many. step is whole seconds, and with zero every Step is zero. A
	// group may come in several parts.
	Tally(ctx context.Context, filter Filter, step time.Duration) ([]Tally, time.Time, error)
	// Purge deletes up to limit expired records, and says how many.
	Purge(ctx context.Context, limit int) (int, error)
}

// Rows is the part of a store that also works inside a transaction.
type Rows interface {
	// Write makes all the writes that it can in one commit, and reports for each
	// whether it did. They are sorted by ID, and no ID comes twice. Outside a
	// transaction, they are durable when it returns.
	//
	// An error that matches [ErrNotWritten] or [operation.ErrSubjectTaken] means
	// that none was made. After any other, all or none may have been.
	Write(ctx context.Context, writes []Write) (made []bool, now time.Time, err error)
	// Get returns the record of each ID in order, or nil for one that has none.
	// It returns expired records too, and waits for no writer. With no IDs, it reads the clock.
	Get(ctx context.Context, ids []operation.ID) ([]*operation.Record, time.Time, error)
	// List returns the unexpired records that the filter selects, in its order.
	List(ctx context.Context, filter Filter) ([]*operation.Record, time.Time, error)
}

// Write is an insert, an update or a delete of one record.
//
// With no Old, it inserts New unless its ID exists or its subject is held. New is
// created at [operation.Origin], and the store moves all its times from there to
// the time that Write returns.
//
// With Old, it replaces that record by New, or deletes it if there is no New, if
// the stored version and owner are still Old's. It leaves the fields that are
// fixed at insert alone. If New's subject is held, the error matches
// [operation.ErrSubjectTaken].
type Write struct {
	Old, New *operation.Record
	// Statements, if there are any, run in the same commit if and only if the write is
	// made. Their failure is a [StatementsError].
	Statements Statements
	// Last says that the work in a savepoint or a hook's transaction ends if this write
	// is made, so a store may end that in the same round trip. If it is an update that
	// is not made, the work has to fail. So a store may also report an update as made, with
	// no time, and send it with the commit, which then fails if it is not.
	Last bool
}

// ID returns the ID of the record that is written.
func (w Write) ID() operation.ID {
	if w.Old != nil {
		return w.Old.ID
	}
	return w.New.ID
}

// Errors from a store's Write.
var (
	// ErrNotWritten means that the store certainly wrote nothing.
	ErrNotWritten = errors.New("nothing was written")
	// ErrLocked means that another transaction holds one of the rows. It also
	// matches ErrNotWritten.
	ErrLocked = notWritten("a row is locked")
	// ErrBadRow means that the database refuses one of the rows. It also
	// matches ErrNotWritten.
	ErrBadRow = notWritten("a row was refused")
)

// ErrMigrationNeeded means that a store was opened without migrating, and that
// its schema is missing or older than this program needs.
var ErrMigrationNeeded = errors.New("the database needs a migration")

// ErrNoTables is the [ErrMigrationNeeded] of a database that has no schema yet, and
// so no operations.
var ErrNoTables = fmt.Errorf("%w: it has no tables", ErrMigrationNeeded)

// ErrWrongDatabase means that a store refuses its database, because the records of
// earlier calls are or were somewhere else. The error's text names the way out.
var ErrWrongDatabase = errors.New("this is not the database that was in use")

type notWritten string

func (e notWritten) Error() string { return string(e) }
func (e notWritten) Unwrap() error { return ErrNotWritten }

// Work is a sort of work that a record can be due for.
type Work uint8

// The sorts of work, which are due at a record's CheckAt, DispatchAt and HookAt.
const (
	WorkCheck Work = iota + 1
	WorkDispatch
	WorkHook
)

// Lease asks for records that are due.
type Lease struct {
	Work Work
	Kind string
	// DueBy leaves out what became due later. Zero means the store's clock.
	DueBy time.Time
	// For is how long from now the work is put off.
	For   time.Duration
	Limit int
	// MaxBytes ends the lease after the record whose request and result bring the total
	// to this. Zero is no bound.
	MaxBytes int
	// SkipScopes leaves out the records of these scopes.
	SkipScopes []string
}

// Tally is a group of records that are alike in all but the last two fields.
type Tally struct {
	Kind         string
	Status       operation.Status
	Review       operation.Review
	PastDeadline bool
	// Step is the time of their creation, in whole steps since 1970.
	Step int64

	Count int
	// Since is the earliest time at which one settled or, if it has not, was created.
	Since time.Time
}

// Tx is a caller's open transaction, as wrapped by a store's package:
// postgres.Tx, postgres.SQLTx or sqlite.Tx.
type Tx interface {
	// Savepoint runs work on store's rows inside the transaction. If work fails
	// or panics, all that it did is undone and the transaction stays usable. A
	// transaction on another database is refused with [operation.ErrInvalid].
	// The savepoint may begin only when work first uses the rows.
	Savepoint(ctx context.Context, store Store, work func(Rows) error) error
}

// Scrubber is a [Store] that can clear its files of what was overwritten.
// [Engine.Redact] and [Engine.Reencrypt] end with it.
type Scrubber interface {
	Scrub(context.Context) error
}

// Distributed is a [Store] whose buckets may lie on different machines. It takes
// any batch, but one that spans shards is slow, so the engine forms none. Each bucket
// is a shard, unless the store also has a method Shard(bucket uint8) uint8.
type Distributed interface {
	// Distributed reports whether they do now. It is asked for every batch.
	Distributed() bool
}
