package engine

import (
	"context"
	"errors"

	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// Cancel bars any further send under the key, and ends the operation if it can.
// A key that was never seen answers cancelled from now on, for the kind's retention.
//
// Only nil means that no money moved. [operation.ErrCommitted] means that the
// call took effect, and comes with its result. With [operation.ErrUnresolved] it is too early to say: checks
// go on, and Cancel can be called again.
func (h *Handle[Req, Res]) Cancel(ctx context.Context, key operation.Key) (Result[Res], error) {
	k := h.kind
	if err := key.Validate(); err != nil {
		return result[Res](k, key, answer{err: err})
	}
	return result[Res](k, key, k.step(ctx, key, func(ctx context.Context) answer {
		return k.engine.write(ctx, func() answer { return k.cancelKey(ctx, key) })
	}))
}

func (k *kind) cancelKey(ctx context.Context, key operation.Key) answer {
	claim := rules.Claim{ID: k.engine.ID(key), Key: key, Kind: k.name, Retention: k.retention}
	tombstone, err := rules.Apply(claim.Record(), operation.Origin(), k.policy(), rules.Cancel{})
	if err != nil {
		return answer{err: err}
	}
	tombstone.Owner = newToken() // Versions restart when a key expires, so only this tells its uses apart.
	s, made, err := insert(waitOnLock{k.engine.records}, Write{New: tombstone})
	if err != nil {
		return answer{err: unresolved(err)}
	}
	if made && s.Status.Settled() {
		return answer{snapshot: s, madeHere: true}
	}
	if err := k.owns(s.Record); err != nil {
		return answer{err: err}
	}
	s, err = k.cancel(ctx, s, rules.Cancel{})
	return answer{snapshot: k.runDueHooks(ctx, s), madeHere: made && s.Status == operation.StatusCancelled, err: err}
}

// Cancel is [Handle.Cancel] for an operation that exists, of any registered kind.
func (e *Engine) Cancel(ctx context.Context, id operation.ID) (*operation.Record, error) {
	return e.CancelWith(ctx, id, operation.Cancel{})
}

// CancelWith is [Engine.Cancel] for an operator, who gives a reason and can name
// the version that they saw. At another version it changes nothing, and fails with
// [operation.ErrRefused].
func (e *Engine) CancelWith(ctx context.Context, id operation.ID, cancel operation.Cancel) (*operation.Record, error) {
	return e.change(ctx, id, func(k *kind, s snapshot) (snapshot, error) { return k.cancel(ctx, s, rules.Cancel(cancel)) })
}

func (k *kind) cancel(ctx context.Context, s snapshot, event rules.Cancel) (_ snapshot, err error) {
	// A cancel that is only seen may not have reached a standby, so it is written
	// again. A running hook holds the row, and its own commit does the same.
	if !s.Status.Settled() || s.Status == operation.StatusCancelled && s.Notes.HooksOwed == 0 {
		s, err = k.update(s, shortRetry, event)
	} else {
		_, err = rules.Apply(s.Record, s.now(), k.policy(), event)
	}
	if errors.Is(err, operation.ErrRefused) {
		return s, err
	}
	if err == nil && s.Status.State() == operation.StateCallingExternal && !s.InProgress(s.now()) {
		s, _, err = k.check(ctx, s, always)
	}
	// All that can hold up the cancel of an unsent call is a search for a forgotten one.
	if err == nil && s.Status.State() != operation.StateCallingExternal && rules.MustLookFirst(s.Record, k.policy()) {
		s, _, err = k.check(ctx, s, always)
	}
	if err != nil {
		return s, unresolved(lockedAsInProgress(err))
	}
	return s, rules.CancelAnswer(s.Record, s.now())
}
