package engine

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sekali-go/sekali/operation"
)

// JSON returns a handle that takes and gives a registered kind's requests and
// results as JSON, whatever its types. It refuses a request with a member that the
// kind's type would drop. Its operations are the same as the typed handle's.
func (e *Engine) JSON(kindName string) (*Handle[json.RawMessage, json.RawMessage], error) {
	k, err := e.kindOf(kindName)
	if err != nil {
		return nil, err
	}
	if k.policy.Repeatable || k.policy.NoLookup {
		return nil, fmt.Errorf("%w: kind %q is a middleware's, and runs only for its own requests", operation.ErrRefused, kindName)
	}
	return &Handle[json.RawMessage, json.RawMessage]{kind: k}, nil
}

// typed returns a request in the kind's own type. Only a JSON handle gives another.
func (typedCodec[Req, Res]) typed(request any) (any, error) {
	data, isJSON := request.(json.RawMessage)
	if _, wantsJSON := any(*new(Req)).(json.RawMessage); !isJSON || wantsJSON {
		return request, nil
	}
	// Decoding would hide two members with one name, or what follows the value.
	if _, err := operation.NewFingerprint("", data, nil); err != nil {
		return nil, err
	}
	value, err := unmarshal[Req](data, true)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok { // Its text can quote the value.
		err = fmt.Errorf("%q does not fit a %s", wrong.Field, wrong.Type)
	}
	if err != nil {
		return nil, fmt.Errorf("%w request: %s", operation.ErrInvalid, reason(err))
	}
	return value, nil
}
