package midtrans

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// order is a payment at Midtrans, as a charge, a Snap page or a capture knows it.
// One of its two ids may be missing.
type order struct {
	client            *Client
	scope             string
	id, transactionID string
	price             price
}

// orderOf returns the order whose order_id is the attempt's reference.
func orderOf[Req any](client *Client, attempt engine.Attempt[Req], p price) order {
	return order{client: client, scope: attempt.Key.Scope, id: attempt.Reference, transactionID: attempt.ProviderID, price: p}
}

// price is the amount that was asked for, or zero if the order's request is not at hand.
type price struct {
	rupiah int64
	// orLess allows a partial capture.
	orLess bool
}

func (p price) match(charge Charge) error {
	amount := rupiah(charge.GrossAmount)
	switch {
	case charge.GrossAmount == "":
		return fmt.Errorf("gross_amount: %w", engine.ErrFieldMissing)
	case amount == 0, amount > p.rupiah, amount < p.rupiah && !p.orLess:
		return errors.New("gross_amount differs")
	case charge.Currency != "" && !strings.EqualFold(charge.Currency, "IDR"):
		return errors.New("currency differs")
	}
	return nil
}

// orderDetails is a request's transaction_details as Midtrans gets them.
type orderDetails struct {
	OrderID string `json:"order_id"`
	TransactionDetails
}

// encodeOrder returns the body of a request, whose only member that can fail to
// encode is its metadata.
func encodeOrder(body any) ([]byte, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return nil, errors.New("metadata is not JSON")
	}
	return encoded, nil
}

func (o order) lookUp(ctx context.Context) engine.Outcome[Charge] {
	out, _ := o.lookUpAt(ctx)
	return out
}

// lookUpAt also returns the time on Midtrans's clock. It asks by order_id first,
// since only that shows a call which landed late. But an order_id can be used again,
// so another transaction's end, or finding none, says nothing of one that is known.
func (o order) lookUpAt(ctx context.Context) (engine.Outcome[Charge], time.Time) {
	out, now := o.status(ctx, o.id)
	if (out.Verdict == operation.Absent || out.Verdict == operation.Declined) && o.knowsAnother(out) {
		return o.status(ctx, o.transactionID)
	}
	return out, now
}

func (o order) knowsAnother(out engine.Outcome[Charge]) bool {
	return o.transactionID != "" && o.transactionID != out.ProviderID
}

func (o order) status(ctx context.Context, id string) (engine.Outcome[Charge], time.Time) {
	a := o.client.status(ctx, o.scope, id)
	out := o.read(a)
	if a.refuses(404) {
		out.Verdict = operation.Absent
	}
	return out, a.date
}

// end expires the order's transaction if it is pending, or voids it if it is a hold,
// and returns what it then is. Absent means that Midtrans knows no transaction.
func (o order) end(ctx context.Context) engine.Outcome[Charge] {
	a := o.client.end(ctx, o.scope, o.id, "expire")
	out := o.read(a)
	switch {
	case a.refuses(404) && o.transactionID == "":
		out.Verdict = operation.Absent
		return out
	case a.refuses(412), out.Verdict == operation.Declined && o.knowsAnother(out):
		out = o.lookUp(ctx)
	}
	if seen := out; seen.Verdict == operation.Pending && seen.ProviderID != "" {
		action := "expire"
		if seen.Hold { // A cancel would also void a capture, so only what was just seen as a hold gets one.
			action = "cancel"
		}
		if out = o.read(o.client.end(ctx, o.scope, seen.ProviderID, action)); out.ProviderID != seen.ProviderID {
			out = o.lookUp(ctx)
		}
	}
	if out.Verdict == operation.Absent { // There is a transaction, which status does not show yet.
		out.Verdict = operation.Unknown
	}
	return out
}

// read gives the verdict of the transaction that an answer describes.
func (o order) read(a answer) (out engine.Outcome[Charge]) {
	var charge Charge
	a.decode(&charge)
	if a.flaw != nil || a.status == "" {
		return says[Charge](a, operation.Unknown, "")
	}
	verdict := verdictOf(a.status, charge.FraudStatus)
	switch {
	case !o.owns(charge):
		out = says[Charge](a, operation.Unknown, "the answer is about another order")
	case verdict == operation.Unknown:
		out = says[Charge](a, verdict, "its transaction_status or fraud_status is not known")
	case rupiah(charge.GrossAmount) == 0:
		out = says[Charge](a, operation.Unknown, "the answer has no gross_amount in whole rupiah")
	case verdict == operation.Declined && o.price.rupiah != 0 && o.price.match(charge) != nil:
		// It may be another's use of the order_id. The engine matches no decline.
		out = says[Charge](a, operation.Unknown, "the transaction's amount or currency differs")
	default:
		out = says[Charge](a, verdict, a.status)
		out.Value, out.ProviderID = charge, charge.TransactionID
		out.Denied, out.Hold = a.status == "deny" || a.status == "failure", a.status == "authorize"
	}
	return out
}

func (o order) owns(charge Charge) bool {
	if o.id == "" {
		return charge.TransactionID == o.transactionID
	}
	return charge.OrderID == o.id
}

// verdictOf says what a transaction's status means for its payment. One that we
// refunded did succeed, and the refund is an operation of its own.
func verdictOf(status, fraud string) operation.Verdict {
	status, fraud = strings.ToLower(status), strings.ToLower(fraud)
	switch status {
	case "capture", "settlement":
		if fraud == "" || fraud == "accept" {
			return operation.Succeeded
		}
		if status == "capture" && fraud == "challenge" {
			return operation.Pending
		}
	case "refund", "partial_refund":
		return operation.Succeeded
	case "chargeback", "partial_chargeback":
		return operation.Reversed
	case "pending", "authorize":
		return operation.Pending
	case "deny", "cancel", "expire", "failure":
		return operation.Declined
	}
	return operation.Unknown
}
