package restfake

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net/http"
	"time"

	"github.com/sekali-go/sekali/adapters/internal/fault"
)

// Fault is a way for one request to go wrong. A lookup that meets one gets the
// same answer as a call would, and nothing is charged.
type Fault = fault.Fault

// The faults.
const (
	// None lets a request through.
	None = fault.None
	// DropRequest closes the connection without charging.
	DropRequest = fault.DropRequest
	// DropAnswer charges, then closes the connection.
	DropAnswer = fault.DropAnswer
	// ErrorBefore answers 500 without charging.
	ErrorBefore = fault.ErrorBefore
	// ErrorAfter charges, then answers 500.
	ErrorAfter = fault.ErrorAfter
	// Conflict charges, then answers 409, as if still at work.
	Conflict Fault = "conflict"
	// Hold closes the connection, and charges at the next [Provider.Release].
	Hold = fault.Hold
	// Truncate charges, then closes the connection halfway through the body.
	Truncate = fault.Truncate
	// BadGateway charges, then answers 502 with a page of HTML.
	BadGateway = fault.BadGateway
	// RateLimit answers 429 with "Retry-After: 1" without charging.
	RateLimit = fault.RateLimit
	// Hang charges, then withholds the answer until the client leaves or
	// [Provider.Release] is called.
	Hang Fault = "hang"
	// Slow waits for [Config.SlowBy] or [Provider.Release], then charges and
	// answers, even if the client has left.
	Slow = fault.Slow
)

// allFaults fixes the order in which the shares are laid end to end.
var allFaults = []Fault{DropRequest, DropAnswer, ErrorBefore, ErrorAfter, Conflict, Hold, Truncate, BadGateway, RateLimit, Hang, Slow}

// FailCalls queues one fault for each of the next calls, ahead of [Config.CallFaults].
func (p *Provider) FailCalls(next ...Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls.Queue(next...)
}

// FailLookups queues one fault for each of the next lookups. Go's HTTP client
// repeats a GET whose reused connection closes, so [ErrorBefore] is the surest.
func (p *Provider) FailLookups(next ...Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lookups.Queue(next...)
}

// Heal drops the queued faults and stops the seeded ones.
func (p *Provider) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls.Heal()
	p.lookups.Heal()
}

// Release lets the requests that have met [Hang] or [Slow] go on, and charges
// those that have met [Hold] before it returns.
func (p *Provider) Release() {
	p.mu.Lock()
	held := p.held
	close(p.released)
	p.held, p.released = nil, make(chan struct{})
	p.mu.Unlock()
	for _, c := range held {
		p.apply(c)
	}
}

// faults is a plan whose draws depend on the payment, and not on the order of arrival.
type faults struct {
	*fault.Plan
	seed string
	seen map[string]int
}

func newFaults(step string, seed uint64, shares map[Fault]float64) faults {
	return faults{fault.NewPlan(allFaults, shares), fmt.Sprint(step, seed), map[string]int{}}
}

func (f faults) next(payment string) Fault {
	return f.Next(func() float64 {
		f.seen[payment]++
		hash := sha256.Sum256(fmt.Appendln(nil, f.seed, f.seen[payment], payment))
		return float64(binary.BigEndian.Uint32(hash[:])) / (1 << 32)
	})
}

// suffer does a request's work, or not, and answers as the fault says.
func (p *Provider) suffer(w http.ResponseWriter, r *http.Request, met Fault, released <-chan struct{}, work func() reply) {
	if met == Slow {
		select {
		case <-time.After(p.cfg.SlowBy):
		case <-released:
		}
	}
	var answer reply
	if met != DropRequest && met != ErrorBefore && met != Hold && met != RateLimit {
		answer = work()
	}
	time.Sleep(p.cfg.Latency)

	switch met {
	case ErrorBefore, ErrorAfter:
		answer = failure(http.StatusInternalServerError, "internal error")
	case Conflict:
		answer = failure(http.StatusConflict, "still working on this key")
	case RateLimit:
		w.Header().Set("Retry-After", "1")
		answer = failure(http.StatusTooManyRequests, "too many requests")
	case Hang:
		select {
		case <-r.Context().Done():
			panic(http.ErrAbortHandler)
		case <-released:
		}
	}
	fault.Answer(w, met, answer.code, answer.bytes())
}
