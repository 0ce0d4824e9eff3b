package midtransfake

import (
	"net/http"

	"github.com/sekali-go/sekali/adapters/internal/fault"
)

// Fault is a way for one request to go wrong.
type Fault = fault.Fault

// The faults.
const (
	// None lets a request through.
	None = fault.None
	// DropRequest closes the connection without acting.
	DropRequest = fault.DropRequest
	// DropAnswer acts, then closes the connection.
	DropAnswer = fault.DropAnswer
	// ErrorBefore answers code 500 without acting.
	ErrorBefore = fault.ErrorBefore
	// ErrorAfter acts, then answers code 500.
	ErrorAfter = fault.ErrorAfter
	// Hold closes the connection, and acts at the next [Server.Release].
	Hold = fault.Hold
	// StillRunning acts, then answers HTTP 202 with no result.
	StillRunning Fault = "still-running"
	// Truncate acts, then closes the connection halfway through the body.
	Truncate = fault.Truncate
	// BadGateway acts, then answers HTTP 502 with a page of HTML.
	BadGateway = fault.BadGateway
	// RateLimit answers code 429 without acting.
	RateLimit = fault.RateLimit
)

// Faults returns every fault but [None].
func Faults() []Fault {
	return []Fault{DropRequest, DropAnswer, ErrorBefore, ErrorAfter, Hold, StillRunning, Truncate, BadGateway, RateLimit}
}

// FailCalls queues one fault for each of the next POSTs, ahead of [Config.CallFaults].
func (s *Server) FailCalls(next ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls.Queue(next...)
}

// FailLookups queues one fault for each of the next GETs. Go's HTTP client
// repeats a GET whose reused connection closes, so [ErrorBefore] is the surest.
func (s *Server) FailLookups(next ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lookups.Queue(next...)
}

// Heal drops the queued faults and stops the seeded ones.
func (s *Server) Heal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls.Heal()
	s.lookups.Heal()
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

// suffer answers as the fault says.
func (s *Server) suffer(w http.ResponseWriter, req request, met Fault, answer reply) {
	switch met {
	case ErrorBefore, ErrorAfter:
		answer = s.reply(req, failure(500, "Something went wrong."))
	case StillRunning:
		answer = stillRunning
	case RateLimit:
		answer = s.reply(req, failure(429, "There are too many requests."))
	}
	fault.Answer(w, met, answer.status, answer.body)
}
