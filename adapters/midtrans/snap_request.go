package midtrans

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// SnapRequest is the body of Midtrans's POST /snap/v1/transactions, less order_id.
// What it shares with [ChargeRequest] has the same meaning.
type SnapRequest struct {
	TransactionDetails TransactionDetails `json:"transaction_details"`
	// EnabledPayments names the methods that the page may offer. The default is cards,
	// GoPay, ShopeePay, QRIS, bank transfers, stores, Akulaku and Kredivo. DANA is
	// refused, because its status does not answer to an order_id.
	EnabledPayments []string `json:"enabled_payments,omitempty"`
	// PageExpiry is from 5 minutes to 7 days. The default is 24 hours, whatever the
	// account's own setting is.
	PageExpiry *Expiry `json:"page_expiry,omitempty"`
	// Expiry is how long the customer has to pay by the method that they chose.
	Expiry    *Expiry    `json:"expiry,omitempty"`
	Callbacks *Callbacks `json:"callbacks,omitempty"`

	CreditCard *SnapCard  `json:"credit_card,omitempty"`
	GoPay      *GoPay     `json:"gopay,omitempty"`
	ShopeePay  *ShopeePay `json:"shopeepay,omitempty"`
	// UserID names the customer whose saved cards the page offers.
	UserID string `json:"user_id,omitempty"`

	ItemDetails     []Item          `json:"item_details,omitempty"`
	CustomerDetails *Customer       `json:"customer_details,omitempty"`
	CustomField1    string          `json:"custom_field1,omitempty"`
	CustomField2    string          `json:"custom_field2,omitempty"`
	CustomField3    string          `json:"custom_field3,omitempty"`
	Metadata        json.RawMessage `json:"metadata,omitempty"`

	AllowPartialCapture bool `json:"allow_partial_capture,omitempty"`
}

// Expiry is a length of time. Its Unit is "minute", "hour" or "day", or their plural.
type Expiry struct {
	// StartTime, as in "2027-01-09 18:27:19 +0700", is not for a page's expiry.
	StartTime string `json:"start_time,omitempty"`
	Duration  int64  `json:"duration"`
	Unit      string `json:"unit"`
}

// Callbacks are where the page sends the customer afterwards. Arriving there proves nothing.
type Callbacks struct {
	Finish string `json:"finish,omitempty"`
	Error  string `json:"error,omitempty"`
}

// SnapCard says how the page takes a card.
type SnapCard struct {
	// Secure asks for 3-D Secure.
	Secure bool `json:"secure,omitempty"`
	// SaveCard lets the customer save the card, under the request's UserID.
	SaveCard bool `json:"save_card,omitempty"`
	// Type "authorize" makes a hold: the payment is pending until it is captured.
	Type          string          `json:"type,omitempty"`
	Bank          string          `json:"bank,omitempty"`
	Channel       string          `json:"channel,omitempty"`
	WhitelistBins []string        `json:"whitelist_bins,omitempty"`
	Installment   json.RawMessage `json:"installment,omitempty"`
}

// UnmarshalJSON is as strict as that of [ChargeRequest].
func (r *SnapRequest) UnmarshalJSON(data []byte) error {
	type plain SnapRequest
	return decodeRequest(data, (*plain)(r), "/transaction_details/order_id")
}

const (
	day             = 24 * time.Hour
	minPageLifetime = 5 * time.Minute
	maxPageLifetime = 7 * day
)

var (
	expiryUnits = map[string]time.Duration{"minute": time.Minute, "hour": time.Hour, "day": day}
	// Without a list, a page offers every method of the account, DANA too.
	defaultPayments = []string{
		"credit_card", "gopay", "shopeepay", "other_qris", "bca_va", "bni_va", "bri_va", "cimb_va", "permata_va",
		"echannel", "other_va", "indomaret", "alfamart", "akulaku", "kredivo",
	}
)

func (e Expiry) unit() time.Duration { return expiryUnits[strings.TrimSuffix(e.Unit, "s")] }

func (r SnapRequest) pageExpiry() *Expiry {
	return cmp.Or(r.PageExpiry, &Expiry{Duration: 24, Unit: "hours"})
}

func (r SnapRequest) pageLifetime() time.Duration {
	return time.Duration(r.pageExpiry().Duration) * r.pageExpiry().unit()
}

func (r SnapRequest) price() price {
	return price{r.TransactionDetails.GrossAmount, r.AllowPartialCapture}
}

func (r SnapRequest) validate() error {
	page := r.pageExpiry()
	if err := cmp.Or(r.TransactionDetails.check(r.ItemDetails), r.Expiry.check("expiry"), page.check("page_expiry")); err != nil {
		return err
	}
	switch {
	case page.StartTime != "":
		return errors.New("page_expiry takes no start_time")
	case page.Duration > int64(maxPageLifetime/page.unit()) || r.pageLifetime() < minPageLifetime:
		return errors.New("page_expiry must be from 5 minutes to 7 days")
	case slices.ContainsFunc(r.EnabledPayments, func(method string) bool { return strings.EqualFold(method, "dana") }):
		return errors.New("dana is refused in enabled_payments: Midtrans cannot find such a payment by its order_id")
	}
	return nil
}

func (e *Expiry) check(member string) error {
	if e != nil && (e.Duration < 1 || e.unit() == 0) {
		return fmt.Errorf("%s needs a duration of 1 or more, and a unit of minutes, hours or days", member)
	}
	return nil
}

func (r SnapRequest) body(reference string) ([]byte, error) {
	if err := r.validate(); err != nil {
		return nil, err
	}
	r.PageExpiry, r.AllowPartialCapture = r.pageExpiry(), false
	if len(r.EnabledPayments) == 0 {
		r.EnabledPayments = defaultPayments
	}
	return encodeOrder(struct {
		SnapRequest
		Details orderDetails `json:"transaction_details"`
	}{r, orderDetails{reference, r.TransactionDetails}})
}
