package rules

import (
	"slices"

	op "github.com/sekali-go/sekali/operation"
)

// A full history keeps its start, which tells how the trouble began, and drops
// from the middle. An operator's word goes only when nothing else is left there.
const (
	maxHistory  = 32
	keptHistory = 8
)

func (s state) log(event op.Event, reason string) { s.logEntry(op.Entry{Event: event, Reason: reason}) }

func (s state) logEntry(entry op.Entry) {
	if s.Version == 0 {
		return // The record has no place on the database's clock yet.
	}
	entry.At, entry.Attempt = s.now, s.Attempt
	entry.Reason, entry.By = op.Printable(entry.Reason), op.Printable(entry.By)
	history := slices.Clone(s.Notes.History)
	if n := len(history); n > 0 {
		last, repeats := history[n-1], history[n-1].Repeats
		if last.At, last.Repeats = entry.At, 0; last == entry {
			entry.Repeats, history = repeats+1, history[:n-1]
		}
	}
	if len(history) >= maxHistory {
		i := keptHistory + max(slices.IndexFunc(history[keptHistory:], isRoutine), 0)
		history = slices.Delete(history, i, i+1)
	}
	history = append(history, entry)
	s.Notes.History = history
}

func isRoutine(e op.Entry) bool {
	return e.Event != op.EventResolved && e.Event != op.EventRetryAsked && e.Event != op.EventCancelAsked
}
