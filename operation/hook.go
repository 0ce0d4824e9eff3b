package operation

import "time"

// Hooks is a set of hooks.
type Hooks uint8

// The hooks.
const (
	// HookSettled is owed after each settlement, an operator's correction too.
	HookSettled Hooks = 1 << iota
	// HookReview is owed when a review flag is raised.
	HookReview
	// HookNotify is owed when HookSettled is, but is cleared apart from it.
	HookNotify
	// HookReversed is owed when a committed operation is reversed.
	HookReversed
	// HookNotifyReversed is the notification of a reversal.
	HookNotifyReversed

	settlementHooks = HookSettled | HookNotify
)

func (r *Record) owe(now time.Time, hook Hooks) {
	if r.Notes.Hooks&hook != 0 {
		r.Notes.HooksOwed |= r.Notes.Hooks & hook
		r.HookAt, r.Notes.HookFailures = now, 0
	}
}

func isHookEvent(e Event) bool {
	switch e.(type) {
	case HookRan, HookFailed:
		return true
	}
	return false
}

// HookRan clears a hook's debt. It has to be written in the hook's own
// transaction, over the version that the hook was shown.
type HookRan struct {
	Hook Hooks
}

func (e HookRan) apply(r *Record, now time.Time, _ Policy) error {
	if r.Notes.HooksOwed&e.Hook == 0 {
		return ErrRefused
	}
	if r.Notes.HookFailures > 0 {
		r.log(now, "hook ran", "")
	}
	r.Notes.HooksOwed &^= e.Hook
	return nil
}

// HookFailed puts a hook off. The debt stays.
type HookFailed struct {
	Hook   Hooks
	Reason string
}

func (e HookFailed) apply(r *Record, now time.Time, p Policy) error {
	if r.Notes.HooksOwed&e.Hook == 0 {
		return ErrRefused
	}
	r.log(now, "hook failed", e.Reason)
	r.HookAt = now.Add(p.backoff(r.ID, r.Notes.HookFailures))
	r.Notes.HookFailures++
	return nil
}
