package dashboard

import (
	"slices"

	"github.com/sekali-go/sekali/engine"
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
	states      []operation.State
	Total       int
}

type chart struct {
	Series []series
	Bars   []bar
	// Top is the count at the highest line.
	Top, Total int
}

type bar struct {
	Label, Tick string
	X, Width    float64
	// Counts is in the order of the series.
	Counts   []int
	Total    int
	Segments []segment
}

type segment struct {
	Tone          string
	Start, Length float64
}

func newChart(periods []engine.Period, w window) chart {
	c := chart{Series: []series{
		{Label: "Committed", Tone: "good", states: []operation.State{operation.StateCommitted}},
		{Label: "Failed", Tone: "plain", states: []operation.State{operation.StateFailed}},
		{Label: "Unresolved", Tone: "warn", states: []operation.State{operation.StateClaimed, operation.StateCallingExternal}},
	}}
	for i, period := range periods {
		slot := 100 / float64(len(periods))
		b := bar{Label: period.Start.Format("2 Jan, 15:04"), X: slot * (float64(i) + 0.12), Width: slot * 0.76, Counts: make([]int, len(c.Series))}
		if period.Start.Truncate(w.tick).Equal(period.Start) && b.X < lastTick {
			b.Tick = period.Start.Format(w.tickLayout)
		}
		for status, n := range period.Counts {
			if s := slices.IndexFunc(c.Series, func(s series) bool { return slices.Contains(s.states, status.State()) }); s >= 0 {
				b.Counts[s], b.Total = b.Counts[s]+n, b.Total+n
				c.Series[s].Total += n
			}
		}
		c.Bars, c.Top, c.Total = append(c.Bars, b), max(c.Top, b.Total), c.Total+b.Total
	}
	c.Top = roundUp(c.Top)
	for i, b := range c.Bars {
		y := float64(chartFloor)
		for s, n := range b.Counts {
			if n > 0 {
				height := max(minSegment, chartHeight*float64(n)/float64(c.Top))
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
