// Package bank is the examples' payment provider: the rest adapter with Go types,
// and the fake that it calls.
package bank

import (
	"net/http"

	"github.com/sekali-go/sekali/adapters/rest"
	"github.com/sekali-go/sekali/engine"
)

// Payment asks the bank to move money.
type Payment struct {
	Order    string `json:"order,omitempty"`
	Account  string `json:"account,omitempty"`
	Amount   int64  `json:"amount"`
	Currency string `json:"currency"`
	// Refunds is the ID of the charge that this payment gives back.
	Refunds string `json:"refunds,omitempty"`
	// Simulate makes the fake answer "declined" or "pending".
	Simulate string `json:"simulate,omitempty"`
}

// Receipt is the bank's answer.
type Receipt struct {
	ID       string `json:"id"`
	Amount   int64  `json:"amount"`
	Currency string `json:"currency"`
}

// Provider is what a kind of payment needs.
type Provider = engine.Provider[Payment, Receipt]

// Connect returns a provider for the bank at url.
func Connect(url string) (Provider, error) {
	api, err := rest.New(rest.Config{
		// This bank answers 429 only before it does any work.
		Call: rest.Call{URL: url + "/charges", NoEffect: []int{http.StatusTooManyRequests}},
		Lookup: rest.Lookup{
			URL:    url + "/charges/{reference}",
			Absent: rest.Absent{Field: "error", Values: []string{"not found"}},
		},
		Status:  rest.Status{Field: "status", Succeeded: []string{"paid"}, Declined: []string{"declined"}, Pending: []string{"pending"}},
		IDField: "id",
		Match:   []string{"amount", "currency"},
	})
	if err != nil {
		return nil, err
	}
	return rest.Typed[Payment, Receipt](api), nil
}
