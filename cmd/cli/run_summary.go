package cli

import (
	"bufio"
	"fmt"
	"iter"

	"github.com/sekali-go/sekali/cmd/cli/internal/batch"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/view"
)

// maxListedLines is how many lines of each list the human form shows.
const maxListedLines = 20

// lineList is one of a summary's lists.
type lineList struct {
	jsonName string
	count    int
	lines    iter.Seq2[batch.Listed, error]
}

func listsOf(s batch.Summary) []lineList {
	return []lineList{{"unsettled_lines", s.Unsettled, s.UnsettledLines()}, {"reversed_lines", s.Reversed, s.ReversedLines()}}
}

func idOf(l batch.Listed, e *engine.Engine) string {
	if !l.Stored {
		return ""
	}
	return e.ID(l.Key).String()
}

func (p *program) printSummary(s batch.Summary, e *engine.Engine) error {
	if p.json {
		return p.printSummaryJSON(s, e)
	}
	t := newTable(p.stdout)
	t.row("operations", s.Operations)
	t.row("  committed", s.Committed)
	t.optional("    and then reversed", s.Reversed)
	t.row("  declined", s.Declined)
	t.optional("  cancelled", s.Cancelled)
	t.row("  not settled", s.Unsettled)
	if s.Unreached() > 0 {
		t.row("  not reached", fmt.Sprintf("%d, from line %d on", s.Unreached(), s.FirstUnreached))
	}
	t.optional("replayed, with no call", s.Replayed)
	t.optional("redacted, so not compared", s.Redacted)
	t.optional("duplicate lines skipped", s.Duplicates)
	t.optional("settled but flagged", s.Flagged)
	if s.Stopped != nil {
		t.row("stopped early", s.Stopped)
	}

	for _, list := range listsOf(s) {
		listed := 0
		for l, err := range list.lines {
			if err != nil {
				return err
			}
			if listed == 0 {
				t.row()
				t.row("LINE", "KEY", "STATUS", "ID", "REASON")
			}
			if listed++; listed > maxListedLines {
				t.row(fmt.Sprintf("and %d more, which --json lists", list.count-maxListedLines))
				break
			}
			t.row(l.Line, l.Key.Name, l.Status, orDash(idOf(l, e)), l.Reason)
		}
	}
	return t.Flush()
}

// printSummaryJSON writes one object. Its lists are streamed, since they can be as
// long as the file.
func (p *program) printSummaryJSON(s batch.Summary, e *engine.Engine) error {
	summary := struct {
		batch.Counts
		Unreached      int     `json:"unreached"`
		FirstUnreached *int    `json:"first_unreached_line"`
		Stopped        *string `json:"stopped"`
	}{Counts: s.Counts, Unreached: s.Unreached()}
	if s.FirstUnreached > 0 {
		summary.FirstUnreached = &s.FirstUnreached
	}
	if s.Stopped != nil {
		summary.Stopped = new(s.Stopped.Error())
	}
	head, err := marshal(summary)
	if err != nil {
		return err
	}

	out := bufio.NewWriter(p.stdout)
	fmt.Fprintf(out, "%s", head[:len(head)-len("}")])
	for _, list := range listsOf(s) {
		fmt.Fprintf(out, ",%q:[", list.jsonName)
		separator := ""
		for l, err := range list.lines {
			if err != nil {
				return err
			}
			item, err := marshal(struct {
				Line   int     `json:"line"`
				Key    string  `json:"key"`
				ID     *string `json:"id"`
				Status string  `json:"status"`
				Reason string  `json:"reason"`
			}{l.Line, l.Key.Name, view.Text(idOf(l, e)), l.Status, l.Reason})
			if err != nil {
				return err
			}
			fmt.Fprintf(out, "%s%s", separator, item)
			separator = ","
		}
		fmt.Fprint(out, "]")
	}
	fmt.Fprintln(out, "}")
	return out.Flush()
}
