package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sekali-go/sekali/engine/internal/group"
	"github.com/sekali-go/sekali/internal/notes"
	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// snapshot is a record, or its absence, with a reading of the database's clock.
// The host's clock only measures time since then, so it may be set wrongly.
type snapshot struct {
	*operation.Record
	// The database read its clock as clock, between the local times asked and
	// answered.
	clock           time.Time
	asked, answered time.Time
}

func newSnapshot(r *operation.Record, clock, asked time.Time) snapshot {
	return snapshot{Record: r, clock: clock, asked: asked, answered: time.Now()}
}

// now returns a time that the database's clock has certainly reached.
func (s snapshot) now() time.Time {
	return s.clock.Add(time.Since(s.answered).Truncate(time.Microsecond))
}

// answer returns what the record says to a caller now.
func (s snapshot) answer() error { return rules.Answer(s.Record, s.now()) }

// localDeadline returns a local time at which the database's clock has certainly
// not passed the record's deadline.
func (s snapshot) localDeadline() time.Time { return s.asked.Add(s.Deadline.Sub(s.clock)) }

// writer makes single writes.
type writer interface {
	write(Write) (made bool, now time.Time, err error)
}

// recordIO is a way to single records: group commit, or a caller's transaction.
type recordIO interface {
	writer
	get(operation.ID) (*operation.Record, time.Time, error)
	list(Filter) ([]*operation.Record, time.Time, error)
}

// groupIO is the way to single records outside a caller's transaction.
type groupIO struct {
	engine *Engine
	shared sharedCommit
}

// sharedCommit writes in the group commit, or not at all.
type sharedCommit struct {
	*group.Group[Write]
	pace group.Pace
}

func (c sharedCommit) write(w Write) (bool, time.Time, error) { return c.Write(w, c.pace) }

func newGroupIO(e *Engine) *groupIO {
	ctx, store := context.Background(), e.store
	distributed, _ := store.Store.(Distributed)
	shard := func(bucket uint8) uint8 { return bucket }
	if s, ok := store.Store.(interface{ Shard(uint8) uint8 }); ok {
		shard = s.Shard
	}
	return &groupIO{e, sharedCommit{Group: group.New(group.Store[Write]{
		Get:            func(ids []operation.ID) ([]*operation.Record, time.Time, error) { return store.Get(ctx, ids) },
		Write:          func(writes []Write) ([]bool, time.Time, error) { return store.Write(ctx, writes) },
		Describe:       describeWrite,
		AboutOneRecord: aboutOneRecord,
		Blamed:         blamedWrite,
		ErrLocked:      ErrLocked,
		Distributed:    func() bool { return distributed != nil && distributed.Distributed() },
		Shard:          shard,
	})}}
}

// records returns the way to the kind's records. While its calls queue for their hooks'
// connections, a larger batch is worth a wait.
func (k *kind) records() *groupIO {
	if k.awaitingHook.Load() > 2*k.engine.hookConnections {
		return &groupIO{k.engine, sharedCommit{k.engine.records.shared.Group, group.Gathered}}
	}
	return k.engine.records
}

func describeWrite(w Write) group.Description {
	d := group.Description{Insert: w.Old == nil, Statements: w.Statements != nil}
	if w.New != nil {
		d.Size = len(w.New.Request) + len(w.New.Result) + len(w.New.Metadata)
	}
	if d.Statements {
		d.Size += w.Statements.Size()
	}
	return d
}

func (g *groupIO) get(id operation.ID) (*operation.Record, time.Time, error) {
	return g.shared.Get(id, g.shared.pace)
}

func (g *groupIO) write(w Write) (bool, time.Time, error) {
	made, now, err := g.shared.write(w)
	if _, left := blamedWrite(err); left {
		return g.engine.writeAlone(w)
	}
	return made, now, err
}

func (g *groupIO) list(filter Filter) ([]*operation.Record, time.Time, error) {
	return g.engine.store.List(context.Background(), filter)
}

// load reads a record, which may be missing or expired.
func load(via recordIO, id operation.ID) (snapshot, error) {
	asked := time.Now()
	record, clock, err := via.get(id)
	return newSnapshot(record, clock, asked), err
}

// find reads a record that has to exist.
func find(via recordIO, id operation.ID) (snapshot, error) {
	s, err := load(via, id)
	if err == nil && (s.Record == nil || s.Expired(s.now())) {
		return snapshot{}, operation.ErrNotFound
	}
	return s, err
}

