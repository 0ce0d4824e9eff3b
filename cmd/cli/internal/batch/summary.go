package batch

import (
	"iter"

	"github.com/sekali-go/sekali/operation"
)

// Counts counts a file's lines.
type Counts struct {
	// Operations counts the distinct keys, and Repeats the lines that repeat one.
	Operations int `json:"operations"`
	Repeats    int `json:"repeats"`

	Committed int `json:"committed"`
	Declined  int `json:"declined"`
	Cancelled int `json:"cancelled"`
	// Replayed counts those of the three above for which this run made no call,
	// and Flagged those that are flagged for review.
	Replayed int `json:"replayed"`
	Flagged  int `json:"flagged"`
	// Redacted counts those whose request has been erased, and so was not compared
	// with the line's.
	Redacted int `json:"redacted"`

	// Unsettled counts the lines that have had their turn and are not settled.
	Unsettled int `json:"unsettled"`
}

// Settled counts the lines with a final answer.
func (c Counts) Settled() int { return c.Committed + c.Declined + c.Cancelled }

// Unreached counts the lines that have not had their turn.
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
	// FirstUnreached is the line from which on none had its turn, or zero.
	FirstUnreached int
	// Stopped says why the run ended early, or is nil.
	Stopped error

	file *File
	open []*entry
}

// Unsettled is a line that had its turn and is not settled.
type Unsettled struct {
	Line int
	Key  operation.Key
	// Stored says that the key is known to have a record.
	Stored bool
	// Status is not-sent, unknown, in-progress, pending, no-effect, conflict,
	// mismatch or error.
	Status string
	Reason string
}

// Lines yields the unsettled lines in order, and ends after an error. The file
// has to be open still.
func (s Summary) Lines() iter.Seq2[Unsettled, error] {
	return func(yield func(Unsettled, error) bool) {
		for _, e := range s.open {
			l, err := s.file.read(e.place)
			unsettled := Unsettled{
				Line: int(e.number), Key: s.file.key(l), Stored: e.stored || e.status == mismatch,
				Status: e.status.String(), Reason: e.reason.Value(),
			}
			if !yield(unsettled, err) || err != nil {
				return
			}
		}
	}
}
