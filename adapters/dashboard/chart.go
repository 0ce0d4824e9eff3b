package dashboard

import (
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

// A chart is as wide as its page, so its widths are percentages. Its heights are
// pixels, and overview.html draws its grid at the same.
const (
	chartFloor  = 146
	chartHeight = 128
	// minSegment keeps one unknown call among a million in sight.
	minSegment = 2
	// lastTick leaves room for a label.
	lastTick = 85
)

// series is a colour of the chart.
type series struct {
	Label, Tone string
	// status is the search that lists it.
	status string
	tally
}

// tally is a number of operations, and the address of their list.
type tally struct {
	Total int
	Link  string
}

type chart struct {
	Series []series
	Bars   []bar
	// Top is the count at the highest line.
	Top, Total int
	// From is the start of the first period.
	From string
}

type bar struct {
	Label, Tick string
	X, Width    float64
	// Counts is in the order of the series.
	Counts []tally
	tally
	Segments []segment
}

type segment struct {
	Tone          string
	Start, Length float64
}

func newChart(periods []engine.Period, w window) chart {
	c := chart{Series: []series{
		{Label: "Committed", Tone: "good", status: string(operation.StatusCommitted)},
		{Label: "Failed", Tone: "plain", status: failed},
		{Label: "Unresolved", Tone: "warn", status: unresolved},
	}}
	for i, period := range periods {
		slot := 100 / float64(len(periods))
		b := bar{Label: period.Start.Format("2 Jan, 15:04"), X: slot * (float64(i) + 0.12), Width: slot * 0.76}
		if period.Start.Truncate(w.tick).Equal(period.Start) && b.X < lastTick {
			b.Tick = period.Start.Format(w.tickLayout)
		}
		since, until := view.Stamp(period.Start), view.Stamp(period.Start.Add(w.Step))
		b.Link = searchLink(search{Since: since, Until: until})
		for j := range c.Series {
			s := &c.Series[j]
			t := tally{Link: searchLink(search{Status: s.status, Since: since, Until: until})}
			for _, status := range statusesOf(s.status) {
				t.Total += period.Counts[status]
			}
			if i == 0 {
				c.From, s.Link = b.Label, searchLink(search{Status: s.status, Since: since})
			}
			b.Counts, b.Total, s.Total = append(b.Counts, t), b.Total+t.Total, s.Total+t.Total
		}
		c.Bars, c.Top, c.Total = append(c.Bars, b), max(c.Top, b.Total), c.Total+b.Total
	}
	c.Top = roundUp(c.Top)
	for i, b := range c.Bars {
		y := float64(chartFloor)
		for s, t := range b.Counts {
			if t.Total > 0 {
				height := max(minSegment, chartHeight*float64(t.Total)/float64(c.Top))
				y -= height
				c.Bars[i].Segments = append(c.Bars[i].Segments, segment{c.Series[s].Tone, y, height})
			}
		}
	}
	return c
}

// roundUp returns the least number that is no less than n, and is round.
func roundUp(n int) int {
	unit := 1
	for n > 10*unit {
		unit *= 10
	}
	if n < 3*unit && unit > 1 {
		unit /= 2
	}
	return (n + unit - 1) / unit * unit
}
