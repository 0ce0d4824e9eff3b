package engine

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"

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
	ctx, cancel := context.WithTimeout(ctx, k.lookupTimeout)
	defer cancel()
	return as[prober](k.adapter).probe(ctx, operation.Key{Scope: scope, Name: "probe"}, value)
}

type prober interface {
	probe(ctx context.Context, key operation.Key, request any) (Outcome[struct{}], error)
}

func (a typedAdapter[Req, Res]) probe(ctx context.Context, key operation.Key, request any) (Outcome[struct{}], error) {
	var traits Traits
	if describer, ok := a.provider.(Describer); ok {
		traits = describer.Traits()
	}
	var find func(context.Context, Attempt[Req]) (Outcome[Res], error)
	_, prepares := a.provider.(Preparer[Req])
	if finder, ok := a.provider.(Finder[Req, Res]); ok {
		find = finder.FindByReference
	} else if provider, ok := a.provider.(Provider[Req, Res]); ok && !prepares && traits.Lookup == LookupByReference {
		find = provider.Lookup
	} else {
		return Outcome[struct{}]{}, fmt.Errorf("%w: kind %q has no lookup that needs only a reference", operation.ErrRefused, a.kind.name)
	}

	var installation operation.Installation
	_, _ = rand.Read(installation[:]) // It never fails.
	record := operation.Record{ID: installation.ID(key), Retention: operation.Forever, ReferenceForm: traits.Reference}
	var found Outcome[Res]
	err := a.kind.safely("Lookup", func() (err error) {
		found, err = find(ctx, Attempt[Req]{Key: key, Reference: record.Reference(), Request: as[Req](request)})
		return flatten(err)
	})
	if err != nil {
		found.Verdict, found.Reason = operation.Unknown, err.Error()
	}
	return Outcome[struct{}]{Verdict: found.Verdict, Reason: found.Reason, Conflict: found.Conflict, HTTPStatus: found.HTTPStatus}, nil
}
