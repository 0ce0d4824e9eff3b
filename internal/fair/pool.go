// Package fair shares out what is scarce in one process, such as requests at once or
// bytes of memory, so that no kind and no scope can take all of it.
package fair

import (
	"context"
	"math"
	"slices"
	"sync"
)

// Owner is on whose behalf something is held.
type Owner struct{ Kind, Scope string }

// Shares says how much one owner may hold. A kind may hold the fraction Kind of what
// the other kinds leave. Of that, a scope may hold the fraction Scope of what the
// kind's other scopes leave. So whoever is stuck, a newcomer finds room.
type Shares struct{ Kind, Scope float64 }

// Most is the usual fraction: high enough to waste little when there is one busy owner.
const Most = 0.75

// Pool is a weighted semaphore that keeps each owner to its share. It is safe for
// concurrent use.
type Pool struct {
	size   int
	shares Shares

	mu      sync.Mutex
	used    int
	kinds   map[string]int
	owners  map[Owner]int
	waiters []*waiter
}

type waiter struct {
	Grant
	granted chan struct{}
}

// NewPool returns a pool of size units.
func NewPool(size int, shares Shares) *Pool {
	return &Pool{size: size, shares: shares, kinds: map[string]int{}, owners: map[Owner]int{}}
}

// Grant is a part of a pool. The zero value holds nothing.
type Grant struct {
	pool  *Pool
	owner Owner
	n     int
}

// Try takes n units if it can without waiting.
func (p *Pool) Try(owner Owner, n int) (Grant, bool) {
	if n <= 0 {
		return Grant{}, true
	}
	g := p.grant(owner, n)
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.fits(g) || slices.ContainsFunc(p.waiters, func(w *waiter) bool { return w.owner == owner }) {
		return Grant{}, false
	}
	p.add(owner, g.n)
	return g, true
}

// Acquire waits for n units, unless ctx ends first. One owner's waiters are served in
// order, and hold up no other's.
func (p *Pool) Acquire(ctx context.Context, owner Owner, n int) (Grant, error) {
	if g, ok := p.Try(owner, n); ok {
		return g, nil
	}
	w := &waiter{p.grant(owner, n), make(chan struct{})}
	p.mu.Lock()
	p.waiters = append(p.waiters, w)
	p.serve()
	p.mu.Unlock()

	select {
	case <-w.granted:
		return w.Grant, nil
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.waiters, w); i >= 0 {
		p.waiters = slices.Delete(p.waiters, i, i+1)
	} else {
		p.add(owner, -w.n)
	}
	p.serve()
	return Grant{}, context.Cause(ctx)
}

// grant cuts n down to the largest share, or it would never fit.
func (p *Pool) grant(owner Owner, n int) Grant {
	return Grant{p, owner, min(n, part(p.shares.Scope, part(p.shares.Kind, p.size)))}
}

// part rounds up, so that a share of anything is something.
func part(fraction float64, of int) int {
	if fraction == 1 {
		return of
	}
	return int(math.Ceil(fraction * float64(of)))
}

func (p *Pool) fits(g Grant) bool {
	ofKind, ofOwner := p.kinds[g.owner.Kind], p.owners[g.owner]
	forKind := part(p.shares.Kind, p.size-(p.used-ofKind))
	return ofOwner+g.n <= part(p.shares.Scope, forKind-(ofKind-ofOwner))
}

func (p *Pool) add(owner Owner, n int) {
	p.used += n
	p.kinds[owner.Kind] += n
	if p.owners[owner] += n; p.owners[owner] == 0 {
		delete(p.owners, owner)
	}
}

// serve grants what now fits.
func (p *Pool) serve() {
	passed := map[Owner]bool{}
	p.waiters = slices.DeleteFunc(p.waiters, func(w *waiter) bool {
		if passed[w.owner] || !p.fits(w.Grant) {
			passed[w.owner] = true
			return false
		}
		p.add(w.owner, w.n)
		close(w.granted)
		return true
	})
}

// Resize corrects a grant to what has turned out to be used, even past its share.
func (g *Grant) Resize(n int) {
	if n = max(n, 0); g.pool == nil || n == g.n {
		return
	}
	p := g.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.add(g.owner, n-g.n)
	if g.n = n; len(p.waiters) > 0 {
		p.serve()
	}
}

// Release gives the grant back. It can be called again.
func (g *Grant) Release() { g.Resize(0) }
