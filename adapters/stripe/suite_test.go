package stripe_test

import (
	"crypto/rand"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/providertest"
	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/engine"
)

// suite runs the provider suite on a fake of its own. fill sets what differs between providers.
func suite[Req, Res any, P engine.Provider[Req, Res]](
	t *testing.T, provider func(*stripe.Client) P, referenceKey string, fill func(*stripefake.Server, *providertest.Config[Req, Res]),
) {
	t.Parallel()
	var ahead atomic.Int64
	fake := stripefake.New(stripefake.Config{Now: func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }})
	cfg := providertest.Config[Req, Res]{
		Upstream: serve(t, fake), Secrets: []string{secret, "_secret_"},
		ResendWithin: 24 * time.Hour, Advance: func(d time.Duration) { ahead.Add(int64(d)) },
		New: func(baseURL string) (engine.Provider[Req, Res], error) {
			client, err := stripe.New(stripe.Config{Secret: secret, BaseURL: baseURL})
			return provider(client), err
		},
		Movements: func(attempt engine.Attempt[Req]) (n int, _ error) {
			for _, m := range fake.Movements() {
				switch {
				case m.Metadata[referenceKey] != attempt.Reference:
				case slices.Contains([]stripefake.MovementKind{stripefake.Charged, stripefake.Refunded, stripefake.Transferred, stripefake.PaidOut}, m.Kind):
					n++
				default:
					n--
				}
			}
			return n, nil
		},
	}
	fill(fake, &cfg)
	providertest.Run(t, cfg)
}

func always[Req any](request Req) func() (Req, error) {
	return func() (Req, error) { return request, nil }
}

// confirmed makes a payment with no engine, and returns its intent's id.
func confirmed(t *testing.T, client *stripe.Client, request stripe.PaymentRequest) string {
	attempt := engine.Attempt[stripe.PaymentRequest]{Reference: rand.Text(), Request: request}
	attempt.Handle = must(stripe.Payments(client).Prepare(t.Context(), attempt))
	return must(stripe.Payments(client).Call(t.Context(), attempt)).ProviderID
}

// lastMoved returns the id of the object that moved money last.
func lastMoved(fake *stripefake.Server) string { return fake.Movements()[len(fake.Movements())-1].ID }

func loseDispute[Req any](fake *stripefake.Server) func(engine.Attempt[Req]) error {
	return func(engine.Attempt[Req]) error {
		id := lastMoved(fake)
		return errors.Join(fake.Dispute(id), fake.LoseDispute(id))
	}
}

func TestPaymentsPassTheProviderSuite(t *testing.T) {
	suite(t, stripe.Payments, stripe.ReferenceKey, func(fake *stripefake.Server, c *providertest.Config[stripe.PaymentRequest, stripe.Payment]) {
		c.Succeeds, c.Declines, c.Pends = always(pay(stripefake.Pays)), always(pay(stripefake.Declines)), always(pay(stripefake.Authenticates))
		c.Reverse = loseDispute[stripe.PaymentRequest](fake)
	})
}

func TestCheckoutsPassTheProviderSuite(t *testing.T) {
	suite(t, stripe.Checkouts, stripe.ReferenceKey, func(fake *stripefake.Server, c *providertest.Config[stripe.CheckoutRequest, stripe.Session]) {
		c.Succeeds, c.Pends, c.Reverse = always(basket()), always(basket()), loseDispute[stripe.CheckoutRequest](fake)
		c.Finish = func(attempt engine.Attempt[stripe.CheckoutRequest]) error { return fake.Complete(attempt.Handle) }
	})
}

func TestCapturesPassTheProviderSuite(t *testing.T) {
	suite(t, stripe.Captures, stripe.CaptureKey, func(fake *stripefake.Server, c *providertest.Config[stripe.CaptureRequest, stripe.Payment]) {
		client := clientOf(t, fake)
		of := func(amount int64) func() (stripe.CaptureRequest, error) {
			return func() (stripe.CaptureRequest, error) {
				return stripe.CaptureRequest{PaymentIntent: confirmed(t, client, hold(stripefake.Pays)), AmountToCapture: &amount}, nil
			}
		}
		c.Succeeds, c.Rejects, c.Reverse = of(2000), of(2501), loseDispute[stripe.CaptureRequest](fake)
	})
}

func TestRefundsPassTheProviderSuite(t *testing.T) {
	suite(t, stripe.Refunds, stripe.ReferenceKey, func(fake *stripefake.Server, c *providertest.Config[stripe.RefundRequest, stripe.Refund]) {
		client := clientOf(t, fake)
		of := func(method string, amount int64) func() (stripe.RefundRequest, error) {
			return func() (stripe.RefundRequest, error) {
				return stripe.RefundRequest{PaymentIntent: confirmed(t, client, pay(method)), Amount: &amount}, nil
			}
		}
		c.Succeeds, c.Rejects, c.Pends = of(stripefake.Pays, 500), of(stripefake.Pays, 2501), of(stripefake.RefundPends, 500)
		c.Reverse = func(engine.Attempt[stripe.RefundRequest]) error { return fake.Reject(lastMoved(fake)) }
	})
}

func TestTransfersPassTheProviderSuite(t *testing.T) {
	suite(t, stripe.Transfers, stripe.ReferenceKey, func(fake *stripefake.Server, c *providertest.Config[stripe.TransferRequest, stripe.Transfer]) {
		astray := share
		astray.Destination = "acct_missing"
		c.Succeeds, c.Rejects = always(share), always(astray)
		c.Reverse = func(engine.Attempt[stripe.TransferRequest]) error {
			return fake.ReverseTransfer(lastMoved(fake), share.Amount)
		}
	})
}

func TestPayoutsPassTheProviderSuite(t *testing.T) {
	suite(t, stripe.Payouts, stripe.ReferenceKey, func(fake *stripefake.Server, c *providertest.Config[stripe.PayoutRequest, stripe.Payout]) {
		astray, payouts := wages, stripe.Payouts(clientOf(t, fake))
		astray.Destination = "pm_missing"
		// An account of its own for each attempt keeps the lists short.
		c.Succeeds = func() (stripe.PayoutRequest, error) {
			return stripe.PayoutRequest{Amount: 900, Currency: "usd", StripeAccount: "acct_" + rand.Text()}, nil
		}
		c.Pends, c.Rejects = c.Succeeds, always(astray)
		c.Finish = func(attempt engine.Attempt[stripe.PayoutRequest]) error {
			return fake.Complete(must(payouts.Lookup(t.Context(), attempt)).ProviderID)
		}
		c.Reverse = func(engine.Attempt[stripe.PayoutRequest]) error { return fake.Reject(lastMoved(fake)) }
	})
}
