package reconciler

import (
	"log/slog"
	"sync"

	"github.com/sekali-go/sekali/operation"
)

// Report tells what a reconciler did.
type Report struct {
	// Checked counts the operations that were due. The next five counts say how
	// they stood afterwards.
	Checked    int `json:"checked"`
	Committed  int `json:"committed"`
	Declined   int `json:"declined"`
	Cancelled  int `json:"cancelled"`
	NoEffect   int `json:"no_effect"`
	Unresolved int `json:"unresolved"`

	// Flagged counts the review flags that were raised.
	Flagged int `json:"flagged"`
	// Hooks counts the hooks that were caught up on, and HookFailures those that
	// failed again.
	Hooks        int `json:"hooks"`
	HookFailures int `json:"hook_failures"`
	Purged       int `json:"purged"`
	// Lacking counts, for each kind that this process does not have, the due
	// operations that it had to leave.
	Lacking map[string]int `json:"lacking,omitempty"`
}

// tally is a report in the making.
type tally struct {
	mu sync.Mutex
	Report
}

func (t *tally) checked(before, after *operation.Record) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Checked++
	switch after.Status {
	case operation.StatusCommitted:
		t.Committed++
	case operation.StatusDeclined:
		t.Declined++
	case operation.StatusCancelled:
		t.Cancelled++
	case operation.StatusNoEffect:
		t.NoEffect++
	default:
		t.Unresolved++
	}
	if after.Review != "" && after.Review != before.Review {
		t.Flagged++
	}
}

func (t *tally) hooked(ran int, failed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Hooks += ran
	if failed {
		t.HookFailures++
	}
}

// log is silent about a pass that found nothing to do.
func (r Report) log(log *slog.Logger, pass string) {
	attrs := []any{"pass", pass}
	for _, count := range []struct {
		name string
		n    int
	}{
		{"checked", r.Checked}, {"committed", r.Committed}, {"declined", r.Declined}, {"cancelled", r.Cancelled},
		{"no_effect", r.NoEffect}, {"unresolved", r.Unresolved}, {"flagged", r.Flagged},
		{"hooks", r.Hooks}, {"hook_failures", r.HookFailures}, {"purged", r.Purged},
	} {
		if count.n > 0 {
			attrs = append(attrs, count.name, count.n)
		}
	}
	if len(attrs) > 2 {
		log.Info("reconciled", attrs...)
	}
	for kind, due := range r.Lacking {
		log.Warn("operations are due for a kind that this process lacks", "kind", kind, "due", due)
	}
}
