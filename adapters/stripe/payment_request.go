package stripe

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strings"
)

// PaymentRequest holds the parameters that create and confirm a PaymentIntent,
// under Stripe's names. It needs an Amount, a Currency, and a PaymentMethod or a
// ConfirmationToken. The maps of any are passed on as they are.
type PaymentRequest struct {
	// Amount is in the currency's smallest unit.
	Amount            int64  `json:"amount"`
	Currency          string `json:"currency"`
	PaymentMethod     string `json:"payment_method,omitempty"`
	ConfirmationToken string `json:"confirmation_token,omitempty"`
	// Customer is required if the payment method belongs to one.
	Customer string `json:"customer,omitempty"`

	Description               string            `json:"description,omitempty"`
	Metadata                  map[string]string `json:"metadata,omitempty"`
	ReceiptEmail              string            `json:"receipt_email,omitempty"`
	Shipping                  map[string]any    `json:"shipping,omitempty"`
	StatementDescriptor       string            `json:"statement_descriptor,omitempty"`
	StatementDescriptorSuffix string            `json:"statement_descriptor_suffix,omitempty"`
	AmountDetails             map[string]any    `json:"amount_details,omitempty"`
	PaymentDetails            map[string]any    `json:"payment_details,omitempty"`

	// ReturnURL allows payment methods that redirect the customer.
	ReturnURL  string `json:"return_url,omitempty"`
	OffSession bool   `json:"off_session,omitempty"`
	// ErrorOnRequiresAction declines a payment that needs the customer to act.
	ErrorOnRequiresAction bool `json:"error_on_requires_action,omitempty"`
	UseStripeSDK          bool `json:"use_stripe_sdk,omitempty"`
	// CaptureMethod "manual" makes a hold, which is pending until it is captured or cancelled.
	CaptureMethod              string         `json:"capture_method,omitempty"`
	SetupFutureUsage           string         `json:"setup_future_usage,omitempty"`
	Mandate                    string         `json:"mandate,omitempty"`
	MandateData                map[string]any `json:"mandate_data,omitempty"`
	PaymentMethodOptions       map[string]any `json:"payment_method_options,omitempty"`
	PaymentMethodConfiguration string         `json:"payment_method_configuration,omitempty"`
	ExcludedPaymentMethodTypes []string       `json:"excluded_payment_method_types,omitempty"`
	RadarOptions               map[string]any `json:"radar_options,omitempty"`

	ApplicationFeeAmount int64          `json:"application_fee_amount,omitempty"`
	OnBehalfOf           string         `json:"on_behalf_of,omitempty"`
	TransferData         map[string]any `json:"transfer_data,omitempty"`
	TransferGroup        string         `json:"transfer_group,omitempty"`
}

// UnmarshalJSON refuses a member that the adapter does not know, or sets itself.
// Its errors name the member and quote no value.
func (r *PaymentRequest) UnmarshalJSON(data []byte) error {
	type plain PaymentRequest
	return decodeRequest(data, (*plain)(r))
}

func (r PaymentRequest) check() error {
	var err error
	switch {
	case r.PaymentMethod == "" && r.ConfirmationToken == "":
		err = errors.New("payment_method or confirmation_token is required")
	case r.PaymentMethod != "" && (!isID(r.PaymentMethod, "") || !strings.Contains(r.PaymentMethod, "_")):
		err = errors.New("payment_method must be a payment method's id, such as pm_card_visa")
	case r.ConfirmationToken != "" && !isID(r.ConfirmationToken, "ctoken_"):
		err = errors.New("confirmation_token must be a token's id, which starts with ctoken_")
	case r.ApplicationFeeAmount < 0:
		err = errors.New("application_fee_amount cannot be negative")
	}
	return cmp.Or(
		checkCharge(r.Amount, r.Currency), err, checkURL("return_url", r.ReturnURL), checkMetadata(r.Metadata),
		checkLength("description", r.Description, 1000),
		checkLength("statement_descriptor", r.StatementDescriptor, 22),
		checkLength("statement_descriptor_suffix", r.StatementDescriptorSuffix, 22),
		checkChoice("capture_method", r.CaptureMethod, "automatic", "automatic_async", "manual"),
		checkChoice("setup_future_usage", r.SetupFutureUsage, "off_session", "on_session"),
	)
}

// confirmOnly are the parameters that belong to the confirm. All others go with
// the create, where a refusal is known to have no effect.
var confirmOnly = []string{
	"confirmation_token", "mandate", "mandate_data", "off_session", "radar_options", "return_url", "use_stripe_sdk",
}

// forms checks the request, and returns the parameters of its two steps.
func (r PaymentRequest) forms() (create, confirm url.Values, err error) {
	if err := r.check(); err != nil {
		return nil, nil, err
	}
	r.Currency = strings.ToLower(r.Currency)
	// Stripe refuses the flag beside automatic payment methods, so the adapter obeys it.
	r.ErrorOnRequiresAction = false
	if create, err = toForm(r); err != nil {
		return nil, nil, err
	}
	confirm = url.Values{}
	for name, values := range create {
		if top, _, _ := strings.Cut(name, "["); slices.Contains(confirmOnly, top) {
			confirm[name] = values
			delete(create, name)
		}
	}
	create.Set("automatic_payment_methods[enabled]", "true")
	// Stripe refuses a confirm that could redirect and has nowhere to return to. A
	// token can bring its own return URL, and a payment off session needs none.
	if r.ReturnURL == "" && r.ConfirmationToken == "" && !r.OffSession {
		create.Set("automatic_payment_methods[allow_redirects]", "never")
	}
	// With the method named again, the confirm charges no other.
	if r.PaymentMethod != "" {
		confirm.Set("payment_method", r.PaymentMethod)
	}
	return create, confirm, nil
}
