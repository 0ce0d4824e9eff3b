package operation

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Entry is one line of a record's history.
type Entry struct {
	At      time.Time `json:"at"`
	Attempt int       `json:"attempt,omitzero"`
	Event   Event     `json:"event"`
	// Source and Verdict belong to [EventVerdict]. Earlier says that the verdict was
	// about an earlier attempt.
	Source  Source  `json:"source,omitzero"`
	Verdict Verdict `json:"verdict,omitzero"`
	Earlier bool    `json:"earlier,omitzero"`
	// Status belongs to [EventResolved], and Review to [EventFlagged].
	Status Status `json:"status,omitzero"`
	Review Review `json:"review,omitzero"`
	Reason string `json:"reason,omitzero"`
	// By names the operator, if one acted and gave a name.
	By string `json:"by,omitzero"`
	// Repeats counts the times that the same thing happened again, the last at At.
	Repeats int `json:"repeats,omitzero"`
}

// Event is the code of what happened. The values are stored, and never change.
type Event string

// The events.
const (
	EventSubmitted            Event = "submitted"
	EventAttemptStarted       Event = "attempt started"
	EventRepeated             Event = "call repeated"
	EventVerdict              Event = "verdict"
	EventDeadlinePassed       Event = "deadline passed"
	EventPreparationAbandoned Event = "preparation abandoned"
	EventAttemptAbandoned     Event = "attempt abandoned"
	EventClosing              Event = "closing"
	EventPresumed             Event = "presumed no effect"
	EventSearched             Event = "looked first"
	EventSearchFailed         Event = "could not look first"
	EventAdopted              Event = "forgotten call found"
	EventReversed             Event = "reversed"
	EventCancelAsked          Event = "cancel asked"
	EventCancelledByAge       Event = "cancelled by age"
	EventAttemptsUsedUp       Event = "every attempt had no effect"
	EventFlagged              Event = "flagged"
	EventConflictCleared      Event = "conflict cleared"
	EventResolved             Event = "resolved"
	EventRetryAsked           Event = "retry asked"
	EventRedacted             Event = "redacted"
	EventHookRan              Event = "hook ran"
	EventHookFailed           Event = "hook failed"
)

const maxReasonBytes = 500

// Printable makes a reason safe to store, log and show: valid UTF-8 on one line,
// cut to 500 bytes.
func Printable(reason string) string {
	if len(reason) > maxReasonBytes {
		cut := maxReasonBytes - len("…")
		for cut > 0 && !utf8.RuneStart(reason[cut]) {
			cut--
		}
		reason = reason[:cut] + "…"
	}
	return strings.Map(func(c rune) rune {
		if unicode.IsControl(c) || c == utf8.RuneError {
			return ' '
		}
		return c
	}, reason)
}
