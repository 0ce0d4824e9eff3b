// Package midtransfake is a stand-in for Midtrans's Core API and Snap, for tests.
// It keeps a ledger, follows a clock that you supply, goes wrong on request and signs
// notifications. It is modelled on Midtrans's documentation, not on a live account.
//
// It serves POST /v2/charge and /v2/capture, GET /v2/{id}/status, POST
// /v2/{id}/expire, /cancel and /refund, and POST /snap/v1/transactions and its
// /{token}/cancel, for one account. It forgets nothing, so do not run it for long.
package midtransfake

import (
	"cmp"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sekali-go/sekali/adapters/internal/fault"
)

// ServerKey is the default of [Config.ServerKey].
const ServerKey = "test-server-key"

const (
	maxBodyBytes = 16 << 10
	maxKeyBytes  = 46
	keyLifetime  = 5 * time.Minute
)

// Config holds a fake's settings. The zero value is a Midtrans with no faults.
type Config struct {
	ServerKey string
	// Now is the clock by which transactions expire and settle. The default is time.Now.
	Now func() time.Time
	// CodesInHTTP makes each answer's status_code its HTTP status too. By default
	// that is 200.
	CodesInHTTP bool
	// RefuseRepeatedRefundKey answers 406 to a refund_key that was used before. By
	// default the first answer is repeated. Midtrans documents both.
	RefuseRepeatedRefundKey bool
	// StatusLag is how long status does not show a new transaction or refund.
	StatusLag time.Duration
	// RefundLag is how long the bank takes to confirm a refund.
	RefundLag time.Duration

	// CallFaults and LookupFaults give the share of POSTs and of GETs, from 0 to 1,
	// that meets each fault.
	CallFaults, LookupFaults map[Fault]float64
	// UnreliableNotifications loses a quarter of the notifications, doubles
	// another quarter, and shuffles them.
	UnreliableNotifications bool
	// Seed fixes the faults, for requests that arrive in the same order.
	Seed uint64
}

// Server is the fake, as an [http.Handler]. It is safe for concurrent use.
type Server struct {
	cfg Config
	mux *http.ServeMux

	mu                        sync.Mutex
	random                    *rand.Rand
	calls, lookups            *fault.Plan
	held                      []func()
	keys                      map[string]keyed
	transactions              []*transaction
	byOrder, byID             map[string]*transaction
	refunds                   int
	denyRefunds, denyCaptures bool
	refundRefusal             RefundRefusal
	// pages has each Snap page by its token, and an order's newest by its order_id.
	pages      map[string]*page
	savedCards map[string]bool
	requests   map[string]int
	outbox     [][]byte
}

// New returns a fake with no transactions. It panics on a fault that does not
// exist, and on shares that do not add up to 1 or less.
func New(cfg Config) *Server {
	cfg.ServerKey = cmp.Or(cfg.ServerKey, ServerKey)
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	s := &Server{
		cfg: cfg, mux: http.NewServeMux(),
		random: rand.New(rand.NewPCG(cfg.Seed, 0)), //nolint:gosec // Faults must be repeatable.
		calls:  fault.NewPlan(Faults(), cfg.CallFaults), lookups: fault.NewPlan(Faults(), cfg.LookupFaults),
		keys: map[string]keyed{}, requests: map[string]int{},
		byOrder: map[string]*transaction{}, byID: map[string]*transaction{},
		pages: map[string]*page{}, savedCards: map[string]bool{},
	}
	s.route("POST /v2/charge", s.charge)
	s.route("POST /v2/capture", s.capture)
	s.route("POST /snap/v1/transactions", s.openPage)
	s.route("POST /snap/v1/transactions/{id}/cancel", s.cancelPage)
	s.route("GET /v2/{id}/status", s.status)
	s.route("POST /v2/{id}/expire", s.expire)
	s.route("POST /v2/{id}/cancel", s.cancel)
	s.route("POST /v2/{id}/refund", s.refund)
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// request is what an endpoint needs, and outlives the connection.
type request struct {
	id, key string
	body    []byte
	snap    bool
}

// endpoint runs under the server's lock.
type endpoint func(request) object

func (s *Server) route(pattern string, run endpoint) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
		req := request{id: r.PathValue("id"), body: body, snap: strings.HasPrefix(r.URL.Path, "/snap/")}
		w.Header().Set("Date", s.cfg.Now().UTC().Format(http.TimeFormat))
		user, password, _ := r.BasicAuth()
		switch {
		case user != s.cfg.ServerKey || password != "":
			s.reply(req, failure(401, "The server key is not known.")).write(w)
		case err != nil:
			s.reply(req, failure(413, "The request is too large.")).write(w)
		case len(body) > 0 && r.Header.Get("Content-Type") != "application/json":
			s.reply(req, failure(400, "The request must be application/json.")).write(w)
		default:
			if key := r.Header.Get("Idempotency-Key"); r.Method == http.MethodPost && len(key) <= maxKeyBytes {
				req.key = key
			}
			met, answer := s.receive(r.Method, req, run)
			s.suffer(w, req, met, answer)
		}
	})
}

