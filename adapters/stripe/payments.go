package stripe

import (
	"context"
	"errors"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

const intentsPath = "/v1/payment_intents"

// PaymentProvider takes payments, and places holds. An attempt's handle is its
// PaymentIntent's id.
type PaymentProvider struct{ provider }

var _ interface {
	checkedProvider[PaymentRequest, Payment]
	engine.Preparer[PaymentRequest]
	engine.Canceler[PaymentRequest, Payment]
	engine.Finder[PaymentRequest, Payment]
} = (*PaymentProvider)(nil)

// Payments returns the provider for a kind that takes payments. Such a kind needs
// no AbsentAfter, because Cancel proves that a lost call had no effect.
func Payments(client *Client) *PaymentProvider { return &PaymentProvider{provider{client}} }

// Validate refuses a request that Stripe cannot take.
func (*PaymentProvider) Validate(r PaymentRequest) error {
	_, _, err := r.forms()
	return err
}

// Prepare creates an unconfirmed intent, which moves no money.
func (p *PaymentProvider) Prepare(ctx context.Context, attempt engine.Attempt[PaymentRequest]) (string, error) {
	form, _, err := attempt.Request.forms()
	if err != nil {
		return "", err
	}
	label(form, "metadata", attempt)
	return prepare[Payment](ctx, p.client.forScope(attempt.Key.Scope), post(intentsPath, form, attempt.Reference+"-create"))
}

// Call confirms the intent, once. A decline is open: the intent could be
// confirmed again until Cancel has closed it.
func (p *PaymentProvider) Call(ctx context.Context, attempt engine.Attempt[PaymentRequest]) (engine.Outcome[Payment], error) {
	return p.confirm(ctx, attempt), nil
}

func (p *PaymentProvider) confirm(ctx context.Context, attempt engine.Attempt[PaymentRequest]) engine.Outcome[Payment] {
	_, form, err := attempt.Request.forms()
	if err != nil {
		return notSent[Payment](err)
	}
	id := attempt.Handle
	intent, err := p.client.forScope(attempt.Key.Scope).intent(ctx, id, post("/confirm", form, attempt.Reference+"-pay"))
	switch r, refused := errors.AsType[*refusal](err); {
	case refused && r.cardError():
		return refusedConfirm(id, r, operation.Declined)
	case refused && r.invalid() && !r.mayPassLater() && r.Code != "payment_intent_unexpected_state":
		return refusedConfirm(id, r, operation.Rejected)
	case err != nil:
		o := failedCall[Payment](err)
		if o.Verdict == operation.Unknown {
			o.ProviderID = id // So that an operator can find it.
		}
		return o
	}
	o := attempt.Request.outcomeOf(intent)
	if o.Verdict == operation.Absent {
		o.Verdict, o.Reason = operation.Unknown, "the intent is still unconfirmed"
	}
	return o
}

func (r PaymentRequest) outcomeOf(intent Payment) engine.Outcome[Payment] {
	o := intent.outcome()
	if r.ErrorOnRequiresAction && intent.Status == "requires_action" {
		o.Verdict, o.Open = operation.Declined, true
	}
	return o
}

// Lookup retrieves the intent, and the disputes of one that succeeded. One that no
// confirm has reached is absent.
func (p *PaymentProvider) Lookup(ctx context.Context, attempt engine.Attempt[PaymentRequest]) (engine.Outcome[Payment], error) {
	if attempt.Handle == "" {
		// A confirm is sent only once its handle is stored.
		return engine.Outcome[Payment]{Verdict: operation.Absent, Reason: "no intent was prepared"}, nil
	}
	return p.client.forScope(attempt.Key.Scope).lookUpIntent(ctx, attempt.Handle, attempt.Request.outcomeOf), nil
}

// FindByReference looks among the newest 100 intents, and in Stripe's search.
func (p *PaymentProvider) FindByReference(ctx context.Context, attempt engine.Attempt[PaymentRequest]) (engine.Outcome[Payment], error) {
	a := p.client.forScope(attempt.Key.Scope)
	return findByReference(ctx, a, intentsPath, ReferenceKey, attempt.Reference, func(id string) engine.Outcome[Payment] {
		o := a.lookUpIntent(ctx, id, attempt.Request.outcomeOf)
		o.Handle = id
		return o
	}), nil
}

// Cancel cancels the intent, after which no confirm can charge. It releases a
// hold and aborts an authentication. Stripe refuses to cancel a success.
func (p *PaymentProvider) Cancel(ctx context.Context, attempt engine.Attempt[PaymentRequest]) (engine.Outcome[Payment], error) {
	intent, err := p.client.forScope(attempt.Key.Scope).cancelIntent(ctx, attempt.Handle)
	if err != nil {
		return unknown[Payment](err), nil
	}
	return closed(intent.outcome()), nil
}

// Match compares the amount, the currency and the amount that was received. That
// may be a part, if a [CaptureProvider] asked for it.
func (*PaymentProvider) Match(r PaymentRequest, found Payment) error {
	if err := matchMoney(r.Amount, r.Currency, found.Amount, found.Currency); err != nil {
		return err
	}
	return found.matchReceived()
}
