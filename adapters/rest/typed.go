package rest

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// Typed returns p with Go types in place of JSON, by encoding/json. Only what Res
// keeps of an answer is stored, so it has to keep the fields of [Config.Match].
// An answer that does not fit Res is unknown.
func Typed[Req, Res any](p *Provider) engine.Provider[Req, Res] {
	var empty Res
	_ = json.Unmarshal([]byte("{}"), &empty) // A Res that is no object has no fields to lack.
	blank, _ := json.Marshal(empty)
	return typed[Req, Res]{p, blank}
}

type typed[Req, Res any] struct {
	raw *Provider
	// blank is what Res makes of an answer that lacks every field.
	blank []byte
}

var (
	_ engine.Validator[int]    = typed[int, int]{}
	_ engine.Matcher[int, int] = typed[int, int]{}

	// The errors of encoding/json can quote a payload.
	errEncode = errors.New("it cannot be written as JSON")
	errDecode = errors.New("the answer does not fit the result type")
)

func (t typed[Req, Res]) Call(ctx context.Context, attempt engine.Attempt[Req]) (engine.Outcome[Res], error) {
	return t.exchange(ctx, attempt, t.raw.Call)
}

func (t typed[Req, Res]) Lookup(ctx context.Context, attempt engine.Attempt[Req]) (engine.Outcome[Res], error) {
	return t.exchange(ctx, attempt, t.raw.Lookup)
}

func (t typed[Req, Res]) exchange(
	ctx context.Context, attempt engine.Attempt[Req], send func(context.Context, engine.Attempt[json.RawMessage]) (outcome, error),
) (engine.Outcome[Res], error) {
	request, err := json.Marshal(attempt.Request)
	if err != nil {
		return engine.Outcome[Res]{}, errEncode
	}
	raw, err := send(ctx, engine.Attempt[json.RawMessage]{Reference: attempt.Reference, ProviderID: attempt.ProviderID, Request: request})
	out := engine.Outcome[Res]{
		Verdict: raw.Verdict, ProviderID: raw.ProviderID, Reason: raw.Reason, Conflict: raw.Conflict, HTTPStatus: raw.HTTPStatus,
		StatusOnly: raw.StatusOnly, RetryAfter: raw.RetryAfter, Returned: raw.Returned, KeepReference: raw.KeepReference,
	}
	if err == nil && len(raw.Value) > 0 && json.Unmarshal(raw.Value, &out.Value) != nil {
		if raw.Verdict == operation.Rejected { // An error's body is no payment, and is not needed.
			out.Value = *new(Res)
			return out, nil
		}
		return engine.Outcome[Res]{ProviderID: raw.ProviderID, HTTPStatus: raw.HTTPStatus}, errDecode
	}
	// In Res, an amount of zero looks like none. Only the answer itself tells them apart.
	if differs := t.raw.Match(request, raw.Value); rules.Took(raw.Verdict) && differs != nil && !errors.Is(differs, engine.ErrFieldMissing) {
		if errors.Is(t.Match(attempt.Request, out.Value), engine.ErrFieldMissing) {
			out.Verdict, out.Conflict = operation.Unknown, "the provider's record differs from the request: "+differs.Error()
		}
	}
	return out, err
}

func (t typed[Req, Res]) Traits() engine.Traits { return t.raw.Traits() }

func (t typed[Req, Res]) Validate(request Req) error {
	data, err := json.Marshal(request)
	if err != nil {
		return errEncode
	}
	return t.raw.Validate(data)
}

func (t typed[Req, Res]) Match(request Req, found Res) error {
	requestData, requestErr := json.Marshal(request)
	foundData, foundErr := json.Marshal(found)
	if requestErr != nil || foundErr != nil {
		return errEncode
	}
	return t.raw.compare(requestData, foundData, t.blank)
}
