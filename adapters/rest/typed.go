package rest

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/sekali-go/sekali/engine"
)

// Typed returns p with Go types in place of JSON, by encoding/json. Only what Res
// keeps of an answer is stored, so it has to keep the fields of [Config.Match].
// An answer that does not fit Res is unknown.
func Typed[Req, Res any](p *Provider) engine.Provider[Req, Res] { return typed[Req, Res]{p} }

type typed[Req, Res any] struct{ raw *Provider }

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

func (typed[Req, Res]) exchange(
	ctx context.Context, attempt engine.Attempt[Req], send func(context.Context, engine.Attempt[json.RawMessage]) (outcome, error),
) (engine.Outcome[Res], error) {
	request, err := json.Marshal(attempt.Request)
	if err != nil {
		return engine.Outcome[Res]{}, errEncode
	}
	raw, err := send(ctx, engine.Attempt[json.RawMessage]{Reference: attempt.Reference, Request: request})
	out := engine.Outcome[Res]{Verdict: raw.Verdict, ProviderID: raw.ProviderID, Reason: raw.Reason, RetryAfter: raw.RetryAfter}
	if err == nil && len(raw.Value) > 0 && json.Unmarshal(raw.Value, &out.Value) != nil {
		return engine.Outcome[Res]{ProviderID: raw.ProviderID}, errDecode
	}
	return out, err
}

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
	return t.raw.Match(requestData, foundData)
}
