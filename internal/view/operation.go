// Package view holds the JSON form of an operation and its story, which the
// command line, the gateway and the dashboard share.
package view

import (
	"encoding/json"
	"time"

	"github.com/sekali-go/sekali/operation"
)

// Operation is what clients see of a record. Every member but the last three is
// always there, and is null if the record has none.
type Operation struct {
	ID         operation.ID    `json:"id"`
	Reference  string          `json:"reference"`
	Scope      string          `json:"scope"`
	Key        string          `json:"key"`
	Subject    *string         `json:"subject"`
	Kind       string          `json:"kind"`
	State      operation.State `json:"state"`
	Detail     *string         `json:"detail"`
	Attempt    int             `json:"attempt"`
	ProviderID *string         `json:"provider_id"`
	// Review is "overdue" or "conflict".
	Review    *operation.Review `json:"review"`
	Result    json.RawMessage   `json:"result"`
	CreatedAt time.Time         `json:"created_at"`
	SettledAt *time.Time        `json:"settled_at"`
	// ReversedAt is set once a committed operation's money has come back.
	ReversedAt     *time.Time `json:"reversed_at"`
	ReversalReason *string    `json:"reversal_reason"`
	// Repeats counts the times that the latest attempt's call was sent again.
	Repeats int `json:"repeats"`
	// Reason says why an attempt had no effect, or why one was declined with no result.
	Reason string `json:"reason,omitempty"`
	// Redacted and Unreadable say why there is no result.
	Redacted   bool `json:"redacted,omitempty"`
	Unreadable bool `json:"unreadable,omitempty"`
}

// Of returns the view of a record. Its times are in UTC, so that every process
// writes the same bytes.
func Of(r *operation.Record) Operation {
	view := Operation{
		ID: r.ID, Reference: r.Reference(), Scope: r.Key.Scope, Key: r.Key.Name, Subject: Text(r.Subject),
		Kind: r.Kind, State: r.Status.State(), Detail: Text(r.Status.Detail()), Attempt: r.Attempt,
		ProviderID: Text(r.ProviderID), Review: Text(r.Review),
		CreatedAt: r.CreatedAt.UTC(), SettledAt: Time(r.SettledAt),
		ReversedAt: Time(r.ReversedAt), ReversalReason: Text(r.Notes.ReversalReason),
		Result: r.VisibleResult(), Repeats: r.Notes.Repeat.Count,
		Redacted: r.Notes.Redacted, Unreadable: r.Unreadable() != nil,
	}
	if len(view.Result) == 0 {
		view.Result = nil
		// An operator's decline has no reason of the provider's.
		if r.Status == operation.StatusNoEffect || len(r.Result) == 0 && r.Status == operation.StatusDeclined && !r.Notes.ByOperator {
			view.Reason = r.Notes.Reason
		}
	}
	return view
}

// Text returns text, or nil if it is empty.
func Text[T ~string](text T) *T {
	if text == "" {
		return nil
	}
	return &text
}

// Time returns t in UTC, or nil if it is zero.
func Time(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC())
}
