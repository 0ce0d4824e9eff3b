// Package recovery notices that a database has lost writes, and keeps the period of
// recovery that follows, for both stores.
//
// There are two signs of a loss: the database's [Identity] is not the one that is
// stored in it, or it lacks a write for which there is a [Receipt].
package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Database is what a store does for a check.
type Database interface {
	// Receipts returns the latest receipts, and DropReceipts forgets them.
	Receipts() Receipts
	DropReceipts()
	// Versions returns the version of each receipt's record, or zero if no record has
	// its ID and time of creation.
	Versions(ctx context.Context, receipts []Receipt) ([]int64, error)
	Read(ctx context.Context) (Reading, error)
	// Newest returns the latest time of creation that is not after limit. It may return
	// an earlier time, or zero, which only costs lookups.
	Newest(ctx context.Context, limit time.Time) time.Time
	// Save replaces the column recovery, if that still holds old.
	Save(ctx context.Context, old, next string) (saved bool, err error)
}

// Reading is a database as it is now.
type Reading struct {
	Installation []byte
	// State is the column recovery.
	State    string
	Identity Identity
	// Stamp is a number that a write can read at almost no cost, and that changes when
	// the table is replaced under an open connection. It may change at other times too.
	Stamp int64
	// Now is the database's clock, without the store's offset.
	Now time.Time
}

// Monitor is one store's knowledge of recovery. It holds no lock while it waits for the
// database, so a silent connection delays no other.
type Monitor struct {
	installation operation.Installation
	offset       func() time.Duration

	known atomic.Pointer[knowledge]
	stamp atomic.Int64
	// doubts counts the calls of Doubt.
	doubts atomic.Int64
}

// knowledge is what a check found. It never changes once it is published.
type knowledge struct {
	revision int64
	latest   period
	// unsaved says that the database has not taken latest.
	unsaved bool
	// receipts are checked once more. Writes after a loss replace the latest receipts,
	// and cannot replace these.
	receipts []Receipt
	// doubts is the count that the check has answered.
	doubts       int64
	trustedSince time.Time
	// clock is the Now of the reading, and checkedAt is that with the offset.
	clock, checkedAt time.Time
}

// NewMonitor returns a monitor that knows nothing until its first check. offset is the
// store's ClockOffset.
func NewMonitor(installation operation.Installation, offset func() time.Duration) *Monitor {
	m := &Monitor{installation: installation, offset: offset}
	m.known.Store(new(knowledge))
	m.Doubt()
	return m
}

// Recovery implements the method of [engine.Store]. A recovery ends at the first check
// after its time.
func (m *Monitor) Recovery() operation.Recovery {
	k := m.known.Load()
	p := k.latest
	return operation.Recovery{
		Active: p.active(k.clock.Add(m.offset())), Since: p.Since, Until: p.Until,
		Cause: p.Cause, Survived: p.Survived, TrustedSince: k.trustedSince,
	}
}

// Doubt says that the store has lost its database, or may have been given another.
func (m *Monitor) Doubt() { m.doubts.Add(1) }

// Saw takes a [Reading.Stamp] that some other statement has read.
func (m *Monitor) Saw(stamp int64) {
	if stamp != m.stamp.Load() {
		m.Doubt()
	}
}

// InDoubt reports whether no check has followed the latest call of Doubt. The store
// must then check before it answers.
func (m *Monitor) InDoubt() bool { return m.doubts.Load() != m.known.Load().doubts }

// Check reads the database, and starts a recovery if it has lost something.
func (m *Monitor) Check(ctx context.Context, db Database) error { return m.check(ctx, db, nil) }

// Set implements SetRecovery of [engine.Store].
func (m *Monitor) Set(ctx context.Context, db Database, length time.Duration) error {
	return m.check(ctx, db, func(p period, now time.Time) period {
		// Processes may have written since the loss, so nothing tells what survived it.
		asked := newPeriod(operation.RecoveryManual, now, length)
		switch {
		case length > 0 && p.active(now):
			return p.lastingAs(asked)
		case length > 0:
			return asked
		case p.active(now):
			p.Until = now
		}
		return p
	})
}

// errRaced means that a check has to start again, since something changed during it.
var errRaced = errors.New("the database changed during a check")

// change is an operator's change to the latest recovery.
type change func(latest period, now time.Time) period

func (m *Monitor) check(ctx context.Context, db Database, byHand change) error {
	for {
		if err := m.tryCheck(ctx, db, byHand); !errors.Is(err, errRaced) {
			return err
		}
	}
}

