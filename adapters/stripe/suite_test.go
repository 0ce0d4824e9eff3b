package stripe_test

import (
	"crypto/rand"
	"testing"

	"github.com/sekali-go/sekali/adapters/providertest"
	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/engine"
)

func movements[Req any](fake *stripefake.Server) func(engine.Attempt[Req]) (int, error) {
	return func(attempt engine.Attempt[Req]) (n int, _ error) {
		for _, m := range fake.Movements() {
			if m.Metadata[stripe.ReferenceKey] == attempt.Reference {
				n++
			}
		}
		return n, nil
	}
}

func TestPaymentsPassTheProviderSuite(t *testing.T) {
	fake := stripefake.New(stripefake.Config{})
	with := func(method string) func() (stripe.PaymentRequest, error) {
		return func() (stripe.PaymentRequest, error) { return pay(method), nil }
	}
	providertest.Run(t, providertest.Config[stripe.PaymentRequest, stripe.Payment]{
		Upstream: serve(t, fake),
		New: func(baseURL string) (engine.Provider[stripe.PaymentRequest, stripe.Payment], error) {
			client, err := stripe.New(stripe.Config{Secret: secret, BaseURL: baseURL})
			return stripe.Payments(client), err
		},
		Succeeds: with(stripefake.Pays), Declines: with(stripefake.Declines), Pends: with(stripefake.Authenticates),
		Movements: movements[stripe.PaymentRequest](fake),
		Secrets:   []string{secret, "_secret_"},
	})
}

func TestRefundsPassTheProviderSuite(t *testing.T) {
	fake := stripefake.New(stripefake.Config{})
	payments := stripe.Payments(clientOf(t, fake))
	of := func(method string, amount int64) func() (stripe.RefundRequest, error) {
		return func() (_ stripe.RefundRequest, err error) {
			attempt := engine.Attempt[stripe.PaymentRequest]{Reference: rand.Text(), Request: pay(method)}
			if attempt.Handle, err = payments.Prepare(t.Context(), attempt); err == nil {
				_, err = payments.Call(t.Context(), attempt)
			}
			return stripe.RefundRequest{PaymentIntent: attempt.Handle, Amount: &amount}, err
		}
	}
	providertest.Run(t, providertest.Config[stripe.RefundRequest, stripe.Refund]{
		Upstream: serve(t, fake),
		New: func(baseURL string) (engine.Provider[stripe.RefundRequest, stripe.Refund], error) {
			client, err := stripe.New(stripe.Config{Secret: secret, BaseURL: baseURL})
			return stripe.Refunds(client), err
		},
		Succeeds: of(stripefake.Pays, 500), Declines: of(stripefake.Pays, 2501), Pends: of(stripefake.RefundPends, 500),
		Movements: movements[stripe.RefundRequest](fake),
		Secrets:   []string{secret, "_secret_"},
	})
}
