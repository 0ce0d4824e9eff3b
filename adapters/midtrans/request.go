package midtrans

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
)

// ChargeRequest is the body of Midtrans's POST /v2/charge, less order_id. Amounts
// are whole rupiah.
type ChargeRequest struct {
	// PaymentType is the JSON name of one of the seven objects below. Only that
	// object may be set, and "qris" and "gopay" need none.
	PaymentType        string             `json:"payment_type"`
	TransactionDetails TransactionDetails `json:"transaction_details"`

	CreditCard   *CreditCard   `json:"credit_card,omitempty"`
	BankTransfer *BankTransfer `json:"bank_transfer,omitempty"`
	EChannel     *EChannel     `json:"echannel,omitempty"`
	QRIS         *QRIS         `json:"qris,omitempty"`
	GoPay        *GoPay        `json:"gopay,omitempty"`
	ShopeePay    *ShopeePay    `json:"shopeepay,omitempty"`
	CStore       *CStore       `json:"cstore,omitempty"`

	// ItemDetails, if there are any, must add up to the gross amount.
	ItemDetails     []Item          `json:"item_details,omitempty"`
	CustomerDetails *Customer       `json:"customer_details,omitempty"`
	CustomExpiry    *CustomExpiry   `json:"custom_expiry,omitempty"`
	CustomField1    string          `json:"custom_field1,omitempty"`
	CustomField2    string          `json:"custom_field2,omitempty"`
	CustomField3    string          `json:"custom_field3,omitempty"`
	Metadata        json.RawMessage `json:"metadata,omitempty"`

	// AllowPartialCapture lets a hold succeed for less than its amount, which is
	// otherwise a conflict: Midtrans does not say who captured it. It is not sent.
	AllowPartialCapture bool `json:"allow_partial_capture,omitempty"`
}

// TransactionDetails has no order_id, because that is the reference.
type TransactionDetails struct {
	GrossAmount int64 `json:"gross_amount"`
}

// CreditCard pays with a token that Midtrans gave to the browser.
type CreditCard struct {
	TokenID string `json:"token_id"`
	// Authentication asks for 3-D Secure: the charge is pending, with a RedirectURL.
	Authentication  bool     `json:"authentication,omitempty"`
	CallbackType    string   `json:"callback_type,omitempty"`
	Bank            string   `json:"bank,omitempty"`
	Channel         string   `json:"channel,omitempty"`
	InstallmentTerm int64    `json:"installment_term,omitempty"`
	Bins            []string `json:"bins,omitempty"`
	// Type "authorize" makes a hold: the charge is pending until it is captured.
	Type string `json:"type,omitempty"`
	// SaveTokenID saves the card, and asks for [Charge.SavedTokenID].
	SaveTokenID bool `json:"save_token_id,omitempty"`
	// InitiatedBy is "merchant" for a saved card that is charged while its owner is
	// away. The default is "customer".
	InitiatedBy string `json:"initiated_by,omitempty"`
}

// BankTransfer asks for a virtual account.
type BankTransfer struct {
	Bank     string    `json:"bank"`
	VANumber string    `json:"va_number,omitempty"`
	FreeText *FreeText `json:"free_text,omitempty"`
	BCA      *BCA      `json:"bca,omitempty"`
	Permata  *Permata  `json:"permata,omitempty"`
}

// FreeText is what BCA shows before and after a payment.
type FreeText struct {
	Inquiry []Text `json:"inquiry,omitempty"`
	Payment []Text `json:"payment,omitempty"`
}

// Text is one line, in Indonesian and in English.
type Text struct {
	ID string `json:"id,omitempty"`
	EN string `json:"en,omitempty"`
}

// BCA holds the settings of a BCA virtual account.
type BCA struct {
	SubCompanyCode string `json:"sub_company_code,omitempty"`
}

// Permata holds the settings of a Permata virtual account.
type Permata struct {
	RecipientName string `json:"recipient_name,omitempty"`
}

// EChannel is a bank transfer through Mandiri Bill Payment.
type EChannel struct {
	BillInfo1 string `json:"bill_info1"`
	BillInfo2 string `json:"bill_info2"`
	BillInfo3 string `json:"bill_info3,omitempty"`
	BillInfo4 string `json:"bill_info4,omitempty"`
	BillInfo5 string `json:"bill_info5,omitempty"`
	BillInfo6 string `json:"bill_info6,omitempty"`
	BillInfo7 string `json:"bill_info7,omitempty"`
	BillInfo8 string `json:"bill_info8,omitempty"`
	BillKey   string `json:"bill_key,omitempty"`
}

// QRIS asks for a QR code.
type QRIS struct {
	Acquirer string `json:"acquirer,omitempty"`
}

// GoPay asks for a link and a QR code, or charges a linked account.
type GoPay struct {
	EnableCallback     bool     `json:"enable_callback,omitempty"`
	CallbackURL        string   `json:"callback_url,omitempty"`
	AccountID          string   `json:"account_id,omitempty"`
	PaymentOptionToken string   `json:"payment_option_token,omitempty"`
	PreAuth            bool     `json:"pre_auth,omitempty"`
	Recurring          bool     `json:"recurring,omitempty"`
	PromotionIDs       []string `json:"promotion_ids,omitempty"`
}

