package stripe

import (
	"context"
	"net/http"
	"net/url"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

type dispute struct {
	ID            string `json:"id"`
	Object        string `json:"object"`
	Status        string `json:"status"`
	Reason        string `json:"reason"`
	PaymentIntent string `json:"payment_intent"`
}

func (d dispute) identity() identity { return identify(d.Object == "dispute", d.ID, nil) }

// afterDisputes turns a success into a reversal if a dispute of its intent was lost.
// An intent shows nothing of its disputes. One that is open may still be won.
func afterDisputes[Res any](ctx context.Context, a api, intentID string, o engine.Outcome[Res]) engine.Outcome[Res] {
	if o.Verdict != operation.Succeeded || intentID == "" {
		return o
	}
	isLost := func(d dispute) bool { return d.Status == "lost" && d.PaymentIntent == intentID }
	lost, err := list(ctx, a, "/v1/disputes", url.Values{"payment_intent": {intentID}}, isLost)
	switch {
	case len(lost) > 0:
		o.Verdict, o.Reason = operation.Reversed, "dispute "+lost[0].ID+" was lost"
		if reason := code(lost[0].Reason); reason != "" {
			o.Reason += ": " + reason
		}
	case err != nil:
		// A restricted key, or a proxy, that bars disputes must not keep payments from settling.
		if failed := unknown[Res](err); failed.HTTPStatus != http.StatusForbidden && failed.HTTPStatus != http.StatusNotFound {
			return failed
		}
	}
	return o
}
