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

	"github.com/sekali-go/sekali/operation"
)

const (
	// dispatchPoll is how soon a dispatcher sees what another process, or a
	// transaction, has submitted.
	dispatchPoll = 250 * time.Millisecond
	// dispatchLease is how long other dispatchers leave a queued record alone.
	dispatchLease = 5 * time.Second
	// dispatchRoom is how many operations of a kind one dispatcher runs at once,
	// on top of the kind's Limit.InFlight.
	dispatchRoom = 256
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
	for _, name := range e.providerKinds() {
		d := e.newDispatcher(name)
		d.once = true
		if passErr := d.pass(ctx); !errors.Is(passErr, errBreakerOpen) {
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
	room       *semaphore.Weighted
	backlog    backlog
	running    sync.WaitGroup
	attempts   atomic.Int64
}

func (e *Engine) newDispatcher(name string) *dispatcher {
	k, _ := e.kindOf(name) // Kinds are never removed.
	room := dispatchRoom + min(int64(k.admission.limit.InFlight), math.MaxInt32)
	return &dispatcher{kind: k, storedName: name, room: semaphore.NewWeighted(room)}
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
			_ = sleep(ctx, time.Second)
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
	a := d.admission
	if a.shut() {
		return nil
	}
	return d.engine.drain(ctx, Lease{Work: WorkDispatch, Kind: d.storedName, For: dispatchLease}, func(s snapshot) error {
		// Where all scopes wait alike, waiting here keeps the backlog in the database.
		if !a.perScope() {
			return d.launchInTurn(ctx, s)
		}
		if !d.backlog.has(s.Key.Scope) {
			if permit, err := a.try(s.Key.Scope); err == nil {
				return d.launch(ctx, s, permit)
			}
		}
		return d.setAside(ctx, s)
	})
}

// setAside puts a record in its scope's line, where it holds up no other scope.
func (d *dispatcher) setAside(ctx context.Context, s snapshot) error {
	ahead, opened := d.backlog.add(s.Record)
	if opened {
		d.running.Go(func() { d.serve(ctx, s.Key.Scope) })
	}
	// Otherwise the whole of a long line would be leased again every few seconds.
	if wait := min(time.Duration(ahead)*leasePerPlace, maxLineLease); wait > dispatchLease {
		longer := *s.Record
		longer.DispatchAt = s.now().Add(wait)
		return d.inRoom(ctx, func() { d.engine.moveLease(s.Record, &longer) })
	}
	return nil
}

// serve launches a scope's line, as fast as the scope is admitted. If it gives up,
// the rest wait out their leases.
func (d *dispatcher) serve(ctx context.Context, scope string) {
	for {
		id, attempt, ok := d.backlog.next(scope)
		if !ok {
			return
		}
		s, err := load(d.engine.lanes, id)
		// After another's attempt, a record that is queued again is backing off.
		if err == nil && s.Record != nil && s.Status == operation.StatusQueued && s.Attempt == attempt {
			err = d.launchInTurn(ctx, s)
		}
		if err != nil || ctx.Err() != nil {
			d.backlog.drop(scope)
			return
		}
	}
}

// launchInTurn is launch, once the limit and the breaker admit the record. No
// attempt is used up meanwhile.
func (d *dispatcher) launchInTurn(ctx context.Context, s snapshot) error {
	for pause := pause(0); ; {
		permit, err := d.admission.wait(ctx, s.Key.Scope)
		if err == nil {
			return d.launch(ctx, s, permit)
		}
		if d.once {
			return err
		}
		if err := sleep(ctx, pause.next()); err != nil {
			return err
		}
	}
}

// launch begins an attempt, which ctx does not end.
func (d *dispatcher) launch(ctx context.Context, s snapshot, permit *permit) error {
	err := d.inRoom(ctx, func() { d.dispatch(context.WithoutCancel(ctx), s, permit) })
	if err != nil {
		permit.end(errNoCall)
	}
	return err
}

// inRoom waits for room, and then runs work in the background.
func (d *dispatcher) inRoom(ctx context.Context, work func()) error {
	if err := d.room.Acquire(ctx, 1); err != nil {
		return err
	}
	if d.engine.closing.Err() != nil { // ctx learns of it a moment later.
		d.room.Release(1)
		return ErrClosed
	}
	d.running.Go(func() {
		defer d.room.Release(1)
		work()
	})
	return nil
}

// moveLease writes a copy of a record that differs only in when its work is due.
// As with the lease itself, the version stays. If it fails, the lease runs out as
// it would have.
func (e *Engine) moveLease(leased, moved *operation.Record) {
	_, _, _ = e.lanes.write(Write{Old: leased, New: moved})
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
