package dashboard

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

const (
	pageSize    = 50
	readTimeout = 10 * time.Second
)

// Beside the statuses and the flags, a search can ask for these. A call that is in
// flight past its deadline counts as unknown, so the two are listed together.
const (
	unknownOrInFlight = "unknown or in-flight"
	owesHook          = "owes a hook"
	reversed          = "reversed"
)

// row is a record, as of a time on the database's clock.
type row struct {
	*operation.Record
	Now time.Time
}

// Standing is the status to show.
func (r row) Standing() operation.Status { return r.Status.Standing(!r.InProgress(r.Now)) }

// Link is the address of the record's page.
func (r row) Link() string { return "./operation?id=" + r.ID.String() }

type listPage struct {
	// The form.
	Text, Scope, Kind, Status, Window string
	Statuses                          []string
	Windows                           []window

	Asked  bool
	Notice *notice
	Rows   []row
	// Next, First and EveryScope are links, or empty.
	Next, First, EveryScope string
}

func (v *visit) review() {
	v.list("Review", listPage{Asked: true}, engine.Filter{Flagged: true})
}

func (v *visit) search() {
	get := func(name string) string { return strings.TrimSpace(v.query.Get(name)) }
	p := listPage{Text: get("q"), Scope: get("scope"), Kind: get("kind"), Status: get("status"), Window: get("window"), Windows: windows}
	for _, status := range operation.Statuses() {
		p.Statuses = append(p.Statuses, string(status))
	}
	p.Statuses = append(p.Statuses, unknownOrInFlight, owesHook, reversed, string(operation.Overdue), string(operation.Conflict))
	p.Asked = p.Text+p.Scope+p.Kind+p.Status+p.Window != ""

	filter := engine.Filter{Text: p.Text, KeyScopes: v.scopes, Scope: p.Scope, Kind: p.Kind}
	switch {
	case v.query.Has("every-scope"):
		filter.Text, filter.Key = "", p.Text
	case p.Text != "" && p.Scope == "":
		p.EveryScope = v.here("every-scope", "yes")
	}
	switch p.Status {
	case "":
	case unknownOrInFlight:
		filter.Statuses = []operation.Status{operation.StatusUnknown, operation.StatusInFlight}
	case reversed:
		filter.Reversed = true
	case owesHook:
		filter.OwesHook = true
	case string(operation.Overdue), string(operation.Conflict):
		filter.Review = operation.Review(p.Status)
	default:
		filter.Statuses = []operation.Status{operation.Status(p.Status)}
	}
	if i := findWindow(p.Window); i >= 0 {
		filter.MaxAge = windows[i].Step * time.Duration(windows[i].periods)
	}
	v.list("Search", p, filter)
}

func (v *visit) list(title string, p listPage, filter engine.Filter) {
	if !p.Asked {
		v.render(http.StatusOK, "list", title, p)
		return
	}
	filter.Cursor, filter.Limit = v.query.Get("cursor"), pageSize
	page, err := v.find(filter)
	status := http.StatusOK
	if errors.Is(err, operation.ErrInvalid) {
		status, p.Notice = http.StatusBadRequest, &notice{"bad", "That search cannot be made", sentence(err)}
	} else if err != nil {
		status, p.Notice = http.StatusServiceUnavailable, v.trouble(err)
	}
	for _, record := range page.Records {
		p.Rows = append(p.Rows, row{record, page.Now})
	}
	slices.SortFunc(p.Rows, func(a, b row) int {
		if filter.Flagged { // Conflicts come first, and then what has waited longest.
			return cmp.Or(cmp.Compare(a.Review, b.Review), a.CreatedAt.Compare(b.CreatedAt))
		}
		return b.CreatedAt.Compare(a.CreatedAt)
	})
	if page.Next != "" {
		p.Next = v.here("cursor", page.Next)
	}
	if filter.Cursor != "" {
		p.First = v.here("cursor", "")
	}
	v.render(status, "list", title, p)
}

func (v *visit) find(filter engine.Filter) (engine.Page, error) {
	ctx, cancel := context.WithTimeout(v.r.Context(), readTimeout)
	defer cancel()
	page, err := v.engine.Find(ctx, filter)
	if err != nil {
		err = cmp.Or(ctx.Err(), err)
	}
	return page, err
}

// here returns the address of this list's first page, with one parameter changed.
func (v *visit) here(name, value string) string {
	query := maps.Clone(v.query)
	query.Del("cursor")
	query.Set(name, value)
	return link(v.name, query)
}

// sentence returns the cause in an error from the engine, without the words that
// the page has said already.
func sentence(err error) string {
	text := err.Error()
	for _, sentinel := range []error{operation.ErrInvalid, operation.ErrRefused, operation.ErrUnreadable} {
		if _, cause, ok := strings.Cut(text, sentinel.Error()+": "); ok && cause != "" && errors.Is(err, sentinel) {
			return strings.ToUpper(cause[:1]) + cause[1:] + "."
		}
	}
	return text
}
