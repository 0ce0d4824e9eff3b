package batch

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sekali-go/sekali/operation"
)

// Config is a runner's settings. All are required.
type Config struct {
	// Concurrency is how many lines are worked on at once.
	Concurrency int
	// Wait is how long after the last call unresolved lines are waited for.
	Wait time.Duration
	// Attempts is how often a line with no effect is tried in all. The pause
	// between attempts starts at Pause and doubles.
	Attempts int
	Pause    time.Duration
	// RateLimitedAttempts takes the place of Attempts after a 429, provided that the
	// provider has accepted other calls of the run.
	RateLimitedAttempts int
	// GiveUpAfter is how long a failing provider or database is waited for.
	GiveUpAfter time.Duration
	// Now is the database's clock, by which checks fall due.
	Now func() time.Time
	// Logger hears why the run is waiting.
	Logger *slog.Logger
}

const (
	// maxRetryPause bounds the pause between a line's attempts.
	maxRetryPause = time.Minute
	// maxRefusedPause is short, because a limit saves up a tenth of a second's calls.
	maxRefusedPause = 100 * time.Millisecond
	// maxRefusedRetryPause is longer, because each try may cost a lookup.
	maxRefusedRetryPause = time.Second
	// The pause between looks at the lines that are not settled.
	minRoundPause, maxRoundPause = 20 * time.Millisecond, 500 * time.Millisecond
)

// Runner performs a file once. It first begins every line, and only then
// comes back to those that are not settled, so that none holds up another.
type Runner struct {
	file    *File
	results *Results
	config  Config
	start   time.Time
	stop    context.CancelCauseFunc

	// lastCall is when this run's latest call ended, counted from start.
	lastCall atomic.Int64
	// failing says that this call was unhealthy, which tells an open breaker from a limit.
	failing atomic.Bool
	// lastStatus is the HTTP status with which that call settled nothing, if it had one.
	lastStatus         atomic.Int64
	provider, database outage

	mu sync.Mutex
	// summary has the settled lines, and open the others.
	summary Summary
	open    []*entry
}

// NewRunner returns a runner for a checked file.
func NewRunner(file *File, results *Results, config Config) *Runner {
	return &Runner{file: file, results: results, config: config, summary: newSummary(file)}
}

// Run performs the lines. Once ctx ends it starts no call, and returns when the
// calls in flight have been recorded.
func (r *Runner) Run(ctx context.Context) Summary {
	ctx, r.stop = context.WithCancelCause(ctx)
	defer r.stop(nil)
	r.start = time.Now()

	var firstUnreached int32
	r.each(ctx, func(yield func(*entry) bool) {
		for at, err := range r.file.places() {
			if err != nil {
				r.stop(err)
			}
			if !yield(newEntry(at)) {
				firstUnreached = at.number
				return
			}
		}
	}, func(e *entry) {
		r.perform(ctx, e)
		r.mu.Lock()
		defer r.mu.Unlock()
		if e.status != settled {
			r.open = append(r.open, e)
			r.summary.Unsettled++
		}
	})
	slices.SortFunc(r.open, byLine)
	r.followUp(ctx)

	r.summary.FirstUnreached, r.summary.Stopped = int(firstUnreached), context.Cause(ctx)
	r.summary.finish(r.open)
	return r.summary
}

// Counts says how far the run has come. It is safe to call at any time.
func (r *Runner) Counts() Counts {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.summary.Counts
}

// each hands entries to workers until ctx ends, and waits for those that it handed out.
func (r *Runner) each(ctx context.Context, entries iter.Seq[*entry], handle func(*entry)) {
	queue := make(chan *entry)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer close(queue)
	started := 0
	for e := range entries {
		if ctx.Err() != nil {
			return
		}
		if started++; started <= r.config.Concurrency {
			workers.Go(func() {
				for e := range queue {
					handle(e)
				}
			})
		}
		select {
		case queue <- e:
		case <-ctx.Done():
			return
		}
	}
}

// followUp goes round the lines that are not settled, until none has a future.
func (r *Runner) followUp(ctx context.Context) {
	r.lastCall.Store(int64(r.elapsed()))
	if ctx.Err() == nil && slices.ContainsFunc(r.open, r.hopeful) {
		r.config.Logger.Info("waiting for the lines that are not settled", "lines", len(r.open), "wait", r.config.Wait)
	}
	for pause := minRoundPause; slices.ContainsFunc(r.open, r.hopeful) && sleep(ctx, pause); pause = min(2*pause, maxRoundPause) {
		r.each(ctx, func(yield func(*entry) bool) {
			for _, e := range r.open {
				due := r.hopeful(e) && float32(r.elapsed().Seconds()) >= e.retryAt
				if due && !yield(e) {
					return
				}
			}
		}, func(e *entry) {
			if r.perform(ctx, e); e.status == settled {
				r.mu.Lock()
				defer r.mu.Unlock()
				r.summary.Unsettled--
			}
		})
		r.open = slices.DeleteFunc(r.open, func(e *entry) bool { return e.status == settled })
	}
}

// hopeful reports whether the line is still waited for, or has an attempt left.
func (r *Runner) hopeful(e *entry) bool {
	waiting := e.status.unresolved() && r.elapsed()-time.Duration(r.lastCall.Load()) < r.config.Wait
	return e.retryAt != never && (waiting || e.status == noEffect)
}

