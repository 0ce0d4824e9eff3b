package batch

import (
	"cmp"
	"errors"
	"slices"
	"unique"

	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// lineStatus is what a run knows of a line.
type lineStatus uint8

const (
	notSent lineStatus = iota // A breaker or a limit held it back, or it was not begun.
	settled
	unknown
	inProgress
	pending
	noEffect
	conflict
	mismatch
	subjectTaken
	failed // An error that says nothing of the provider.
	// Only a summary has the rest. To the run, such a line is settled.
	reversed
	declined
	cancelled
	flagged
)

func (s lineStatus) String() string {
	return [...]string{
		"not-sent", "settled", "unknown", "in-progress", "pending", "no-effect", "conflict", "mismatch", "subject-taken", "error",
		"reversed", "declined", "cancelled", "flagged",
	}[s]
}

// unresolved reports whether waiting may settle the line.
func (s lineStatus) unresolved() bool { return s == unknown || s == inProgress || s == pending }

// statuses has the codes that are not a plain error.
var statuses = map[operation.Code]lineStatus{
	operation.CodeInProgress:  inProgress,
	operation.CodePending:     pending,
	operation.CodeUnresolved:  unknown,
	operation.CodeUnavailable: noEffect,
	operation.CodeNoEffect:    noEffect,
}

func statusOf(r *operation.Record, err error) lineStatus {
	code := operation.CodeOf(err)
	switch {
	case code == operation.CodeMismatch:
		return mismatch
	case code == operation.CodeSubjectTaken:
		return subjectTaken
	case r == nil && code == operation.CodeUnavailable:
		return notSent
	case r != nil && r.Status.Settled():
		return settled
	case r != nil && r.Review == operation.Conflict && code != operation.CodeUnreadable:
		return conflict
	}
	return cmp.Or(statuses[code], failed)
}

// entry is a line that is not settled, or that a summary names. It takes 32 bytes, since every line of a file
// may have one.
type entry struct {
	place
	reason unique.Handle[string]
	// retryAt is the earliest time for the line's next step, in seconds from the run's
	// start, or never.
	retryAt  float32
	attempts int16
	status   lineStatus
	// stored says that the line's record has been seen.
	stored bool
}

const (
	stoppedFirst = "the run stopped first"
	never        = -1
)

func newEntry(at place) *entry {
	return &entry{place: at, reason: unique.Make(stoppedFirst)}
}

// reasonOf says why a line is not settled. It leaves out the operation's kind and ID,
// so that lines can share the text. If a failing lookup keeps the line open, it says that too.
func reasonOf(status lineStatus, r *operation.Record, err error) unique.Handle[string] {
	var text string
	switch {
	case r == nil, status == subjectTaken, r.Notes.CancelAsked, r.Status == operation.StatusQueued:
	case status == conflict:
		text = r.Notes.ReviewReason
	case status == pending:
		text = "pending at the provider"
	case status == unknown, status == noEffect:
		text = r.Notes.Reason
	}
	if text == "" {
		text = operation.Printable(cmp.Or(errors.Unwrap(err), err).Error())
	}
	notRepeated, barred := errors.AsType[rules.NotRepeatedError](err)
	switch why, failed := lookupFailure(r); {
	case status == conflict, barred && r.Notes.Reason == "": // The text is then the error's.
	case barred:
		text += "; " + notRepeated.Error()
	case status == unknown && r != nil && r.Notes.Cause == operation.CauseNoLookup:
		text += "; it cannot be looked up, so it needs ops resolve"
	case failed && !needsPerson(r):
		text += "; the last lookup failed: " + cmp.Or(why, "no reason given")
	case status == unknown && r != nil && awaitsRetry(r):
		text += "; only ops retry repeats it"
	}
	return unique.Make(text)
}

// awaitsRetry reports whether an unknown call is repeated only on an operator's word, and has none.
func awaitsRetry(r *operation.Record) bool {
	return r.Notes.Repeat.OperatorOnly && !r.Notes.Repeat.Asked
}

// needsPerson reports whether an unknown call is flagged as one that a run cannot settle.
func needsPerson(r *operation.Record) bool {
	return r.Notes.Cause == operation.CauseNoLookup || r.Notes.Cause == operation.CauseNoRepeat && awaitsRetry(r)
}

// lookupFailure reports whether the last lookup of an unresolved operation learned
// nothing, and why. Only the history says so: a record's own reason is the call's.
func lookupFailure(r *operation.Record) (why string, failed bool) {
	if r == nil || !r.Status.Unresolved() {
		return "", false
	}
	for _, entry := range slices.Backward(r.Notes.History) {
		switch {
		case entry.Event == operation.EventSearched, entry.Event == operation.EventSearchFailed:
			return entry.Reason, entry.Event == operation.EventSearchFailed
		case entry.Source == operation.FromLookup:
			return entry.Reason, entry.Attempt == r.Attempt && entry.Verdict == operation.Unknown
		}
	}
	return "", false
}
