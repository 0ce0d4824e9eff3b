package batch

import (
	"cmp"
	"iter"
	"slices"
	"unique"

	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

// Counts counts a file's lines.
type Counts struct {
	// Operations counts the distinct keys, and Duplicates the further lines with one of them.
	Operations int `json:"operations"`
	Duplicates int `json:"repeats"`

	Committed int `json:"committed"`
	Declined  int `json:"declined"`
	Cancelled int `json:"cancelled"`
	// Reversed counts the committed lines whose money has come back.
	Reversed int `json:"reversed"`
	// Replayed counts the settled lines for which this run made no call,
	// and Flagged those that are flagged for review.
	Replayed int `json:"replayed"`
	Flagged  int `json:"flagged"`
	// Redacted counts those whose request has been erased, and so was not compared
	// with the line's.
	Redacted int `json:"redacted"`

	// Unsettled counts the lines that were begun and are not settled.
	Unsettled int `json:"unsettled"`
}

// Settled counts the lines with a final answer.
func (c Counts) Settled() int { return c.Committed + c.Declined + c.Cancelled }

// Unreached counts the lines that were not begun.
func (c Counts) Unreached() int { return c.Operations - c.Settled() - c.Unsettled }

// Summary is how a run ended.
type Summary struct {
	Counts
	// Totals adds up the amounts of those counts. Unsettled has the unreached lines too.
	Totals struct{ All, Committed, Reversed, Declined, Cancelled, Unsettled view.Totals }
	// DeclinedLines has the cancelled lines too, and FlaggedLines lacks those that are
	// flagged only for being reversed.
	UnsettledLines, DeclinedLines, FlaggedLines, ReversedLines List
	// FirstUnreached is the line from which on none was begun, or zero.
	FirstUnreached int
	// Stopped says why the run ended early, or is nil.
	Stopped error
}

func newSummary(file *File) Summary {
	none := List{file: file}
	s := Summary{UnsettledLines: none, DeclinedLines: none, FlaggedLines: none, ReversedLines: none}
	s.Operations, s.Duplicates, s.Totals.All = file.Operations, file.Duplicates, file.Totals
	return s
}

func (s *Summary) add(at place, settled *operation.Record, money view.Money, replayed bool) {
	name := func(list *List, status lineStatus, reason string) {
		list.entries = append(list.entries, &entry{place: at, status: status, stored: true, reason: unique.Make(reason)})
	}
	switch settled.Status {
	case operation.StatusCommitted:
		s.Committed++
		s.Totals.Committed.Add(money)
	case operation.StatusDeclined:
		s.Declined++
		s.Totals.Declined.Add(money)
		name(&s.DeclinedLines, declined, settled.Notes.Reason)
	default:
		s.Cancelled++
		s.Totals.Cancelled.Add(money)
		name(&s.DeclinedLines, cancelled, settled.Notes.Reason)
	}
	if !settled.ReversedAt.IsZero() {
		s.Reversed++
		s.Totals.Reversed.Add(money)
		name(&s.ReversedLines, reversed, settled.Notes.ReversalReason)
	}
	if replayed {
		s.Replayed++
	}
	if settled.Notes.Redacted {
		s.Redacted++
	}
	if settled.Review != "" {
		if s.Flagged++; settled.Notes.Cause != operation.CauseReversed {
			name(&s.FlaggedLines, flagged, settled.Notes.ReviewReason)
		}
	}
}

func (s *Summary) finish(open []*entry) {
	t := &s.Totals
	t.Unsettled, s.UnsettledLines.entries = t.All.Minus(t.Committed, t.Declined, t.Cancelled), open
	for _, list := range []List{s.DeclinedLines, s.FlaggedLines, s.ReversedLines} {
		slices.SortFunc(list.entries, byLine)
	}
}

func byLine(a, b *entry) int { return cmp.Compare(a.number, b.number) }

// List is some of a file's lines, in order.
type List struct {
	file    *File
	entries []*entry
}

// Listed is a line of a list.
type Listed struct {
	Line int
	Key  operation.Key
	// ID is empty unless the key is known to have a record.
	ID             string
	Money          view.Money
	Status, Reason string
}

// Len counts the lines.
func (l List) Len() int { return len(l.entries) }

// All yields the lines, and ends after an error. The file has to be open still.
func (l List) All() iter.Seq2[Listed, error] {
	return func(yield func(Listed, error) bool) {
		for _, e := range l.entries {
			line, err := l.file.read(e.place)
			listed := Listed{
				Line: int(e.number), Key: l.file.key(line), Money: l.file.money.Of(line.request),
				Status: e.status.String(), Reason: e.reason.Value(),
			}
			if e.stored || e.status == mismatch {
				listed.ID = l.file.id(listed.Key).String()
			}
			if !yield(listed, err) || err != nil {
				return
			}
		}
	}
}
