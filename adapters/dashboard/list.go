package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

const (
	pageSize = 50
	// maxCounted is where a list's total stops, and the most rows that its CSV file has.
	maxCounted = 100_000
	// A page has up to two such reads, within a server's usual minute.
	readTimeout = 25 * time.Second
	// widenTimeout ends a search of the whole table that nobody has asked for.
	widenTimeout = 4 * time.Second
)

// row is a record, as of a time on the database's clock.
type row struct {
	*operation.Record
	Now time.Time
	// Amount is the request's. Theirs is the provider's, if that differs.
	Amount, Theirs string
}

func (d *dashboard) newRow(r *operation.Record, now time.Time) row {
	fields := d.money[r.Kind].OrDefault()
	ours, theirs := fields.Of(r.Request), fields.Of(r.Notes.Mismatched)
	if theirs.Amount == "" { // Some providers take the amount in a group of details, and give it back by itself.
		fields.Amount = fields.Amount[strings.LastIndex(fields.Amount, ".")+1:]
		theirs = fields.Of(r.Notes.Mismatched)
	}
	if theirs.Amount == "" || theirs == ours {
		theirs = view.Money{}
	}
	return row{r, now, ours.String(), theirs.String()}
}

// Standing is the status to show.
func (r row) Standing() operation.Status { return r.Status.Standing(!r.InProgress(r.Now)) }

// Link is the address of the record's page.
func (r row) Link() string { return "./operation?id=" + r.ID.String() }

// place is where a page starts: in which of its list's filters, and at which cursor.
type place struct {
	part   int
	cursor string
}

type listPage struct {
	search
	Windows []window

	Asked  bool
	Notice *notice
	Rows   []row
	// Incomplete says that the table could not be searched for more in time.
	Incomplete bool
	// Total is -1 if it could not be counted.
	Total int
	// next is nil on the last page.
	next *place
	// All is the list's query. The others are links, or empty.
	All, Next, First, Wider, CSV string
}

// Counted spells the total.
func (p *listPage) Counted() string {
	switch {
	case p.Total < 0:
		return "Too many operations to count in time"
	case p.Total > maxCounted:
		return "Over " + operations(maxCounted)
	}
	return operations(p.Total)
}

// OffersAll reports whether one action can take the whole list.
func (p *listPage) OffersAll() bool { return p.Total > 1 && p.Total <= maxSelected }

func (v *visit) review() { v.list("Review", search{Status: needsAPerson, Kind: v.query.Get("kind")}) }

func (v *visit) search() { v.list("Search", readSearch(v.query)) }

func (v *visit) list(title string, s search) {
	// A form that is sent empty asks for everything.
	p := &listPage{search: s, Windows: windows, Asked: s != search{} || v.query.Has("q")}
	status := http.StatusOK
	if p.Asked {
		if err := v.fill(p); err != nil {
			status, p.Notice = v.whyNoList(err)
		}
	}
	v.render(status, "list", title, p)
}

func (v *visit) whyNoList(err error) (int, *notice) {
	if errors.Is(err, operation.ErrInvalid) {
		return http.StatusBadRequest, &notice{"bad", "That search cannot be made", sentence(err)}
	}
	return http.StatusServiceUnavailable, v.trouble(err)
}

// fill gives a list its rows, its total and its links.
func (v *visit) fill(p *listPage) (err error) {
	part, _ := strconv.Atoi(v.query.Get("part")) // With none, it is the first.
	from := place{max(part, 0), v.query.Get("cursor")}
	if p.Text != "" && p.Match == "" {
		err = v.widen(p)
	} else {
		err = v.read(v.r.Context(), p, from)
	}
	if err != nil {
		return err
	}
	if p.Total = len(p.Rows); p.next != nil || from != (place{}) {
		if p.Total, err = v.total(p.search); err != nil {
			p.Total = -1
		}
	}
	query := p.query()
	query.Set("q", p.Text)
	if p.All = query.Encode(); p.Total >= 0 && p.Total <= maxCounted {
		p.CSV = link("csv", query)
	}
	if from != (place{}) {
		p.First = link(v.name, query)
	}
	if p.next != nil {
		query.Set("part", strconv.Itoa(p.next.part))
		query.Set("cursor", p.next.cursor)
		p.Next = link(v.name, query)
	}
	if wider := p.search; p.Text != "" && p.Match != matches[engine.MatchPart] {
		wider.Match = matches[engine.MatchPart]
		p.Wider = searchLink(wider)
	}
	return nil
}

// read sets a list's rows to the page that starts at a place.
func (v *visit) read(ctx context.Context, p *listPage, at place) error {
	filters, err := v.filters(p.search)
	p.Rows, p.next = nil, nil
	for ; err == nil && p.next == nil && at.part < len(filters); at = (place{part: at.part + 1}) {
		room, filter := pageSize-len(p.Rows), filters[at.part]
		filter.Cursor, filter.Limit = at.cursor, max(room, 1)
		var page engine.Page
		if page, err = v.find(ctx, filter); room == 0 && len(page.Records) > 0 {
			p.next = &at
			break
		}
		for _, r := range page.Records {
			p.Rows = append(p.Rows, v.newRow(r, page.Now))
		}
		if page.Next != "" {
			p.next = &place{at.part, page.Next}
		}
	}
	return err
}

func (v *visit) find(ctx context.Context, filter engine.Filter) (engine.Page, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	page, err := v.engine.Find(ctx, filter)
	if err != nil {
		err = cmp.Or(ctx.Err(), err)
	}
	return page, err
}

// total counts a list's operations. It stops soon after maxCounted.
func (v *visit) total(s search) (total int, _ error) {
	ctx, cancel := context.WithTimeout(v.r.Context(), readTimeout)
	defer cancel()
	filters, err := v.filters(s)
	for _, filter := range filters {
		filter.Limit = maxCounted + 1
		n, err := v.engine.Count(ctx, filter)
		if err != nil {
			return 0, cmp.Or(ctx.Err(), err)
		}
		total += n
	}
	return total, err
}

// csv sends all the pages of a list as one file.
func (v *visit) csv() {
	s := readSearch(v.query)
	total, err := v.total(s)
	if err == nil && total > maxCounted {
		err = fmt.Errorf(`%w: a file has up to %s; choose a shorter period, or use "sekali ops list --csv"`, operation.ErrInvalid, operations(maxCounted))
	}
	if err != nil {
		status, why := v.whyNoList(err)
		v.refuse(status, why.Title, why.Text)
		return
	}
	v.log.Info("dashboard: list exported", "operations", total, "by", v.operator())
	v.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	v.w.Header().Set("Content-Disposition", `attachment; filename="operations.csv"`)
	_, _ = v.w.Write(view.CSVHeader()) // A write fails only if the visitor has left, which ends the reads too.
	filters, _ := v.filters(s)         // They have just been counted.
	for _, filter := range filters {
		for r, err := range v.engine.List(v.r.Context(), filter) {
			if err != nil {
				v.trouble(err)
				panic(http.ErrAbortHandler) // The browser must not take half a file for the whole.
			}
			_, _ = v.w.Write(view.CSVOf(r, v.money[r.Kind]))
		}
	}
}
