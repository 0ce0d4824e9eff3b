package stripe

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

const payoutsPath = "/v1/payouts"

// PayoutRequest holds the parameters of a payout to a bank account or a debit card,
// under Stripe's names. It needs an Amount and a Currency.
type PayoutRequest struct {
	// Amount is in the currency's smallest unit.
	Amount   int64  `json:"amount"`
	Currency string `json:"currency"`
	// StripeAccount is the Connect account that pays out, if the client's credentials
	// name none. It is sent as the Stripe-Account header.
	StripeAccount string `json:"stripe_account,omitempty"`
	// Destination is the account's default for the currency, unless it is set.
	Destination string            `json:"destination,omitempty"`
	Description string            `json:"description,omitempty"`
	Metadata    map[string]string `json:"metadata,omitempty"`
	// Method is standard or instant.
	Method              string `json:"method,omitempty"`
	SourceType          string `json:"source_type,omitempty"`
	StatementDescriptor string `json:"statement_descriptor,omitempty"`
}

// UnmarshalJSON refuses a member that the adapter does not know. Its errors name the
// member and quote no value.
func (r *PayoutRequest) UnmarshalJSON(data []byte) error {
	type plain PayoutRequest
	return decodeRequest(data, (*plain)(r))
}

// form checks the request, and returns its parameters.
func (r PayoutRequest) form() (url.Values, error) {
	err := cmp.Or(
		checkMoney(r.Amount, r.Currency), checkMetadata(r.Metadata),
		checkID("stripe_account", r.StripeAccount, "acct_"), checkID("destination", r.Destination, ""),
		checkChoice("method", r.Method, "instant", "standard"), checkChoice("source_type", r.SourceType, "bank_account", "card", "fpx"),
		checkLength("statement_descriptor", r.StatementDescriptor, 22),
	)
	if err != nil {
		return nil, err
	}
	r.Currency, r.StripeAccount = strings.ToLower(r.Currency), ""
	return toForm(r)
}

func (r PayoutRequest) stub(problem *Problem) Payout {
	return Payout{Amount: r.Amount, Currency: strings.ToLower(r.Currency), Destination: r.Destination, Error: problem}
}

// Payout is a payout, under Stripe's names. If Stripe refused to create one, or waits
// for an approval, it has no ID and has an Error.
type Payout struct {
	ID          string `json:"id,omitempty"`
	Object      string `json:"object,omitempty"`
	Status      string `json:"status,omitempty"`
	Amount      int64  `json:"amount"`
	Currency    string `json:"currency"`
	Destination string `json:"destination,omitempty"`
	// Created is in Unix seconds, as is ArrivalDate.
	Created     int64             `json:"created,omitempty"`
	ArrivalDate int64             `json:"arrival_date,omitempty"`
	Method      string            `json:"method,omitempty"`
	Description string            `json:"description,omitempty"`
	Metadata    map[string]string `json:"metadata,omitempty"`

	FailureCode        string   `json:"failure_code,omitempty"`
	ReversedBy         string   `json:"reversed_by,omitempty"`
	Error              *Problem `json:"error,omitempty"`
	BalanceTransaction string   `json:"balance_transaction,omitempty"`
}

func (p Payout) identity() identity { return identify(p.Object == "payout", p.ID, p.Metadata) }

func (p Payout) outcome() engine.Outcome[Payout] {
	o := answered(p, cmp.Or(code(p.FailureCode), p.Status))
	switch p.Status {
	case "paid":
		if o.Verdict = operation.Succeeded; isID(p.ReversedBy, "") {
			o.Verdict, o.Reason = operation.Reversed, "reversed by "+p.ReversedBy
		}
	case "pending", "in_transit":
		o.Verdict = operation.Pending
	case "failed": // It can follow paid, when the bank returns the money.
		o.Verdict, o.Returned, o.Denied = operation.Reversed, true, true
	case "canceled":
		o.Verdict = operation.Declined
	default:
		o.Reason = unknownStatus
	}
	return o
}

// PayoutProvider moves money from a Stripe balance to a bank. A payout is pending
// until Stripe says that it is paid, which takes days.
type PayoutProvider struct{ provider }

var _ interface {
	checkedProvider[PayoutRequest, Payout]
	engine.Canceler[PayoutRequest, Payout]
} = (*PayoutProvider)(nil)

// Payouts returns the provider for a kind that makes payouts. Stripe has no way to
// bar one that is on its way, so one that never shows up stays unknown.
func Payouts(client *Client) *PayoutProvider { return &PayoutProvider{provider{client}} }

func (p *PayoutProvider) api(attempt engine.Attempt[PayoutRequest]) api {
	return api{p.client, attempt.Key.Scope, attempt.Request.StripeAccount}
}

// Validate refuses a request that Stripe cannot take.
func (*PayoutProvider) Validate(r PayoutRequest) error {
	_, err := r.form()
	return err
}

// Call creates the payout, once.
func (p *PayoutProvider) Call(ctx context.Context, attempt engine.Attempt[PayoutRequest]) (engine.Outcome[Payout], error) {
	form, err := attempt.Request.form()
	if err != nil {
		return notSent[Payout](err), nil
	}
	label(form, "metadata", attempt)
	return create(ctx, p.api(attempt), post(payoutsPath, form, callKey(attempt, "payout")), attempt.Request.stub), nil
}

// Lookup retrieves the payout, or reads the account's payouts for the reference.
func (p *PayoutProvider) Lookup(ctx context.Context, attempt engine.Attempt[PayoutRequest]) (engine.Outcome[Payout], error) {
	return p.lookUp(ctx, attempt), nil
}

func (p *PayoutProvider) lookUp(ctx context.Context, attempt engine.Attempt[PayoutRequest]) engine.Outcome[Payout] {
	return pastApproval(ctx, p.api(attempt), attempt.ProviderID, attempt.Request.stub, func(id string) engine.Outcome[Payout] {
		found := follow[Payout](ctx, p.api(attempt), payoutsPath, url.Values{}, attempt.Reference, id)
		if found.Verdict == operation.Absent && attempt.Request.Amount == 0 { // A forgotten key that is cancelled has no request.
			found.Verdict, found.Reason = operation.Unknown, "with no request, it is not known which account to ask"
		}
		return found
	})
}

// Cancel cancels a payout that has not left for the bank. It cannot close an attempt
// whose payout Stripe does not show.
func (p *PayoutProvider) Cancel(ctx context.Context, attempt engine.Attempt[PayoutRequest]) (engine.Outcome[Payout], error) {
	return closed(p.cancel(ctx, attempt)), nil
}

func (p *PayoutProvider) cancel(ctx context.Context, attempt engine.Attempt[PayoutRequest]) engine.Outcome[Payout] {
	id := attempt.ProviderID
	if !isID(id, "po_") {
		return p.lookUp(ctx, attempt)
	}
	payout, err := fetch[Payout](ctx, p.api(attempt), post(payoutsPath+"/"+id+"/cancel", nil, ""), id)
	switch {
	case isInvalid(err):
		return p.lookUp(ctx, attempt)
	case err != nil:
		return unknown[Payout](err)
	}
	return payout.outcome()
}

// Match compares the amount, the currency, and the destination if the request has one.
func (*PayoutProvider) Match(r PayoutRequest, found Payout) error {
	if err := matchMoney(r.Amount, r.Currency, found.Amount, found.Currency); err != nil || r.Destination == "" || found.Destination == r.Destination {
		return err
	}
	return differs("destination", found.Destination == "")
}
