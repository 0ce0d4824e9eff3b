// Package payment charges an order once from a Temporal activity, however often
// Temporal runs it. The code to copy is in this file; the tests stage the faults.
package payment

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/examples/internal/bank"
	"github.com/sekali-go/sekali/operation"
)

// Order carries the key, so that a workflow which is reset or started again also pays once.
type Order struct {
	Customer, Key string
	Payment       bank.Payment
}

// PayOrder is the workflow.
func PayOrder(ctx workflow.Context, order Order) (receipt bank.Receipt, err error) {
	// With no limit on attempts or on their total time, Temporal never gives up on
	// a charge that may have been made. A call outlives an attempt that times out,
	// and a later attempt gets its answer.
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: 10 * time.Second,
		RetryPolicy:         &temporal.RetryPolicy{MaximumInterval: time.Minute},
	})
	var activities *Activities
	err = workflow.ExecuteActivity(ctx, activities.Charge, order).Get(ctx, &receipt)
	return receipt, err
}

// Activities holds the workflow's activities.
type Activities struct {
	charge *engine.Handle[bank.Payment, bank.Receipt]
}

// NewActivities registers the kind. It retains for ever, since a workflow can run again at any time.
func NewActivities(eng *engine.Engine, provider bank.Provider) (*Activities, error) {
	charge, err := engine.Register(eng, engine.Kind[bank.Payment, bank.Receipt]{
		Name: "charge", Provider: provider, Retention: operation.Forever,
	})
	return &Activities{charge: charge}, err
}

// Charge pays for the order. It fails for good with an error of type "Declined" or "Refused",
// or of type "Paid" if the money moved and the receipt has been redacted.
func (a *Activities) Charge(ctx context.Context, order Order) (bank.Receipt, error) {
	key := operation.Key{Scope: order.Customer, Name: order.Key}
	res, err := a.charge.Do(ctx, key.Child("charge"), order.Payment)
	switch {
	case err == nil:
		return res.Value, nil
	case operation.Retryable(err):
		return bank.Receipt{}, err // Temporal backs off, and tries the same key again.
	case errors.Is(err, operation.ErrCommitted):
		return bank.Receipt{}, temporal.NewNonRetryableApplicationError("the charge was paid, and its receipt redacted", "Paid", err)
	case errors.Is(err, operation.ErrDeclined):
		return bank.Receipt{}, temporal.NewNonRetryableApplicationError("the charge was declined", "Declined", err)
	default:
		return bank.Receipt{}, temporal.NewNonRetryableApplicationError("the charge was refused", "Refused", err)
	}
}
