package batch

import (
	"sync/atomic"
	"time"
)

// outage times a wait for something that is failing. The zero value is none.
type outage struct {
	since atomic.Pointer[time.Time]
}

// goesOn returns how long the outage has lasted, and whether this began it.
func (o *outage) goesOn() (lasted time.Duration, began bool) {
	now := time.Now()
	for {
		if since := o.since.Load(); since != nil {
			return now.Sub(*since), false
		}
		if o.since.CompareAndSwap(nil, &now) {
			return 0, true
		}
	}
}

func (o *outage) end() { o.since.Store(nil) }
