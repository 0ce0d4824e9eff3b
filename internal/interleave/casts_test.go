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
	faults uint8
	jumps  uint8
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

func once(r role) actor   { return actor{role: r, runs: 1} }
func twice(r role) actor  { return actor{role: r, runs: 2} }
func thrice(r role) actor { return actor{role: r, runs: 3} }

var (
	everyone = []actor{once(caller), once(caller), once(reconciler), once(reconciler), once(canceller), once(operator), once(purger)}

	casts = []cast{
		{"everyone", everyone, 0, 0},
		{"two-callers-two-reconcilers", []actor{once(caller), once(caller), once(reconciler), once(reconciler)}, 0, 1},
		{"two-callers", []actor{once(caller), once(caller)}, 2, 1},
		{"two-reconcilers", []actor{once(caller), once(reconciler), once(reconciler)}, 1, 1},
		{"retries", []actor{thrice(caller)}, 1, 2},
		{"canceller", []actor{once(caller), once(canceller)}, 2, 1},
		{"operator", []actor{twice(caller), once(operator)}, 1, 1},
		{"slow-operator", []actor{twice(caller), once(operator)}, 0, 2},
		{"hook-and-purge", []actor{once(caller), twice(hookRunner), once(operator), once(purger)}, 1, 2},
		{"another-request", []actor{once(caller), once(otherCaller), once(purger)}, 1, 2},
		{"dispatcher", []actor{once(submitter), twice(dispatcher), once(canceller)}, 1, 1},
		{"takeover", []actor{once(submitter), once(dispatcher), once(caller)}, 1, 1},
		{"webhook", []actor{once(caller), once(webhook), once(reconciler)}, 1, 1},
	}
)

const absentAfter = 10 * time.Minute

// Each two of the three features meet in every way in the first four providers.
var providers = []provider{
	{prepares: true, absentAfter: absentAfter},
	{closes: true, absentAfter: absentAfter},
	{prepares: true, closes: true},
	{},
	{prepares: true},
	{closes: true},
	{absentAfter: absentAfter},
	{prepares: true, closes: true, absentAfter: absentAfter},
}

const window = 24 * time.Hour

var (
	plain         = provider{}
	deduplicating = provider{window: window}

	looking = []provider{plain, providers[0], providers[2], providers[1]}
	// The kinds of the last two do not allow a repeat.
	repeating = []provider{
		deduplicating,
		{window: window, noLookup: true, follows: true},
		{window: window, absentAfter: absentAfter},
		{window: window, prepares: true, closes: true},
		{noLookup: true},
		plain,
	}
)

// troubledCast is a cast with troubles, and providers of its own. The narrowest
// search takes only the first few of those.
type troubledCast struct {
	cast
	troubles  trouble
	providers []provider
	few       int
}

var troubledCasts = []troubledCast{
	{cast{"status-codes", []actor{twice(caller), once(reconciler)}, 1, 1}, statusCodes, looking[:3], 1},
	{cast{"status-codes-queued", []actor{once(submitter), twice(dispatcher), once(reconciler)}, 1, 1}, statusCodes, looking, 1},
	{cast{"status-codes-cancel", []actor{once(caller), once(canceller)}, 1, 1}, statusCodes, looking, 1},
	{cast{"misses", []actor{once(caller), once(webhook), twice(reconciler)}, 2, 2}, misses, looking[:1], 0},
	{cast{"one-miss", []actor{once(caller), once(webhook), once(reconciler)}, 1, 1}, misses, looking, 1},
	{cast{"reversal", []actor{once(caller), once(webhook), once(reconciler)}, 0, 1}, reversals, looking, 1},
	{cast{"reversal-operator", []actor{twice(caller), once(operator)}, 0, 1}, reversals, looking, 1},

	{cast{"repeats", []actor{once(caller), once(caller)}, 2, 1}, 0, repeating, 1},
	{cast{"repeats-window", []actor{thrice(caller)}, 1, 2}, 0, repeating[:3], 0},
	{cast{"repeats-cancel", []actor{twice(caller), once(canceller)}, 1, 1}, 0, repeating[:3], 1},
	{cast{"repeats-status-codes", []actor{once(caller), once(caller)}, 1, 1}, statusCodes, repeating, 0},
	{cast{"repeats-first-release", []actor{once(caller), once(caller), once(firstRelease)}, 0, 1}, statusCodes, repeating, 2},
	{cast{"requeue", []actor{once(submitter), twice(dispatcher), once(reconciler)}, 1, 2}, 0, looking[1:3], 0},
	{cast{"retry", []actor{once(submitter), thrice(dispatcher), once(retrier)}, 1, 1}, 0, repeating, 1},
	{cast{"retry-first-release", []actor{once(submitter), twice(dispatcher), once(retrier), once(firstRelease)}, 0, 1}, statusCodes, repeating, 0},

	{cast{"restore", []actor{twice(caller), once(backup)}, 1, 1}, restores, append(looking, deduplicating), 1},
	{cast{"restore-retries", []actor{{role: caller, runs: 4}, once(backup)}, 0, 0}, restores | rateLimits, looking[:2], 1},
	{cast{"restore-prepared", []actor{thrice(caller), once(backup)}, 0, 1}, restores | rateLimits, looking[1:2], 0},
	{cast{"restore-queued", []actor{twice(submitter), thrice(dispatcher), once(backup)}, 0, 1}, restores | rateLimits, looking, 1},
	{cast{"restore-stale", []actor{once(submitter), once(dispatcher), once(dispatcher), once(reconciler), once(backup)}, 0, 1}, restores, []provider{{closes: true}}, 0},
	{cast{"restore-cancel", []actor{once(caller), once(canceller), once(backup)}, 0, 1}, restores, looking, 1},
	{cast{"restore-operator", []actor{once(caller), once(operator), once(backup)}, 0, 1}, restores, looking, 1},
}

// plan yields the searches to make.
func plan(yield func(troubledCast, provider) bool) {
	build, _ := debug.ReadBuildInfo()
	small := testing.Short() || slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	deep := os.Getenv("SEKALI_INTERLEAVE") == "deep"
	for _, usual := range casts {
		for i, p := range providers {
			c := usual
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
			if !yield(troubledCast{cast: c}, p) {
				return
			}
		}
	}
	for _, c := range troubledCasts {
		if deep {
			c.faults++
		} else if small {
			c.providers = c.providers[:c.few]
		}
		for _, p := range c.providers {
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
