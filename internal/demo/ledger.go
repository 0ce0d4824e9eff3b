package demo

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/operation"
)

// tally is a ledger added up by order, so that two references for one order count
// as the double charge that they are.
type tally struct {
	charges                 map[string]int
	lost, requests, lookups int
	once, repeatedly, never int
	overcharged             int // In cents.
}

func count(ledger []restfake.Entry) tally {
	t := tally{charges: map[string]int{}}
	for _, entry := range ledger {
		var o order
		_ = json.Unmarshal(entry.Body, &o) // A body that names no order counts for none.
		t.charges[o.ID] += entry.Movements
		t.requests += entry.Requests
		t.lookups += entry.Lookups
		if entry.Faults[0] != restfake.None {
			t.lost++
		}
	}
	for _, o := range orders() {
		switch n := t.charges[o.ID]; n {
		case 0:
			t.never++
		case 1:
			t.once++
		default:
			t.repeatedly++
			t.overcharged += (n - 1) * o.Amount
		}
	}
	return t
}

func table(naive, sekali tally) string {
	return columns([][]any{
		{"first answers lost", naive.lost, sekali.lost},
		{"charge requests", naive.requests, sekali.requests},
		{"lookups", naive.lookups, sekali.lookups},
		{"orders charged once", naive.once, sekali.once},
		{"orders charged more than once", naive.repeatedly, sekali.repeatedly},
		{"orders never charged", naive.never, sekali.never},
		{"customers overcharged by", dollars(naive.overcharged), dollars(sekali.overcharged)},
	})
}

// columns lays out rows of a name, the loop's figure and sekali's.
func columns(rows [][]any) string {
	var b strings.Builder
	for _, row := range append([][]any{{"", "retry loop", "sekali"}}, rows...) {
		fmt.Fprintf(&b, "  %-30v %12v %10v\n", row...)
	}
	return b.String()
}

// audit returns every way in which the records and the ledger fail to agree that
// each order was sent once and paid once.
func audit(records []*operation.Record, ledger []restfake.Entry) error {
	var problems []error
	if len(records) != orderCount {
		problems = append(problems, fmt.Errorf("%d orders have %d records", orderCount, len(records)))
	}
	unclaimed := map[string]restfake.Entry{}
	for _, entry := range ledger {
		unclaimed[entry.Reference] = entry
	}
	for _, r := range records {
		entry := unclaimed[r.Reference()]
		delete(unclaimed, r.Reference())
		switch {
		case r.Status != operation.StatusCommitted || entry.Requests != 1 || entry.Movements != 1:
			problems = append(problems, fmt.Errorf("%s is %s, and the ledger has requests: %d, charges: %d",
				r.Key.Name, r.Status, entry.Requests, entry.Movements))
		case r.ProviderID != entry.ID:
			problems = append(problems, fmt.Errorf("%s is recorded as charge %q, and the ledger has %q", r.Key.Name, r.ProviderID, entry.ID))
		case !bytes.Equal(r.Request, entry.Body):
			problems = append(problems, fmt.Errorf("%s was charged with another request than its record holds", r.Key.Name))
		}
	}
	for reference, entry := range unclaimed {
		if entry.Movements > 0 {
			problems = append(problems, fmt.Errorf("no record has the charge under reference %q", reference))
		}
	}
	return errors.Join(problems...)
}
