package plan

import (
	"encoding/json"
	"time"
)

// Node is the argument of a child process.
type Node struct {
	Role string
	// Database is a PostgreSQL URL or a SQLite path.
	Database string
	// Provider is the providers' URL.
	Provider string
	Seed     uint64
	// ReviewAfter is the engine's, and also the longest wait between lookups.
	ReviewAfter time.Duration
	// Resend repeats a REST call whose answer was unclear, as a retrying proxy
	// would. It is there to show that the judge notices.
	Resend bool
}

// The roles.
const (
	Worker     = "worker"
	Reconciler = "reconciler"
	Provider   = "provider"
)

// The lines that a child prints.
const (
	Ready       = "ready"
	WriteFailed = "a write failed"
)

// Outcome is what a caller was told.
type Outcome string

// The outcomes. The first three are spelled as the statuses that they stand for.
const (
	Committed Outcome = "committed"
	Declined  Outcome = "declined"
	Cancelled Outcome = "cancelled"
	// Ordered is an InTx handler's answer: the order is stored, and its payment submitted.
	Ordered Outcome = "ordered"
	// Unclear is the answer of a Once handler that does not know what its call did.
	Unclear Outcome = "unclear"
	// NothingMoved is a cancel's nil, and TooLate its ErrCommitted.
	NothingMoved Outcome = "nothing moved"
	TooLate      Outcome = "too late"

	// Taken ends a client's tries, but is not stored.
	Taken Outcome = "subject taken"
	// Refused is a final error that no payment here deserves, such as a mismatch.
	Refused Outcome = "refused"

	// NoEffect and Open ask for the same key again.
	NoEffect Outcome = "no effect"
	Open     Outcome = "open"
)

// Ends reports whether a client stops asking.
func (o Outcome) Ends() bool { return o != NoEffect && o != Open }

// Answer is the body of a worker's own responses.
type Answer struct {
	Outcome Outcome
	Result  json.RawMessage `json:",omitempty"`
	// Note is an error's text, or a random value that differs with each run of a handler.
	Note string `json:",omitempty"`
}

// The application's table. It has no unique constraint, so that a repeat shows.
// A hook writes the settled status, and an InTx handler writes [Ordered].
const (
	CreateEffects = "CREATE TABLE effects (name text NOT NULL, what text NOT NULL)"
	InsertEffect  = "INSERT INTO effects VALUES ($1, $2)"
	SelectEffects = "SELECT name, what FROM effects"
)

// Ledger is all that the providers saw.
type Ledger struct {
	Lines []*Line
	// Faults counts those that happened, and has a zero for each that has not.
	Faults map[string]int
}

// Line is what happened under one reference.
type Line struct {
	Amount    int64
	Reference string
	Calls     []*Call
	// Moved is how often money moved, by the fake's own ledger.
	Moved int
	// ClosedAt is when a cancel made it impossible to pay.
	ClosedAt time.Time `json:",omitzero"`
	// Missed counts the lookups that lagged behind it.
	Missed int `json:",omitzero"`
}

// Call is a request to move money that arrived, whatever became of it.
type Call struct {
	At time.Time
	// Deadline is the sender's, on a REST call.
	Deadline time.Time `json:",omitzero"`
	// Limited says that it was answered with a 429, before any work.
	Limited bool `json:",omitzero"`
	// Acted says that the provider considered it.
	Acted bool `json:",omitzero"`
}
