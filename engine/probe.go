package engine

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/google/uuid"

	"github.com/sekali-go/sekali/engine/internal/limit"
	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// Probe looks up a random reference at a kind's provider, to test the address, the
// credentials and how "not found" is read. Only [operation.Absent] shows that all
// three are right. It makes no call and uses no store.
//
// request is for a lookup that needs a field of one, and may be "{}". The error
// matches [operation.ErrRefused] if the kind has no lookup by reference.
func (e *Engine) Probe(ctx context.Context, kindName, scope string, request json.RawMessage) (Outcome[struct{}], error) {
	k, err := e.kindOf(kindName)
	if err != nil {
		return Outcome[struct{}]{}, err
	}
	value, ok := k.codec.DecodeRequest(request, true)
	if !ok || !json.Valid(request) {
		return Outcome[struct{}]{}, fmt.Errorf("%w: the request is not JSON of the kind's type", operation.ErrInvalid)
	}
	if !k.settings.LooksFirst {
		return Outcome[struct{}]{}, fmt.Errorf("%w: kind %q has no lookup that needs only a reference", operation.ErrRefused, k.name)
	}
	found, err := k.lookUpNothing(ctx, operation.Key{Scope: scope, Name: "probe"}, value)
	return Outcome[struct{}]{Verdict: found.Verdict, Reason: found.Reason, Conflict: found.Conflict, HTTPStatus: found.HTTPStatus}, err
}

// probeByLookup keeps a half-open breaker from spending a payment on a provider whose
// lookups fail too. If they do, it ends the permit, and the breaker opens again.
func (k *kind) probeByLookup(ctx context.Context, permit *limit.Permit, key operation.Key, request any) error {
	if !permit.Probes || !k.settings.LooksFirst {
		return nil
	}
	found, err := k.lookUpNothing(ctx, key, request)
	switch {
	case err != nil:
		permit.End(limit.ErrNoCall)
	case found.Unanswered():
		permit.End(limit.ErrUnhealthy)
	default:
		return nil
	}
	return limit.ErrBreakerOpen
}

// lookUpNothing looks up a reference that no call has had.
func (k *kind) lookUpNothing(ctx context.Context, key operation.Key, request any) (rules.Finding, error) {
	r := &operation.Record{
		ID: operation.ID(uuid.New()), Key: key, Kind: k.name, Retention: operation.Forever, ReferenceForm: k.settings.ReferenceForm,
	}
	return k.askWithinLimit(ctx, operation.FromLookup, snapshot{Record: r}, rules.Target{Reference: r.Reference(), Forgotten: true}, request)
}
