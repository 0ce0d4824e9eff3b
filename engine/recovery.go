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

// Recovery is a period after the database may have lost operations, as in a restore.
// A key that looks new may then have been paid, so the engine asks the provider
// before it sends. The times are on the database's clock.
type Recovery struct {
	Active bool
	// Since and Until bound the latest recovery, and stay after it has ended. Both are
	// zero if there has been none. Until alone is zero if it lasts until it is ended.
	Since, Until time.Time
	Cause        RecoveryCause
	// Survived is when the newest record that survived was created. It is zero if
	// none did, or if that is not known.
	Survived time.Time
	// TrustedSince is when this process opened the store, or last found it again after
	// losing it. What was stored earlier may have changed without its knowledge.
	TrustedSince time.Time
}

// RecoveryCause is the code for what started a recovery.
type RecoveryCause string

// The causes of a recovery.
const (
	// RecoveryManual is [Engine.Recover].
	RecoveryManual RecoveryCause = "manual"
	// RecoveryAdopted means that an empty database took the place of a lost one.
	RecoveryAdopted RecoveryCause = "adopted"
	// RecoveryRestored means that the tables are a copy of those that were in use.
	RecoveryRestored RecoveryCause = "restored"
	// RecoveryFailover means that PostgreSQL is on another timeline, as it is after
	// the promotion of a standby or a point-in-time recovery.
	RecoveryFailover RecoveryCause = "failover"
	// RecoveryLostWrite means that the database lacks a write that it had acknowledged.
	RecoveryLostWrite RecoveryCause = "lost-write"
)

// Recovery returns the latest recovery, without asking the database. One that another
// process starts or ends shows within about a second. The first call to see a
// start or an end logs it, and a reconciler makes one in every pass.
func (e *Engine) Recovery() Recovery {
	r := e.store.Recovery()
	e.logRecovery(r)
	return r
}

// Recover starts a recovery in every process that shares the database. It lasts for
// period: [DefaultRecovery] if that is zero, and until it is ended if that is
// [operation.Forever]. One that is under way is extended, and never shortened.
func (e *Engine) Recover(ctx context.Context, period time.Duration) (Recovery, error) {
	if period < 0 {
		return Recovery{}, fmt.Errorf("%w: a recovery's period is negative", operation.ErrInvalid)
	}
	err := e.store.SetRecovery(ctx, cmp.Or(period, DefaultRecovery))
	return e.Recovery(), err
}

// EndRecovery ends the recovery that is under way, if there is one. After that, a key
// that the database has forgotten is sent as a new one.
func (e *Engine) EndRecovery(ctx context.Context) (Recovery, error) {
	err := e.store.SetRecovery(ctx, 0)
	return e.Recovery(), err
}

// logRecovery logs the start and the end of each recovery once.
func (e *Engine) logRecovery(r Recovery) {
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
