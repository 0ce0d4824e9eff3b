package engine

import (
	"context"

	"github.com/sekali-go/sekali/operation"
)

// Notifier tells someone outside the database about settlements, of any kind. It
// is owed as durably as OnSettled, but only a reconciler runs it, so that a slow
// listener holds up no call.
type Notifier interface {
	// Wants is asked when an operation is first stored.
	Wants(kind, scope string) bool
	// Notify runs at least once for each settlement, outside any transaction. If
	// it fails it is run again, with backoff. The text of its error is stored and logged.
	Notify(context.Context, *operation.Record) error
}

func (k *kind) addNotifier() {
	notifier := k.engine.config.Notifier
	if notifier == nil {
		return
	}
	k.hooks = append(k.hooks, hook{"Notify", operation.HookNotify, func(ctx context.Context, r *operation.Record, clearDebt func(Rows) error) error {
		if err := notifier.Notify(ctx, r); err != nil {
			return err
		}
		return clearDebt(nil)
	}})
}

// hooksFor returns the hooks that a new operation of a scope wants.
func (k *kind) hooksFor(scope string) (hooks operation.Hooks) {
	for _, h := range k.hooks {
		if h.which != operation.HookNotify || k.engine.config.Notifier.Wants(k.name, scope) {
			hooks |= h.which
		}
	}
	return hooks
}
