package engine

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

func TestIdleScopesAreForgottenAndBusyOnesKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gates := newPerScope(true, func() *gate { return newGate(1, 1) }, (*gate).idle)
		remembered := func() int {
			time.Sleep(3 * scopeMemory)
			gates.mu.Lock()
			defer gates.mu.Unlock()
			return len(gates.scopes)
		}
		for i := range 10_000 {
			gates.get(strconv.Itoa(i))
		}
		busy := gates.get("busy")
		busy.try()
		if n := remembered(); n != 1 || gates.get("busy").try() {
			t.Errorf("%d scopes are remembered, want the busy one with its call in flight", n)
		}
		busy.leave()
		if n := remembered(); n != 0 {
			t.Errorf("%d scopes are remembered, want none", n)
		}
	})
}
