package main

import (
	"crypto/rand"
	"encoding/binary"
	mathrand "math/rand/v2"
	"strconv"
	"strings"
	"sync"

	"github.com/google/uuid"
)

// The sizes of JSON, in bytes.
const (
	minPayload = 90 // A request with no note.
	maxPayload = 1_000_000
	bareResult = 94  // A result with no receipt.
	resultMore = 110 // What a result has more than its request.
)

type request struct {
	Order    string `json:"order"`
	Amount   int    `json:"amount"`
	Currency string `json:"currency"`
	Note     string `json:"note"`
}

type result struct {
	ID       string `json:"id"`
	Status   string `json:"status"`
	Amount   int    `json:"amount"`
	Currency string `json:"currency"`
	Receipt  string `json:"receipt"`
}

// payment is one operation. Its key is also its request's order.
type payment struct {
	scope, key string
	request    request
}

// noise fills payloads with text that a database cannot compress away.
var noise = sync.OnceValue(func() string {
	var text strings.Builder
	for text.Len() < 2*maxPayload {
		text.WriteString(rand.Text())
	}
	return text.String()
})

// newPayment returns the same payment for the same seed and number, so that a
// replay needs no list of what was sent.
func newPayment(seed uint64, n int64, payload, scopes int) payment {
	random := mathrand.New(mathrand.NewPCG(seed, uint64(n))) //nolint:gosec // It has to be repeatable.
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:], random.Uint64())
	binary.BigEndian.PutUint64(id[8:], random.Uint64())
	key := id.String()
	return payment{scope: scopeName(random.IntN(scopes)), key: key, request: request{
		Order: key, Amount: 10_000 + random.IntN(90_000), Currency: "usd",
		Note: noise()[random.IntN(maxPayload):][:payload-minPayload],
	}}
}

func scopeName(n int) string { return "shop-" + strconv.Itoa(n) }

// answer is what the provider that does nothing says to a request.
func answer(r request) result {
	return result{
		ID: "pay_" + r.Order[24:] + r.Order[:8], Status: "paid", Amount: r.Amount, Currency: r.Currency,
		Receipt: noise()[r.Amount:][:len(r.Note)+minPayload+resultMore-bareResult],
	}
}
