package fault

import (
	"fmt"
	"maps"
	"slices"
)

// Plan decides what each request to one endpoint meets. Its fake guards it with a lock.
type Plan struct {
	known  []Fault
	shares map[Fault]float64
	queued []Fault
}

// NewPlan returns a plan in which each fault has its share of the requests. It
// panics on a fault that is not known, and on shares that no requests could have.
func NewPlan(known []Fault, shares map[Fault]float64) *Plan {
	p := &Plan{known: known, shares: maps.Clone(shares)}
	total := 0.0
	for f, share := range shares {
		p.mustKnow(f)
		// The slack allows for shares that add up to 1 only on paper.
		if total += share; !(share >= 0 && total < 1.000001) {
			panic("the shares of faults must be from 0 to 1, each and in sum")
		}
	}
	return p
}

func (p *Plan) mustKnow(f Fault) {
	if f != None && !slices.Contains(p.known, f) {
		panic(fmt.Sprintf("this fake has no fault %q; it has %q", f, p.known))
	}
}

// Queue gives one fault to each of the next requests, ahead of the shares.
func (p *Plan) Queue(next ...Fault) {
	for _, f := range next {
		p.mustKnow(f)
	}
	p.queued = append(p.queued, next...)
}

// Heal drops the queue and the shares.
func (p *Plan) Heal() { p.queued, p.shares = nil, nil }

// Next returns a request's fault. If the shares decide, draw gives a point from 0
// up to 1, along which they are laid end to end in the order of the known faults.
func (p *Plan) Next(draw func() float64) Fault {
	if len(p.queued) > 0 {
		f := p.queued[0]
		p.queued = p.queued[1:]
		return f
	}
	if len(p.shares) == 0 {
		return None
	}
	point := draw()
	for _, f := range p.known {
		if point -= p.shares[f]; point < 0 {
			return f
		}
	}
	return None
}
