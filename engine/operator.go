package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/sekali-go/sekali/operation"
)

// Get returns an operation of any kind, or [operation.ErrNotFound].
func (e *Engine) Get(ctx context.Context, id operation.ID) (*operation.Record, error) {
	return record(id, e.detach(ctx, func() answer {
		s, err := find(e.lanes, id)
		return answer{snapshot: s, err: err}
	}))
}

// listPage is how many records List holds at once.
const listPage = 128

// List yields the operations that the filter selects, in the order of their IDs.
// It reads them page by page, and ends after an error.
func (e *Engine) List(ctx context.Context, filter Filter) iter.Seq2[*operation.Record, error] {
	return func(yield func(*operation.Record, error) bool) {
		for s, err := range e.list(ctx, filter) {
			if !yield(s.Record, err) {
				return
			}
		}
	}
}

func (e *Engine) list(ctx context.Context, filter Filter) iter.Seq2[snapshot, error] {
	return func(yield func(snapshot, error) bool) {
		for page, listed := filter, 0; filter.Limit <= 0 || listed < filter.Limit; listed += listPage {
			if page.Limit = listPage; filter.Limit > 0 {
				page.Limit = min(listPage, filter.Limit-listed)
			}
			asked := time.Now()
			records, clock, err := e.store.List(ctx, page)
			if err != nil {
				yield(snapshot{}, err)
				return
			}
			s := newSnapshot(nil, clock, asked)
			for _, s.Record = range records {
				if page.After = s.ID; !yield(s, nil) {
					return
				}
			}
			if len(records) < page.Limit {
				return
			}
		}
	}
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
		return k.update(s, briefly, operation.Hint{})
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
		if err = k.codec.checkResult(resolution.Result); err == nil {
			resolution.Result, err = k.codec.encode("result", json.RawMessage(resolution.Result))
		}
		if err != nil {
			return s, fmt.Errorf("%w: %w", operation.ErrInvalid, err)
		}
	}
	event := operation.Resolve{Resolution: resolution}
	if _, err := operation.Apply(s.Record, s.now(), k.policy, event); err != nil {
		return s, err
	}
	request, ok := k.codec.request(s.Request, false)
	if _, called := s.LookupTarget(s.now()); !ok || !called {
		return k.update(s, briefly, event)
	}
	if event.Lookup, err = k.askInTurn(ctx, operation.FromLookup, s, s.Target(), request); err != nil {
		return s, err
	}
	s, refusal := k.update(s, briefly, event)
	if errors.Is(refusal, operation.ErrRefused) {
		s, err = k.update(s, briefly, event.Lookup)
	}
	return s, errors.Join(refusal, err)
}

// change runs a change on an operation of a registered kind, and then its hooks.
func (e *Engine) change(ctx context.Context, id operation.ID, run func(*kind, snapshot) (snapshot, error)) (*operation.Record, error) {
	return record(id, e.write(ctx, func() answer {
		s, err := find(e.lanes, id)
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
