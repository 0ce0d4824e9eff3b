// Package audit holds a provider's own list of payments against the records, both
// ways. It reads, and changes nothing.
package audit

import (
	"context"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

// Audit is one comparison. Set its exported fields, and call Run once.
type Audit struct {
	Engine *engine.Engine
	// IsKind knows the names of the kind that is audited.
	IsKind func(name string) bool
	Money  view.MoneyFields
	// Scope, Since and Until select the records that the list has to have. Each may be zero.
	Scope        string
	Since, Until time.Time
	// Started is on the database's clock. The list may lack what settled later.
	Started time.Time
	// Lacks, if set, reports whether the list cannot have a request's payment.
	Lacks func(request []byte) bool
	// Report hears of each difference as it is found.
	Report func(Difference) error
	// Progress counts the rows and the records that have been read.
	Progress atomic.Int64

	rows    *index
	summary Summary
}

// Summary is what an audit counted.
type Summary struct {
	// Rows counts the list's rows, and Records the kind's records that were compared.
	Rows    int `json:"rows"`
	Records int `json:"records"`
	// Agreed counts the operations that are paid on both sides, with no difference.
	Agreed int `json:"agreed"`
	// NoAmount counts those of them whose request has no amount to compare.
	NoAmount int `json:"amount_not_compared"`
	// NoReference counts the rows that name no operation, such as fees.
	NoReference int `json:"rows_without_reference"`
	// OtherRows counts the rows of another kind or scope.
	OtherRows int `json:"rows_of_others"`
	// NotListed counts the paid records that the list cannot have.
	NotListed int `json:"records_not_compared"`
	// Differences counts them by their type.
	Differences map[Type]int `json:"counts"`
	// There and Here add up what is paid on each side.
	There, Here view.Totals `json:"-"`
}

// Run reads all of the list, and then the records.
func (a *Audit) Run(ctx context.Context, list iter.Seq2[Row, error]) (_ Summary, err error) {
	if a.rows, err = newIndex(); err != nil {
		return Summary{}, err
	}
	defer a.rows.close()
	a.summary.Differences = map[Type]int{}
	if err = a.load(ctx, list); err == nil {
		err = a.compareRecords(ctx)
	}
	if err == nil {
		err = a.compareLeftovers(ctx)
	}
	return a.summary, err
}

func (a *Audit) load(ctx context.Context, list iter.Seq2[Row, error]) error {
	for row, err := range list {
		switch {
		case err != nil:
		case ctx.Err() != nil:
			err = ctx.Err()
		case row.name() == "":
			a.summary.NoReference++
		default:
			err = a.rows.add(row)
		}
		if err != nil {
			return err
		}
		if a.Progress.Add(1); a.covers(row) {
			a.summary.Rows++
		}
	}
	return a.rows.sort()
}

func (a *Audit) inPeriod(t time.Time) bool {
	return !t.Before(a.Since) && (a.Until.IsZero() || t.Before(a.Until))
}

// covers reports whether a row is of the period. A list may reach further, to have
// the rows of the records near the period's ends.
func (a *Audit) covers(row Row) bool { return row.Created.IsZero() || a.inPeriod(row.Created) }

// compareRecords reads the period's records of every kind, since kinds can share an account.
func (a *Audit) compareRecords(ctx context.Context) error {
	for record, err := range a.Engine.List(ctx, engine.Filter{Since: a.Since, Until: a.Until}) {
		if err == nil {
			err = a.compare(record)
		}
		if err != nil {
			return err
		}
		a.Progress.Add(1)
	}
	return nil
}

func (a *Audit) owns(r *operation.Record) bool {
	return (a.IsKind(r.Kind) || r.Notes.Tombstone) && (a.Scope == "" || r.Key.Scope == a.Scope)
}

func (a *Audit) compare(r *operation.Record) error {
	// A hold and its capture have one provider id, so another kind's record may not
	// keep this kind's from its rows.
	owned := a.owns(r)
	var found listing
	keys := []operation.IDPrefix{operation.IDPrefix(r.ID[:])}
	if r.ProviderID != "" {
		keys = slices.Compact(append(keys, keyOf(r.ProviderID)))
	}
	for _, key := range keys {
		entries := a.rows.find(key)
		for i, e := range entries {
			if e.claimed || !owned && e.matched { // One payment cannot stand for two operations.
				continue
			}
			entries[i].matched, entries[i].claimed = true, owned && r.Status == operation.StatusCommitted
			row, err := a.rows.read(e)
			switch {
			case err != nil:
				return err
			case owned:
				found.add(row)
			case a.covers(row):
				a.summary.OtherRows++
			}
		}
	}
	if !owned {
		return nil
	}
	return a.judge(r, &found)
}

// compareLeftovers goes through the rows that no record of the period has taken.
func (a *Audit) compareLeftovers(ctx context.Context) error {
	if !a.Since.IsZero() || !a.Until.IsZero() {
		if err := a.eachLeftover(ctx, func(row Row) error { return a.compareOutsidePeriod(ctx, row) }); err != nil {
			return err
		}
	}
	slices.SortFunc(a.rows.entries, byPlace)
	return a.eachLeftover(ctx, func(row Row) error {
		switch {
		case row.Reference == "":
			a.summary.NoReference++
		case row.Paid:
			a.summary.There.Add(unsigned(row.Money))
			return a.report(Difference{Type: NoRecord, Row: &row, Detail: "it is paid there, and no operation has it"})
		}
		return nil
	})
}

func (a *Audit) eachLeftover(ctx context.Context, visit func(Row) error) error {
	for i := range a.rows.entries {
		if a.rows.entries[i].matched {
			continue
		}
		row, err := a.rows.read(a.rows.entries[i])
		if err == nil && a.covers(row) {
			err = visit(row)
		}
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
		a.Progress.Add(1)
	}
	return nil
}

// compareOutsidePeriod finds a row's records by index, such as one that was created
// the day before the period.
func (a *Audit) compareOutsidePeriod(ctx context.Context, row Row) error {
	filters := []engine.Filter{{ProviderID: row.name()}}
	if _, err := operation.ParseReference(row.name()); err == nil {
		filters = slices.Insert(filters, 0, engine.Filter{Reference: row.name()})
	}
	for _, filter := range filters {
		page, err := a.Engine.Find(ctx, filter)
		for _, record := range page.Records {
			if err == nil {
				err = a.compare(record)
			}
		}
		if err != nil || len(page.Records) > 0 {
			return err
		}
	}
	return nil
}

func (a *Audit) report(d Difference) error {
	a.summary.Differences[d.Type]++
	return a.Report(d)
}
