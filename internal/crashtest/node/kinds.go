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
	for _, kind := range plan.RESTKinds() {
		if err := s.registerREST(kind); err != nil {
			return err
		}
	}
	stripeClient, stripeErr := stripe.New(stripe.Config{Secret: "sk_test_crash", BaseURL: s.config.Provider})
	midtransClient, midtransErr := midtrans.NewClient(midtrans.Config{ServerKey: midtransfake.ServerKey, BaseURL: s.config.Provider})
	if err := errors.Join(stripeErr, midtransErr); err != nil {
		return err
	}
	return errors.Join(
		register(s, plan.Stripe, stripe.Payments(stripeClient)),
		register(s, plan.Midtrans, midtrans.Charges(midtransClient)),
		register(s, plan.Page, midtrans.Snap(midtransClient)),
		register(s, plan.Capture, midtrans.Captures(midtransClient)),
	)
}

// registerREST lists a 429 as no effect, and leaves a 401 unlisted.
func (s *shop) registerREST(kind plan.Kind) error {
	charges := s.config.Provider + "/" + string(kind) + "/charges"
	config := rest.Config{
		Call:    rest.Call{URL: charges, NoEffect: []int{http.StatusTooManyRequests}},
		Status:  rest.Status{Field: "status", Succeeded: []string{"paid"}, Declined: []string{"declined"}},
		IDField: "id",
		Match:   []string{"amount", "currency"},
	}
	if kind.HasLookup() {
		config.Lookup = rest.Lookup{URL: charges + "/{reference}", Absent: rest.Absent{Field: "error", Values: []string{"not found"}}}
		config.Status.Pending = []string{"pending"}
	}
	api, err := rest.New(config)
	if err != nil {
		return err
	}
	provider := signed{api, s.config.Resend}
	if kind == plan.Plain {
		s.bank = provider
	}
	return register(s, kind, provider)
}

func register[Req, Res any](s *shop, name plan.Kind, provider engine.Caller[Req, Res]) error {
	kind := engine.Kind[Req, Res]{
		Name: string(name), Provider: provider, Retention: operation.Forever, Timeout: plan.Timeout,
		ResendWithin: name.Window(), AtMostOnce: name == plan.AtMostOnce,
		Backoff:   engine.Backoff{Min: 100 * time.Millisecond, Max: s.config.ReviewAfter},
		Breaker:   engine.Breaker{Cooldown: 200 * time.Millisecond},
		Lookups:   engine.Lookups{PerSecond: 2000},
		OnSettled: settledHook[Req, Res](s.store),
	}
	if name == plan.Presuming {
		kind.AbsentAfter = plan.AbsentAfter
	}
	_, err := engine.Register(s.engine, kind)
	if err == nil {
		s.kinds[name], err = s.engine.JSON(kind.Name)
	}
	return err
}

// signed adds the members of a [plan.Sender] to each request.
type signed struct {
	*rest.Provider
	resend bool
}

func (s signed) Call(ctx context.Context, a engine.Attempt[json.RawMessage]) (engine.Outcome[json.RawMessage], error) {
	deadline, _ := ctx.Deadline()
	sender, _ := json.Marshal(plan.Sender{ // The request was JSON.
		SentAt: time.Now(), Deadline: deadline, Background: ctx.Value(fromCaller{}) == nil, Request: a.Request,
	})
	a.Request = fmt.Appendf(nil, "%s,%s", sender[:len(sender)-1], a.Request[1:])
	outcome, err := s.Provider.Call(ctx, a)
	if s.resend && outcome.Verdict == operation.Unknown {
		return s.Provider.Call(ctx, a)
	}
	return outcome, err
}
