package engine

import (
	"context"
	"time"

	"github.com/sekali-go/sekali/operation"
)

// Notifier tells someone outside the database about settlements, of any kind. It
// is owed as durably as OnSettled, but only a reconciler runs it, so that a slow
// listener holds up no call.
type Notifier interface {
	// Wants is asked when an operation is stored, sent or settled. One yes is enough.
	Wants(kind, scope string) bool
	// Notify runs at least once for each settlement, outside any transaction. If
	// it fails it is run again, with backoff. The text of its error is stored and logged.
	//
	// It runs for a reversal too, once the settlement has been told. The record then
	// has a ReversedAt, and no longer owes [operation.HookNotify].
	Notify(context.Context, *operation.Record) error
}

// NotifyError is an error from a [Notifier] that says how the next run should go.
type NotifyError struct {
	Err error
	// Told has a mark of the notifier's choosing for each listener that did hear. Later
	// runs find them in the record's Notes.Told.
	Told []uint64
	// RetryAfter is the least wait before the next run.
	RetryAfter time.Duration
}

func (e *NotifyError) Error() string { return e.Err.Error() }

func (e *NotifyError) Unwrap() error { return e.Err }

func (k *kind) addNotifier() {
	notifier := k.engine.config.Notifier
	if notifier == nil {
		return
	}
	notify := func(ctx context.Context, r shown, markDone func(Rows) error) error {
		if err := notifier.Notify(ctx, r.Record); err != nil {
			return err
		}
		return markDone(nil)
	}
	k.hooks = append(k.hooks,
		hook{name: "Notify", which: operation.HookNotify, run: notify}, hook{name: "Notify", which: operation.HookNotifyReversed, run: notify})
}