// timedWrite makes a write, and returns its new record whether that was stored or not.
func timedWrite(via writer, w Write) (s snapshot, made bool, err error) {
	asked := time.Now()
	made, clock, err := via.write(w)
	return newSnapshot(w.New, clock, asked), made, err
}

// replace writes next over old. If another writer came first, it returns what is
// stored now.
func replace(via recordIO, old, next *operation.Record) (s snapshot, made bool, err error) {
	switch s, made, err = timedWrite(via, Write{Old: old, New: next}); {
	case err != nil:
		return snapshot{}, false, err
	case !made:
		s, err = load(via, old.ID)
	}
	return s, made, err
}

// maxRounds bounds how often one caller starts over because others got in first.
const maxRounds = 16

// insert stores a new record, or returns the unexpired one that has its ID.
func insert(via recordIO, w Write) (s snapshot, made bool, err error) {
	record := w.New
	for range maxRounds {
		if s, made, err = timedWrite(via, w); err != nil {
			return snapshot{}, false, err
		}
		if made {
			moveTo(record, s.clock)
			return s, true, nil
		}
		switch s, err = load(via, record.ID); {
		case err != nil:
		case s.Record == nil && record.HoldsSubject:
			err = subjectTaken(via, record)
		case s.Record == nil: // It was purged just now.
		case s.Expired(s.now()):
			_, _, err = via.write(Write{Old: s.Record})
		default:
			return s, false, nil
		}
		if err != nil {
			return snapshot{}, false, err
		}
	}
	return snapshot{}, false, operation.ErrInProgress
}

// moveTo makes a record that was just inserted what the store has, with its times
// moved from the origin to the store's clock.
func moveTo(r *operation.Record, clock time.Time) {
	for _, t := range []*time.Time{&r.CreatedAt, &r.Deadline, &r.SettledAt, &r.ReversedAt, &r.ExpiresAt, &r.CheckAt, &r.DispatchAt, &r.HookAt} {
		if !t.IsZero() {
			*t = clock.Add(t.Sub(operation.Origin()))
		}
	}
}

// subjectTaken returns an error that names another holder of record's subject,
// if there is one.
func subjectTaken(via recordIO, record *operation.Record) error {
	holders, _, err := via.list(Filter{Scope: record.Key.Scope, Subject: record.Subject, HoldsSubject: true})
	if err == nil && len(holders) > 0 && holders[0].ID != record.ID {
		return fmt.Errorf("%w by operation %s", operation.ErrSubjectTaken, holders[0].ID)
	}
	return err
}

// shortRetry is how long a write is retried when giving up loses nothing.
const shortRetry = time.Second

var (
	errExpired     = errors.New("the record expired meanwhile")
	errOverwritten = errors.New("the change may have been stored, and the operation has changed since; look at it again")
	errContended   = errors.New("other writers kept changing the record")
)

// aboutOneRecord reports whether a write failed for a reason that the writes of
// other records do not share.
func aboutOneRecord(err error) bool {
	return errors.Is(err, ErrLocked) || errors.Is(err, ErrBadRow) || errors.Is(err, errExpired) || errors.Is(err, errContended) ||
		errors.Is(err, operation.ErrUnreadable) || errors.Is(err, operation.ErrSubjectTaken)
}

// update applies events to a record and writes it. Whenever another writer came
// first it applies them again, and it retries a failing store until the
// timeout. With an error, it returns the latest record that it saw. If the events may
// have been stored all the same, the error matches [operation.ErrUnresolved].
func (k *kind) update(s snapshot, timeout time.Duration, events ...rules.Event) (snapshot, error) {
	return k.write(change{from: s, events: events, timeout: timeout})
}

// change is the arguments of an update.
type change struct {
	from    snapshot
	events  []rules.Event
	timeout time.Duration
	// next, if it is set, is what the events make of from. The first try writes it.
	next *operation.Record
	// unclear, if it is set, is an earlier write of the events that may have been made.
	unclear *operation.Record
}

