// Package restfake is a fake HTTP payment provider, with a ledger and injectable
// faults, for tests and demonstrations.
//
//	POST /charges                       charge, under the Idempotency-Key header as reference
//	GET  /charges/{reference}           the charge, or 404 {"error":"not found"}
//	GET  /charges/by-id/{id}            the same, by the charge's own id
//	POST /charges/{reference}/complete  pay a pending charge
//	POST /charges/{reference}/reverse   return a paid charge's money
//	GET  /ledger                        the Summary; needs no token
//	GET  /statement.csv                 a row for each charge; needs no token
//
// A request is any JSON object. A charge is answered with its id, reference and
// status, and the request's amount and currency. It is paid (200), unless the
// request has "simulate": "declined" (402) or "simulate": "pending" (202). With
// "simulate": "rejected" it is refused, and leaves no charge: 422 {"error":"rejected"}.
package restfake

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/sekali-go/sekali/adapters/internal/fault"
)

const maxRequestBytes = 16 << 20

// Config holds a provider's settings. The zero value has no faults.
type Config struct {
	// Token, if set, must come with each request as a bearer token.
	Token string
	// Deduplicate answers a repeated reference with its first charge. Without it,
	// every request that arrives is charged.
	Deduplicate bool
	// ForgetAfter ends de-duplication that long after a reference's charge, by the
	// clock Now. The next request is charged anew. Zero means never.
	ForgetAfter time.Duration
	// NoLookup leaves out the lookup by reference. The one by id stays.
	NoLookup bool

	// CallFaults and LookupFaults give the share of requests, from 0 to 1, that
	// meets each fault.
	CallFaults, LookupFaults map[Fault]float64
	// Seed decides which requests those are, together with the request's JSON and
	// how often that JSON has come before. References and the order of arrival do
	// not count, so two clients that make the same payments meet the same faults.
	Seed uint64

	// Lag is how long lookups miss a new charge, by the clock Now.
	Lag time.Duration
	// Now is the clock. The default is [time.Now].
	Now func() time.Time
	// Latency is real time that passes before each call or lookup is answered.
	Latency time.Duration
	// SlowBy is the real time that [Slow] adds. The default is 2 s.
	SlowBy time.Duration

	// AfterCharge runs after each charge is in the ledger, whatever its status,
	// and before it is answered. It may block and use the provider, and runs
	// concurrently.
	AfterCharge func(Entry)
}

// Provider is the fake, as an [http.Handler]. It is safe for concurrent use.
type Provider struct {
	cfg Config
	mux *http.ServeMux

	mu             sync.Mutex
	calls, lookups faults
	accounts       map[string]*account
	order          []*account          // Those that had a call, by its arrival.
	charges        map[string]*account // The account of each charge, by its id.
	held           []call
	released       chan struct{}
}

// New returns a provider with an empty ledger. It panics if cfg names a fault
// that does not exist, or has shares that are negative or add up to more than 1.
func New(cfg Config) *Provider {
	cfg.SlowBy = cmp.Or(cfg.SlowBy, 2*time.Second)
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	p := &Provider{
		cfg:      cfg,
		mux:      http.NewServeMux(),
		calls:    newFaults("call", cfg.Seed, cfg.CallFaults),
		lookups:  newFaults("lookup", cfg.Seed, cfg.LookupFaults),
		accounts: map[string]*account{},
		charges:  map[string]*account{},
		released: make(chan struct{}),
	}
	p.mux.HandleFunc("POST /charges", p.serveCall)
	if !cfg.NoLookup {
		p.mux.HandleFunc("GET /charges/{reference}", p.serveLookup)
	}
	p.mux.HandleFunc("GET /charges/by-id/{id}", p.serveLookup)
	p.mux.HandleFunc("POST /charges/{reference}/complete", p.serveChange(Pending, Paid))
	p.mux.HandleFunc("POST /charges/{reference}/reverse", p.serveChange(Paid, Reversed))
	p.mux.HandleFunc("GET /ledger", func(w http.ResponseWriter, _ *http.Request) {
		reply{http.StatusOK, p.Summary()}.write(w)
	})
	p.mux.HandleFunc("GET /statement.csv", p.serveStatement)
	return p
}

