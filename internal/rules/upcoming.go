package rules

import (
	"slices"
	"time"

	op "github.com/sekali-go/sekali/operation"
)

// Work is something that is still to happen to an operation.
type Work string

// The sorts of work.
const (
	// WorkReview waits for a person to answer a review flag.
	WorkReview Work = "review"
	// WorkRetry waits for a caller to use the key again.
	WorkRetry Work = "retry"
	// WorkCall is a dispatcher's next attempt, or the repeat that an operator asked for.
	WorkCall Work = "call"
	// WorkDeadline is the end of the attempt that is under way.
	WorkDeadline Work = "deadline"
	// WorkLookup asks the provider about the latest call.
	WorkLookup Work = "lookup"
	// WorkClose is a lookup, and then a cancel at the provider if that is still needed.
	WorkClose Work = "close"
	// WorkRecheck asks again about a call that has ended.
	WorkRecheck Work = "recheck"
	// WorkCheck asks the provider nothing. It applies the limits on age.
	WorkCheck Work = "check"
	// WorkHook runs the hooks that are owed.
	WorkHook Work = "hook"
	// WorkExpiry frees the key.
	WorkExpiry Work = "expiry"
)

// Due is work and its time, which is zero if it waits for a person or a caller.
type Due struct {
	Work Work
	At   time.Time
}

// Upcoming returns what is still to happen to the record as it stands, earliest first.
// It needs no policy, so a process that lacks the record's kind can use it.
func Upcoming(r *op.Record, now time.Time) []Due {
	var next []Due
	if r.Review != "" {
		next = append(next, Due{Work: WorkReview})
	}
	if (state{Record: r}).open() && r.DispatchAt.IsZero() {
		next = append(next, Due{Work: WorkRetry})
	}
	check := Due{checkWork(r), r.CheckAt}
	if r.InProgress(now) {
		check = Due{WorkDeadline, r.Deadline}
	}
	timed := []Due{{WorkCall, r.DispatchAt}, check, {WorkHook, r.HookAt}, {WorkExpiry, r.ExpiresAt}}
	for _, c := range r.Notes.Rechecks {
		if c.At.After(r.CheckAt) {
			timed = append(timed, Due{WorkRecheck, c.At})
		}
	}
	timed = slices.DeleteFunc(timed, func(d Due) bool { return d.At.IsZero() })
	slices.SortStableFunc(timed, func(a, b Due) int { return a.At.Compare(b.At) })
	return append(next, timed...)
}

// checkWork returns what a reconciler does at CheckAt.
func checkWork(r *op.Record) Work {
	n := &r.Notes
	calling := r.Status.State() == op.StateCallingExternal
	switch {
	case calling && n.Closing:
		return WorkClose
	case calling, !n.HintedAt.IsZero(), n.FollowUps > 0, state{Record: r}.inDoubt():
		return WorkLookup
	case len(n.Rechecks) > 0 && !n.Rechecks[0].At.After(r.CheckAt):
		return WorkRecheck
	}
	return WorkCheck
}
