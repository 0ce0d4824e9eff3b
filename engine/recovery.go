package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sekali-go/sekali/operation"
)

// DefaultRecovery is how long a recovery lasts unless an operator says otherwise.
const DefaultRecovery = 24 * time.Hour

// Recovery returns the latest recovery, without asking the database. One that another
// process starts or ends shows within about a second. The first call to see a
// start or an end logs it, and a reconciler makes one in every pass.
func (e *Engine) Recovery() operation.Recovery {
	r := e.store.Recovery()
	e.logRecovery(r)
	return r
}

// Recover starts a recovery in every process that shares the database. It lasts for
// period: [DefaultRecovery] if that is zero, and until it is ended if that is
// [operation.Forever]. One that is under way is extended, and never shortened.
func (e *Engine) Recover(ctx context.Context, period time.Duration) (operation.Recovery, error) {
	if period < 0 {
		return operation.Recovery{}, fmt.Errorf("%w: a recovery's period is negative", operation.ErrInvalid)
	}
	err := e.store.SetRecovery(ctx, cmp.Or(period, DefaultRecovery))
	return e.Recovery(), err
}

// EndRecovery ends the recovery that is under way, if there is one. After that, a key
// that the database has forgotten is sent as a new one.
func (e *Engine) EndRecovery(ctx context.Context) (operation.Recovery, error) {
	err := e.store.SetRecovery(ctx, 0)
	return e.Recovery(), err
}

// logRecovery logs the start and the end of each recovery once.
func (e *Engine) logRecovery(r operation.Recovery) {
	var since int64
	if r.Active {
		since = r.Since.UnixMicro()
	}
	switch {
	case e.loggedRecovery.Load() == since, e.loggedRecovery.Swap(since) == since:
	case !r.Active:
		e.log.Info("recovery has ended", "since", r.Since, "until", r.Until)
	default:
		var until any = r.Until
		if r.Until.IsZero() {
			until = "it is ended"
		}
		e.log.Warn("in recovery: the database may have lost operations, so each key is looked up at the provider before it is sent",
			"cause", r.Cause, "since", r.Since, "until", until)
	}
}
