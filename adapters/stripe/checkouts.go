package stripe

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

const sessionsPath = "/v1/checkout/sessions"

// Session is a Checkout Session, under Stripe's names.
type Session struct {
	ID            string `json:"id"`
	Object        string `json:"object"`
	Status        string `json:"status"`
	PaymentStatus string `json:"payment_status"`
	// URL is the page to send the customer to, while Status is open.
	URL            string `json:"url,omitempty"`
	AmountSubtotal int64  `json:"amount_subtotal"`
	AmountTotal    int64  `json:"amount_total"`
	Currency       string `json:"currency"`
	// Created is in Unix seconds, as is ExpiresAt.
	Created           int64             `json:"created"`
	ExpiresAt         int64             `json:"expires_at"`
	Livemode          bool              `json:"livemode"`
	ClientReferenceID string            `json:"client_reference_id,omitempty"`
	Metadata          map[string]string `json:"metadata,omitempty"`

	// PaymentIntent is what a refund or a capture names. It is empty until the customer pays.
	PaymentIntent string `json:"payment_intent,omitempty"`
	// Payment is that intent, if the session alone does not say enough: for a hold,
	// or a method that takes days.
	Payment *Payment `json:"payment,omitempty"`

	Customer             string           `json:"customer,omitempty"`
	CustomerDetails      map[string]any   `json:"customer_details,omitempty"`
	CollectedInformation map[string]any   `json:"collected_information,omitempty"`
	CustomFields         []map[string]any `json:"custom_fields,omitempty"`
	ShippingCost         map[string]any   `json:"shipping_cost,omitempty"`
	TotalDetails         map[string]any   `json:"total_details,omitempty"`
	Invoice              string           `json:"invoice,omitempty"`
}

func (s Session) createdAt() int64 { return s.Created }

func (s Session) identity() identity {
	return identify(s.Object == "checkout.session" && isID(s.ID, "cs_"), s.ID, s.Metadata)
}

func (s Session) outcome() engine.Outcome[Session] {
	o := answered(s, s.Status)
	if s.Status == "complete" && isID(s.PaymentIntent, "pi_") {
		o.ProviderID = s.PaymentIntent
	}
	switch {
	case s.Status == "open":
		// After a declined card, the customer can try another on the same page.
		o.Verdict = operation.Pending
	case s.Status == "expired":
		o.Verdict = operation.Declined
	case s.Status != "complete":
		o.Reason = unknownStatus
	case s.Payment != nil:
		// A session has no status for a payment that failed later, and cannot be paid again.
		intent := s.Payment.outcome()
		o.Value.Payment, o.Reason, o.Hold, o.Denied = &intent.Value, intent.Reason, intent.Hold, intent.Denied || intent.Open
		if intent.Verdict != operation.Absent {
			o.Verdict = intent.Verdict
		}
	case s.PaymentStatus == "paid", s.PaymentStatus == "no_payment_required":
		o.Verdict = operation.Succeeded
	default:
		o.Reason = unknownStatus
	}
	return o
}

// CheckoutProvider takes payments on Stripe's hosted page. An attempt's handle is its
// session's id. So is its provider id, until the customer pays: it is then the
// PaymentIntent's, by which Stripe names a payment in refunds and disputes.
type CheckoutProvider struct{ provider }

var _ interface {
	checkedProvider[CheckoutRequest, Session]
	engine.Preparer[CheckoutRequest]
	engine.Canceler[CheckoutRequest, Session]
	engine.Finder[CheckoutRequest, Session]
} = (*CheckoutProvider)(nil)

// Checkouts returns the provider for a kind that takes payments through Checkout. Its
// operations are pending, with the page's URL, until the customer pays or the page expires.
func Checkouts(client *Client) *CheckoutProvider { return &CheckoutProvider{provider{client}} }

// Validate refuses a request that Stripe cannot take.
func (*CheckoutProvider) Validate(r CheckoutRequest) error {
	_, err := r.form()
	return err
}

// Prepare creates the session. Nobody can pay it before its URL is handed out, so a
// create whose answer is lost moves no money.
func (p *CheckoutProvider) Prepare(ctx context.Context, attempt engine.Attempt[CheckoutRequest]) (string, error) {
	form, err := attempt.Request.form()
	if err != nil {
		return "", err
	}
	label(form, "metadata", attempt)
	label(form, "payment_intent_data[metadata]", attempt)
	return prepare[Session](ctx, p.client.forScope(attempt.Key.Scope), post(sessionsPath, form, attempt.Reference+"-checkout"))
}

// Call fetches the session for its URL, now that its id is stored.
func (p *CheckoutProvider) Call(ctx context.Context, attempt engine.Attempt[CheckoutRequest]) (engine.Outcome[Session], error) {
	return p.retrieve(ctx, attempt), nil
}

