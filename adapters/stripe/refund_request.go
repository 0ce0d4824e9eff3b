package stripe

import (
	"cmp"
	"net/url"
)

// RefundRequest holds a refund's parameters, under Stripe's names.
type RefundRequest struct {
	// PaymentIntent is the ID of a committed [Payment], or the PaymentIntent of a [Session].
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
// amount. Its errors name the member and quote no value.
func (r *RefundRequest) UnmarshalJSON(data []byte) error {
	type plain RefundRequest
	return cmp.Or(decodeRequest(data, (*plain)(r)), refuseNull(data, "amount"))
}

// form checks the request, and returns its parameters.
func (r RefundRequest) form() (url.Values, error) {
	if !isID(r.PaymentIntent, "pi_") {
		return nil, errNoIntent
	}
	err := cmp.Or(
		checkPart("amount", r.Amount), checkMetadata(r.Metadata),
		checkChoice("reason", r.Reason, "duplicate", "fraudulent", "requested_by_customer"),
	)
	if err != nil {
		return nil, err
	}
	return toForm(r)
}
