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

	"github.com/sekali-go/sekali/operation"
)

// Upkeep is the part of an engine that package reconciler drives. It has no way
// to make a call.
type Upkeep struct {
	engine *Engine
}

// Upkeep returns the engine's upkeep.
func (e *Engine) Upkeep() Upkeep { return Upkeep{e} }

// Kinds returns the names, aliases too, under which this process can check operations.
func (u Upkeep) Kinds() []string { return u.engine.providerKinds() }

// Closed returns a channel that is closed when the engine is.
func (u Upkeep) Closed() <-chan struct{} { return u.engine.closing.Done() }

// maxChecks bounds the checks of one kind that are between lease and write.
const maxChecks = laneCount * maxBatchRows

// Check checks every operation of a kind that is due now, as many at once as
// the kind allows. It reports each, from several goroutines, as it was before and
// after. It stops at the first failure of the store, but not for one record that
// cannot be written: that is logged, and falls due again.
func (u Upkeep) Check(ctx context.Context, kindName string, report func(before, after *operation.Record)) error {
	return u.each(ctx, kindName, func(ctx context.Context, k *kind, group *errgroup.Group) error {
		group.SetLimit(maxChecks)
		lease := Lease{Work: WorkCheck, Kind: kindName, For: 2 * k.lookupTimeout}
		return u.engine.drain(ctx, lease, func(s snapshot) error {
			if s.Unreadable() != nil {
				group.Go(func() error {
					after, err := u.engine.passUnreadable(s)
					report(s.Record, after)
					return err
				})
				return nil //nolint:nilerr // One record does not fail the pass.
			}
			// The turn is taken here, so that a backlog queues in the database and
			// not in front of the lookups that callers are waiting for.
			lookUp, leave := asker(k.askInTurn), func() {}
			if _, asks := k.lookupTarget(s, ifDue); asks {
				if err := k.lookups.wait(ctx); err != nil {
					return err
				}
				leave = sync.OnceFunc(k.lookups.leave)
				lookUp = func(ctx context.Context, from operation.Source, s snapshot, t operation.Target, req any) (operation.Finding, error) {
					defer leave()
					return k.ask(ctx, from, s, t, req)
				}
			}
			group.Go(func() error {
				after, _, err := k.checkWith(ctx, s, ifDue, lookUp)
				leave()
				if aboutOneRecord(err) {
					u.engine.log.Error("could not record a check; it will be made again", "id", s.ID, "kind", k.name, "error", err)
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
	maxHookRuns      = 8
	maxNotifications = 128
)

// RunHooks runs the hooks that a kind's operations owe, if this process has
// them. It reports, from several goroutines, how many ran for each operation
// and whether one failed.
func (u Upkeep) RunHooks(ctx context.Context, kindName string, report func(ran int, failed bool)) error {
	return u.each(ctx, kindName, func(ctx context.Context, k *kind, group *errgroup.Group) error {
		if due, err := k.hasHooksDue(ctx, kindName); !due {
			return err
		}
		group.SetLimit(maxNotifications)
		hookRuns := semaphore.NewWeighted(maxHookRuns)
		return u.engine.drain(ctx, Lease{Work: WorkHook, Kind: kindName, For: k.policy.Timeout}, func(s snapshot) error {
			var weight int64
			if s.Notes.HooksOwed != operation.HookNotify {
				weight = 1
			}
			if err := hookRuns.Acquire(ctx, weight); err != nil {
				return err
			}
			group.Go(func() error {
				defer hookRuns.Release(weight)
				_, ran, err := k.runHooks(ctx, s, 0)
				report(ran, err != nil)
				return nil
			})
			return nil
		})
	})
}

// each runs one pass over a kind, and waits for the work that it starts in group.
func (u Upkeep) each(ctx context.Context, kindName string, pass func(context.Context, *kind, *errgroup.Group) error) error {
	e := u.engine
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
	group, groupCtx := errgroup.WithContext(ctx)
	err = pass(groupCtx, k, group)
	if err = cmp.Or(group.Wait(), err); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// FlagOverdue flags the late work that no check here would reach: operations of
// kinds that this process lacks, and hooks that nobody runs. It also counts, for
// each kind that it lacks, the operations that are due for a check.
func (u Upkeep) FlagOverdue(ctx context.Context) (flagged int, lacking map[string]int, err error) {
	e := u.engine
	if err := e.enter(ctx); err != nil {
		return 0, nil, err
	}
	defer e.running.Done()
	if lacking, err = e.store.Count(ctx, Filter{Due: WorkCheck}); err != nil {
		return 0, nil, err
	}
	known := u.Kinds()
	maps.DeleteFunc(lacking, func(name string, _ int) bool { return slices.Contains(known, name) })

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
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(listPage)
	for s, err := range e.list(ctx, filter) {
		group.Go(func() error {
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
	err := group.Wait()
	return int(flagged.Load()), err
}

// flagIfOverdue returns the record that it flagged, or else the one that it was given.
func (e *Engine) flagIfOverdue(s snapshot) (*operation.Record, error) {
	policy := operation.Policy{ReviewAfter: e.config.ReviewAfter, ReviewPendingAfter: e.config.ReviewPendingAfter}
	next := operation.FlagOverdue(s.Record, s.now(), policy)
	if next == nil {
		return s.Record, nil
	}
	// A record that is locked or has changed is being worked on.
	made, _, err := e.lanes.write(Write{Old: s.Record, New: next})
	if made {
		e.logFlag(s.Record, next)
		return next, nil
	}
	if errors.Is(err, ErrLocked) {
		err = nil
	}
	return s.Record, err
}

// Purge deletes up to limit expired records, and says how many.
func (u Upkeep) Purge(ctx context.Context, limit int) (int, error) {
	if err := u.engine.enter(ctx); err != nil {
		return 0, err
	}
	defer u.engine.running.Done()
	return u.engine.store.Purge(ctx, limit)
}
