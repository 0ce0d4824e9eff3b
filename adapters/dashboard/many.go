package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

const (
	// maxSelected is the most operations that one action takes.
	maxSelected     = 500
	manyConcurrency = 8
	// manyTries is how often an action is tried while routine checks change its operation.
	manyTries = 3
)

// selected is one operation of many.
type selected struct {
	row
	// seen is its Mark when the operator read it.
	seen string
	// Outcome says what the action came to. It is nil until then.
	Outcome *notice
	err     error
}

// Mark is what an operator's word on many rests on. A version would not do: after an
// outage, routine checks raise that of every operation all the time.
func (r row) Mark() string { return mark(r.Record) }

func mark(r *operation.Record) string {
	cause := r.Notes.Cause
	if r.Review != operation.Conflict {
		cause = ""
	}
	return fmt.Sprintf("%s.%d.%d.%s.%t", r.Status.Standing(true), r.Attempt, r.Notes.Repeat.Count, cause, r.ReversedAt.IsZero())
}

type manyPage struct {
	Form   form
	Notice *notice
	// Left are those that the form is for, and Done those that it has been applied to.
	Left, Done []selected
	// LookupFailed offers the second word.
	LookupFailed bool
}

var errSelection = fmt.Errorf("%w: tick 1 to %d operations in a list, and then choose an action", operation.ErrInvalid, maxSelected)

// askMany shows what was selected, and the form of the action.
func (v *visit) askMany() {
	p := manyPage{Form: form{Action: v.query.Get("do")}}
	var err error
	if v.query.Has("all") {
		p.Left, err = v.loadAll(v.query.Get("all"))
	} else {
		p.Left, err = v.loadEach(v.query["id"])
	}
	v.showMany(http.StatusOK, p, err)
}

// loadAll reads every page of a list.
func (v *visit) loadAll(list string) (all []selected, _ error) {
	query, _ := url.ParseQuery(list) // The page that follows shows what was understood.
	for p := (listPage{search: readSearch(query), next: &place{}}); p.next != nil; {
		if err := v.read(v.r.Context(), &p, *p.next); err != nil {
			return nil, err
		}
		for _, r := range p.Rows {
			all = append(all, selected{row: r.bare()})
		}
		if len(all) > maxSelected {
			return nil, errSelection
		}
	}
	return all, nil
}

// loadEach reads operations by their IDs, each of which may be followed by its mark.
func (v *visit) loadEach(items []string) (all []selected, _ error) {
	if len(items) > maxSelected {
		return nil, errSelection
	}
	for _, item := range items {
		text, seen, _ := strings.Cut(item, " ")
		id, err := operation.ParseID(text)
		if err != nil {
			return nil, errSelection
		}
		page, err := v.find(v.r.Context(), byID(id))
		if err != nil {
			return nil, err
		}
		for _, r := range page.Records { // One that has expired needs nothing more.
			all = append(all, selected{row: v.newRow(r, page.Now).bare(), seen: seen})
		}
	}
	return all, nil
}

// bare drops a row's payloads, of which many would not fit in memory.
func (r row) bare() row {
	r.Request, r.Result, r.Metadata, r.Notes.Mismatched, r.Sealed = nil, nil, nil, nil, nil
	return r
}

func (v *visit) readMany() (manyPage, error) {
	p := manyPage{Form: readForm(v.query.Get("do"), v.r.PostForm)}
	p.Form.Result, p.Form.ProviderID = "", "" // Each operation has its own.
	var err error
	if p.Left, err = v.loadEach(v.r.PostForm["item"]); actions[p.Form.Action].title == "" {
		err = errSelection
	}
	return p, err
}

// keepMany shows the form as it was typed, and does not act on it.
func (v *visit) keepMany(status int, why *notice) {
	p, err := v.readMany()
	p.Notice = why
	v.showMany(status, p, err)
}

// actOnMany applies the form to each operation by itself, and offers it again for those that are left.
func (v *visit) actOnMany() {
	p, err := v.readMany()
	if invalid := p.Form.validate(); err != nil || invalid != nil {
		v.keepMany(whyNot(errors.Join(err, invalid)))
		return
	}
	ctx, cancel := v.actionContext()
	defer cancel()
	var group errgroup.Group
	group.SetLimit(manyConcurrency)
	all := p.Left
	for i := range all {
		group.Go(func() error {
			v.actOnOne(ctx, &all[i], p.Form)
			return nil
		})
	}
	_ = group.Wait() // Each has its own error.

	p.Left = nil
	for _, s := range all {
		if s.err == nil {
			p.Done = append(p.Done, s)
		} else {
			p.Left = append(p.Left, s)
		}
	}
	p.LookupFailed = slices.ContainsFunc(p.Left, func(s selected) bool { return errors.Is(s.err, operation.ErrLookupFailed) })
	if p.Notice = (&notice{"busy", "Applied to " + operations(len(p.Done)), "Each row says what came of it."}); len(p.Left) > 0 {
		p.Notice = &notice{"warn", fmt.Sprint("Applied to ", len(p.Done), " of ", operations(len(all))), "The others say why not, and the form is now for them."}
	}
	v.showMany(http.StatusOK, p, nil)
}

func (v *visit) actOnOne(ctx context.Context, s *selected, f form) {
	if s.err = ctx.Err(); s.err != nil {
		s.Outcome = &notice{"warn", "Not reached in time", "Nothing was changed."}
		return
	}
	s.err = v.once(ctx, s.Record, f, func(f form) (*operation.Record, error) { return v.applyIfUnchanged(ctx, s.ID, s.seen, f) })
	wasSettled := s.Status.Settled()
	page, err := v.find(context.WithoutCancel(ctx), byID(s.ID))
	if err == nil && len(page.Records) > 0 {
		s.row = v.newRow(page.Records[0], page.Now)
	}
	switch {
	case f.Action == "retry" && s.err != nil && !wasSettled && s.Status.Settled():
		s.err, s.Outcome = nil, &notice{"good", "No retry was needed", "The provider had an answer."}
	case s.err != nil:
		_, s.Outcome = whyNot(s.err)
	case err == nil:
		s.Outcome = outcome(f.Action, s.row)
	}
	s.row = s.bare()
}

func (v *visit) applyIfUnchanged(ctx context.Context, id operation.ID, seen string, f form) (r *operation.Record, err error) {
	for range manyTries {
		if r, err = v.engine.Get(ctx, id); err != nil {
			return nil, err
		}
		if f.Seen = r.Version; f.Action != "check" && (mark(r) != seen || f.appliedTo(r)) {
			return nil, operation.ErrChanged
		}
		if f.Action == "resolve" {
			if _, err = rules.AmongMany(r, f.resolution()); err != nil {
				return nil, err
			}
		}
		if r, err = v.apply(ctx, id, f); !errors.Is(err, operation.ErrChanged) {
			break
		}
	}
	return r, err
}

func (v *visit) showMany(status int, p manyPage, err error) {
	action, known := actions[p.Form.Action]
	if err == nil && (!known || len(p.Left)+len(p.Done) == 0) {
		err = errSelection
	}
	switch {
	case errors.Is(err, errSelection):
		v.refuse(http.StatusBadRequest, "Nothing to act on", sentence(err))
	case err != nil:
		status, why := v.whyNoList(err)
		v.refuse(status, why.Title, why.Text)
	default:
		v.keepInHistory()
		v.render(status, "many", action.title, p)
	}
}
