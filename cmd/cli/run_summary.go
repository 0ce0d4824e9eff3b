package cli

import (
	"bufio"
	"fmt"

	"github.com/sekali-go/sekali/cmd/cli/internal/batch"
	"github.com/sekali-go/sekali/internal/view"
)

// maxListedLines is how many lines of each list the human form shows.
const maxListedLines = 20

// lineList is one of a summary's lists.
type lineList struct {
	jsonName string
	batch.List
}

// sums is a [view.Totals] in JSON.
type sums = map[string]string

func (p *program) printSummary(s batch.Summary) error {
	lists := []lineList{
		{"unsettled_lines", s.UnsettledLines}, {"declined_lines", s.DeclinedLines},
		{"flagged_lines", s.FlaggedLines}, {"reversed_lines", s.ReversedLines},
	}
	if p.json {
		return p.printWithLists(summaryJSON(s), lists)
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
	t.optional("total", s.Totals.All.String())
	t.optional("  committed", s.Totals.Committed.String())
	t.optional("    and then reversed", s.Totals.Reversed.String())
	t.optional("  declined", s.Totals.Declined.String())
	t.optional("  cancelled", s.Totals.Cancelled.String())
	t.optional("  not settled", s.Totals.Unsettled.String())
	return t.finishWith(lists)
}

func summaryJSON(s batch.Summary) any {
	summary := struct {
		batch.Counts
		Unreached      int             `json:"unreached"`
		FirstUnreached *int            `json:"first_unreached_line"`
		Stopped        *string         `json:"stopped"`
		Totals         map[string]sums `json:"totals"`
	}{Counts: s.Counts, Unreached: s.Unreached(), Totals: map[string]sums{
		"operations": s.Totals.All.ByCurrency(), "committed": s.Totals.Committed.ByCurrency(), "reversed": s.Totals.Reversed.ByCurrency(),
		"declined": s.Totals.Declined.ByCurrency(), "cancelled": s.Totals.Cancelled.ByCurrency(), "unsettled": s.Totals.Unsettled.ByCurrency(),
	}}
	if s.FirstUnreached > 0 {
		summary.FirstUnreached = &s.FirstUnreached
	}
	if s.Stopped != nil {
		summary.Stopped = new(s.Stopped.Error())
	}
	return summary
}

// finishWith adds the first lines of each list, and prints the table.
func (t table) finishWith(lists []lineList) error {
	for _, list := range lists {
		listed := 0
		for l, err := range list.All() {
			if err != nil {
				return err
			}
			if listed == 0 {
				t.row()
				t.row("LINE", "KEY", "STATUS", "ID", "REASON")
			}
			if listed++; listed > maxListedLines {
				t.row(fmt.Sprintf("and %d more, which --json lists", list.Len()-maxListedLines))
				break
			}
			t.row(l.Line, l.Key.Name, l.Status, l.ID, l.Reason)
		}
	}
	return t.Flush()
}

// printWithLists writes an object, with lists as its last members. They are streamed,
// since they can be as long as the file.
func (p *program) printWithLists(object any, lists []lineList) error {
	head, err := marshal(object)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(p.stdout)
	fmt.Fprintf(out, "%s", head[:len(head)-len("}")])
	for _, list := range lists {
		fmt.Fprintf(out, ",%q:[", list.jsonName)
		separator := ""
		for l, err := range list.All() {
			if err != nil {
				return err
			}
			item, err := marshal(struct {
				Line     int     `json:"line"`
				Key      string  `json:"key"`
				ID       *string `json:"id"`
				Status   string  `json:"status"`
				Reason   string  `json:"reason"`
				Amount   *string `json:"amount"`
				Currency *string `json:"currency"`
			}{l.Line, l.Key.Name, view.Text(l.ID), l.Status, l.Reason, view.Text(l.Money.Amount), view.Text(l.Money.Currency)})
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
