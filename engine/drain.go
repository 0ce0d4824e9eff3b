package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sekali-go/sekali/internal/fair"
	"github.com/sekali-go/sekali/operation"
)

const (
	// A lease's size follows the pace at which its records are started, so that a slow
	// provider leaves its backlog in the database.
	minLease  = 8
	maxLease  = 512
	leasePace = 100 * time.Millisecond
	// maxReadBytes is about the most that a lease, or a page of a list, reads at once.
	maxReadBytes = 4 << 20

	// Past either bound on the records that wait for their turn, no more are leased.
	maxWaitingScopes = 4096
	maxWaitingBytes  = 16 << 20
	recordBytes      = 1 << 10 // What a record takes besides its payloads.

	// lookAheadEvery is how often a drain looks for other scopes' work behind a backlog.
	lookAheadEvery = time.Second
	// A lease that skips scopes may read their whole backlog and find nothing. After
	// one, the next waits this many times as long as it took.
	skipPause = 9
)

// drain does one sort of work for the records of one kind that are due. Each scope
// has a queue of its own, and leases skip the scopes that have one, so that no scope
// waits behind another's backlog.
type drain struct {
	*kind
	lease Lease
	// admit waits until a record may start, and returns its work, or nil to leave it.
	// It is asked for one record of each scope at a time. An error from either stops the drain.
	admit func(context.Context, snapshot) (work func(context.Context) error, _ error)
	// poll, if set, is how often the drain also takes what has fallen due since it
	// began, for as long as it has work. wake makes it do so at once.
	poll time.Duration
	wake <-chan struct{}

	stop    context.CancelCauseFunc
	running sync.WaitGroup
	changed chan struct{} // A queue has ended, or the last work has.

	mu           sync.Mutex
	queues       map[string][]leased
	waitingBytes int
	held         map[recordVersion]bool // What waits or runs, in case its lease runs out.
	failure      error
}

type recordVersion struct {
	id      operation.ID
	version int64
}

// leased is a record that waits for its turn. A large one waits without its record.
type leased struct {
	snapshot
	recordVersion
	size int
}

func (l leased) waitingBytes() int {
	if l.Record == nil {
		return recordBytes
	}
	return recordBytes + l.size + len(l.Metadata)
}

func payloadBytes(records ...*operation.Record) (n int) {
	for _, r := range records {
		n += len(r.Request) + len(r.Result)
	}
	return n
}

// run returns once nothing is due and all the work has ended. A record that it
// leaves waits out its lease.
func (d *drain) run(parent context.Context) error {
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	d.stop, d.changed = stop, make(chan struct{}, 1)
	d.queues, d.held = map[string][]leased{}, map[recordVersion]bool{}
	err := d.leaseAll(ctx)
	d.running.Wait()
	return cmp.Or(d.failure, err)
}

func (d *drain) leaseAll(ctx context.Context) error {
	var (
		lease       = d.lease
		served      = map[string]bool{} // The scopes that the next look ahead skips.
		lookAheadAt = time.Now().Add(lookAheadEvery)
		skipAt      time.Time
	)
	lease.Limit, lease.MaxBytes = minLease, maxReadBytes
	for {
		// While a pause lasts, only a lease that skips nothing may go.
		d.await(ctx, time.Until(skipAt), nil, func() bool { return len(d.queues) == 0 })
		if !d.await(ctx, longest, nil, d.hasRoom) {
			return context.Cause(ctx)
		}
		asked, next := time.Now(), lease
		looksAhead := asked.After(lookAheadAt) && asked.After(skipAt)
		if next.SkipScopes = d.waitingScopes(); looksAhead {
			next.SkipScopes = slices.AppendSeq(next.SkipScopes, maps.Keys(served))
		}
		skips := len(next.SkipScopes) > 0
		if skips && d.poll > 0 {
			next.DueBy = time.Time{}
		}
		records, clock, err := d.engine.store.Lease(ctx, next)
		if err != nil {
			if err = d.outlast(ctx, err); err != nil {
				return err
			}
			continue
		}
		lease.DueBy = cmp.Or(lease.DueBy, clock)
		scopes := d.enqueue(ctx, newSnapshot(nil, clock, asked), records)

		// Encrypted, the payloads may have been larger.
		more := len(records) == lease.Limit || payloadBytes(records...) >= maxReadBytes/2
		if skips && !more {
			skipAt = time.Now().Add(skipPause * time.Since(asked))
		}
		if looksAhead {
			lookAheadAt = time.Now().Add(lookAheadEvery)
		}
		if looksAhead && !more || len(served) > maxWaitingScopes {
			clear(served)
		} else {
			maps.Copy(served, scopes)
		}

		switch {
		case more && d.await(ctx, leasePace, nil, func() bool { return d.started(scopes) }):
			lease.Limit = min(lease.Limit*2, maxLease)
		case more:
			lease.Limit = max(lease.Limit/2, minLease)
		case skips: // A skipped scope needs more once its queue has ended.
			d.await(ctx, cmp.Or(d.poll, longest), d.wake, func() bool {
				return slices.ContainsFunc(next.SkipScopes, func(scope string) bool { return d.queues[scope] == nil })
			})
		case d.poll == 0, d.await(ctx, d.poll, d.wake, d.idle):
			return nil
		default:
			lease.DueBy = time.Time{}
		}
	}
}

