package stripe

import (
	"context"
	"net/url"

	"github.com/sekali-go/sekali/engine"
)

const refundsPath = "/v1/refunds"

// RefundProvider refunds payments.
//
// It has no Prepare and ignores the attempt's handle. A wrapper can therefore
// find the PaymentIntent in a Prepare of its own, and put it in the request.
type RefundProvider struct{ provider }

var _ interface {
	checkedProvider[RefundRequest, Refund]
	engine.Finder[RefundRequest, Refund]
} = (*RefundProvider)(nil)

// Refunds returns the provider for a kind that refunds. Stripe has no way to bar
// a refund that is on its way, so one that never shows up stays unknown.
func Refunds(client *Client) *RefundProvider { return &RefundProvider{provider{client}} }

// Validate refuses a request that Stripe cannot take.
func (*RefundProvider) Validate(r RefundRequest) error {
	_, err := r.form()
	return err
}

// Call creates the refund, once.
func (p *RefundProvider) Call(ctx context.Context, attempt engine.Attempt[RefundRequest]) (engine.Outcome[Refund], error) {
	form, err := attempt.Request.form()
	if err != nil {
		return notSent[Refund](err), nil
	}
	label(form, "metadata", attempt)
	return create(ctx, p.client.forScope(attempt.Key.Scope), post(refundsPath, form, callKey(attempt, "refund")), attempt.Request.stub), nil
}

// Lookup reads every page of the payment's refunds, for the reference in their metadata.
func (p *RefundProvider) Lookup(ctx context.Context, attempt engine.Attempt[RefundRequest]) (engine.Outcome[Refund], error) {
	a, r := p.client.forScope(attempt.Key.Scope), attempt.Request
	if !isID(r.PaymentIntent, "pi_") {
		return unknown[Refund](errNoIntent), nil
	}
	return pastApproval(ctx, a, attempt.ProviderID, r.stub, func(id string) engine.Outcome[Refund] {
		return lookUp[Refund](ctx, a, refundsPath, url.Values{"payment_intent": {r.PaymentIntent}}, attempt.Reference, id)
	}), nil
}

// FindByReference reads all of the account's refunds if there is no request, as when
// a forgotten key is cancelled.
func (p *RefundProvider) FindByReference(ctx context.Context, attempt engine.Attempt[RefundRequest]) (engine.Outcome[Refund], error) {
	if attempt.Request.PaymentIntent != "" {
		return p.Lookup(ctx, attempt)
	}
	return lookUp[Refund](ctx, p.client.forScope(attempt.Key.Scope), refundsPath, url.Values{}, attempt.Reference, ""), nil
}

func (r RefundRequest) stub(problem *Problem) Refund {
	return Refund{PaymentIntent: r.PaymentIntent, Error: problem}
}

// Match compares the payment, and the amount if the request has one.
func (*RefundProvider) Match(r RefundRequest, found Refund) error {
	switch {
	case found.PaymentIntent != r.PaymentIntent:
		return differs("payment_intent", found.PaymentIntent == "")
	case r.Amount != nil && found.Amount != *r.Amount && found.Error == nil:
		return differs("amount", found.Amount == 0)
	}
	return nil
}
