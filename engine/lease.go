package engine

import (
	"context"
	"time"
)

// Bounds of one lease. Its size follows the pace at which records are taken, so
// that a slow provider leaves few waiting in this process.
const (
	minLease  = 8
	maxLease  = 512
	leasePace = 500 * time.Millisecond
)

// drain hands take each record for which the work is due now, those due longest
// first. take waits for room and then returns; the work itself runs elsewhere.
func (e *Engine) drain(ctx context.Context, lease Lease, take func(snapshot) error) error {
	for lease.Limit = minLease; ; {
		asked := time.Now()
		records, clock, err := e.store.Lease(ctx, lease)
		if err != nil {
			return err
		}
		if lease.DueBy.IsZero() {
			lease.DueBy = clock
		}
		s := newSnapshot(nil, clock, asked)
		for _, s.Record = range records {
			if err := take(s); err != nil {
				return err
			}
		}
		switch {
		case len(records) < lease.Limit:
			return nil
		case time.Since(s.answered) < leasePace:
			lease.Limit = min(lease.Limit*2, maxLease)
		default:
			lease.Limit = max(lease.Limit/2, minLease)
		}
	}
}
