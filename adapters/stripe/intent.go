package stripe

import (
	"context"
	"errors"
	"net/url"

	"github.com/sekali-go/sekali/engine"
)

var errNoIntent = errors.New("payment_intent must be a PaymentIntent's id, which starts with pi_")

// intent sends a request whose path is below the intent's own.
func (a api) intent(ctx context.Context, id string, r request) (Payment, error) {
	if !isID(id, "pi_") {
		return Payment{}, errNoIntent
	}
	r.path = intentsPath + "/" + id + r.path
	return fetch[Payment](ctx, a, r, id)
}

func (a api) retrieveIntent(ctx context.Context, id string) (Payment, error) {
	return a.intent(ctx, id, get("", nil))
}

// lookUpIntent retrieves an intent, has read give its verdict, and looks for a lost dispute.
func (a api) lookUpIntent(ctx context.Context, id string, read func(Payment) engine.Outcome[Payment]) engine.Outcome[Payment] {
	intent, err := a.retrieveIntent(ctx, id)
	switch {
	case err != nil:
		return unknown[Payment](err)
	case intent.LatestCharge == "": // Only a charge can be disputed.
		return read(intent)
	}
	return afterDisputes(ctx, a, id, read(intent))
}

// cancelIntent returns the intent as the cancel leaves it, which may be succeeded.
func (a api) cancelIntent(ctx context.Context, id string) (Payment, error) {
	intent, err := a.intent(ctx, id, post("/cancel", url.Values{"cancellation_reason": {"abandoned"}}, ""))
	if isInvalid(err) {
		return a.retrieveIntent(ctx, id)
	}
	return intent, err
}
