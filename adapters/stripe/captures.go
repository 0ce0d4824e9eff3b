package stripe

import (
	"cmp"
	"context"
	"errors"
	"net/url"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// CaptureRequest holds the parameters that capture a hold, under Stripe's names.
type CaptureRequest struct {
	// PaymentIntent is the ID of a [Payment] whose status is requires_capture.
	PaymentIntent string `json:"payment_intent,omitempty"`
	// AmountToCapture is in the currency's smallest unit. Nil captures all of the
	// hold, and a part releases the rest.
	AmountToCapture *int64 `json:"amount_to_capture,omitempty"`

	// Metadata is added to the intent's.
	Metadata                  map[string]string `json:"metadata,omitempty"`
	StatementDescriptor       string            `json:"statement_descriptor,omitempty"`
	StatementDescriptorSuffix string            `json:"statement_descriptor_suffix,omitempty"`
	AmountDetails             map[string]any    `json:"amount_details,omitempty"`
	PaymentDetails            map[string]any    `json:"payment_details,omitempty"`
	ApplicationFeeAmount      *int64            `json:"application_fee_amount,omitempty"`
	TransferData              map[string]any    `json:"transfer_data,omitempty"`
}

// UnmarshalJSON refuses a member that the adapter does not know, and a null
// amount. Its errors name the member and quote no value.
func (r *CaptureRequest) UnmarshalJSON(data []byte) error {
	type plain CaptureRequest
	return cmp.Or(decodeRequest(data, (*plain)(r)), refuseNull(data, "amount_to_capture"))
}

// form checks the request, and returns its parameters.
func (r CaptureRequest) form() (url.Values, error) {
	if !isID(r.PaymentIntent, "pi_") {
		return nil, errNoIntent
	}
	err := cmp.Or(
		checkPart("amount_to_capture", r.AmountToCapture), checkMetadata(r.Metadata),
		checkLength("statement_descriptor", r.StatementDescriptor, 22),
		checkLength("statement_descriptor_suffix", r.StatementDescriptorSuffix, 22),
	)
	if err != nil {
		return nil, err
	}
	r.PaymentIntent = "" // It goes in the path.
	return toForm(r)
}

func (r CaptureRequest) stub(problem *Problem) Payment {
	return Payment{ID: r.PaymentIntent, Object: "payment_intent", LastPaymentError: problem}
}

// CaptureProvider captures holds. The capture puts its reference in the intent's
// metadata, under [CaptureKey], which tells it from one that someone else made.
// Like [RefundProvider], it ignores the attempt's handle.
type CaptureProvider struct{ provider }

var _ interface {
	checkedProvider[CaptureRequest, Payment]
	engine.Finder[CaptureRequest, Payment]
} = (*CaptureProvider)(nil)

// Captures returns the provider for a kind that captures holds. It has no Cancel,
// since only giving up the hold could bar a capture: to void a hold, cancel the
// operation that placed it. AbsentAfter is safe, as a hold is captured once at most.
func Captures(client *Client) *CaptureProvider { return &CaptureProvider{provider{client}} }

// Validate refuses a request that Stripe cannot take.
func (*CaptureProvider) Validate(r CaptureRequest) error {
	_, err := r.form()
	return err
}

// Call captures the hold, once.
func (p *CaptureProvider) Call(ctx context.Context, attempt engine.Attempt[CaptureRequest]) (engine.Outcome[Payment], error) {
	return p.capture(ctx, attempt), nil
}

func (p *CaptureProvider) capture(ctx context.Context, attempt engine.Attempt[CaptureRequest]) engine.Outcome[Payment] {
	a, id := p.client.forScope(attempt.Key.Scope), attempt.Request.PaymentIntent
	form, err := attempt.Request.form()
	if err != nil {
		return notSent[Payment](err)
	}
	form.Set("metadata["+CaptureKey+"]", attempt.Reference)
	intent, err := a.intent(ctx, id, post("/capture", form, callKey(attempt, "capture")))
	switch r, refused := errors.AsType[*refusal](err); {
	case refused && r.needsApproval():
		return awaitingApproval(r, attempt.Request.stub(&r.Problem))
	case refused && (r.invalid() || r.cardError()):
		return refusedCapture(ctx, a, attempt, r)
	case refused && r.Code == "resource_missing":
		o := unknown[Payment](err)
		o.Verdict, o.Value = operation.Rejected, attempt.Request.stub(&r.Problem)
		return o
	case err != nil:
		return failedCall[Payment](err)
	case !intent.captured():
		return unknown[Payment](errUnexpected)
	}
	return intent.outcome()
}

// captured reports whether the intent's money has been taken, or is being taken.
func (p Payment) captured() bool { return p.Status == "succeeded" || p.Status == "processing" }

// refusedCapture reads the intent, because one code stands for a hold that is gone,
// one that is not there yet, and one that an earlier send has captured.
func refusedCapture(ctx context.Context, a api, attempt engine.Attempt[CaptureRequest], r *refusal) engine.Outcome[Payment] {
	intent, err := a.retrieveIntent(ctx, attempt.Request.PaymentIntent)
	if err == nil && intent.captured() && intent.Metadata[CaptureKey] == attempt.Reference {
		return intent.outcome()
	}
	o := unknown[Payment](r)
	switch {
	case err != nil:
	case r.mayPassLater(), intent.Status == "requires_action", intent.Status == "requires_confirmation":
		o.Verdict, o.KeepReference = operation.NoEffect, true
	default:
		intent.LastPaymentError = &r.Problem
		o.Verdict, o.Value = operation.Rejected, intent
	}
	if err == nil {
		o.Reason += "; the intent is " + code(intent.Status)
	}
	return o
}

// Lookup retrieves the intent. While its hold stands, the capture is absent.
func (p *CaptureProvider) Lookup(ctx context.Context, attempt engine.Attempt[CaptureRequest]) (engine.Outcome[Payment], error) {
	a, id := p.client.forScope(attempt.Key.Scope), attempt.Request.PaymentIntent
	return pastApproval(ctx, a, attempt.ProviderID, attempt.Request.stub, func(knownID string) engine.Outcome[Payment] {
		return a.lookUpIntent(ctx, id, func(intent Payment) engine.Outcome[Payment] {
			o, by := intent.outcome(), intent.Metadata[CaptureKey]
			// Only this capture's own success gives it the intent as its provider id.
			if intent.captured() && (by == attempt.Reference || by == "" && knownID == id) {
				return o
			}
			o.ProviderID, o.Open, o.Hold = "", false, false
			switch {
			case intent.Status == "canceled":
				o.Denied, o.Reason = true, "the hold was released"
			case intent.Status == "succeeded" && by != "":
				o.Verdict, o.Denied, o.Reason = operation.Declined, true, "another operation captured the hold"
			case intent.Status == "succeeded" && attempt.Closed:
				o.Verdict, o.Reason = operation.Declined, "someone else captured the hold"
			case intent.Status == "succeeded":
				o.Verdict, o.Conflict = operation.Unknown, "the hold was captured, and its metadata does not say by whom"
			case o.Verdict != operation.Unknown:
				o.Verdict, o.Reason = operation.Absent, "no capture has arrived"
			}
			return o
		})
	}), nil
}

// FindByReference finds only the capture that carries the reference. What else has
// become of the hold says nothing about it. If there is no request, as when a
// forgotten key is cancelled, it looks for the intent as [PaymentProvider] does.
func (p *CaptureProvider) FindByReference(ctx context.Context, attempt engine.Attempt[CaptureRequest]) (engine.Outcome[Payment], error) {
	a := p.client.forScope(attempt.Key.Scope)
	lookUp := func(id string) engine.Outcome[Payment] {
		return a.lookUpIntent(ctx, id, func(intent Payment) engine.Outcome[Payment] {
			if intent.captured() && intent.Metadata[CaptureKey] == attempt.Reference {
				return intent.outcome()
			}
			return absent[Payment]("the intent has no capture with the reference")
		})
	}
	if id := attempt.Request.PaymentIntent; id != "" {
		return lookUp(id), nil
	}
	return findByReference(ctx, a, intentsPath, CaptureKey, attempt.Reference, lookUp), nil
}

// Match compares the intent, and the amount that was received.
func (*CaptureProvider) Match(r CaptureRequest, found Payment) error {
	want := found.Amount
	if r.AmountToCapture != nil {
		want = *r.AmountToCapture
	}
	switch {
	case found.ID != r.PaymentIntent:
		return errors.New("payment_intent")
	case found.Status == "succeeded" && found.AmountReceived != want:
		return differs("amount_received", found.AmountReceived == 0)
	}
	return nil
}
