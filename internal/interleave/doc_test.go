// Package interleave_test checks the promises in every order in which a cast of
// actors can take their steps on one key.
//
// The rules are the real ones, from package rules. The actors, the store and the
// provider are a model: send_test.go and check_test.go follow package engine step by
// step, and have to change when its protocol does. A step is one exchange with the
// database or the provider. Any actor can pause between any two steps, and in
// every state that is reached, all of them also crash and a reconciler recovers.
//
// The search is exhaustive for each cast in casts_test.go, within that cast's
// bounds on runs, faults and jumps of the clock, and says nothing beyond them.
// It also takes these for granted:
//
//   - AbsentAfter and ResendWithin are true, and a late request arrives within half
//     of ResendWithin after its deadline.
//   - A lookup shows a call once the provider has refused another as its duplicate,
//     and one that got a 429 from its deadline on.
//   - The store keeps what it has acknowledged, but for one restore. No call is on
//     its way then, and no two references in a row have left no trace unless both
//     were refused with a 429. A cancel that the restore loses counts as never made.
//   - The first release's binary only drops the notes that it does not know.
//   - A compare-and-set loses after any other write, a purge and a new insert too.
//   - The clock moves only to the moments that the record or the kind names.
//   - A compare-and-set that is repeated until it wins is one step, since those
//     that lose change nothing. Commit 1 is not repeated, and is two.
//   - The lookups of one search for forgotten calls are one step.
//   - An operator can be wrong, but only where the lookup fails or shows it.
//   - States with the same 64-bit hash are the same. Among ten million states,
//     the chance that any is missed is under one in 300,000.
//
// One key has no rival for its subject, so exclusive subjects are left to the
// engine's tests.
//
// Run it with -v for the counts, and with SEKALI_INTERLEAVE=deep for wider bounds.
// With -short or -race they are narrower.
package interleave_test
