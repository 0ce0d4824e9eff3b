package stripe

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

const (
	refundsPath = "/v1/refunds"
	// maxRefundPages ends a list that never does. A page holds 100 refunds.
	maxRefundPages = 100
)

// RefundProvider refunds payments. All that can go wrong in Call and Lookup is in
// the outcome's verdict and reason, so their error is always nil.
//
// It has no Prepare and ignores the attempt's handle. A wrapper can therefore
// find the PaymentIntent in a Prepare of its own, and put it in the request.
type RefundProvider struct{ client *Client }

var (
	_ engine.Provider[RefundRequest, Refund] = (*RefundProvider)(nil)
	_ engine.Matcher[RefundRequest, Refund]  = (*RefundProvider)(nil)
	_ engine.Validator[RefundRequest]        = (*RefundProvider)(nil)
	_ engine.LookupLimiter                   = (*RefundProvider)(nil)
)

// Refunds returns the provider for a kind that refunds. Stripe has no way to bar
// a refund that is on its way, so one that never shows up stays unknown.
func Refunds(client *Client) *RefundProvider { return &RefundProvider{client} }

// Validate refuses a request that Stripe cannot take.
func (*RefundProvider) Validate(r RefundRequest) error {
	_, err := r.form()
	return err
}

// Call creates the refund, once.
func (p *RefundProvider) Call(ctx context.Context, attempt engine.Attempt[RefundRequest]) (engine.Outcome[Refund], error) {
	return p.create(ctx, attempt), nil
}

func (p *RefundProvider) create(ctx context.Context, attempt engine.Attempt[RefundRequest]) engine.Outcome[Refund] {
	form, err := attempt.Request.form()
	if err != nil {
		return engine.Outcome[Refund]{Verdict: operation.NoEffect, Reason: err.Error()}
	}
	label(form, attempt)
	var refund Refund
	err = p.client.send(ctx, request{attempt.Key.Scope, http.MethodPost, refundsPath, form, attempt.Reference + "-refund"}, &refund)
	if r, ok := errors.AsType[*refusal](err); ok {
		if verdict := refusedRefund(r, attempt.Request); verdict != operation.Unknown {
			refund = Refund{PaymentIntent: attempt.Request.PaymentIntent, Error: &r.Problem}
			return engine.Outcome[Refund]{Verdict: verdict, Value: refund, Reason: r.Error()}
		}
	}
	switch {
	case err != nil:
		return failedCall[Refund](err)
	case !refund.whole():
		return unknown[Refund](errUnexpected)
	}
	return refund.outcome()
}

// Lookup reads every page of the payment's refunds, for the reference in their
// metadata. Only a list that was read to its end can say absent.
func (p *RefundProvider) Lookup(ctx context.Context, attempt engine.Attempt[RefundRequest]) (engine.Outcome[Refund], error) {
	return p.find(ctx, attempt), nil
}

// gravity orders verdicts by how much they say that money has moved.
var gravity = []operation.Verdict{operation.Absent, operation.Declined, operation.Unknown, operation.Pending, operation.Succeeded}

func (p *RefundProvider) find(ctx context.Context, attempt engine.Attempt[RefundRequest]) engine.Outcome[Refund] {
	if !isID(attempt.Request.PaymentIntent, "pi_") {
		return unknown[Refund](errNoIntent)
	}
	query := url.Values{"payment_intent": {attempt.Request.PaymentIntent}, "limit": {"100"}}
	best := engine.Outcome[Refund]{Verdict: operation.Absent, Reason: "the payment has no such refund"}
	for range maxRefundPages {
		refunds, more, err := p.page(ctx, attempt.Key.Scope, query)
		if err != nil {
			return unknown[Refund](err)
		}
		for _, refund := range refunds {
			// The id still finds a refund whose metadata someone has edited.
			if refund.Metadata[ReferenceKey] != attempt.Reference && refund.ID != attempt.ProviderID {
				continue
			}
			// A reference has two refunds only if AbsentAfter was untrue. Of two
			// successes, the one that the record lacks is what flags a conflict.
			found := refund.outcome()
			if slices.Index(gravity, found.Verdict) > slices.Index(gravity, best.Verdict) ||
				found.Verdict == operation.Succeeded && best.ProviderID == attempt.ProviderID {
				best = found
			}
		}
		if !more {
			return best
		}
		query.Set("starting_after", refunds[len(refunds)-1].ID)
	}
	return unknown[Refund](fmt.Errorf("the payment has over %d pages of refunds", maxRefundPages))
}

// page returns at least one refund if there are more.
func (p *RefundProvider) page(ctx context.Context, scope string, query url.Values) (refunds []Refund, more bool, err error) {
	var page struct {
		Object  string   `json:"object"`
		Data    []Refund `json:"data"`
		HasMore *bool    `json:"has_more"`
	}
	if err := p.client.send(ctx, request{scope: scope, method: http.MethodGet, path: refundsPath, form: query}, &page); err != nil {
		return nil, false, err
	}
	broken := func(r Refund) bool { return !r.whole() || r.ID == query.Get("starting_after") }
	if page.Object != "list" || page.Data == nil || page.HasMore == nil || *page.HasMore && len(page.Data) == 0 ||
		slices.ContainsFunc(page.Data, broken) {
		return nil, false, errUnexpected
	}
	return page.Data, *page.HasMore, nil
}

// Match compares the payment, and the amount if the request has one.
func (*RefundProvider) Match(r RefundRequest, found Refund) error {
	switch {
	case found.PaymentIntent != r.PaymentIntent:
		return errors.New("payment_intent")
	case r.Amount != nil && found.Amount != *r.Amount:
		return errors.New("amount")
	}
	return nil
}

// LookupsPerSecond is 20, below Stripe's 25 for an endpoint.
func (*RefundProvider) LookupsPerSecond() float64 { return lookupsPerSecond }
