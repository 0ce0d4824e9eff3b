package dashboard

import (
	"net/http"
	"time"

	"golang.org/x/time/rate"
)

func inside(h http.Handler) *dashboard { return h.(*dashboard) } //nolint:forcetypeassert // New made it.

// SetClock sets the clock that sessions expire by.
func SetClock(h http.Handler, now func() time.Time) { inside(h).gate.now = now }

// SetPatience sets how long the overview waits for its figures.
func SetPatience(h http.Handler, patience time.Duration) { inside(h).figures.patience = patience }

// StopForgiving keeps wrong tokens from being forgotten as time passes.
func StopForgiving(h http.Handler) { inside(h).gate.wrong.SetLimit(rate.Every(time.Hour)) }
