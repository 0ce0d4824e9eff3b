package stripe

import (
	"cmp"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	signature "github.com/stripe/stripe-go/v85/webhook"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/webhook"
)

// WebhookConfig holds a webhook handler's settings.
type WebhookConfig struct {
	// Secrets are the endpoint's signing secrets, whsec_ included. Any one will do,
	// so that a secret can be rolled, or a Connect endpoint can share the handler.
	Secrets []string
	// Tolerance is how far a signature's time may be from now, either way. The
	// default is 5 minutes.
	Tolerance time.Duration
	// Logger hears of a hint that could not be stored. The default is slog.Default().
	Logger *slog.Logger
}

// Webhook returns a handler for the events of all of the package's providers, of any
// API version. An event is only a hint: it makes a lookup due, and the lookup
// decides. A bad signature gets 400 and changes nothing. An event about anything
// else gets 200.
func Webhook(e *engine.Engine, cfg WebhookConfig) (http.Handler, error) {
	v := verifier{tolerance: cmp.Or(cfg.Tolerance, signature.DefaultTolerance)}
	for _, secret := range cfg.Secrets {
		if secret = strings.TrimSpace(secret); !strings.HasPrefix(secret, "whsec_") || secret == "whsec_" {
			return nil, errors.New("a webhook secret is not an endpoint's signing secret, which starts with whsec_")
		}
		v.secrets = append(v.secrets, secret)
	}
	switch {
	case len(v.secrets) == 0:
		return nil, errors.New("a webhook needs a signing secret")
	case v.tolerance < 0:
		return nil, errors.New("a webhook's tolerance cannot be negative")
	}
	receiver := webhook.Handler(e, func(r *http.Request, body []byte) ([]webhook.Mention, error) {
		if !v.accepts(r.Header.Get("Stripe-Signature"), body) {
			return nil, errors.New("the Stripe-Signature header is missing, wrong or out of date")
		}
		return mentions(body)
	})
	receiver.Logger = cfg.Logger
	return receiver, nil
}

type verifier struct {
	secrets   []string
	tolerance time.Duration
}

func (v verifier) accepts(header string, body []byte) bool {
	for _, secret := range v.secrets {
		// stripe-go compares in constant time, but bounds only a signature's age. One
		// that passes a negative bound too is from that far in the future.
		if signature.ValidatePayloadWithTolerance(body, header, secret, v.tolerance) == nil {
			return signature.ValidatePayloadWithTolerance(body, header, secret, -v.tolerance) != nil
		}
	}
	return false
}

// event has only what every API version has.
type event struct {
	Type string `json:"type"`
	Data struct {
		Object struct {
			Object        string            `json:"object"`
			ID            string            `json:"id"`
			Status        string            `json:"status"`
			PaymentIntent string            `json:"payment_intent"`
			Metadata      map[string]string `json:"metadata"`
		} `json:"object"`
	} `json:"data"`
	// RelatedObject is all that a thin event says.
	RelatedObject struct {
		ID string `json:"id"`
	} `json:"related_object"`
}

// mentions returns the calls that an event is about. One that may mean a reversal
// does not say Took, so that a lookup which lags behind it is repeated.
func mentions(body []byte) ([]webhook.Mention, error) {
	var e event
	// Other objects can use these names for other types.
	err := json.Unmarshal(body, &e)
	if _, otherType := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !otherType {
		return nil, errors.New("the event is not JSON")
	}
	about := e.Data.Object
	m := webhook.Mention{Reference: about.Metadata[ReferenceKey]}
	switch {
	case strings.HasPrefix(e.Type, "v2.core.approval_request."):
		m.ProviderID = approvalPrefix + e.RelatedObject.ID
	case about.Object == "payment_intent" && e.Type != "payment_intent.created":
		m.Handle, m.Took = about.ID, live(Payment{Status: about.Status}.outcome())
		if capture := about.Metadata[CaptureKey]; capture != "" {
			return []webhook.Mention{m, {Reference: capture, Handle: m.Handle, Took: m.Took}}, nil
		}
	case about.Object == "checkout.session":
		m.Handle, m.Took = about.ID, about.Status == "complete"
	case about.Object == "refund":
		m.Handle, m.Took = about.PaymentIntent, about.Status == "succeeded" || about.Status == "pending"
	case about.Object == "transfer":
		m.Took = e.Type == "transfer.created"
	case about.Object == "payout":
		m.Took = e.Type == "payout.created" || e.Type == "payout.paid"
	case about.Object == "dispute":
		m = webhook.Mention{ProviderID: about.PaymentIntent}
	default:
		return nil, nil
	}
	return []webhook.Mention{m}, nil
}
