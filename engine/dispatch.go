package engine

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sekali-go/sekali/engine/internal/limit"
	"github.com/sekali-go/sekali/internal/fair"
	"github.com/sekali-go/sekali/internal/rules"
)

const (
	// dispatchPoll is how soon a dispatcher sees what another process, or a
	// transaction, has submitted.
	dispatchPoll = 250 * time.Millisecond
	// dispatchLease is how long other dispatchers leave a queued record alone.
	dispatchLease = 5 * time.Second
	// dispatchCapacity is how many operations of one kind and scope a dispatcher runs
	// at once, on top of the kind's Limit.InFlight. Other scopes have a third as many more.
	dispatchCapacity = 256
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
		attempts += int(d.attempts.Load())
	}
	return attempts, cmp.Or(context.Cause(ctx), err)
}

// dispatcher runs the queued records that are stored under one name. Whoever
// starts it is counted by the engine.
type dispatcher struct {
	*kind
	storedName string
	once       bool // It takes only what is due at its start, and does not wait for a breaker.
	wake       <-chan struct{}
	capacity   *fair.Pool
	attempts   atomic.Int64
}

func (e *Engine) newDispatcher(name string) *dispatcher {
	k, _ := e.kindOf(name) // Kinds are never removed.
	ofOneScope := dispatchCapacity + min(k.limits.InFlight(), 1<<24)
	capacity := fair.NewPool(int(float64(ofOneScope)/fair.Most), fair.Shares{Kind: 1, Scope: fair.Most})
	return &dispatcher{kind: k, storedName: name, capacity: capacity}
}

func (d *dispatcher) run(ctx context.Context) {
	if d.storedName == d.name { // Nothing new is submitted under an alias.
		d.wake = d.submitted
	}
	for ctx.Err() == nil {
		if err := d.pass(ctx); err != nil && ctx.Err() == nil && !errors.Is(err, ErrClosed) {
			d.engine.log.Error("dispatch failed and will be retried", "kind", d.name, "error", err)
			_ = limit.Sleep(ctx, time.Second)
		}
		select {
		case <-d.wake:
		case <-time.After(dispatchPoll):
		case <-ctx.Done():
		}
	}
}

// pass runs every record that is due, and waits for their calls.
func (d *dispatcher) pass(ctx context.Context) error {
	if d.limits.BreakerOpen() {
		return nil
	}
	due := drain{kind: d.kind, lease: Lease{Work: WorkDispatch, Kind: d.storedName, For: dispatchLease}, admit: d.admit, wake: d.wake}
	if !d.once {
		due.poll = dispatchPoll
	}
	return due.run(ctx)
}

// admit waits for the limit, the breaker and a free slot. No attempt is used up
// meanwhile. Once the work has begun, ctx no longer ends it.
func (d *dispatcher) admit(ctx context.Context, s snapshot) (func(context.Context) error, error) {
	permit, err := d.awaitPermit(ctx, s.Key.Scope)
	if permit == nil {
		return nil, err
	}
	slot, err := d.capacity.Acquire(ctx, d.owner(s.Key.Scope), 1)
	if err == nil && d.engine.closing.Err() != nil { // ctx learns of it a moment later.
		err = ErrClosed
	}
	if err != nil {
		slot.Release()
		permit.End(limit.ErrNoCall)
		return nil, err
	}
	return func(ctx context.Context) error {
		defer slot.Release()
		d.dispatch(context.WithoutCancel(ctx), s, permit)
		return nil
	}, nil
}

// awaitPermit returns neither a permit nor an error to leave one scope's record.
func (d *dispatcher) awaitPermit(ctx context.Context, scope string) (*limit.Permit, error) {
	for pause := pause(0); ; {
		permit, err := d.limits.Take(ctx, nil, limit.Taker{Owner: d.owner(scope), Background: true})
		switch {
		case err == nil:
			return permit, nil
		case d.once && d.limits.BreakerOpen():
			return nil, err
		case d.once:
			return nil, context.Cause(ctx)
		}
		if err := limit.Sleep(ctx, pause.next()); err != nil {
			return nil, err
		}
	}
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
