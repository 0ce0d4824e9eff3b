package stripe

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"strconv"
	"strings"

	strict "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sekali-go/sekali/engine"
)

// These are far above what Stripe's own parameters need.
const (
	maxParameters = 1000
	maxNameBytes  = 300 // With the names of the objects around it.
)

// toForm writes a request's JSON as Stripe's form parameters, as in a[b][0]=c.
func toForm(request any) (url.Values, error) {
	data, err := json.Marshal(request)
	var members map[string]any
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		err = decoder.Decode(&members)
	}
	if err != nil {
		return nil, errors.New("the request cannot be written as JSON")
	}
	form := url.Values{}
	for name, value := range members {
		if err := flatten(form, name, value); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return form, nil
}

func flatten(form url.Values, name string, value any) error {
	if len(name) > maxNameBytes {
		return fmt.Errorf("a parameter's full name is over %d bytes long", maxNameBytes)
	}
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for member, inner := range value {
			if member == "" || strings.ContainsAny(member, "[]") {
				return errors.New("a name is empty or has a square bracket")
			}
			if err := flatten(form, name+"["+member+"]", inner); err != nil {
				return err
			}
		}
	case []any:
		for i, inner := range value {
			if err := flatten(form, name+"["+strconv.Itoa(i)+"]", inner); err != nil {
				return err
			}
		}
	default:
		if len(form) == maxParameters {
			return fmt.Errorf("the request has over %d parameters", maxParameters)
		}
		form.Set(name, fmt.Sprint(value))
	}
	return nil
}

// label puts the attempt's reference and subject in the form's metadata parameter.
func label[Req any](form url.Values, parameter string, attempt engine.Attempt[Req]) {
	form.Set(parameter+"["+ReferenceKey+"]", attempt.Reference)
	if attempt.Subject != "" {
		form.Set(parameter+"["+SubjectKey+"]", attempt.Subject)
	}
}

// ownParameters are set by the adapter, or would get in its way.
var ownParameters = map[string]bool{
	"/confirm": true, "/confirmation_method": true, "/automatic_payment_methods": true, "/expand": true,
	"/after_expiration": true, "/ui_mode": true, "/final_capture": true,
}

// decodeRequest refuses a member that would be dropped: one that is unknown, in
// another case, or repeated. Its errors name the member, and quote no value.
func decodeRequest(data []byte, into any) error {
	if jsontext.Value(data).Kind() != '{' {
		return errors.New("the request must be a JSON object")
	}
	err := strict.Unmarshal(data, into, strict.RejectUnknownMembers(true))
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*strict.SemanticError](err); ok {
		switch member := memberName(e.JSONPointer); {
		case ownParameters[string(e.JSONPointer)]:
			return fmt.Errorf("%s is up to the adapter, so leave it out", member)
		case errors.Is(err, strict.ErrUnknownName):
			return fmt.Errorf("%s is not a parameter that the adapter knows", member)
		case e.GoType != nil:
			return fmt.Errorf("%s must be %s", member, jsonTypes[e.GoType.Kind()])
		}
	}
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok && errors.Is(err, jsontext.ErrDuplicateName) {
		return fmt.Errorf("%s is given twice", memberName(e.JSONPointer))
	}
	return errors.New("the request is not valid JSON")
}

// refuseNull refuses an optional amount that is null, which is what a sum that went
// wrong looks like in JavaScript. Left out, it would mean all.
func refuseNull(data []byte, name string) error {
	var members map[string]json.RawMessage
	if json.Unmarshal(data, &members) != nil || string(members[name]) == "null" {
		return fmt.Errorf("%q cannot be null: leave it out to take all that remains", name)
	}
	return nil
}

var jsonTypes = map[reflect.Kind]string{
	reflect.Int64: "a whole number", reflect.Float64: "a smaller number", reflect.String: "a string",
	reflect.Bool: "true or false", reflect.Map: "an object", reflect.Slice: "an array", reflect.Struct: "an object",
}

func memberName(p jsontext.Pointer) string {
	return fmt.Sprintf("%.80q", strings.ReplaceAll(strings.TrimPrefix(string(p), "/"), "/", "."))
}
