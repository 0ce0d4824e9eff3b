package restfake

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// Fault is a way for one request to go wrong. A lookup that meets one gets the
// same answer as a call would, and nothing is charged.
type Fault string

// The faults.
const (
	// None lets a request through.
	None Fault = ""
	// DropRequest closes the connection without charging.
	DropRequest Fault = "drop-request"
	// DropAnswer charges, then closes the connection.
	DropAnswer Fault = "drop-answer"
	// ErrorBefore answers 500 without charging.
	ErrorBefore Fault = "error-before"
	// ErrorAfter charges, then answers 500.
	ErrorAfter Fault = "error-after"
	// Conflict charges, then answers 409, as if still at work.
	Conflict Fault = "conflict"
	// Hold closes the connection, and charges at the next [Provider.Release].
	Hold Fault = "hold"
	// Truncate charges, then closes the connection halfway through the body.
	Truncate Fault = "truncate"
	// BadGateway charges, then answers 502 with a page of HTML.
	BadGateway Fault = "bad-gateway"
	// RateLimit answers 429 with "Retry-After: 1" without charging.
	RateLimit Fault = "rate-limit"
	// Hang charges, then withholds the answer until the client leaves or
	// [Provider.Release] is called.
	Hang Fault = "hang"
	// Slow waits for [Config.SlowBy] or [Provider.Release], then charges and
	// answers, even if the client has left.
	Slow Fault = "slow"
)

// allFaults fixes the order in which the shares are laid end to end.
var allFaults = []Fault{DropRequest, DropAnswer, ErrorBefore, ErrorAfter, Conflict, Hold, Truncate, BadGateway, RateLimit, Hang, Slow}

// FailCalls queues one fault for each of the next calls, ahead of [Config.CallFaults].
func (p *Provider) FailCalls(next ...Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls.queue(next)
}

// FailLookups queues one fault for each of the next lookups. Go's HTTP client
// repeats a GET whose reused connection closes, so [ErrorBefore] is the surest.
func (p *Provider) FailLookups(next ...Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lookups.queue(next)
}

// Heal drops the queued faults and stops the seeded ones.
func (p *Provider) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls, p.lookups = faults{}, faults{}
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

// faults decides what each request meets.
type faults struct {
	queued []Fault
	shares map[Fault]float64
	seed   string
	seen   map[string]int
}

func newFaults(step string, seed uint64, shares map[Fault]float64) faults {
	total := 0.0
	for fault, share := range shares {
		mustExist(fault)
		// The slack allows for shares that add up to 1 only on paper.
		if total += share; !(share >= 0 && total < 1.000001) {
			panic("restfake: the shares of " + step + " faults must be from 0 to 1, each and in sum")
		}
	}
	return faults{shares: maps.Clone(shares), seed: fmt.Sprint(step, seed), seen: map[string]int{}}
}

func mustExist(fault Fault) {
	if fault != None && !slices.Contains(allFaults, fault) {
		panic(fmt.Sprintf("restfake: there is no fault %q", fault))
	}
}

func (f *faults) queue(next []Fault) {
	for _, fault := range next {
		mustExist(fault)
	}
	f.queued = append(f.queued, next...)
}

func (f *faults) next(payment string) Fault {
	if len(f.queued) > 0 {
		fault := f.queued[0]
		f.queued = f.queued[1:]
		return fault
	}
	if len(f.shares) == 0 {
		return None
	}
	f.seen[payment]++
	hash := sha256.Sum256(fmt.Appendln(nil, f.seed, f.seen[payment], payment))
	draw := float64(binary.BigEndian.Uint32(hash[:])) / (1 << 32)
	for _, fault := range allFaults {
		if draw -= f.shares[fault]; draw < 0 {
			return fault
		}
	}
	return None
}

// suffer does a request's work, or not, and answers as the fault says.
func (p *Provider) suffer(w http.ResponseWriter, r *http.Request, fault Fault, released <-chan struct{}, work func() reply) {
	if fault == Slow {
		select {
		case <-time.After(p.cfg.SlowBy):
		case <-released:
		}
	}
	var answer reply
	if fault != DropRequest && fault != ErrorBefore && fault != Hold && fault != RateLimit {
		answer = work()
	}
	time.Sleep(p.cfg.Latency)

	switch fault {
	case DropRequest, DropAnswer, Hold:
		panic(http.ErrAbortHandler)
	case ErrorBefore, ErrorAfter:
		answer = failure(http.StatusInternalServerError, "internal error")
	case Conflict:
		answer = failure(http.StatusConflict, "still working on this key")
	case RateLimit:
		w.Header().Set("Retry-After", "1")
		answer = failure(http.StatusTooManyRequests, "too many requests")
	case Truncate:
		body := answer.bytes()
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		w.WriteHeader(answer.code)
		_, _ = w.Write(body[:len(body)/2])
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	case BadGateway:
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(http.StatusBadGateway)
		_, _ = io.WriteString(w, "<html><body><h1>502 Bad Gateway</h1></body></html>\n")
		return
	case Hang:
		select {
		case <-r.Context().Done():
			panic(http.ErrAbortHandler)
		case <-released:
		}
	}
	answer.write(w)
}
