package rules_test

import (
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
)

func TestSlowLocalWorkDoesNotUseUpItsRetention(t *testing.T) {
	for took, expires := range map[time.Duration]time.Duration{time.Second: time.Minute, time.Hour: time.Hour + time.Minute} {
		s := claimed(t, retains(time.Minute)).do(rules.StartLocal{Owner: 1, Request: request})
		s.after(took).do(rules.FinishLocal{Result: request}).answers(nil)
		equal(t, "expiry", s.ExpiresAt.Sub(epoch), expires)
	}
}
