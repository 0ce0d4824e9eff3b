package restfake

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Status is the state of a charge.
type Status string

// The statuses. Money has moved for Paid, and has moved and come back for Reversed.
const (
	Paid     Status = "paid"
	Declined Status = "declined"
	Pending  Status = "pending"
	Reversed Status = "reversed"
)

// Entry is the ledger's line for one reference. A call without an
// Idempotency-Key gets a reference of its own, which starts with "none-".
type Entry struct {
	Reference string
	// Body is that of the first call, as it arrived.
	Body json.RawMessage
	// Requests counts the calls that arrived, whatever became of them.
	Requests int
	// Movements counts the times that money moved, whether or not it came back.
	Movements int
	Lookups   int
	// Faults has the fault that each call met.
	Faults []Fault
	// ID and Status are those of the latest charge, and empty if there is none.
	ID     string
	Status Status
}

// Summary is the ledger's totals.
type Summary struct {
	// References counts those that had a call.
	References int `json:"references"`
	Requests   int `json:"requests"`
	Movements  int `json:"movements"`
	Lookups    int `json:"lookups"`
	// Faults counts the calls that met one.
	Faults int `json:"faults"`
	// Declined, Pending and Reversed count references by their latest charge.
	Declined int `json:"declined"`
	Pending  int `json:"pending"`
	Reversed int `json:"reversed,omitzero"`
	// SentTwice and ChargedTwice count the references with more than one request,
	// and with more than one movement.
	SentTwice    int `json:"sent_twice"`
	ChargedTwice int `json:"charged_twice"`
}

// Entry returns a reference's line. Its counts are zero if it was never seen.
func (p *Provider) Entry(reference string) Entry {
	p.mu.Lock()
	defer p.mu.Unlock()
	if a := p.accounts[reference]; a != nil {
		return a.entry()
	}
	return Entry{Reference: reference}
}

// Ledger returns a line for each reference that had a call, in order of arrival.
func (p *Provider) Ledger() []Entry {
	p.mu.Lock()
	defer p.mu.Unlock()
	entries := make([]Entry, len(p.order))
	for i, a := range p.order {
		entries[i] = a.entry()
	}
	return entries
}

// Summary adds the ledger up.
func (p *Provider) Summary() Summary {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := Summary{References: len(p.order)}
	for _, a := range p.accounts {
		e := a.entry()
		s.Requests += e.Requests
		s.Movements += e.Movements
		s.Lookups += e.Lookups
		s.Declined += count(e.Status == Declined)
		s.Pending += count(e.Status == Pending)
		s.Reversed += count(e.Status == Reversed)
		s.SentTwice += count(e.Requests > 1)
		s.ChargedTwice += count(e.Movements > 1)
		for _, fault := range e.Faults {
			s.Faults += count(fault != None)
		}
	}
	return s
}

// serveStatement writes every charge, as a provider's export would.
func (p *Provider) serveStatement(w http.ResponseWriter, _ *http.Request) {
	rows := [][]string{{"date", "id", "reference", "status", "amount", "currency"}}
	text := func(value json.RawMessage) string { return strings.Trim(string(value), `"`) }
	p.mu.Lock()
	for _, a := range p.order {
		for _, c := range a.charges {
			rows = append(rows, []string{c.at.UTC().Format(time.RFC3339), c.ID, c.Reference, string(c.Status), text(c.Amount), text(c.Currency)})
		}
	}
	p.mu.Unlock()
	w.Header().Set("Content-Type", "text/csv")
	_ = csv.NewWriter(w).WriteAll(rows) // Only the client's leaving can fail it.
}

// Complete gives a reference's pending charges a status, and reports whether it had any.
func (p *Provider) Complete(reference string, status Status) bool {
	return p.change(reference, Pending, status)
}

// Reverse returns the money of a reference's paid charges, and reports whether it had any.
func (p *Provider) Reverse(reference string) bool { return p.change(reference, Paid, Reversed) }

func (p *Provider) change(reference string, from, to Status) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	found := false
	if a := p.accounts[reference]; a != nil {
		for i := range a.charges {
			if a.charges[i].Status == from {
				a.charges[i].Status, found = to, true
			}
		}
	}
	return found
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}

// account is all that happened under one reference. It and the functions below
// need the provider's lock.
type account struct {
	reference string
	body      []byte
	payment   string
	faults    []Fault // One for each call.
	charges   []charge
	lookups   int
}

type charge struct {
	ID        string          `json:"id"`
	Reference string          `json:"reference"`
	Status    Status          `json:"status"`
	Amount    json.RawMessage `json:"amount,omitempty"`
	Currency  json.RawMessage `json:"currency,omitempty"`
	at        time.Time
}

func (c charge) reply() reply {
	switch c.Status {
	case Declined:
		return reply{http.StatusPaymentRequired, c}
	case Pending:
		return reply{http.StatusAccepted, c}
	}
	return reply{http.StatusOK, c}
}

func (p *Provider) account(reference string) *account {
	a := p.accounts[reference]
	if a == nil {
		a = &account{reference: reference}
		p.accounts[reference] = a
	}
	return a
}

func (p *Provider) receive(reference string, body []byte, payment string) *account {
	if reference == "" {
		reference = fmt.Sprintf("none-%d", len(p.order)+1)
	}
	a := p.account(reference)
	if len(a.faults) == 0 {
		a.body, a.payment = body, payment
		p.order = append(p.order, a)
	}
	return a
}

func (p *Provider) charge(c call) charge {
	status := Paid
	switch string(c.fields["simulate"]) {
	case `"declined"`:
		status = Declined
	case `"pending"`:
		status = Pending
	}
	made := charge{
		ID: fmt.Sprintf("ch_%06d", len(p.charges)+1), Reference: c.account.reference, Status: status,
		Amount: c.fields["amount"], Currency: c.fields["currency"], at: p.cfg.Now(),
	}
	c.account.charges = append(c.account.charges, made)
	p.charges[made.ID] = c.account
	return made
}

func (a *account) entry() Entry {
	e := Entry{
		Reference: a.reference, Body: slices.Clone(a.body),
		Requests: len(a.faults), Lookups: a.lookups, Faults: slices.Clone(a.faults),
	}
	for _, c := range a.charges {
		e.ID, e.Status = c.ID, c.Status
		e.Movements += count(c.Status == Paid || c.Status == Reversed)
	}
	return e
}
