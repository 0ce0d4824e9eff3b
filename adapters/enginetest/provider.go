package enginetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Step is what a [Provider] does with one call.
type Step int

// The steps.
const (
	// Succeed takes effect and says so. It is what happens when the script is empty.
	Succeed Step = iota
	// Decline refuses for good.
	Decline
	// Pend holds the call until [Provider.Finish].
	Pend
	// Refuse reports that the call had no effect.
	Refuse
	// LoseAnswer takes effect, and returns an error.
	LoseAnswer
	// LoseRequest returns an error, and the call never arrives.
	LoseRequest
	// Delay returns an error, and the call arrives at [Provider.Deliver].
	Delay
	// Reject refuses a request that will never pass, and keeps no trace of it.
	Reject
)

// Call is one line of a provider's ledger.
type Call[Req any] struct {
	engine.Attempt[Req]
	// Verdict is what a lookup finds: succeeded, declined, pending, reversed or absent.
	Verdict operation.Verdict
	// Duplicate marks a call that was answered from an earlier one, and had no effect.
	Duplicate bool

	id      string
	delayed bool
}

// Provider is a scripted [engine.Provider] with a ledger. The ledger
// shows every call that was sent. The zero value is ready, and it
// is safe for concurrent use once its fields are set.
type Provider[Req, Res any] struct {
	// Respond makes the result of a call or a lookup. By default that is Res's
	// zero value.
	Respond func(Call[Req]) Res
	// OnCall runs when a call has been entered in the ledger, before it is
	// answered. Block in it to hold a call in flight.
	OnCall func(context.Context, engine.Attempt[Req])
	// Deduplicate answers a call from an earlier one under its reference, if that
	// arrived. It is for a kind with ResendWithin.
	Deduplicate bool

	mu          sync.Mutex
	script      []Step
	ledger      []Call[Req]
	byReference map[string][]int
	closed      map[string]bool
	lookups     int
	lookupErr   error
}

var errLost = errors.New("the connection was lost")

// Script queues a step for each of the next calls.
func (p *Provider[Req, Res]) Script(steps ...Step) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.script = append(p.script, steps...)
}

// FailLookups makes every lookup return err, until it is called with nil. With
// [LoseAnswer], that leaves an operation unknown.
func (p *Provider[Req, Res]) FailLookups(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lookupErr = err
}

// Call implements [engine.Provider].
func (p *Provider[Req, Res]) Call(ctx context.Context, attempt engine.Attempt[Req]) (engine.Outcome[Res], error) {
	step, call := p.receive(attempt)
	if p.OnCall != nil {
		p.OnCall(ctx, attempt)
	}
	switch step {
	case Refuse:
		return engine.Outcome[Res]{Verdict: operation.NoEffect, Reason: "refused"}, nil
	case Reject:
		return engine.Outcome[Res]{Verdict: operation.Rejected, Reason: "rejected"}, nil
	case LoseAnswer, LoseRequest, Delay:
		return engine.Outcome[Res]{}, errLost
	default:
		return p.outcome(call), nil
	}
}

func (p *Provider[Req, Res]) receive(attempt engine.Attempt[Req]) (step Step, call Call[Req]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.script) > 0 {
		step, p.script = p.script[0], p.script[1:]
	}
	if p.closed[attempt.Reference] {
		step = Decline
	}
	verdict, arrives := map[Step]operation.Verdict{
		Succeed: operation.Succeeded, LoseAnswer: operation.Succeeded, Decline: operation.Declined, Pend: operation.Pending,
	}[step]
	if !arrives {
		verdict = operation.Absent
	}
	call = Call[Req]{Attempt: attempt, Verdict: verdict, id: fmt.Sprint("call-", len(p.ledger)+1), delayed: step == Delay}
	if first := p.find(attempt.Reference); p.Deduplicate && arrives && first.Verdict != operation.Absent {
		call.Verdict, call.Duplicate = operation.Absent, true
		p.ledger = append(p.ledger, call)
		return step, first
	}
	if p.byReference == nil {
		p.byReference = map[string][]int{}
	}
	p.byReference[attempt.Reference] = append(p.byReference[attempt.Reference], len(p.ledger))
	p.ledger = append(p.ledger, call)
	return step, call
}

