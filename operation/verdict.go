package operation

// Verdict is what an adapter learned from its provider. The zero value is
// [Unknown], so an adapter that says nothing settles nothing.
type Verdict uint8

// The verdicts. One that comes from a step that cannot give it, such as
// NoEffect from a lookup, counts as Unknown.
const (
	// Unknown means that the call may or may not have taken effect.
	Unknown Verdict = iota
	// Succeeded means that the call took effect.
	Succeeded
	// Declined means that the provider considered the call and refused it for
	// good. A call or a lookup can say so.
	Declined
	// Pending means that the provider holds the call and has not finished. A
	// call or a lookup can say so.
	Pending
	// NoEffect means that the call provably never left, or was refused before
	// any work. Only a call can say so.
	NoEffect
	// Closed means that nothing sent under the reference took effect or still
	// can. Only a cancel can say so.
	Closed
	// Absent means that the provider has no trace of the reference now, which
	// proves nothing by itself. Only a lookup can say so.
	Absent
	// Rejected means that the request provably did nothing and will never pass, as
	// with an unknown card or a bad parameter. It counts as a decline. A bad
	// credential is not this. Only a call can say so.
	Rejected
	// Reversed means that the call took effect, and that the money has come back
	// since, as with a returned payout or a lost dispute.
	Reversed
)

var verdictNames = [...]string{"unknown", "succeeded", "declined", "pending", "no-effect", "closed", "absent", "rejected", "reversed"}

func (v Verdict) String() string {
	if int(v) >= len(verdictNames) {
		v = Unknown
	}
	return verdictNames[v]
}

// Source is the step that gave a verdict.
type Source string

// The sources. A failed preparation, and an owner that gives up before it
// sends, report as FromCall.
const (
	FromCall   Source = "call"
	FromLookup Source = "lookup"
	FromCancel Source = "cancel"
)