// ShopeePay asks for a link to the app.
type ShopeePay struct {
	CallbackURL string `json:"callback_url,omitempty"`
}

// CStore asks for a code to pay with at a convenience store.
type CStore struct {
	Store             string `json:"store"`
	Message           string `json:"message,omitempty"`
	AlfamartFreeText1 string `json:"alfamart_free_text_1,omitempty"`
	AlfamartFreeText2 string `json:"alfamart_free_text_2,omitempty"`
	AlfamartFreeText3 string `json:"alfamart_free_text_3,omitempty"`
}

// Item is a line of the order. A discount has a negative price.
type Item struct {
	ID           string `json:"id,omitempty"`
	Name         string `json:"name"`
	Price        int64  `json:"price"`
	Quantity     int64  `json:"quantity"`
	Brand        string `json:"brand,omitempty"`
	Category     string `json:"category,omitempty"`
	MerchantName string `json:"merchant_name,omitempty"`
	URL          string `json:"url,omitempty"`
}

// Customer is who pays.
type Customer struct {
	FirstName       string   `json:"first_name,omitempty"`
	LastName        string   `json:"last_name,omitempty"`
	Email           string   `json:"email,omitempty"`
	Phone           string   `json:"phone,omitempty"`
	BillingAddress  *Address `json:"billing_address,omitempty"`
	ShippingAddress *Address `json:"shipping_address,omitempty"`
}

// Address is for billing or shipping.
type Address struct {
	FirstName   string `json:"first_name,omitempty"`
	LastName    string `json:"last_name,omitempty"`
	Email       string `json:"email,omitempty"`
	Phone       string `json:"phone,omitempty"`
	Address     string `json:"address,omitempty"`
	City        string `json:"city,omitempty"`
	PostalCode  string `json:"postal_code,omitempty"`
	CountryCode string `json:"country_code,omitempty"`
}

// CustomExpiry sets how long the customer has to pay.
type CustomExpiry struct {
	OrderTime      string `json:"order_time,omitempty"`
	ExpiryDuration int64  `json:"expiry_duration"`
	// Unit is "second", "minute", "hour" or "day". The default is "minute".
	Unit string `json:"unit,omitempty"`
}

// CaptureRequest is the body of Midtrans's POST /v2/capture.
type CaptureRequest struct {
	// TransactionID is the hold's.
	TransactionID string `json:"transaction_id,omitempty"`
	// GrossAmount is in whole rupiah. For less than the whole hold, see
	// [ChargeRequest.AllowPartialCapture].
	GrossAmount int64 `json:"gross_amount"`
}

// RefundRequest names a charge by one of its two ids. The rest is the body of
// Midtrans's POST /v2/{id}/refund, less refund_key.
type RefundRequest struct {
	OrderID       string `json:"order_id,omitempty"`
	TransactionID string `json:"transaction_id,omitempty"`
	// Amount is in whole rupiah. Nil refunds the whole charge; zero is refused.
	Amount *int64 `json:"amount,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// UnmarshalJSON refuses a member that would not reach Midtrans as written. Its
// error names the member and quotes no value.
func (r *ChargeRequest) UnmarshalJSON(data []byte) error {
	type plain ChargeRequest
	return decodeRequest(data, (*plain)(r), "/transaction_details/order_id")
}

// UnmarshalJSON is as strict as that of [ChargeRequest].
func (r *CaptureRequest) UnmarshalJSON(data []byte) error {
	type plain CaptureRequest
	return decodeRequest(data, (*plain)(r), "")
}

// UnmarshalJSON is as strict as that of [ChargeRequest]. It also refuses a null
// amount, which is what a client's NaN becomes and would refund everything.
func (r *RefundRequest) UnmarshalJSON(data []byte) error {
	type plain RefundRequest
	if err := decodeRequest(data, (*plain)(r), "/refund_key"); err != nil {
		return err
	}
	var written struct {
		Amount json.RawMessage `json:"amount"`
	}
	if json.Unmarshal(data, &written) != nil || string(written.Amount) == "null" {
		return errors.New("amount is null; leave it out to refund everything")
	}
	return nil
}

func decodeRequest(data []byte, request any, reference string) error {
	err := jsonv2.Unmarshal(data, request, jsonv2.RejectUnknownMembers(true))
	if err == nil {
		return nil
	}
	fault, ok := errors.AsType[*jsonv2.SemanticError](err)
	if !ok || fault.JSONPointer == "" {
		return errors.New("the request is not one JSON object, in UTF-8, with each member once")
	}
	member := fmt.Sprintf("%.100q", strings.ReplaceAll(string(fault.JSONPointer[1:]), "/", "."))
	switch {
	case string(fault.JSONPointer) == reference:
		return fmt.Errorf("%s is set by sekali, to the reference; leave it out", member)
	case errors.Is(err, jsonv2.ErrUnknownName):
		return fmt.Errorf("%s is not a member that the Midtrans adapter knows", member)
	case fault.GoType != nil && fault.GoType.Kind() == reflect.Int64:
		return fmt.Errorf("%s must be a whole number, with no quotes or decimal point", member)
	}
	return fmt.Errorf("%s has the wrong type", member)
}
