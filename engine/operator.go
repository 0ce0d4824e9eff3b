package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// Get returns an operation of any kind, or [operation.ErrNotFound].
func (e *Engine) Get(ctx context.Context, id operation.ID) (*operation.Record, error) {
	return record(id, e.detach(ctx, func() answer {
		s, err := find(e.records, id)
		return answer{snapshot: s, err: err}
	}))
}

// Check asks the provider about an operation now, and returns it with what was
// learned. It never sends the call. Its kind has to be registered.
func (e *Engine) Check(ctx context.Context, id operation.ID) (*operation.Record, error) {
	return e.change(ctx, id, func(k *kind, s snapshot) (snapshot, error) {
		s, _, err := k.check(ctx, s, always)
		return s, err
	})
}

// Hint makes a lookup of the operation due now, a settled one too. Call it for a
// provider's webhook: the lookup decides, not the event.
func (e *Engine) Hint(ctx context.Context, id operation.ID) error {
	_, err := e.change(ctx, id, func(k *kind, s snapshot) (snapshot, error) {
		return k.update(s, shortRetry, rules.Hint{})
	})
	return err
}

// Resolve records an operator's word on an operation, and clears its review
// flag. It looks the operation up first. If that finds the payment, committed takes
// the provider's result.
//
// It fails with [operation.ErrRefused] if the record is no longer at the version
// that the operator saw, if the call's deadline has not passed, or if the lookup
// says pending or contradicts the operator. What the lookup found is stored even then.
// If the lookup gets no answer, only committed is taken without a second word: see
// [operation.ErrLookupFailed].
func (e *Engine) Resolve(ctx context.Context, id operation.ID, resolution operation.Resolution) (*operation.Record, error) {
	return e.change(ctx, id, func(k *kind, s snapshot) (snapshot, error) { return k.resolve(ctx, s, resolution) })
}

// PreviewResolve returns the record that [Engine.Resolve] would store if its lookup
// changed nothing, or its refusal. It stores nothing, and does not ask the provider.
func (e *Engine) PreviewResolve(ctx context.Context, id operation.ID, resolution operation.Resolution) (*operation.Record, error) {
	return record(id, e.detach(ctx, e.withKind(id, func(k *kind, s snapshot) (_ snapshot, err error) {
		s.Record, _, err = k.previewResolve(s, resolution)
		return s, err
	})))
}

// previewResolve also returns the event, with its result as that is stored.
func (k *kind) previewResolve(s snapshot, resolution operation.Resolution) (_ *operation.Record, _ rules.Resolve, err error) {
	if resolution.Result != nil {
		if _, err = k.codec.DecodeResult(resolution.Result); err == nil {
			resolution.Result, err = k.codec.Encode("result", json.RawMessage(resolution.Result))
		}
		if err != nil {
			return nil, rules.Resolve{}, fmt.Errorf("%w: %w", operation.ErrInvalid, err)
		}
	}
	next, err := rules.Apply(s.Record, s.now(), k.policy(), rules.Resolve{Resolution: resolution, BeforeLookup: true})
	return next, rules.Resolve{Resolution: resolution}, err
}

func (k *kind) resolve(ctx context.Context, s snapshot, resolution operation.Resolution) (snapshot, error) {
	_, event, err := k.previewResolve(s, resolution)
	if err != nil {
		return s, err
	}
	request, ok := k.storedRequest(s.Record)
	if !ok {
		return k.update(s, shortRetry, event)
	}
	var learned []rules.Event
	if rules.MustLookFirst(s.Record, k.policy()) {
		if event.Search, err = k.search(ctx, s, request); err != nil {
			return s, err
		}
		learned = append(learned, event.Search)
	}
	if _, called := rules.LookupTarget(s.Record, s.now()); called {
		target := rules.TargetOf(s.Record)
		if event.Lookup, err = k.askWithinLimit(ctx, operation.FromLookup, s, target, request); errors.Is(err, errLookupsBusy) {
			event.Lookup = unanswered(s, target, err)
		} else if err != nil {
			return s, err
		}
		learned = slices.Insert(learned, 0, rules.Event(event.Lookup))
	}
	s, refusal := k.update(s, shortRetry, event)
	if !errors.Is(refusal, operation.ErrRefused) || learned == nil {
		return s, refusal
	}
	s, err = k.update(s, shortRetry, learned...)
	return s, errors.Join(refusal, err)
}

// Retry is a person's word that an operation may be tried again, or that its unknown
// call may be repeated once. It looks the operation up first, and sends nothing itself:
// a dispatcher does.
//
// It fails with [operation.ErrRefused], which says why, unless the last attempt had no
// effect or the kind's ResendWithin allows a repeat. What the lookup found is stored even then.
func (e *Engine) Retry(ctx context.Context, id operation.ID, retry operation.Retry) (*operation.Record, error) {
	return e.change(ctx, id, func(k *kind, s snapshot) (snapshot, error) { return k.retry(ctx, s, rules.Retry(retry)) })
}

// Retry is [Engine.Retry] for a key of this kind.
func (h *Handle[Req, Res]) Retry(ctx context.Context, key operation.Key, reason string) (Result[Res], error) {
	k := h.kind
	retry := k.onRecord(key, k.engine.write, func(ctx context.Context, s snapshot) answer {
		s, err := k.retry(ctx, s, rules.Retry{Reason: reason})
		return answer{snapshot: k.runDueHooks(ctx, s), err: err}
	})
	return result[Res](k, key, k.step(ctx, key, retry))
}

func (k *kind) retry(ctx context.Context, s snapshot, event rules.Retry) (snapshot, error) {
	// The lookup may lift any other refusal, or settle the operation.
	_, err := rules.Apply(s.Record, s.now(), k.policy(), event)
	if err != nil && (s.Status.Settled() || errors.Is(err, operation.ErrChanged) || !errors.Is(err, operation.ErrRefused)) {
		return s, err
	}
	if s, _, err = k.check(ctx, s, always); err != nil {
		return s, err
	}
	event.Version = 0 // The check has raised it.
	defer k.wakeDispatcher()
	return k.update(s, shortRetry, event)
}

// change runs a change on an operation of a registered kind, and then its hooks.
func (e *Engine) change(ctx context.Context, id operation.ID, run func(*kind, snapshot) (snapshot, error)) (*operation.Record, error) {
	return record(id, e.write(ctx, e.withKind(id, func(k *kind, s snapshot) (snapshot, error) {
		s, err := run(k, s)
		return k.runDueHooks(ctx, s), err
	})))
}

// withKind returns work that gives run an operation and its registered kind.
func (e *Engine) withKind(id operation.ID, run func(*kind, snapshot) (snapshot, error)) func() answer {
	return func() answer {
		s, err := find(e.records, id)
		if err != nil {
			return answer{err: err}
		}
		k, err := e.kindOf(s.Kind)
		if err == nil {
			s, err = run(k, s)
		}
		return answer{snapshot: s, err: err}
	}
}

func record(id operation.ID, a answer) (*operation.Record, error) {
	if a.err != nil {
		return a.Record, fmt.Errorf("operation %s: %w", id, a.err)
	}
	return a.Record, nil
}
