package interleave_test

import (
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
)

// cast is who takes part, and the bounds of the search. Pauses and crashes are
// free, and have no bound.
type cast struct {
	name   string
	actors []actor
	// faults bounds these together: a request that is late or lost, a lost answer, a
	// lookup that fails or lags, a failed cancel or preparation, a caller who leaves,
	// a lost acknowledgement, and a pause between reading the clock and acting on it.
	faults   uint8
	jumps    uint8
	troubles trouble
	// The narrowest search takes the first two providers.
	providers []provider
}

// trouble is a set of things that go wrong in some casts only, since each multiplies
// the states.
type trouble uint8

const (
	statusCodes trouble = 1 << iota // See statusAnswers.
	rateLimits                      // A listed 429.
	misses                          // A lookup misses a call that the provider has shown.
	reversals
	restores
)

func once(r role) actor  { return actor{role: r, runs: 1} }
func twice(r role) actor { return actor{role: r, runs: 2} }

var (
	everyone = []actor{once(caller), once(caller), once(reconciler), once(reconciler), once(canceller), once(operator), once(purger)}

	casts = []cast{
		{"everyone", everyone, 0, 0, 0, usual},
		{"two-callers-two-reconcilers", []actor{once(caller), once(caller), once(reconciler), once(reconciler)}, 0, 1, 0, usual},
		{"two-callers", []actor{once(caller), once(caller)}, 2, 1, 0, usual},
		{"two-reconcilers", []actor{once(caller), once(reconciler), once(reconciler)}, 1, 1, 0, usual},
		{"retries", []actor{{role: caller, runs: 3}}, 1, 2, 0, usual},
		{"canceller", []actor{once(caller), once(canceller)}, 2, 1, 0, usual},
		{"operator", []actor{twice(caller), once(operator)}, 1, 1, 0, usual},
		{"slow-operator", []actor{twice(caller), once(operator)}, 0, 2, 0, usual},
		{"hook-and-purge", []actor{once(caller), twice(hookRunner), once(operator), once(purger)}, 1, 2, 0, usual},
		{"another-request", []actor{once(caller), once(otherCaller), once(purger)}, 1, 2, 0, usual},
		{"dispatcher", []actor{once(submitter), twice(dispatcher), once(canceller)}, 1, 1, 0, usual},
		{"takeover", []actor{once(submitter), once(dispatcher), once(caller)}, 1, 1, 0, usual},
		{"webhook", []actor{once(caller), once(webhook), once(reconciler)}, 1, 1, 0, usual},
	}
)

const absentAfter = 10 * time.Minute

// Each two of the three features meet in every way in the first four providers.
var usual = []provider{
	{prepares: true, absentAfter: absentAfter},
	{closes: true, absentAfter: absentAfter},
	{prepares: true, closes: true},
	{},
	{prepares: true},
	{closes: true},
	{absentAfter: absentAfter},
	{prepares: true, closes: true, absentAfter: absentAfter},
}

// plan yields the searches to make.
func plan(yield func(cast, provider) bool) {
	build, _ := debug.ReadBuildInfo()
	small := testing.Short() || slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	deep := os.Getenv("SEKALI_INTERLEAVE") == "deep"
	for _, bounded := range casts {
		for i, p := range bounded.providers {
			c := bounded
			switch {
			case deep && c.name == "everyone" && !p.closes:
				c.jumps++ // The fence multiplies the states by about 25.
			case deep:
				c.faults++
			case i >= 4, small && i >= 2, small && p.closes && (len(c.actors) > 2 || c.jumps > 1):
				continue
			case small && (p.closes || c.jumps > 1):
				c.faults = 0
			}
			if !yield(c, p) {
				return
			}
		}
	}
}

func TestPromisesHoldInEveryInterleaving(t *testing.T) {
	var searches, total int
	for c, p := range plan {
		t.Run(fmt.Sprint(c.name, "/", p), func(t *testing.T) {
			states, trace := explore(c, p)
			searches, total = searches+1, total+states
			if trace != "" {
				t.Fatal(trace)
			}
			t.Logf("%d states; faults at most %d, jumps of the clock at most %d", states, c.faults, c.jumps)
		})
		if t.Failed() {
			return // One broken rule fails most casts, and one trace is enough.
		}
	}
	t.Logf("%d states in %d searches", total, searches)
}

func (c cast) has(r role) bool {
	return slices.ContainsFunc(c.actors, func(a actor) bool { return a.role == r })
}

func (c cast) world(policy *rules.Policy) world {
	w := world{shared: shared{ledger: &ledger{}, policy: policy, faults: c.faults, jumps: c.jumps}}
	copy(w.actors[:], c.actors)
	return w
}
