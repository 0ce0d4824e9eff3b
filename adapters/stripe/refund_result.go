package stripe

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Refund is a refund, under Stripe's names. If Stripe refused to create one, it
// has only PaymentIntent and Error.
type Refund struct {
	ID       string `json:"id,omitempty"`
	Object   string `json:"object,omitempty"`
	Status   string `json:"status,omitempty"`
	Amount   int64  `json:"amount,omitempty"`
	Currency string `json:"currency,omitempty"`
	// Created is in Unix seconds.
	Created       int64             `json:"created,omitempty"`
	PaymentIntent string            `json:"payment_intent"`
	Charge        string            `json:"charge,omitempty"`
	Metadata      map[string]string `json:"metadata,omitempty"`
	Reason        string            `json:"reason,omitempty"`

	PendingReason string      `json:"pending_reason,omitempty"`
	FailureReason string      `json:"failure_reason,omitempty"`
	NextAction    *NextAction `json:"next_action,omitempty"`
	Error         *Problem    `json:"error,omitempty"`

	BalanceTransaction string         `json:"balance_transaction,omitempty"`
	DestinationDetails map[string]any `json:"destination_details,omitempty"`
	ReceiptNumber      string         `json:"receipt_number,omitempty"`
	TransferReversal   string         `json:"transfer_reversal,omitempty"`
}

func (r Refund) whole() bool { return r.Object == "refund" && isID(r.ID, "") }

func (r Refund) outcome() engine.Outcome[Refund] {
	o := engine.Outcome[Refund]{Value: r, ProviderID: r.ID, Reason: cmp.Or(code(r.FailureReason), code(r.Status))}
	switch r.Status {
	case "succeeded":
		o.Verdict = operation.Succeeded
	case "pending", "requires_action":
		o.Verdict = operation.Pending
	case "failed", "canceled":
		o.Verdict = operation.Declined
	default:
		o.Reason = "a status that the adapter does not know"
	}
	return o
}

// refusedRefund returns what a refusal means for a refund, beyond what it means
// for any call.
func refusedRefund(r *refusal, request RefundRequest) operation.Verdict {
	switch {
	case !r.invalid():
	case slices.Contains([]string{"charge_already_refunded", "charge_disputed", "charge_not_refundable", "amount_too_large"}, r.Code),
		// More than remains can also come with no code. Validate has ruled out
		// whatever else could be wrong with an amount.
		r.Code == "" && r.Param == "amount" && request.Amount != nil:
		return operation.Declined
	case strings.HasPrefix(r.Code, "parameter"), r.Code == "resource_missing", r.Code == "email_invalid", r.Code == "" && r.Param != "":
		return operation.NoEffect
	}
	return operation.Unknown
}
