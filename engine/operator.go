package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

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
		return k.update(s, shortRetry, operation.Hint{})
	})
	return err
}

// Resolve records an operator's word on an operation, and clears its review
// flag. It looks the operation up first.
//
// It fails with [operation.ErrRefused] if the record is no longer at the version
// that the operator saw, if the call's deadline has not passed, or if the lookup
// says pending or contradicts the operator. What the lookup found is stored even then.
func (e *Engine) Resolve(ctx context.Context, id operation.ID, resolution operation.Resolution) (*operation.Record, error) {
	return e.change(ctx, id, func(k *kind, s snapshot) (snapshot, error) { return k.resolve(ctx, s, resolution) })
}

func (k *kind) resolve(ctx context.Context, s snapshot, resolution operation.Resolution) (_ snapshot, err error) {
	if resolution.Result != nil {
		if err = k.codec.CheckResult(resolution.Result); err == nil {
			resolution.Result, err = k.codec.Encode("result", json.RawMessage(resolution.Result))
		}
		if err != nil {
			return s, fmt.Errorf("%w: %w", operation.ErrInvalid, err)
		}
	}
	event := operation.Resolve{Resolution: resolution}
	if _, err := operation.Apply(s.Record, s.now(), k.policy, event); err != nil {
		return s, err
	}
	request, ok := k.codec.DecodeRequest(s.Request, false)
	if _, called := s.LookupTarget(s.now()); !ok || !called {
		return k.update(s, shortRetry, event)
	}
	if event.Lookup, err = k.askWithinLimit(ctx, operation.FromLookup, s, s.Target(), request); err != nil {
		return s, err
	}
	s, refusal := k.update(s, shortRetry, event)
	if errors.Is(refusal, operation.ErrRefused) {
		s, err = k.update(s, shortRetry, event.Lookup)
	}
	return s, errors.Join(refusal, err)
}

// change runs a change on an operation of a registered kind, and then its hooks.
func (e *Engine) change(ctx context.Context, id operation.ID, run func(*kind, snapshot) (snapshot, error)) (*operation.Record, error) {
	return record(id, e.write(ctx, func() answer {
		s, err := find(e.records, id)
		if err != nil {
			return answer{err: err}
		}
		k, err := e.kindOf(s.Kind)
		if err == nil {
			s, err = run(k, s)
			s = k.runDueHooks(ctx, s)
		}
		return answer{snapshot: s, err: err}
	}))
}

func record(id operation.ID, a answer) (*operation.Record, error) {
	if a.err != nil {
		return a.Record, fmt.Errorf("operation %s: %w", id, a.err)
	}
	return a.Record, nil
}
