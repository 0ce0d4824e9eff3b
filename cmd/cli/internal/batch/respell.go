package batch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// method is a kind's Do or its Peek.
type method func(context.Context, operation.Key, json.RawMessage, ...engine.Option) (engine.Result[json.RawMessage], error)

// ask gives a line to the engine. To the engine 2500 is not 2500.00, but a spreadsheet
// turns one into the other whenever it saves. So a row that differs from its stored
// request only in that way stands for the stored one.
func (f *File) ask(ctx context.Context, ask method, l line) (engine.Result[json.RawMessage], error) {
	res, err := ask(ctx, f.key(l), l.request, f.option(l))
	if f.Shape == nil || !errors.Is(err, operation.ErrMismatch) {
		return res, err
	}
	if stored, _ := f.kind.Get(ctx, f.key(l)); stored.Record != nil && sameValue(decode(stored.Record.Request), decode(l.request)) {
		return ask(ctx, f.key(l), stored.Record.Request, f.option(l))
	}
	return res, err
}

// decode returns nil for what is not JSON, which no row's request equals.
func decode(text []byte) (value any) {
	in := json.NewDecoder(bytes.NewReader(text))
	in.UseNumber()
	_ = in.Decode(&value)
	return value
}

func sameValue(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, sameValue)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, sameValue)
	case json.Number:
		b, ok := b.(json.Number)
		return ok && withoutLastZeros(a) == withoutLastZeros(b)
	}
	return a == b
}

func withoutLastZeros(n json.Number) string {
	whole, decimals, _ := strings.Cut(n.String(), ".")
	return whole + "." + strings.TrimRight(decimals, "0")
}
