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

// What a breaker is told, besides nil for a healthy call.
var (
	ErrUnhealthy = errors.New("unhealthy call")
	ErrNoCall    = errors.New("no call was made")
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

// Limits is a kind's limit and breaker, which a call passes before anything is stored.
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
	return &Limits{
		rate:     rate,
		limiters: newPerScope(rate.PerScope, func() *Limiter { return NewLimiter(rate.PerSecond, rate.InFlight) }, (*Limiter).idle),
		breakers: newPerScope(b.PerScope,
			func() *breaker { return gobreaker.NewTwoStepCircuitBreaker[struct{}](settings) },
			func(b *breaker) bool { return b.State() != gobreaker.StateOpen }),
	}
}

// Limited reports whether there is a bound on the rate or on the calls in flight.
func (l *Limits) Limited() bool { return l.rate.PerSecond > 0 || l.rate.InFlight > 0 }

// InFlight returns the bound on the calls in flight, or zero if there is none.
func (l *Limits) InFlight() int { return l.rate.InFlight }

// PerScope reports whether one scope can be refused while another is allowed.
func (l *Limits) PerScope() bool { return l.limiters.apart() || l.breakers.apart() }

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
	report  func(error)
}

// End gives the permit back, with the call's health. Only the first End counts.
func (p *Permit) End(health error) {
	if p.limiter != nil {
		p.report(health)
		p.limiter.Release()
		p.limiter = nil
	}
}

// Try returns a permit, or refuses at once.
func (l *Limits) Try(scope string) (*Permit, error) {
	return l.permit(scope, func(limiter *Limiter) error {
		if !limiter.Try() {
			return errOverLimit
		}
		return nil
	})
}

// Wait returns a permit once the limit allows it. It does not wait for the breaker.
func (l *Limits) Wait(ctx context.Context, scope string) (*Permit, error) {
	p, err := l.permit(scope, func(limiter *Limiter) error { return limiter.Wait(ctx) })
	if err == nil && l.breakers.get(scope).State() == gobreaker.StateOpen {
		p.End(ErrNoCall) // It opened during the wait.
		return nil, ErrBreakerOpen
	}
	return p, err
}

// permit asks the breaker first, so that a failing scope uses none of a limit that
// it shares with others.
func (l *Limits) permit(scope string, acquire func(*Limiter) error) (*Permit, error) {
	b := l.breakers.get(scope)
	report, err := b.Allow()
	if err != nil {
		return nil, ErrBreakerOpen
	}
	limiter := l.limiters.get(scope)
	if err := acquire(limiter); err != nil {
		report(ErrNoCall)
		return nil, err
	}
	return &Permit{Probes: b.State() == gobreaker.StateHalfOpen, limiter: limiter, report: report}, nil
}
