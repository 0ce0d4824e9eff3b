//go:build linux

package crashtest

import (
	"context"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sekali-go/sekali/internal/crashtest/judge"
	"github.com/sekali-go/sekali/internal/crashtest/plan"
	"github.com/sekali-go/sekali/internal/crashtest/scratch"
)

// Config says what a run does.
type Config struct {
	// Binary is what [Build] returned.
	Binary   string
	Postgres bool
	// Citus has PostgreSQL be the cluster that [testdb.CitusVariable] names.
	Citus bool
	// Seed fixes the payments, and the faults' places among them. It cannot fix
	// what each process is doing when one lands.
	Seed     uint64
	Payments int
	// Clients is how many payments are worked on at once.
	Clients int
	Kills   int
	Pauses  int
	// Outages are stops of PostgreSQL or of a worker of Citus, or spells of failing writes on SQLite.
	Outages int
	// Cuts are PostgreSQL's lost acknowledgements.
	Cuts int
	// Restore says how the database comes to forget, if it does.
	Restore Restore
	// These are as in [plan.Node].
	ReviewAfter time.Duration
	Resend      bool
}

func (c Config) load() plan.Load {
	return plan.Load{Seed: c.Seed, Payments: c.Payments, Restorable: c.Restore != ""}
}

// Build compiles the children's program. It leaves the race detector out, which
// would slow them too much to keep their deadlines.
func Build(t testing.TB) (binary string) {
	t.Helper()
	dir := scratch.New(t)
	binary = filepath.Join(dir.Path, "node")
	build := dir.Command(syscall.SIGKILL, "go", "build", "-race=false", "-buildvcs=false", "-ldflags=-s -w", "-o", binary,
		"github.com/sekali-go/sekali/internal/crashtest/node")
	build.Dir, build.Env = "", append(os.Environ(), "GOTMPDIR="+dir.Path)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, output)
	}
	return binary
}

type run struct {
	Config
	t      testing.TB
	random *rand.Rand
	db     *database
	http   *http.Client
	turn   atomic.Int64

	provider                          *process
	workers, reconcilers, dispatchers []*process

	faulting, cutting sync.WaitGroup
	// calm is closed when the faults are over.
	calm chan struct{}

	cases  []*judge.Case
	ledger plan.Ledger

	// mu guards these, and the cases' answers.
	mu      sync.Mutex
	faults  map[string]int
	orphans []orphan
}

func (r *run) processes() []*process { return slices.Concat(r.workers, r.reconcilers, r.dispatchers) }

// Run makes the payments under faults, lets everything come to rest, and reports.
// It fails the test only if it cannot do that: the verdict is the caller's to read.
func Run(t testing.TB, config Config) *Report {
	t.Helper()
	t.Logf("seed %d", config.Seed)
	ctx := t.Context()
	r := setUp(t, config)
	report := &Report{Config: config}

	began := time.Now()
	r.payUnderFaults(ctx)
	report.Stormed = time.Since(began)

	// No caller helps until the reconcilers and the dispatchers have done their part.
	must(t, r.tellProvider(ctx, http.MethodPost, "/heal", nil, nil))
	restarted := time.Now()
	r.startAll()
	rested := r.converge(ctx, func(judge.Verdict) {}, judge.Stranded)
	report.measure(r, restarted)

	if report.Verdict = rested; len(rested[judge.Stranded]) == 0 {
		r.outwaitWindows()
		r.askAgain(ctx, r.cases) // Every final answer has to be the same as before.
		report.Verdict = r.converge(ctx, func(v judge.Verdict) { r.askAgain(ctx, v[judge.Unanswered]) }, judge.Stranded, judge.Unanswered)
	}
	if r.db.pooled != nil {
		r.count(pooledCommit, int(r.db.pooled.commits.Load()))
	}
	report.Faults = r.faults
	maps.Copy(report.Faults, r.ledger.Faults)
	report.tally(r.cases)
	report.Took = time.Since(began)
	return report
}

