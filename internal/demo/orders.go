package demo

import (
	"encoding/json"
	"fmt"

	"github.com/sekali-go/sekali/operation"
)

const (
	orderCount     = 100
	price          = 2500 // In cents.
	loseOneIn      = 10
	duplicateOneIn = 20
)

// fatalOrder is the one during whose charge the worker is killed.
var fatalOrder = orders()[41]

// order is also the body of its charge.
type order struct {
	ID       string `json:"order"`
	Amount   int    `json:"amount"`
	Currency string `json:"currency"`
	// Simulate tells the fake to answer "declined" or "pending".
	Simulate string `json:"simulate,omitempty"`
	// clicks is how many requests for it arrive at once.
	clicks int
}

func orders() []order {
	list := make([]order, orderCount)
	for i := range list {
		list[i] = order{ID: fmt.Sprintf("order-%d", i+1), Amount: price, Currency: "USD", clicks: 1}
		if (i+1)%duplicateOneIn == 0 {
			list[i].clicks = 2
		}
	}
	return list
}

func (o order) key() operation.Key { return operation.Key{Scope: "shop", Name: o.ID} }

func (o order) request() json.RawMessage {
	body, _ := json.Marshal(o) // Strings and integers always encode.
	return body
}

func dollars(cents int) string { return fmt.Sprintf("$%d.%02d", cents/100, cents%100) }
