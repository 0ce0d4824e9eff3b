package stripe

import (
	"cmp"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Refund is a refund, under Stripe's names. If Stripe refused to create one, or
// waits for an approval, it has only PaymentIntent and Error.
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

func (r Refund) identity() identity { return identify(r.Object == "refund", r.ID, r.Metadata) }

func (r Refund) outcome() engine.Outcome[Refund] {
	o := answered(r, cmp.Or(code(r.FailureReason), r.Status))
	switch r.Status {
	case "succeeded":
		o.Verdict = operation.Succeeded
	case "pending", "requires_action":
		o.Verdict = operation.Pending
	case "failed", "canceled":
		// Either can follow a success, when the customer's bank returns the money.
		o.Verdict, o.Returned = operation.Reversed, true
	default:
		o.Reason = unknownStatus
	}
	return o
}
