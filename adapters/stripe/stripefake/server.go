// Package stripefake is a stand-in for Stripe's payment intents, Checkout Sessions,
// refunds, transfers and payouts, for tests. It keeps state, follows Stripe's
// idempotency rules, counts requests and money apart, signs events, and goes wrong
// on request.
//
// It takes any key that starts with sk_test_ or rk_test_. Each key, and each
// Stripe-Account under it, is an account of its own.
package stripefake

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sekali-go/sekali/adapters/internal/fault"
)

// Config holds a fake's settings. The zero value has no faults.
type Config struct {
	// Now is the clock that ages idempotency keys, sessions and the search index.
	// The default is [time.Now].
	Now func() time.Time
	// WebhookSecret signs events. The default is "whsec_test".
	WebhookSecret string
	// Faults gives the share of each step's requests that meets each fault.
	Faults map[Step]map[Fault]float64
	// Seed decides the order of those faults, and of [Server.Scramble].
	Seed uint64
	// SlowBy is how long [Slow] waits. The default is until [Server.Release].
	SlowBy time.Duration
}

// Request is a request that arrived, whatever became of it.
type Request struct {
	Step Step
	// ID is the object that the path names.
	ID     string
	Header http.Header
	Form   url.Values
	Fault  Fault
}

// Server is the fake. Serve it with httptest.NewServer. It is safe for
// concurrent use.
type Server struct {
	cfg Config
	mux *http.ServeMux

	mu        sync.Mutex
	random    *rand.Rand
	plans     map[Step]*fault.Plan
	late      []func()
	released  chan struct{}
	keys      map[[2]string]*usedKey
	serial    int
	intents   map[string]*intent
	refunds   map[string]*refund
	sessions  map[string]*session
	transfers map[string]*transfer
	payouts   map[string]*payout
	approvals map[string]*approval
	refusals  map[Step][]reply
	guarded   map[Step]bool
	open      map[string]*session // Those that the clock has yet to expire.
	requests  []Request
	movements []Movement
	events    []Event
}

// New returns a fake with no payments. It panics on a fault or a step that does
// not exist, and on shares that add up to more than 1.
func New(cfg Config) *Server {
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	if cfg.WebhookSecret == "" {
		cfg.WebhookSecret = "whsec_test"
	}
	s := &Server{
		cfg: cfg, mux: http.NewServeMux(),
		random: rand.New(rand.NewPCG(cfg.Seed, 0)), //nolint:gosec // Faults are meant to be repeatable.
		plans:  newPlans(cfg.Faults), released: make(chan struct{}),
		keys: map[[2]string]*usedKey{}, intents: map[string]*intent{}, refunds: map[string]*refund{},
		sessions: map[string]*session{}, transfers: map[string]*transfer{}, payouts: map[string]*payout{},
		approvals: map[string]*approval{}, refusals: map[Step][]reply{}, guarded: map[Step]bool{}, open: map[string]*session{},
	}
	for step := range endpoints {
		s.mux.HandleFunc(string(step), func(w http.ResponseWriter, r *http.Request) { s.serve(step, w, r) })
	}
	s.mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		invalid(http.StatusNotFound, "", "", "The fake has no such endpoint.").write(w)
	})
	return s
}

// ServeHTTP serves Stripe's API.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// Requests returns the requests that arrived for a step, oldest first.
func (s *Server) Requests(step Step) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r Request) bool { return r.Step != step })
}

// call is a request whose key was accepted.
type call struct {
	Request
	account, idempotencyKey string
}

func (s *Server) serve(step Step, w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 8<<20)
	if r.ParseForm() != nil {
		invalid(http.StatusBadRequest, "", "", "The body is not a form.").write(w)
		return
	}
	key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	c := call{
		Request: Request{Step: step, ID: r.PathValue("id"), Header: r.Header.Clone(), Form: r.Form},
		account: key + " " + r.Header.Get("Stripe-Account"),
	}
	if r.Method == http.MethodPost {
		c.idempotencyKey = r.Header.Get("Idempotency-Key")
	}
	s.mu.Lock()
	c.Fault = s.plans[step].Next(s.random.Float64)
	s.requests = append(s.requests, c.Request)
	s.mu.Unlock()

	if !strings.HasPrefix(key, "sk_test_") && !strings.HasPrefix(key, "rk_test_") {
		// Stripe's messages quote what they were sent, and so do these.
		invalid(http.StatusUnauthorized, "", "", "Invalid API key: "+key).write(w)
		return
	}
	if refusal := c.checkParameters(); refusal != nil {
		refusal.write(w)
		return
	}
	s.suffer(w, c)
}

func (s *Server) newID(prefix string) string {
	s.serial++
	return fmt.Sprintf("%s_Fake%012d", prefix, s.serial)
}

type object = map[string]any

// orNull writes a zero value as null, as Stripe does.
func orNull[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

type reply struct {
	status   int
	body     []byte
	replayed bool
}

func encode(value object) []byte {
	body, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return body
}

func ok(value object) reply { return reply{status: http.StatusOK, body: encode(value)} }

func failure(status int, problem object) reply {
	maps.DeleteFunc(problem, func(_ string, value any) bool { return value == "" })
	return reply{status: status, body: encode(object{"error": problem})}
}

func invalid(status int, code, param, message string) reply {
	return failure(status, object{"type": "invalid_request_error", "code": code, "param": param, "message": message})
}

func (r reply) write(w http.ResponseWriter) { fault.Answer(w, None, r.status, r.body) }
