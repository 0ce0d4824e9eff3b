package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"time"
)

// tableRow is one of sekali's workloads in the main table.
type tableRow struct {
	label, workload string
	scopes          int
}

// tableHeat is the rows that share their peers, which run the first row's workload.
type tableHeat struct {
	callers          int
	rows             []tableRow
	peers            []string
	payload, records int
}

var (
	checkoutRow = tableRow{label: "checkout by `With` and `BatchHook`", workload: "checkout"}
	hookRow     = tableRow{label: "`Hook`", workload: "hook"}
	plainRow    = tableRow{label: "plain `Do`", workload: "new"}

	tableHeats = []tableHeat{
		{callers: 256, peers: trio[1:], rows: []tableRow{checkoutRow, {label: "checkout by `SubmitTx`, `Do` and `Hook`", workload: "outbox"}}},
		{callers: 1, peers: trio[1:], rows: []tableRow{checkoutRow}},
		{callers: 256, peers: trio[1:], rows: []tableRow{{label: "`BatchHook`", workload: "batchhook"}, hookRow}},
		{callers: 1, peers: trio[1:], rows: []tableRow{hookRow}},
		{callers: 256, peers: trio[1:], rows: []tableRow{{label: "`Local`", workload: "local"}}},
		{callers: 256, peers: pair[1:], rows: []tableRow{{label: "`InTx` over HTTP", workload: "intx"}}},
		{callers: 1, peers: pair[1:], rows: []tableRow{plainRow}},
		{callers: 16, peers: pair[1:], rows: []tableRow{plainRow}},
		{callers: 256, peers: []string{"handwritten", "dbos"}, rows: []tableRow{plainRow, {"plain `Do`, 10,000 scopes", "new", 10_000}}},
		{callers: 1024, peers: pair[1:], rows: []tableRow{plainRow}},
		{callers: 256, peers: trio[1:], rows: []tableRow{{label: "plain `Do`, 100 KB payloads", workload: "new"}}, payload: 100_000},
		{callers: 1, peers: pair[1:], rows: []tableRow{{label: "replay", workload: "replay"}}, records: 1000},
	}
)

// table prints the main table of docs/performance.md, as Markdown.
func table(ctx context.Context, args []string, out io.Writer) error {
	base, _ := parseOptions(nil) // The defaults are valid.
	flags := flag.NewFlagSet("bench table", flag.ContinueOnError)
	flags.DurationVar(&base.duration, "duration", time.Second, "how long each run is timed, after a warm-up")
	flags.IntVar(&base.runs, "runs", 3, "runs of each system, in turns; the medians are reported")
	flags.StringVar(&base.chart, "chart", "", "SVG `file` to draw the checkout and the plain call in")
	soak := flags.Duration("soak", 5*time.Minute, "how long the one run with a purge lasts; 0 leaves it out")
	most := flags.Int("callers", 1024, "the most callers that a row gets")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 || base.duration <= 0 || base.runs < 1 || *most < 1 || *soak < 0 {
		return errors.New("table takes only flags, and -duration, -runs and -callers must be positive")
	}

	fmt.Fprint(out, "| workload | callers | sekali, a second | p99 | × hand-written | × tuned | × DBOS |\n|---|---:|---:|---:|---:|---:|---:|\n")
	var charted [][]line
	for _, h := range tableHeats {
		lines, err := heat(ctx, base.runs, h.entrants(*base), "postgres", min(h.callers, *most))
		if err != nil {
			return err
		}
		peers := lines[len(h.rows):]
		for i, row := range h.rows {
			ours := lines[i]
			fmt.Fprintf(out, "| %s | %d | %.0f | %.1f ms |", row.label, ours.Callers, ours.OpsPerSec, ours.P99)
			for _, system := range []string{"handwritten", "tuned", "dbos"} {
				if peer := slices.Index(h.peers, system); peer >= 0 {
					fmt.Fprintf(out, " %.2f", ours.OpsPerSec/peers[peer].OpsPerSec)
				}
				fmt.Fprint(out, " |")
			}
			fmt.Fprintln(out)
		}
		if h.rows[0] == checkoutRow || h.rows[0] == plainRow {
			charted = append(charted, append(lines[:1:1], peers...))
		}
	}
	if base.chart != "" {
		if err := os.WriteFile(base.chart, chart(charted), 0o644); err != nil { //nolint:gosec // It is made to be published.
			return err
		}
	}
	if base.duration = *soak; *soak == 0 {
		return nil
	}
	lines, err := heat(ctx, 1, []entrant{{base, workloadNamed("soak"), "sekali"}}, "postgres", min(256, *most))
	if err == nil {
		l := lines[0]
		_, err = fmt.Fprintf(out, "\nOver %v with a purge: %.0f a second in the first tenth and %.0f in the last, which is %.2f of it, with a p99 of %.0f ms.\n",
			*soak, l.initial, l.OpsPerSec, l.OpsPerSec/l.initial, l.P99)
	}
	return err
}

// entrants returns one for each row, and then one for each peer.
func (h tableHeat) entrants(o options) (all []entrant) {
	o.payload, o.records = cmp.Or(h.payload, o.payload), h.records
	for _, row := range h.rows {
		own := o
		own.scopes = cmp.Or(row.scopes, o.scopes)
		all = append(all, entrant{&own, workloadNamed(row.workload), "sekali"})
	}
	for _, peer := range h.peers {
		all = append(all, entrant{&o, all[0].workload, peer})
	}
	return all
}

func workloadNamed(name string) workload {
	return workloads[slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })]
}