func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) { p.mux.ServeHTTP(w, r) }

// call is one POST /charges that arrived.
type call struct {
	account *account
	fields  map[string]json.RawMessage
}

func (p *Provider) serveCall(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	var c call
	valid := err == nil && json.Unmarshal(body, &c.fields) == nil && c.fields != nil
	payment := identify(c.fields)

	p.mu.Lock()
	c.account = p.receive(r.Header.Get("Idempotency-Key"), body, payment)
	met, released := None, p.released
	if valid && p.authorized(r) {
		met = p.calls.next(payment)
	}
	c.account.faults = append(c.account.faults, met)
	if met == Hold {
		p.held = append(p.held, c)
	}
	p.mu.Unlock()

	switch {
	case !p.authorized(r):
		unauthorized.write(w)
	case !valid:
		failure(http.StatusBadRequest, "the body must be a JSON object").write(w)
	default:
		p.suffer(w, r, met, released, func() reply { return p.apply(c) })
	}
}

// identify returns what two clients' requests for one payment have in common.
func identify(fields map[string]json.RawMessage) string {
	fields = maps.Clone(fields)
	delete(fields, "reference")
	sorted, _ := json.Marshal(fields) // The values were just decoded.
	return string(sorted)
}

func (p *Provider) apply(c call) reply {
	if string(c.fields["simulate"]) == `"rejected"` {
		return failure(http.StatusUnprocessableEntity, "rejected")
	}
	p.mu.Lock()
	if earlier, ok := p.remembered(c.account); ok {
		defer p.mu.Unlock()
		return earlier.reply()
	}
	answer, entry := p.charge(c).reply(), c.account.entry()
	p.mu.Unlock()
	if p.cfg.AfterCharge != nil {
		p.cfg.AfterCharge(entry)
	}
	return answer
}

// remembered returns the charge with which a repeated reference is answered.
func (p *Provider) remembered(a *account) (charge, bool) {
	if !p.cfg.Deduplicate || len(a.charges) == 0 {
		return charge{}, false
	}
	latest := a.charges[len(a.charges)-1]
	return latest, p.cfg.ForgetAfter == 0 || p.cfg.Now().Sub(latest.at) < p.cfg.ForgetAfter
}

// serveLookup answers with the latest charge that fits the path.
func (p *Provider) serveLookup(w http.ResponseWriter, r *http.Request) {
	if !p.authorized(r) {
		unauthorized.write(w)
		return
	}
	p.mu.Lock()
	id := r.PathValue("id")
	a := cmp.Or(p.charges[id], p.account(r.PathValue("reference")))
	a.lookups++
	met, released := p.lookups.next(a.payment), p.released
	p.mu.Unlock()

	p.suffer(w, r, met, released, func() reply {
		visible := p.cfg.Now().Add(-p.cfg.Lag)
		p.mu.Lock()
		defer p.mu.Unlock()
		for i := len(a.charges) - 1; i >= 0; i-- {
			if c := a.charges[i]; (id == "" || c.ID == id) && (p.cfg.Lag == 0 || !c.at.After(visible)) {
				return reply{http.StatusOK, c}
			}
		}
		return failure(http.StatusNotFound, "not found")
	})
}

func (p *Provider) serveChange(from, to Status) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !p.authorized(r):
			unauthorized.write(w)
		case p.change(r.PathValue("reference"), from, to):
			w.WriteHeader(http.StatusNoContent)
		default:
			failure(http.StatusConflict, "no "+string(from)+" charge has this reference").write(w)
		}
	}
}

func (p *Provider) authorized(r *http.Request) bool {
	return p.cfg.Token == "" || r.Header.Get("Authorization") == "Bearer "+p.cfg.Token
}

// reply is an answer that is yet to be written.
type reply struct {
	code int
	body any
}

var unauthorized = failure(http.StatusUnauthorized, "unauthorized")

func failure(code int, message string) reply {
	return reply{code, map[string]string{"error": message}}
}

func (r reply) bytes() []byte {
	body, _ := json.Marshal(r.body) // Every body is one of this package's own types.
	return append(body, '\n')
}

func (r reply) write(w http.ResponseWriter) { fault.Answer(w, None, r.code, r.bytes()) }
