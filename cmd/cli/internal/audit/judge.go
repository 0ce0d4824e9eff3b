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
	// paid has the sign of the first row that is paid, and returned the other, until orient.
	paid, returned side
	unpaid         *Row
	reversed       bool
}

// side is the paid rows that have one sign.
type side struct {
	rows         int
	first, again *Row
	sum          apd.Decimal
	total        view.Totals
}

func (l *listing) add(row Row) {
	if !row.Paid {
		l.unpaid = &row
		return
	}
	s := &l.paid
	if s.first != nil && isNegative(row.Money) != isNegative(s.first.Money) {
		s = &l.returned
	}
	if s.rows++; s.first == nil {
		s.first = &row
	} else if s.again == nil {
		s.again = &row
	}
	l.reversed = l.reversed || row.Reversed
	s.total.Add(unsigned(row.Money))
	_, _ = apd.BaseContext.Add(&s.sum, &s.sum, size(row.Money)) // It does not round.
}

// orient takes the larger side for the payment, since a statement may list a return or a
// fee first. It returns what is left after the other side.
func (l *listing) orient() *apd.Decimal {
	if l.returned.sum.Cmp(&l.paid.sum) > 0 {
		l.paid, l.returned = l.returned, l.paid
	}
	left := new(apd.Decimal)
	_, _ = apd.BaseContext.Sub(left, &l.paid.sum, &l.returned.sum) // It does not round.
	return left
}

func size(m view.Money) *apd.Decimal { return decimal(unsigned(m).Amount) }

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
	return (here.Amount == "" || size(here).Cmp(size(there)) == 0) &&
		(here.Currency == "" || there.Currency == "" || here.Currency == there.Currency)
}

// judge compares one of the kind's records with its rows.
func (a *Audit) judge(r *operation.Record, l *listing) error {
	left, paid := l.orient(), l.paid.rows
	d := Difference{Record: r, Row: l.paid.first, Here: a.Money.Of(r.Request)}
	committed, reversed := r.Status == operation.StatusCommitted, !r.ReversedAt.IsZero()
	if committed && paid == 0 && (r.SettledAt.After(a.Started) || a.Lacks != nil && a.Lacks(r.Request)) {
		a.summary.NotListed++
		return nil
	}
	a.summary.Records++
	a.summary.There.AddAll(l.paid.total)
	if committed && (paid > 0 || !reversed) {
		a.summary.Here.Add(unsigned(d.Here))
	}

	switch {
	case paid > 1 && (l.returned.rows == 0 || left.Cmp(size(l.paid.first.Money)) > 0):
		d.Type, d.Row, d.Detail = PaidTwice, l.paid.again, fmt.Sprintf("it is paid %d times there, first %s", paid, l.paid.first.place())
	case paid > 0 && !committed && (l.returned.rows == 0 || left.Sign() > 0):
		d.Type, d.Detail = NotPaidHere, "it is paid there, and "+string(r.Status)+" here"
	case !committed, paid == 0 && reversed:
		return nil
	case paid == 0 && l.unpaid != nil:
		d.Type, d.Row, d.Detail = NotPaidThere, l.unpaid, fmt.Sprintf("it is committed here, and %.40q there", l.unpaid.Status)
	case paid == 0:
		d.Type, d.Detail = NotPaidThere, "it was committed at "+view.Stamp(r.SettledAt)+", and the statement lacks it"
	case !sameMoney(d.Here, l.paid.first.Money):
		d.Type, d.Detail = OtherAmount, fmt.Sprintf("it is %s there, and %s here", unsigned(l.paid.first.Money), d.Here)
	case !reversed && (l.reversed || left.Cmp(size(l.paid.first.Money)) < 0):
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
