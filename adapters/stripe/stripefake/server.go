// Package stripefake is a stand-in for Stripe's payment intents and refunds, for
// tests. It keeps state, follows Stripe's idempotency rules, counts requests and
// money apart, signs events, and goes wrong on request.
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
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sekali-go/sekali/adapters/internal/fault"
)

// Config holds a fake's settings. The zero value has no faults.
type Config struct {
	// Now is the clock that ages idempotency keys and the search index. The
	// default is [time.Now].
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

// Step is an endpoint.
type Step string

// The endpoints.
const (
	Create         Step = "POST /v1/payment_intents"
	Confirm        Step = "POST /v1/payment_intents/{id}/confirm"
	Cancel         Step = "POST /v1/payment_intents/{id}/cancel"
	Capture        Step = "POST /v1/payment_intents/{id}/capture"
	Retrieve       Step = "GET /v1/payment_intents/{id}"
	Search         Step = "GET /v1/payment_intents/search"
	CreateRefund   Step = "POST /v1/refunds"
	RetrieveRefund Step = "GET /v1/refunds/{id}"
	ListRefunds    Step = "GET /v1/refunds"
)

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
	requests  []Request
	movements []Movement
	events    []Event
}

// endpoint is what a step accepts and does.
type endpoint struct {
	required, optional string
	work               func(*Server, call) reply
}

const (
	sharedParameters = " amount_details capture_method excluded_payment_method_types hooks payment_details payment_method" +
		" payment_method_options radar_options receipt_email setup_future_usage shipping use_stripe_sdk "
	confirmParameters = " confirmation_token error_on_requires_action mandate mandate_data off_session return_url "
)

var endpoints = map[Step]endpoint{
	Create: {"amount currency", sharedParameters + confirmParameters +
		"application_fee_amount automatic_payment_methods confirm customer description metadata on_behalf_of" +
		" payment_method_configuration statement_descriptor statement_descriptor_suffix transfer_data transfer_group", (*Server).create},
	Confirm:  {"", sharedParameters + confirmParameters, onIntent((*Server).confirm)},
	Cancel:   {"", "cancellation_reason", onIntent((*Server).cancel)},
	Capture:  {"", "", onIntent((*Server).capture)},
	Retrieve: {"", "", onIntent(func(_ *Server, in *intent, _ call) reply { return ok(in.json()) })},
	Search:   {"query", "limit", (*Server).search},
	CreateRefund: {
		"payment_intent", "amount instructions_email metadata reason refund_application_fee reverse_transfer", (*Server).createRefund,
	},
	RetrieveRefund: {"", "", (*Server).retrieveRefund},
	ListRefunds:    {"payment_intent", "limit starting_after", (*Server).listRefunds},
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

// checkParameters runs before an idempotency key is taken, so that its refusals
// are not stored.
func (c call) checkParameters() *reply {
	e := endpoints[c.Step]
	known := strings.Fields(e.required + " " + e.optional)
	for _, name := range slices.Sorted(maps.Keys(c.Form)) {
		if top, _, _ := strings.Cut(name, "["); !slices.Contains(known, top) {
			return new(invalid(http.StatusBadRequest, "parameter_unknown", top, "Unknown parameter: "+name))
		}
	}
	for name := range strings.FieldsSeq(e.required) {
		if c.Form.Get(name) == "" {
			return new(invalid(http.StatusBadRequest, "parameter_missing", name, "Missing parameter: "+name))
		}
	}
	if c.Form.Has("amount") && c.number("amount") < 1 {
		return new(invalid(http.StatusBadRequest, "parameter_invalid_integer", "amount", "Not a positive integer: "+c.Form.Get("amount")))
	}
	if c.Form.Has("limit") && (c.number("limit") < 1 || c.number("limit") > 100) {
		return new(invalid(http.StatusBadRequest, "parameter_invalid_integer", "limit", "The limit is from 1 to 100."))
	}
	metadata := c.metadata()
	for key, value := range metadata {
		if len(metadata) > 50 || len([]rune(key)) > 40 || strings.ContainsAny(key, "[]") || len([]rune(value)) > 500 {
			return new(invalid(http.StatusBadRequest, "", "metadata", "Invalid metadata: "+key))
		}
	}
	return nil
}

// number is 0 for a parameter that is missing or not an integer.
func (c call) number(name string) int64 {
	n, err := strconv.ParseInt(c.Form.Get(name), 10, 64)
	if err != nil {
		return 0
	}
	return n
}

func (c call) metadata() map[string]string {
	metadata := map[string]string{}
	for name := range c.Form {
		if key, found := strings.CutPrefix(name, "metadata["); found && c.Form.Get(name) != "" {
			metadata[strings.TrimSuffix(key, "]")] = c.Form.Get(name)
		}
	}
	return metadata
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
