package reconciler

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

func FuzzAScheduleIsRefusedOrMovesOn(f *testing.F) {
	for _, seed := range []string{
		"@every 200ms", "@every 1ms", "@daily", "*/15 1-5 * jan,2 mon", "*/90 * * * *", "TZ=UTC 0 0 29 2 *", "CRON_TZ=UTC", "TZ=UTC TZ=UTC", "0 0 30 2 *",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		schedule, err := parseSchedule(spec)
		if err != nil {
			if !strings.Contains(err.Error(), strconv.Quote(spec)) {
				t.Fatalf("%q: the error does not name the schedule: %v", spec, err)
			}
			return
		}
		at := time.Date(2026, time.March, 7, 20, 0, 0, 0, time.UTC)
		for range 3 {
			next := schedule.Next(at)
			if next.Sub(at) < minInterval {
				t.Fatalf("%q runs at %v, and next at %v", spec, at, next)
			}
			if !strings.Contains(spec, "TZ=") && !schedule.Next(at.In(time.FixedZone("", 7*3600))).Equal(next) {
				t.Fatalf("%q depends on the host's zone", spec)
			}
			at = next
		}
	})
}
