package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/sekali-go/sekali/operation"
)

var (
	errBreakerOpen = fmt.Errorf("%w: its breaker is open", operation.ErrUnavailable)
	errOverLimit   = fmt.Errorf("%w: its limit is reached", operation.ErrUnavailable)

	// What a breaker is told, besides nil for a healthy call.
	errUnhealthy  = errors.New("unhealthy call")
	errNoCall     = errors.New("no call was made")
	errBadRequest = fmt.Errorf("%w: the request was refused", errNoCall)
)

type breaker = gobreaker.TwoStepCircuitBreaker[struct{}]

// admission is a kind's limit and breaker, which a call passes before anything
// is stored.
type admission struct {
	limit    Limit
	gates    *perScope[*gate]
	breakers *perScope[*breaker]
}

func newAdmission(k *kind, limit Limit, b Breaker) *admission {
	settings := gobreaker.Settings{
		Timeout:     b.Cooldown,
		ReadyToTrip: func(c gobreaker.Counts) bool { return int(c.ConsecutiveFailures) >= b.Failures },
		IsExcluded:  func(err error) bool { return errors.Is(err, errNoCall) },
		OnStateChange: func(_ string, _, to gobreaker.State) {
			k.engine.log.Warn("breaker changed", "kind", k.name, "state", to.String())
		},
	}
	return &admission{
		limit: limit,
		gates: newPerScope(limit.PerScope, func() *gate { return newGate(limit.PerSecond, limit.InFlight) }, (*gate).idle),
		breakers: newPerScope(b.PerScope,
			func() *breaker { return gobreaker.NewTwoStepCircuitBreaker[struct{}](settings) },
			func(b *breaker) bool { return b.State() != gobreaker.StateOpen }),
	}
}

func (a *admission) limited() bool { return a.limit.PerSecond > 0 || a.limit.InFlight > 0 }

// perScope reports whether one scope can be refused while another is admitted.
func (a *admission) perScope() bool { return a.gates.apart() || a.breakers.apart() }

// shut reports whether the breaker is open for every scope.
func (a *admission) shut() bool {
	return !a.breakers.apart() && a.breakers.shared.State() == gobreaker.StateOpen
}

// BreakerStates counts a kind's breakers in this process. It has one, or with
// [Breaker.PerScope] one for each scope in use.
type BreakerStates struct {
	// A half-open breaker has cooled down, and lets one call probe.
	Closed, Open, HalfOpen int
}

// Breakers returns the state of the breakers of each kind that has a provider.
func (e *Engine) Breakers() map[string]BreakerStates {
	all := map[string]BreakerStates{}
	for _, name := range e.providerKinds() {
		k, _ := e.kindOf(name) // Kinds are never removed.
		if name != k.name {
			continue
		}
		var states BreakerStates
		for _, b := range k.admission.breakers.all() {
			switch b.State() {
			case gobreaker.StateClosed:
				states.Closed++
			case gobreaker.StateOpen:
				states.Open++
			case gobreaker.StateHalfOpen:
				states.HalfOpen++
			}
		}
		all[name] = states
	}
	return all
}

// permit is leave to make one call.
type permit struct {
	gate   *gate
	report func(error)
}

// end gives the permit back, with the call's health. Only the first end counts.
func (p *permit) end(health error) {
	if p.gate != nil {
		p.report(health)
		p.gate.leave()
		p.gate = nil
	}
}

// try returns a permit, or refuses at once.
func (a *admission) try(scope string) (*permit, error) {
	return a.admit(scope, func(g *gate) error {
		if !g.try() {
			return errOverLimit
		}
		return nil
	})
}

// wait returns a permit once the limit allows it. It does not wait for the breaker.
func (a *admission) wait(ctx context.Context, scope string) (*permit, error) {
	p, err := a.admit(scope, func(g *gate) error { return g.wait(ctx) })
	if err == nil && a.breakers.get(scope).State() == gobreaker.StateOpen {
		p.end(errNoCall) // It opened during the wait.
		return nil, errBreakerOpen
	}
	return p, err
}

// admit asks the breaker first, so that a failing scope uses none of a limit that
// it shares with others.
func (a *admission) admit(scope string, enter func(*gate) error) (*permit, error) {
	report, err := a.breakers.get(scope).Allow()
	if err != nil {
		return nil, errBreakerOpen
	}
	g := a.gates.get(scope)
	if err := enter(g); err != nil {
		report(errNoCall)
		return nil, err
	}
	return &permit{gate: g, report: report}, nil
}

// scopeMemory is how long an idle scope's gate or breaker is kept at least.
const scopeMemory = time.Minute

// perScope holds one value for all scopes, or one for each scope in use.
type perScope[T any] struct {
	create func() T
	idle   func(T) bool
	shared T

	mu     sync.Mutex
	scopes map[string]*scoped[T] // A sweep is on its way unless this is nil.
}

type scoped[T any] struct {
	value  T
	usedAt time.Time
}

func newPerScope[T any](apart bool, create func() T, idle func(T) bool) *perScope[T] {
	if apart {
		return &perScope[T]{create: create, idle: idle}
	}
	return &perScope[T]{shared: create()}
}

func (p *perScope[T]) apart() bool { return p.create != nil }

func (p *perScope[T]) get(scope string) T {
	if !p.apart() {
		return p.shared
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.scopes == nil {
		p.scopes = map[string]*scoped[T]{}
		time.AfterFunc(scopeMemory, p.sweep)
	}
	s := p.scopes[scope]
	if s == nil {
		s = &scoped[T]{value: p.create()}
		p.scopes[scope] = s
	}
	s.usedAt = time.Now()
	return s.value
}

func (p *perScope[T]) all() []T {
	if !p.apart() {
		return []T{p.shared}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	values := make([]T, 0, len(p.scopes))
	for _, s := range p.scopes {
		values = append(values, s.value)
	}
	return values
}

// sweep forgets the idle scopes. It builds a new map, since a map never shrinks.
func (p *perScope[T]) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	kept := map[string]*scoped[T]{}
	for scope, s := range p.scopes {
		if time.Since(s.usedAt) < scopeMemory || !p.idle(s.value) {
			kept[scope] = s
		}
	}
	if p.scopes = nil; len(kept) > 0 {
		p.scopes = kept
		time.AfterFunc(scopeMemory, p.sweep)
	}
}
