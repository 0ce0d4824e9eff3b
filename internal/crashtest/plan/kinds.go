package plan

import "time"

// Kind is the name of a kind, and of its provider.
type Kind string

// The kinds.
const (
	// Plain is a REST provider that charges for every request, and cannot close an attempt.
	Plain Kind = "rest"
	// Presuming is the same with AbsentAfter.
	Presuming Kind = "rest-presuming"
	// AtMostOnce is Plain without a lookup.
	AtMostOnce Kind = "rest-at-most-once"
	// Repeating de-duplicates by reference for longer than any run.
	Repeating Kind = "rest-repeating"
	// RepeatingNoLookup is the same without a lookup.
	RepeatingNoLookup Kind = "rest-repeating-no-lookup"
	// Forgetting has no lookup either, and de-duplicates only for [Window].
	Forgetting Kind = "rest-forgetting"

	Stripe   Kind = "stripe"
	Midtrans Kind = "midtrans"
	// Page is a hosted page of Midtrans Snap. Its customer pays every page that it is shown.
	Page Kind = "midtrans-snap"
	// Capture captures a hold, which the provider has from the start.
	Capture Kind = "midtrans-capture"
)

// RESTKinds returns the kinds that use the rest adapter.
func RESTKinds() []Kind {
	return []Kind{Plain, Presuming, AtMostOnce, Repeating, RepeatingNoLookup, Forgetting}
}

// Kinds returns every kind.
func Kinds() []Kind { return append(RESTKinds(), Stripe, Midtrans, Page, Capture) }

// HasLookup reports whether the provider finds a call by its reference.
func (k Kind) HasLookup() bool { return k != AtMostOnce && k != RepeatingNoLookup && k != Forgetting }

// Closes reports whether the provider can close an attempt whose call it has not seen.
func (k Kind) Closes() bool { return k == Stripe || k == Page }

// Window is how long the provider de-duplicates. It is zero if the kind must not repeat.
func (k Kind) Window() time.Duration {
	switch k {
	case Repeating, RepeatingNoLookup:
		return 24 * time.Hour
	case Forgetting:
		return Window
	default:
		return 0
	}
}

// RefusesStale reports whether the provider refuses a call that comes more than
// [Grace] after its deadline. A process can stall for any time between checking that
// deadline and sending, so only this keeps a short AbsentAfter or window true.
func (k Kind) RefusesStale() bool { return k == Presuming || k == Forgetting }