// Lookup retrieves the session, and the disputes of one that was paid.
func (p *CheckoutProvider) Lookup(ctx context.Context, attempt engine.Attempt[CheckoutRequest]) (engine.Outcome[Session], error) {
	if attempt.Handle == "" {
		return engine.Outcome[Session]{Verdict: operation.Absent, Reason: "no session was prepared"}, nil
	}
	return p.lookUp(ctx, attempt), nil
}

func (p *CheckoutProvider) lookUp(ctx context.Context, attempt engine.Attempt[CheckoutRequest]) engine.Outcome[Session] {
	o := p.retrieve(ctx, attempt)
	if attempt.Closed && o.Value.Status == "open" {
		return absent[Session]("the attempt ended before its page was handed out")
	}
	return afterDisputes(ctx, p.client.forScope(attempt.Key.Scope), o.Value.PaymentIntent, o)
}

func (p *CheckoutProvider) retrieve(ctx context.Context, attempt engine.Attempt[CheckoutRequest]) engine.Outcome[Session] {
	a := p.client.forScope(attempt.Key.Scope)
	s, err := a.session(ctx, attempt.Handle)
	if err == nil && s.Status == "complete" && s.PaymentIntent != "" && (s.PaymentStatus != "paid" || attempt.Request.mayHold()) {
		s.Payment = new(Payment)
		*s.Payment, err = a.retrieveIntent(ctx, s.PaymentIntent)
	}
	if err != nil {
		return unknown[Session](err)
	}
	return s.outcome()
}

var errNoSession = errors.New("the attempt has no Checkout Session")

// session retrieves a session by its id, or by its intent's, which is all that a
// search or the intent's events give.
func (a api) session(ctx context.Context, id string) (Session, error) {
	if isID(id, "cs_") {
		return fetch[Session](ctx, a, get(sessionsPath+"/"+id, nil), id)
	}
	if !isID(id, "pi_") {
		return Session{}, errNoSession
	}
	sessions, _, err := page[Session](ctx, a, sessionsPath, url.Values{"payment_intent": {id}})
	if i := slices.IndexFunc(sessions, func(s Session) bool { return s.PaymentIntent == id }); i >= 0 {
		return sessions[i], nil
	}
	return Session{}, cmp.Or(err, errNoSession)
}

// FindByReference looks among the newest 100 sessions, and in Stripe's search for the
// intent of one that a customer has tried to pay. Sessions have no search of their own.
func (p *CheckoutProvider) FindByReference(ctx context.Context, attempt engine.Attempt[CheckoutRequest]) (engine.Outcome[Session], error) {
	a := p.client.forScope(attempt.Key.Scope)
	return findByReference(ctx, a, sessionsPath, ReferenceKey, attempt.Reference, func(id string) engine.Outcome[Session] {
		attempt.Handle, attempt.Closed = id, false
		o := p.lookUp(ctx, attempt)
		o.Handle = o.Value.ID
		return o
	}), nil
}

// Cancel expires the session, after which nobody can pay it, or releases the hold
// that it made. Stripe refuses both once the customer has paid.
func (p *CheckoutProvider) Cancel(ctx context.Context, attempt engine.Attempt[CheckoutRequest]) (engine.Outcome[Session], error) {
	return closed(p.cancel(ctx, attempt)), nil
}

func (p *CheckoutProvider) cancel(ctx context.Context, attempt engine.Attempt[CheckoutRequest]) engine.Outcome[Session] {
	a, id := p.client.forScope(attempt.Key.Scope), attempt.Handle
	if !isID(id, "cs_") {
		return unknown[Session](errNoSession)
	}
	s, err := fetch[Session](ctx, a, post(sessionsPath+"/"+id+"/expire", nil, ""), id)
	if isInvalid(err) {
		found := p.retrieve(ctx, attempt)
		if !found.Hold {
			return found
		}
		s = found.Value
		*s.Payment, err = a.cancelIntent(ctx, s.PaymentIntent)
	}
	if err != nil {
		return unknown[Session](err)
	}
	return s.outcome()
}

// Match compares the currency and the sum of the items, where the request states
// them, and the amount that was received of a hold.
func (*CheckoutProvider) Match(r CheckoutRequest, found Session) error {
	sum, known, final := r.subtotal()
	switch currency := r.currency(); {
	case currency != "" && !strings.EqualFold(found.Currency, currency):
		return differs("currency", found.Currency == "")
	case final && found.AmountTotal != sum:
		return differs("amount_total", found.AmountTotal == 0)
	case known && !final && found.AmountSubtotal != sum:
		return differs("amount_subtotal", found.AmountSubtotal == 0)
	case found.Payment != nil:
		return found.Payment.matchReceived()
	}
	return nil
}
