package operation

// Review is a flag that asks for a person. It is empty on most records.
type Review string

// The review flags.
const (
	// Overdue marks work that is late. Progress clears it.
	Overdue Review = "overdue"
	// Conflict marks evidence that does not fit the record. It blocks new
	// attempts. Except for two causes, only an operator clears it.
	Conflict Review = "conflict"
)

// Cause says why a record is flagged.
type Cause string

// The causes of [Overdue].
const (
	CauseUnresolved Cause = "unresolved"   // It has had no answer for too long.
	CausePending    Cause = "pending"      // The provider has held it for too long.
	CauseNoLookup   Cause = "no-lookup"    // It is unknown, and only a person can find out.
	CauseNoRepeat   Cause = "not-repeated" // It is unknown, and the time for a repeat is running out.
	CauseNoRetry    Cause = "not-retried"  // It was submitted, and had no effect.
	CauseLateLookup Cause = "late-lookup"  // A hint has had no answer.
	CauseLateCheck  Cause = "late-recheck" // A recheck has had no answer.
	CauseLateHook   Cause = "late-hook"    // A hook has not run.
)

// The causes of [Conflict]. The first two clear when the provider shows the call as it was.
const (
	CauseMissing        Cause = "missing"         // The provider had the call, and has had no trace of it for an hour.
	CausePendingAgain   Cause = "pending-again"   // It is committed, and the provider says pending.
	CauseMismatch       Cause = "mismatch"        // The provider has another amount or currency.
	CauseDuplicate      Cause = "duplicate"       // The provider has two payments for it.
	CauseContradicted   Cause = "contradicted"    // The provider denies how it ended.
	CauseEarlierAttempt Cause = "earlier-attempt" // An attempt that was given up reached the provider.
	CauseEarlierUse     Cause = "earlier-use"     // A forgotten call may be this one, or an expired use of the key.
	CauseReversed       Cause = "reversed"        // The money came back, and no hook hears of it.
	CauseSubjectTaken   Cause = "subject-taken"   // It may have taken effect while another held its subject.
	CauseNoRequest      Cause = "no-request"      // Its request is erased, was never seen, or no longer decodes.
)

// Resolution is an operator's word on an operation.
type Resolution struct {
	// Version is the version of the record that the operator saw.
	Version int64
	// Status is committed, declined, cancelled or no-effect.
	Status Status
	// Reason says how the operator knows. It goes into the history.
	Reason string
	// By names the operator. It is optional, and goes into the history.
	By string
	// Result is the JSON that callers get from now on. If the lookup finds the
	// payment, they get the provider's instead. Otherwise committed needs one, unless
	// the record is committed already. A redacted record takes none.
	Result []byte
	// ProviderID is optional.
	ProviderID string
	// WithoutLookup is the operator's second word: resolve it as unpaid even if the
	// lookup gets no answer. If the provider does have the call, a retry pays twice.
	WithoutLookup bool
}

// Retry is an operator's word that an operation may be tried again, or repeated.
type Retry struct {
	// Version, unless it is zero, is the version of the record that the operator saw.
	Version int64
	// Reason says why. It goes into the history.
	Reason string
	// By names the operator. It is optional, and goes into the history.
	By string
}

// Cancel is an operator's word that an operation is to be cancelled.
type Cancel struct {
	// Version, unless it is zero, is the version of the record that the operator
	// saw. At any other, the cancel is refused.
	Version int64
	// Reason is optional, and goes into the history.
	Reason string
	// By names the operator. It is optional, and goes into the history.
	By string
}
