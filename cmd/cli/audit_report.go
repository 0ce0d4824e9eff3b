package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/sekali-go/sekali/cmd/cli/internal/audit"
	"github.com/sekali-go/sekali/internal/view"
)

// auditReport prints an audit. JSON and CSV stream every difference, and the human
// form keeps the first of each type for its end.
type auditReport struct {
	flags auditFlags
	json  bool
	out   *bufio.Writer
	shown map[audit.Type][]difference
	// count counts the differences, and hinted the lookups that were made due.
	count, hinted int
}

// difference is a difference as it is printed. A member that it lacks is left out.
type difference struct {
	Type          audit.Type `json:"type"`
	Line          int        `json:"line,omitempty"`
	Reference     string     `json:"reference,omitempty"`
	ProviderID    string     `json:"provider_id,omitempty"`
	AmountThere   string     `json:"amount_there,omitempty"`
	CurrencyThere string     `json:"currency_there,omitempty"`
	ID            string     `json:"id,omitempty"`
	Scope         string     `json:"scope,omitempty"`
	Key           string     `json:"key,omitempty"`
	Status        string     `json:"status,omitempty"`
	Amount        string     `json:"amount,omitempty"`
	Currency      string     `json:"currency,omitempty"`
	Detail        string     `json:"detail"`
}

func newDifference(d audit.Difference) difference {
	out := difference{Type: d.Type, Amount: d.Here.Amount, Currency: d.Here.Currency, Detail: d.Detail}
	if r := d.Record; r != nil {
		out.ID, out.Scope, out.Key, out.Reference, out.ProviderID = r.ID.String(), r.Key.Scope, view.Key(r), r.Reference(), r.ProviderID
		out.Status, _ = view.Outcome(r)
	}
	if row := d.Row; row != nil {
		out.Line, out.AmountThere, out.CurrencyThere = row.Line, row.Money.Amount, row.Money.Currency
		out.Reference, out.ProviderID = cmp.Or(row.Reference, out.Reference), cmp.Or(row.ProviderID, out.ProviderID)
	}
	return out
}

func (d difference) line() string {
	if d.Line == 0 {
		return ""
	}
	return strconv.Itoa(d.Line)
}

func (p *program) newAuditReport(f auditFlags) *auditReport {
	// What starts the output stays in the buffer if the audit fails before it finds much.
	r := &auditReport{flags: f, json: p.json, out: bufio.NewWriter(p.stdout), shown: map[audit.Type][]difference{}}
	if p.json {
		fmt.Fprint(r.out, `{"differences":[`)
	} else if f.csv {
		_, _ = r.out.Write(view.CSVRow("type", "line", "reference", "provider_id", "amount_there", "currency_there",
			"id", "scope", "key", "status", "amount", "currency", "detail")) // Flush reports its error.
	}
	return r
}

func (r *auditReport) add(found audit.Difference) (err error) {
	d := newDifference(found)
	switch r.count++; {
	case r.json:
		if r.count > 1 {
			fmt.Fprint(r.out, ",")
		}
		var text []byte
		if text, err = marshal(d); err == nil {
			_, err = r.out.Write(text)
		}
	case r.flags.csv:
		_, err = r.out.Write(view.CSVRow(string(d.Type), d.line(), d.Reference, d.ProviderID, d.AmountThere, d.CurrencyThere,
			d.ID, d.Scope, d.Key, d.Status, d.Amount, d.Currency, d.Detail))
	case len(r.shown[d.Type]) < maxListedLines:
		r.shown[d.Type] = append(r.shown[d.Type], d)
	}
	return err
}

func (r *auditReport) finish(s audit.Summary) (err error) {
	if r.json {
		var tail []byte
		tail, err = marshal(struct {
			audit.Summary
			LookupsDue int             `json:"lookups_due"`
			Totals     map[string]sums `json:"totals"`
		}{s, r.hinted, map[string]sums{"there": s.There.ByCurrency(), "here": s.Here.ByCurrency()}})
		if err == nil {
			fmt.Fprintf(r.out, "],%s\n", tail[len("{"):])
		}
	} else if !r.flags.csv {
		err = r.printTable(s)
	}
	if err = errors.Join(err, r.out.Flush()); err != nil || r.count == 0 {
		return err
	}
	return exitError{errors.New(plural(r.count, "difference") + r.advice(s)), exitUnsettled}
}

func (r *auditReport) advice(s audit.Summary) (text string) {
	lost := s.Differences[audit.NoRecord]
	if lost > 0 {
		text = "\na payment with no record was made elsewhere, has passed its retention, or was lost with the database;" +
			` after a loss, run "sekali recover" before its key is used again`
	}
	switch {
	case r.hinted > 0:
		text += "\nlookups are due for " + plural(r.hinted, "operation") + `; "sekali reconcile --once" or "sekali serve" makes them`
	case r.count > lost:
		text += "\nnothing was changed; --confirm makes a lookup due for each operation that differs"
	}
	return text
}

func (r *auditReport) printTable(s audit.Summary) error {
	t := newTable(r.out)
	t.optional("created since", view.Stamp(r.flags.period.Since))
	t.optional("created before", view.Stamp(r.flags.period.Until))
	t.optional("paid there", s.There.String())
	t.optional("paid here", s.Here.String())
	t.row("statement rows", s.Rows)
	t.optional("  with no reference", s.NoReference)
	t.optional("  of another kind or scope", s.OtherRows)
	t.row("operations", s.Records)
	t.row("  paid on both sides", s.Agreed)
	t.optional("    with no amount to compare", s.NoAmount)
	t.optional("too new, or on another account", s.NotListed)
	t.row("differences", r.count)
	for _, sort := range audit.Types() {
		t.optional("  "+string(sort), s.Differences[sort])
	}
	if r.count > 0 {
		t.row()
		t.row("DIFFERENCE", "LINE", "KEY", "REFERENCE", "AMOUNT", "DETAIL")
	}
	more := r.count
	for _, sort := range audit.Types() {
		for _, d := range r.shown[sort] {
			t.row(sort, d.line(), d.Key, d.Reference, cmp.Or(d.AmountThere, d.Amount), d.Detail)
			more--
		}
	}
	if more > 0 {
		t.row(fmt.Sprintf("and %d more, which --csv and --json list", more))
	}
	return t.Flush()
}
