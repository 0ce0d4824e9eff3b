package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sekali-go/sekali/engine/internal/codec"
	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// Settled is what a hook is told.
type Settled[Req, Res any] struct {
	// Record is the operation. In OnSettled, its Status is committed, declined or
	// cancelled, and in OnPending it is pending. In OnReview it can be any, and Review
	// says what is wrong.
	Record  *operation.Record
	Request Req
	// Value is the stored result, if there is one.
	Value Res
	// Metadata is what the option [Metadata] stored.
	Metadata map[string]string
	// Corrects is nil, except in OnSettled after an operator's correction. It is then
	// the settlement that the hook last ran for, whose effects are still to be undone.
	Corrects *operation.Settlement
}

// Hook is a function for [Kind.OnSettled] and a kind's other hooks. A
// store's package makes one that runs in a transaction and takes effect exactly once,
// such as postgres.Hook. [AtLeastOnce] makes one for effects outside the database.
//
// A hook that fails, panics or outlasts the kind's Timeout is run again, with
// backoff, until it works. The text of its error is stored and logged. The
// Timeout starts once the store has a connection for the hook.
type Hook[Req, Res any] interface {
	// Fits returns an error if the hook is made for another store.
	Fits(Store) error
	// Run calls the function, and marks the hook done in the same transaction. With
	// nil rows, markDone makes a commit of its own.
	Run(ctx context.Context, store Store, settled Settled[Req, Res], markDone func(Rows) error) error
}

// AtLeastOnce is a hook that runs outside any transaction. After a crash or in a
// race it runs again, so its effect has to be safe to repeat.
func AtLeastOnce[Req, Res any](run func(context.Context, Settled[Req, Res]) error) Hook[Req, Res] {
	return atLeastOnce[Req, Res](run)
}

type atLeastOnce[Req, Res any] func(context.Context, Settled[Req, Res]) error

func (h atLeastOnce[Req, Res]) Fits(Store) error {
	if h == nil {
		return errors.New("the hook's function is nil")
	}
	return nil
}

func (h atLeastOnce[Req, Res]) Run(ctx context.Context, _ Store, settled Settled[Req, Res], markDone func(Rows) error) error {
	if err := h(ctx, settled); err != nil {
		return err
	}
	return markDone(nil)
}

// batchHook is a [Hook] that only queues statements, so that they can share the
// verdict's group commit.
type batchHook[Req, Res any] interface {
	Statements(Settled[Req, Res]) (Statements, error)
}

// firstHook is a [Hook] that can share the verdict's transaction. RunFirst is Run,
// but calls markDone after the function.
type firstHook[Req, Res any] interface {
	RunFirst(ctx context.Context, store Store, settled Settled[Req, Res], markDone func(Rows) error) error
}

// hook is a Hook with its types erased. Not every one has runFirst or queue.
type hook struct {
	name            string
	which           operation.Hooks
	needsConnection bool
	run, runFirst   hookRun
	queue           func(shown) (Statements, error)
}

// shown is a record for a hook, with the values of those payloads that need no decoding.
type shown struct {
	*operation.Record
	request, result any
}

type hookRun func(ctx context.Context, r shown, markDone func(Rows) error) error

func addHook[Req, Res any](k *kind, name string, which operation.Hooks, typed Hook[Req, Res]) error {
	if typed == nil {
		return nil
	}
	store := k.engine.store.Store
	if err := typed.Fits(store); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	erase := func(run func(context.Context, Store, Settled[Req, Res], func(Rows) error) error) hookRun {
		return func(ctx context.Context, r shown, markDone func(Rows) error) error {
			if rules.ObsoleteHooks(r.Record)&which != 0 {
				return markDone(nil)
			}
			settled, err := decodeSettled[Req, Res](r, which)
			// A request that no longer decodes is one of the things that OnReview reports.
			if err != nil && which != operation.HookReview {
				return err
			}
			return run(ctx, store, settled, markDone)
		}
	}
	_, outside := typed.(atLeastOnce[Req, Res])
	h := hook{name: name, which: which, needsConnection: !outside, run: erase(typed.Run)}
	if first, ok := typed.(firstHook[Req, Res]); ok {
		h.runFirst = erase(first.RunFirst)
	}
	if batch, ok := typed.(batchHook[Req, Res]); ok {
		h.queue = func(r shown) (Statements, error) {
			settled, err := decodeSettled[Req, Res](r, which)
			if err != nil {
				return nil, err
			}
			return batch.Statements(settled)
		}
	}
	k.hooks = append(k.hooks, h)
	return nil
}

