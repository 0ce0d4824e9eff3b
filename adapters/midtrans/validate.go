package midtrans

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	maxAmount      = 99_999_999_999
	maxReasonRunes = 255
	maxIDBytes     = 50
)

// Dots alone are left out, because in a path they are not a name.
var chargeID = regexp.MustCompile(`^\.*[A-Za-z0-9_~-][A-Za-z0-9_~.-]*$`)

func checkAmount(member string, amount int64) error {
	if amount < 1 || amount > maxAmount {
		return fmt.Errorf("%s must be from 1 to %d rupiah", member, int64(maxAmount))
	}
	return nil
}

func (r ChargeRequest) validate() error {
	return cmp.Or(r.checkMethod(), r.TransactionDetails.check(r.ItemDetails), r.CustomExpiry.check())
}

// checkMethod admits only methods whose status answers to an order_id, which is
// all that a call with a lost answer has.
func (r ChargeRequest) checkMethod() error {
	given := map[string]bool{
		"credit_card": r.CreditCard != nil, "bank_transfer": r.BankTransfer != nil, "echannel": r.EChannel != nil,
		"qris": r.QRIS != nil, "gopay": r.GoPay != nil, "shopeepay": r.ShopeePay != nil, "cstore": r.CStore != nil,
	}
	methods := slices.Sorted(maps.Keys(given))
	if r.PaymentType == "dana" {
		return errors.New("payment_type dana is refused: Midtrans cannot find such a payment after a lost answer")
	}
	if !slices.Contains(methods, r.PaymentType) {
		return fmt.Errorf("payment_type must be one of %s", strings.Join(methods, ", "))
	}
	for _, method := range methods {
		if given[method] && method != r.PaymentType {
			return fmt.Errorf("%s is set, but payment_type is %s", method, r.PaymentType)
		}
	}
	var lacks string
	switch {
	case r.PaymentType == "credit_card" && (r.CreditCard == nil || r.CreditCard.TokenID == ""):
		lacks = "credit_card.token_id"
	case r.PaymentType == "bank_transfer" && (r.BankTransfer == nil || r.BankTransfer.Bank == ""):
		lacks = "bank_transfer.bank"
	case r.PaymentType == "echannel" && (r.EChannel == nil || r.EChannel.BillInfo1 == "" || r.EChannel.BillInfo2 == ""):
		lacks = "echannel.bill_info1 and bill_info2"
	case r.PaymentType == "cstore" && (r.CStore == nil || r.CStore.Store == ""):
		lacks = "cstore.store"
	default:
		return nil
	}
	return fmt.Errorf("payment_type %s needs %s", r.PaymentType, lacks)
}

func (d TransactionDetails) check(items []Item) error {
	if err := checkAmount("transaction_details.gross_amount", d.GrossAmount); err != nil || len(items) == 0 {
		return err
	}
	var sum, line big.Int
	for i, item := range items {
		if item.Quantity < 1 {
			return fmt.Errorf("item_details.%d.quantity must be 1 or more", i)
		}
		sum.Add(&sum, line.Mul(big.NewInt(item.Price), big.NewInt(item.Quantity)))
	}
	if sum.Cmp(big.NewInt(d.GrossAmount)) != 0 {
		return errors.New("item_details must add up to transaction_details.gross_amount")
	}
	return nil
}

func (e *CustomExpiry) check() error {
	switch {
	case e == nil:
		return nil
	case e.ExpiryDuration < 1:
		return errors.New("custom_expiry.expiry_duration must be 1 or more")
	case !slices.Contains([]string{"", "second", "minute", "hour", "day"}, e.Unit):
		return errors.New("custom_expiry.unit must be second, minute, hour or day")
	}
	return nil
}

func isID(id string) bool { return len(id) <= maxIDBytes && chargeID.MatchString(id) }

func (r CaptureRequest) validate() error {
	if !isID(r.TransactionID) {
		return fmt.Errorf("transaction_id must be 1 to %d letters, digits and -_~. characters", maxIDBytes)
	}
	return checkAmount("gross_amount", r.GrossAmount)
}

func (r RefundRequest) validate() error {
	switch {
	case (r.OrderID == "") == (r.TransactionID == ""):
		return errors.New("a refund needs either order_id or transaction_id")
	case !isID(r.charge()):
		return fmt.Errorf("order_id or transaction_id must be up to %d letters, digits and -_~. characters", maxIDBytes)
	case utf8.RuneCountInString(r.Reason) > maxReasonRunes:
		return fmt.Errorf("reason is over %d characters", maxReasonRunes)
	case r.Amount != nil:
		return checkAmount("amount", *r.Amount)
	}
	return nil
}

// charge returns the id that names the charge in a URL.
func (r RefundRequest) charge() string { return cmp.Or(r.TransactionID, r.OrderID) }
