package engine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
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
	// Kind includes the aliases of a kind that is registered. Stores get those as Aliases.
	Kind       string
	Aliases    []string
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
	// Match widens Text, which may then read every record.
	Match TextMatch

	// Statuses selects records that are stored with any of these.
	Statuses []operation.Status
	// Standing makes Statuses select by [operation.Status.Standing], as [Stats] counts.
	Standing bool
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

	// Newest orders records by their creation and then by their IDs, the greatest first.
	Newest bool
	// Cursor is the Next of the page before. Stores get it as After and AfterCreated.
	Cursor string
	// After selects the records that follow this one. With Newest, AfterCreated is
	// when it was created.
	After        operation.ID
	AfterCreated time.Time
	// Limit is the most records to return. Zero means all, except to [Engine.Find].
	Limit int
}

// TextMatch says how widely [Filter.Text] is sought. Each includes those before it.
type TextMatch uint8

// The ways to match a text.
const (
	// MatchIndexed finds what an index leads to.
	MatchIndexed TextMatch = iota
	// MatchWhole also finds it as a key in any scope.
	MatchWhole
	// MatchPart also finds it inside a subject, a provider id or a key, with the letters
	// A to Z in either case.
	MatchPart
)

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
	case f.Cursor != "" && !readCursor(&f):
		problem = "the cursor is not one that a page gave in this order"
	default:
		return nil
	}
	return fmt.Errorf("%w: %s", operation.ErrInvalid, problem)
}

// cursorAt returns the Cursor of the page that follows r.
func (f Filter) cursorAt(r *operation.Record) string {
	if f.Newest {
		return fmt.Sprint(r.ID, "_", r.CreatedAt.UnixMicro())
	}
	return r.ID.String()
}

// readCursor turns a filter's Cursor into After and AfterCreated, if it is valid.
func readCursor(f *Filter) bool {
	id, created, timed := strings.Cut(f.Cursor, "_")
	micros, timeErr := strconv.ParseUint(created, 10, 56) // Both databases hold such a time.
	after, err := operation.ParseID(id)
	if err != nil || timed != f.Newest || timed && timeErr != nil {
		return false
	}
	f.Cursor, f.After, f.AfterCreated = "", after, time.UnixMicro(int64(micros))
	return true
}

// forStore returns a valid filter as stores get it.
func (e *Engine) forStore(f Filter) (Filter, error) {
	if err := f.Validate(); err != nil {
		return f, err
	}
	if f.Cursor != "" {
		readCursor(&f)
	}
	if k, err := e.kindOf(f.Kind); err == nil && f.Kind == k.name {
		f.Aliases = k.names[1:]
	}
	return f, nil
}

func isID(text string) bool {
	_, err := operation.ParseID(text)
	return err == nil
}

func isReference(text string) bool {
	_, err := operation.ParseReference(text)
	return err == nil
}
