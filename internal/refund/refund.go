// Package refund lets a refund, or the capture of a hold, name its payment by the
// payment's key. It decides which payments can be acted on.
package refund

import (
	"context"
	"errors"
	"fmt"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Adapter describes a provider whose requests name a payment by the provider's id.
type Adapter[Req, Res any] struct {
	Provider interface {
		engine.Provider[Req, Res]
		engine.Validator[Req]
		engine.Matcher[Req, Res]
	}
	// SetPayment puts a payment's id into a request, and PaymentOf takes it from a result.
	SetPayment func(*Req, string)
	PaymentOf  func(Res) string
	// SampleID has the form of a payment's id, for a check before the real one is known.
	SampleID string
	// Captures is set if the provider acts on a hold, which is a pending payment.
	Captures bool
}

// Provider is an [Adapter] for requests that name a payment by its key. The
// attempt's handle is the provider's id for the payment, which outlasts its record.
type Provider[Req, Res any] struct {
	adapter Adapter[Req, Res]
	engine  *engine.Engine
	kinds   map[string]bool
}

// New returns the provider for payments of the named kinds, which must all reach
// the adapter's account.
func New[Req, Res any](e *engine.Engine, adapter Adapter[Req, Res], kinds map[string]bool) *Provider[Req, Res] {
	return &Provider[Req, Res]{adapter, e, kinds}
}

// Validate checks all that can be known before the payment is found.
func (p *Provider[Req, Res]) Validate(r Request[Req]) error {
	if err := operation.ValidateName("payment's key", r.payment); err != nil {
		return err
	}
	return p.validate(r, p.adapter.SampleID)
}

func (p *Provider[Req, Res]) validate(r Request[Req], paymentID string) error {
	p.adapter.SetPayment(&r.rest, paymentID)
	return p.adapter.Provider.Validate(r.rest)
}

// Prepare finds the payment, and returns the provider's id for it. The error matches
// [operation.ErrInvalid] if the payment will never do, and [operation.ErrNoEffect]
// if it may later.
func (p *Provider[Req, Res]) Prepare(ctx context.Context, a engine.Attempt[Request[Req]]) (string, error) {
	payment, err := p.payment(ctx, a)
	if err != nil {
		return "", err
	}
	if payment.Status == operation.StatusPending && p.refusal(a.Request, payment) != nil {
		// It may have been paid or captured since its last lookup.
		if checked, err := p.engine.Check(ctx, payment.ID); err == nil {
			payment = checked
		}
	}
	if err := p.refusal(a.Request, payment); err != nil {
		return "", err
	}
	return payment.ProviderID, nil
}

// payment returns the record that the request names, in whatever state.
func (p *Provider[Req, Res]) payment(ctx context.Context, a engine.Attempt[Request[Req]]) (*operation.Record, error) {
	payment, err := p.engine.Get(ctx, p.engine.ID(operation.Key{Scope: a.Key.Scope, Name: a.Request.payment}))
	switch {
	case errors.Is(err, operation.ErrNotFound):
		return nil, notYet("the scope has no operation with that key, or it has expired")
	case err != nil:
		return nil, err
	case !p.kinds[payment.Kind]:
		return nil, never(fmt.Sprintf("its kind %q is not one of payments with this kind's provider, secret and base_url", payment.Kind))
	}
	return payment, nil
}

// refusal says why the request cannot be sent for the payment as it stands.
func (p *Provider[Req, Res]) refusal(r Request[Req], payment *operation.Record) error {
	committed := payment.Status == operation.StatusCommitted
	switch {
	case payment.Review == operation.Conflict:
		return notYet("it is flagged as a conflict, which an operator has to resolve first")
	case !committed && payment.Status.Settled():
		return never("it is " + string(payment.Status))
	case !committed && (!p.adapter.Captures || payment.Status != operation.StatusPending):
		return notYet("it is " + string(payment.Status))
	case !committed && !payment.Notes.Hold:
		return notYet("it is pending, and not a hold")
	case !committed && payment.Notes.CancelAsked:
		return notYet("it is being cancelled")
	case payment.ProviderID == "":
		return notYet("it has no provider id, which an operator can give it")
	case p.validate(r, payment.ProviderID) != nil:
		return notYet("its provider id does not name a payment, so nothing seems to have been paid")
	}
	return nil
}

// paymentError says why a payment cannot be acted on.
type paymentError struct {
	why     string
	classes []error
}

func (e paymentError) Error() string   { return "the payment cannot be used: " + e.why }
func (e paymentError) Unwrap() []error { return e.classes }

func never(why string) error { return paymentError{why, []error{operation.ErrInvalid}} }

// notYet keeps the reference, since nothing has left the process under it.
func notYet(why string) error {
	return paymentError{why, []error{operation.ErrNoEffect, engine.ErrNotSent}}
}

// Call sends the request for the payment that Prepare found.
func (p *Provider[Req, Res]) Call(ctx context.Context, a engine.Attempt[Request[Req]]) (engine.Outcome[Res], error) {
	return p.adapter.Provider.Call(ctx, p.inner(a))
}

// Lookup finds the payment first if the attempt has no handle, as with a webhook
// about an earlier attempt.
func (p *Provider[Req, Res]) Lookup(ctx context.Context, a engine.Attempt[Request[Req]]) (engine.Outcome[Res], error) {
	return p.ask(ctx, a, p.adapter.Provider.Lookup)
}

// FindByReference needs the payment's record, so after a restore it fails until the
// payment has been found again. A forgotten key that is cancelled names no payment,
// and is found only if the adapter is a [engine.Finder] that needs none.
func (p *Provider[Req, Res]) FindByReference(ctx context.Context, a engine.Attempt[Request[Req]]) (engine.Outcome[Res], error) {
	finder, ok := p.adapter.Provider.(engine.Finder[Req, Res])
	switch {
	case !ok:
		return p.Lookup(ctx, a)
	case a.Request.payment != "":
		return p.ask(ctx, a, finder.FindByReference)
	}
	found, err := finder.FindByReference(ctx, p.inner(a))
	found.Handle = p.adapter.PaymentOf(found.Value)
	return found, err
}

// ask runs one of the adapter's lookups, and gives the outcome its handle.
func (p *Provider[Req, Res]) ask(
	ctx context.Context, a engine.Attempt[Request[Req]], step func(context.Context, engine.Attempt[Req]) (engine.Outcome[Res], error),
) (engine.Outcome[Res], error) {
	if a.Handle != "" {
		return step(ctx, p.inner(a))
	}
	payment, err := p.payment(ctx, a)
	if err == nil {
		if a.Handle = payment.ProviderID; p.validate(a.Request, a.Handle) == nil {
			found, err := step(ctx, p.inner(a))
			found.Handle = a.Handle
			return found, err
		}
		err = p.refusal(a.Request, payment)
	}
	if errors.Is(err, operation.ErrInvalid) {
		// Prepare refuses this payment, so nothing was ever sent for it.
		return engine.Outcome[Res]{Verdict: operation.Absent, Reason: err.Error()}, nil
	}
	return engine.Outcome[Res]{}, err
}

// inner returns the attempt as the adapter takes it.
func (p *Provider[Req, Res]) inner(a engine.Attempt[Request[Req]]) engine.Attempt[Req] {
	p.adapter.SetPayment(&a.Request.rest, a.Handle)
	return engine.Attempt[Req]{
		Key: a.Key, Subject: a.Subject, Reference: a.Reference, Request: a.Request.rest, ProviderID: a.ProviderID, Closed: a.Closed,
	}
}

// Match takes the payment as right, since the adapter asks about no other.
func (p *Provider[Req, Res]) Match(r Request[Req], found Res) error {
	p.adapter.SetPayment(&r.rest, p.adapter.PaymentOf(found))
	return p.adapter.Provider.Match(r.rest, found)
}

// Traits are the adapter's.
func (p *Provider[Req, Res]) Traits() engine.Traits {
	if describer, ok := p.adapter.Provider.(engine.Describer); ok {
		return describer.Traits()
	}
	return engine.Traits{}
}

// LookupsPerSecond is the adapter's, or 0 for no limit.
func (p *Provider[Req, Res]) LookupsPerSecond() float64 {
	if limiter, ok := p.adapter.Provider.(engine.LookupLimiter); ok {
		return limiter.LookupsPerSecond()
	}
	return 0
}
