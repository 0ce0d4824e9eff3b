package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// target is a system that is ready for payments.
type target struct {
	// do returns once the payment is paid and recorded, or if queued is set, stored.
	do     func(context.Context, payment) error
	queued bool
	// paid selects the keys that are recorded as paid.
	paid string
}

// provider makes one payment.
type provider func(context.Context, request) (result, error)

// trial is one run of one system, on a database of its own.
type trial struct {
	database
	*options
	line
	seed    uint64
	profile string
	// issued counts the different payments, and calls those that the provider got.
	issued, calls atomic.Int64
	// cloned counts the other records that the database holds.
	cloned int64
}

func runTrial(ctx context.Context, o *options, l line, work func(context.Context, *trial) error) (_ line, err error) {
	t := &trial{options: o, line: l, seed: rand.Uint64()} //nolint:gosec // Keys need not be secret.
	if l.System == o.systems[0] {
		t.profile = o.cpuProfile
	}
	defer func() { err = errors.Join(err, t.close()) }()
	if err := t.create(ctx, l.Store); err != nil {
		return l, err
	}
	err = work(ctx, t)
	return t.line, err
}

// charge is the provider.
func (t *trial) charge(_ context.Context, r request) (result, error) {
	t.calls.Add(1)
	return answer(r), nil
}

func (t *trial) payment(n int64) payment { return newPayment(t.seed, n, t.payload, t.scopes) }

// fresh returns a payment with a new key.
func (t *trial) fresh() payment { return t.payment(t.issued.Add(1) - 1) }

// preload makes n new payments, as fast as it can.
func (t *trial) preload(ctx context.Context, n int, do func(context.Context, payment) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(256)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() error { return do(ctx, t.fresh()) })
	}
	return group.Wait()
}

// measure warms the target up, times it, and checks what it stored.
func (t *trial) measure(ctx context.Context, to target, next func() payment) error {
	if _, err := t.drive(ctx, to, next, t.warmUp()); err != nil {
		return err
	}
	if err := t.clock(ctx, to, next, t.duration); err != nil {
		return err
	}
	return t.check(ctx, to)
}

// clock drives the target for a while, and notes its rate and latencies.
func (t *trial) clock(ctx context.Context, to target, next func() payment, duration time.Duration) error {
	var latencies []time.Duration
	elapsed, err := t.timed(func() (err error) {
		latencies, err = t.drive(ctx, to, next, duration)
		return err
	})
	if err != nil {
		return err
	}
	slices.Sort(latencies)
	t.OpsPerSec = float64(len(latencies)) / elapsed.Seconds()
	t.P50 = latencies[len(latencies)/2].Seconds() * 1000
	t.P99 = latencies[len(latencies)*99/100].Seconds() * 1000
	return nil
}

func (t *trial) warmUp() time.Duration { return min(t.duration/4, time.Second) }

// drive has each caller make one payment after another, and returns when all are
// recorded as paid. Each has a context that can end, as a server's request does.
func (t *trial) drive(ctx context.Context, to target, next func() payment, duration time.Duration) ([]time.Duration, error) {
	latencies := make([][]time.Duration, t.Callers)
	end := time.Now().Add(duration)
	group, callers := errgroup.WithContext(ctx)
	for i := range latencies {
		group.Go(func() error {
			ctx, cancel := context.WithCancel(callers)
			defer cancel()
			for {
				p, start := next(), time.Now()
				if err := to.do(ctx, p); err != nil {
					return err
				}
				took := time.Since(start)
				latencies[i] = append(latencies[i], took)
				if start.Add(took).After(end) {
					return nil
				}
			}
		})
	}
	err := group.Wait()
	if err == nil && to.queued {
		err = await(ctx, "the queue to empty", func() (bool, error) {
			if t.calls.Load() < t.issued.Load() {
				return false, nil // Counting rows all along would slow the queue down.
			}
			paid, err := t.countPaid(ctx, to)
			return paid >= t.issued.Load(), err
		})
	}
	return slices.Concat(latencies...), err
}

func (t *trial) timed(work func() error) (time.Duration, error) {
	runtime.GC()
	if t.profile != "" {
		file, err := os.Create(t.profile)
		if err != nil {
			return 0, err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return 0, err
		}
		defer pprof.StopCPUProfile()
	}
	start := time.Now()
	err := work()
	return time.Since(start), err
}

func (t *trial) countPaid(ctx context.Context, to target) (int64, error) {
	return t.number(ctx, "SELECT count(*) FROM ("+to.paid+") AS paid")
}

// check fails unless each payment reached the provider once and is recorded as paid.
func (t *trial) check(ctx context.Context, to target) error {
	paid, err := t.countPaid(ctx, to)
	if err != nil {
		return err
	}
	if issued, calls := t.issued.Load(), t.calls.Load(); paid != issued || calls != issued {
		return fmt.Errorf("of %d operations, the database has %d as paid and the provider got %d", issued, paid, calls)
	}
	size, err := t.size(ctx)
	if paid+t.cloned >= minSample {
		t.bytes = float64(size) / float64(paid+t.cloned)
	}
	return err
}

// minSample is how many records it takes for empty tables to weigh little.
const minSample = 1000

func await(ctx context.Context, what string, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	for ctx.Err() == nil {
		if ok, err := done(); ok || err != nil {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
	return fmt.Errorf("waiting for %s: %w", what, ctx.Err())
}
