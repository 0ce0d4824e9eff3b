package midtrans

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// RefundProvider makes refunds. It has no Cancel, because Midtrans cannot close
// one. As with [ChargeProvider], the errors of its steps are always nil.
type RefundProvider struct{ provider }

var (
	_ engine.Provider[RefundRequest, Refund] = (*RefundProvider)(nil)
	_ engine.Matcher[RefundRequest, Refund]  = (*RefundProvider)(nil)
	_ engine.Validator[RefundRequest]        = (*RefundProvider)(nil)
)

// Refunds returns the provider for a kind that refunds.
func Refunds(client *Client) *RefundProvider { return &RefundProvider{provider{client}} }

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
		if p.client.cfg.RefundWait < 0 {
			return refund.outcome(a, operation.Succeeded, ""), nil
		}
		return p.foundOr(ctx, attempt, refund.outcome(a, operation.Pending, unconfirmed)), nil
	case a.refuses(406):
		return p.foundOr(ctx, attempt, says[Refund](a, operation.Pending, "Midtrans has the refund_key already")), nil
	case ours && a.code == 202 && a.status != "" && a.httpStatus/100 == 2:
		return refund.outcome(a, operation.Declined, ""), nil
	case a.refuses(400, 413), a.refuses(414) && a.mentions("amount") && !a.mentions("insufficient", "balance"):
		return refusal[Refund](a, operation.Rejected, ""), nil
	case a.refuses(412, 414, 418):
		return p.explain(ctx, attempt, a), nil
	case a.neverLeft(), a.refuses(401, 404, 429):
		return says[Refund](a, operation.NoEffect, ""), nil
	}
	return says[Refund](a, operation.Unknown, ""), nil
}

const unconfirmed = "the bank has not confirmed it yet"

// foundOr returns what the charge's status says of a refund that Midtrans holds,
// or held if the status does not list it yet.
func (p *RefundProvider) foundOr(ctx context.Context, attempt engine.Attempt[RefundRequest], held engine.Outcome[Refund]) engine.Outcome[Refund] {
	if out, _ := p.lookUp(ctx, attempt); rules.Took(out.Verdict) {
		return out
	}
	return held
}

// mayPassLater says why a refund with such a code can be tried again.
var mayPassLater = map[int]string{
	412: "the payment may not have settled yet",
	414: "the merchant's balance may be too low",
	418: "the payment's provider takes no refund at this time",
}

// explain reads the charge's status to tell what one of those codes means.
func (p *RefundProvider) explain(ctx context.Context, attempt engine.Attempt[RefundRequest], a answer) engine.Outcome[Refund] {
	found, status := p.lookUp(ctx, attempt)
	if rules.Took(found.Verdict) {
		return found
	}
	out := refusal[Refund](a, operation.NoEffect, mayPassLater[a.code])
	if a.code == 412 && !slices.Contains([]string{"", "pending", "authorize", "capture"}, status) {
		out = refusal[Refund](a, operation.Rejected, "the payment cannot be refunded")
	}
	// Midtrans wants a retry under the same refund_key. A status that was read needs
	// no second look, which after a chargeback would never say more.
	out.KeepReference, out.StatusOnly = true, status == ""
	return out
}

// Lookup looks for the reference among the refunds in the charge's status.
func (p *RefundProvider) Lookup(ctx context.Context, attempt engine.Attempt[RefundRequest]) (engine.Outcome[Refund], error) {
	out, _ := p.lookUp(ctx, attempt)
	return out, nil
}

// lookUp also returns the charge's status, if it could be read.
func (p *RefundProvider) lookUp(ctx context.Context, attempt engine.Attempt[RefundRequest]) (_ engine.Outcome[Refund], status string) {
	id := attempt.Request.charge()
	a := p.client.status(ctx, attempt.Key.Scope, id)
	var refund Refund
	a.decode(&refund)
	// A 404 is not absent: some charges answer only to their transaction_id.
	if described := a.flaw == nil && a.status != "" && (id == refund.OrderID || id == refund.TransactionID); !described {
		return says[Refund](a, operation.Unknown, "the answer does not describe the charge"), ""
	}
	return p.among(a, refund, attempt.Reference), a.status
}

// among gives the verdict of the refund with this key in a charge's status.
func (p *RefundProvider) among(a answer, refund Refund, key string) engine.Outcome[Refund] {
	ours := slices.DeleteFunc(slices.Clone(refund.Refunds), func(entry RefundEntry) bool { return entry.RefundKey != key })
	switch {
	case len(ours) == 0 && a.listsEveryRefund(refund.Refunds):
		return says[Refund](a, operation.Absent, "")
	case len(ours) == 0:
		return says[Refund](a, operation.Unknown, "the charge's status does not list its refunds")
	case len(ours) > 1:
		out := says[Refund](a, operation.Unknown, "")
		out.Conflict = "the charge has several refunds under the refund_key"
		return out
	case rupiah(ours[0].RefundAmount) == 0:
		return says[Refund](a, operation.Unknown, "the refund is listed with no amount")
	}
	entry, wait := ours[0], p.client.cfg.RefundWait
	refund.RefundKey, refund.RefundChargebackID, refund.Refunds = entry.RefundKey, entry.RefundChargebackID, ours
	// Midtrans does not say that every method gets a confirmation, so the wait is bounded.
	created, dated := timeOf(entry.CreatedAt)
	if entry.BankConfirmedAt != "" || wait < 0 || dated && a.date.Sub(created) >= wait {
		return refund.outcome(a, operation.Succeeded, "")
	}
	return refund.outcome(a, operation.Pending, unconfirmed)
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

func (r Refund) outcome(a answer, verdict operation.Verdict, why string) engine.Outcome[Refund] {
	out := says[Refund](a, verdict, why)
	out.Value = r
	if r.RefundChargebackID != 0 {
		out.ProviderID = strconv.FormatInt(r.RefundChargebackID, 10)
	}
	return out
}
