package config

import (
	"context"
	"net/http"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/refund"
	"github.com/sekali-go/sekali/operation"
)

func readStripePayment(s *section, _ Settings, _ engine.Config) binding {
	client, at, b := readStripe(s)
	if client == nil {
		return binding{}
	}
	b.register, b.pays = provide(stripe.Payments(client)), at
	b.instructions = func(ctx context.Context, r *operation.Record) (any, error) {
		action, err := client.Action(ctx, r.Key.Scope, r.ProviderID)
		if err != nil || !action.Needed() {
			return nil, err
		}
		return map[string]any{"client_secret": action.ClientSecret(), "next_action": action.NextAction()}, nil
	}
	return b
}

func readStripeRefund(s *section, _ Settings, _ engine.Config) binding {
	client, at, b := readStripe(s)
	if client == nil {
		return binding{}
	}
	b.register = provideByKey(at, refund.Adapter[stripe.RefundRequest, stripe.Refund]{
		Provider: stripe.Refunds(client), SampleID: "pi_0",
		SetPayment: func(r *stripe.RefundRequest, id string) { r.PaymentIntent = id },
		PaymentOf:  func(r stripe.Refund) string { return r.PaymentIntent },
	})
	return b
}

// readStripe reads the keys that payments and refunds share. The binding has only
// the webhook.
func readStripe(s *section) (client *stripe.Client, at account, b binding) {
	var c stripe.Config
	probe := func() (err error) { client, err = stripe.New(c); return err }
	set(&c.Secret, s.need("secret"), value.text, probe)
	if baseURL := s.get("base_url"); client != nil {
		set(&c.BaseURL, baseURL, value.text, probe)
	}

	signing := func(v value) string {
		return v.checked(func(secret string) error {
			_, err := stripe.Webhook(nil, stripe.WebhookConfig{Secrets: []string{secret}})
			return err
		})
	}
	var webhook stripe.WebhookConfig
	if v := s.get("webhook_secret"); v.present() && v.node.Kind == yaml.SequenceNode {
		webhook.Secrets = list(v, signing)
	} else if v.present() {
		webhook.Secrets = []string{signing(v)}
	}
	if webhook.Secrets != nil {
		b.webhook = func(e *engine.Engine) (http.Handler, error) { return stripe.Webhook(e, webhook) }
	}
	return client, newAccount("Stripe", c.BaseURL, strings.TrimSpace(c.Secret)), b
}
