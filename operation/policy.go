package operation

import (
	"encoding/binary"
	"time"
)

// Policy is the settings that the rules read. Package engine documents them and
// fills in their defaults.
type Policy struct {
	Timeout            time.Duration
	AbsentAfter        time.Duration // Zero never presumes.
	CancelAfter        time.Duration // Zero never cancels.
	ReviewAfter        time.Duration
	ReviewPendingAfter time.Duration
	MinBackoff         time.Duration
	MaxBackoff         time.Duration
	MaxAttempts        int

	// Prepares and Closes say which optional steps the provider has.
	Prepares bool
	Closes   bool

	// Repeatable says that the call has no effect of its own, and only runs other
	// operations. An attempt that is abandoned has then had none.
	Repeatable bool
	// NoLookup says that no lookup can tell what a call did, so an unknown one
	// needs a person at once.
	NoLookup bool
}

// The times after a presumed no-effect at which it is looked up again.
const (
	firstRecheck = time.Hour
	lastRecheck  = 24 * time.Hour
)

// flaggedSlowdown is how many doublings of the backoff a review flag adds.
const flaggedSlowdown = 3

// backoff returns the wait after n earlier waits. Up to a quarter is taken off
// as jitter, drawn from the ID so that the rules stay pure.
func (p Policy) backoff(id ID, n int) time.Duration {
	wait := p.MinBackoff
	for ; n > 0 && wait < p.MaxBackoff; n-- {
		wait += min(wait, p.MaxBackoff-wait)
	}
	wait = min(wait, p.MaxBackoff)
	wait -= wait / 4 / (1 << 16) * time.Duration(binary.BigEndian.Uint16(id[14:]))
	return max(wait.Truncate(time.Microsecond), time.Microsecond) // Stores keep no finer times.
}

// wait is backoff, or as long as the provider asked for, within MaxBackoff.
func (p Policy) wait(id ID, n int, retryAfter time.Duration) time.Duration {
	return max(p.backoff(id, n), min(retryAfter, p.MaxBackoff).Truncate(time.Microsecond))
}
