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
		config := config
		config.Postgres, config.Citus = store != "sqlite", store == "citus"
		if config.Citus && os.Getenv(testdb.RestartVariable) == "" {
			config.Outages = 0
		}
		keepsEveryPromise(t, store, config)
	}

	restored := crashtest.Config{
		Binary: config.Binary, Seed: config.Seed, Clients: config.Clients, ReviewAfter: config.ReviewAfter,
		Payments: max(config.Payments/5, 600), Kills: max(config.Kills/5, 4), Restore: crashtest.Backup,
	}
	keepsEveryPromise(t, "a restored sqlite", restored)
	restored.Postgres = true
	keepsEveryPromise(t, "a restored postgres", restored)
	restored.Restore = crashtest.Failover
	keepsEveryPromise(t, "a promoted standby", restored)

	t.Run("a client that resends is caught", func(t *testing.T) {
		t.Parallel()
		report := crashtest.Run(t, crashtest.Config{Binary: config.Binary, Seed: config.Seed, Payments: 400, Clients: 24, ReviewAfter: time.Second, Resend: true})
		if len(report.Verdict[judge.SentTwice]) == 0 || len(report.Verdict[judge.ChargedTwice]) == 0 || len(report.Problems()) == 0 {
			t.Errorf("the judge missed it: %s", report)
		}
	})
}

func keepsEveryPromise(t *testing.T, name string, config crashtest.Config) {
	t.Run(name+" keeps every promise", func(t *testing.T) {
		if !*long {
			t.Parallel()
		}
		report := crashtest.Run(t, config)
		t.Log(report)
		for _, problem := range report.Problems() {
			t.Error(problem)
		}
	})
}

func TestAFaultThatNeverHappenedFailsTheRun(t *testing.T) {
	report := crashtest.Report{Faults: map[string]int{"happened": 1, "did not": 0}, Verdict: judge.Verdict{}}
	for _, finding := range judge.Met() {
		report.Verdict[finding] = []*judge.Case{{}}
	}
	delete(report.Verdict, judge.WokeLate)
	problems := report.Problems()
	if len(problems) != 2 || !strings.Contains(problems[0], "did not") || !strings.Contains(problems[1], string(judge.WokeLate)) {
		t.Errorf("the problems are %q", problems)
	}
}
