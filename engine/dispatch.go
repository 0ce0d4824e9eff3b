package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"
	"golang.org/x/sync/semaphore"

	"github.com/sekali-go/sekali/operation"
)

const (
	// dispatchPoll is how soon a dispatcher sees what another process, or a
	// transaction, has submitted.
	dispatchPoll = 250 * time.Millisecond
	// dispatchLease is how long other dispatchers leave a queued record alone.
	dispatchLease = 5 * time.Second
	// defaultDispatches is how many operations of a kind one dispatcher runs at
	// once, unless the kind's limit allows more.
	defaultDispatches = 256
)

// Dispatch runs the submitted operations of the engine's kinds, until ctx ends
// or the engine closes. It then waits for the calls that it began. It logs a
// failing store and goes on. Any number can run at once.
func (e *Engine) Dispatch(ctx context.Context) {
	ctx, stop := e.untilClosed(ctx)
	defer stop()
	var dispatchers sync.WaitGroup
	defer dispatchers.Wait()
	// Kinds that are registered later are picked up too.
	for started := map[string]bool{}; ctx.Err() == nil; _ = sleep(ctx, dispatchPoll) {
		for _, name := range e.providerKinds() {
			if !started[name] {
				started[name] = true
				dispatchers.Go(func() { e.newDispatcher(name).run(ctx) })
			}
		}
	}
}

// DispatchOnce runs the submitted operations that are due now, waits for them,
// and says how many attempts it made.
func (e *Engine) DispatchOnce(ctx context.Context) (attempts int, err error) {
	ctx, stop := e.untilClosed(ctx)
	defer stop()
	for _, name := range e.providerKinds() {
		d := e.newDispatcher(name)
		if passErr := d.pass(ctx); !errors.Is(passErr, errBreakerOpen) {
			err = errors.Join(err, passErr)
		}
		d.running.Wait()
		attempts += int(d.attempts.Load())
	}
	return attempts, err
}

// dispatcher runs the queued records that are stored under one name.
type dispatcher struct {
	*kind
	storedName string
	room       *semaphore.Weighted
	running    sync.WaitGroup
	attempts   atomic.Int64
}

func (e *Engine) newDispatcher(name string) *dispatcher {
	k, _ := e.kindOf(name) // Kinds are never removed.
	return &dispatcher{kind: k, storedName: name, room: semaphore.NewWeighted(int64(max(defaultDispatches, k.admission.limit.InFlight)))}
}

func (d *dispatcher) run(ctx context.Context) {
	defer d.running.Wait()
	wake := d.submitted
	if d.storedName != d.name {
		wake = nil // Nothing new is submitted under an alias.
	}
	for ctx.Err() == nil {
		if err := d.pass(ctx); err != nil && ctx.Err() == nil && !errors.Is(err, errBreakerOpen) {
			d.engine.log.Error("dispatch failed and will be retried", "kind", d.name, "error", err)
			_ = sleep(ctx, time.Second)
		}
		select {
		case <-wake:
		case <-time.After(dispatchPoll):
		case <-ctx.Done():
		}
	}
}

// pass starts every record that is due. One that it leaves waits out its lease.
func (d *dispatcher) pass(ctx context.Context) error {
	e, a := d.engine, d.admission
	if !a.breakers.apart() && a.breakers.shared.State() == gobreaker.StateOpen {
		return errBreakerOpen
	}
	if err := e.enter(ctx); err != nil {
		return err
	}
	defer e.running.Done()
	return e.drain(ctx, Lease{Work: WorkDispatch, Kind: d.storedName, For: dispatchLease}, func(s snapshot) error {
		if err := d.room.Acquire(ctx, 1); err != nil {
			return err
		}
		admit, err := d.admit(ctx, s.Key.Scope)
		if admit == nil {
			d.room.Release(1)
			return err
		}
		e.running.Add(1) // The pass is counted, so Close has not seen zero yet.
		d.running.Go(func() {
			defer e.running.Done()
			defer d.room.Release(1)
			if permit, err := admit(); err == nil {
				d.dispatch(context.WithoutCancel(ctx), s, permit)
			}
		})
		return nil
	})
}

// admit returns the way to a record's permit, or nil to leave the record. A limit
// that all scopes share is waited for here, which slows the leasing. A scope's
// own is waited for later, and by few records, so that it holds up no other scope.
func (d *dispatcher) admit(ctx context.Context, scope string) (func() (*permit, error), error) {
	a := d.admission
	if !a.gates.apart() {
		granted, err := a.wait(ctx, scope)
		if errors.Is(err, errBreakerOpen) && a.breakers.apart() {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		return func() (*permit, error) { return granted, nil }, nil
	}
	if granted, err := a.try(scope); err == nil {
		return func() (*permit, error) { return granted, nil }, nil
	}
	g := a.gates.get(scope)
	if g.waiting.Add(1) > defaultDispatches/4 {
		g.waiting.Add(-1)
		return nil, nil
	}
	return func() (*permit, error) {
		defer g.waiting.Add(-1)
		ctx, cancel := context.WithTimeout(ctx, dispatchLease)
		defer cancel()
		return a.wait(ctx, scope)
	}, nil
}

func (d *dispatcher) dispatch(ctx context.Context, s snapshot, permit *permit) {
	defer permit.end(errNoCall)
	// Strictly, because a member that was dropped could change what is paid.
	request, ok := d.codec.request(s.Request, true)
	var (
		won bool
		err error
	)
	id := s.ID
	if ok {
		s, won, err = d.start(s, nil, operation.Start{Owner: newToken(), Request: s.Request, Background: true})
	} else {
		_, err = d.update(s, briefly, operation.Undecodable{})
	}
	if won {
		d.attempts.Add(1)
		d.attempt(ctx, s, request, permit)
	} else if err != nil {
		d.engine.log.Warn("could not start a submitted operation", "id", id, "kind", d.name, "error", err)
	}
}
