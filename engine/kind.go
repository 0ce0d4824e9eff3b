package engine

import (
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sekali-go/sekali/engine/internal/codec"
	"github.com/sekali-go/sekali/engine/internal/limit"
	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// Kind describes one kind of call, such as a charge. Req and Res are stored as
// JSON, by encoding/json. Name, Provider and Retention are required.
type Kind[Req, Res any] struct {
	// Name is stored with each operation. To change it, see Aliases.
	Name string
	// Provider is a [Provider]. With ResendWithin or AtMostOnce, it needs no Lookup.
	Provider Caller[Req, Res]
	// Retention is how long a settled answer is replayed, or [operation.Forever].
	// After it, the key is new again and would make a new call.
	Retention time.Duration
	// Timeout bounds a call, and a preparation. The default is 30 seconds.
	Timeout time.Duration
	// AbsentAfter declares that a call which a lookup cannot find this long
	// after its deadline has never arrived, so that the key may try again. If
	// that is untrue, a call can take effect twice. By default nothing is
	// presumed: such a call stays unknown and is flagged for a person.
	AbsentAfter time.Duration
	// CancelAfter cancels an operation that is not settled at this age. By
	// default none is.
	CancelAfter time.Duration
	// MaxAttempts is how many attempts with no effect a submitted operation
	// makes before it is cancelled, and how often callers may repeat a call. The
	// default is 20.
	MaxAttempts int

	// ResendWithin declares that the provider answers a second call under the same
	// reference from its own record, for this long or for [operation.Forever]. A
	// caller who asks again about an unknown call then repeats it. If that is
	// untrue, a call can take effect twice. Nothing in the background repeats a call.
	ResendWithin time.Duration
	// AtMostOnce says that a call with no answer is left to a person. A kind whose
	// provider has no lookup by reference needs either this or ResendWithin.
	AtMostOnce bool
	// Recheck lists the times after a success at which the call is looked up
	// again, to learn of a reversal that no webhook reports.
	Recheck []time.Duration

	// Ignore lists the dotted paths of the request's JSON members that may differ
	// between retries, such as "meta.sent_at".
	Ignore []string
	// Aliases lists the names that the kind had before.
	Aliases []string

	Backoff Backoff
	Breaker Breaker
	Limit   Limit
	Lookups Lookups
	// LimitGroup makes the kinds that name the same group share one Limit and one
	// Breaker, as those of one provider account should. The first that is registered
	// sets both. The others leave them out, or say the same.
	LimitGroup string

	// OnSettled runs once for each settlement, in whichever process has it. It is
	// owed if the process that stored, sent or settled the operation has it.
	OnSettled Hook[Req, Res]
	// OnPending runs when the provider holds the call, and again whenever its details
	// change, such as an account number or a 3-D Secure step. It is dropped if the call
	// ends before it has run.
	OnPending Hook[Req, Res]
	// OnReversed runs when a committed call's money comes back. Without it, a
	// reversal is flagged for a person.
	OnReversed Hook[Req, Res]
	// OnReview runs when an operation is flagged for a person.
	OnReview Hook[Req, Res]
}

// Backoff spaces out the lookups of one operation, the attempts of a submitted
// one, and the runs of a failing hook. The wait doubles from Min to Max.
type Backoff struct {
	// Min is 1 second by default, and Max 1 hour.
	Min, Max time.Duration
}

// Lookups bounds the lookups and cancels that one process makes.
type Lookups struct {
	// InFlight is 32 by default.
	InFlight int
	// PerSecond is by default what a [LookupLimiter] says, or else no limit.
	PerSecond float64
	// Timeout is by default 10 seconds, or the kind's Timeout if that is shorter.
	Timeout time.Duration
}

// kind is a registered kind, with its types behind interfaces.
type kind struct {
	engine    *Engine
	name      string
	names     []string // The name, then the aliases.
	retention time.Duration
	ignore    []string
	settings  rules.Policy                 // Without what the store knows of a recovery.
	current   atomic.Pointer[rules.Policy] // With it.

	codec   codec.Codec
	adapter adapter // Nil for a local kind.
	hooks   []hook
	// flatRequest and flatResult say whether those types survive JSON.
	flatRequest, flatResult bool
	// runsHandler marks a middleware's kind.
	runsHandler bool

	readFirst     readFirst
	awaitingHook  atomic.Int64 // The calls that wait for a connection for their hook.
	limits        *limit.Limits
	limitSettings limitSettings
	lookups       *limit.Limiter
	lookupTimeout time.Duration
	submitted     chan struct{} // Wakes this process's dispatcher.
}

// policy returns what the rules read, as of now. It is made anew only when the recovery changes.
func (k *kind) policy() *rules.Policy {
	recovery := k.engine.store.Recovery()
	if p := k.current.Load(); p != nil && p.Recovery == recovery {
		return p
	}
	k.engine.logRecovery(recovery)
	p := k.settings
	p.Recovery = recovery
	k.current.Store(&p)
	return &p
}

// kindOf returns the kind that can look up the records stored under name.
func (e *Engine) kindOf(name string) (*kind, error) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if k := e.kinds[name]; k != nil && k.adapter != nil {
		return k, nil
	}
	return nil, fmt.Errorf("%w: this process has no provider for kind %q", operation.ErrRefused, name)
}

// providerKinds returns the names and aliases of the kinds that have a provider.
func (e *Engine) providerKinds() []string {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(e.kinds)), func(name string) bool { return e.kinds[name].adapter == nil })
}
