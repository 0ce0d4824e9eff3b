package stripe

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// CheckoutRequest holds the parameters of a Checkout Session on Stripe's hosted page,
// under Stripe's names. It needs LineItems and a SuccessURL. The maps of any are
// passed on as they are.
type CheckoutRequest struct {
	LineItems  []LineItem `json:"line_items"`
	SuccessURL string     `json:"success_url"`
	CancelURL  string     `json:"cancel_url,omitempty"`
	// Mode can only be payment, which is the default.
	Mode     string `json:"mode,omitempty"`
	Currency string `json:"currency,omitempty"`
	// ExpiresAt is in Unix seconds, from 30 minutes to 24 hours ahead. A retry must
	// give the same value, so the kind's CancelAfter is often the easier way.
	ExpiresAt         int64             `json:"expires_at,omitempty"`
	ClientReferenceID string            `json:"client_reference_id,omitempty"`
	Metadata          map[string]string `json:"metadata,omitempty"`
	PaymentIntentData PaymentIntentData `json:"payment_intent_data,omitzero"`

	Customer         string         `json:"customer,omitempty"`
	CustomerEmail    string         `json:"customer_email,omitempty"`
	CustomerCreation string         `json:"customer_creation,omitempty"`
	CustomerUpdate   map[string]any `json:"customer_update,omitempty"`

	AllowPromotionCodes bool             `json:"allow_promotion_codes,omitempty"`
	Discounts           []map[string]any `json:"discounts,omitempty"`
	AutomaticTax        map[string]any   `json:"automatic_tax,omitempty"`
	ShippingOptions     []map[string]any `json:"shipping_options,omitempty"`
	AdaptivePricing     map[string]any   `json:"adaptive_pricing,omitempty"`
	InvoiceCreation     map[string]any   `json:"invoice_creation,omitempty"`

	Locale                    string           `json:"locale,omitempty"`
	SubmitType                string           `json:"submit_type,omitempty"`
	BillingAddressCollection  string           `json:"billing_address_collection,omitempty"`
	ShippingAddressCollection map[string]any   `json:"shipping_address_collection,omitempty"`
	PhoneNumberCollection     map[string]any   `json:"phone_number_collection,omitempty"`
	TaxIDCollection           map[string]any   `json:"tax_id_collection,omitempty"`
	ConsentCollection         map[string]any   `json:"consent_collection,omitempty"`
	CustomFields              []map[string]any `json:"custom_fields,omitempty"`
	CustomText                map[string]any   `json:"custom_text,omitempty"`

	PaymentMethodOptions       map[string]any `json:"payment_method_options,omitempty"`
	PaymentMethodConfiguration string         `json:"payment_method_configuration,omitempty"`
	ExcludedPaymentMethodTypes []string       `json:"excluded_payment_method_types,omitempty"`
}

// LineItem is one line of a [CheckoutRequest]. It has a Price or a PriceData.
type LineItem struct {
	Price              string         `json:"price,omitempty"`
	PriceData          *PriceData     `json:"price_data,omitempty"`
	Quantity           int64          `json:"quantity"`
	AdjustableQuantity map[string]any `json:"adjustable_quantity,omitempty"`
	TaxRates           []string       `json:"tax_rates,omitempty"`
}

// PriceData is a price for one session. It has a Product or a ProductData.
type PriceData struct {
	Currency string `json:"currency"`
	// UnitAmount is in the currency's smallest unit. Zero is a free item, so the
	// member cannot be left out of JSON.
	UnitAmount  *int64         `json:"unit_amount"`
	Product     string         `json:"product,omitempty"`
	ProductData map[string]any `json:"product_data,omitempty"`
	TaxBehavior string         `json:"tax_behavior,omitempty"`
}

// PaymentIntentData holds the parameters of the PaymentIntent that a session makes.
type PaymentIntentData struct {
	// CaptureMethod "manual" makes a hold, which is pending until it is captured or cancelled.
	CaptureMethod             string            `json:"capture_method,omitempty"`
	SetupFutureUsage          string            `json:"setup_future_usage,omitempty"`
	Description               string            `json:"description,omitempty"`
	Metadata                  map[string]string `json:"metadata,omitempty"`
	ReceiptEmail              string            `json:"receipt_email,omitempty"`
	Shipping                  map[string]any    `json:"shipping,omitempty"`
	StatementDescriptor       string            `json:"statement_descriptor,omitempty"`
	StatementDescriptorSuffix string            `json:"statement_descriptor_suffix,omitempty"`

	ApplicationFeeAmount int64          `json:"application_fee_amount,omitempty"`
	OnBehalfOf           string         `json:"on_behalf_of,omitempty"`
	TransferData         map[string]any `json:"transfer_data,omitempty"`
	TransferGroup        string         `json:"transfer_group,omitempty"`
}

