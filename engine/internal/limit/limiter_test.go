package limit

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sekali-go/sekali/internal/fair"
)

func newLimits(rate Rate) *Limits {
	return New(rate, Breaker{Failures: 10, Cooldown: time.Hour}, func(string) {})
}

// taker is a caller of a scope, or its background work if the letter is small.
func taker(scope string) Taker {
	return Taker{fair.Owner{Kind: "charge", Scope: strings.ToUpper(scope)}, scope != strings.ToUpper(scope)}
}

func TestCallersGoFirstAndScopesTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimits(Rate{InFlight: 1})
		first, _ := l.Take(t.Context(), nil, taker("a"))
		var (
			order   string
			waiting sync.WaitGroup
		)
		for scope := range strings.SplitSeq("aaacAAAAB", "") {
			waiting.Go(func() {
				p, err := l.Take(t.Context(), nil, taker(scope))
				if err != nil {
					t.Error(err)
					return
				}
				order += scope
				p.End(nil)
			})
			synctest.Wait()
		}
		first.End(nil)
		if waiting.Wait(); order != "ABAAaAcaa" {
			t.Errorf("the order was %s", order)
		}
	})
}

func TestACallerWaitsOnlyBehindOthersAndNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct {
			rate   Rate
			holder string
			waits  time.Duration
		}{{Rate{InFlight: 1}, "A", 0}, {Rate{InFlight: 1}, "B", maxWait}, {Rate{InFlight: 1}, "a", maxWait}, {Rate{PerSecond: 0.01}, "B", 0}} {
			l, began := newLimits(c.rate), time.Now()
			_, _ = l.Take(t.Context(), nil, taker(c.holder))
			if _, err := l.Take(t.Context(), nil, taker("A")); !errors.Is(err, errOverLimit) || time.Since(began) != c.waits {
				t.Errorf("%+v: %v after %s", c, err, time.Since(began))
			}
		}
	})
}

// callFor makes calls of 50 ms from 64 goroutines, to a provider that accepts so many a second.
func callFor(t *testing.T, l *Limits, d time.Duration, perSecond int) (accepted, refused int) {
	var (
		mu       sync.Mutex
		bySecond = map[int64]int{}
		calling  sync.WaitGroup
		end      = time.Now().Add(d)
	)
	for range 64 {
		calling.Go(func() {
			for time.Now().Before(end) {
				p, err := l.Take(t.Context(), nil, taker("a"))
				if err != nil {
					return
				}
				mu.Lock()
				var health error
				if bySecond[time.Now().Unix()]++; bySecond[time.Now().Unix()] > perSecond {
					health = ErrTooFast
					refused++
				} else {
					accepted++
				}
				mu.Unlock()
				time.Sleep(50 * time.Millisecond)
				p.End(health)
			}
		})
	}
	calling.Wait()
	return accepted, refused
}

func TestTheRateFollowsWhatTheProviderAccepts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimits(Rate{})
		accepted, refused := callFor(t, l, time.Minute, 50)
		if t.Log(accepted, refused); accepted < 60*50/2 || refused > accepted/5 || l.BreakerOpen() {
			t.Errorf("%d calls were accepted and %d refused; the breaker is open: %v", accepted, refused, l.BreakerOpen())
		}
		time.Sleep(throttleFor)
		if accepted, _ := callFor(t, l, time.Second, 10_000); accepted != 64*20 {
			t.Errorf("afterwards, %d calls were made in a second", accepted)
		}
		if callFor(t, l, time.Minute, 0); !l.BreakerOpen() {
			t.Error("a provider that accepts nothing left the breaker closed")
		}
	})
}

func TestAProviderThatRefusesAThirdAtAnyRateDoesNotStallTheCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, began := newLimits(Rate{}), time.Now()
		for i := range 450 {
			p, err := l.Take(t.Context(), nil, taker("a"))
			if err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Millisecond)
			p.End([]error{nil, ErrTooFast, nil}[i%3])
		}
		if took := time.Since(began); took > 450*time.Second/firstRate {
			t.Errorf("450 calls took %s", took)
		}
	})
}
