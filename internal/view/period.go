package view

import (
	"errors"
	"time"
)

// ParseBound reads the start or the end of a period: an RFC 3339 time, or a day in
// UTC. A day belongs to the period at either end.
func ParseBound(text string, end bool) (time.Time, error) {
	t, err := time.Parse(time.DateOnly, text)
	if err == nil && end {
		t = t.AddDate(0, 0, 1)
	}
	if err != nil {
		t, err = time.Parse(time.RFC3339, text)
	}
	if err != nil || t.Year() < 1970 {
		return time.Time{}, errors.New("give a day in UTC, such as 2027-01-31, or a time, such as 2027-01-31T17:00:00+07:00")
	}
	return t.UTC(), nil
}
