package engine

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sekali-go/sekali/engine/internal/limit"
	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

const (
	// dispatchPoll is how soon a dispatcher sees what another process, or a
	// transaction, has submitted.
	dispatchPoll = 250 * time.Millisecond
	// dispatchLease is how long other dispatchers leave a queued record alone.
	dispatchLease = 5 * time.Second
	// dispatchCapacity is how many operations of a kind one dispatcher runs at once,
	// on top of the kind's Limit.InFlight.
	dispatchCapacity = 256

	// A record's lease grows with its place in the queue, up to maxQueueLease. That
	// is how long it can be late if its dispatcher stops.
	leasePerPlace = 10 * time.Millisecond
	maxQueueLease = 5 * time.Minute
)

// Dispatch runs the submitted operations of the engine's kinds, until ctx ends
// or the engine closes. It then waits for the calls that it began. It logs a
// failing store and goes on. Any number can run at once.
func (e *Engine) Dispatch(ctx context.Context) {
	if e.enter(ctx) != nil {
		return
	}
	defer e.running.Done()
	ctx, stop := e.untilClosed(ctx)
	defer stop()
	e.dispatching.here.Add(1)
	defer e.dispatching.here.Add(-1)
	var dispatchers sync.WaitGroup
	defer dispatchers.Wait()
	// Kinds that are registered later are picked up too.
	for started := map[string]bool{}; ctx.Err() == nil; _ = limit.Sleep(ctx, dispatchPoll) {
		for _, name := range e.providerKinds() {
			if !started[name] {
				started[name] = true
				dispatchers.Go(func() { e.newDispatcher(name).run(ctx) })
			}
		}
	}
}

// DispatchOnce runs the submitted operations that are due now, waits for them,
// and says how many attempts it made. It waits for a limit, but leaves what a
// breaker refuses.
func (e *Engine) DispatchOnce(ctx context.Context) (attempts int, err error) {
	if err := e.store.CanWrite(ctx); err != nil {
		return 0, err
	}
	if err := e.enter(ctx); err != nil {
		return 0, err
	}
	defer e.running.Done()
	ctx, stop := e.untilClosed(ctx)
	defer stop()
	e.dispatching.here.Add(1) // Whoever makes single passes has a schedule of their own.
	for _, name := range e.providerKinds() {
		d := e.newDispatcher(name)
		d.once = true
		if passErr := d.pass(ctx); !errors.Is(passErr, limit.ErrBreakerOpen) {
			err = errors.Join(err, passErr)
		}
		d.running.Wait()
		attempts += int(d.attempts.Load())
	}
	return attempts, cmp.Or(context.Cause(ctx), err)
}

// dispatcher runs the queued records that are stored under one name. Whoever
// starts it is counted by the engine, and waits for running.
type dispatcher struct {
	*kind
	storedName string
	once       bool // It does not wait for a breaker.
	capacity   *semaphore.Weighted
	queues     limit.ScopeQueues
	running    sync.WaitGroup
	attempts   atomic.Int64
}

func (e *Engine) newDispatcher(name string) *dispatcher {
	k, _ := e.kindOf(name) // Kinds are never removed.
	capacity := dispatchCapacity + min(int64(k.limits.InFlight()), math.MaxInt32)
	return &dispatcher{kind: k, storedName: name, capacity: semaphore.NewWeighted(capacity)}
}

func (d *dispatcher) run(ctx context.Context) {
	defer d.running.Wait()
	wake := d.submitted
	if d.storedName != d.name {
		wake = nil // Nothing new is submitted under an alias.
	}
	for ctx.Err() == nil {
		if err := d.pass(ctx); err != nil && ctx.Err() == nil && !errors.Is(err, ErrClosed) {
			d.engine.log.Error("dispatch failed and will be retried", "kind", d.name, "error", err)
			_ = limit.Sleep(ctx, time.Second)
		}
		select {
		case <-wake:
		case <-time.After(dispatchPoll):
		case <-ctx.Done():
		}
	}
}

// pass takes every record that is due. One that it leaves waits out its lease.
func (d *dispatcher) pass(ctx context.Context) error {
	if d.limits.BreakerOpen() {
		return nil
	}
	return d.engine.drain(ctx, Lease{Work: WorkDispatch, Kind: d.storedName, For: dispatchLease}, func(s snapshot) error {
		// Where all scopes wait alike, waiting here keeps the backlog in the database.
		if !d.limits.PerScope() {
			return d.launchWhenAllowed(ctx, s)
		}
		if !d.queues.Has(s.Key.Scope) {
			if permit, err := d.limits.Try(s.Key.Scope); err == nil {
				return d.launch(ctx, s, permit)
			}
		}
		return d.enqueue(ctx, s)
	})
}

// enqueue puts a record in its scope's queue, where it holds up no other scope.
func (d *dispatcher) enqueue(ctx context.Context, s snapshot) error {
	ahead, opened := d.queues.Add(s.Record)
	if opened {
		d.running.Go(func() { d.serve(ctx, s.Key.Scope) })
	}
	// Otherwise the whole of a long queue would be leased again every few seconds.
	if wait := min(time.Duration(ahead)*leasePerPlace, maxQueueLease); wait > dispatchLease {
		longer := *s.Record
		longer.DispatchAt = s.now().Add(wait)
		return d.background(ctx, func() { d.engine.moveLease(s.Record, &longer) })
	}
	return nil
}

