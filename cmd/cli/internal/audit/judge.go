package audit

import (
	"fmt"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

// Type is a sort of difference.
type Type string

// The types of difference, from the gravest on.
const (
	PaidTwice     Type = "paid-twice"
	NoRecord      Type = "no-record"
	NotPaidHere   Type = "not-paid-here"
	NotPaidThere  Type = "not-paid-there"
	OtherAmount   Type = "other-amount"
	ReversedThere Type = "reversed-there"
)

// Types returns every type.
func Types() []Type {
	return []Type{PaidTwice, NoRecord, NotPaidHere, NotPaidThere, OtherAmount, ReversedThere}
}

// Difference is one disagreement. It has a row, a record, or both.
type Difference struct {
	Type   Type
	Row    *Row
	Record *operation.Record
	// Here is the record's amount.
	Here   view.Money
	Detail string
}

// listing is what the list says of one record. It keeps a few rows, however many there are.
type listing struct {
	// first is the first row that is paid, and again the next with the same sign.
	first, again, unpaid *Row
	// paid counts the rows with the first one's sign, and returned those with the other.
	paid, returned int
	reversed       bool
	total          view.Totals
}

func (l *listing) add(row Row) {
	switch {
	case !row.Paid:
		l.unpaid = &row
		return
	case l.first == nil:
		l.first = &row
	case isNegative(row.Money) != isNegative(l.first.Money):
		l.returned++
		return
	case l.again == nil:
		l.again = &row
	}
	l.paid++
	l.reversed = l.reversed || row.Reversed
	l.total.Add(unsigned(row.Money))
}

func isNegative(m view.Money) bool { return strings.HasPrefix(m.Amount, "-") }

// unsigned drops the sign, since a statement may show a payout as a debit.
func unsigned(m view.Money) view.Money {
	m.Amount = strings.TrimPrefix(m.Amount, "-")
	return m
}

func decimal(number string) *apd.Decimal {
	d := new(apd.Decimal)
	_, _, _ = d.SetString(number) // It has been read as a number before.
	return d
}

func sameMoney(here, there view.Money) bool {
	return (here.Amount == "" || decimal(unsigned(here).Amount).Cmp(decimal(unsigned(there).Amount)) == 0) &&
		(here.Currency == "" || there.Currency == "" || here.Currency == there.Currency)
}

// judge compares one of the kind's records with its rows.
func (a *Audit) judge(r *operation.Record, l *listing) error {
	d := Difference{Record: r, Row: l.first, Here: a.Money.Of(r.Request)}
	committed, reversed := r.Status == operation.StatusCommitted, !r.ReversedAt.IsZero()
	if committed && l.paid == 0 && (r.SettledAt.After(a.Started) || a.Lacks != nil && a.Lacks(r.Request)) {
		a.summary.NotListed++
		return nil
	}
	a.summary.Records++
	a.summary.There.AddAll(l.total)
	if committed && (l.paid > 0 || !reversed) {
		a.summary.Here.Add(unsigned(d.Here))
	}

	switch {
	case l.paid-l.returned > 1:
		d.Type, d.Row, d.Detail = PaidTwice, l.again, fmt.Sprintf("it is paid %d times there, first %s", l.paid, l.first.place())
	case l.paid > l.returned && !committed:
		d.Type, d.Detail = NotPaidHere, "it is paid there, and "+string(r.Status)+" here"
	case !committed, l.paid == 0 && reversed:
		return nil
	case l.paid == 0 && l.unpaid != nil:
		d.Type, d.Row, d.Detail = NotPaidThere, l.unpaid, fmt.Sprintf("it is committed here, and %.40q there", l.unpaid.Status)
	case l.paid == 0:
		d.Type, d.Detail = NotPaidThere, "it was committed at "+view.Stamp(r.SettledAt)+", and the statement lacks it"
	case !sameMoney(d.Here, l.first.Money):
		d.Type, d.Detail = OtherAmount, fmt.Sprintf("it is %s there, and %s here", unsigned(l.first.Money), d.Here)
	case !reversed && (l.reversed || l.returned >= l.paid):
		d.Type, d.Detail = ReversedThere, "its money has come back there, and is paid here"
	default:
		if a.summary.Agreed++; d.Here.Amount == "" {
			a.summary.NoAmount++
		}
		return nil
	}
	return a.report(d)
}

func (r Row) place() string {
	if r.Line > 0 {
		return fmt.Sprint("on line ", r.Line)
	}
	return "as " + r.ProviderID
}
