package dashboard

import (
	"net/http"
	"time"

	"golang.org/x/time/rate"
)

func inside(h http.Handler) *dashboard { return h.(*dashboard) } //nolint:forcetypeassert // New made it.

// SetClock sets the clock that sessions expire by.
func SetClock(h http.Handler, now func() time.Time) { inside(h).auth.now = now }

// SetTimeout sets how long the overview waits for its figures.
func SetTimeout(h http.Handler, timeout time.Duration) { inside(h).figures.timeout = timeout }

// ExpireFigures makes the overview count its backlog again.
func ExpireFigures(h http.Handler) { inside(h).figures.stats.expire() }

// SetWidenTimeout sets how long a search may read the whole table unasked.
func SetWidenTimeout(h http.Handler, timeout time.Duration) { inside(h).widenTimeout = timeout }

// StopForgiving keeps wrong tokens from being forgotten as time passes.
func StopForgiving(h http.Handler) { inside(h).auth.wrong.SetLimit(rate.Every(time.Hour)) }