func decodeSettled[Req, Res any](r shown, which operation.Hooks) (Settled[Req, Res], error) {
	request, requestFits := decodeOnce[Req](r.request, r.Request)
	settled, valueFits := Settled[Req, Res]{Record: r.Record, Request: request, Metadata: metadataOf(r.Record)}, true
	if which == operation.HookSettled {
		settled.Corrects = r.Notes.Corrected
	}
	if len(r.Result) > 0 {
		settled.Value, valueFits = decodeOnce[Res](r.result, r.Result)
	}
	if !requestFits || !valueFits {
		return settled, errors.New("the stored request or result no longer decodes")
	}
	return settled, nil
}

// decodeOnce decodes a payload, unless its value is at hand.
func decodeOnce[T any](value any, payload []byte) (T, bool) {
	if typed, ok := value.(T); ok {
		return typed, true
	}
	return codec.Decode[T](payload, false)
}

// hookConnections returns how many hooks can have a transaction at once.
func hookConnections(store Store) int64 {
	if s, ok := store.(interface{ HookConnections() int }); ok {
		return int64(s.HookConnections())
	}
	return minHookRuns
}

// takeHookSlot reports whether it got a connection for a hook before ctx ended.
func (k *kind) takeHookSlot(ctx context.Context) bool {
	k.awaitingHook.Add(1)
	defer k.awaitingHook.Add(-1)
	return k.engine.hookSlots.TryAcquire(1) || k.engine.hookSlots.Acquire(ctx, 1) == nil
}

// hookWait returns how long a caller waits for a connection for its hook.
func (k *kind) hookWait() time.Duration { return min(k.settings.Timeout/10, 3*time.Second) }

// runDueHooks runs a record's hooks, unless they are backing off or leased. One that
// gets no connection soon is left to a reconciler.
func (k *kind) runDueHooks(ctx context.Context, s snapshot) snapshot {
	if s.Record != nil && !s.HookAt.IsZero() && !s.now().Before(s.HookAt) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), k.hookWait())
		defer cancel()
		s, _, _ = k.runHooks(ctx, s, notifications) // A failure is logged, and stays owed.
	}
	return s
}

// runHooks runs the hooks that a record owes and this process has, except those
// in skip, and counts them. The record's hooks were due, and may have been leased since.
// ctx ends only the wait for a connection.
func (k *kind) runHooks(ctx context.Context, s snapshot, skip operation.Hooks) (_ snapshot, ran int, err error) {
	for _, h := range k.hooks {
		for round := 0; rules.RunnableHooks(s.Record)&h.which&^skip != 0; round++ {
			var failure error
			if s, failure = k.runHook(ctx, s, h); failure == nil {
				ran++
				break
			}
			if errors.Is(failure, errNoHookConnection) {
				break
			}
			if errors.Is(failure, errHookRaced) {
				if current, err := find(k.engine.records, s.ID); err == nil && current.Version != s.Version && round < maxRounds {
					s = current
					continue
				}
				break // Another process is running it.
			}
			s, err = k.hookFailed(s, h, failure), failure
			break
		}
	}
	// A lease on nothing but hooks that this process lacks would keep them from one that has them.
	if s.Notes.HooksOwed != 0 && !k.canRunHook(s.Record) && s.HookAt.After(s.now()) {
		due := *s.Record
		due.HookAt = s.now()
		k.engine.moveLease(s.Record, &due)
		s.Record = &due
	}
	return s, ran, err
}

