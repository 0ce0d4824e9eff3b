//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/internal/crashtest/plan"
)

// tap stands in front of the fakes. It notes every call that arrives, and deals the faults.
type tap struct {
	mu                    sync.Mutex
	now                   time.Time // The fakes' clock, which stands still during a request.
	fakes                 map[string]fake
	midtrans              midtransFake
	calls, tokens, others *deck
	payments              map[int64]plan.Payment
	// arrived counts each payment's calls, and held delivers the one that a script holds back.
	arrived map[int64]int
	held    map[int64]func()
	lines   map[string]*plan.Line
	faults  map[string]int
	healed  bool
	owed    int // Late requests and pending payments.
}

func newTap(load plan.Load) *tap {
	random := rand.New(rand.NewPCG(load.Seed, 1)) //nolint:gosec // Faults are meant to be repeatable.
	t := &tap{
		calls: newDeck(random, map[string]int{
			lostRequest: 1, lateRequest: 2, lostAnswer: 6, lateAnswer: 2, cutAnswer: 2, notJSON: 2,
			errorBefore: 1, errorAfter: 2, rateLimit: 2,
		}),
		tokens:   newDeck(random, map[string]int{badToken: 3}),
		others:   newDeck(random, map[string]int{lostRequest: 2, lateRequest: 1, lostAnswer: 2, lateAnswer: 1, cutAnswer: 2, notJSON: 2}),
		lines:    map[string]*plan.Line{},
		faults:   map[string]int{laggingLookup: 0, otherFault: 0},
		payments: map[int64]plan.Payment{}, arrived: map[int64]int{}, held: map[int64]func(){},
	}
	for _, p := range load.List() {
		t.payments[p.Amount] = p
	}
	for _, fault := range slices.Concat(t.calls.cards, t.tokens.cards) {
		t.faults[fault] = 0
	}
	delete(t.faults, "")
	now := func() time.Time { return t.now }
	t.midtrans = midtransFake{midtransfake.New(midtransfake.Config{Now: now, StatusLag: plan.Lag})}
	t.fakes = map[string]fake{
		"/v1":   stripeFake{stripefake.New(stripefake.Config{Now: now}), map[string]charge{}, map[string]string{}},
		"/v2":   t.midtrans,
		"/snap": t.midtrans,
	}
	for _, kind := range plan.RESTKinds() {
		config := restfake.Config{Now: now, Lag: plan.Lag, Deduplicate: kind.Window() > 0, ForgetAfter: kind.Window()}
		t.fakes["/"+string(kind)] = restFake{restfake.New(config)}
	}
	return t
}

func (t *tap) routes() http.Handler {
	mux := http.NewServeMux()
	for prefix, f := range t.fakes {
		var handler http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { t.serve(f, w, r) })
		if _, isREST := f.(restFake); isREST {
			handler = http.StripPrefix(prefix, handler)
		}
		mux.Handle(prefix+"/", handler)
	}
	mux.HandleFunc("POST /heal", func(http.ResponseWriter, *http.Request) { t.locked(func() { t.healed = true }) })
	mux.HandleFunc("GET /ledger", t.serveLedger)
	mux.HandleFunc("POST /holds", t.serveHolds)
	mux.HandleFunc("POST /visit", t.serveVisit)
	return mux
}

func (t *tap) locked(work func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.now = time.Now()
	work()
}

// later needs the lock.
func (t *tap) later(wait time.Duration, work func()) {
	t.owed++
	time.AfterFunc(wait, func() { t.locked(func() { work(); t.owed-- }) })
}

func (t *tap) line(reference string) *plan.Line {
	if t.lines[reference] == nil {
		t.lines[reference] = &plan.Line{Reference: reference}
	}
	return t.lines[reference]
}

const (
	// latency keeps calls in flight for a kill to land on.
	latency = 5 * time.Millisecond
	// lateBy is how long a late answer is held.
	lateBy = plan.Timeout + 200*time.Millisecond
	// heldFor is the longest that a script holds a request back.
	heldFor = 3 * plan.Timeout
	// customerDelay is how long a payment stays pending.
	customerDelay = 400 * time.Millisecond
)

func (t *tap) serve(f fake, w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler) // Its sender died halfway.
	}
	r = r.Clone(context.WithoutCancel(r.Context()))
	r.Body = io.NopCloser(bytes.NewReader(body))
	var fault string
	answer := httptest.NewRecorder()
	t.locked(func() { fault = t.receive(f, r, body, answer) })
	time.Sleep(latency)

	text := answer.Body.Bytes()
	switch fault {
	case lostRequest, lateRequest, heldRequest, lostAnswer:
		panic(http.ErrAbortHandler)
	case lateAnswer:
		time.Sleep(lateBy)
	case notJSON:
		text = bytes.ReplaceAll(text, []byte(`:`), []byte{0xff})
	}
	maps.Copy(w.Header(), answer.Header())
	w.Header().Set("Content-Length", strconv.Itoa(len(text)))
	w.WriteHeader(answer.Code)
	if fault == cutAnswer {
		text = text[:len(text)/2] // The server then closes the connection.
	}
	_, _ = w.Write(text)
}

// receive hands a request to its fake now, later or never.
func (t *tap) receive(f fake, r *http.Request, body []byte, answer *httptest.ResponseRecorder) (fault string) {
	c, isCall := f.call(r, body)
	deliver := func(answer *httptest.ResponseRecorder) { t.deliverOther(f, r, answer, c) }
	if isCall {
		fault = t.faultFor(c)
		call := t.note(c, fault)
		deliver = func(answer *httptest.ResponseRecorder) { t.deliverCall(f, r, answer, c, call, fault) }
		if wake := t.held[c.amount]; wake != nil {
			t.later(20*latency, wake)
		}
	} else if !t.healed {
		if fault = t.others.deal(); fault != "" {
			t.faults[otherFault]++
		}
	}
	switch fault {
	case lostRequest:
	case lateRequest: // It lands before the deadline, within the grace, or after it.
		wait := time.Duration(t.calls.random.Int64N(int64(plan.Timeout + 2*plan.Grace)))
		t.later(wait, func() { deliver(httptest.NewRecorder()) })
	case heldRequest:
		t.held[c.amount] = sync.OnceFunc(func() { deliver(httptest.NewRecorder()) })
		t.later(heldFor, t.held[c.amount])
	default:
		deliver(answer)
	}
	return fault
}

// note adds a call to the ledger.
func (t *tap) note(c charge, fault string) *plan.Call {
	line, call := t.line(c.reference), &plan.Call{Sender: c.sender, At: t.now, Ended: t.now.Add(latency)}
	if fault == lateAnswer {
		call.Ended = call.Ended.Add(lateBy)
	}
	line.Amount, line.Calls = c.amount, append(line.Calls, call)
	return call
}

func (t *tap) deliverCall(f fake, r *http.Request, answer *httptest.ResponseRecorder, c charge, call *plan.Call, fault string) {
	p := t.payments[c.amount]
	switch native, isNative := nativeFaults[fault]; {
	case p.Kind.RefusesStale() && t.now.After(call.Deadline.Add(plan.Grace)):
		http.Error(answer, "the request has expired", http.StatusRequestTimeout)
		return
	case fault == badToken:
		call.Status = http.StatusUnauthorized
		http.Error(answer, "the token is wrong", call.Status)
		return
	case isNative:
		call.Status = native.status
		f.failNextCall(native.name)
	}
	if request := call.Request; request != nil {
		if p.Fate == plan.Underpays {
			request = plan.Payment{Amount: p.Amount / 10, Fate: plan.Pays}.Request()
		}
		r.Body = io.NopCloser(bytes.NewReader(request))
	}
	f.ServeHTTP(answer, r)
	if fault != rateLimit && fault != errorBefore {
		call.ActedAt = t.now
		t.later(customerDelay, func() { f.complete(c.reference) })
	}
}

func (t *tap) deliverOther(f fake, r *http.Request, answer *httptest.ResponseRecorder, c charge) {
	f.ServeHTTP(answer, r)
	if page := (plan.Visit{}); answer.Code == http.StatusCreated && json.Unmarshal(answer.Body.Bytes(), &page) == nil {
		t.line(c.reference).Amount, t.line(c.reference).Page = c.amount, page.Token
	}
	missed, closed := f.observe(r, answer)
	if line := t.lines[missed]; line != nil && slices.ContainsFunc(line.Calls, (*plan.Call).Acted) {
		t.faults[laggingLookup]++
	}
	if closed != "" && t.line(closed).ClosedAt.IsZero() {
		t.line(closed).ClosedAt = t.now
	}
}

// serveLedger waits until nothing that has arrived can still move money.
func (t *tap) serveLedger(w http.ResponseWriter, r *http.Request) {
	var ledger []byte
	for ledger == nil && r.Context().Err() == nil {
		time.Sleep(20 * time.Millisecond)
		t.locked(func() {
			if t.owed > 0 {
				return
			}
			for _, f := range t.fakes {
				for reference, moved := range f.movements() {
					t.line(reference).Moved = moved
				}
			}
			ledger, _ = json.Marshal(plan.Ledger{Lines: slices.Collect(maps.Values(t.lines)), Faults: t.faults}) // It holds only what JSON can.
		})
	}
	_, _ = w.Write(ledger)
}