// perform takes a line one step further. It waits out a breaker, a limit or a
// failing database, since those would stop any other line as well.
func (r *Runner) perform(ctx context.Context, e *entry) {
	l, err := r.file.read(e.place)
	if err != nil {
		r.stop(err)
	}
	longest := maxRefusedPause
	if e.status == noEffect {
		longest = maxRefusedRetryPause
	}
	for pause := time.Millisecond; ctx.Err() == nil; pause = min(2*pause, longest) {
		// A call that has begun is never cancelled: it would end unknown.
		if r.step(context.WithoutCancel(ctx), e, l) {
			return
		}
		sleep(ctx, pause/2+rand.N(pause/2)) //nolint:gosec // Jitter needs no secrecy.
	}
}

// step asks the engine about a line, and reports whether it got through.
func (r *Runner) step(ctx context.Context, e *entry, l line) bool {
	key := r.file.key(l)
	if e.stored {
		// A line goes through Do only to be sent, because Do would call again if the
		// record had meanwhile been settled and had expired.
		res, err := r.file.kind.Get(ctx, key)
		switch status := statusOf(res.Record, err); {
		case res.Record == nil:
			return r.learn(e, l, nil, err)
		case res.Record.Status == operation.StatusQueued, status == unknown && r.repeatDue(res.Record):
		case res.Record.Status.Unresolved():
			if r.due(res.Record.CheckAt) {
				res, err = r.file.kind.Check(ctx, key)
			}
			return r.learn(e, l, res.Record, err)
		case status != e.status && !status.unresolved():
			return r.learn(e, l, res.Record, err) // So a new no-effect gets its pause.
		}
	}
	if r.results.expired(e.number) {
		return r.learn(e, l, nil, errExpired)
	}
	retrying := e.status == noEffect
	res, err := r.file.ask(ctx, r.file.kind.Do, l)
	called := res.Record != nil && !res.Replayed
	if called || retrying && res.Record != nil && !errors.Is(err, operation.ErrUnavailable) {
		e.attempts++
	}
	through := r.learn(e, l, res.Record, err)
	if called {
		r.lastCall.Store(int64(r.elapsed()))
		r.lastStatus.Store(int64(res.Record.Notes.CallStatus))
		healthy := e.status == settled || e.status == pending
		if r.failing.Store(!healthy); healthy {
			r.provider.end()
		}
	}
	return through
}

func (r *Runner) due(t time.Time) bool { return !r.config.Now().Before(t) }

// repeatDue reports whether to ask for a repeat of an unknown call. The engine decides,
// and may make a lookup each time, so the asking keeps to the lookups' backoff.
func (r *Runner) repeatDue(record *operation.Record) bool {
	n := &record.Notes
	return n.Repeat.Destination != 0 && r.due(n.Repeat.NotBefore) && (n.CheckedAt.IsZero() || r.due(record.CheckAt))
}

// learn takes an answer into the line's entry. It reports false for one that is
// only an obstacle to wait out.
func (r *Runner) learn(e *entry, l line, record *operation.Record, err error) bool {
	before := *e
	if e.status = statusOf(record, err); e.status != settled {
		e.reason = reasonOf(e.status, record, err)
	}
	if record != nil {
		e.stored = true
		r.database.end()
	}
	if e.status != before.status || e.reason != before.reason || e.attempts != before.attempts {
		r.results.add(e, l, record)
	}
	if e.status == settled {
		money := r.file.money.Of(l.request)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.summary.add(e.place, record, money, e.attempts == 0)
		return true
	}

	switch {
	case errors.Is(err, operation.ErrUnreadable), errors.Is(err, errExpired): // It is this line's trouble, and not the database's.
		e.stored = true
	case errors.Is(err, operation.ErrUnavailable):
		if r.failing.Load() {
			r.endure(&r.provider, "provider", int(r.lastStatus.Load()))
		}
		return false
	case record == nil && e.status != inProgress && operation.Retryable(err):
		r.endure(&r.database, "database", 0)
		return false
	case e.status == noEffect && int(e.attempts) >= r.attemptsFor(record):
		e.retryAt = never
	case e.status == noEffect:
		r.putOff(e)
	case e.status != unknown, record == nil:
	case needsPerson(record):
		e.retryAt = never
	case record.Status == operation.StatusQueued:
		if _, failed := lookupFailure(record); failed {
			r.putOff(e)
		}
	}
	return true
}

// putOff makes a line wait before its next step, longer after each attempt.
func (r *Runner) putOff(e *entry) {
	pause := min(r.config.Pause, maxRetryPause) << min(max(e.attempts-1, 0), 16)
	e.retryAt = float32((r.elapsed() + min(pause, maxRetryPause)).Seconds())
}

// attemptsFor returns how often a line with no effect is tried. record may be nil.
func (r *Runner) attemptsFor(record *operation.Record) int {
	if counts := r.Counts(); record != nil && record.Notes.CallStatus == http.StatusTooManyRequests && counts.Settled() > counts.Replayed {
		return r.config.RateLimitedAttempts
	}
	return r.config.Attempts
}

// endure stops the run once an outage has lasted too long. httpStatus may be zero.
func (r *Runner) endure(o *outage, what string, httpStatus int) {
	lasted, began := o.goesOn()
	if began {
		r.config.Logger.Info("waiting for the "+what+", which is failing", "give_up_after", r.config.GiveUpAfter)
	}
	if lasted < r.config.GiveUpAfter {
		return
	}
	err := fmt.Errorf("the %s kept failing for %s", what, r.config.GiveUpAfter)
	if httpStatus != 0 {
		err = fmt.Errorf("%w; its last answer was %d %s", err, httpStatus, http.StatusText(httpStatus))
	}
	r.stop(err)
}

func (r *Runner) elapsed() time.Duration { return time.Since(r.start) }

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