// outlast returns the error of a lease, unless the drain polls and has work: ending
// would leave what falls due waiting for the slowest of that work.
func (d *drain) outlast(ctx context.Context, err error) error {
	if d.poll == 0 || ctx.Err() != nil || d.await(ctx, time.Second, nil, d.idle) {
		return err
	}
	d.engine.log.Error("a lease failed and will be retried", "kind", d.name, "error", err)
	return nil
}

// await reports whether holds came true before the timeout, a wake or the end of ctx.
// It calls holds with the lock held.
func (d *drain) await(ctx context.Context, timeout time.Duration, wake <-chan struct{}, holds func() bool) bool {
	for timer := time.After(timeout); ctx.Err() == nil; {
		d.mu.Lock()
		done := holds()
		d.mu.Unlock()
		if done {
			return true
		}
		select {
		case <-d.changed:
		case <-ctx.Done():
		case <-timer:
			return false
		case <-wake:
			return false
		}
	}
	return false
}

func (d *drain) idle() bool { return len(d.held) == 0 }

func (d *drain) hasRoom() bool {
	return len(d.queues) < maxWaitingScopes && d.waitingBytes < maxWaitingBytes
}

func (d *drain) started(scopes map[string]bool) bool {
	for scope := range scopes {
		if d.queues[scope] != nil {
			return false
		}
	}
	return true
}

func (d *drain) waitingScopes() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.queues))
}

// enqueue puts records in their scopes' queues, and returns those scopes.
func (d *drain) enqueue(ctx context.Context, s snapshot, records []*operation.Record) map[string]bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	scopes := map[string]bool{}
	for _, s.Record = range records {
		scope, l := s.Key.Scope, leased{s, recordVersion{s.ID, s.Version}, payloadBytes(s.Record)}
		if d.held[l.recordVersion] {
			continue
		}
		if l.size > fair.SmallPayload {
			l.Record = nil
		}
		if d.queues[scope] == nil {
			d.running.Go(func() { d.serve(ctx, scope) })
		}
		d.queues[scope] = append(d.queues[scope], l)
		d.held[l.recordVersion], scopes[scope] = true, true
		d.waitingBytes += l.waitingBytes()
	}
	return scopes
}

// serve starts a scope's records, one after another, until its queue ends.
func (d *drain) serve(ctx context.Context, scope string) {
	for more := true; more; {
		d.mu.Lock()
		l := d.queues[scope][0]
		d.mu.Unlock()

		started, err := d.start(ctx, scope, l)
		if !started {
			d.finish(l, err)
		}

		d.mu.Lock()
		d.queues[scope][0] = leased{}
		d.queues[scope], d.waitingBytes = d.queues[scope][1:], d.waitingBytes-l.waitingBytes()
		if more = len(d.queues[scope]) > 0; !more {
			delete(d.queues, scope)
			d.signal()
		}
		d.mu.Unlock()
	}
}

func (d *drain) start(ctx context.Context, scope string, l leased) (started bool, err error) {
	if err := context.Cause(ctx); err != nil {
		return false, err
	}
	memory, err := d.engine.leasedBytes.Acquire(ctx, d.owner(scope), l.size-fair.SmallPayload)
	defer func() {
		if !started {
			memory.Release()
		}
	}()
	s := l.snapshot
	if err == nil && (s.Record == nil || time.Since(s.answered) > d.lease.For) {
		s, err = load(d.engine.records, l.id)
	}
	if err != nil || s.Record == nil || s.Version != l.version { // Whoever changed it has set what is due.
		return false, err
	}
	work, err := d.admit(ctx, s)
	if work == nil {
		return false, err
	}
	d.running.Go(func() {
		budget := d.answerBudget(ctx, scope)
		err := work(budget)
		budget.Release()
		memory.Release()
		d.finish(l, err)
	})
	return true, nil
}

func (d *drain) finish(l leased, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err != nil && d.failure == nil {
		d.failure = err
		d.stop(err)
	}
	if delete(d.held, l.recordVersion); d.idle() {
		d.signal()
	}
}

func (d *drain) signal() {
	select {
	case d.changed <- struct{}{}:
	default:
	}
}

// moveLease writes a copy of a record that differs only in when its work is due.
// As with the lease itself, the version stays. If it fails, the lease runs out as
// it would have.
func (e *Engine) moveLease(leased, moved *operation.Record) {
	_, _, _ = e.records.write(Write{Old: leased, New: moved})
}
