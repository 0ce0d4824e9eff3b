package rules

import (
	"slices"
	"time"

	op "github.com/sekali-go/sekali/operation"
)

const (
	settlementHooks = op.HookSettled | op.HookNotify
	reversalHooks   = op.HookReversed | op.HookNotifyReversed
)

// takeHooks adds this process's hooks to those that the record wants. A new record
// has them from its claim, and one with no request cannot be given to a hook.
func (s state) takeHooks() {
	if s.p.Hooks != nil && s.Version > 0 && !s.Notes.Tombstone && !s.Notes.Redacted {
		s.Notes.Hooks |= s.p.Hooks(s.Key.Scope)
	}
}

func (s state) owe(hooks op.Hooks) {
	s.takeHooks()
	if owed := s.Notes.Hooks & hooks; owed != 0 {
		s.Notes.HooksOwed |= owed
		s.HookAt, s.Notes.HookFailures = s.now, 0
	}
}

// noteCorrection keeps the settlement that is about to be replaced, for the next run of
// OnSettled. One that the hook never heard of left nothing to undo.
func (s state) noteCorrection() {
	n := &s.Notes
	if ran := n.Hooks &^ n.HooksOwed; s.Status.Settled() && ran&op.HookSettled != 0 {
		n.Corrected = &op.Settlement{
			Status: s.Status, ProviderID: s.ProviderID, Reversed: !s.ReversedAt.IsZero() && ran&op.HookReversed != 0,
		}
	}
}

// ObsoleteHooks returns the hooks that must not run any more, even if they are owed. An
// older program that ends a pending call leaves that hook owed.
func ObsoleteHooks(r *op.Record) op.Hooks {
	if r.Status == op.StatusPending {
		return 0
	}
	return op.HookPending
}

func isHookEvent(e Event) bool {
	switch e.(type) {
	case HookRan, HookFailed:
		return true
	}
	return false
}

// HookRan marks a hook as done. It has to be written in the hook's own
// transaction, over the version that the hook was shown.
type HookRan struct {
	Hook op.Hooks
}

func (e HookRan) apply(s state) error {
	if s.Notes.HooksOwed&e.Hook == 0 {
		return op.ErrRefused
	}
	if s.Notes.HookFailures > 0 {
		s.log(op.EventHookRan, "")
	}
	s.Notes.HooksOwed &^= e.Hook
	if e.Hook == op.HookSettled {
		s.Notes.Corrected = nil
	}
	if s.Notes.HooksOwed&(op.HookNotify|op.HookNotifyReversed) == 0 {
		s.Notes.Told = nil
	}
	return nil
}

// HookFailed puts a hook off. It stays owed.
type HookFailed struct {
	Hook   op.Hooks
	Reason string
	// Told marks the listeners that did hear of a notification, and RetryAfter is the
	// least wait that the others asked for.
	Told       []uint64
	RetryAfter time.Duration
}

func (e HookFailed) apply(s state) error {
	if s.Notes.HooksOwed&e.Hook == 0 {
		return op.ErrRefused
	}
	s.log(op.EventHookFailed, e.Reason)
	s.HookAt = s.now.Add(max(s.backoff(s.Notes.HookFailures), e.RetryAfter))
	if len(e.Told) > 0 {
		s.Notes.Told = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Notes.Told, e.Told))))
	}
	s.Notes.HookFailures++
	return nil
}

// RunnableHooks returns the hooks that a record owes and that need not wait for
// another. Nobody hears of a reversal before the settlement that it undoes.
func RunnableHooks(r *op.Record) op.Hooks {
	owed := r.Notes.HooksOwed
	if owed&op.HookSettled != 0 {
		owed &^= op.HookReversed
	}
	if owed&op.HookNotify != 0 {
		owed &^= op.HookNotifyReversed
	}
	return owed
}