func setUp(t testing.TB, config Config) *run {
	t.Helper()
	r := &run{
		Config: config, t: t, faults: map[string]int{}, calm: make(chan struct{}),
		random: rand.New(rand.NewPCG(config.Seed, 0)), //nolint:gosec // Runs are meant to be repeatable.
		http:   &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2 * config.Clients}},
	}
	t.Cleanup(r.http.CloseIdleConnections)
	for _, p := range config.load().List() {
		r.cases = append(r.cases, &judge.Case{Payment: p})
	}
	dir := scratch.New(t)
	switch {
	case config.Citus:
		r.db = newCitus(t)
	case config.Restore == Failover:
		r.db = newReplicated(t)
	case config.Postgres && config.Restore == Backup:
		r.db = newDumped(t)
	case config.Postgres:
		r.db = newPostgres(t)
	default:
		r.db = newSQLite(dir)
	}
	must(t, r.db.create(t.Context()))

	r.provider = newProcess(t, dir, config.Binary, plan.Node{Role: plan.Provider, Load: config.load()})
	start := func(role string, n int) (group []*process) {
		for i := range n {
			node := plan.Node{
				Role: role, Database: r.db.sources[i%len(r.db.sources)], Provider: r.provider.url,
				ReviewAfter: config.ReviewAfter, Resend: config.Resend,
				Dispatch: role == plan.Dispatcher || role == plan.Worker && config.Restore == "",
			}
			group = append(group, newProcess(t, dir, config.Binary, node))
		}
		return group
	}
	r.workers, r.reconcilers = start(plan.Worker, 3), start(plan.Reconciler, 2)
	if config.Restore != "" {
		r.dispatchers = start(plan.Dispatcher, 1)
	}
	for _, p := range append(r.processes(), r.provider) {
		must(t, p.awaitReady())
	}
	var holds map[int64]string
	must(t, r.tellProvider(t.Context(), http.MethodPost, "/holds", nil, &holds))
	for _, c := range r.cases {
		c.Hold = holds[c.Amount]
	}
	return r
}

// payUnderFaults ends by killing every worker and reconciler at once, under load.
func (r *run) payUnderFaults(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	var paying errgroup.Group
	paying.SetLimit(r.Clients)
	last := len(r.cases) - 2*r.Clients
	due := r.schedule(last)
	pursue := func(c *judge.Case) {
		paying.Go(func() error {
			r.pursue(ctx, c)
			return nil
		})
	}
	if r.Restore != "" {
		r.scheduleRestore(ctx, due, pursue)
	}
	for i, c := range r.cases {
		if r.t.Failed() {
			break
		}
		for _, begin := range due[i] {
			begin()
		}
		if i == last {
			r.faulting.Wait()
		}
		pursue(c)
	}
	r.faulting.Wait()
	r.killAll()
	stop()
	close(r.calm)
	r.cutting.Wait()
	_ = paying.Wait() // No client returns an error.
	if r.t.Failed() {
		r.t.FailNow()
	}
}

func (r *run) killAll() {
	for _, p := range r.processes() {
		_ = p.cmd.Process.Kill() // The loop below waits for them.
	}
	for _, p := range r.processes() {
		p.kill()
	}
}

func (r *run) startAll() {
	for _, p := range r.processes() {
		must(r.t, p.start())
	}
	for _, p := range r.processes() {
		must(r.t, p.awaitReady())
	}
}

// converge judges again and again, until no case has one of the findings or waiting is of no use.
func (r *run) converge(ctx context.Context, between func(judge.Verdict), left ...judge.Finding) judge.Verdict {
	for until := time.Now().Add(waitLimit); ; {
		began := time.Now()
		must(r.t, r.gather(ctx))
		verdict := judge.Judge(r.cases)
		lost := len(verdict[judge.ChargedTwice]) > 0 // No waiting undoes that.
		if lost || time.Now().After(until) || !slices.ContainsFunc(left, func(f judge.Finding) bool { return len(verdict[f]) > 0 }) {
			return verdict
		}
		took := time.Since(began)
		between(verdict)
		time.Sleep(max(200*time.Millisecond, took/2)) // Judging must not take the machine from what is judged.
	}
}

// outwaitWindows returns once the provider has forgotten the first payment that waits for that.
func (r *run) outwaitWindows() {
	if i := slices.IndexFunc(r.cases, func(c *judge.Case) bool { return c.Script == plan.WindowEnds && len(c.Lines) > 0 }); i >= 0 {
		time.Sleep(time.Until(r.cases[i].Lines[0].Calls[0].At.Add(plan.Window)))
	}
}

// askAgain makes each payment's requests once more, except where the subject was taken.
// An operator then retries what is flagged, whether or not that should be refused.
func (r *run) askAgain(ctx context.Context, cases []*judge.Case) {
	var asking errgroup.Group
	asking.SetLimit(r.Clients / 2)
	for _, c := range cases {
		taken := slices.ContainsFunc(c.Answers, func(t judge.Told) bool { return t.Outcome == plan.Taken })
		asking.Go(func() error {
			if !taken {
				r.ask(ctx, c, pay, waitLimit)
			}
			if c.Cancel {
				r.ask(ctx, c, cancel, waitLimit)
			}
			if c.Record != nil && c.Record.Review != "" && !c.CallerCanRepeat() {
				r.ask(ctx, c, retry, waitLimit)
			}
			return nil
		})
	}
	_ = asking.Wait() // No client returns an error.
}
