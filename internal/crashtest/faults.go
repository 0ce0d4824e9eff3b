//go:build linux

package crashtest

import (
	"errors"
	"math/rand/v2"
	"os"
	"regexp"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sekali-go/sekali/internal/crashtest/judge"
	"github.com/sekali-go/sekali/internal/crashtest/plan"
)

// The faults that the run itself causes. The providers count their own.
const (
	workerKilled     = "SIGKILL of a worker"
	reconcilerKilled = "SIGKILL of a reconciler"
	workerPaused     = "SIGSTOP of a worker"
	reconcilerPaused = "SIGSTOP of a reconciler"
	writesFailed     = "SQLite: spell of failing writes"
	databaseStopped  = "PostgreSQL: immediate stop"
	insertCut        = "PostgreSQL: cut after an insert's commit"
	updateCut        = "PostgreSQL: cut after an update's commit"
	commitCut        = "PostgreSQL: cut after a hook's or a handler's commit"
	pooledCommit     = "PostgreSQL: commit by way of PgBouncer"
)

// schedule returns the faults that are due before each of n payments. Each sort is
// spread over the whole run, at seeded places.
func (r *run) schedule(n int) map[int][]func() {
	due := map[int][]func(){}
	spread := func(name string, times int, begin func(i int)) {
		if times > 0 {
			r.count(name, 0)
		}
		for i := range times {
			// The first payments go undisturbed, so that the first fault finds work in flight.
			at := r.Clients + int((float64(i)+r.random.Float64())*float64(n-r.Clients)/float64(times))
			due[at] = append(due[at], func() { begin(i) })
		}
	}
	onOneOf := func(name string, times int, group []*process, fault func(*process) (happened bool, err error)) {
		random := rand.New(rand.NewPCG(r.Seed, r.random.Uint64())) //nolint:gosec // Faults are meant to be repeatable.
		spread(name, times, func(int) {
			p := seize(group, random.IntN(len(group)))
			r.begin(name, &p.busy, func() (bool, error) { return fault(p) })
		})
	}
	onOneOf(workerKilled, r.Kills-r.Kills/4, r.workers, r.killAndRestart)
	onOneOf(reconcilerKilled, r.Kills/4, r.reconcilers, r.killAndRestart)
	onOneOf(workerPaused, r.Pauses-r.Pauses/3, r.workers, pause)
	onOneOf(reconcilerPaused, r.Pauses/3, r.reconcilers, pause)
	if !r.Postgres {
		onOneOf(writesFailed, r.Outages, r.processes(), r.failWrites)
		return due
	}

	var outage sync.Mutex
	spread(databaseStopped, r.Outages, func(int) {
		outage.Lock()
		r.begin(databaseStopped, &outage, func() (bool, error) { return true, r.db.restart() })
	})
	for _, sort := range []struct {
		name string
		tag  *regexp.Regexp
	}{{insertCut, inserted}, {updateCut, updated}, {commitCut, committed}} {
		spread(sort.name, r.Cuts/3, func(i int) { r.cutNext(sort.name, []*cutter{r.db.direct, r.db.pooled}[i%2], sort.tag) })
	}
	return due
}

// seize returns a process that no fault is at work on, preferably the chosen one.
func seize(group []*process, chosen int) *process {
	for ; ; time.Sleep(5 * time.Millisecond) {
		for i := range group {
			if p := group[(chosen+i)%len(group)]; p.busy.TryLock() {
				return p
			}
		}
	}
}

// begin runs a fault beside the payments, and then releases what it was given.
func (r *run) begin(name string, held *sync.Mutex, fault func() (happened bool, err error)) {
	r.faulting.Go(func() {
		defer held.Unlock()
		if happened, err := fault(); err != nil {
			r.t.Errorf("%s: %v", name, err)
		} else if happened {
			r.count(name, 1)
		}
	})
}

func (r *run) count(name string, n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.faults[name] += n
}

// orphan is a payment whose worker was killed while it had the request.
type orphan struct {
	*judge.Case
	at time.Time
}

func (r *run) killAndRestart(p *process) (bool, error) {
	r.mu.Lock()
	for _, c := range p.open.Range {
		r.orphans = append(r.orphans, orphan{c.(*judge.Case), time.Now()}) //nolint:forcetypeassert // It holds nothing else.
	}
	r.mu.Unlock()
	p.kill()
	if err := p.start(); err != nil {
		return true, err
	}
	return true, p.awaitReady()
}

func pause(p *process) (bool, error) {
	if err := p.cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		return false, err
	}
	p.paused.Store(true)
	defer p.paused.Store(false)
	time.Sleep(plan.Pause)
	return p.stopped(), p.cmd.Process.Signal(syscall.SIGCONT)
}

// failWrites lowers a process's limit on file size, which to SQLite is much like a
// full disk. At first the limit is inside the log, so that a commit can fail
// halfway. Then it is zero, until the kernel has refused a write.
func (r *run) failWrites(p *process) (happened bool, err error) {
	var usual unix.Rlimit
	log, err := os.Stat(r.db.source + "-wal")
	if err := errors.Join(err, unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_FSIZE, nil, &usual)); err != nil {
		return false, err
	}
	limit := func(size uint64) error {
		return unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: usual.Max}, nil)
	}
	before := p.failedWrites.Load()
	failed := func() bool { return p.failedWrites.Load() > before }
	err = limit(uint64(log.Size() / 2)) //nolint:gosec // A size is not negative.
	time.Sleep(300 * time.Millisecond)
	err = errors.Join(err, limit(0))
	// Another process may be stopped with the write lock, so this can take a pause.
	for until := time.Now().Add(2 * plan.Pause); ; {
		if time.Sleep(200 * time.Millisecond); failed() || time.Now().After(until) {
			return failed(), errors.Join(err, limit(usual.Cur))
		}
	}
}

// cutNext cuts the next acknowledgement of a sort, after the cuts that came before it.
func (r *run) cutNext(name string, c *cutter, tag *regexp.Regexp) {
	r.cutting.Go(func() {
		next := &cut{tag, make(chan struct{})}
		for !c.next.CompareAndSwap(nil, next) {
			select {
			case <-time.After(20 * time.Millisecond):
			case <-r.calm:
				return
			}
		}
		select {
		case <-next.done:
		case <-r.calm:
			if c.next.CompareAndSwap(next, nil) {
				return
			}
		}
		r.count(name, 1)
	})
}
