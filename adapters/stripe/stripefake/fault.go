package stripefake

import (
	"fmt"
	"net/http"
	"time"

	"github.com/sekali-go/sekali/adapters/internal/fault"
)

// Fault is a way for one request to go wrong.
type Fault = fault.Fault

// The faults. Each 500 is stored under the request's idempotency key.
const (
	// None lets a request through.
	None = fault.None
	// DropRequest closes the connection without acting.
	DropRequest = fault.DropRequest
	// DropAnswer acts, then closes the connection.
	DropAnswer = fault.DropAnswer
	// ErrorBefore answers 500 without acting.
	ErrorBefore = fault.ErrorBefore
	// ErrorAfter acts, then answers 500.
	ErrorAfter = fault.ErrorAfter
	// ErrorThenAct answers 500, and acts at the next [Server.Release].
	ErrorThenAct Fault = "error-then-act"
	// Hold closes the connection. The request arrives at the next [Server.Release].
	Hold = fault.Hold
	// Truncate acts, then closes the connection halfway through the body.
	Truncate = fault.Truncate
	// BadGateway acts, then answers 502 with a page of HTML.
	BadGateway = fault.BadGateway
	// RateLimit answers 429 rate_limit without acting.
	RateLimit = fault.RateLimit
	// LockTimeout answers 429 lock_timeout without acting.
	LockTimeout Fault = "lock-timeout"
	// Slow takes the idempotency key, waits for [Config.SlowBy] or
	// [Server.Release], and then acts, even if the client has left.
	Slow = fault.Slow
)

// Faults returns every fault but None.
func Faults() []Fault {
	return []Fault{
		DropRequest, DropAnswer, ErrorBefore, ErrorAfter, ErrorThenAct, Hold, Truncate, BadGateway, RateLimit, LockTimeout, Slow,
	}
}

// Fail queues one fault for each of a step's next requests, ahead of [Config.Faults].
func (s *Server) Fail(step Step, next ...Fault) {
	mustExist(step)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.plans[step].Queue(next...)
}

// Refuse makes a step's next request get an invalid_request_error with this status
// and code, such as 400 balance_insufficient, and do nothing. The answer is stored
// under the request's idempotency key.
func (s *Server) Refuse(step Step, status int, code string) {
	mustExist(step)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusals[step] = append(s.refusals[step], invalid(status, code, "", "The request is refused."))
}

// work does what the call asks, unless a refusal is queued. The caller holds the lock.
func (s *Server) work(c call) reply {
	s.expireSessions()
	if queued := s.refusals[c.Step]; len(queued) > 0 {
		s.refusals[c.Step] = queued[1:]
		return queued[0]
	}
	return endpoints[c.Step].work(s, c)
}

// Heal drops the queued faults and refusals, and stops the seeded faults.
func (s *Server) Heal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, plan := range s.plans {
		plan.Heal()
	}
	clear(s.refusals)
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

func newPlans(shares map[Step]map[Fault]float64) map[Step]*fault.Plan {
	for step := range shares {
		mustExist(step)
	}
	plans := map[Step]*fault.Plan{}
	for step := range endpoints {
		plans[step] = fault.NewPlan(Faults(), shares[step])
	}
	return plans
}

func mustExist(step Step) {
	if _, known := endpoints[step]; !known {
		panic(fmt.Sprintf("stripefake: there is no step %q", step))
	}
}

// suffer does a request's work, or not, and answers as its fault says.
func (s *Server) suffer(w http.ResponseWriter, c call) {
	answer := s.act(c)
	if c.Fault == RateLimit {
		w.Header().Set("Stripe-Rate-Limited-Reason", "global-rate")
	}
	if answer.replayed {
		w.Header().Set("Idempotent-Replayed", "true")
	}
	fault.Answer(w, c.Fault, answer.status, answer.body)
}

// act holds the lock, so a confirm and a cancel exclude each other.
func (s *Server) act(c call) reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	work := func() reply { return s.work(c) }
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
	if s.guarded[c.Step] {
		return s.park(c)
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
