//go:build linux

package crashtest_test

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/crashtest"
	"github.com/sekali-go/sekali/internal/crashtest/judge"
	"github.com/sekali-go/sekali/internal/testdb"
)

var (
	long = flag.Bool("long", false, "make 50,000 payments on each store, one store at a time")
	seed = flag.Uint64("seed", 0, "the seed of the payments and the faults; 0 picks one")
)

func TestCrashes(t *testing.T) {
	config := crashtest.Config{Payments: 800, Clients: 24, Kills: 12, Pauses: 3, Outages: 2, Cuts: 18, ReviewAfter: 2 * time.Second}
	if *long {
		config = crashtest.Config{Payments: 50_000, Clients: 64, Kills: 200, Pauses: 18, Outages: 12, Cuts: 600, ReviewAfter: 15 * time.Second}
	}
	config.Binary, config.Seed = crashtest.Build(t), cmp.Or(*seed, rand.Uint64N(1e9)+1)

	stores := []string{"sqlite", "postgres"}
	if os.Getenv(testdb.CitusVariable) != "" {
		stores[1] = "citus"
	}
	for _, store := range stores {
		t.Run(store+" keeps every promise", func(t *testing.T) {
			if !*long {
				t.Parallel()
			}
			config := config
			config.Postgres, config.Citus = store != "sqlite", store == "citus"
			if config.Citus && os.Getenv(testdb.RestartVariable) == "" {
				config.Outages = 0
			}
			report := crashtest.Run(t, config)
			t.Log(report)
			for _, problem := range report.Problems() {
				t.Error(problem)
			}
		})
	}

	t.Run("a client that resends is caught", func(t *testing.T) {
		t.Parallel()
		report := crashtest.Run(t, crashtest.Config{Binary: config.Binary, Seed: config.Seed, Payments: 400, Clients: 24, ReviewAfter: time.Second, Resend: true})
		if len(report.Verdict[judge.SentTwice]) == 0 || len(report.Verdict[judge.ChargedTwice]) == 0 || len(report.Problems()) == 0 {
			t.Errorf("the judge missed it: %s", report)
		}
	})
}

func TestAFaultThatNeverHappenedFailsTheRun(t *testing.T) {
	report := crashtest.Report{Faults: map[string]int{"happened": 1, "did not": 0}}
	if problems := report.Problems(); len(problems) != 1 || !strings.Contains(problems[0], "did not") {
		t.Errorf("the problems are %q", problems)
	}
}
