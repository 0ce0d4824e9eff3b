package midtransfake

import (
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
)

// Fault is a way for one request to go wrong.
type Fault string

// The faults.
const (
	// None lets a request through.
	None Fault = ""
	// DropRequest closes the connection without acting.
	DropRequest Fault = "drop-request"
	// DropAnswer acts, then closes the connection.
	DropAnswer Fault = "drop-answer"
	// ErrorBefore answers code 500 without acting.
	ErrorBefore Fault = "error-before"
	// ErrorAfter acts, then answers code 500.
	ErrorAfter Fault = "error-after"
	// Hold closes the connection, and acts at the next [Server.Release].
	Hold Fault = "hold"
	// StillRunning acts, then answers HTTP 202 with no result.
	StillRunning Fault = "still-running"
	// Truncate acts, then closes the connection halfway through the body.
	Truncate Fault = "truncate"
	// BadGateway acts, then answers HTTP 502 with a page of HTML.
	BadGateway Fault = "bad-gateway"
	// RateLimit answers code 429 without acting.
	RateLimit Fault = "rate-limit"
)

// Faults returns every fault but [None].
func Faults() []Fault {
	return []Fault{DropRequest, DropAnswer, ErrorBefore, ErrorAfter, Hold, StillRunning, Truncate, BadGateway, RateLimit}
}

// FailCalls queues one fault for each of the next POSTs, ahead of [Config.CallFaults].
func (s *Server) FailCalls(next ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls.queue(next)
}

// FailLookups queues one fault for each of the next GETs. Go's HTTP client
// repeats a GET whose reused connection closes, so [ErrorBefore] is the surest.
func (s *Server) FailLookups(next ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lookups.queue(next)
}

// Heal drops the queued faults and stops the seeded ones.
func (s *Server) Heal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls, s.lookups = faults{}, faults{}
}

// Release acts on the requests that have met [Hold].
func (s *Server) Release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, act := range s.held {
		act()
	}
	s.held = nil
}

// faults decides what each request meets.
type faults struct {
	queued []Fault
	shares map[Fault]float64
}

func newFaults(shares map[Fault]float64) faults {
	total := 0.0
	for fault, share := range shares {
		mustExist(fault)
		// The slack allows for shares that add up to 1 only on paper.
		if total += share; !(share >= 0 && total < 1.000001) {
			panic("midtransfake: the shares of faults must be from 0 to 1, each and in sum")
		}
	}
	return faults{shares: maps.Clone(shares)}
}

func mustExist(fault Fault) {
	if fault != None && !slices.Contains(Faults(), fault) {
		panic(fmt.Sprintf("midtransfake: there is no fault %q", fault))
	}
}

func (f *faults) queue(next []Fault) {
	for _, fault := range next {
		mustExist(fault)
	}
	f.queued = append(f.queued, next...)
}

func (f *faults) next(random *rand.Rand) Fault {
	if len(f.queued) > 0 {
		fault := f.queued[0]
		f.queued = f.queued[1:]
		return fault
	}
	draw := random.Float64()
	for _, fault := range Faults() {
		if draw -= f.shares[fault]; draw < 0 {
			return fault
		}
	}
	return None
}

// suffer answers as the fault says.
func (s *Server) suffer(w http.ResponseWriter, fault Fault, answer reply) {
	switch fault {
	case None:
		answer.write(w)
	case DropRequest, DropAnswer, Hold:
		panic(http.ErrAbortHandler)
	case ErrorBefore, ErrorAfter:
		s.reply(failure(500, "Something went wrong.")).write(w)
	case StillRunning:
		stillRunning.write(w)
	case RateLimit:
		s.reply(failure(429, "There are too many requests.")).write(w)
	case Truncate:
		w.Header().Set("Content-Length", strconv.Itoa(len(answer.body)))
		reply{answer.status, answer.body[:len(answer.body)/2]}.write(w)
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	case BadGateway:
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(http.StatusBadGateway)
		_, _ = io.WriteString(w, "<html><body><h1>502 Bad Gateway</h1></body></html>\n")
	}
}