func (m *Monitor) tryCheck(ctx context.Context, db Database, byHand change) error {
	known, doubts, latestReceipts := m.known.Load(), m.doubts.Load(), db.Receipts()
	receipts := distinct(latestReceipts[:], known.receipts)
	versions, err := db.Versions(ctx, receipts)
	if err != nil {
		return err
	}
	// The clock is read last, so that a record which was just purged counts as expired.
	reading, stored, err := m.read(ctx, db)
	if err != nil {
		return err
	}
	if m.doubts.Load() != doubts {
		return errRaced
	}
	now := reading.Now.Add(m.offset()).UTC()
	next := &knowledge{
		revision: stored.Revision, receipts: latestReceipts[:], doubts: doubts,
		trustedSince: known.trustedSince, clock: reading.Now, checkedAt: now,
	}

	wanted := stored
	if wanted.Adopted {
		// Nobody knows when the clients of a lost database stop retrying.
		wanted.Adopted, wanted.Latest = false, newPeriod(operation.RecoveryAdopted, now, operation.Forever)
	}
	cause := wanted.Identity.update(reading.Identity)
	if cause == "" && (stored.Revision < known.revision || lost(receipts, versions, now)) {
		cause = operation.RecoveryLostWrite
	}
	if cause != "" && !stored.Adopted {
		wanted.Latest = known.afterLoss(ctx, db, wanted.Latest, cause, now)
	}
	if byHand != nil {
		wanted.Latest = byHand(wanted.Latest, now)
	}
	if next.latest = wanted.Latest; doubts != known.doubts || cause != "" && !known.unsaved {
		next.trustedSince = now
	}

	if wanted != stored {
		err = save(ctx, db, reading.State, wanted)
	}
	switch {
	case err != nil && (byHand != nil || errors.Is(err, errRaced)):
		return err
	case err != nil:
		// This process is in recovery all the same. It keeps its evidence, so that the
		// next check tries again.
		next.unsaved, next.revision = wanted.Latest != stored.Latest, max(known.revision, stored.Revision)
		if known.unsaved {
			next.receipts = known.receipts
		} else if cause != "" {
			next.receipts = receipts
		}
		return m.publish(known, next)
	case wanted != stored:
		next.revision++
	}
	if cause != "" {
		db.DropReceipts()
		next.receipts = nil
	}
	return m.publish(known, next)
}

// read returns the database as it is now, if it still holds this store's installation.
func (m *Monitor) read(ctx context.Context, db Database) (Reading, state, error) {
	reading, err := db.Read(ctx)
	if err != nil {
		return reading, state{}, err
	}
	if string(reading.Installation) != string(m.installation[:]) {
		m.Doubt()
		return reading, state{}, fmt.Errorf("%w: it no longer holds installation %s; put the right database back, "+
			"or pin that installation and run `sekali recover`", engine.ErrWrongDatabase, m.installation)
	}
	// The doubt comes first, so that whoever sees the new stamp waits for this check.
	m.Saw(reading.Stamp)
	m.stamp.Store(reading.Stamp)
	stored, err := decode(reading.State)
	return reading, stored, err
}

// afterLoss returns the recovery for a loss that came after the check that gave k.
func (k *knowledge) afterLoss(ctx context.Context, db Database, stored period, cause operation.RecoveryCause, now time.Time) period {
	if k.unsaved && k.latest.active(now) {
		return k.latest.covering(stored, now)
	}
	p := newPeriod(cause, now, engine.DefaultRecovery)
	if stored.active(now) && !k.checkedAt.IsZero() && stored.Since.After(k.checkedAt) {
		p = stored // Another process has noticed the same loss.
	}
	// What was created since the last check may have come after the loss.
	p.Survived = db.Newest(ctx, cmp.Or(k.checkedAt, now))
	return p.covering(stored, now).covering(k.latest, now)
}

// publish makes next known, unless another check has published since this one began.
// That is as good if it found the same.
func (m *Monitor) publish(known, next *knowledge) error {
	if m.known.CompareAndSwap(known, next) {
		return nil
	}
	if other := m.known.Load(); other.revision == next.revision && other.unsaved == next.unsaved && other.doubts >= next.doubts {
		return nil
	}
	return errRaced
}

// interval is how soon a process learns of a recovery that another has started or ended.
const interval = time.Second

// Poll calls check about once a second until stop is called. A failure is not reported
// here, since the store's other calls meet it too.
func Poll(check func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(interval):
				_ = check(ctx)
			}
		}
	}()
	return func() { cancel(); <-done }
}
