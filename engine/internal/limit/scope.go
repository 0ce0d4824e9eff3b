package limit

import (
	"sync"
	"time"
)

// scopeMemory is how long an idle scope's limiter or breaker is kept at least.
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
