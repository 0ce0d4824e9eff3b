package engine_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// An order is called off: its charge is cancelled, or refunded if it is too late.
func ExampleHandle_Cancel() {
	ctx := context.Background()
	_, eng, closeShop := openShop(ctx)
	defer closeShop()
	charges, refunds := &enginetest.Provider[orderPayment, receipt]{}, &enginetest.Provider[orderPayment, receipt]{}
	charge, err := engine.Register(eng, engine.Kind[orderPayment, receipt]{Name: "charge", Provider: charges, Retention: operation.Forever})
	orPanic(err)
	refund, err := engine.Register(eng, engine.Kind[orderPayment, receipt]{Name: "refund", Provider: refunds, Retention: operation.Forever})
	orPanic(err)

	request := orderPayment{Order: "42", Amount: 500}
	callOff := func(key operation.Key) error {
		_, err := charge.Cancel(ctx, key)
		if errors.Is(err, operation.ErrCommitted) {
			_, err = refund.Do(ctx, key.Child("refund"), request)
		}
		return err // While operation.Retryable(err), run all of this again.
	}

	paid, late := operation.Key{Scope: "shop", Name: "paid"}, operation.Key{Scope: "shop", Name: "late"}
	_, err = charge.Do(ctx, paid, request)
	orPanic(err)
	for range 2 {
		orPanic(callOff(paid))
		orPanic(callOff(late))
	}
	_, err = charge.Do(ctx, late, request)
	fmt.Println(errors.Is(err, operation.ErrCancelled), charges.Effects(), refunds.Effects())
	// Output: true 1 1
}

// A customer leaves a bank transfer pending, and pays by card instead.
func ExampleExclusive() {
	ctx := context.Background()
	_, eng, closeShop := openShop(ctx)
	defer closeShop()
	provider := &enginetest.Provider[orderPayment, receipt]{}
	provider.Script(enginetest.Pend)
	charge, err := engine.Register(eng, engine.Kind[orderPayment, receipt]{
		Name: "charge", Provider: provider.WithCancel(), Retention: operation.Forever,
	})
	orPanic(err)
	transfer, card := operation.Key{Scope: "shop", Name: "pay-1"}, operation.Key{Scope: "shop", Name: "pay-2"}
	request := orderPayment{Order: "42", Amount: 500}

	order := engine.Exclusive("order:42")
	_, err = charge.Do(ctx, transfer, request, order)
	fmt.Println(errors.Is(err, operation.ErrPending)) // true
	_, err = charge.Do(ctx, card, request, order)
	fmt.Println(errors.Is(err, operation.ErrSubjectTaken)) // true

	if _, err = charge.Cancel(ctx, transfer); err == nil {
		_, err = charge.Do(ctx, card, request, order)
	}
	fmt.Println(err, provider.Effects())
	// Output:
	// true
	// true
	// <nil> 1
}