// UnmarshalJSON refuses a member that the adapter does not know, or sets itself.
// Its errors name the member and quote no value.
func (r *CheckoutRequest) UnmarshalJSON(data []byte) error {
	type plain CheckoutRequest
	return decodeRequest(data, (*plain)(r))
}

const (
	maxLineItems = 100
	maxQuantity  = 999_999
)

func (r CheckoutRequest) check() error {
	switch {
	case len(r.LineItems) == 0 || len(r.LineItems) > maxLineItems:
		return fmt.Errorf("line_items must have from 1 to %d items", maxLineItems)
	case r.SuccessURL == "":
		return errors.New("success_url is required")
	case r.Currency != "" && checkCurrency(r.Currency) != nil:
		return checkCurrency(r.Currency)
	}
	for i, item := range r.LineItems {
		if err := item.check(r.currency()); err != nil {
			return fmt.Errorf("line_items.%d: %w", i, err)
		}
	}
	if err := checkMetadata(r.PaymentIntentData.Metadata); err != nil {
		return fmt.Errorf("payment_intent_data: %w", err)
	}
	return cmp.Or(
		checkChoice("mode", r.Mode, "payment"), checkURL("success_url", r.SuccessURL), checkURL("cancel_url", r.CancelURL),
		checkMetadata(r.Metadata), checkLength("client_reference_id", r.ClientReferenceID, 200),
		checkChoice("payment_intent_data.capture_method", r.PaymentIntentData.CaptureMethod, "automatic", "automatic_async", "manual"),
	)
}

func (item LineItem) check(currency string) error {
	switch price := item.PriceData; {
	case item.Quantity < 1 || item.Quantity > maxQuantity:
		return fmt.Errorf("quantity must be from 1 to %d", maxQuantity)
	case (item.Price == "") == (price == nil):
		return errors.New("it needs either price or price_data")
	case price == nil:
		return nil
	case (price.Product == "") == (price.ProductData == nil):
		return errors.New("price_data needs either product or product_data")
	case price.UnitAmount == nil || *price.UnitAmount < 0 || *price.UnitAmount > maxAmount/item.Quantity:
		return fmt.Errorf("unit_amount must be given, in the currency's smallest unit, and the line can come to 0 to %d", maxAmount)
	case checkCurrency(price.Currency) == nil && !strings.EqualFold(price.Currency, currency):
		return errors.New("currency must be the same throughout")
	default:
		return checkCurrency(price.Currency)
	}
}

// form checks the request, and returns its parameters.
func (r CheckoutRequest) form() (url.Values, error) {
	if err := r.check(); err != nil {
		return nil, err
	}
	r.Mode = "payment"
	form, err := toForm(r)
	for name := range form {
		if name == "currency" || strings.HasSuffix(name, "[price_data][currency]") {
			form.Set(name, strings.ToLower(form.Get(name)))
		}
	}
	return form, err
}

// currency returns the session's, or "" if only Stripe's prices say it.
func (r CheckoutRequest) currency() string {
	currency := r.Currency
	for _, item := range r.LineItems {
		if item.PriceData != nil {
			currency = cmp.Or(currency, item.PriceData.Currency)
		}
	}
	return currency
}

// subtotal returns what the items come to, if the request says so. final reports
// that no discount, tax or shipping can change the sum.
func (r CheckoutRequest) subtotal() (sum int64, known, final bool) {
	final = !r.AllowPromotionCodes && r.Discounts == nil && r.AutomaticTax == nil && r.ShippingOptions == nil
	for _, item := range r.LineItems {
		if item.PriceData == nil || item.PriceData.UnitAmount == nil || item.AdjustableQuantity != nil {
			return 0, false, false
		}
		sum += item.Quantity * *item.PriceData.UnitAmount
		final = final && item.TaxRates == nil
	}
	return sum, true, final
}

// mayHold reports whether the intent could be captured by hand, and so in part. Each
// payment method's options can ask for that too.
func (r CheckoutRequest) mayHold() bool {
	return r.PaymentIntentData.CaptureMethod == "manual" || r.PaymentMethodOptions != nil
}