// hookFailed logs a failure, and puts the hook off.
func (k *kind) hookFailed(s snapshot, h hook, failure error) snapshot {
	k.engine.log.Error("hook failed and will be retried", "id", s.ID, "kind", k.name, "hook", h.name, "error", reason(failure))
	s, _ = k.update(s, shortRetry, failureOf(h.which, failure)) // Unwritten, it only comes sooner.
	return s
}

// canRunHook reports whether a record owes a hook that this process has.
func (k *kind) canRunHook(r *operation.Record) bool {
	return slices.ContainsFunc(k.hooks, func(h hook) bool { return rules.RunnableHooks(r)&h.which != 0 })
}

// hasHooksDue reports whether a hook that this process has is due for a record
// stored under name. It only reads, so hooks that only others have cost no leases.
//
// No store can select by hook. Behind a long backlog of others' hooks, it therefore
// reads only the first few records, and all of them seldom.
func (k *kind) hasHooksDue(ctx context.Context, name string) (bool, error) {
	if len(k.hooks) == 0 {
		return false, nil
	}
	filter, began, read := Filter{Kind: name, Due: WorkHook}, time.Now(), 0
	if next, ok := k.engine.hookSearches.Load(name); ok && began.Before(as[time.Time](next)) {
		filter.Limit = minLease
	}
	for s, err := range k.engine.list(ctx, filter) {
		if read++; err != nil || k.canRunHook(s.Record) {
			return err == nil, err
		}
	}
	if read >= listPage {
		// This keeps such searches to a hundredth of one connection's time.
		k.engine.hookSearches.Store(name, time.Now().Add(max(30*time.Second, 100*time.Since(began))))
	}
	return false, nil
}

var (
	errHookRaced        = errors.New("the record changed, or another process is running its hook")
	errNoHookConnection = errors.New("no connection was free for the hook")
)

// runHook runs one hook for exactly the version of the record that s holds.
func (k *kind) runHook(ctx context.Context, s snapshot, h hook) (snapshot, error) {
	if err := s.Unreadable(); err != nil && h.which != operation.HookReview {
		return s, err
	}
	if h.needsConnection {
		if !k.takeHookSlot(ctx) {
			return s, errNoHookConnection
		}
		defer k.engine.hookSlots.Release(1)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), k.settings.Timeout)
	defer cancel()
	var after snapshot
	err := k.safely(h.name, func() error {
		return h.run(ctx, shown{Record: s.Record}, func(rows Rows) (err error) {
			var via recordIO = k.engine.records
			if rows != nil {
				via = k.engine.txIO(ctx, rows)
			}
			after, err = k.markDone(via, s, s.Record, h, Write{})
			return err
		})
	})
	if err != nil {
		return s, err
	}
	return after, nil
}

// markDone writes owing over from, with h marked as done. w gives the rest of the
// write. It returns the new record even if that may not have been stored.
func (k *kind) markDone(via writer, from snapshot, owing *operation.Record, h hook, w Write) (_ snapshot, err error) {
	w.Old = from.Record
	if w.New, err = rules.Apply(owing, from.now(), k.policy(), rules.HookRan{Hook: h.which}); err != nil {
		return snapshot{}, err
	}
	after, made, err := timedWrite(via, w)
	if errors.Is(err, ErrLocked) || err == nil && !made {
		err = errHookRaced
	}
	return after, err
}

func failureOf(which operation.Hooks, err error) rules.HookFailed {
	failed := rules.HookFailed{Hook: which, Reason: reason(err)}
	if partly, ok := errors.AsType[*NotifyError](err); ok {
		failed.Told, failed.RetryAfter = partly.Told, partly.RetryAfter
	}
	return failed
}

const notifications = operation.HookNotify | operation.HookNotifyReversed

// hooksFor returns the hooks that this process has for an operation of a scope.
func (k *kind) hooksFor(scope string) (hooks operation.Hooks) {
	for _, h := range k.hooks {
		if h.which&notifications == 0 || k.engine.config.Notifier.Wants(k.name, scope) {
			hooks |= h.which
		}
	}
	return hooks
}
