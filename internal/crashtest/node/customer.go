//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
	"github.com/sekali-go/sekali/internal/crashtest/plan"
)

// serveHolds makes a hold for each capture, and answers with their ids by amount.
func (t *tap) serveHolds(w http.ResponseWriter, _ *http.Request) {
	holds := map[int64]string{}
	t.locked(func() {
		for amount, p := range t.payments {
			if p.Kind == plan.Capture {
				holds[amount] = t.midtrans.hold(amount)
			}
		}
	})
	_ = json.NewEncoder(w).Encode(holds)
}

// serveVisit pays on a page, unless its customer has done so already.
func (t *tap) serveVisit(_ http.ResponseWriter, r *http.Request) {
	var visit plan.Visit
	if json.NewDecoder(r.Body).Decode(&visit) != nil {
		return
	}
	t.locked(func() {
		if len(t.line(visit.Reference).Calls) == 0 && t.midtrans.choose(visit.Token, t.payments[visit.Amount].Fate) {
			t.note(charge{reference: visit.Reference, amount: visit.Amount}, "").ActedAt = t.now
			t.later(customerDelay, func() { t.midtrans.complete(visit.Reference) })
		}
	})
}

const holdPrefix = "hold-"

// hold authorizes an amount, and returns the transaction's id.
func (f midtransFake) hold(amount int64) string {
	r := httptest.NewRequestWithContext(context.Background(), http.MethodPost, "/v2/charge", strings.NewReader(fmt.Sprintf(
		`{"transaction_details":{"order_id":"%s%d","gross_amount":%[2]d},"payment_type":"credit_card","credit_card":{"token_id":%q,"type":"authorize"}}`,
		holdPrefix, amount, midtransfake.CardAccepted)))
	r.SetBasicAuth(midtransfake.ServerKey, "")
	r.Header.Set("Content-Type", "application/json")
	answer := httptest.NewRecorder()
	f.ServeHTTP(answer, r)
	var made struct {
		ID string `json:"transaction_id"`
	}
	_ = json.Unmarshal(answer.Body.Bytes(), &made) // Without an id, its capture is refused and the run fails.
	return made.ID
}

// choose acts as a page's customer, and reports whether the page took that.
func (f midtransFake) choose(token string, fate plan.Fate) bool {
	if fate == plan.Pends {
		return f.Choose(token, midtransfake.CardDenied) == nil && f.Choose(token, "bca_va") == nil
	}
	return f.Choose(token, midtransfake.CardAccepted) == nil
}
