package limit

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// maxPause bounds how long one answer can hold back all of a provider's lookups.
const maxPause = time.Minute

// Limiter bounds a rate and a number in flight. Either may be unbounded.
type Limiter struct {
	rate        *rate.Limiter
	slots       chan struct{}
	pausedUntil atomic.Pointer[time.Time]
}

// NewLimiter returns a limiter. Zero is no bound.
func NewLimiter(perSecond float64, inFlight int) *Limiter {
	l := &Limiter{}
	if perSecond > 0 {
		// A tenth of a second's worth at once keeps every second near the rate.
		l.rate = rate.NewLimiter(rate.Limit(perSecond), int(min(math.Ceil(perSecond/10), math.MaxInt32)))
	}
	if inFlight > 0 {
		l.slots = make(chan struct{}, inFlight)
	}
	return l
}

// Try takes a slot if it can without waiting.
func (l *Limiter) Try() bool {
	if l.slots != nil {
		select {
		case l.slots <- struct{}{}:
		default:
			return false
		}
	}
	if l.rate != nil && !l.rate.Allow() {
		l.Release()
		return false
	}
	return true
}

// Wait takes a slot, unless ctx ends first.
func (l *Limiter) Wait(ctx context.Context) error {
	if l.slots != nil {
		select {
		case l.slots <- struct{}{}:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	err := l.waitForPace(ctx)
	if err != nil {
		l.Release()
	}
	return err
}

func (l *Limiter) waitForPace(ctx context.Context) error {
	for l.PauseLeft() > 0 {
		if err := Sleep(ctx, l.PauseLeft()); err != nil {
			return err
		}
	}
	if l.rate == nil {
		return context.Cause(ctx)
	}
	reservation := l.rate.Reserve()
	err := Sleep(ctx, reservation.Delay())
	if err != nil {
		reservation.Cancel()
	}
	return err
}

// Release gives back a slot.
func (l *Limiter) Release() {
	if l.slots != nil {
		<-l.slots
	}
}

// Pause holds back every Wait for a while.
func (l *Limiter) Pause(d time.Duration) {
	if d = min(d, maxPause); d > 0 && d > l.PauseLeft() {
		l.pausedUntil.Store(new(time.Now().Add(d)))
	}
}

// PauseLeft returns how much longer a pause lasts.
func (l *Limiter) PauseLeft() time.Duration {
	if until := l.pausedUntil.Load(); until != nil {
		return time.Until(*until)
	}
	return 0
}

// idle reports whether a new limiter would behave the same.
func (l *Limiter) idle() bool {
	return len(l.slots) == 0 && (l.rate == nil || l.rate.Tokens() >= float64(l.rate.Burst()))
}

// Sleep waits for d, unless ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
