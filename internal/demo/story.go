package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/operation"
	"github.com/sekali-go/sekali/reconciler"
)

// followLostPayment takes fatalOrder from the list, past its worker's death, to its
// settlement. It reads the record after each step. The steps run one at a time, so
// that a slow machine misses no state.
func (d *demo) followLostPayment(ctx context.Context, shop *shop, p *provider, workerArgs []string) error {
	s := &story{demo: d, shop: shop, began: time.Now()}
	if err := shop.submit(ctx); err != nil {
		return err
	}
	if err := s.tell(ctx, "The order is stored. Nothing is sent yet."); err != nil {
		return err
	}

	pid, err := d.killWorker(ctx, p, workerArgs)
	if err != nil {
		return err
	}
	if err := s.tell(ctx, "A worker sends it, and the provider charges.",
		fmt.Sprintf("The worker, process %d, is killed.", pid)); err != nil {
		return err
	}

	p.FailLookups(restfake.ErrorBefore)
	if err := s.askAgain(ctx); err != nil {
		return err
	}
	if err := s.reconcile(ctx); err != nil {
		return err
	}
	return s.askAgain(ctx)
}

type story struct {
	demo  *demo
	shop  *shop
	began time.Time
	// record is fatalOrder's, as last read.
	record *operation.Record
}

// tell prints what happened beside the state that is now stored.
func (s *story) tell(ctx context.Context, lines ...string) error {
	if err := s.read(ctx); err != nil {
		return err
	}
	s.print(lines...)
	return nil
}

func (s *story) read(ctx context.Context) (err error) {
	s.record, err = s.shop.engine.Get(ctx, s.shop.engine.ID(fatalOrder.key()))
	return err
}

func (s *story) print(lines ...string) {
	when, state := fmt.Sprintf("%.1fs", time.Since(s.began).Seconds()), string(s.record.Status.State())
	if detail := s.record.Status.Detail(); detail != "" {
		state += "/" + detail
	}
	for _, line := range lines {
		s.demo.say("%6s  %-26s  %s", when, state, line)
		when, state = "", ""
	}
}

func (s *story) askAgain(ctx context.Context) error {
	const asks = "The customer tries again."
	result, err := s.shop.charge.Do(ctx, fatalOrder.key(), fatalOrder.request())
	switch {
	case err == nil && result.Replayed:
		return s.tell(ctx, asks, "Answer: paid, replayed from the record.")
	case err == nil:
		return s.tell(ctx, asks, "Answer: paid.")
	case errors.Is(err, operation.ErrInProgress):
		return s.tell(ctx, asks, "Answer: in progress. Nothing is sent.")
	case errors.Is(err, operation.ErrUnresolved):
		return s.tell(ctx, asks, "Answer: not known yet. Nothing is sent.")
	}
	return err
}

// reconcile runs the reconciler until the record is settled, and tells of each lookup.
func (s *story) reconcile(ctx context.Context) error {
	r, err := reconciler.New(s.shop.engine, reconciler.Config{})
	if err != nil {
		return err
	}
	for !s.record.Status.Settled() {
		checked := s.record.Notes.CheckedAt
		if err := pause(ctx); err != nil {
			return err
		}
		if _, err := r.Once(ctx); err != nil {
			return err
		}
		if err := s.read(ctx); err != nil {
			return err
		}
		switch {
		case s.record.Notes.CheckedAt.Equal(checked):
		case s.record.Status == operation.StatusCommitted:
			s.print("The reconciler asks the provider again.", fmt.Sprintf("It finds the charge, %s.", s.record.ProviderID))
		default:
			s.print("The call's deadline has passed, so the", "reconciler asks the provider. That fails,", "which proves nothing, so it waits.")
		}
	}
	return nil
}
