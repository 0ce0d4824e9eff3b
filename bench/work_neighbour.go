package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

const (
	neighbourScope   = "neighbour"
	neighbourCallers = 256
	// spareCalls is what the kind's limit has beyond the healthy tenant's callers.
	spareCalls       = 64
	neighbourLatency = 50 * time.Millisecond
)

func runQuiet(ctx context.Context, t *trial) error { return t.beside(ctx, nil) }

// runNoisy gives the neighbour a backlog, and more callers than the limit has room for.
func runNoisy(ctx context.Context, t *trial) error {
	return t.beside(ctx, func(s *sekali) error {
		key := func(name string) operation.Key { return operation.Key{Scope: neighbourScope, Name: name} }
		theirs := t.payment(0).request
		theirs.Currency = neighbourScope
		backlog := make([]engine.Submission[request], cmp.Or(t.records, 10_000))
		for i := range backlog {
			backlog[i] = engine.Submission[request]{Key: key(strconv.Itoa(i)), Request: theirs}
		}
		if _, err := s.charge.SubmitMany(ctx, backlog); err != nil {
			return err
		}
		t.background(ctx, s.engine.Dispatch)
		t.background(ctx, func(ctx context.Context) {
			var callers sync.WaitGroup
			for caller := range neighbourCallers {
				callers.Go(func() {
					for n := 0; ctx.Err() == nil; n++ {
						if _, err := s.charge.Do(ctx, key(fmt.Sprint(caller, "-", n)), theirs); err != nil {
							time.Sleep(neighbourLatency)
						}
					}
				})
			}
			callers.Wait()
		})
		return nil
	})
}

// beside measures a healthy tenant of a kind that has a limit, once any neighbour has started.
func (t *trial) beside(ctx context.Context, startNeighbour func(*sekali) error) error {
	kind := t.kind()
	kind.Limit.InFlight = t.Callers + spareCalls
	kind.Provider = adapter{func(ctx context.Context, r request) (result, error) {
		if time.Sleep(neighbourLatency); r.Currency == neighbourScope {
			return answer(r), nil
		}
		return t.charge(ctx, r)
	}}
	s, err := t.openSekali(ctx, kind)
	if err == nil && startNeighbour != nil {
		err = startNeighbour(s)
	}
	if err != nil {
		return err
	}
	healthy := s.target()
	healthy.paid += " AND scope <> '" + neighbourScope + "'"
	return t.measure(ctx, healthy, t.fresh)
}
