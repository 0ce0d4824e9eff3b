package stripe

import (
	"cmp"
	"encoding/json"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Payment is a PaymentIntent, under Stripe's names. It has only members that are
// known to hold no secret, so a new one of Stripe's cannot leak.
type Payment struct {
	ID       string `json:"id"`
	Object   string `json:"object"`
	Status   string `json:"status"`
	Amount   int64  `json:"amount"`
	Currency string `json:"currency"`
	// Created is in Unix seconds, as is CanceledAt.
	Created          int64             `json:"created"`
	Livemode         bool              `json:"livemode"`
	AmountCapturable int64             `json:"amount_capturable"`
	AmountReceived   int64             `json:"amount_received"`
	Metadata         map[string]string `json:"metadata,omitempty"`

	LatestCharge     string   `json:"latest_charge,omitempty"`
	LastPaymentError *Problem `json:"last_payment_error,omitempty"`
	// NextAction counts only while Status is requires_action. [Client.Action] has
	// the rest of it.
	NextAction         *NextAction `json:"next_action,omitempty"`
	CanceledAt         int64       `json:"canceled_at,omitempty"`
	CancellationReason string      `json:"cancellation_reason,omitempty"`

	Customer                  string         `json:"customer,omitempty"`
	PaymentMethod             string         `json:"payment_method,omitempty"`
	PaymentMethodTypes        []string       `json:"payment_method_types,omitempty"`
	CaptureMethod             string         `json:"capture_method,omitempty"`
	SetupFutureUsage          string         `json:"setup_future_usage,omitempty"`
	Description               string         `json:"description,omitempty"`
	ReceiptEmail              string         `json:"receipt_email,omitempty"`
	Shipping                  map[string]any `json:"shipping,omitempty"`
	StatementDescriptor       string         `json:"statement_descriptor,omitempty"`
	StatementDescriptorSuffix string         `json:"statement_descriptor_suffix,omitempty"`
	Review                    string         `json:"review,omitempty"`

	Application          string         `json:"application,omitempty"`
	ApplicationFeeAmount int64          `json:"application_fee_amount,omitempty"`
	OnBehalfOf           string         `json:"on_behalf_of,omitempty"`
	TransferData         map[string]any `json:"transfer_data,omitempty"`
	TransferGroup        string         `json:"transfer_group,omitempty"`
}

// NextAction says what the customer has to do. Its details can embed the client
// secret, and are left out.
type NextAction struct {
	// Type is such as use_stripe_sdk or redirect_to_url.
	Type string `json:"type"`
}

func (p Payment) createdAt() int64 { return p.Created }

func (p Payment) identity() identity {
	return identify(p.Object == "payment_intent" && isID(p.ID, "pi_"), p.ID, p.Metadata)
}

// outcome reads an intent as a lookup does.
func (p Payment) outcome() engine.Outcome[Payment] {
	if p.LastPaymentError != nil {
		p.LastPaymentError = new(p.LastPaymentError.codesOnly())
	}
	o := answered(p, p.Status)
	switch p.Status {
	case "succeeded":
		o.Verdict = operation.Succeeded
	case "processing", "requires_action", "requires_capture":
		o.Verdict, o.Hold = operation.Pending, p.Status == "requires_capture"
	case "canceled":
		// A cancel clears last_payment_error, but the charge that failed still shows.
		// With manual capture, that charge may be a hold that the cancel released.
		o.Verdict, o.Denied = operation.Declined, p.LatestCharge != "" && p.CaptureMethod != "manual"
	case "requires_payment_method", "requires_confirmation":
		if p.LastPaymentError == nil && p.LatestCharge == "" {
			o.Verdict, o.Reason = operation.Absent, "no confirm has arrived"
			break
		}
		// Whoever has the client secret can confirm it again.
		o.Verdict, o.Open = operation.Declined, true
		if p.LastPaymentError != nil {
			o.Reason = cmp.Or(p.LastPaymentError.text(), o.Reason)
		}
	default:
		o.Reason = unknownStatus
	}
	return o
}

// matchReceived refuses a success that took another amount than the intent's,
// unless it was sekali that captured a part.
func (p Payment) matchReceived() error {
	if p.Status == "succeeded" && p.AmountReceived != p.Amount && p.Metadata[CaptureKey] == "" {
		return differs("amount_received", p.AmountReceived == 0)
	}
	return nil
}

// refusedConfirm reads the refusal of a confirm, which often holds the whole intent.
// It is open, because the intent could be confirmed again.
func refusedConfirm(id string, r *refusal, verdict operation.Verdict) engine.Outcome[Payment] {
	var answer struct {
		Error struct {
			Intent Payment `json:"payment_intent"`
		} `json:"error"`
	}
	payment := Payment{ID: id, Object: "payment_intent"}
	if json.Unmarshal(r.body, &answer) == nil && answer.Error.Intent.identity().id == id {
		payment = answer.Error.Intent
	}
	payment.LastPaymentError = new(cmp.Or(payment.LastPaymentError, &r.Problem).codesOnly())
	return engine.Outcome[Payment]{Verdict: verdict, Open: true, Value: payment, ProviderID: id, Reason: r.text(), HTTPStatus: r.status}
}
