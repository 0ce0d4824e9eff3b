package reconciler

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/sekali-go/sekali/engine"
)

func TestScheduleThatWouldNotRunAsWrittenIsRefused(t *testing.T) {
	for _, spec := range []string{
		"CRON_TZ=UTC", "TZ=", " ", "*/90 * * * *", "0 1,*/25 * * *", "@every", "@every 0s", "@every -1s", "@every 1ms", "@every 1s 2s",
		"* * * *", "* * * * * *", "0 0 30 2 *", "CRON_TZ=Nowhere/Land @daily", "@sometimes",
	} {
		if _, err := New(new(engine.Engine), Config{Schedule: spec}); err == nil || !strings.Contains(err.Error(), spec) {
			t.Errorf("%q: error = %v, want one that names the schedule", spec, err)
		}
		if ValidateSchedule(spec) == nil {
			t.Errorf("%q is valid", spec)
		}
	}
}

func TestScheduleRunsAsWrittenAndInUTCWhateverTheHostsZone(t *testing.T) {
	zone, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	// It is 01:00 UTC, and this zone's clocks skip 02:30 in the night ahead.
	now := time.Date(2026, time.March, 7, 20, 0, 0, 0, zone)
	for spec, want := range map[string]time.Duration{
		"30 2 * * *":                     90 * time.Minute,
		"@daily":                         23 * time.Hour,
		"*/15 * * * *":                   15 * time.Minute,
		"@every 200ms":                   200 * time.Millisecond,
		"  @every\t1.5s ":                1500 * time.Millisecond,
		"CRON_TZ=Asia/Jakarta 0 9 * * *": time.Hour,
	} {
		schedule, err := parseSchedule(spec)
		if err != nil {
			t.Fatal(err)
		}
		if got := schedule.Next(now).Sub(now); got != want {
			t.Errorf("%q runs next in %s, want %s", spec, got, want)
		}
	}
}
