package plan

import (
	"encoding/json"
	"net/http"
	"time"
)

// Node is the argument of a child process.
type Node struct {
	Role string
	// Database is a PostgreSQL URL or a SQLite path.
	Database string
	// Provider is the providers' URL.
	Provider string
	Load     Load
	// Dispatch says that it sends the submitted operations.
	Dispatch bool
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
	// Dispatcher is there only where the workers do not dispatch.
	Dispatcher = "dispatcher"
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
	// CancelStored is the answer to a cancel that is stored but cannot be decided yet.
	CancelStored Outcome = "cancel stored"
)

// Ends reports whether a client stops asking.
func (o Outcome) Ends() bool { return o != NoEffect && o != Open && o != CancelStored }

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

// Visit is a customer's visit to a hosted page.
type Visit struct {
	Amount    int64
	Reference string `json:"order_id"`
	Token     string
}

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
	// Page is the token of its newest hosted page, which has ended any earlier one.
	Page string `json:",omitempty"`
	// ClosedAt is when a cancel made it impossible to pay.
	ClosedAt time.Time `json:",omitzero"`
}

// Sender is what a REST call says of itself. The provider's fake never sees it.
type Sender struct {
	// SentAt is when the sender began the call. Deadline errs on the early side.
	SentAt, Deadline time.Time `json:",omitzero"`
	// Background says that no caller's request made the call.
	Background bool `json:",omitzero"`
	// Request is what the fake gets.
	Request json.RawMessage `json:",omitempty"`
}

// Call is a request to move money that arrived, whatever became of it, or a
// customer's choice on a hosted page.
type Call struct {
	Sender
	// At is when it arrived, and Ended when its answer left or its connection was closed.
	At, Ended time.Time
	// ActedAt is when the provider considered it, if it did.
	ActedAt time.Time `json:",omitzero"`
	// Status is set if a fault answered it with a 401, a 429 or a 500.
	Status int `json:",omitzero"`
}

// Acted reports whether the provider considered the call.
func (c *Call) Acted() bool { return !c.ActedAt.IsZero() }

// Refused reports whether the call was turned away before any work.
func (c *Call) Refused() bool {
	return c.Status == http.StatusUnauthorized || c.Status == http.StatusTooManyRequests
}
