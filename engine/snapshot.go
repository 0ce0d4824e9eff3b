package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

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

// localDeadline returns a local time at which the database's clock has certainly
// not passed the record's deadline.
func (s snapshot) localDeadline() time.Time { return s.asked.Add(s.Deadline.Sub(s.clock)) }

// path is a way to single records: the lanes, or a caller's transaction.
type path interface {
	get(operation.ID) (*operation.Record, time.Time, error)
	write(Write) (made bool, now time.Time, err error)
	list(Filter) ([]*operation.Record, time.Time, error)
}

// load reads a record, which may be missing or expired.
func load(via path, id operation.ID) (snapshot, error) {
	asked := time.Now()
	record, clock, err := via.get(id)
	return newSnapshot(record, clock, asked), err
}

// find reads a record that has to exist.
func find(via path, id operation.ID) (snapshot, error) {
	s, err := load(via, id)
	if err == nil && (s.Record == nil || s.Expired(s.now())) {
		return snapshot{}, operation.ErrNotFound
	}
	return s, err
}

// replace writes next over old. If another writer came first, it returns what is
// stored now.
func replace(via path, old, next *operation.Record) (s snapshot, made bool, err error) {
	asked := time.Now()
	made, clock, err := via.write(Write{Old: old, New: next})
	if err != nil {
		return s, false, err
	}
	if made {
		return newSnapshot(next, clock, asked), true, nil
	}
	s, err = load(via, old.ID)
	return s, false, err
}

// maxRounds bounds how often one caller starts over because others got in first.
const maxRounds = 16

// insert stores a new record, or returns the unexpired one that has its ID.
func insert(via path, record *operation.Record) (s snapshot, made bool, err error) {
	for range maxRounds {
		asked := time.Now()
		made, clock, err := via.write(Write{New: record})
		if err != nil {
			return snapshot{}, false, err
		}
		if made {
			moveTo(record, clock)
			return newSnapshot(record, clock, asked), true, nil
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
	for _, t := range []*time.Time{&r.CreatedAt, &r.Deadline, &r.SettledAt, &r.ExpiresAt, &r.CheckAt, &r.DispatchAt, &r.HookAt} {
		if !t.IsZero() {
			*t = clock.Add(t.Sub(operation.Origin()))
		}
	}
}

// subjectTaken returns an error that names another holder of record's subject,
// if there is one.
func subjectTaken(via path, record *operation.Record) error {
	holders, _, err := via.list(Filter{Scope: record.Key.Scope, Subject: record.Subject, HoldsSubject: true})
	if err == nil && len(holders) > 0 && holders[0].ID != record.ID {
		return fmt.Errorf("%w by operation %s", operation.ErrSubjectTaken, holders[0].ID)
	}
	return err
}

// briefly is how long a write is retried when giving up loses nothing.
const briefly = time.Second

var (
	errExpired   = errors.New("the record expired meanwhile")
	errContended = errors.New("other writers kept changing the record")
)

// aboutOneRecord reports whether a write failed for a reason that the writes of
// other records do not share.
func aboutOneRecord(err error) bool {
	return errors.Is(err, ErrLocked) || errors.Is(err, ErrBadRow) || errors.Is(err, errExpired) || errors.Is(err, errContended) ||
		errors.Is(err, operation.ErrUnreadable)
}

// update applies events to a record and writes it. Whenever another writer came
// first it applies them again, and it retries a failing store for as long as
// patience. With an error, it returns the latest record that it saw.
func (k *kind) update(s snapshot, patience time.Duration, events ...operation.Event) (snapshot, error) {
	retry := newRetry(patience)
	for lost := 0; ; {
		next, err := operation.Apply(s.Record, s.now(), k.policy, events...)
		if err != nil {
			return s, err
		}
		stored, made, err := replace(k.engine.lanes, s.Record, next)
		if errors.Is(err, operation.ErrSubjectTaken) {
			stored, made, err = replace(k.engine.lanes, s.Record, operation.SubjectLost(next, s.now()))
		}
		switch {
		case made:
			k.engine.logFlag(s.Record, stored.Record)
			return stored, nil
		case err != nil:
			if !retry.wait() {
				return s, err
			}
		case stored.Record == nil || !stored.CreatedAt.Equal(s.CreatedAt):
			return s, errExpired
		default:
			s = stored
			if lost++; lost > maxRounds && !retry.wait() {
				return s, errContended
			}
		}
	}
}

func (e *Engine) logFlag(old, next *operation.Record) {
	if next.Review != "" && next.Review != old.Review {
		e.log.Warn("operation flagged for review", "id", next.ID, "kind", next.Kind,
			"review", next.Review, "reason", next.Notes.ReviewReason)
	}
}

// retry paces attempts at something for a bounded time.
type retry struct {
	patience time.Duration
	until    time.Time
	pause    pause
}

func newRetry(patience time.Duration) retry { return retry{patience: patience} }

// wait sleeps before another try, or reports that the time is up. The time
// counts from the first failure.
func (r *retry) wait() bool {
	if r.until.IsZero() {
		r.until = time.Now().Add(r.patience)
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

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
