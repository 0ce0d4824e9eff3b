package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
)

// line is one system's figures.
type line struct {
	Workload  string  `json:"workload"`
	System    string  `json:"system"`
	Store     string  `json:"store"`
	Callers   int     `json:"callers"`
	OpsPerSec float64 `json:"ops_per_sec"`
	P50       float64 `json:"p50_ms"`
	P99       float64 `json:"p99_ms"`
	bytes     float64
	// initial is the rate at the start of a soak.
	initial float64
}

func speed(ctx context.Context, o *options, out io.Writer) error {
	var heats [][]line
	for _, w := range workloads {
		for _, store := range o.stores {
			for _, callers := range o.callers {
				var entrants []entrant
				for _, system := range o.systems {
					if slices.Contains(o.workloads, w.name) && w.has(system, store) {
						entrants = append(entrants, entrant{o, w, system})
					}
				}
				lines, err := heat(ctx, o.runs, entrants, store, callers)
				if err == nil && len(lines) > 0 {
					err = report(out, o, lines, len(heats) == 0)
					heats = append(heats, lines)
				}
				if err != nil {
					return err
				}
			}
		}
	}
	if len(heats) == 0 {
		return errors.New("none of these systems runs these workloads on these stores")
	}
	if o.chart != "" {
		return os.WriteFile(o.chart, chart(heats), 0o644) //nolint:gosec // It is made to be published.
	}
	return nil
}

// entrant is one system on one workload.
type entrant struct {
	options  *options
	workload workload
	system   string
}

// heat runs entrants in turns, so that a change in the machine's load meets them all,
// and returns each one's medians.
func heat(ctx context.Context, rounds int, entrants []entrant, store string, callers int) ([]line, error) {
	runs := make([][]line, len(entrants))
	for range rounds {
		for i, e := range entrants {
			l, err := runTrial(ctx, e.options, line{Workload: e.workload.name, System: e.system, Store: store, Callers: callers}, e.workload.run)
			if err != nil {
				return nil, fmt.Errorf("%s, %s on %s, %d callers: %w", e.workload.name, e.system, store, callers, err)
			}
			runs[i] = append(runs[i], l)
		}
	}
	lines := make([]line, len(runs))
	for i := range runs {
		lines[i] = medians(runs[i])
	}
	return lines, nil
}

func medians(runs []line) line {
	median := func(field func(line) float64) float64 {
		values := make([]float64, len(runs))
		for i, l := range runs {
			values[i] = field(l)
		}
		slices.Sort(values)
		return math.Round((values[len(values)/2]+values[(len(values)-1)/2])/2*1000) / 1000
	}
	m := runs[0]
	m.OpsPerSec = median(func(l line) float64 { return l.OpsPerSec })
	m.P50 = median(func(l line) float64 { return l.P50 })
	m.P99 = median(func(l line) float64 { return l.P99 })
	m.bytes = median(func(l line) float64 { return l.bytes })
	m.initial = median(func(l line) float64 { return l.initial })
	return m
}

// report prints one heat. A peer's row says how many times its rate sekali reached.
func report(out io.Writer, o *options, lines []line, first bool) error {
	const columns = "%-10s  %-8s  %7v  %-11s  %9s  %8s  %8s  %8s  %9s\n"
	if first && !o.json {
		fmt.Fprintf(out, columns, "workload", "store", "callers", "system", "ops/s", "p50 ms", "p99 ms", "bytes/op", "sekali is")
	}
	ours := slices.IndexFunc(lines, func(l line) bool { return l.System == "sekali" })
	for i, l := range lines {
		var ratio float64
		if ours >= 0 && ours != i {
			ratio = lines[ours].OpsPerSec / l.OpsPerSec
		} else if l.initial > 0 {
			ratio = l.OpsPerSec / l.initial
		}
		var err error
		if o.json {
			err = json.NewEncoder(out).Encode(l)
		} else {
			_, err = fmt.Fprintf(out, columns, l.Workload, l.Store, l.Callers, l.System,
				figure("%.0f", l.OpsPerSec), figure("%.2f", l.P50), figure("%.2f", l.P99), figure("%.0f", l.bytes), figure("%.2f×", ratio))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// figure formats a value, of which zero means that it does not apply.
func figure(format string, value float64) string {
	if value == 0 {
		return "-"
	}
	return fmt.Sprintf(format, value)
}
