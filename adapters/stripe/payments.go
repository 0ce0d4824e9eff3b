package stripe

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

const intentsPath = "/v1/payment_intents"

// PaymentProvider takes payments. An attempt's handle is its PaymentIntent's id.
// All that can go wrong in Call, Lookup and Cancel is in the outcome's verdict
// and reason, so their error is always nil.
type PaymentProvider struct{ client *Client }

var (
	_ engine.Provider[PaymentRequest, Payment] = (*PaymentProvider)(nil)
	_ engine.Canceler[PaymentRequest, Payment] = (*PaymentProvider)(nil)
	_ engine.Matcher[PaymentRequest, Payment]  = (*PaymentProvider)(nil)
	_ engine.Preparer[PaymentRequest]          = (*PaymentProvider)(nil)
	_ engine.Validator[PaymentRequest]         = (*PaymentProvider)(nil)
	_ engine.LookupLimiter                     = (*PaymentProvider)(nil)
)

// Payments returns the provider for a kind that takes payments. Such a kind needs
// no AbsentAfter, because Cancel proves that a lost call had no effect.
func Payments(client *Client) *PaymentProvider { return &PaymentProvider{client} }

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
	label(form, attempt)
	var intent Payment
	err = p.client.send(ctx, request{attempt.Key.Scope, http.MethodPost, intentsPath, form, attempt.Reference + "-create"}, &intent)
	if r, ok := errors.AsType[*refusal](err); ok && (r.status == http.StatusBadRequest || r.status == http.StatusPaymentRequired) {
		return "", fmt.Errorf("%w request: %w", operation.ErrInvalid, err)
	}
	if err != nil {
		return "", err
	}
	if intent.Object != "payment_intent" || !isID(intent.ID, "pi_") {
		return "", errUnexpected
	}
	return intent.ID, nil
}

// Call confirms the intent, once. A decline is open: the intent could be
// confirmed again until Cancel has closed it.
func (p *PaymentProvider) Call(ctx context.Context, attempt engine.Attempt[PaymentRequest]) (engine.Outcome[Payment], error) {
	return p.confirm(ctx, attempt), nil
}

func (p *PaymentProvider) confirm(ctx context.Context, attempt engine.Attempt[PaymentRequest]) engine.Outcome[Payment] {
	_, form, err := attempt.Request.forms()
	if err != nil {
		return engine.Outcome[Payment]{Verdict: operation.NoEffect, Reason: err.Error()}
	}
	intent, err := p.ask(ctx, attempt.Handle, request{attempt.Key.Scope, http.MethodPost, "/confirm", form, attempt.Reference + "-pay"})
	if r, ok := errors.AsType[*refusal](err); ok && r.status == http.StatusPaymentRequired && r.Type == "card_error" {
		return declinedConfirm(attempt.Handle, r)
	}
	if err != nil {
		outcome := failedCall[Payment](err)
		if outcome.Verdict == operation.Unknown {
			outcome.ProviderID = attempt.Handle // So that an operator can find it.
		}
		return outcome
	}
	outcome := intent.outcome()
	if outcome.Verdict == operation.Absent {
		return engine.Outcome[Payment]{ProviderID: intent.ID, Reason: "the intent is still unconfirmed"}
	}
	return outcome
}

// Lookup retrieves the intent. One that no confirm has reached is absent.
func (p *PaymentProvider) Lookup(ctx context.Context, attempt engine.Attempt[PaymentRequest]) (engine.Outcome[Payment], error) {
	if attempt.Handle == "" {
		// A confirm is sent only once its handle is stored.
		return engine.Outcome[Payment]{Verdict: operation.Absent, Reason: "no intent was prepared"}, nil
	}
	return p.retrieve(ctx, attempt), nil
}

func (p *PaymentProvider) retrieve(ctx context.Context, attempt engine.Attempt[PaymentRequest]) engine.Outcome[Payment] {
	intent, err := p.ask(ctx, attempt.Handle, request{scope: attempt.Key.Scope, method: http.MethodGet})
	if err != nil {
		return unknown[Payment](err)
	}
	return intent.outcome()
}

// Cancel cancels the intent, after which no confirm can charge. It releases a
// hold and aborts an authentication. Stripe refuses to cancel a success.
func (p *PaymentProvider) Cancel(ctx context.Context, attempt engine.Attempt[PaymentRequest]) (engine.Outcome[Payment], error) {
	return p.cancel(ctx, attempt), nil
}

func (p *PaymentProvider) cancel(ctx context.Context, attempt engine.Attempt[PaymentRequest]) engine.Outcome[Payment] {
	// The key is random. A cancel is safe to repeat, and under a fixed key Stripe
	// would replay its first failure for a day.
	form := url.Values{"cancellation_reason": {"abandoned"}}
	intent, err := p.ask(ctx, attempt.Handle, request{scope: attempt.Key.Scope, method: http.MethodPost, path: "/cancel", form: form})
	outcome := intent.outcome()
	if r, ok := errors.AsType[*refusal](err); ok && r.invalid() {
		outcome = p.retrieve(ctx, attempt) // It may have succeeded, or be cancelled already.
	} else if err != nil {
		return unknown[Payment](err)
	}
	switch {
	case outcome.Value.Status == "canceled":
		outcome.Verdict = operation.Closed
	case outcome.Verdict != operation.Succeeded:
		return engine.Outcome[Payment]{Reason: "not cancelled: " + outcome.Reason, RetryAfter: outcome.RetryAfter}
	}
	return outcome
}

// ask sends a request whose path is below the intent's own.
func (p *PaymentProvider) ask(ctx context.Context, id string, r request) (Payment, error) {
	if !isID(id, "pi_") {
		return Payment{}, errNoIntent
	}
	r.path = intentsPath + "/" + id + r.path
	var intent Payment
	if err := p.client.send(ctx, r, &intent); err != nil {
		return Payment{}, err
	}
	if !intent.is(id) {
		return Payment{}, errUnexpected
	}
	return intent, nil
}

var errNoIntent = errors.New("payment_intent must be a PaymentIntent's id, which starts with pi_")

// Match compares the amount and the currency.
func (*PaymentProvider) Match(r PaymentRequest, found Payment) error {
	switch {
	case found.Amount != r.Amount:
		return errors.New("amount")
	case !strings.EqualFold(found.Currency, r.Currency):
		return errors.New("currency")
	}
	return nil
}

// LookupsPerSecond is 20, below Stripe's 25 for an endpoint.
func (*PaymentProvider) LookupsPerSecond() float64 { return lookupsPerSecond }
