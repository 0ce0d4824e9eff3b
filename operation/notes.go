package operation

import "time"

// Notes is the part of a record that no store searches by. It is stored as
// JSON, and is empty for a plain call that succeeds.
//
// An older program drops the members that it does not know, so none permits a send
// by being absent.
type Notes struct {
	// Reason explains the latest verdict, unless that is a success.
	Reason string `json:"reason,omitzero"`
	// Cause says why the record is flagged, and ReviewReason says it in words.
	Cause        Cause  `json:"cause,omitzero"`
	ReviewReason string `json:"review_reason,omitzero"`
	// ReversalReason says why the money came back.
	ReversalReason string `json:"reversal_reason,omitzero"`
	// Mismatched is the provider's latest answer that differed from the request, as
	// JSON. It is a payload: it is encrypted and redacted with the others.
	Mismatched []byte `json:"mismatched,omitempty"`
	// CallStatus is the HTTP status with which the latest send failed.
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
	// ByOperator says that the status is an operator's word.
	ByOperator bool `json:"by_operator,omitzero"`

	// Retired counts the references given up after a proved no-effect.
	Retired int `json:"retired,omitzero"`
	// Refusals counts the refused calls after which the reference was kept.
	Refusals int `json:"refusals,omitzero"`
	// GenerationsBack is set when the record took over a forgotten call that was
	// made in an earlier generation. See [Record.Generation].
	GenerationsBack int64 `json:"generations_back,omitzero"`
	// Proved says that the reference is dead, so the next attempt takes a new one.
	Proved bool `json:"proved,omitzero"`
	// Presumed says that a call under this reference was never found, and could
	// still land. TurnedAway adds that every such call was answered 401 or 429.
	Presumed   bool `json:"presumed,omitzero"`
	TurnedAway bool `json:"turned_away,omitzero"`
	// Closing is the stored intent to close the attempt at the provider.
	Closing bool `json:"closing,omitzero"`
	// RequeueIfClosed lets a dispatcher try again once the attempt is proved closed.
	RequeueIfClosed bool `json:"requeue_if_closed,omitzero"`
	// HeldDecline says that Result is a decline that does not stand yet, and
	// which step has to confirm it: a lookup, or a cancel.
	HeldDecline Source `json:"held_decline,omitzero"`
	// HeldNoEffect says that the call's no-effect waits for a lookup to confirm it.
	// KeepsReference adds that its retry has to use the same reference.
	HeldNoEffect   bool `json:"held_no_effect,omitzero"`
	KeepsReference bool `json:"keeps_reference,omitzero"`
	// Hold marks a pending call that is not cancelled by age.
	Hold bool `json:"hold,omitzero"`
	// Failures counts the attempts that a submitted operation has used up.
	Failures int `json:"failures,omitzero"`
	// Repeat is set only if the kind's provider de-duplicates.
	Repeat Repeat `json:"repeat,omitzero"`

	// Since is when the record last entered or left no-effect.
	Since time.Time `json:"since,omitzero"`
	// VisibleAt is set once the provider has shown that it holds the attempt,
	// and says from when a lookup has to find it.
	VisibleAt time.Time `json:"visible_at,omitzero"`
	// MissedAt is since when lookups have missed a call that the provider had shown.
	MissedAt time.Time `json:"missed_at,omitzero"`
	// Checks counts the lookups since the last progress.
	Checks int `json:"checks,omitzero"`
	// CheckedAt is when the latest lookup started.
	CheckedAt time.Time `json:"checked_at,omitzero"`
	// BackoffUntil is when a lookup that settled nothing may be made again.
	BackoffUntil time.Time `json:"backoff_until,omitzero"`
	// HintedAt is when a hint came that no lookup has answered yet. FollowUps counts
	// the lookups that are still to follow that one if it shows no change.
	HintedAt  time.Time `json:"hinted_at,omitzero"`
	FollowUps int       `json:"follow_ups,omitzero"`
	// Rechecks are the lookups still owed after an attempt has ended, earliest first.
	Rechecks []Recheck `json:"rechecks,omitempty"`
	// SearchedSince says that the provider was searched for forgotten calls after
	// that time, when the database may have lost records.
	SearchedSince time.Time `json:"searched_since,omitzero"`

	// Evidence is a hash of the finding that raised the conflict. Overruled holds
	// those that an operator has answered, which raise no flag again.
	Evidence  uint32   `json:"evidence,omitzero"`
	Overruled []uint32 `json:"overruled,omitempty"`

	// Hooks are the hooks that the operation wants, and HooksOwed those that
	// have yet to run.
	Hooks     Hooks `json:"hooks,omitzero"`
	HooksOwed Hooks `json:"hooks_owed,omitzero"`
	// PendingHookSince is since when OnPending has been owed.
	PendingHookSince time.Time `json:"pending_hook_since,omitzero"`
	// HookFailures counts the failed runs since a hook became owed.
	HookFailures int `json:"hook_failures,omitzero"`
	// Corrected is kept from an operator's correction until OnSettled has heard of it.
	Corrected *Settlement `json:"corrected,omitzero"`
	// Told holds a notifier's marks for the listeners that have heard, while others have not.
	Told []uint64 `json:"told,omitempty"`

	// History tells what happened off the happy path, oldest first.
	History []Entry `json:"history,omitempty"`
	// Newer is a JSON object of the members that a newer program stored.
	Newer []byte `json:"-"`
}

// Repeat is what decides whether an unknown call may be sent again.
type Repeat struct {
	// Destination is a hash of where the first send went. Without it there is no repeat.
	Destination uint32 `json:"destination,omitzero"`
	// FirstSend is in microseconds after the record's creation.
	FirstSend int64 `json:"first_send,omitzero"`
	// Count is how many repeats of the attempt have been written.
	Count int `json:"count,omitzero"`
	// NotBefore is when a caller may repeat it next.
	NotBefore time.Time `json:"not_before,omitzero"`
	// OperatorOnly is set after a 500, which the provider may not have stored.
	OperatorOnly bool `json:"operator_only,omitzero"`
	// Asked is an operator's permit for one repeat, which a dispatcher sends.
	Asked bool `json:"asked,omitzero"`
}

// Recheck is a later lookup of a call that was thought to have had no effect, or
// of a success that could be reversed.
type Recheck struct {
	At time.Time `json:"at"`
	// Retired and Handle name the call, which later attempts may have left behind.
	Retired int    `json:"retired,omitzero"`
	Handle  string `json:"handle,omitzero"`
}

// Settlement is a final answer, as the hooks were told it.
type Settlement struct {
	Status     Status `json:"status"`
	ProviderID string `json:"provider_id,omitzero"`
	// Reversed says that OnReversed ran for it too.
	Reversed bool `json:"reversed,omitzero"`
}

// Hooks is a set of hooks.
type Hooks uint8

// The hooks.
const (
	// HookSettled is owed after each settlement, an operator's correction too.
	HookSettled Hooks = 1 << iota
	// HookReview is owed when a review flag is raised.
	HookReview
	// HookNotify is owed when HookSettled is, but is cleared apart from it.
	HookNotify
	// HookReversed is owed when a committed operation is reversed.
	HookReversed
	// HookNotifyReversed is the notification of a reversal.
	HookNotifyReversed
	// HookPending is owed while a call is pending, for each change of its details.
	HookPending
)
