package midtrans

import (
	"context"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// ChargeProvider makes charges through the Core API. All that can go wrong in its
// steps is in the outcome's verdict and reason, so their errors are always nil.
type ChargeProvider struct{ provider }

var (
	_ engine.Provider[ChargeRequest, Charge] = (*ChargeProvider)(nil)
	_ engine.Canceler[ChargeRequest, Charge] = (*ChargeProvider)(nil)
	_ engine.Matcher[ChargeRequest, Charge]  = (*ChargeProvider)(nil)
	_ engine.Validator[ChargeRequest]        = (*ChargeProvider)(nil)
)

// Charges returns the provider for a kind that charges.
func Charges(client *Client) *ChargeProvider { return &ChargeProvider{provider{client}} }

// Validate refuses a bad amount, a method that lacks what it needs, and a method
// that cannot be looked up after a lost answer.
func (*ChargeProvider) Validate(request ChargeRequest) error { return request.validate() }

// Match refuses a transaction with another amount or currency.
func (*ChargeProvider) Match(request ChargeRequest, charge Charge) error {
	return request.price().match(charge)
}

func (r ChargeRequest) price() price {
	return price{r.TransactionDetails.GrossAmount, r.AllowPartialCapture}
}

func (p *ChargeProvider) order(attempt engine.Attempt[ChargeRequest]) order {
	return orderOf(p.client, attempt, attempt.Request.price())
}

// Call sends the charge once, with the reference as its order_id.
func (p *ChargeProvider) Call(ctx context.Context, attempt engine.Attempt[ChargeRequest]) (engine.Outcome[Charge], error) {
	body, err := attempt.Request.body(attempt.Reference)
	if err != nil {
		return says[Charge](notSent(err), operation.NoEffect, ""), nil
	}
	a := p.client.call(ctx, attempt.Key.Scope, "/v2/charge", attempt.Reference, body)
	switch {
	case a.refuses(406), a.refuses(400) && a.mentions("order_id"):
		// An order_id is refused only while its transaction is active or paid.
		if out := p.order(attempt).lookUp(ctx); rules.Took(out.Verdict) {
			return out, nil
		}
		return says[Charge](a, operation.Pending, "Midtrans has the order_id already"), nil
	case a.refuses(400, 408, 411, 413), a.refuses(410) && attempt.Request.PaymentType == "gopay":
		return refusal[Charge](a, operation.Rejected, ""), nil
	case a.neverLeft(), a.refuses(401, 402, 403, 405, 410, 429):
		return says[Charge](a, operation.NoEffect, ""), nil
	}
	return p.order(attempt).read(a), nil
}

func (r ChargeRequest) body(reference string) ([]byte, error) {
	// A queued request may have been validated by an older version.
	if err := r.validate(); err != nil {
		return nil, err
	}
	r.AllowPartialCapture = false
	return encodeOrder(struct {
		ChargeRequest
		Details orderDetails `json:"transaction_details"`
	}{r, orderDetails{reference, r.TransactionDetails}})
}

// Lookup reads the status of the reference's order.
func (p *ChargeProvider) Lookup(ctx context.Context, attempt engine.Attempt[ChargeRequest]) (engine.Outcome[Charge], error) {
	return p.order(attempt).lookUp(ctx), nil
}

// Cancel expires the charge if it is pending, and voids it if it is a hold.
//
// It says closed only on seeing a transaction under the reference that expired or
// was cancelled. That is the one call that was sent, so nothing more can land. A
// denial is left for a lookup to report. Expiring an order that Midtrans does not
// know reserves nothing, and is unknown.
func (p *ChargeProvider) Cancel(ctx context.Context, attempt engine.Attempt[ChargeRequest]) (engine.Outcome[Charge], error) {
	out := p.order(attempt).end(ctx)
	return closedIf(out, out.Verdict == operation.Declined && !out.Denied), nil
}

// closedIf turns what a cancel found into one of the verdicts that a cancel has.
func closedIf(out engine.Outcome[Charge], closed bool) engine.Outcome[Charge] {
	if closed {
		out.Verdict = operation.Closed
	} else if out.Verdict != operation.Succeeded {
		out.Verdict = operation.Unknown
	}
	return out
}
