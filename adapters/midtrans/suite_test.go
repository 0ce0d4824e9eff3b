package midtrans_test

import (
	"context"
	"errors"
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
		cfg.Rejects = func() (midtrans.ChargeRequest, error) { return card("stale"), nil }
		cfg.Reverse = func(a chargeAttempt) error { return chargeBack(fake, a.Reference) }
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
		cfg.Succeeds, cfg.Rejects = refundOf(5000), refundOf(50001)
		providertest.Run(t, cfg)
	})
}

func chargeBack(fake *midtransfake.Server, id string) error {
	return errors.Join(fake.Settle(id), fake.Chargeback(id))
}

func TestSnapPassesTheProviderSuite(t *testing.T) {
	t.Parallel()
	fake := midtransfake.New(midtransfake.Config{})
	cfg := suiteConfig(t, fake, func(c *midtrans.Client) engine.Provider[midtrans.SnapRequest, midtrans.Charge] {
		return midtrans.Snap(c)
	})
	cfg.Succeeds = func() (midtrans.SnapRequest, error) { return page(), nil }
	cfg.Pends = cfg.Succeeds
	cfg.Finish = func(a snapAttempt) error { return fake.Pay(a.Reference) }
	cfg.Reverse = func(a snapAttempt) error { return fake.Chargeback(a.Reference) }
	providertest.Run(t, cfg)
}

func TestCapturesPassTheProviderSuite(t *testing.T) {
	t.Parallel()
	fake := midtransfake.New(midtransfake.Config{CodesInHTTP: true})
	charges := midtrans.Charges(clientOf(t, fake))
	captureOf := func(amount int64, voided bool) func() (midtrans.CaptureRequest, error) {
		return func() (midtrans.CaptureRequest, error) {
			attempt := chargeAttempt{Reference: newReference(), Request: hold()}
			held, err := charges.Call(context.Background(), attempt)
			if voided {
				_, err = charges.Cancel(context.Background(), attempt)
			}
			return midtrans.CaptureRequest{TransactionID: held.ProviderID, GrossAmount: amount}, err
		}
	}
	cfg := suiteConfig(t, fake, func(c *midtrans.Client) engine.Provider[midtrans.CaptureRequest, midtrans.Charge] {
		return midtrans.Captures(c)
	})
	cfg.Succeeds, cfg.Declines, cfg.Rejects = captureOf(30000, false), captureOf(50000, true), captureOf(50001, false)
	cfg.Reverse = func(a captureAttempt) error { return chargeBack(fake, a.Request.TransactionID) }
	providertest.Run(t, cfg)
}
