package batch

import (
	"iter"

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

func (c *Counts) add(settled *operation.Record, replayed bool) {
	switch settled.Status {
	case operation.StatusCommitted:
		c.Committed++
	case operation.StatusDeclined:
		c.Declined++
	default:
		c.Cancelled++
	}
	if !settled.ReversedAt.IsZero() {
		c.Reversed++
	}
	if replayed {
		c.Replayed++
	}
	if settled.Notes.Redacted {
		c.Redacted++
	}
	if settled.Review != "" {
		c.Flagged++
	}
}

// Summary is how a run ended.
type Summary struct {
	Counts
	// FirstUnreached is the line from which on none was begun, or zero.
	FirstUnreached int
	// Stopped says why the run ended early, or is nil.
	Stopped error

	file           *File
	open, reversed []*entry
}

// Listed is a line that a summary lists.
type Listed struct {
	Line int
	Key  operation.Key
	// Stored says that the key is known to have a record.
	Stored bool
	// Status is not-sent, unknown, in-progress, pending, no-effect, conflict,
	// mismatch, error or reversed.
	Status string
	Reason string
}

// UnsettledLines yields, in order, the lines that were begun and are not settled. It
// ends after an error. The file has to be open still.
func (s Summary) UnsettledLines() iter.Seq2[Listed, error] { return s.list(s.open) }

// ReversedLines is [Summary.UnsettledLines] for the lines whose money has come back.
func (s Summary) ReversedLines() iter.Seq2[Listed, error] { return s.list(s.reversed) }

func (s Summary) list(entries []*entry) iter.Seq2[Listed, error] {
	return func(yield func(Listed, error) bool) {
		for _, e := range entries {
			l, err := s.file.read(e.place)
			listed := Listed{
				Line: int(e.number), Key: s.file.key(l), Stored: e.stored || e.status == mismatch,
				Status: e.status.String(), Reason: e.reason.Value(),
			}
			if !yield(listed, err) || err != nil {
				return
			}
		}
	}
}
