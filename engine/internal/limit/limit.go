// Package limit decides when a call or a lookup may start: rates, numbers in flight
// and circuit breakers, for a whole kind or for each scope.
package limit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/sekali-go/sekali/operation"
)

// ErrBreakerOpen refuses a call to a provider that is failing.
var ErrBreakerOpen = fmt.Errorf("%w: its breaker is open", operation.ErrUnavailable)

var errOverLimit = fmt.Errorf("%w: its limit is reached", operation.ErrUnavailable)

// What a permit is ended with, besides nil for a healthy call.
var (
	ErrUnhealthy = errors.New("unhealthy call")
	ErrNoCall    = errors.New("no call was made")
	ErrTooFast   = errors.New("the provider asks for fewer calls")
)

type breaker = gobreaker.TwoStepCircuitBreaker[struct{}]

// Rate bounds calls, for all scopes together or for each apart. Zero is no bound.
type Rate struct {
	PerSecond float64
	InFlight  int
	PerScope  bool
}

// Breaker opens after Failures unhealthy calls in a row, for the Cooldown.
type Breaker struct {
	Failures int
	Cooldown time.Duration
	PerScope bool
}

// Limits is the limit and the breaker of one kind or of several, which a call passes
// before anything is stored.
type Limits struct {
	rate     Rate
	limiters *perScope[*Limiter]
	breakers *perScope[*breaker]
}

// New returns limits that tell changed of each new state of a breaker.
func New(rate Rate, b Breaker, changed func(state string)) *Limits {
	settings := gobreaker.Settings{
		Timeout:       b.Cooldown,
		ReadyToTrip:   func(c gobreaker.Counts) bool { return int(c.ConsecutiveFailures) >= b.Failures },
		IsExcluded:    func(err error) bool { return errors.Is(err, ErrNoCall) },
		OnStateChange: func(_ string, _, to gobreaker.State) { changed(to.String()) },
	}
	// Scopes with breakers of their own fail apart, so with no shared bound they are throttled apart.
	apart := rate.PerScope || b.PerScope && rate == Rate{}
	return &Limits{
		rate:     rate,
		limiters: newPerScope(apart, func() *Limiter { return NewLimiter(rate.PerSecond, rate.InFlight) }, (*Limiter).idle),
		breakers: newPerScope(b.PerScope,
			func() *breaker { return gobreaker.NewTwoStepCircuitBreaker[struct{}](settings) },
			func(b *breaker) bool { return b.State() != gobreaker.StateOpen }),
	}
}

// Limited reports whether there is a bound on the rate or on the calls in flight.
func (l *Limits) Limited() bool { return l.rate.PerSecond > 0 || l.rate.InFlight > 0 }

// InFlight returns the bound on the calls in flight, or zero if there is none.
func (l *Limits) InFlight() int { return l.rate.InFlight }

// BreakerOpen reports whether the breaker is open for every scope.
func (l *Limits) BreakerOpen() bool {
	return !l.breakers.apart() && l.breakers.shared.State() == gobreaker.StateOpen
}

// States counts breakers.
type States struct{ Closed, Open, HalfOpen int }

// Breakers counts the breakers in use by their state.
func (l *Limits) Breakers() (states States) {
	for _, b := range l.breakers.all() {
		switch b.State() {
		case gobreaker.StateClosed:
			states.Closed++
		case gobreaker.StateOpen:
			states.Open++
		case gobreaker.StateHalfOpen:
			states.HalfOpen++
		}
	}
	return states
}

// Permit allows one call.
type Permit struct {
	// Probes says that the breaker is half open, and that this call decides it.
	Probes bool

	limiter *Limiter
	began   time.Time
	report  func(error)
}

// End gives the permit back, with the call's health. Only the first End counts.
func (p *Permit) End(health error) {
	if p.limiter != nil {
		// The breaker learns first, so that it stops whoever gets the slot.
		p.report(p.limiter.learn(p.began, health))
		p.limiter.Release()
		p.limiter = nil
	}
}

// Take returns a permit once it is the taker's turn, or refuses when ctx ends or
// closed is. It does not wait for the breaker. A caller waits for maxWait at most,
// and is refused at once if nobody but its own kind and scope is using the limit up.
func (l *Limits) Take(ctx context.Context, closed <-chan struct{}, taker Taker) (*Permit, error) {
	// The breaker comes first, so that a failing scope uses none of a limit that it shares.
	b := l.breakers.get(taker.Scope)
	report, err := b.Allow()
	if err != nil {
		return nil, ErrBreakerOpen
	}
	limiter := l.limiters.get(taker.Scope)
	w, err := limiter.join(taker, !taker.Background)
	if w != nil {
		if !taker.Background {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, maxWait)
			defer cancel()
		}
		if !limiter.await(ctx.Done(), closed, w) {
			err = errOverLimit
		}
	}
	if err != nil {
		report(ErrNoCall)
		return nil, err
	}
	state := b.State()
	p := &Permit{Probes: state == gobreaker.StateHalfOpen, limiter: limiter, began: time.Now(), report: report}
	if state == gobreaker.StateOpen { // It opened during the wait.
		p.End(ErrNoCall)
		return nil, ErrBreakerOpen
	}
	return p, nil
}
