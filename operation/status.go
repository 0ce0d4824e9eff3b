package operation

// State is one of the four states of an operation.
type State string

// The states. The first two are unresolved.
const (
	// StateClaimed means that the key is taken and the call has provably not
	// been sent.
	StateClaimed State = "claimed"
	// StateCallingExternal means that the call may have been sent.
	StateCallingExternal State = "calling-external"
	// StateCommitted means that the call took effect.
	StateCommitted State = "committed"
	// StateFailed means that it did not.
	StateFailed State = "failed"
)

// Status is a state together with its detail, so that no record can pair them
// wrongly.
type Status string

// The statuses, in the order of their states.
const (
	StatusQueued    Status = "queued"
	StatusPreparing Status = "preparing"
	StatusInFlight  Status = "in-flight"
	StatusUnknown   Status = "unknown"
	StatusPending   Status = "pending"
	StatusCommitted Status = "committed"
	StatusDeclined  Status = "declined"
	StatusCancelled Status = "cancelled"
	StatusNoEffect  Status = "no-effect"
)

// Statuses returns every status.
func Statuses() []Status {
	return []Status{
		StatusQueued, StatusPreparing, StatusInFlight, StatusUnknown, StatusPending,
		StatusCommitted, StatusDeclined, StatusCancelled, StatusNoEffect,
	}
}

// State returns the state that the status belongs to.
func (s Status) State() State {
	switch s {
	case StatusQueued, StatusPreparing:
		return StateClaimed
	case StatusInFlight, StatusUnknown, StatusPending:
		return StateCallingExternal
	case StatusCommitted:
		return StateCommitted
	case StatusDeclined, StatusCancelled, StatusNoEffect:
		return StateFailed
	}
	return ""
}

// Detail returns the detail within the state. Committed has none.
func (s Status) Detail() string {
	if s == StatusCommitted {
		return ""
	}
	return string(s)
}

// Settled reports whether the answer is final. No-effect is neither settled nor
// unresolved: the same key may try again.
func (s Status) Settled() bool {
	return s == StatusCommitted || s == StatusDeclined || s == StatusCancelled
}

// Unresolved reports whether the call may yet turn out to take effect.
func (s Status) Unresolved() bool {
	return s.State() == StateClaimed || s.State() == StateCallingExternal
}

// Standing returns what a stored status says of the call. One that is in flight
// past its deadline is unknown, also before a check has written that down.
func (s Status) Standing(pastDeadline bool) Status {
	if s == StatusInFlight && pastDeadline {
		return StatusUnknown
	}
	return s
}
