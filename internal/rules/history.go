package rules

import (
	"slices"

	op "github.com/sekali-go/sekali/operation"
)

// A full history keeps its start, which tells how the trouble began, and drops
// from the middle.
const (
	maxHistory  = 32
	keptHistory = 8
)

func (s state) log(event op.Event, reason string) { s.logEntry(op.Entry{Event: event, Reason: reason}) }

func (s state) logEntry(entry op.Entry) {
	if s.Version == 0 {
		return // The record has no place on the database's clock yet.
	}
	entry.At, entry.Attempt, entry.Reason = s.now, s.Attempt, op.Printable(entry.Reason)
	history := slices.Clone(s.Notes.History)
	if n := len(history); n > 0 {
		last, repeats := history[n-1], history[n-1].Repeats
		if last.At, last.Repeats = entry.At, 0; last == entry {
			entry.Repeats, history = repeats+1, history[:n-1]
		}
	}
	if len(history) >= maxHistory {
		history = slices.Delete(history, keptHistory, keptHistory+1)
	}
	history = append(history, entry)
	s.Notes.History = history
}
