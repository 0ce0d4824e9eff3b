package stripe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

const transfersPath = "/v1/transfers"

// TransferRequest holds the parameters of a transfer to a Connect account, under
// Stripe's names. It needs an Amount, a Currency and a Destination.
type TransferRequest struct {
	// Amount is in the currency's smallest unit.
	Amount      int64             `json:"amount"`
	Currency    string            `json:"currency"`
	Destination string            `json:"destination"`
	Description string            `json:"description,omitempty"`
	Metadata    map[string]string `json:"metadata,omitempty"`
	// SourceTransaction is the charge that funds the transfer: a [Payment]'s LatestCharge.
	SourceTransaction string `json:"source_transaction,omitempty"`
	SourceType        string `json:"source_type,omitempty"`
	// TransferGroup is the attempt's reference by default, which keeps lookups short.
	// With a SourceTransaction, the transfer gets that charge's group.
	TransferGroup string `json:"transfer_group,omitempty"`
}

// UnmarshalJSON refuses a member that the adapter does not know. Its errors name the
// member and quote no value.
func (r *TransferRequest) UnmarshalJSON(data []byte) error {
	type plain TransferRequest
	return decodeRequest(data, (*plain)(r))
}

// form checks the request, and returns its parameters.
func (r TransferRequest) form(reference string) (url.Values, error) {
	if !isID(r.Destination, "acct_") {
		return nil, errors.New("destination must be a Connect account's id, which starts with acct_")
	}
	err := cmp.Or(
		checkMoney(r.Amount, r.Currency), checkMetadata(r.Metadata), checkID("source_transaction", r.SourceTransaction, ""),
		checkChoice("source_type", r.SourceType, "bank_account", "card", "fpx"),
	)
	if err != nil {
		return nil, err
	}
	r.Currency, r.TransferGroup = strings.ToLower(r.Currency), cmp.Or(r.TransferGroup, r.group(reference))
	return toForm(r)
}

// group returns the group that the transfer is sure to be in, if any.
func (r TransferRequest) group(reference string) string {
	if r.SourceTransaction != "" {
		return ""
	}
	return cmp.Or(r.TransferGroup, reference)
}

func (r TransferRequest) stub(problem *Problem) Transfer {
	return Transfer{Amount: r.Amount, Currency: strings.ToLower(r.Currency), Destination: r.Destination, Error: problem}
}

// Transfer is a transfer, under Stripe's names. If Stripe refused to create one, or
// waits for an approval, it has no ID and has an Error.
type Transfer struct {
	ID          string `json:"id,omitempty"`
	Object      string `json:"object,omitempty"`
	Amount      int64  `json:"amount"`
	Currency    string `json:"currency"`
	Destination string `json:"destination"`
	// Created is in Unix seconds.
	Created        int64             `json:"created,omitempty"`
	AmountReversed int64             `json:"amount_reversed,omitempty"`
	Description    string            `json:"description,omitempty"`
	Metadata       map[string]string `json:"metadata,omitempty"`
	Error          *Problem          `json:"error,omitempty"`

	BalanceTransaction string `json:"balance_transaction,omitempty"`
	DestinationPayment string `json:"destination_payment,omitempty"`
	SourceTransaction  string `json:"source_transaction,omitempty"`
	TransferGroup      string `json:"transfer_group,omitempty"`
}

func (t Transfer) identity() identity { return identify(t.Object == "transfer", t.ID, t.Metadata) }

// outcome needs no status: a transfer that exists has succeeded.
func (t Transfer) outcome() engine.Outcome[Transfer] {
	o := answered(t, "")
	if o.Verdict = operation.Succeeded; t.AmountReversed > 0 {
		o.Verdict, o.Reason = operation.Reversed, fmt.Sprintf("%d of %d was reversed", t.AmountReversed, t.Amount)
	}
	return o
}

// TransferProvider moves money from the platform's balance to a Connect account's.
type TransferProvider struct{ provider }

var _ checkedProvider[TransferRequest, Transfer] = (*TransferProvider)(nil)

// Transfers returns the provider for a kind that makes transfers. Stripe has no way
// to bar one that is on its way, so one that never shows up stays unknown.
func Transfers(client *Client) *TransferProvider { return &TransferProvider{provider{client}} }

// Validate refuses a request that Stripe cannot take.
func (*TransferProvider) Validate(r TransferRequest) error {
	_, err := r.form("")
	return err
}

// Call creates the transfer, once.
func (p *TransferProvider) Call(ctx context.Context, attempt engine.Attempt[TransferRequest]) (engine.Outcome[Transfer], error) {
	form, err := attempt.Request.form(attempt.Reference)
	if err != nil {
		return notSent[Transfer](err), nil
	}
	label(form, "metadata", attempt)
	return create(ctx, p.client.forScope(attempt.Key.Scope), post(transfersPath, form, callKey(attempt, "transfer")), attempt.Request.stub), nil
}

// Lookup retrieves the transfer, or reads those of its group or its destination for the reference.
func (p *TransferProvider) Lookup(ctx context.Context, attempt engine.Attempt[TransferRequest]) (engine.Outcome[Transfer], error) {
	a, r := p.client.forScope(attempt.Key.Scope), attempt.Request
	query := url.Values{}
	switch group := r.group(attempt.Reference); {
	case r.Destination == "": // A forgotten key that is cancelled has no request.
	case group != "":
		query.Set("transfer_group", group)
	default:
		query.Set("destination", r.Destination)
	}
	return pastApproval(ctx, a, attempt.ProviderID, r.stub, func(id string) engine.Outcome[Transfer] {
		return follow[Transfer](ctx, a, transfersPath, query, attempt.Reference, id)
	}), nil
}

// Match compares the amount, the currency and the destination.
func (*TransferProvider) Match(r TransferRequest, found Transfer) error {
	if err := matchMoney(r.Amount, r.Currency, found.Amount, found.Currency); err != nil || found.Destination == r.Destination {
		return err
	}
	return differs("destination", found.Destination == "")
}
