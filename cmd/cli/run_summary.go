package cli

import (
	"bufio"
	"fmt"

	"github.com/sekali-go/sekali/cmd/cli/internal/batch"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/view"
)

// maxListedLines is how many unsettled lines the human form lists.
const maxListedLines = 20

func (p *program) printSummary(s batch.Summary, e *engine.Engine) error {
	idOf := func(l batch.Unsettled) string {
		if !l.Stored {
			return ""
		}
		return e.ID(l.Key).String()
	}
	if p.json {
		return p.printSummaryJSON(s, idOf)
	}

	t := newTable(p.stdout)
	t.row("operations", s.Operations)
	t.row("  committed", s.Committed)
	t.row("  declined", s.Declined)
	t.optional("  cancelled", s.Cancelled)
	t.row("  not settled", s.Unsettled)
	if s.Unreached() > 0 {
		t.row("  not reached", fmt.Sprintf("%d, from line %d on", s.Unreached(), s.FirstUnreached))
	}
	t.optional("replayed, with no call", s.Replayed)
	t.optional("redacted, so not compared", s.Redacted)
	t.optional("repeated lines skipped", s.Repeats)
	t.optional("settled but flagged", s.Flagged)
	if s.Stopped != nil {
		t.row("stopped early", s.Stopped)
	}

	listed := 0
	for l, err := range s.Lines() {
		if err != nil {
			return err
		}
		if listed == 0 {
			t.row()
			t.row("LINE", "KEY", "STATUS", "ID", "REASON")
		}
		if listed++; listed > maxListedLines {
			t.row(fmt.Sprintf("and %d more, which --json lists", s.Unsettled-maxListedLines))
			break
		}
		t.row(l.Line, l.Key.Name, l.Status, orDash(idOf(l)), l.Reason)
	}
	return t.Flush()
}

// printSummaryJSON writes one object. Its list is streamed, since it can be as
// long as the file.
func (p *program) printSummaryJSON(s batch.Summary, idOf func(batch.Unsettled) string) error {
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
	fmt.Fprintf(out, `%s,"unsettled_lines":[`, head[:len(head)-len("}")])
	separator := ""
	for l, err := range s.Lines() {
		if err != nil {
			return err
		}
		item, err := marshal(struct {
			Line   int     `json:"line"`
			Key    string  `json:"key"`
			ID     *string `json:"id"`
			Status string  `json:"status"`
			Reason string  `json:"reason"`
		}{l.Line, l.Key.Name, view.Text(idOf(l)), l.Status, l.Reason})
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s%s", separator, item)
		separator = ","
	}
	fmt.Fprintln(out, "]}")
	return out.Flush()
}