func (p *Provider[Req, Res]) outcome(call Call[Req]) engine.Outcome[Res] {
	if call.Verdict == operation.Absent {
		return engine.Outcome[Res]{Verdict: operation.Absent}
	}
	outcome := engine.Outcome[Res]{Verdict: call.Verdict, ProviderID: call.id}
	if call.Verdict == operation.Reversed {
		outcome.Reason = "the money came back"
	}
	if p.Respond != nil {
		outcome.Value = p.Respond(call)
	}
	return outcome
}

// Lookup implements [engine.Provider].
func (p *Provider[Req, Res]) Lookup(_ context.Context, attempt engine.Attempt[Req]) (engine.Outcome[Res], error) {
	p.mu.Lock()
	p.lookups++
	call, err := p.find(attempt.Reference), p.lookupErr
	p.mu.Unlock()
	if err != nil {
		return engine.Outcome[Res]{}, err
	}
	return p.outcome(call), nil
}

// find returns the first success under a reference, or else its last call that arrived.
func (p *Provider[Req, Res]) find(reference string) Call[Req] {
	found := Call[Req]{Verdict: operation.Absent}
	for _, i := range p.byReference[reference] {
		if call := p.ledger[i]; call.Verdict != operation.Absent && found.Verdict != operation.Succeeded {
			found = call
		}
	}
	return found
}

// Finish gives a key's calls that have arrived a new verdict, as when a pending
// payment is paid. After [operation.Reversed], call [engine.Engine.Hint] as a webhook would.
func (p *Provider[Req, Res]) Finish(key operation.Key, verdict operation.Verdict) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, call := range p.ledger {
		if call.Key == key && call.Verdict != operation.Absent {
			p.ledger[i].Verdict = verdict
		}
	}
}

// Deliver lets the delayed calls arrive and take effect, unless they were closed.
func (p *Provider[Req, Res]) Deliver() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, call := range p.ledger {
		if call.delayed && p.Deduplicate && p.find(call.Reference).Verdict != operation.Absent {
			p.ledger[i].Duplicate, p.ledger[i].delayed = true, false
		} else if call.delayed && !p.closed[call.Reference] {
			p.ledger[i].Verdict, p.ledger[i].delayed = operation.Succeeded, false
		}
	}
}

// Ledger returns every call that was sent, in order.
func (p *Provider[Req, Res]) Ledger() []Call[Req] {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.ledger)
}

// Effects counts the calls that took effect.
func (p *Provider[Req, Res]) Effects() int {
	return len(slices.DeleteFunc(p.Ledger(), func(c Call[Req]) bool { return c.Verdict != operation.Succeeded }))
}

// Lookups counts the lookups.
func (p *Provider[Req, Res]) Lookups() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lookups
}

// WithoutLookup returns the same provider with nothing but its Call.
func (p *Provider[Req, Res]) WithoutLookup() engine.Caller[Req, Res] {
	return struct{ engine.Caller[Req, Res] }{p}
}

// WithCancel returns the same provider as an [engine.Canceler], which closes any
// reference that has not succeeded.
func (p *Provider[Req, Res]) WithCancel() engine.Provider[Req, Res] { return canceler[Req, Res]{p} }

type canceler[Req, Res any] struct{ *Provider[Req, Res] }

func (c canceler[Req, Res]) Cancel(_ context.Context, attempt engine.Attempt[Req]) (engine.Outcome[Res], error) {
	if call := c.close(attempt.Reference); call.Verdict == operation.Succeeded {
		return c.outcome(call), nil
	}
	return engine.Outcome[Res]{Verdict: operation.Closed}, nil
}

func (p *Provider[Req, Res]) close(reference string) Call[Req] {
	p.mu.Lock()
	defer p.mu.Unlock()
	if call := p.find(reference); call.Verdict == operation.Succeeded {
		return call
	}
	if p.closed == nil {
		p.closed = map[string]bool{}
	}
	p.closed[reference] = true
	for _, i := range p.byReference[reference] {
		if p.ledger[i].Verdict == operation.Pending {
			p.ledger[i].Verdict = operation.Declined
		}
	}
	return Call[Req]{}
}
