// Command bench measures sekali beside hand-written SQL, DBOS and River.
//
//	go run . table                           the main table of docs/performance.md
//	go run . -workload new -callers 1,256    the speed of any workload
//	go run . crash                           double charges; see docs/comparison.md
//
// It uses the PostgreSQL server at SEKALI_TEST_DATABASE_URL, where each run has a
// schema of its own that is dropped afterwards. -h lists the workloads.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

var (
	systems = []string{"sekali", "handwritten", "tuned", "dbos", "river"}
	stores  = []string{"postgres", "sqlite"}
	// quiet keeps each system's logging out of the figures.
	quiet = slog.New(slog.DiscardHandler)
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	if len(args) > 0 {
		switch args[0] {
		case "crash", "-crash":
			return crash(ctx, args[1:], out)
		case "table":
			return table(ctx, args[1:], out)
		case workerCommand:
			return worker(ctx, os.Stdin, out)
		}
	}
	o, err := parseOptions(args)
	if err != nil {
		return err
	}
	return speed(ctx, o, out)
}

type options struct {
	workloads, systems, stores, features []string
	callers                              []int
	duration                             time.Duration
	runs, payload, scopes, records       int
	json                                 bool
	cpuProfile, chart                    string
}

func parseOptions(args []string) (*options, error) {
	o := &options{workloads: []string{"new"}, systems: systems, stores: stores, callers: []int{1, 16, 256, 1024}}
	var names []string
	help := "`names` of workloads, or all (default new)"
	for _, w := range workloads {
		names = append(names, w.name)
		help += fmt.Sprintf("\n  %-11s%s", w.name, w.about)
	}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.Func("workload", help, choose(&o.workloads, names))
	flags.Func("systems", "`names` from "+strings.Join(systems, ",")+" (default all)", choose(&o.systems, systems))
	flags.Func("stores", "`names` from "+strings.Join(stores, ",")+" (default all)", choose(&o.stores, stores))
	flags.Func("features", "`names` from "+strings.Join(features, ",")+" that sekali uses; only Do takes metadata", choose(&o.features, features))
	flags.Func("callers", "`numbers` of concurrent callers (default 1,16,256,1024)", func(list string) error {
		o.callers = nil
		for item := range strings.SplitSeq(list, ",") {
			n, err := strconv.Atoi(item)
			if err != nil || n < 1 {
				return fmt.Errorf("%q is not a positive number", item)
			}
			o.callers = append(o.callers, n)
		}
		return nil
	})
	flags.DurationVar(&o.duration, "duration", 3*time.Second, "how long each run is timed, after a warm-up")
	flags.IntVar(&o.runs, "runs", 1, "runs of each system, in turns; the medians are reported")
	flags.IntVar(&o.payload, "payload", 140, "`bytes` of a request's JSON; a result has 110 more")
	flags.IntVar(&o.scopes, "scopes", 1, "scopes that the keys are spread over")
	flags.IntVar(&o.records, "records", 0, "records stored beforehand (default 10,000; reconcile 200,000; large 3,000,000)")
	flags.BoolVar(&o.json, "json", false, "print JSON lines instead of a table")
	flags.StringVar(&o.cpuProfile, "cpuprofile", "", "`file` for a profile of the timed part of the first system's last run")
	flags.StringVar(&o.chart, "chart", "", "SVG `file` to draw the rates in")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	switch {
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case o.duration <= 0 || o.runs < 1 || o.scopes < 1 || o.records < 0:
		return nil, errors.New("-duration, -runs, -scopes and -records must be positive")
	case o.payload < minPayload || o.payload > maxPayload:
		return nil, fmt.Errorf("-payload must be from %d to %d", minPayload, maxPayload)
	}
	return o, nil
}

// choose parses a flag that lists some of the known names.
func choose(chosen *[]string, known []string) func(string) error {
	return func(list string) error {
		if list == "all" {
			*chosen = known
			return nil
		}
		*chosen = strings.Split(list, ",")
		for _, name := range *chosen {
			if !slices.Contains(known, name) {
				return fmt.Errorf("%q is not one of %s", name, strings.Join(known, ", "))
			}
		}
		return nil
	}
}
