//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/sekali-go/sekali/adapters/midtrans"
	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
	"github.com/sekali-go/sekali/adapters/rest"
	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/crashtest/plan"
	"github.com/sekali-go/sekali/operation"
)

func (s *shop) registerKinds() error {
	config := s.config
	api, restErr := rest.New(rest.Config{
		Call: rest.Call{URL: config.Provider + "/charges", NoEffect: []int{http.StatusTooManyRequests}},
		Lookup: rest.Lookup{
			URL:    config.Provider + "/charges/{reference}",
			Absent: rest.Absent{Field: "error", Values: []string{"not found"}},
		},
		Status:  rest.Status{Field: "status", Succeeded: []string{"paid"}, Declined: []string{"declined"}, Pending: []string{"pending"}},
		IDField: "id",
		Match:   []string{"amount", "currency"},
	})
	stripeClient, stripeErr := stripe.New(stripe.Config{Secret: "sk_test_crash", BaseURL: config.Provider})
	midtransClient, midtransErr := midtrans.NewClient(midtrans.Config{ServerKey: midtransfake.ServerKey, BaseURL: config.Provider})
	if err := errors.Join(restErr, stripeErr, midtransErr); err != nil {
		return err
	}
	s.bank = dated{api, config.Resend}
	return errors.Join(
		register(s, plan.Plain, s.bank, 0),
		register(s, plan.Presuming, s.bank, plan.AbsentAfter),
		register(s, plan.Stripe, stripe.Payments(stripeClient), 0),
		register(s, plan.Midtrans, midtrans.Charges(midtransClient), 0),
	)
}

func register[Req, Res any](s *shop, name string, provider engine.Provider[Req, Res], absentAfter time.Duration) error {
	_, err := engine.Register(s.engine, engine.Kind[Req, Res]{
		Name: name, Provider: provider, Retention: operation.Forever,
		Timeout: plan.Timeout, AbsentAfter: absentAfter,
		Backoff:   engine.Backoff{Min: 100 * time.Millisecond, Max: s.config.ReviewAfter},
		Breaker:   engine.Breaker{Cooldown: 200 * time.Millisecond},
		Lookups:   engine.Lookups{PerSecond: 2000},
		OnSettled: settledHook[Req, Res](s.store),
	})
	if err == nil {
		s.kinds[name], err = s.engine.JSON(name)
	}
	return err
}

// dated puts each call's deadline in its body. A process can stall for any time
// between checking that deadline and sending, so only the provider's refusal of a
// stale call makes an AbsentAfter true.
type dated struct {
	*rest.Provider
	resend bool
}

func (d dated) Call(ctx context.Context, a engine.Attempt[json.RawMessage]) (engine.Outcome[json.RawMessage], error) {
	deadline, _ := ctx.Deadline()
	a.Request = fmt.Appendf(nil, `{"deadline":%q,%s`, deadline.Format(time.RFC3339Nano), a.Request[1:])
	outcome, err := d.Provider.Call(ctx, a)
	if d.resend && outcome.Verdict == operation.Unknown {
		return d.Provider.Call(ctx, a)
	}
	return outcome, err
}
