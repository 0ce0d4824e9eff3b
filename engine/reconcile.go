package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/sekali-go/sekali/engine/internal/group"
	"github.com/sekali-go/sekali/engine/internal/limit"
	"github.com/sekali-go/sekali/internal/fair"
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
	return r.each(ctx, kindName, func(ctx context.Context, k *kind) error {
		checks := semaphore.NewWeighted(maxChecks)
		admit := func(ctx context.Context, s snapshot) (func(context.Context) error, error) {
			if err := checks.Acquire(ctx, 1); err != nil {
				return nil, err
			}
			lookUp, release, err := k.reserveLookup(ctx, s)
			if err != nil {
				checks.Release(1)
				return nil, err
			}
			return func(ctx context.Context) error {
				defer checks.Release(1)
				if s.Unreadable() != nil {
					after, err := r.engine.passUnreadable(s)
					report(s.Record, after)
					return err
				}
				after, _, err := k.checkWith(ctx, s, ifDue, lookUp)
				release()
				if aboutOneRecord(err) {
					r.engine.log.Error("could not record a check; it will be made again", "id", s.ID, "kind", k.name, "error", err)
				} else if err != nil && !errors.Is(err, errLookupsBusy) {
					return err
				}
				report(s.Record, k.runDueHooks(ctx, after).Record)
				return nil
			}, nil
		}
		due := drain{kind: k, lease: Lease{Work: WorkCheck, Kind: kindName, For: 2 * k.lookupTimeout}, admit: admit}
		return due.run(ctx)
	})
}

// reserveLookup waits for a slot if a check would begin with a lookup. So a backlog
// queues in the database, and not in front of the lookups that callers are waiting for.
func (k *kind) reserveLookup(ctx context.Context, s snapshot) (_ asker, release func(), _ error) {
	readable := s.Unreadable() == nil
	if _, step := k.checkStep(s, ifDue); step != lookUpTarget || !readable {
		return k.askWithinLimit, func() {}, nil
	}
	if err := k.lookups.Wait(ctx, limit.Taker{Owner: k.owner(s.Key.Scope), Background: true}); err != nil {
		return nil, nil, err
	}
	release = sync.OnceFunc(k.lookups.Release)
	return func(ctx context.Context, from operation.Source, s snapshot, t rules.Target, req any) (rules.Finding, error) {
		defer release()
		return k.ask(ctx, from, s, t, req)
	}, release, nil
}

// passUnreadable treats a leased record as it would one of a kind that it lacks. The
// lease runs out, and a process that has the key can take it.
func (e *Engine) passUnreadable(s snapshot) (*operation.Record, error) {
	e.log.Error("could not check an operation", "id", s.ID, "kind", s.Kind, "error", s.Unreadable())
	return e.flagIfOverdue(s)
}

// Bounds on one kind's hooks that a reconciler runs at once. Notifications wait
// for the network and hold no connection to the database. One scope has a small share
// of them, so that it takes dozens of listeners that hang to hold up another.
const (
	minHookRuns       = 8 // Or as many as the store has connections for.
	maxNotifications  = 1024
	notificationShare = 1.0 / 8
)

// hookPoll is how often FollowHooks looks for hooks that have fallen due.
const hookPoll = time.Second

// RunHooks runs the hooks that a kind's operations owe, if this process has
// them. It reports, from several goroutines, how many ran for each operation
// and whether one failed.
func (r Reconciliation) RunHooks(ctx context.Context, kindName string, report func(ran int, failed bool)) error {
	return r.runHooks(ctx, kindName, 0, report)
}

// FollowHooks is RunHooks, and while any hook is running it also takes those that fall
// due. So one that hangs delays no other, but under steady load it may not return.
func (r Reconciliation) FollowHooks(ctx context.Context, kindName string, report func(ran int, failed bool)) error {
	return r.runHooks(ctx, kindName, hookPoll, report)
}

func (r Reconciliation) runHooks(ctx context.Context, kindName string, poll time.Duration, report func(ran int, failed bool)) error {
	return r.each(ctx, kindName, func(ctx context.Context, k *kind) error {
		if due, err := k.hasHooksDue(ctx, kindName); !due {
			return err
		}
		slots := fair.NewPool(maxNotifications, fair.Shares{Kind: 1, Scope: notificationShare})
		hookRuns := semaphore.NewWeighted(max(minHookRuns, r.engine.hookConnections))
		admit := func(ctx context.Context, s snapshot) (func(context.Context) error, error) {
			slot, err := slots.Acquire(ctx, k.owner(s.Key.Scope), 1)
			runsHook := s.Notes.HooksOwed&^notifications != 0
			if err == nil && runsHook {
				err = hookRuns.Acquire(ctx, 1)
			}
			if err != nil {
				slot.Release()
				return nil, err
			}
			return func(ctx context.Context) error {
				defer slot.Release()
				var (
					ran     int
					failure error
				)
				if runsHook {
					s, ran, failure = k.runHooks(ctx, s, notifications)
					hookRuns.Release(1)
				}
				_, notified, err := k.runHooks(ctx, s, ^notifications)
				report(ran+notified, failure != nil || err != nil)
				return nil
			}, nil
		}
		due := drain{kind: k, lease: Lease{Work: WorkHook, Kind: kindName, For: k.settings.Timeout}, admit: admit, poll: poll}
		return due.run(ctx)
	})
}

// each runs one pass over a kind.
func (r Reconciliation) each(ctx context.Context, kindName string, pass func(context.Context, *kind) error) error {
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
	if err = pass(ctx, k); err != nil {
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
		var memory fair.Grant
		if err == nil {
			memory, err = e.leasedBytes.Acquire(ctx, fair.Owner{}, payloadBytes(s.Record)-fair.SmallPayload)
		}
		tasks.Go(func() error {
			defer memory.Release()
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
