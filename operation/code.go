package operation

import "errors"

// Code names the sort of answer that an error is.
type Code string

// The codes. Each but the first and the last is that of the error with the same name.
const (
	CodeOK           Code = ""
	CodeRedacted     Code = "redacted"
	CodeUnreadable   Code = "unreadable"
	CodeInProgress   Code = "in-progress"
	CodePending      Code = "pending"
	CodeUnresolved   Code = "unresolved"
	CodeDeclined     Code = "declined"
	CodeCancelled    Code = "cancelled"
	CodeCommitted    Code = "committed"
	CodeMismatch     Code = "mismatch"
	CodeSubjectTaken Code = "subject-taken"
	CodeInvalid      Code = "invalid"
	CodeNotFound     Code = "not-found"
	CodeRefused      Code = "refused"
	CodeUnavailable  Code = "unavailable"
	CodeNoEffect     Code = "no-effect"
	// CodeOther is any other error, such as a database's.
	CodeOther Code = "error"
)

// codes is in order of precedence. An open outcome comes before every final answer.
var codes = []struct {
	err  error
	code Code
}{
	{ErrRedacted, CodeRedacted},
	{ErrUnreadable, CodeUnreadable},
	{ErrInProgress, CodeInProgress},
	{ErrPending, CodePending},
	{ErrUnresolved, CodeUnresolved},
	{ErrDeclined, CodeDeclined},
	{ErrCancelled, CodeCancelled},
	{ErrCommitted, CodeCommitted},
	{ErrMismatch, CodeMismatch},
	{ErrSubjectTaken, CodeSubjectTaken},
	{ErrInvalid, CodeInvalid},
	{ErrNotFound, CodeNotFound},
	{ErrRefused, CodeRefused},
	{ErrUnavailable, CodeUnavailable},
	{ErrNoEffect, CodeNoEffect},
}

// CodeOf returns an error's code, or [CodeOK] for nil. An error can match several of this
// package's, and its code is that of the one to act on.
func CodeOf(err error) Code {
	if err == nil {
		return CodeOK
	}
	for _, c := range codes {
		if errors.Is(err, c.err) {
			return c.code
		}
	}
	return CodeOther
}
