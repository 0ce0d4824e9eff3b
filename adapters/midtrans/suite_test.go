package midtrans_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/sekali-go/sekali/adapters/midtrans"
	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
	"github.com/sekali-go/sekali/adapters/providertest"
	"github.com/sekali-go/sekali/engine"
)

func suiteConfig[Req, Res any](
	t *testing.T, fake *midtransfake.Server, provider func(*midtrans.Client) engine.Provider[Req, Res],
) providertest.Config[Req, Res] {
	return providertest.Config[Req, Res]{
		Upstream: serve(t, fake),
		New: func(baseURL string) (engine.Provider[Req, Res], error) {
			client, err := midtrans.NewClient(midtrans.Config{BaseURL: baseURL, ServerKey: midtransfake.ServerKey})
			return provider(client), err
		},
		Movements: func(attempt engine.Attempt[Req]) (int, error) { return fake.Ledger()[attempt.Reference].Movements, nil },
		Secrets:   []string{midtransfake.ServerKey},
	}
}

func underBothStyles(t *testing.T, test func(*testing.T, *midtransfake.Server)) {
	t.Parallel()
	for _, inHTTP := range []bool{false, true} {
		t.Run(fmt.Sprint("codes in HTTP ", inHTTP), func(t *testing.T) {
			t.Parallel()
			test(t, midtransfake.New(midtransfake.Config{CodesInHTTP: inHTTP, RefuseRepeatedRefundKey: inHTTP}))
		})
	}
}

func TestChargesPassTheProviderSuite(t *testing.T) {
	underBothStyles(t, func(t *testing.T, fake *midtransfake.Server) {
		cfg := suiteConfig(t, fake, func(c *midtrans.Client) engine.Provider[midtrans.ChargeRequest, midtrans.Charge] {
			return midtrans.Charges(c)
		})
		cfg.Succeeds = func() (midtrans.ChargeRequest, error) { return card(midtransfake.CardAccepted), nil }
		cfg.Declines = func() (midtrans.ChargeRequest, error) { return card(midtransfake.CardDenied), nil }
		cfg.Pends = func() (midtrans.ChargeRequest, error) { return transfer(), nil }
		providertest.Run(t, cfg)
	})
}

func TestRefundsPassTheProviderSuite(t *testing.T) {
	underBothStyles(t, func(t *testing.T, fake *midtransfake.Server) {
		charges := midtrans.Charges(clientOf(t, fake))
		refundOf := func(amount int64) func() (midtrans.RefundRequest, error) {
			return func() (midtrans.RefundRequest, error) {
				order := newReference()
				_, _ = charges.Call(context.Background(), chargeAttempt{Reference: order, Request: card(midtransfake.CardAccepted)})
				return midtrans.RefundRequest{OrderID: order, Amount: &amount}, fake.Settle(order)
			}
		}
		cfg := suiteConfig(t, fake, func(c *midtrans.Client) engine.Provider[midtrans.RefundRequest, midtrans.Refund] {
			return midtrans.Refunds(c)
		})
		cfg.Succeeds, cfg.Declines = refundOf(5000), refundOf(50001)
		providertest.Run(t, cfg)
	})
}
