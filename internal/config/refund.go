package config

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// account is equal for two kinds only if they reach the same money.
type account struct{ provider, baseURL, secret string }

func newAccount(provider, baseURL, secret string) account {
	return account{provider, strings.TrimRight(baseURL, "/"), secret}
}

// refundRequest is an adapter's request, with a payment's key in place of the
// provider's id. Scopes share an account, so with an id, one could refund another's
// payment.
type refundRequest[Req any] struct {
	payment string
	rest    Req
}

// providerIDs are the members by which the providers name a payment.
var providerIDs = []string{"payment_intent", "charge", "order_id", "transaction_id"}

// UnmarshalJSON leaves all but the payment to the adapter's own strict decoding.
func (r *refundRequest[Req]) UnmarshalJSON(data []byte) error {
	var members map[string]json.RawMessage
	if json.Unmarshal(data, &members) != nil {
		return errors.New("the request must be a JSON object")
	}
	for _, name := range providerIDs {
		if members[name] != nil {
			return fmt.Errorf(`%q is refused: give the payment's key as "payment"`, name)
		}
	}
	if json.Unmarshal(members["payment"], &r.payment) != nil {
		return errors.New(`"payment" must be the key of the payment to refund, as a string`)
	}
	delete(members, "payment")
	rest, err := json.Marshal(members)
	if err != nil {
		return err
	}
	return json.Unmarshal(rest, &r.rest)
}

func (r refundRequest[Req]) MarshalJSON() ([]byte, error) {
	var members map[string]json.RawMessage
	rest, err := json.Marshal(r.rest)
	if err == nil {
		err = json.Unmarshal(rest, &members)
	}
	if err == nil {
		members["payment"], err = json.Marshal(r.payment)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(members)
}

// refunds is an adapter's refunds, for requests that name a payment by its key. The
// attempt's handle is the provider's id for it, which outlasts the payment's record.
type refunds[Req, Res any] struct {
	provider interface {
		engine.Provider[Req, Res]
		engine.Validator[Req]
		engine.Matcher[Req, Res]
	}
	account account
	// aim puts a payment's id into a request, and paymentOf takes it from a result.
	aim       func(*Req, string)
	paymentOf func(Res) string
	// anyID has the form of a payment's id, for a check before the real one is known.
	anyID string

	engine *engine.Engine
	// payments has the names of the account's kinds of payment.
	payments map[string]bool
}

func (p refunds[Req, Res]) register(e *engine.Engine, k Settings, all []Kind) error {
	p.engine, p.payments = e, map[string]bool{}
	for _, kind := range all {
		if kind.pays == p.account {
			for _, name := range kind.names() {
				p.payments[name] = true
			}
		}
	}
	return provide[refundRequest[Req], Res](&p)(e, k, all)
}

func (p *refunds[Req, Res]) Validate(r refundRequest[Req]) error {
	if err := operation.ValidateName("payment's key", r.payment); err != nil {
		return err
	}
	p.aim(&r.rest, p.anyID)
	return p.provider.Validate(r.rest)
}

// Prepare finds the payment, and returns the provider's id for it.
func (p *refunds[Req, Res]) Prepare(ctx context.Context, a engine.Attempt[refundRequest[Req]]) (string, error) {
	payment, err := p.engine.Get(ctx, p.engine.ID(operation.Key{Scope: a.Key.Scope, Name: a.Request.payment}))
	var flaw string
	switch {
	case errors.Is(err, operation.ErrNotFound):
		flaw = "the scope has no operation with that key, or it has expired"
	case err != nil:
		return "", err
	case !p.payments[payment.Kind]:
		flaw = fmt.Sprintf("its kind %q is not one of payments with this kind's provider, secret and base_url", payment.Kind)
	case payment.Status != operation.StatusCommitted:
		flaw = fmt.Sprintf("it is %s, not committed", payment.Status)
	case payment.Review == operation.Conflict:
		flaw = "it is flagged as a conflict, which an operator has to resolve first"
	case payment.ProviderID == "":
		flaw = "it has no provider id, which an operator can give it"
	default:
		return payment.ProviderID, nil
	}
	return "", fmt.Errorf("%w payment: %s", operation.ErrInvalid, flaw)
}

func (p *refunds[Req, Res]) Call(ctx context.Context, a engine.Attempt[refundRequest[Req]]) (engine.Outcome[Res], error) {
	return p.provider.Call(ctx, p.aimed(a))
}

func (p *refunds[Req, Res]) Lookup(ctx context.Context, a engine.Attempt[refundRequest[Req]]) (_ engine.Outcome[Res], err error) {
	if a.Handle == "" { // A webhook about an earlier attempt may name none.
		if a.Handle, err = p.Prepare(ctx, a); err != nil {
			return engine.Outcome[Res]{}, err
		}
	}
	return p.provider.Lookup(ctx, p.aimed(a))
}

func (p *refunds[Req, Res]) aimed(a engine.Attempt[refundRequest[Req]]) engine.Attempt[Req] {
	p.aim(&a.Request.rest, a.Handle)
	return engine.Attempt[Req]{Key: a.Key, Subject: a.Subject, Reference: a.Reference, Request: a.Request.rest, ProviderID: a.ProviderID}
}

// Match takes the payment as right, since a lookup searches only that payment's refunds.
func (p *refunds[Req, Res]) Match(r refundRequest[Req], found Res) error {
	p.aim(&r.rest, p.paymentOf(found))
	return p.provider.Match(r.rest, found)
}

// LookupsPerSecond is the adapter's, or 0 for no limit.
func (p *refunds[Req, Res]) LookupsPerSecond() float64 {
	if limiter, ok := p.provider.(engine.LookupLimiter); ok {
		return limiter.LookupsPerSecond()
	}
	return 0
}
