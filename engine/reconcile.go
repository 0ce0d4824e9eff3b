package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/sekali-go/sekali/engine/internal/group"
	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// Reconciliation is the part of an engine that package reconciler drives. It has no way
// to make a call.
type Reconciliation struct {
	engine *Engine
}

// Reconciliation returns what a reconciler may do with the engine.
func (e *Engine) Reconciliation() Reconciliation { return Reconciliation{e} }

// Kinds returns the names, aliases too, under which this process can check operations.
func (r Reconciliation) Kinds() []string { return r.engine.providerKinds() }

// Closed returns a channel that is closed when the engine is.
func (r Reconciliation) Closed() <-chan struct{} { return r.engine.closing.Done() }

// maxChecks bounds the checks of one kind that are between lease and write.
const maxChecks = group.MaxRows

// Check checks every operation of a kind that is due now, as many at once as
// the kind allows. It reports each, from several goroutines, as it was before and
// after. It stops at the first failure of the store, but not for one record that
// cannot be written: that is logged, and falls due again.
func (r Reconciliation) Check(ctx context.Context, kindName string, report func(before, after *operation.Record)) error {
	return r.each(ctx, kindName, func(ctx context.Context, k *kind, tasks *errgroup.Group) error {
		tasks.SetLimit(maxChecks)
		lease := Lease{Work: WorkCheck, Kind: kindName, For: 2 * k.lookupTimeout}
		return r.engine.drain(ctx, lease, func(s snapshot) error {
			if s.Unreadable() != nil {
				tasks.Go(func() error {
					after, err := r.engine.passUnreadable(s)
					report(s.Record, after)
					return err
				})
				return nil //nolint:nilerr // One record does not fail the pass.
			}
			// The slot is taken here, so that a backlog queues in the database and
			// not in front of the lookups that callers are waiting for.
			lookUp, release := asker(k.askWithinLimit), func() {}
			if _, step := k.checkStep(s, ifDue); step == lookUpTarget {
				if err := k.lookups.Wait(ctx); err != nil {
					return err
				}
				release = sync.OnceFunc(k.lookups.Release)
				lookUp = func(ctx context.Context, from operation.Source, s snapshot, t rules.Target, req any) (rules.Finding, error) {
					defer release()
					return k.ask(ctx, from, s, t, req)
				}
			}
			tasks.Go(func() error {
				after, _, err := k.checkWith(ctx, s, ifDue, lookUp)
				release()
				if aboutOneRecord(err) {
					r.engine.log.Error("could not record a check; it will be made again", "id", s.ID, "kind", k.name, "error", err)
				} else if err != nil && !errors.Is(err, errLookupsBusy) {
					return err
				}
				report(s.Record, k.runDueHooks(ctx, after).Record)
				return nil
			})
			return nil
		})
	})
}

// passUnreadable treats a leased record as it would one of a kind that it lacks. The
// lease runs out, and a process that has the key can take it.
func (e *Engine) passUnreadable(s snapshot) (*operation.Record, error) {
	e.log.Error("could not check an operation", "id", s.ID, "kind", s.Kind, "error", s.Unreadable())
	return e.flagIfOverdue(s)
}

// Bounds on one kind's hooks that a reconciler runs at once. Notifications wait
// for the network and hold no connection to the database.
const (
	minHookRuns      = 8 // Or as many as the store has connections for.
	maxNotifications = 128
)

// RunHooks runs the hooks that a kind's operations owe, if this process has
// them. It reports, from several goroutines, how many ran for each operation
// and whether one failed.
func (r Reconciliation) RunHooks(ctx context.Context, kindName string, report func(ran int, failed bool)) error {
	return r.each(ctx, kindName, func(ctx context.Context, k *kind, tasks *errgroup.Group) error {
		if due, err := k.hasHooksDue(ctx, kindName); !due {
			return err
		}
		tasks.SetLimit(maxNotifications + int(r.engine.hookConnections))
		hookRuns := semaphore.NewWeighted(max(minHookRuns, r.engine.hookConnections))
		return r.engine.drain(ctx, Lease{Work: WorkHook, Kind: kindName, For: k.settings.Timeout}, func(s snapshot) error {
			var weight int64
			if s.Notes.HooksOwed&^notifications != 0 {
				weight = 1
			}
			if err := hookRuns.Acquire(ctx, weight); err != nil {
				return err
			}
			tasks.Go(func() error {
				defer hookRuns.Release(weight)
				_, ran, err := k.runHooks(ctx, s, 0)
				report(ran, err != nil)
				return nil
			})
			return nil
		})
	})
}

