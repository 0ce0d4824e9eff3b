// Package plan holds what the crash test's processes agree on: the payments, the
// time limits, and the form of answers and of the ledger.
package plan

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/sekali-go/sekali/operation"
)

// The time limits. They are short, so that a run crosses each of them many times.
const (
	// Timeout is that of every kind and every middleware.
	Timeout = time.Second
	// Lag is how long the REST and Midtrans lookups miss a new payment.
	Lag = 300 * time.Millisecond
	// Grace is how long after its deadline the provider still takes a [Presuming] call.
	Grace = 500 * time.Millisecond
	// AbsentAfter is above Grace plus Lag, so it is true however long a process stalls.
	AbsentAfter = time.Second
	// Pause outlasts a call's deadline and its presumption.
	Pause = Timeout + AbsentAfter + 500*time.Millisecond
)

// Scope and Token are those of the only client.
const (
	Scope = "shop"
	Token = "crashtest-token-on-loopback-only"
)

// The kinds.
const (
	// Plain is a REST provider that charges for every request, and has no fence.
	Plain = "rest"
	// Presuming is the same with AbsentAfter.
	Presuming = "rest-presuming"
	Stripe    = "stripe"
	Midtrans  = "midtrans"
)

// Kinds returns every kind.
func Kinds() []string { return []string{Plain, Presuming, Stripe, Midtrans} }

// Way is how a client makes a payment.
type Way string

// The ways.
const (
	Do           Way = "do"
	Submit       Way = "submit"
	InTx         Way = "in-tx"
	Resumable    Way = "resumable"
	Once         Way = "once"
	Gateway      Way = "gateway"
	GatewayAsync Way = "gateway-async"
)

// Fate is what the provider does with a call that reaches it.
type Fate string

// The fates. A payment that pends is paid a little later, unless it was closed.
const (
	Pays     Fate = "pays"
	Declines Fate = "declines"
	Pends    Fate = "pends"
)

// Payment is one intent of one client.
type Payment struct {
	// Amount is unique, which lets the provider count by payment under any reference.
	Amount int64
	Kind   string
	Way    Way
	Fate   Fate
	// Subject is set on payments that compete for it.
	Subject string
	// Twice sends the first request to two workers at once.
	Twice bool
	// Cancel races a cancel against the payment, CancelLead ahead of it or behind it.
	Cancel     bool
	CancelLead time.Duration
}

// Name returns the payment's idempotency key.
func (p Payment) Name() string { return "pay-" + strconv.FormatInt(p.Amount, 10) }

// Key returns the key of a payment that does not go through the middleware.
func (p Payment) Key() operation.Key { return operation.Key{Scope: Scope, Name: p.Name()} }

// Request returns the request that the payment's kind takes.
func (p Payment) Request() json.RawMessage {
	switch p.Kind {
	case Stripe:
		method := map[Fate]string{Pays: "pm_card_visa", Declines: "pm_card_chargeDeclined", Pends: "pm_card_authenticationRequired"}
		return fmt.Appendf(nil, `{"amount":%d,"currency":"usd","payment_method":%q}`, p.Amount, method[p.Fate])
	case Midtrans:
		method := map[Fate]string{
			Pays:     `"credit_card","credit_card":{"token_id":"card-accepted"}`,
			Declines: `"credit_card","credit_card":{"token_id":"card-denied"}`,
			Pends:    `"bank_transfer","bank_transfer":{"bank":"bca"}`,
		}
		return fmt.Appendf(nil, `{"transaction_details":{"gross_amount":%d},"payment_type":%s}`, p.Amount, method[p.Fate])
	}
	simulate := map[Fate]string{Pays: "paid", Declines: "declined", Pends: "pending"}
	return fmt.Appendf(nil, `{"amount":%d,"currency":"usd","simulate":%q,"kind":%q}`, p.Amount, simulate[p.Fate], p.Kind)
}

// Payments returns n payments.
func Payments(random *rand.Rand, n int) []Payment {
	ways := []Way{Do, Do, Do, Do, Submit, InTx, Resumable, Once, Gateway, GatewayAsync}
	fates := []Fate{Pays, Pays, Pays, Pays, Pays, Pays, Pays, Pays, Declines, Pends}
	payments := make([]Payment, n)
	for i := range payments {
		p := Payment{
			Amount: int64(1000 + i), Kind: pick(random, Kinds()), Way: pick(random, ways), Fate: pick(random, fates),
			Twice: random.IntN(10) == 0,
		}
		if i%20 < 2 { // Neighbours start at the same time, so they make close rivals.
			p.Subject, p.Way = "order:"+strconv.Itoa(i/20), pick(random, []Way{Do, Submit, Gateway})
		}
		switch p.Way {
		case Once:
			p.Kind, p.Fate = Plain, pick(random, []Fate{Pays, Declines})
		case Do, Submit, Gateway:
			if p.Cancel = random.IntN(6) == 0; p.Cancel {
				p.CancelLead = time.Duration(10-random.IntN(60)) * time.Millisecond
				p.Fate = pick(random, []Fate{p.Fate, Pends}) // A pending payment gives the cancel something to close.
			}
		case InTx, Resumable, GatewayAsync:
		}
		payments[i] = p
	}
	return payments
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }
