package midtrans

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// ChargeProvider makes charges. All that can go wrong in its steps is in the
// outcome's verdict and reason, so their errors are always nil.
type ChargeProvider struct{ client *Client }

var (
	_ engine.Provider[ChargeRequest, Charge] = (*ChargeProvider)(nil)
	_ engine.Canceler[ChargeRequest, Charge] = (*ChargeProvider)(nil)
	_ engine.Matcher[ChargeRequest, Charge]  = (*ChargeProvider)(nil)
	_ engine.Validator[ChargeRequest]        = (*ChargeProvider)(nil)
)

// Charges returns the provider for a kind that charges.
func Charges(client *Client) *ChargeProvider { return &ChargeProvider{client} }

// Validate refuses a bad amount, a method that lacks what it needs, and a method
// that cannot be looked up after a lost answer.
func (*ChargeProvider) Validate(request ChargeRequest) error { return request.validate() }

// Match refuses a transaction with another amount or currency.
func (*ChargeProvider) Match(request ChargeRequest, charge Charge) error {
	switch {
	case rupiah(charge.GrossAmount) != request.TransactionDetails.GrossAmount:
		return errors.New("gross_amount differs")
	case charge.Currency != "" && !strings.EqualFold(charge.Currency, "IDR"):
		return errors.New("currency differs")
	}
	return nil
}

// Call sends the charge once, with the reference as its order_id.
func (p *ChargeProvider) Call(ctx context.Context, attempt engine.Attempt[ChargeRequest]) (engine.Outcome[Charge], error) {
	body, err := chargeBody(attempt)
	if err != nil {
		return says[Charge](notSent(err), operation.NoEffect, ""), nil
	}
	a := p.client.call(ctx, attempt.Key.Scope, "/v2/charge", attempt.Reference, body)
	out := p.read(a, attempt)
	switch {
	case a.neverLeft(), a.refuses(400, 401, 402, 403, 405, 408, 410, 411, 413, 429):
		out.Verdict = operation.NoEffect
	case out.Verdict != operation.Unknown && p.Match(attempt.Request, out.Value) != nil:
		// The engine matches only what a lookup finds.
		out = says[Charge](a, operation.Unknown, differs)
	}
	return out, nil
}

func chargeBody(attempt engine.Attempt[ChargeRequest]) ([]byte, error) {
	// A queued request may have been validated by an older version.
	if err := attempt.Request.validate(); err != nil {
		return nil, err
	}
	type details struct {
		OrderID string `json:"order_id"`
		TransactionDetails
	}
	body, err := json.Marshal(struct {
		ChargeRequest
		Details details `json:"transaction_details"`
	}{attempt.Request, details{attempt.Reference, attempt.Request.TransactionDetails}})
	if err != nil {
		return nil, errors.New("metadata is not JSON")
	}
	return body, nil
}

// Lookup reads the status of the reference's order.
func (p *ChargeProvider) Lookup(ctx context.Context, attempt engine.Attempt[ChargeRequest]) (engine.Outcome[Charge], error) {
	return p.lookUp(ctx, attempt), nil
}

// lookUp asks by order_id first, since only that shows a call which landed late.
// But an order_id can be used again, so another transaction's end, or finding
// none, says nothing of one that is known.
func (p *ChargeProvider) lookUp(ctx context.Context, attempt engine.Attempt[ChargeRequest]) engine.Outcome[Charge] {
	out := p.status(ctx, attempt, attempt.Reference)
	if (out.Verdict == operation.Absent || out.Verdict == operation.Declined) && knowsAnother(attempt, out) {
		return p.status(ctx, attempt, attempt.ProviderID)
	}
	return out
}

func knowsAnother(attempt engine.Attempt[ChargeRequest], out engine.Outcome[Charge]) bool {
	return attempt.ProviderID != "" && attempt.ProviderID != out.ProviderID
}

func (p *ChargeProvider) status(ctx context.Context, attempt engine.Attempt[ChargeRequest], id string) engine.Outcome[Charge] {
	a := p.client.status(ctx, attempt.Key.Scope, id)
	out := p.read(a, attempt)
	if a.refuses(404) {
		out.Verdict = operation.Absent
	}
	return out
}

// Cancel expires the charge if it is pending. It never uses Midtrans's cancel,
// which would void a card payment that has succeeded.
//
// It says closed only on seeing a transaction under the reference that expired or
// was cancelled. That is the one call that was sent, so nothing more can land. A
// denial is left for a lookup to report. Expiring an order that Midtrans does not
// know reserves nothing, and is unknown.
func (p *ChargeProvider) Cancel(ctx context.Context, attempt engine.Attempt[ChargeRequest]) (engine.Outcome[Charge], error) {
	a := p.client.expire(ctx, attempt.Key.Scope, attempt.Reference)
	out := p.read(a, attempt)
	if a.refuses(412) || out.Verdict == operation.Declined && knowsAnother(attempt, out) {
		out = p.lookUp(ctx, attempt)
	}
	switch {
	case out.Verdict == operation.Succeeded:
	case out.Verdict == operation.Declined && !out.Denied:
		out.Verdict = operation.Closed
	default:
		out.Verdict = operation.Unknown
	}
	return out, nil
}

const differs = "the transaction's amount or currency differs"

// read gives the verdict of the transaction that an answer describes.
func (p *ChargeProvider) read(a answer, attempt engine.Attempt[ChargeRequest]) (out engine.Outcome[Charge]) {
	var charge Charge
	a.decode(&charge)
	if a.flaw != nil || a.status == "" {
		return says[Charge](a, operation.Unknown, "")
	}
	verdict := verdictOf(a.status, charge.FraudStatus)
	switch {
	case charge.OrderID != attempt.Reference:
		out = says[Charge](a, operation.Unknown, "the answer is about another order")
	case verdict == operation.Unknown:
		out = says[Charge](a, verdict, "its transaction_status or fraud_status is not known")
	case rupiah(charge.GrossAmount) == 0:
		out = says[Charge](a, operation.Unknown, "the answer has no gross_amount in whole rupiah")
	case verdict == operation.Declined && p.Match(attempt.Request, charge) != nil:
		// The engine matches only what has succeeded or is pending.
		out = says[Charge](a, operation.Unknown, differs)
	default:
		out = says[Charge](a, verdict, a.status)
		out.Value, out.ProviderID = charge, charge.TransactionID
		out.Denied = strings.EqualFold(a.status, "deny") || strings.EqualFold(a.status, "failure")
	}
	return out
}

// verdictOf says what a transaction's status means for its charge. One that was
// refunded or charged back did succeed.
func verdictOf(status, fraud string) operation.Verdict {
	status, fraud = strings.ToLower(status), strings.ToLower(fraud)
	switch status {
	case "capture", "settlement":
		if fraud == "" || fraud == "accept" {
			return operation.Succeeded
		}
		if status == "capture" && fraud == "challenge" {
			return operation.Pending
		}
	case "refund", "partial_refund", "chargeback", "partial_chargeback":
		return operation.Succeeded
	case "pending", "authorize":
		return operation.Pending
	case "deny", "cancel", "expire", "failure":
		return operation.Declined
	}
	return operation.Unknown
}
