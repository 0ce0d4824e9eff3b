package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/sekali-go/sekali/operation"
)

// MaxKeyScopes limits [Filter.KeyScopes].
const MaxKeyScopes = 1000

// Filter selects the records that fit all the fields that are set.
//
// An index serves a filter that has a Reference, Text, Subject, ProviderID, Key
// with Scope, review flag, OwesHook, Due, an age, a period, or Statuses without
// committed. Any other may read every record.
type Filter struct {
	Kind       string
	Scope      string
	Subject    string
	ProviderID string
	// Reference is an operation's ID, or the reference of any of its attempts in any form.
	Reference string
	// Key is a key's name, as a client gave it to a kind or to the middleware.
	Key string
	// Derived widens Key to the keys derived from it. No index holds those.
	Derived bool

	// Text is for a search box. It selects records that have it as their Subject,
	// ProviderID or Reference, or as their Key in Scope or in one of KeyScopes.
	Text      string
	KeyScopes []string

	// Statuses selects records that are stored with any of these.
	Statuses []operation.Status
	// Review selects records with this flag.
	Review operation.Review
	// Flagged selects records with any review flag, and Unflagged those without.
	Flagged, Unflagged bool
	// HoldsSubject selects records that hold their subject.
	HoldsSubject bool
	// Reversed selects records whose money came back after a success. No index holds those.
	Reversed bool
	// OwesHook selects records with a hook that has yet to run.
	OwesHook bool
	// Due selects records for which this work is due.
	Due Work
	// MinAge and MaxAge select records that were created at least, and at most,
	// this long ago.
	MinAge, MaxAge time.Duration
	// Since and Until select records that were created from the one on, and before the other.
	Since, Until time.Time

	// Cursor is the Next of the page before. Stores get it as After.
	Cursor string
	// After selects records with a greater ID.
	After operation.ID
	// Limit is the most records to return. Zero means all, except to [Engine.Find].
	Limit int
}

// Validate reports, as [operation.ErrInvalid], why the filter makes no sense.
func (f Filter) Validate() error {
	var problem string
	switch {
	case f.Limit < 0:
		problem = "the limit is negative"
	case f.MinAge < 0 || f.MaxAge < 0:
		problem = "an age is negative"
	case f.MaxAge > 0 && f.MinAge > f.MaxAge:
		problem = "the minimum age is over the maximum"
	case !f.Until.IsZero() && !f.Since.Before(f.Until):
		problem = "the period ends before it starts"
	case f.Derived && f.Key == "":
		problem = "derived keys need the key that they come from"
	case f.Reference != "" && !isID(f.Reference) && !isReference(f.Reference):
		problem = "the reference is not an operation's ID or reference"
	case len(f.KeyScopes) > MaxKeyScopes:
		problem = fmt.Sprintf("a key is tried in at most %d scopes", MaxKeyScopes)
	case !slices.Contains([]operation.Review{"", operation.Overdue, operation.Conflict}, f.Review):
		problem = "a review flag is overdue or conflict"
	case slices.ContainsFunc(f.Statuses, func(s operation.Status) bool { return s.State() == "" }):
		problem = fmt.Sprint("the statuses are ", operation.Statuses())
	case f.Cursor != "" && !isID(f.Cursor):
		problem = "the cursor is not one that a page gave"
	default:
		return nil
	}
	return fmt.Errorf("%w: %s", operation.ErrInvalid, problem)
}

// forStore returns a valid filter with its Cursor as After.
func (f Filter) forStore() (_ Filter, err error) {
	if err = f.Validate(); err == nil && f.Cursor != "" {
		f.After, err = operation.ParseID(f.Cursor)
		f.Cursor = ""
	}
	return f, err
}

func isID(text string) bool {
	_, err := operation.ParseID(text)
	return err == nil
}

func isReference(text string) bool {
	_, err := operation.ParseReference(text)
	return err == nil
}
