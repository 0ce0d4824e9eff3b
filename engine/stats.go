package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/sekali-go/sekali/operation"
)

// Stats is the unfinished work in the database.
type Stats struct {
	// Kinds has each kind that is registered, and each other that has such work.
	Kinds map[string]KindStats
	// Now is the database's clock.
	Now time.Time
}

// KindStats is the unfinished work of one kind. An operation has one status, and
// may also owe a hook and have one flag.
type KindStats struct {
	// Unknown includes calls that are in flight past their deadline.
	Unknown, Pending, Queued Backlog
	OwesHook                 Backlog
	Overdue, Conflict        Backlog
}

// Backlog is a number of operations, and the age of the oldest. A settled
// operation's age counts from its settlement, and any other's from its creation.
type Backlog struct {
	Count  int
	Oldest time.Duration
}

func (b *Backlog) add(t Tally, now time.Time) {
	b.Count, b.Oldest = b.Count+t.Count, max(b.Oldest, now.Sub(t.Since))
}

// Stats counts the unfinished work of every process that shares the database. Its
// cost grows with that work, and not with the operations that are finished.
func (e *Engine) Stats(ctx context.Context) (Stats, error) {
	stats := Stats{Kinds: map[string]KindStats{}}
	for _, name := range e.kindNames() {
		stats.Kinds[name] = KindStats{}
	}
	waiting := []operation.Status{operation.StatusQueued, operation.StatusInFlight, operation.StatusUnknown, operation.StatusPending}
	for _, part := range []struct {
		filter  Filter
		backlog func(*KindStats, Tally) *Backlog
	}{
		{Filter{Statuses: waiting}, (*KindStats).byStatus},
		{Filter{Flagged: true}, (*KindStats).byReview},
		{Filter{OwesHook: true}, func(k *KindStats, _ Tally) *Backlog { return &k.OwesHook }},
	} {
		tallies, now, err := e.store.Tally(ctx, part.filter, 0)
		if err != nil {
			return Stats{}, err
		}
		for _, t := range tallies {
			name := e.nameOf(t.Kind)
			kind := stats.Kinds[name]
			if backlog := part.backlog(&kind, t); backlog != nil {
				backlog.add(t, now)
				stats.Kinds[name] = kind
			}
		}
		stats.Now = now
	}
	return stats, nil
}

func (k *KindStats) byStatus(t Tally) *Backlog {
	return map[operation.Status]*Backlog{
		operation.StatusUnknown: &k.Unknown, operation.StatusPending: &k.Pending, operation.StatusQueued: &k.Queued,
	}[t.Status.Standing(t.PastDeadline)]
}

func (k *KindStats) byReview(t Tally) *Backlog {
	return map[operation.Review]*Backlog{operation.Overdue: &k.Overdue, operation.Conflict: &k.Conflict}[t.Review]
}

// kindNames returns the registered kinds, without their aliases.
func (e *Engine) kindNames() (names []string) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	for name, k := range e.kinds {
		if name == k.name {
			names = append(names, name)
		}
	}
	return names
}

// nameOf returns today's name for a stored kind, which may be an alias.
func (e *Engine) nameOf(stored string) string {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if k := e.kinds[stored]; k != nil {
		return k.name
	}
	return stored
}

// Period is how the operations that were created in one step of time stand now.
type Period struct {
	Start  time.Time
	Counts map[operation.Status]int
}

const (
	maxPeriods = 1000
	maxStep    = 31 * 24 * time.Hour
)

// Outcomes returns the latest periods, oldest first, for a chart. The last is the
// one under way. There are at most 1,000, and step is whole seconds, up to 31 days.
// It reads every unexpired operation that was created in them.
func (e *Engine) Outcomes(ctx context.Context, step time.Duration, periods int) ([]Period, error) {
	if step <= 0 || step > maxStep || step%time.Second != 0 || periods < 1 || periods > maxPeriods {
		return nil, fmt.Errorf("%w: outcomes come in 1 to %d periods of whole seconds, up to 31 days each", operation.ErrInvalid, maxPeriods)
	}
	tallies, now, err := e.store.Tally(ctx, Filter{MaxAge: step * time.Duration(periods)}, step)
	if err != nil {
		return nil, err
	}
	seconds := int64(step / time.Second)
	first := now.Unix()/seconds - int64(periods) + 1
	outcomes := make([]Period, periods)
	for i := range outcomes {
		outcomes[i] = Period{time.Unix((first+int64(i))*seconds, 0).UTC(), map[operation.Status]int{}}
	}
	for _, t := range tallies {
		if i := t.Step - first; i >= 0 && i < int64(periods) {
			outcomes[i].Counts[t.Status.Standing(t.PastDeadline)] += t.Count
		}
	}
	return outcomes, nil
}

// BreakerStates counts a kind's breakers in this process. It has one, or with
// [Breaker.PerScope] one for each scope in use.
type BreakerStates struct {
	// A half-open breaker has cooled down, and lets one call probe.
	Closed, Open, HalfOpen int
}

// Breakers returns the state of the breakers of each kind that has a provider.
func (e *Engine) Breakers() map[string]BreakerStates {
	all := map[string]BreakerStates{}
	for _, name := range e.providerKinds() {
		k, _ := e.kindOf(name) // Kinds are never removed.
		if name != k.name {
			continue
		}
		all[name] = BreakerStates(k.limits.Breakers())
	}
	return all
}

// ChecksDue counts, for each registered kind and each other that has any, the
// operations that wait for a reconciler now. If a count never falls, no reconciler
// is taking that kind's work.
func (e *Engine) ChecksDue(ctx context.Context) (map[string]int, error) {
	tallies, _, err := e.store.Tally(ctx, Filter{Due: WorkCheck}, 0)
	if err != nil {
		return nil, err
	}
	due := map[string]int{}
	for _, name := range e.kindNames() {
		due[name] = 0
	}
	for _, t := range tallies {
		due[e.nameOf(t.Kind)] += t.Count
	}
	return due, nil
}
