//go:build linux

package crashtest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sekali-go/sekali/internal/crashtest/judge"
	"github.com/sekali-go/sekali/internal/crashtest/plan"
)

// Report is what came of a run.
type Report struct {
	Config
	Verdict judge.Verdict
	// Faults counts those that happened. One that was asked for and never did is zero.
	Faults map[string]int
	// Ends counts the payments by the status of their call's record.
	Ends map[string]int
	// Calls counts those that reached the providers, and Movements those that moved money.
	Calls, Movements int

	// Stormed is how long the faults lasted, and Took the whole.
	Stormed, Took time.Duration
	// AfterKill has, sorted, the time from a worker's kill and restart to the
	// settlement of each call that the provider had taken from it.
	AfterKill []time.Duration
	// AfterRestart has the same for all that settled, with no caller, after the
	// last restart of all processes.
	AfterRestart []time.Duration
}

func (report *Report) measure(r *run, restarted time.Time) {
	for _, c := range r.cases {
		if c.Record != nil && c.Record.SettledAt.After(restarted) {
			report.AfterRestart = append(report.AfterRestart, c.Record.SettledAt.Sub(restarted))
		}
	}
	seen := map[*judge.Case]bool{}
	for _, o := range r.orphans {
		if seen[o.Case] || o.Record == nil || !o.Record.SettledAt.After(o.at) || len(o.Lines) != 1 {
			continue
		}
		if calls := o.Lines[0].Calls; len(calls) == 1 && calls[0].Acted() && calls[0].At.Before(o.at) {
			seen[o.Case] = true
			report.AfterKill = append(report.AfterKill, o.Record.SettledAt.Sub(o.at))
		}
	}
	slices.Sort(report.AfterRestart)
	slices.Sort(report.AfterKill)
}

func (report *Report) tally(cases []*judge.Case) {
	report.Ends = map[string]int{}
	for _, c := range cases {
		switch {
		case c.Way == plan.Once:
			report.Ends["made by a Once handler"]++
		case c.Record == nil:
			report.Ends["not stored: the subject was taken"]++
		default:
			report.Ends[string(c.Record.Status)]++
		}
		for _, line := range c.Lines {
			report.Calls += len(line.Calls)
			report.Movements += line.Moved
		}
	}
}

// expected returns the situations that the run has to have met.
func (c Config) expected() []judge.Finding {
	if c.Restore != "" {
		return judge.MetInRestores()
	}
	return judge.Met()
}

// Problems lists the promises that were broken, with a few cases of each, and the
// faults and situations that never happened.
func (report *Report) Problems() (problems []string) {
	for _, finding := range judge.Broken() {
		cases := report.Verdict[finding]
		for _, c := range cases[:min(3, len(cases))] {
			problems = append(problems, fmt.Sprintf("%s (%d), such as %s", finding, len(cases), c))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(report.Faults)) {
		if report.Faults[name] == 0 {
			problems = append(problems, "asked for, but never happened: "+name)
		}
	}
	for _, finding := range report.expected() {
		if len(report.Verdict[finding]) == 0 {
			problems = append(problems, "asked for, but never happened: "+string(finding))
		}
	}
	return problems
}

func (report *Report) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "seed %d: %d payments, %d calls at the providers, %d moved money; %s under faults, %s in all\n",
		report.Seed, report.Payments, report.Calls, report.Movements, report.Stormed.Round(time.Second), report.Took.Round(time.Second))
	findings := func(title string, findings []judge.Finding) {
		fmt.Fprintln(&text, title)
		for _, finding := range findings {
			fmt.Fprintf(&text, "%8d  %s\n", len(report.Verdict[finding]), finding)
		}
	}
	counts := func(title string, counts map[string]int) {
		fmt.Fprintln(&text, title)
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			fmt.Fprintf(&text, "%8d  %s\n", counts[name], name)
		}
	}
	times := func(what string, sorted []time.Duration) {
		if n := len(sorted); n > 0 {
			fmt.Fprintf(&text, "%8d  %s: median %.1f s, 99th percentile %.1f s, longest %.1f s\n",
				n, what, sorted[n/2].Seconds(), sorted[n*99/100].Seconds(), sorted[n-1].Seconds())
		}
	}
	findings("Must be zero", judge.Broken())
	findings("Counted apart", judge.Apart())
	findings("Must be above zero", report.expected())
	counts("Payments", report.Ends)
	counts("Faults", report.Faults)
	fmt.Fprintln(&text, "From restart to settlement")
	times("calls at the provider when their worker was killed", report.AfterKill)
	times("operations open when all processes were killed", report.AfterRestart)
	return text.String()
}
