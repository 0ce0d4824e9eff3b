package config

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/notify"
	"github.com/sekali-go/sekali/internal/refund"
	"github.com/sekali-go/sekali/operation"
)

// stripeAdapter returns the adapter that reads the keys which all of Stripe's kinds
// share, and has bind do the rest.
func stripeAdapter(bind func(*binding, *stripe.Client, account)) adapter {
	return func(s *section, _ Settings, _ engine.Config) binding {
		client, at, b := readStripe(s)
		if client == nil {
			return binding{}
		}
		b.Columns = stripeColumns
		bind(&b, client, at)
		return b
	}
}

var stripeColumns = Columns{
	Numbers: []string{
		"amount", "amount_to_capture", "application_fee_amount", "expires_at", "line_items.*.quantity", "line_items.*.price_data.unit_amount",
		"payment_intent_data.application_fee_amount",
	},
	Booleans: []string{"off_session", "error_on_requires_action", "refund_application_fee", "reverse_transfer", "allow_promotion_codes", "use_stripe_sdk"},
}

// Listing is a provider's own list of a kind's payments.
type Listing struct {
	List func(ctx context.Context, scope string, since, until time.Time) iter.Seq2[stripe.Listed, error]
	// Lacks, if set, reports whether a request goes to an account that List does not read.
	Lacks func(request []byte) bool
}

func stripePayment(b *binding, client *stripe.Client, at account) {
	b.register, b.pays, b.Listing = provide(stripe.Payments(client)), at, &Listing{List: stripe.Payments(client).List}
	b.instructions = func(ctx context.Context, r *operation.Record) (any, error) {
		action, err := client.Action(ctx, r.Key.Scope, r.ProviderID)
		if err != nil || !action.Needed() {
			return nil, err
		}
		return map[string]any{"client_secret": action.ClientSecret(), "next_action": action.NextAction()}, nil
	}
}

func stripeCheckout(b *binding, client *stripe.Client, at account) {
	b.register, b.pays, b.Listing = provide(stripe.Checkouts(client)), at, &Listing{List: stripe.Checkouts(client).List}
}

func stripeCapture(b *binding, client *stripe.Client, at account) {
	b.pays, b.Money.Amount, b.Listing = at, "amount_to_capture", &Listing{List: stripe.Captures(client).List}
	b.register = provideByKey(at, refund.Adapter[stripe.CaptureRequest, stripe.Payment]{
		Provider: stripe.Captures(client), SampleID: "pi_0", Captures: true,
		SetPayment: func(r *stripe.CaptureRequest, id string) { r.PaymentIntent = id },
		PaymentOf:  func(p stripe.Payment) string { return p.ID },
	})
}

func stripeRefund(b *binding, client *stripe.Client, at account) {
	b.Listing = &Listing{List: stripe.Refunds(client).List}
	b.register = provideByKey(at, refund.Adapter[stripe.RefundRequest, stripe.Refund]{
		Provider: stripe.Refunds(client), SampleID: "pi_0",
		SetPayment: func(r *stripe.RefundRequest, id string) { r.PaymentIntent = id },
		PaymentOf:  func(r stripe.Refund) string { return r.PaymentIntent },
	})
}

func stripeTransfer(b *binding, client *stripe.Client, _ account) {
	b.register, b.Listing = provide(stripe.Transfers(client)), &Listing{List: stripe.Transfers(client).List}
}

func stripePayout(b *binding, client *stripe.Client, _ account) {
	b.register = provide(stripe.Payouts(client))
	b.Listing = &Listing{List: stripe.Payouts(client).List, Lacks: func(request []byte) bool {
		var r stripe.PayoutRequest
		return json.Unmarshal(request, &r) == nil && r.StripeAccount != ""
	}}
}

// readStripe returns a binding that has only the webhook.
func readStripe(s *section) (client *stripe.Client, at account, b binding) {
	c := stripe.Config{NoSearch: s.get("no_search").flag()}
	probe := func() (err error) { client, err = stripe.New(c); return err }
	set(&c.Secret, s.need("secret"), value.text, probe)
	if baseURL := s.get("base_url"); client != nil {
		set(&c.BaseURL, baseURL, value.text, probe)
	}
	if connected := s.get("account"); client != nil {
		set(&c.Account, connected, value.text, probe)
	}

	signing := func(v value) string {
		return v.checked(func(secret string) error {
			_, err := stripe.Webhook(nil, stripe.WebhookConfig{Secrets: []string{secret}})
			return err
		})
	}
	webhook := stripe.WebhookConfig{Secrets: secrets(s.get("webhook_secret"), signing)}
	if webhook.Secrets != nil {
		b.webhook = func(e *engine.Engine, _ *notify.Notifier) (http.Handler, error) { return stripe.Webhook(e, webhook) }
	}
	return client, newAccount("Stripe "+c.Account, c.BaseURL, strings.TrimSpace(c.Secret)), b
}
