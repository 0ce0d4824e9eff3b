package limit

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

func TestIdleScopesAreForgottenAndBusyOnesKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiters := newPerScope(true, func() *Limiter { return NewLimiter(1, 1) }, (*Limiter).idle)
		remembered := func() int {
			time.Sleep(3 * scopeMemory)
			limiters.mu.Lock()
			defer limiters.mu.Unlock()
			return len(limiters.scopes)
		}
		for i := range 10_000 {
			limiters.get(strconv.Itoa(i))
		}
		busy := limiters.get("busy")
		_ = busy.Wait(t.Context(), Taker{})
		if n := remembered(); n != 1 || limiters.get("busy").hasSlot() {
			t.Errorf("%d scopes are remembered, want the busy one with its call in flight", n)
		}
		busy.Release()
		if n := remembered(); n != 0 {
			t.Errorf("%d scopes are remembered, want none", n)
		}
	})
}
