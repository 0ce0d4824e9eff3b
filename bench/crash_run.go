package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
)

// tally counts payments by what the provider's ledger says of them.
type tally struct {
	twice     int // Charged more than once.
	unpaid    int // Charged, but recorded as failed or still open.
	uncharged int // Never charged, and recorded as failed or still open.
}

// crashRun keeps the provider and the clients in this process, and the system in another.
func crashRun(ctx context.Context, o crashOptions, c contender, provider string, seed uint64) (_ tally, err error) {
	d := &database{}
	defer func() { err = errors.Join(err, d.close()) }()
	if err := d.create(ctx, "postgres"); err != nil {
		return tally{}, err
	}
	var w supervisor
	var charged atomic.Int64
	config := restfake.Config{
		Deduplicate: provider == deduplicating || provider == noLookup, NoLookup: provider == noLookup, Latency: providerLatency,
		Seed: seed, CallFaults: map[restfake.Fault]float64{restfake.DropAnswer: o.lost},
		AfterCharge: func(entry restfake.Entry) {
			if entry.Movements > 1 {
				return
			}
			// The kills end well before the payments, of which some may never be sent.
			if n, every := int(charged.Add(1)), o.payments/(o.kills+2); n%every == 0 && n/every <= o.kills {
				w.kill()
			}
		},
	}
	if provider == lagging {
		config.Lag = lookupLag
	}
	fake := restfake.New(config)
	address, err := d.listen(ctx, plainServer(fake))
	if err != nil {
		return tally{}, err
	}

	group, running := errgroup.WithContext(ctx)
	running, stop := context.WithCancel(running)
	group.Go(func() error {
		return w.run(running, workerConfig{c.name, d.source, d.schema, "http://" + address, config.Deduplicate, !config.NoLookup, o.clients})
	})
	group.Go(func() error {
		defer stop()
		return w.payAll(running, o, cmp.Or(o.stuckAfter, c.stuckAfter), seed)
	})
	if err := group.Wait(); err != nil {
		return tally{}, err
	}
	if w.kills != o.kills {
		return tally{}, fmt.Errorf("it stalled after %d of %d kills", w.kills, o.kills)
	}
	paid, err := d.texts(ctx, w.paid)
	if err != nil {
		return tally{}, err
	}
	return judge(fake.Ledger(), paid, o.payments)
}

// judge adds charges up by order, since one payment can have several references.
func judge(ledger []restfake.Entry, paid []string, payments int) (t tally, err error) {
	charges := map[string]int{}
	for _, entry := range ledger {
		if entry.Movements == 0 {
			continue
		}
		var r request
		if err := json.Unmarshal(entry.Body, &r); err != nil {
			return t, err
		}
		charges[r.Order] += entry.Movements
	}
	for _, n := range charges {
		if n > 1 {
			t.twice++
		}
	}
	for _, key := range paid {
		if charges[key] == 0 {
			return t, fmt.Errorf("payment %s is recorded as paid, and was never charged", key)
		}
	}
	t.unpaid, t.uncharged = len(charges)-len(paid), payments-len(charges)
	return t, nil
}

// supervisor keeps one worker process running.
type supervisor struct {
	ready   atomic.Pointer[workerReady]
	process atomic.Pointer[os.Process]
	kills   int
	// paid is the target's query.
	paid string
}

func (s *supervisor) kill() {
	s.ready.Store(nil) // Another program may get its port.
	if process := s.process.Swap(nil); process != nil {
		_ = process.Kill() // If it has gone by itself, run says so.
	}
}

func (s *supervisor) run(ctx context.Context, config workerConfig) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	for ; ; s.kills++ {
		cmd := exec.CommandContext(ctx, self, workerCommand) //nolint:gosec // It is this program.
		cmd.Stderr = os.Stderr
		stdin, err1 := cmd.StdinPipe()
		stdout, err2 := cmd.StdoutPipe()
		if err := errors.Join(err1, err2, cmd.Start()); err != nil {
			return err
		}
		s.process.Store(cmd.Process)
		var ready workerReady
		if json.NewEncoder(stdin).Encode(config) == nil && json.NewDecoder(stdout).Decode(&ready) == nil {
			s.paid = ready.Paid
			s.ready.Store(&ready)
		}
		err := cmd.Wait()
		s.ready.Store(nil)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // The run is over, and that ended it.
		} else if s.process.Load() != nil {
			return fmt.Errorf("the worker ended by itself: %w", err)
		}
	}
}

// payAll has the clients ask for each payment, and again under the same key, until it
// is paid or failed. One that is still open holds up no client.
func (s *supervisor) payAll(ctx context.Context, o crashOptions, stuckAfter time.Duration, seed uint64) error {
	if err := await(ctx, "the worker", func() (bool, error) { return s.ready.Load() != nil, nil }); err != nil {
		return err
	}
	queue, final := make(chan payment, o.payments), make(chan struct{}, o.payments)
	for n := range int64(o.payments) {
		queue <- newPayment(seed, n, 140, 1)
	}
	var clients sync.WaitGroup
	defer clients.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for range o.clients {
		clients.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case p := <-queue:
					if s.pay(ctx, p) {
						final <- struct{}{}
					} else {
						time.AfterFunc(time.Second, func() { queue <- p })
					}
				}
			}
		})
	}
	for range o.payments {
		select {
		case <-final:
		case <-time.After(stuckAfter):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// pay waits for a worker that answers, and reports whether the answer is final.
func (s *supervisor) pay(ctx context.Context, p payment) bool {
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		ready := s.ready.Load()
		if ready == nil {
			continue
		}
		conn, err := net.Dial("tcp", ready.Address)
		if err != nil {
			continue
		}
		keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
		err = post(bufio.NewReadWriter(bufio.NewReader(conn), bufio.NewWriter(conn)), p)
		keep()
		_ = conn.Close()
		if refusal, answered := errors.AsType[*statusError](err); err == nil || answered {
			return err == nil || refusal.status == http.StatusPaymentRequired
		}
	}
	return false
}
