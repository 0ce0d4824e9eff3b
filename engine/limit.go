package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sekali-go/sekali/internal/fair"
)

// Breaker stops calls to a provider that is failing. A call is unhealthy if it
// ends unknown or with no effect, unless the provider blamed the request. A 429
// slows the kind down instead, and counts only at 2 calls a second.
type Breaker struct {
	// Failures is how many unhealthy calls in a row open it. The default is 10.
	Failures int
	// Cooldown is how long it stays open before one call probes, which waits
	// for as long as lookups fail too. The default is 5 seconds.
	Cooldown time.Duration
	// PerScope gives each scope a breaker of its own.
	PerScope bool
}

// complete checks the settings, and fills in their defaults.
func (b *Breaker) complete() error {
	return errors.Join(setDefault("Breaker.Failures", &b.Failures, 10), setDefault("Breaker.Cooldown", &b.Cooldown, 5*time.Second))
}

// Limit bounds the calls that one process makes. Zero is no limit.
//
// Scopes take it in turn, and Do goes ahead of submitted operations, which keep one
// turn in five. Do waits up to 10 seconds for its turn, and is then refused with
// [operation.ErrUnavailable]. It is refused at once if only direct calls of its own
// kind and scope are using the limit up. A dispatcher waits as long as it takes.
type Limit struct {
	PerSecond float64
	InFlight  int
	// PerScope applies the limit to each scope apart.
	PerScope bool
}

// limitSettings is what a kind said of its limits.
type limitSettings struct {
	group   string
	limit   Limit
	breaker Breaker
}

// joinLimitGroup takes the limits of the kind's group, if it has members already.
// The engine's lock is held.
func (k *kind) joinLimitGroup() error {
	own := k.limitSettings
	for _, member := range k.engine.kinds {
		shared := member.limitSettings
		if own.group == "" || own.group != shared.group {
			continue
		}
		saysBreaker := own.breaker != Breaker{}
		_, _ = own.breaker.complete(), shared.breaker.complete() // Both have been checked.
		if own.limit != (Limit{}) && own.limit != shared.limit || saysBreaker && own.breaker != shared.breaker {
			return fmt.Errorf("its limit or breaker differs from that of LimitGroup %q; set them on the group's first kind", own.group)
		}
		k.limits, k.limitSettings = member.limits, shared
		break
	}
	return nil
}

// The bounds on large payloads in memory. Each byte is held three or four times over
// while it is decoded, sent and stored.
const (
	maxLeasedBytes = 48 << 20
	maxAnswerBytes = 24 << 20
)

func newBytePool(size int) *fair.Pool {
	return fair.NewPool(size, fair.Shares{Kind: fair.Most, Scope: fair.Most})
}

func (k *kind) owner(scope string) fair.Owner { return fair.Owner{Kind: k.name, Scope: scope} }

// answerBudget returns the context for work that asks the provider and records its
// answer. An adapter that reads the answer with sendonce waits there for room.
func (k *kind) answerBudget(ctx context.Context, scope string) *fair.Budget {
	return fair.NewBudget(ctx, k.engine.answerBytes, k.owner(scope))
}
