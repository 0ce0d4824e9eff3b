package operation

import (
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Entry is one line of a record's history.
type Entry struct {
	At      time.Time `json:"at"`
	Attempt int       `json:"attempt,omitzero"`
	// Event says what happened, such as "lookup: absent".
	Event  string `json:"event"`
	Reason string `json:"reason,omitzero"`
	// Repeats counts the times that the same thing happened again, the last at At.
	Repeats int `json:"repeats,omitzero"`
}

// A full history keeps its start, which tells how the trouble began, and drops
// from the middle.
const (
	maxHistory     = 32
	keptHistory    = 8
	maxReasonBytes = 500
)

func (r *Record) log(now time.Time, event, reason string) {
	if r.Version == 0 {
		return // The record has no place on the database's clock yet.
	}
	entry := Entry{At: now, Attempt: r.Attempt, Event: event, Reason: Printable(reason)}
	history := slices.Clone(r.Notes.History)
	if n := len(history); n > 0 {
		if last := history[n-1]; last.Attempt == entry.Attempt && last.Event == event && last.Reason == entry.Reason {
			entry.Repeats = last.Repeats + 1
			history = history[:n-1]
		}
	}
	if len(history) >= maxHistory {
		history = slices.Delete(history, keptHistory, keptHistory+1)
	}
	history = append(history, entry)
	r.Notes.History = history
}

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
