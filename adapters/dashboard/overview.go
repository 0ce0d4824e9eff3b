package dashboard

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sekali-go/sekali/engine"
)

// window is a stretch of time that can be charted, or searched in.
type window struct {
	Name, Label string
	Step        time.Duration
	periods     int
	// Every tick has a label, and four of those fit on a phone.
	tick       time.Duration
	tickLayout string
}

var windows = []window{
	{"1h", "hour", 2 * time.Minute, 30, 20 * time.Minute, "15:04"},
	{"24h", "24 hours", time.Hour, 24, 6 * time.Hour, "15:04"},
	{"7d", "7 days", 6 * time.Hour, 28, 48 * time.Hour, "2 Jan"},
}

const defaultWindow = 1

func findWindow(name string) int {
	return slices.IndexFunc(windows, func(w window) bool { return w.Name == name })
}

// figures is what the overview counts.
type figures struct {
	stats *cache[engine.Stats]
	// outcomes is in the order of windows.
	outcomes []*cache[[]engine.Period]
	// timeout is how long a page waits for them.
	timeout time.Duration
}

func newFigures(eng *engine.Engine) figures {
	f := figures{stats: &cache[engine.Stats]{count: eng.Stats}, timeout: time.Second}
	slot := make(chan struct{}, 1) // The charts share one of the store's connections.
	for _, w := range windows {
		f.outcomes = append(f.outcomes, &cache[[]engine.Period]{count: func(ctx context.Context) ([]engine.Period, error) {
			slot <- struct{}{}
			defer func() { <-slot }()
			return eng.Outcomes(ctx, w.Step, w.periods+1) // The last is under way, so the window reaches into one more.
		}})
	}
	return f
}

// column is one sort of unfinished work.
type column struct {
	Label, Tone string
	// status is the search that lists it.
	status string
	// Metered marks a status, of which an operation has only one.
	Metered bool
	of      func(engine.KindStats) engine.Backlog
}

var columns = []column{
	{"Unknown", "warn", "unknown", true, func(k engine.KindStats) engine.Backlog { return k.Unknown }},
	{"Pending", "busy", "pending", true, func(k engine.KindStats) engine.Backlog { return k.Pending }},
	{"Queued", "plain", "queued", true, func(k engine.KindStats) engine.Backlog { return k.Queued }},
	{"Owes a hook", "", owesHook, false, func(k engine.KindStats) engine.Backlog { return k.OwesHook }},
	{"Overdue", "", "overdue", false, func(k engine.KindStats) engine.Backlog { return k.Overdue }},
	{"Conflict", "", "conflict", false, func(k engine.KindStats) engine.Backlog { return k.Conflict }},
}

// figure is a backlog, with a link to its operations.
type figure struct {
	engine.Backlog
	Label, Tone, Link string
}

func (f *figure) add(b engine.Backlog) { f.Count, f.Oldest = f.Count+b.Count, max(f.Oldest, b.Oldest) }

type kindRow struct {
	Kind    string
	Figures []figure
	Meter   []segment
}

type overviewPage struct {
	Tiles   []figure
	Columns []column
	Kinds   []kindRow
	Counted moment
	// StatsNotice and ChartNotice say why figures are old or missing.
	StatsNotice, ChartNotice *notice
	HasStats, HasChart       bool
	Breakers                 *notice

	Windows      []window
	Window       window
	Chart        chart
	ChartCounted moment
}

func (v *visit) overview() {
	chosen := findWindow(v.query.Get("window"))
	if chosen < 0 {
		chosen = defaultWindow
	}
	ctx, cancel := context.WithTimeout(v.r.Context(), v.figures.timeout)
	defer cancel()
	v.figures.outcomes[chosen].refresh()
	stats, outcomes := v.figures.stats.get(ctx), v.figures.outcomes[chosen].get(ctx)

	p := overviewPage{
		Tiles: tiles(stats.value), Kinds: kindRows(stats.value), Columns: columns,
		Windows: windows, Window: windows[chosen], Chart: newChart(outcomes.value, windows[chosen]),
		Counted: newMoment(stats.at, time.Now()), ChartCounted: newMoment(outcomes.at, time.Now()),
		StatsNotice: v.whyOld(stats.at, stats.err, stats.late), ChartNotice: v.whyOld(outcomes.at, outcomes.err, outcomes.late),
		HasStats: !stats.at.IsZero(), HasChart: !outcomes.at.IsZero(), Breakers: openBreakers(v.engine.Breakers()),
	}
	if errors.Is(outcomes.err, context.DeadlineExceeded) && !p.HasChart && p.StatsNotice == nil {
		p.ChartNotice = &notice{"plain", "There are too many operations to chart in time", "Choose a shorter stretch. Nothing else is affected."}
	}
	v.render(http.StatusOK, "overview", "Overview", p)
}

// whyOld says why a figure is old or missing, or returns nil.
func (v *visit) whyOld(counted time.Time, err error, late bool) *notice {
	why := &notice{"plain", "Still counting", "Reload the page in a moment."}
	switch {
	case err != nil:
		why = v.trouble(err)
	case late && !counted.IsZero():
		why = &notice{"warn", "The database has not answered yet", why.Text}
	case !late:
		return nil
	}
	if !counted.IsZero() {
		why.Title = "These figures are stale, from " + newMoment(counted, time.Now()).Relative + ". " + why.Title
	}
	return why
}

func openBreakers(all map[string]engine.BreakerStates) *notice {
	maps.DeleteFunc(all, func(_ string, b engine.BreakerStates) bool { return b.Open == 0 })
	if len(all) == 0 {
		return nil
	}
	return &notice{"warn", "A breaker is open", "Calls wait or are refused until the provider answers again, for: " +
		strings.Join(slices.Sorted(maps.Keys(all)), ", ") + "."}
}

// tiles adds the kinds up.
func tiles(stats engine.Stats) []figure {
	review := figure{Label: "Needs a person", Tone: "bad", Link: link("review", nil)}
	for _, k := range stats.Kinds {
		review.add(k.Overdue)
		review.add(k.Conflict)
	}
	all := []figure{review}
	for _, c := range columns {
		if c.Metered {
			tile := figure{Label: c.Label, Tone: c.Tone, Link: searchLink(search{Status: c.status})}
			for _, k := range stats.Kinds {
				tile.add(c.of(k))
			}
			all = append(all, tile)
		}
	}
	return all
}

func kindRows(stats engine.Stats) (rows []kindRow) {
	most := 1
	for _, k := range stats.Kinds {
		most = max(most, k.Unknown.Count+k.Pending.Count+k.Queued.Count)
	}
	for _, kind := range slices.Sorted(maps.Keys(stats.Kinds)) {
		row, filled := kindRow{Kind: kind}, 0.0
		for _, c := range columns {
			backlog := c.of(stats.Kinds[kind])
			row.Figures = append(row.Figures, figure{backlog, c.Label, c.Tone, searchLink(search{Kind: kind, Status: c.status})})
			if c.Metered && backlog.Count > 0 {
				share := 100 * float64(backlog.Count) / float64(most)
				row.Meter = append(row.Meter, segment{c.Tone, filled, share})
				filled += share
			}
		}
		rows = append(rows, row)
	}
	return rows
}