// each runs one pass over a kind, and waits for the work that it starts as tasks.
func (r Reconciliation) each(ctx context.Context, kindName string, pass func(context.Context, *kind, *errgroup.Group) error) error {
	e := r.engine
	k, err := e.kindOf(kindName)
	if err != nil {
		return err
	}
	if err := e.enter(ctx); err != nil {
		return err
	}
	defer e.running.Done()
	ctx, stop := e.untilClosed(ctx)
	defer stop()
	e.reconciling.here.Store(1)
	tasks, tasksCtx := errgroup.WithContext(ctx)
	err = pass(tasksCtx, k, tasks)
	if err = cmp.Or(tasks.Wait(), err); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// FlagOverdue flags the late work that no check here would reach: operations of
// kinds that this process lacks, and hooks that nobody runs. It also counts, for
// each kind that it lacks, the operations that are due for a check.
func (r Reconciliation) FlagOverdue(ctx context.Context) (flagged int, lacking map[string]int, err error) {
	e := r.engine
	if err := e.enter(ctx); err != nil {
		return 0, nil, err
	}
	defer e.running.Done()
	if lacking, err = e.ChecksDue(ctx); err != nil {
		return 0, nil, err
	}
	known := r.Kinds()
	maps.DeleteFunc(lacking, func(name string, due int) bool { return due == 0 || slices.Contains(known, name) })

	age := min(e.config.ReviewAfter, e.config.ReviewPendingAfter)
	filters := []Filter{{Due: WorkHook, Unflagged: true, MinAge: age}}
	for name := range lacking {
		filters = append(filters, Filter{Due: WorkCheck, Kind: name, Unflagged: true, MinAge: age})
	}
	for _, filter := range filters {
		n, err := e.flagOverdue(ctx, filter)
		if flagged += n; err != nil {
			return flagged, lacking, err
		}
	}
	return flagged, lacking, nil
}

func (e *Engine) flagOverdue(ctx context.Context, filter Filter) (int, error) {
	var flagged atomic.Int64
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.SetLimit(listPage)
	for s, err := range e.list(ctx, filter) {
		tasks.Go(func() error {
			if err != nil {
				return err
			}
			after, err := e.flagIfOverdue(s)
			if after != s.Record {
				flagged.Add(1)
			}
			return err
		})
	}
	err := tasks.Wait()
	return int(flagged.Load()), err
}

// flagIfOverdue returns the record that it flagged, or else the one that it was given.
func (e *Engine) flagIfOverdue(s snapshot) (*operation.Record, error) {
	policy := &rules.Policy{ReviewAfter: e.config.ReviewAfter, ReviewPendingAfter: e.config.ReviewPendingAfter}
	next := rules.FlagOverdue(s.Record, s.now(), policy)
	if next == nil {
		return s.Record, nil
	}
	// A record that is locked or has changed is being worked on.
	made, _, err := e.records.write(Write{Old: s.Record, New: next})
	if made {
		e.logFlag(s.Record, next)
		return next, nil
	}
	if aboutOneRecord(err) {
		err = nil
	}
	return s.Record, err
}

// Purge deletes up to limit expired records, and says how many.
func (r Reconciliation) Purge(ctx context.Context, limit int) (int, error) {
	r.engine.logRecovery(r.engine.store.Recovery()) // Every pass comes here, so an idle process logs it too.
	if err := r.engine.enter(ctx); err != nil {
		return 0, err
	}
	defer r.engine.running.Done()
	return r.engine.store.Purge(ctx, limit)
}
