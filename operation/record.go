// Package operation holds the record of a call that must happen once, and every
// rule about it.
//
// The rules are pure: [Apply] maps a record, a time and some events to the next
// record. It does no I/O and reads no clock. Package engine does the writing.
// Most programs need only [Key], [Forever] and the errors from here.
package operation

import (
	"math"
	"time"
)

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

// Review is a flag that asks for a person. It is empty on most records.
type Review string

// The review flags.
const (
	// Overdue marks work that is late. Progress clears it.
	Overdue Review = "overdue"
	// Conflict marks evidence that does not fit the record. It blocks new
	// attempts, and only an operator clears it.
	Conflict Review = "conflict"
)

// Forever is the retention of an operation that never expires.
const Forever time.Duration = math.MaxInt64

// Token is the random value that names one attempt and its owner.
type Token int64

// Record is all that is stored of an operation. Its times are on the database's
// clock, and a zero time means "none".
type Record struct {
	ID          ID
	Key         Key
	Kind        string
	Subject     string
	Fingerprint Fingerprint
	Retention   time.Duration
	CreatedAt   time.Time

	// Version rises with each change, and starts again if the key expires.
	Version int64
	Status  Status
	// Attempt counts the attempts that were started.
	Attempt int
	// Owner is the latest attempt's token.
	Owner Token
	// Deadline is the time after which the owner sends nothing.
	Deadline time.Time
	// ReferenceForm is the form of reference that the first attempt was sent with.
	ReferenceForm ReferenceForm

	// Request and Result are JSON. A redacted or an unreadable record has neither.
	Request []byte
	Result  []byte
	// Sealed is the engine's, and nil unless a payload is stored encrypted. No store sees it.
	Sealed     *Sealed `json:"-"`
	ProviderID string
	SettledAt  time.Time
	// ReversedAt is when sekali learned that a committed call's money had come back.
	ReversedAt time.Time
	ExpiresAt  time.Time

	// CheckAt, DispatchAt and HookAt say when each sort of work is due.
	CheckAt    time.Time
	DispatchAt time.Time
	HookAt     time.Time

	Review       Review
	HoldsSubject bool
	Notes        Notes
}

// Notes is the part of a record that no store searches by. It is stored as
// JSON, and is empty for a plain call that succeeds.
type Notes struct {
	// Reason explains the latest verdict, unless that is a success.
	Reason string `json:"reason,omitzero"`
	// ReviewReason explains the review flag.
	ReviewReason string `json:"review_reason,omitzero"`
	// ReversalReason says why the money came back.
	ReversalReason string `json:"reversal_reason,omitzero"`
	// CallStatus is the HTTP status with which the attempt's call settled nothing.
	CallStatus int `json:"call_status,omitzero"`
	// Handle is what the provider's Prepare returned.
	Handle string `json:"handle,omitzero"`
	// Trace names the span of the request that began the operation, if it was traced.
	Trace string `json:"trace,omitzero"`

	// Exclusive marks an operation that competes for its subject.
	Exclusive bool `json:"exclusive,omitzero"`
	// SharesSubject says that it committed while another operation held its
	// subject, and that this has been flagged.
	SharesSubject bool `json:"shares_subject,omitzero"`
	// Submitted marks an operation that a dispatcher runs.
	Submitted bool `json:"submitted,omitzero"`
	// Tombstone marks a key that was cancelled before any request came.
	Tombstone bool `json:"tombstone,omitzero"`
	// CancelAsked bars any further send.
	CancelAsked bool `json:"cancel_asked,omitzero"`
	// Redacted says that the payloads and the history have been erased.
	Redacted bool `json:"redacted,omitzero"`

	// Retired counts the references given up after a proved no-effect.
	Retired int `json:"retired,omitzero"`
	// Proved says that the reference is dead, so the next attempt takes a new one.
	Proved bool `json:"proved,omitzero"`
	// Presumed says that a call under this reference was never found, and could
	// still land.
	Presumed bool `json:"presumed,omitzero"`
	// Closing is the stored intent to close the attempt at the provider.
	Closing bool `json:"closing,omitzero"`
	// HeldDecline says that Result is a decline that does not stand yet, and
	// which step has to confirm it: a lookup, or a cancel.
	HeldDecline Source `json:"held_decline,omitzero"`
	// Failures counts the attempts that a submitted operation has used up.
	Failures int `json:"failures,omitzero"`

	// Since is when the record last entered or left no-effect.
	Since time.Time `json:"since,omitzero"`
	// VisibleAt is set once the provider has shown that it holds the attempt,
	// and says from when a lookup has to find it.
	VisibleAt time.Time `json:"visible_at,omitzero"`
	// Checks counts the lookups since the last progress.
	Checks int `json:"checks,omitzero"`
	// CheckedAt is when the latest lookup started.
	CheckedAt time.Time `json:"checked_at,omitzero"`
	// BackoffUntil is when a lookup that settled nothing may be repeated.
	BackoffUntil time.Time `json:"backoff_until,omitzero"`
	// HintedAt is when a hint came that no lookup has answered yet.
	HintedAt time.Time `json:"hinted_at,omitzero"`
	// Rechecks are the lookups still owed for calls that were given up, earliest first.
	Rechecks []Recheck `json:"rechecks,omitempty"`

	// Hooks are the hooks that the operation wants, and HooksOwed those that
	// have yet to run.
	Hooks     Hooks `json:"hooks,omitzero"`
	HooksOwed Hooks `json:"hooks_owed,omitzero"`
	// HookFailures counts the failed runs since a hook became owed.
	HookFailures int `json:"hook_failures,omitzero"`

	// History tells what happened off the happy path, oldest first.
	History []Entry `json:"history,omitempty"`
}

// Recheck is a later lookup of a call that was thought to have had no effect.
type Recheck struct {
	At time.Time `json:"at"`
	// Retired and Handle name the call, which later attempts may have left behind.
	Retired int    `json:"retired,omitzero"`
	Handle  string `json:"handle,omitzero"`
}

// Expired reports whether the record counts as absent, purged or not.
func (r *Record) Expired(now time.Time) bool {
	return !r.ExpiresAt.IsZero() && !now.Before(r.ExpiresAt)
}

// InProgress reports whether an owner may still be preparing or calling.
func (r *Record) InProgress(now time.Time) bool {
	return r.owned() && now.Before(r.Deadline)
}

func (r *Record) owned() bool {
	return r.Status == StatusPreparing || r.Status == StatusInFlight
}
