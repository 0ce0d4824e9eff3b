package midtrans

import (
	"context"
	"encoding/json"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// CaptureProvider captures holds. A capture has no reference at Midtrans, so it
// succeeds once its hold is captured for its amount, by whoever did that.
//
// It has no Cancel, because only a void bars a capture that is on its way, and that
// gives up the hold. To void a hold, cancel the operation that made it. As with
// [ChargeProvider], the errors of its steps are always nil.
type CaptureProvider struct{ provider }

var (
	_ engine.Provider[CaptureRequest, Charge] = (*CaptureProvider)(nil)
	_ engine.Matcher[CaptureRequest, Charge]  = (*CaptureProvider)(nil)
	_ engine.Validator[CaptureRequest]        = (*CaptureProvider)(nil)
)

// Captures returns the provider for a kind that captures holds.
func Captures(client *Client) *CaptureProvider { return &CaptureProvider{provider{client}} }

// Traits add a second look at each capture. Midtrans has one request for voiding a hold
// and a capture, so a void that was on its way undoes a capture that has overtaken it.
func (p *CaptureProvider) Traits() engine.Traits {
	traits := p.provider.Traits()
	traits.Recheck = 5 * time.Minute
	return traits
}

// Validate refuses a request that names no hold or no amount.
func (*CaptureProvider) Validate(request CaptureRequest) error { return request.validate() }

// Match refuses a hold that was captured for another amount.
func (*CaptureProvider) Match(request CaptureRequest, charge Charge) error {
	return price{rupiah: request.GrossAmount}.match(charge)
}

func (p *CaptureProvider) hold(attempt engine.Attempt[CaptureRequest]) order {
	return order{client: p.client, scope: attempt.Key.Scope, transactionID: attempt.Request.TransactionID}
}

// Call sends the capture once.
func (p *CaptureProvider) Call(ctx context.Context, attempt engine.Attempt[CaptureRequest]) (engine.Outcome[Charge], error) {
	// Midtrans may take an amount of zero for none, and capture everything.
	if err := attempt.Request.validate(); err != nil {
		return says[Charge](notSent(err), operation.NoEffect, ""), nil
	}
	body, _ := json.Marshal(attempt.Request) // A string and a number cannot fail.
	a := p.client.call(ctx, attempt.Key.Scope, "/v2/capture", attempt.Reference, body)
	switch {
	case a.refuses(412):
		if out := p.lookUp(ctx, attempt); out.Verdict != operation.Absent {
			return out, nil
		}
		return refusal[Charge](a, operation.NoEffect, "the payment is not a hold yet"), nil
	case a.refuses(400, 408, 413):
		return refusal[Charge](a, operation.Rejected, ""), nil
	case a.neverLeft(), a.refuses(401, 402, 403, 404, 405, 410, 429):
		return says[Charge](a, operation.NoEffect, ""), nil
	}
	out := p.hold(attempt).read(a)
	switch {
	case out.Hold, out.Verdict == operation.Unknown:
		out.Verdict, out.ProviderID = operation.Unknown, attempt.Request.TransactionID // By which a notification finds it.
	case out.Denied:
		// The bank's refusal leaves the hold in place, and a later capture of it is not this one.
		out.ProviderID = ""
	}
	return out, nil
}

// Lookup reads the hold's status. While it is still a hold, the capture is absent.
func (p *CaptureProvider) Lookup(ctx context.Context, attempt engine.Attempt[CaptureRequest]) (engine.Outcome[Charge], error) {
	return p.lookUp(ctx, attempt), nil
}

func (p *CaptureProvider) lookUp(ctx context.Context, attempt engine.Attempt[CaptureRequest]) engine.Outcome[Charge] {
	a := p.client.status(ctx, attempt.Key.Scope, attempt.Request.TransactionID)
	out := p.hold(attempt).read(a)
	if out.Verdict == operation.Pending && a.status != "capture" {
		return says[Charge](a, operation.Absent, a.status)
	}
	return out
}
