package midtrans

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// RefundProvider makes refunds. It has no Cancel, because Midtrans cannot close
// one. As with [ChargeProvider], the errors of its steps are always nil.
type RefundProvider struct{ client *Client }

var (
	_ engine.Provider[RefundRequest, Refund] = (*RefundProvider)(nil)
	_ engine.Matcher[RefundRequest, Refund]  = (*RefundProvider)(nil)
	_ engine.Validator[RefundRequest]        = (*RefundProvider)(nil)
)

// Refunds returns the provider for a kind that refunds.
func Refunds(client *Client) *RefundProvider { return &RefundProvider{client} }

// Validate refuses a request that does not name one charge, and an amount below 1.
func (*RefundProvider) Validate(request RefundRequest) error { return request.validate() }

// Match refuses a listed refund whose amount is not the one that was asked for.
func (*RefundProvider) Match(request RefundRequest, refund Refund) error {
	for _, entry := range refund.Refunds {
		if request.Amount != nil && entry.RefundKey == refund.RefundKey && rupiah(entry.RefundAmount) != *request.Amount {
			return errors.New("refund_amount differs")
		}
	}
	return nil
}

// Call sends the refund once, with the reference as its refund_key.
func (p *RefundProvider) Call(ctx context.Context, attempt engine.Attempt[RefundRequest]) (engine.Outcome[Refund], error) {
	request := attempt.Request
	// Midtrans may take an amount of zero for none, and refund everything.
	if err := request.validate(); err != nil {
		return says[Refund](notSent(err), operation.NoEffect, ""), nil
	}
	body, _ := json.Marshal(struct { // Strings and a number cannot fail.
		RefundKey string `json:"refund_key"`
		Amount    *int64 `json:"amount,omitempty"`
		Reason    string `json:"reason,omitempty"`
	}{attempt.Reference, request.Amount, request.Reason})
	a := p.client.call(ctx, attempt.Key.Scope, pathOf(request.charge(), "refund"), attempt.Reference, body)

	var refund Refund
	a.decode(&refund)
	// The transaction_status is the charge's, and may be an earlier refund's doing.
	ours := a.flaw == nil && refund.RefundKey == attempt.Reference
	switch {
	case ours && a.code == 200 && a.refunded():
		return refund.outcome(a, operation.Succeeded), nil
	case ours && a.code == 202 && a.status != "" && a.httpStatus/100 == 2, a.refuses(412, 414):
		return refund.outcome(a, operation.Declined), nil
	case a.neverLeft(), a.refuses(400, 401, 404, 413, 429):
		return says[Refund](a, operation.NoEffect, ""), nil
	}
	return says[Refund](a, operation.Unknown, ""), nil
}

// Lookup looks for the reference among the refunds in the charge's status.
func (p *RefundProvider) Lookup(ctx context.Context, attempt engine.Attempt[RefundRequest]) (engine.Outcome[Refund], error) {
	id := attempt.Request.charge()
	a := p.client.status(ctx, attempt.Key.Scope, id)
	var refund Refund
	a.decode(&refund)
	// A 404 is not absent: some charges answer only to their transaction_id.
	if described := a.flaw == nil && a.status != "" && (id == refund.OrderID || id == refund.TransactionID); !described {
		return says[Refund](a, operation.Unknown, "the answer does not describe the charge"), nil
	}
	i := slices.IndexFunc(refund.Refunds, func(entry RefundEntry) bool { return entry.RefundKey == attempt.Reference })
	switch {
	case i < 0 && a.listsEveryRefund(refund.Refunds):
		return says[Refund](a, operation.Absent, ""), nil
	case i < 0:
		return says[Refund](a, operation.Unknown, "the charge's status does not list its refunds"), nil
	case rupiah(refund.Refunds[i].RefundAmount) == 0:
		return says[Refund](a, operation.Unknown, "the refund is listed with no amount"), nil
	}
	entry := refund.Refunds[i]
	refund.RefundKey, refund.RefundChargebackID, refund.Refunds = entry.RefundKey, entry.RefundChargebackID, []RefundEntry{entry}
	return refund.outcome(a, operation.Succeeded), nil
}

func (a answer) refunded() bool { return a.status == "refund" || a.status == "partial_refund" }

// listsEveryRefund reports whether a refund would show. Midtrans promises the list
// only under the two refund statuses, so a chargeback can hide it.
func (a answer) listsEveryRefund(list []RefundEntry) bool {
	if a.refunded() {
		return len(list) > 0
	}
	return slices.Contains([]string{"settlement", "capture", "pending", "authorize", "deny", "cancel", "expire", "failure"}, a.status)
}

func (r Refund) outcome(a answer, verdict operation.Verdict) engine.Outcome[Refund] {
	out := says[Refund](a, verdict, "")
	out.Value = r
	if r.RefundChargebackID != 0 {
		out.ProviderID = strconv.FormatInt(r.RefundChargebackID, 10)
	}
	return out
}
