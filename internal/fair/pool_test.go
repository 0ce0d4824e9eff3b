package fair

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
)

func fill(p *Pool, owner Owner) (n int) {
	for ; ; n++ {
		if _, ok := p.Try(owner, 1); !ok {
			return n
		}
	}
}

func TestEachOwnerGetsItsShareOfWhatTheOthersLeave(t *testing.T) {
	p := NewPool(1024, Shares{Most, Most})
	got := fmt.Sprint(fill(p, Owner{"a", "1"}), fill(p, Owner{"a", "2"}), fill(p, Owner{"b", "1"}))
	if want := "576 144 171"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if n := fill(NewPool(1024, Shares{1, 1}), Owner{}); n != 1024 {
		t.Errorf("an undivided pool gave %d", n)
	}
}

func TestThePoolIsNeverOverdrawnAndEndsEmpty(t *testing.T) {
	const size = 100
	p := NewPool(size, Shares{Most, Most})
	var (
		held    atomic.Int64
		workers sync.WaitGroup
	)
	for seed := range uint64(16) {
		workers.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 200 {
				ctx, cancel := context.WithCancel(t.Context())
				if random.IntN(4) == 0 {
					go cancel()
				}
				// Some ask for more than any share, which has to be granted in the end.
				g, _ := p.Acquire(ctx, Owner{fmt.Sprint(seed % 2), fmt.Sprint(seed % 3)}, random.IntN(2*size))
				if held.Add(int64(g.n)) > size {
					t.Error("overdrawn")
				}
				held.Add(-int64(g.n))
				g.Release()
				g.Release()
				cancel()
			}
		})
	}
	if workers.Wait(); p.used != 0 || len(p.owners)+len(p.waiters) != 0 {
		t.Errorf("left: %+v", p)
	}
}
