// Package interleave_test checks the promises in every order in which a cast of
// actors can take their steps on one key.
//
// The rules are the real ones, from package operation. The actors, the store and
// the provider are a model: actor_test.go follows package engine step by step,
// and has to change when that protocol does. A step is one exchange with the
// database or the provider. Any actor can pause between any two steps, and in
// every state that is reached, all of them also crash and a reconciler recovers.
//
// The search is exhaustive for each cast in casts_test.go, within that cast's
// bounds on runs, faults and jumps of the clock, and says nothing beyond them.
// It also takes these for granted:
//
//   - AbsentAfter is true, and the store keeps what it has acknowledged.
//   - A compare-and-set loses after any other write, a purge and a new insert too.
//   - The clock moves only to the moments that the record names.
//   - A compare-and-set that is repeated until it wins is one step, since those
//     that lose change nothing. Commit 1 is not repeated, and is two.
//   - An operator can be wrong, but only where the lookup works and shows it.
//   - States with the same 64-bit hash are the same. Among ten million states,
//     the chance that any is missed is under one in 300,000.
//
// One key has no rival for its subject, so exclusive subjects are left to the
// engine's tests.
//
// Run it with -v for the counts, and with SEKALI_INTERLEAVE=deep for wider bounds.
// With -short or -race they are narrower.
package interleave_test