// serve launches a scope's queue, as fast as the scope is admitted. If it gives up,
// the rest wait out their leases.
func (d *dispatcher) serve(ctx context.Context, scope string) {
	for {
		id, attempt, ok := d.queues.Next(scope)
		if !ok {
			return
		}
		s, err := load(d.engine.records, id)
		// After another's attempt, a record that is queued again is backing off.
		if err == nil && s.Record != nil && !s.DispatchAt.IsZero() && s.Attempt == attempt {
			err = d.launchWhenAllowed(ctx, s)
		}
		if err != nil || ctx.Err() != nil {
			d.queues.Drop(scope)
			return
		}
	}
}

// launchWhenAllowed is launch, once the limit and the breaker admit the record. No
// attempt is used up meanwhile.
func (d *dispatcher) launchWhenAllowed(ctx context.Context, s snapshot) error {
	for pause := pause(0); ; {
		permit, err := d.limits.Wait(ctx, s.Key.Scope)
		if err == nil {
			return d.launch(ctx, s, permit)
		}
		if d.once {
			return err
		}
		if err := limit.Sleep(ctx, pause.next()); err != nil {
			return err
		}
	}
}

// launch begins an attempt, which ctx does not end.
func (d *dispatcher) launch(ctx context.Context, s snapshot, permit *limit.Permit) error {
	err := d.background(ctx, func() { d.dispatch(context.WithoutCancel(ctx), s, permit) })
	if err != nil {
		permit.End(limit.ErrNoCall)
	}
	return err
}

// background waits for a free slot, and then runs work in the background.
func (d *dispatcher) background(ctx context.Context, work func()) error {
	if err := d.capacity.Acquire(ctx, 1); err != nil {
		return err
	}
	if d.engine.closing.Err() != nil { // ctx learns of it a moment later.
		d.capacity.Release(1)
		return ErrClosed
	}
	d.running.Go(func() {
		defer d.capacity.Release(1)
		work()
	})
	return nil
}

// moveLease writes a copy of a record that differs only in when its work is due.
// As with the lease itself, the version stays. If it fails, the lease runs out as
// it would have.
func (e *Engine) moveLease(leased, moved *operation.Record) {
	_, _, _ = e.records.write(Write{Old: leased, New: moved})
}

// dispatch sends what a leased record is due for, if the rules allow it now.
func (d *dispatcher) dispatch(ctx context.Context, s snapshot, permit *limit.Permit) {
	defer permit.End(limit.ErrNoCall)
	id := s.ID
	send := send{owner: newToken(), background: true, request: s.Request}
	s, won, err := d.startInBackground(ctx, s, &send, permit)
	if won {
		d.attempts.Add(1)
		d.engine.warnIfUnattended(d.attempt(ctx, s, &send, permit).snapshot)
	} else if err != nil && !errors.Is(err, limit.ErrBreakerOpen) {
		d.engine.log.Warn("could not start a submitted operation", "id", id, "kind", d.name, "error", err)
	}
}

func (d *dispatcher) startInBackground(ctx context.Context, s snapshot, send *send, permit *limit.Permit) (_ snapshot, won bool, err error) {
	// Strictly, because a member that was dropped could change what is paid.
	var ok bool
	if send.value, ok = d.codec.DecodeRequest(s.Request, true); !ok {
		s, err = d.update(s, shortRetry, rules.Undecodable{})
		return s, false, err
	}
	if err := d.probeByLookup(ctx, permit, s.Key, send.value); err != nil {
		return s, false, err
	}
	action := rules.NextInBackground(s.Record, s.now(), d.policy())
	if action.ChecksFirst() {
		if s, send.after, err = d.check(ctx, s, always); err != nil {
			return s, false, err
		}
		s = d.runDueHooks(ctx, s)
		action = rules.NextInBackground(s.Record, s.now(), d.policy())
	}
	if action.Sends() {
		send.repeat = action.Repeats()
		return d.start(s, nil, send)
	}
	if action == rules.ActionAdvance {
		s, err = d.update(s, shortRetry)
	}
	return s, false, err
}

// Bounds of one lease. Its size follows the pace at which records are taken, so
// that a slow provider leaves few waiting in this process.
const (
	minLease  = 8
	maxLease  = 512
	leasePace = 500 * time.Millisecond
)

// drain hands take each record for which the work is due now, those due longest
// first. take waits for capacity and then returns; the work itself runs elsewhere.
func (e *Engine) drain(ctx context.Context, lease Lease, take func(snapshot) error) error {
	for lease.Limit = minLease; ; {
		asked := time.Now()
		records, clock, err := e.store.Lease(ctx, lease)
		if err != nil {
			return err
		}
		if lease.DueBy.IsZero() {
			lease.DueBy = clock
		}
		s := newSnapshot(nil, clock, asked)
		for _, s.Record = range records {
			if err := take(s); err != nil {
				return err
			}
		}
		switch {
		case len(records) < lease.Limit:
			return nil
		case time.Since(s.answered) < leasePace:
			lease.Limit = min(lease.Limit*2, maxLease)
		default:
			lease.Limit = max(lease.Limit/2, minLease)
		}
	}
}
