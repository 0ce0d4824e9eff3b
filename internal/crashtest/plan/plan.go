// Package plan holds what the crash test's processes agree on: the payments, the
// time limits, and the form of answers and of the ledger.
package plan

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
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
	// Grace is how long after its deadline the provider still takes a call: see [Kind.RefusesStale].
	Grace = 500 * time.Millisecond
	// AbsentAfter is above Grace plus Lag, so it is true however long a process stalls.
	AbsentAfter = time.Second
	// Window is how long the [Forgetting] provider de-duplicates.
	Window = 6 * time.Second
	// Pause outlasts a call's deadline and its presumption.
	Pause = Timeout + AbsentAfter + 500*time.Millisecond
)

// Scope and Token are those of the only client.
const (
	Scope = "shop"
	Token = "crashtest-token-on-loopback-only"
)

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

// Submits reports whether a dispatcher sends the call, and not the caller.
func (w Way) Submits() bool { return w == Submit || w == InTx || w == GatewayAsync }

// Fate is what the provider does with a call that reaches it.
type Fate string

// The fates. A payment that pends is paid a little later, unless it was closed.
// On a [Page], its customer first tries a card that is denied.
const (
	Pays     Fate = "pays"
	Declines Fate = "declines"
	Pends    Fate = "pends"
	// Underpays answers "paid" for less than was asked.
	Underpays Fate = "underpays"
	// Rejects refuses the request itself, which can never pass.
	Rejects Fate = "rejects"
)

// Script is a sequence of faults that chance would seldom deal.
type Script string

// The scripts. In each, the sender of the first call gets no answer.
const (
	// WakesLate holds the first call back until its repeat has been answered.
	WakesLate Script = "wakes late"
	// RepeatRefused does the same, and answers the repeat with a 401.
	RepeatRefused Script = "repeat refused"
	// CancelBetween holds the first call back, while the client cancels and then asks again.
	CancelBetween Script = "cancel between"
	// WindowEnds charges, and the client stays away until the provider has forgotten that.
	WindowEnds Script = "window ends"
	// CallLost loses the first call of a payment that no caller will try again.
	CallLost Script = "call lost"
)

// Payment is one intent of one client.
type Payment struct {
	// Amount is unique, which lets the provider count by payment under any reference.
	Amount int64
	Kind   Kind
	Way    Way
	Fate   Fate
	Script Script
	// Hold is the provider's id for what a [Capture] captures.
	Hold string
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
		method := map[Fate]string{
			Pays: "pm_card_visa", Declines: "pm_card_chargeDeclined", Pends: "pm_card_authenticationRequired", Rejects: "pm_missing",
		}
		return fmt.Appendf(nil, `{"amount":%d,"currency":"usd","payment_method":%q}`, p.Amount, method[p.Fate])
	case Midtrans:
		method := map[Fate]string{
			Pays:     `"credit_card","credit_card":{"token_id":"card-accepted"}`,
			Declines: `"credit_card","credit_card":{"token_id":"card-denied"}`,
			Pends:    `"bank_transfer","bank_transfer":{"bank":"bca"}`,
		}
		return fmt.Appendf(nil, `{"transaction_details":{"gross_amount":%d},"payment_type":%s}`, p.Amount, method[p.Fate])
	case Page:
		return fmt.Appendf(nil, `{"transaction_details":{"gross_amount":%d}}`, p.Amount)
	case Capture:
		return fmt.Appendf(nil, `{"transaction_id":%q,"gross_amount":%d}`, p.Hold, p.Amount)
	default:
		simulate := map[Fate]string{Pays: "paid", Underpays: "paid", Declines: "declined", Pends: "pending"}
		return fmt.Appendf(nil, `{"amount":%d,"currency":"usd","simulate":%q}`, p.Amount, simulate[p.Fate])
	}
}

// Load is all that decides the payments, so that each process can work them out.
type Load struct {
	Seed     uint64
	Payments int
	// Restorable leaves out what no restore can keep: cancels, exclusive subjects, Once
	// handlers and kinds without a lookup.
	Restorable bool
}

// List returns the payments.
func (l Load) List() []Payment {
	random := rand.New(rand.NewPCG(l.Seed, 2)) //nolint:gosec // Runs are meant to be repeatable.
	kinds, ways := Kinds(), []Way{Do, Do, Do, Do, Submit, InTx, Resumable, Once, Gateway, GatewayAsync}
	if l.Restorable {
		kinds = slices.DeleteFunc(append(kinds, Plain, Plain, Presuming), func(k Kind) bool { return !k.HasLookup() })
		ways = slices.DeleteFunc(ways, func(w Way) bool { return w == Once })
	}
	payments := make([]Payment, l.Payments)
	for i := range payments {
		p := Payment{Amount: int64(1000 + i), Kind: pick(random, kinds), Way: pick(random, ways), Twice: random.IntN(10) == 0}
		p.Fate = pickFate(random, p.Kind)
		if p.Kind == Page { // These ways hand the page to the caller.
			p.Way = pick(random, []Way{Do, Submit, Gateway})
		}
		switch {
		case l.Restorable:
		case i%20 == 10:
			p = scripted(p.Amount, i/20)
		case i%20 < 2: // Neighbours start at the same time, so they make close rivals.
			p.Subject, p.Way = "order:"+strconv.Itoa(i/20), pick(random, []Way{Do, Submit, Gateway})
			p.maybeCancel(random)
		case p.Way == Once:
			p.Kind, p.Fate = Plain, pick(random, []Fate{Pays, Declines})
		case p.Way == Do, p.Way == Submit, p.Way == Gateway:
			p.maybeCancel(random)
		}
		payments[i] = p
	}
	return payments
}

func pickFate(random *rand.Rand, kind Kind) Fate {
	switch n := random.IntN(20); {
	case kind == Capture:
	case kind == Page:
		return pick(random, []Fate{Pays, Pends})
	case n < 2:
		return Declines
	case n < 4 && kind.HasLookup():
		return Pends
	case n == 4 && kind == Stripe:
		return Rejects
	case n == 4 && slices.Contains(RESTKinds(), kind):
		return Underpays
	}
	return Pays
}

func (p *Payment) maybeCancel(random *rand.Rand) {
	if p.Cancel = random.IntN(6) == 0; !p.Cancel {
		return
	}
	p.CancelLead = time.Duration(10-random.IntN(60)) * time.Millisecond
	if p.Kind.HasLookup() {
		p.Fate = pick(random, []Fate{p.Fate, Pends}) // A pending payment gives the cancel something to close.
	}
}

// scripted returns the nth payment that follows a script. They take the scripts in turn.
func scripted(amount int64, n int) Payment {
	scripts := []Script{WindowEnds, WakesLate, RepeatRefused, CancelBetween, CallLost}
	round := n / len(scripts)
	p := Payment{
		Amount: amount, Fate: Pays, Script: scripts[n%len(scripts)],
		Kind: []Kind{Repeating, RepeatingNoLookup}[round%2], Way: []Way{Do, Gateway}[round/2%2],
	}
	switch p.Script {
	case WindowEnds:
		p.Kind = Forgetting
	case CancelBetween:
		p.Cancel = true
	case CallLost:
		p.Kind, p.Way = []Kind{Stripe, Repeating, Stripe, RepeatingNoLookup}[round%4], InTx
	case WakesLate, RepeatRefused:
	}
	return p
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }
