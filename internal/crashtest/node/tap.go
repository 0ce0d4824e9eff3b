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

// The faults of the wire, which meet any request.
const (
	lostRequest = "lost request"
	lateRequest = "late request"
	lostAnswer  = "lost answer"
	lateAnswer  = "late answer"
	cutAnswer   = "garbled answer: cut short"
	notJSON     = "garbled answer: not JSON"
)

// The faults of a provider, which meet only calls.
const (
	errorBefore = "500 before charging"
	errorAfter  = "500 after charging"
	rateLimit   = "429"
)

// What is counted without being dealt.
const (
	laggingLookup = "lagging lookup"
	otherFault    = "lookup, prepare or cancel that met one of these"
)

var nativeFaults = map[string]string{errorBefore: "error-before", errorAfter: "error-after", rateLimit: "rate-limit"}

// deck deals faults in a shuffled order, so that each comes in every round.
type deck struct {
	random *rand.Rand
	cards  []string
	dealt  int
}

func newDeck(random *rand.Rand, faults map[string]int) *deck {
	d := &deck{random: random}
	for _, fault := range slices.Sorted(maps.Keys(faults)) {
		d.cards = append(d.cards, slices.Repeat([]string{fault}, faults[fault])...)
	}
	d.cards = append(d.cards, make([]string, 200-len(d.cards))...)
	return d
}

func (d *deck) deal() string {
	if d.dealt%len(d.cards) == 0 {
		d.random.Shuffle(len(d.cards), func(i, j int) { d.cards[i], d.cards[j] = d.cards[j], d.cards[i] })
	}
	d.dealt++
	return d.cards[(d.dealt-1)%len(d.cards)]
}

// tap stands in front of the fakes. It notes every call that arrives, and deals the faults.
type tap struct {
	mu            sync.Mutex
	now           time.Time // The fakes' clock, which stands still during a request.
	fakes         map[string]fake
	calls, others *deck
	lines         map[string]*plan.Line
	faults        map[string]int
	healed        bool
	owed          int // Late requests and pending payments.
}

func newTap(seed uint64) *tap {
	random := rand.New(rand.NewPCG(seed, 1)) //nolint:gosec // Faults are meant to be repeatable.
	t := &tap{
		calls: newDeck(random, map[string]int{
			lostRequest: 1, lateRequest: 2, lostAnswer: 6, lateAnswer: 2, cutAnswer: 2, notJSON: 2,
			errorBefore: 1, errorAfter: 2, rateLimit: 2,
		}),
		others: newDeck(random, map[string]int{lostRequest: 2, lateRequest: 1, lostAnswer: 2, lateAnswer: 1, cutAnswer: 2, notJSON: 2}),
		lines:  map[string]*plan.Line{},
		faults: map[string]int{laggingLookup: 0, otherFault: 0},
	}
	for _, fault := range t.calls.cards {
		t.faults[fault] = 0
	}
	delete(t.faults, "")
	now := func() time.Time { return t.now }
	t.fakes = map[string]fake{
		"/charges": restFake{restfake.New(restfake.Config{Now: now, Lag: plan.Lag})},
		"/v1":      stripeFake{stripefake.New(stripefake.Config{Now: now}), map[string]charge{}, map[string]string{}},
		"/v2":      midtransFake{midtransfake.New(midtransfake.Config{Now: now, StatusLag: plan.Lag})},
	}
	return t
}

func (t *tap) routes() http.Handler {
	mux := http.NewServeMux()
	for prefix, f := range t.fakes {
		handler := func(w http.ResponseWriter, r *http.Request) { t.serve(f, w, r) }
		mux.HandleFunc(prefix, handler)
		mux.HandleFunc(prefix+"/", handler)
	}
	mux.HandleFunc("POST /heal", func(http.ResponseWriter, *http.Request) { t.locked(func() { t.healed = true }) })
	mux.HandleFunc("GET /ledger", t.serveLedger)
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

// latency keeps calls in flight for a kill to land on.
const latency = 5 * time.Millisecond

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
	case lostRequest, lateRequest, lostAnswer:
		panic(http.ErrAbortHandler)
	case lateAnswer:
		time.Sleep(plan.Timeout + 200*time.Millisecond)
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

// receive notes a request, and hands it to its fake now, later or never.
func (t *tap) receive(f fake, r *http.Request, body []byte, answer *httptest.ResponseRecorder) (fault string) {
	c, isCall := f.call(r, body)
	deliver := func(answer *httptest.ResponseRecorder) { t.deliverOther(f, r, answer) }
	switch {
	case t.healed:
	case isCall:
		if fault = t.calls.deal(); fault != "" {
			t.faults[fault]++
		}
	default:
		if fault = t.others.deal(); fault != "" {
			t.faults[otherFault]++
		}
	}
	if isCall {
		line, call := t.line(c.reference), &plan.Call{At: t.now, Deadline: c.deadline}
		line.Amount, line.Calls = c.amount, append(line.Calls, call)
		deliver = func(answer *httptest.ResponseRecorder) { t.deliverCall(f, r, answer, c, call, fault) }
	}
	switch fault {
	case lostRequest:
	case lateRequest: // It lands before the deadline, within the grace, or after it.
		wait := time.Duration(t.calls.random.Int64N(int64(plan.Timeout + 2*plan.Grace)))
		t.later(wait, func() { deliver(httptest.NewRecorder()) })
	default:
		deliver(answer)
	}
	return fault
}

// customerDelay is how long a payment stays pending.
const customerDelay = 400 * time.Millisecond

func (t *tap) deliverCall(f fake, r *http.Request, answer *httptest.ResponseRecorder, c charge, call *plan.Call, fault string) {
	if c.expires && t.now.After(c.deadline.Add(plan.Grace)) {
		http.Error(answer, "the request has expired", http.StatusRequestTimeout)
		return
	}
	if native, ok := nativeFaults[fault]; ok {
		f.failNextCall(native)
	}
	f.ServeHTTP(answer, r)
	call.Limited, call.Acted = fault == rateLimit, fault != rateLimit && fault != errorBefore
	if call.Acted {
		t.later(customerDelay, func() { f.complete(c.reference) })
	}
}

func (t *tap) deliverOther(f fake, r *http.Request, answer *httptest.ResponseRecorder) {
	f.ServeHTTP(answer, r)
	missed, closed := f.observe(r, answer)
	if line := t.lines[missed]; line != nil && slices.ContainsFunc(line.Calls, func(c *plan.Call) bool { return c.Acted }) {
		line.Missed++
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
