package engine

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// maxGatePause bounds how long one answer can hold back all of a provider's lookups.
const maxGatePause = time.Minute

// gate bounds a rate and a number in flight. Either may be unbounded.
type gate struct {
	rate        *rate.Limiter
	slots       chan struct{}
	pausedUntil atomic.Pointer[time.Time]
}

func newGate(perSecond float64, inFlight int) *gate {
	g := &gate{}
	if perSecond > 0 {
		// A tenth of a second's worth at once keeps every second near the rate.
		g.rate = rate.NewLimiter(rate.Limit(perSecond), int(min(math.Ceil(perSecond/10), math.MaxInt32)))
	}
	if inFlight > 0 {
		g.slots = make(chan struct{}, inFlight)
	}
	return g
}

// try enters if it can without waiting.
func (g *gate) try() bool {
	if g.slots != nil {
		select {
		case g.slots <- struct{}{}:
		default:
			return false
		}
	}
	if g.rate != nil && !g.rate.Allow() {
		g.leave()
		return false
	}
	return true
}

// wait enters, unless ctx ends first.
func (g *gate) wait(ctx context.Context) error {
	if g.slots != nil {
		select {
		case g.slots <- struct{}{}:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	err := g.waitForPace(ctx)
	if err != nil {
		g.leave()
	}
	return err
}

func (g *gate) waitForPace(ctx context.Context) error {
	for g.pauseLeft() > 0 {
		if err := sleep(ctx, g.pauseLeft()); err != nil {
			return err
		}
	}
	if g.rate == nil {
		return context.Cause(ctx)
	}
	turn := g.rate.Reserve()
	err := sleep(ctx, turn.Delay())
	if err != nil {
		turn.Cancel()
	}
	return err
}

func (g *gate) leave() {
	if g.slots != nil {
		<-g.slots
	}
}

// pause lets nobody in for a while.
func (g *gate) pause(d time.Duration) {
	if d = min(d, maxGatePause); d > 0 && d > g.pauseLeft() {
		g.pausedUntil.Store(new(time.Now().Add(d)))
	}
}

func (g *gate) pauseLeft() time.Duration {
	if until := g.pausedUntil.Load(); until != nil {
		return time.Until(*until)
	}
	return 0
}

// idle reports whether a new gate would behave the same.
func (g *gate) idle() bool {
	return len(g.slots) == 0 && (g.rate == nil || g.rate.Tokens() >= float64(g.rate.Burst()))
}
