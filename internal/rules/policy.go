package rules

import (
	"encoding/binary"
	"time"

	op "github.com/sekali-go/sekali/operation"
)

// Policy is all that the rules read besides a record. Package engine documents the
// settings and fills in their defaults.
type Policy struct {
	Timeout            time.Duration
	AbsentAfter        time.Duration // Zero never presumes.
	CancelAfter        time.Duration // Zero never cancels.
	ResendWithin       time.Duration // Zero never repeats.
	ReviewAfter        time.Duration
	ReviewPendingAfter time.Duration
	MinBackoff         time.Duration
	MaxBackoff         time.Duration
	MaxAttempts        int
	Recheck            []time.Duration

	// Prepares and Closes say which optional steps the provider has.
	Prepares, Closes bool
	// NoLookup says that no lookup finds a call by its reference. Follows says that
	// one does by the provider's id, and NoAbsent that none can say absent.
	NoLookup, Follows, NoAbsent bool
	// LooksFirst says that a forgotten call can be found by its reference alone.
	LooksFirst bool
	// RetiresUnseen says that any number of references in a row can be retired with no trace.
	RetiresUnseen bool
	// Resumable says that the call has no effect of its own, and only runs other
	// operations. An attempt that is abandoned has then had none.
	Resumable bool

	Destination   string
	ReferenceForm op.ReferenceForm

	// Hooks, unless it is nil, returns the hooks that this process has for a scope.
	Hooks func(scope string) op.Hooks
	// Recovery is what the store knows of records that it may have lost.
	Recovery op.Recovery
}

// flaggedSlowdown is how many doublings of the backoff a review flag adds.
const flaggedSlowdown = 3

// backoff returns the wait after n earlier waits. Up to a quarter is taken off
// as jitter, drawn from the ID so that the rules stay pure.
func (s state) backoff(n int) time.Duration {
	wait, most := s.p.MinBackoff, s.p.MaxBackoff
	for ; n > 0 && wait < most; n-- {
		wait += min(wait, most-wait)
	}
	wait = min(wait, most)
	wait -= wait / 4 / (1 << 16) * time.Duration(binary.BigEndian.Uint16(s.ID[14:]))
	return max(wait.Truncate(time.Microsecond), time.Microsecond) // Stores keep no finer times.
}

// waitUntil returns the end of the backoff after n earlier waits, or of the wait
// that the provider asked for if that is longer.
func (s state) waitUntil(n int, retryAfter time.Duration) time.Time {
	return s.now.Add(max(s.backoff(n), s.asked(retryAfter)))
}

// asked bounds a wait that the provider asked for.
func (s state) asked(retryAfter time.Duration) time.Duration {
	return min(retryAfter, s.p.MaxBackoff).Truncate(time.Microsecond)
}
