package reconciler

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// minInterval keeps a schedule from spinning on the database.
const minInterval = 10 * time.Millisecond

// ValidateSchedule reports why [New] would refuse a schedule.
func ValidateSchedule(spec string) error {
	_, err := parseSchedule(spec)
	return err
}

// parseSchedule returns a schedule that runs as it is written. Left alone,
// package cron panics on a bare zone, rounds intervals to seconds, and takes a
// step that is longer than its field.
func parseSchedule(spec string) (schedule cron.Schedule, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("schedule %q: %w", spec, err)
		}
	}()
	fields := strings.Fields(spec)
	zone := "CRON_TZ=UTC"
	if len(fields) > 0 && (strings.HasPrefix(fields[0], "CRON_TZ=") || strings.HasPrefix(fields[0], "TZ=")) {
		zone, fields = fields[0], fields[1:]
	}
	if len(fields) == 0 {
		return nil, errors.New(`it needs a cron expression, or "@every" and a duration`)
	}
	if schedule, err = cron.ParseStandard(zone + " " + strings.Join(fields, " ")); err != nil {
		return nil, err
	}
	if fields[0] == "@every" {
		interval, _ := time.ParseDuration(fields[1]) // Package cron has read it.
		if interval < minInterval {
			return nil, fmt.Errorf("the interval is under %s", minInterval)
		}
		return every(interval), nil
	}
	if schedule.Next(time.Now()).IsZero() {
		return nil, errors.New("that time never comes")
	}
	return schedule, checkSteps(fields)
}

func checkSteps(fields []string) error {
	sizes := [...]int{60, 24, 31, 12, 7}
	for i, field := range fields {
		for part := range strings.SplitSeq(field, ",") {
			_, text, _ := strings.Cut(part, "/")
			if step, err := strconv.Atoi(text); err == nil && step > sizes[i] {
				return fmt.Errorf(`a step of %d does not fit a field of %d values; use "@every"`, step, sizes[i])
			}
		}
	}
	return nil
}

type every time.Duration

func (e every) Next(t time.Time) time.Time { return t.Add(time.Duration(e)) }
