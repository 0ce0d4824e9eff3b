// Package payment charges an order once from a River job, however often River
// runs it. The code to copy is in this file; the test stages the faults.
package payment

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/riverqueue/river"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/examples/internal/bank"
	"github.com/sekali-go/sekali/operation"
)

// ChargeArgs carries the key, so that a job which is inserted twice also pays once.
type ChargeArgs struct {
	Customer string       `json:"customer"`
	Key      string       `json:"key"`
	Payment  bank.Payment `json:"payment"`
}

// Kind implements [river.JobArgs].
func (ChargeArgs) Kind() string { return "charge" }

// ChargeWorker works [ChargeArgs].
type ChargeWorker struct {
	river.WorkerDefaults[ChargeArgs]
	charge *engine.Handle[bank.Payment, bank.Receipt]
}

// NewChargeWorker registers the kind. It retains for ever, since a job can be retried at any time.
func NewChargeWorker(eng *engine.Engine, provider bank.Provider) (*ChargeWorker, error) {
	charge, err := engine.Register(eng, engine.Kind[bank.Payment, bank.Receipt]{
		Name: "charge", Provider: provider, Retention: operation.Forever,
	})
	return &ChargeWorker{charge: charge}, err
}

// Work implements [river.Worker].
func (w *ChargeWorker) Work(ctx context.Context, job *river.Job[ChargeArgs]) error {
	_, err := w.charge.Do(ctx, operation.Key{Scope: job.Args.Customer, Name: job.Args.Key}, job.Args.Payment)
	switch {
	case err == nil, errors.Is(err, operation.ErrCommitted): // The second was paid, and then redacted.
		return nil
	case errors.Is(err, operation.ErrUnresolved):
		// Money may have moved. A snooze uses up no attempt, so River does not discard the job.
		slog.InfoContext(ctx, "waiting for the charge to settle", "job", job.ID, "cause", err)
		return river.JobSnooze(5 * time.Second)
	case operation.Retryable(err):
		return err // River backs off, and tries the same key again.
	default:
		return river.JobCancel(err) // Declined, cancelled or invalid: no retry changes that.
	}
}
