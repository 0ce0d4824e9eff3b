//go:build linux

package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/internal/crashtest/plan"
)

// fake is a provider as the tap sees it. The tap makes one call on it at a time.
type fake interface {
	http.Handler
	// call reports whether a request would move money, and for which payment.
	call(r *http.Request, body []byte) (charge, bool)
	// observe reads the answer to any other request. It returns the reference
	// that was not found, or the one that was closed.
	observe(r *http.Request, answer *httptest.ResponseRecorder) (missed, closed string)
	// failNextCall takes one of the faults that all the fakes spell alike.
	failNextCall(name string)
	// complete pays a reference if it is still pending.
	complete(reference string)
	// movements counts by reference.
	movements() map[string]int
}

type charge struct {
	reference string
	amount    int64
	sender    plan.Sender
}

type restFake struct{ *restfake.Provider }

func (restFake) call(r *http.Request, body []byte) (charge, bool) {
	var request struct{ Amount int64 }
	c := charge{reference: r.Header.Get("Idempotency-Key")}
	isCall := json.Unmarshal(body, &c.sender) == nil && json.Unmarshal(c.sender.Request, &request) == nil
	c.amount = request.Amount
	return c, isCall
}

func (restFake) observe(r *http.Request, answer *httptest.ResponseRecorder) (missed, closed string) {
	if answer.Code == http.StatusNotFound {
		missed = strings.TrimPrefix(r.URL.Path, "/charges/")
	}
	return missed, ""
}

func (f restFake) failNextCall(name string)  { f.FailCalls(restfake.Fault(name)) }
func (f restFake) complete(reference string) { f.Complete(reference, restfake.Paid) }

func (f restFake) movements() map[string]int {
	moved := map[string]int{}
	for _, entry := range f.Ledger() {
		moved[entry.Reference] = entry.Movements
	}
	return moved
}

type stripeFake struct {
	*stripefake.Server
	intents map[string]charge
	// confirmed has the intent of each reference that had a call.
	confirmed map[string]string
}

func (f stripeFake) call(r *http.Request, _ []byte) (charge, bool) {
	id, isCall := strings.CutSuffix(strings.TrimPrefix(r.URL.Path, "/v1/payment_intents/"), "/confirm")
	if isCall {
		f.confirmed[f.intents[id].reference] = id
	}
	return f.intents[id], isCall
}

func (f stripeFake) observe(_ *http.Request, answer *httptest.ResponseRecorder) (missed, closed string) {
	var intent struct {
		ID, Status string
		Amount     int64
		Metadata   map[string]string
	}
	if answer.Code != http.StatusOK || json.Unmarshal(answer.Body.Bytes(), &intent) != nil {
		return "", ""
	}
	reference := intent.Metadata[stripe.ReferenceKey]
	f.intents[intent.ID] = charge{reference: reference, amount: intent.Amount}
	if intent.Status == "canceled" {
		closed = reference
	}
	return "", closed
}

func (f stripeFake) failNextCall(name string)  { f.Fail(stripefake.Confirm, stripefake.Fault(name)) }
func (f stripeFake) complete(reference string) { _ = f.Complete(f.confirmed[reference]) }

func (f stripeFake) movements() map[string]int {
	moved := map[string]int{}
	for _, movement := range f.Movements() {
		moved[movement.Metadata[stripe.ReferenceKey]]++
	}
	return moved
}

type midtransFake struct{ *midtransfake.Server }

func (midtransFake) call(r *http.Request, body []byte) (charge, bool) {
	var request struct {
		Details struct {
			OrderID string `json:"order_id"`
			Amount  int64  `json:"gross_amount"`
		} `json:"transaction_details"`
		Captured int64 `json:"gross_amount"`
	}
	_ = json.Unmarshal(body, &request) // Only calls and new pages have a body.
	if r.URL.Path == "/v2/capture" {
		return charge{reference: r.Header.Get("Idempotency-Key"), amount: request.Captured}, true
	}
	return charge{reference: request.Details.OrderID, amount: request.Details.Amount}, r.URL.Path == "/v2/charge"
}

func (midtransFake) observe(r *http.Request, answer *httptest.ResponseRecorder) (missed, closed string) {
	var transaction struct {
		Code    string `json:"status_code"`
		OrderID string `json:"order_id"`
		Status  string `json:"transaction_status"`
	}
	_ = json.Unmarshal(answer.Body.Bytes(), &transaction) // What is not JSON says neither.
	switch {
	case transaction.Code == "404" && r.Method == http.MethodGet:
		return strings.Split(r.URL.Path, "/")[2], ""
	case transaction.Status == "expire":
		return "", transaction.OrderID
	}
	return "", ""
}

func (f midtransFake) failNextCall(name string)  { f.FailCalls(midtransfake.Fault(name)) }
func (f midtransFake) complete(reference string) { _ = f.Pay(reference) }

func (f midtransFake) movements() map[string]int {
	moved := map[string]int{}
	for reference, entry := range f.Ledger() {
		if !strings.HasPrefix(reference, holdPrefix) { // Its capture has the same money.
			moved[reference] = entry.Movements
		}
	}
	return moved
}
