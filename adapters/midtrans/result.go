package midtrans

import (
	"encoding/json"
	"maps"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
)

// Charge is Midtrans's JSON for a transaction, less signature_key and any token that
// has no field here. It is the result of a charge, a Snap page and a capture, and
// shows the transaction as it was when the operation settled or was last pending.
// Amounts are strings such as "10000.00", and times are in GMT+7.
type Charge struct {
	StatusCode        string `json:"status_code,omitempty"`
	StatusMessage     string `json:"status_message,omitempty"`
	TransactionID     string `json:"transaction_id,omitempty"`
	OrderID           string `json:"order_id,omitempty"`
	GrossAmount       string `json:"gross_amount,omitempty"`
	Currency          string `json:"currency,omitempty"`
	PaymentType       string `json:"payment_type,omitempty"`
	TransactionStatus string `json:"transaction_status,omitempty"`
	FraudStatus       string `json:"fraud_status,omitempty"`
	TransactionTime   string `json:"transaction_time,omitempty"`
	ExpiryTime        string `json:"expiry_time,omitempty"`
	SettlementTime    string `json:"settlement_time,omitempty"`

	// These tell the customer how to pay. Which are set depends on the method.
	VANumbers       []VANumber `json:"va_numbers,omitempty"`
	PermataVANumber string     `json:"permata_va_number,omitempty"`
	BillKey         string     `json:"bill_key,omitempty"`
	BillerCode      string     `json:"biller_code,omitempty"`
	PaymentCode     string     `json:"payment_code,omitempty"`
	RedirectURL     string     `json:"redirect_url,omitempty"`
	QRString        string     `json:"qr_string,omitempty"`
	Actions         []Action   `json:"actions,omitempty"`

	// Token opens a Snap page in a popup, as RedirectURL does in a window of its own.
	Token string `json:"token,omitempty"`

	// SavedTokenID pays with the same card again, as [CreditCard.TokenID].
	SavedTokenID          string `json:"saved_token_id,omitempty"`
	SavedTokenIDExpiredAt string `json:"saved_token_id_expired_at,omitempty"`

	MaskedCard             string `json:"masked_card,omitempty"`
	ChannelResponseCode    string `json:"channel_response_code,omitempty"`
	ChannelResponseMessage string `json:"channel_response_message,omitempty"`

	// Other holds the remaining members. In JSON they stand beside those above.
	Other map[string]json.RawMessage `json:",embed"`
}

// VANumber is a virtual account to pay into.
type VANumber struct {
	Bank     string `json:"bank"`
	VANumber string `json:"va_number"`
}

// Action is a link, such as "deeplink-redirect" or "generate-qr-code".
type Action struct {
	Name   string   `json:"name"`
	Method string   `json:"method"`
	URL    string   `json:"url"`
	Fields []string `json:"fields,omitempty"`
}

// Refund is Midtrans's JSON for a refund, less signature_key and tokens. One that
// was declined may have only its status code and message.
type Refund struct {
	StatusCode         string `json:"status_code,omitempty"`
	StatusMessage      string `json:"status_message,omitempty"`
	TransactionID      string `json:"transaction_id,omitempty"`
	OrderID            string `json:"order_id,omitempty"`
	GrossAmount        string `json:"gross_amount,omitempty"`
	TransactionStatus  string `json:"transaction_status,omitempty"`
	RefundChargebackID int64  `json:"refund_chargeback_id,omitzero"`
	RefundKey          string `json:"refund_key,omitempty"`
	// RefundAmount is the sum of all the charge's refunds so far, not this one's amount.
	RefundAmount string `json:"refund_amount,omitempty"`
	// Refunds holds this refund alone, if a lookup found it.
	Refunds []RefundEntry `json:"refunds,omitempty"`

	// Other holds the remaining members. In JSON they stand beside those above.
	Other map[string]json.RawMessage `json:",embed"`
}

// RefundEntry is one refund in a transaction's status.
type RefundEntry struct {
	RefundChargebackID int64  `json:"refund_chargeback_id,omitzero"`
	RefundKey          string `json:"refund_key,omitempty"`
	RefundAmount       string `json:"refund_amount,omitempty"`
	Reason             string `json:"reason,omitempty"`
	RefundMethod       string `json:"refund_method,omitempty"`
	CreatedAt          string `json:"created_at,omitempty"`
	BankConfirmedAt    string `json:"bank_confirmed_at,omitempty"`
}

// These have the fields without the methods.
type (
	plainCharge Charge
	plainRefund Refund
)

// MarshalJSON writes the members of Other beside the rest.
func (c Charge) MarshalJSON() ([]byte, error) { return marshalResult(plainCharge(c)) }

// MarshalJSON writes the members of Other beside the rest.
func (r Refund) MarshalJSON() ([]byte, error) { return marshalResult(plainRefund(r)) }

func marshalResult(v any) ([]byte, error) {
	return jsonv2.Marshal(v, jsonv2.Deterministic(true), anyText)
}

// UnmarshalJSON keeps every member but the secrets.
func (c *Charge) UnmarshalJSON(data []byte) error {
	err := jsonv2.Unmarshal(data, (*plainCharge)(c), anyText)
	maps.DeleteFunc(c.Other, isSecret)
	return err
}

// UnmarshalJSON keeps every member but the secrets.
func (r *Refund) UnmarshalJSON(data []byte) error {
	err := jsonv2.Unmarshal(data, (*plainRefund)(r), anyText)
	maps.DeleteFunc(r.Other, isSecret)
	return err
}

// isSecret goes by a part of the name, because Midtrans adds members without notice.
func isSecret(name string, _ json.RawMessage) bool {
	return strings.Contains(name, "signature") || strings.Contains(name, "token")
}