func (k *kind) write(c change) (snapshot, error) {
	var (
		s, events = c.from, c.events
		retry     = newRetry(c.timeout)
		// unclear holds the writes over s that failed, and may have been made.
		unclear []*operation.Record
		// maybeStored says that an earlier one may have been, under a later writer's.
		maybeStored bool
	)
	if c.unclear != nil {
		unclear = append(unclear, c.unclear)
	}
	fail := func(err error) (snapshot, error) {
		if maybeStored || unclear != nil {
			err = unresolved(err)
		}
		return s, err
	}
	for lost := 0; ; c.next = nil {
		next, err := c.next, error(nil)
		if next == nil {
			next, err = rules.Apply(s.Record, s.now(), k.policy(), events...)
		}
		if maybeStored && errors.Is(err, operation.ErrRefused) {
			err = errOverwritten // The events' own effect may be what refuses them.
		}
		if err != nil {
			return fail(err)
		}
		stored, made, err := replace(k.records(), s.Record, next)
		if errors.Is(err, operation.ErrSubjectTaken) {
			next = rules.SubjectLost(next, s.now())
			stored, made, err = replace(k.engine.records, s.Record, next)
		}
		switch {
		case made:
			k.reportChange(s.Record, stored.Record)
			return stored, nil
		case err != nil:
			if !errors.Is(err, ErrNotWritten) {
				unclear = append(unclear, next)
			}
			if !retry.wait() {
				return fail(err)
			}
		case stored.Record == nil || !stored.CreatedAt.Equal(s.CreatedAt):
			return fail(errExpired)
		case slices.ContainsFunc(unclear, stored.isWrite):
			// It was made, but may be missing from a standby. Another write gets an acknowledgement.
			k.reportChange(s.Record, stored.Record)
			s, events, unclear, maybeStored = stored, nil, nil, true
		default:
			maybeStored = maybeStored || unclear != nil && stored.Version > next.Version
			s, unclear = stored, nil
			if lost++; lost > maxRounds && !retry.wait() {
				return fail(errContended)
			}
		}
	}
}

// isWrite reports whether the stored record is what a write of r would have left.
func (s snapshot) isWrite(r *operation.Record) bool {
	// Only the stored form of the notes comes back the same.
	stored, _ := notes.Encode(&s.Notes)
	written, _ := notes.Encode(&r.Notes)
	return s.Version == r.Version && s.Owner == r.Owner && s.Status == r.Status && s.Review == r.Review && s.Deadline.Equal(r.Deadline) &&
		s.ProviderID == r.ProviderID && bytes.Equal(s.Result, r.Result) && bytes.Equal(stored, written)
}

func (e *Engine) logFlag(old, next *operation.Record) {
	if next.Review != "" && next.Review != old.Review {
		e.log.Warn("operation flagged for review", "id", next.ID, "kind", next.Kind,
			"review", next.Review, "reason", next.Notes.ReviewReason)
	}
}

// retry paces attempts at something for a bounded time.
type retry struct {
	timeout time.Duration
	until   time.Time
	pause   pause
}

func newRetry(timeout time.Duration) retry { return retry{timeout: timeout} }

// wait sleeps before another try, or reports that the time is up. The time
// counts from the first failure.
func (r *retry) wait() bool {
	if r.until.IsZero() {
		r.until = time.Now().Add(r.timeout)
	}
	left := time.Until(r.until)
	time.Sleep(min(r.pause.next(), left))
	return left > 0
}

// pause is a sleep that grows by half each time, from 5 ms to 1 s.
type pause time.Duration

func (p *pause) next() time.Duration {
	d := min(max(time.Duration(*p)*3/2, 5*time.Millisecond), time.Second)
	*p = pause(d)
	return d - rand.N(d/4) //nolint:gosec // Jitter needs no secrecy.
}

// waitOnLock is group commit, for a key that someone's open transaction may hold.
type waitOnLock struct{ *groupIO }

// write gives that transaction a moment to end. After that, the key counts as in
// progress.
func (p waitOnLock) write(w Write) (bool, time.Time, error) {
	for retry := newRetry(lockedTimeout); ; {
		made, now, err := p.groupIO.write(w)
		if !errors.Is(err, ErrLocked) {
			return made, now, err
		}
		// A hook locks its record, whose answer is final all the same.
		if s, err := find(p, w.ID()); err == nil && w.Old == nil && s.Status.Settled() {
			return false, s.clock, nil
		}
		if !retry.wait() {
			return false, now, operation.ErrInProgress
		}
	}
}
