package stripefake

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// Fault is a way for one request to go wrong.
type Fault string

// The faults. Each 500 is stored under the request's idempotency key.
const (
	// None lets a request through.
	None Fault = ""
	// DropRequest closes the connection without acting.
	DropRequest Fault = "drop-request"
	// DropAnswer acts, then closes the connection.
	DropAnswer Fault = "drop-answer"
	// ErrorBefore answers 500 without acting.
	ErrorBefore Fault = "error-before"
	// ErrorAfter acts, then answers 500.
	ErrorAfter Fault = "error-after"
	// ErrorThenAct answers 500, and acts at the next [Server.Release].
	ErrorThenAct Fault = "error-then-act"
	// Hold closes the connection. The request arrives at the next [Server.Release].
	Hold Fault = "hold"
	// Truncate acts, then closes the connection halfway through the body.
	Truncate Fault = "truncate"
	// BadGateway acts, then answers 502 with a page of HTML.
	BadGateway Fault = "bad-gateway"
	// RateLimit answers 429 rate_limit without acting.
	RateLimit Fault = "rate-limit"
	// LockTimeout answers 429 lock_timeout without acting.
	LockTimeout Fault = "lock-timeout"
	// Slow takes the idempotency key, waits for [Config.SlowBy] or
	// [Server.Release], and then acts, even if the client has left.
	Slow Fault = "slow"
)

// Faults returns every fault but None.
func Faults() []Fault {
	return []Fault{
		DropRequest, DropAnswer, ErrorBefore, ErrorAfter, ErrorThenAct, Hold, Truncate, BadGateway, RateLimit, LockTimeout, Slow,
	}
}

// Fail queues one fault for each of a step's next requests, ahead of [Config.Faults].
func (s *Server) Fail(step Step, next ...Fault) {
	for _, fault := range next {
		mustExist(step, fault)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queued[step] = append(s.queued[step], next...)
}

// Heal drops the queued faults and stops the seeded ones.
func (s *Server) Heal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.queued)
	clear(s.shares)
}

// Release lets [Slow] requests go on. Before it returns, it acts on those that
// met [Hold] or [ErrorThenAct], and fails the refunds of [RefundFails].
func (s *Server) Release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	late := s.late
	close(s.released)
	s.late, s.released = nil, make(chan struct{})
	for _, act := range late {
		act()
	}
}

func mustExist(step Step, fault Fault) {
	if _, known := endpoints[step]; !known || fault != None && !slices.Contains(Faults(), fault) {
		panic(fmt.Sprintf("stripefake: there is no step %q, or no fault %q", step, fault))
	}
}

func checkShares(faults map[Step]map[Fault]float64) map[Step]map[Fault]float64 {
	copied := map[Step]map[Fault]float64{}
	for step, shares := range faults {
		total := 0.0
		for fault, share := range shares {
			mustExist(step, fault)
			// The slack allows for shares that add up to 1 only on paper.
			if total += share; !(share >= 0 && total < 1.000001) {
				panic("stripefake: a step's shares of faults must be from 0 to 1, each and in sum")
			}
		}
		copied[step] = maps.Clone(shares)
	}
	return copied
}

func (s *Server) nextFault(step Step) Fault {
	if queued := s.queued[step]; len(queued) > 0 {
		s.queued[step] = queued[1:]
		return queued[0]
	}
	draw := s.random.Float64()
	for _, fault := range Faults() {
		if draw -= s.shares[step][fault]; draw < 0 {
			return fault
		}
	}
	return None
}

// suffer does a request's work, or not, and answers as its fault says.
func (s *Server) suffer(w http.ResponseWriter, c call) {
	answer := s.act(c)
	switch c.Fault {
	case DropRequest, DropAnswer, Hold:
		panic(http.ErrAbortHandler)
	case Truncate:
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(answer.body)))
		w.WriteHeader(answer.status)
		_, _ = w.Write(answer.body[:len(answer.body)/2])
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	case BadGateway:
		w.WriteHeader(http.StatusBadGateway)
		_, _ = io.WriteString(w, "<html><body><h1>502 Bad Gateway</h1></body></html>\n")
		return
	case RateLimit:
		w.Header().Set("Stripe-Rate-Limited-Reason", "global-rate")
	}
	answer.write(w)
}

// act holds the lock, so a confirm and a cancel exclude each other.
func (s *Server) act(c call) reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	work := func() reply { return endpoints[c.Step].work(s, c) }
	switch c.Fault {
	case DropRequest:
		return reply{}
	case Hold:
		s.late = append(s.late, func() { s.once(c, work) })
		return reply{}
	case RateLimit:
		return invalid(http.StatusTooManyRequests, "rate_limit", "", "Too many requests.")
	case LockTimeout:
		return invalid(http.StatusTooManyRequests, "lock_timeout", "", "Another request holds this object.")
	}
	return s.once(c, func() reply {
		switch c.Fault {
		case ErrorBefore:
		case ErrorAfter:
			work()
		case ErrorThenAct:
			s.late = append(s.late, func() { work() })
		case Slow:
			s.pause()
			return work()
		default:
			return work()
		}
		return failure(http.StatusInternalServerError, object{"type": "api_error", "message": "Something went wrong."})
	})
}

// pause gives up the lock while it waits.
func (s *Server) pause() {
	released := s.released
	s.mu.Unlock()
	defer s.mu.Lock()
	var elapsed <-chan time.Time
	if s.cfg.SlowBy > 0 {
		elapsed = time.After(s.cfg.SlowBy)
	}
	select {
	case <-elapsed:
	case <-released:
	}
}
