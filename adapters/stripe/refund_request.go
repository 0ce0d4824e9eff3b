package stripe

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
)

// RefundRequest holds a refund's parameters, under Stripe's names.
type RefundRequest struct {
	// PaymentIntent is the ID of a committed [Payment].
	PaymentIntent string `json:"payment_intent,omitempty"`
	// Amount is in the currency's smallest unit. Nil refunds all that remains, and
	// zero is refused.
	Amount *int64 `json:"amount,omitempty"`
	// Reason is duplicate, requested_by_customer or fraudulent. The last also puts
	// the card on the account's block list.
	Reason               string            `json:"reason,omitempty"`
	Metadata             map[string]string `json:"metadata,omitempty"`
	InstructionsEmail    string            `json:"instructions_email,omitempty"`
	RefundApplicationFee bool              `json:"refund_application_fee,omitempty"`
	ReverseTransfer      bool              `json:"reverse_transfer,omitempty"`
}

// UnmarshalJSON refuses a member that the adapter does not know, and a null
// amount, which is what a sum that went wrong looks like in JavaScript. Its errors
// name the member and quote no value.
func (r *RefundRequest) UnmarshalJSON(data []byte) error {
	type plain RefundRequest
	if err := decodeRequest(data, (*plain)(r)); err != nil {
		return err
	}
	var given struct{ Amount json.RawMessage }
	if json.Unmarshal(data, &given) != nil || given.Amount != nil && r.Amount == nil {
		return errors.New(`"amount" cannot be null: leave it out to refund all that remains`)
	}
	return nil
}

// form checks the request, and returns its parameters.
func (r RefundRequest) form() (url.Values, error) {
	if !isID(r.PaymentIntent, "pi_") {
		return nil, errNoIntent
	}
	if r.Amount != nil && (*r.Amount < 1 || *r.Amount > maxAmount) {
		return nil, fmt.Errorf("amount must be from 1 to %d, or left out to refund all that remains", maxAmount)
	}
	err := cmp.Or(checkMetadata(r.Metadata), checkChoice("reason", r.Reason, "duplicate", "fraudulent", "requested_by_customer"))
	if err != nil {
		return nil, err
	}
	return toForm(r)
}