// keyed is what an Idempotency-Key remembers. It has no answer while its request runs.
type keyed struct {
	answer object
	until  time.Time
}

// receive counts a request, and does its work unless a fault comes first.
func (s *Server) receive(method string, req request, run endpoint) (Fault, reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	source := s.lookups
	if method == http.MethodPost {
		source = s.calls
		s.count(req)
	}
	met := source.Next(s.random.Float64)
	if met == DropRequest || met == ErrorBefore || met == RateLimit {
		return met, reply{}
	}
	// A key spans all endpoints, and the new request's body does not matter.
	if first, ok := s.keys[req.key]; ok && s.cfg.Now().Before(first.until) {
		if first.answer == nil {
			return met, stillRunning
		}
		return met, s.reply(req, first.answer)
	}
	if met == Hold {
		s.remember(req.key, nil)
		s.held = append(s.held, func() { s.perform(req, run) })
		return met, reply{}
	}
	return met, s.reply(req, s.perform(req, run))
}

func (s *Server) perform(req request, run endpoint) object {
	answer := run(req)
	delete(s.keys, req.key)
	if code := answer.code(); code == 200 || code == 201 || answer["transaction_status"] == "expire" {
		s.remember(req.key, answer)
	}
	return answer
}

func (s *Server) remember(key string, answer object) {
	if key != "" {
		s.keys[key] = keyed{answer: answer, until: s.cfg.Now().Add(keyLifetime)}
	}
}

// object is a JSON object as Midtrans writes it.
type object map[string]any

func failure(code int, message string) object {
	return object{"status_code": strconv.Itoa(code), "status_message": message}
}

func (o object) code() int {
	text, _ := o["status_code"].(string)
	code, _ := strconv.Atoi(text)
	return code
}

func (o object) bytes() []byte {
	data, _ := json.Marshal(o) // It holds only what JSON can.
	return data
}

type reply struct {
	status int
	body   []byte
}

var stillRunning = reply{http.StatusAccepted, failure(202, "The first request with this key is still running.").bytes()}

func (s *Server) reply(req request, answer object) reply {
	switch code := answer.code(); {
	case req.snap && code >= 400: // Snap has its code in the HTTP status alone.
		return reply{code, object{"error_messages": []any{answer["status_message"]}}.bytes()}
	case req.snap && answer["token"] != nil:
		return reply{http.StatusCreated, answer.bytes()}
	case !req.snap && s.cfg.CodesInHTTP:
		return reply{code, answer.bytes()}
	}
	return reply{http.StatusOK, answer.bytes()}
}

func (r reply) write(w http.ResponseWriter) { fault.Answer(w, None, r.status, r.body) }
