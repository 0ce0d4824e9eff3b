package limit

import (
	"errors"
	"time"
)

const (
	// The first cut leaves at least firstRate calls a second, and none goes under slowestRate.
	firstRate   = 16
	slowestRate = 2
	// A provider that refuses less than this share of the calls is taking most of them.
	mostlyRefused = 0.45
	// rateStep is what each healthy call adds, so the rate grows by half each second.
	rateStep = 0.5
	// throttleFor is how long a throttle lasts after the latest cut.
	throttleFor = 10 * time.Second
)

// throttle finds the rate that a provider accepts, as TCP does: it cuts the rate
// when the provider asks for fewer calls, and raises it with each healthy call.
type throttle struct {
	perSecond float64 // Zero while there is no throttle.
	cutAt     time.Time
	refused   float64 // The share of about the last 16 calls that were too fast.

	// The calls that began since countedFrom, and in the second before.
	calls, callsBefore int
	countedFrom        time.Time
}

func (t *throttle) count(now time.Time) {
	if age := now.Sub(t.countedFrom); age > time.Second {
		if t.callsBefore = t.calls; age > 2*time.Second {
			t.callsBefore = 0
		}
		t.calls, t.countedFrom = 0, now
	}
	t.calls++
}

// lift ends a throttle whose time is up, and reports whether it did.
func (t *throttle) lift(now time.Time) bool {
	if t.perSecond == 0 || now.Sub(t.cutAt) < throttleFor {
		return false
	}
	t.perSecond = 0
	return true
}

// learn returns what the breaker should learn of the same call. A provider that
// refuses even the slowest rate is unhealthy.
func (t *throttle) learn(began time.Time, health error) error {
	if health == nil {
		t.refused -= t.refused / 16
		if t.perSecond > 0 {
			t.perSecond += rateStep
		}
	}
	if !errors.Is(health, ErrTooFast) {
		return health
	}
	t.refused += (1 - t.refused) / 16
	if began.Before(t.cutAt) {
		return ErrNoCall // The rate that it complains of has been cut already.
	}
	if t.cutAt = time.Now(); t.perSecond == slowestRate {
		return ErrUnhealthy
	}
	actual := max(float64(max(t.calls, t.callsBefore)), 2*firstRate)
	switch {
	case t.perSecond == 0:
		t.perSecond = actual / 2
	case t.refused < mostlyRefused:
		// Some providers refuse a share of the calls at any rate, and halving would stall a run.
		t.perSecond = max(t.perSecond*(1-t.refused), min(t.perSecond, firstRate))
	default:
		t.perSecond = max(min(actual, t.perSecond)/2, slowestRate)
	}
	return ErrNoCall
}
