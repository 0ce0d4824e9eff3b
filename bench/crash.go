package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// contender is one row of the comparison.
type contender struct {
	name string
	// stuckAfter is how long after the last final answer its open payments count as
	// stuck. It is well over the longest that its recovery can take.
	stuckAfter time.Duration
	// providers are those that it can be used with.
	providers []string
}

var contenders = []contender{
	{"handwritten", 15 * time.Second, allProviders},
	{"dbos", 30 * time.Second, allProviders},
	{"dbos-asking", 30 * time.Second, withLookup},
	// A dead leader's term is 15 s, the rescuer runs every 30 s, and the scheduler every 5 s.
	{"river", 2 * time.Minute, allProviders},
	{"river-asking", 2 * time.Minute, withLookup},
	{"sekali", 15 * time.Second, allProviders},
	{"sekali-absent-after", 30 * time.Second, withLookup},
	{"sekali-resend-within", 30 * time.Second, []string{deduplicating, noLookup}},
}

// The providers. Only the last two treat a repeated key as one payment.
const plain, lagging, deduplicating, noLookup = "plain", "lagging", "deduplicating", "no-lookup"

var (
	withLookup   = []string{plain, lagging, deduplicating}
	allProviders = []string{plain, lagging, deduplicating, noLookup}
)

const (
	lookupLag       = 2 * time.Second
	providerLatency = 50 * time.Millisecond
	callTimeout     = 3 * time.Second
)

type crashOptions struct {
	systems, providers             []string
	payments, clients, kills, runs int
	lost                           float64
	stuckAfter                     time.Duration
}

// crash runs the same payments through each system while its process is killed, and
// prints what the provider's ledger says of them.
func crash(ctx context.Context, args []string, out io.Writer) error {
	o := crashOptions{providers: allProviders}
	for _, c := range contenders {
		o.systems = append(o.systems, c.name)
	}
	flags := flag.NewFlagSet("bench crash", flag.ContinueOnError)
	flags.Func("systems", fmt.Sprint("`names` from ", o.systems, " (default all)"), choose(&o.systems, o.systems))
	flags.Func("providers", fmt.Sprint("`names` from ", o.providers, " (default all)"), choose(&o.providers, o.providers))
	flags.IntVar(&o.payments, "payments", 1000, "payments in a run")
	flags.IntVar(&o.clients, "clients", 32, "concurrent clients")
	flags.IntVar(&o.kills, "kills", 10, "times that the worker is killed in a run")
	flags.IntVar(&o.runs, "runs", 3, "runs of each system with each provider")
	flags.Float64Var(&o.lost, "lost", 0.05, "share of the provider's answers that is lost")
	flags.DurationVar(&o.stuckAfter, "stuck-after", 0, "how long without a final answer ends a run (default 15s to 2m, by system)")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 || o.clients < 1 || o.runs < 1 || o.kills < 0 || o.payments < (o.kills+2)*o.clients || o.lost < 0 || o.lost > 1 || o.stuckAfter < 0 {
		return errors.New("crash takes only flags: -clients and -runs above 0, -lost from 0 to 1, and -payments of at least clients × (kills + 2)")
	}
	const columns = "%-20s  %-13s  %13s  %15s  %13s\n"
	fmt.Fprintf(out, columns, "system", "provider", "charged twice", "charged, unpaid", "never charged")
	for _, c := range contenders {
		if !slices.Contains(o.systems, c.name) {
			continue
		}
		// Most of a run is waiting, so the providers go side by side.
		providers := slices.DeleteFunc(slices.Clone(o.providers), func(p string) bool { return !slices.Contains(c.providers, p) })
		tallies := make([][]tally, len(providers))
		group, ctx := errgroup.WithContext(ctx)
		for i, provider := range providers {
			group.Go(func() error {
				for seed := range uint64(o.runs) { //nolint:gosec // It is positive.
					t, err := crashRun(ctx, o, c, provider, seed)
					if err != nil {
						return fmt.Errorf("%s with the %s provider: %w", c.name, provider, err)
					}
					fmt.Fprintf(os.Stderr, "run %d of %s with the %s provider: %+v\n", seed+1, c.name, provider, t)
					tallies[i] = append(tallies[i], t)
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for i, runs := range tallies {
			fmt.Fprintf(out, columns, c.name, providers[i], spread(runs, func(t tally) int { return t.twice }),
				spread(runs, func(t tally) int { return t.unpaid }), spread(runs, func(t tally) int { return t.uncharged }))
		}
	}
	return nil
}

// spread gives the least and the greatest of a count.
func spread(runs []tally, count func(tally) int) string {
	least, most := count(runs[0]), count(runs[0])
	for _, t := range runs {
		least, most = min(least, count(t)), max(most, count(t))
	}
	if least == most {
		return fmt.Sprint(least)
	}
	return fmt.Sprint(least, "–", most)
}
