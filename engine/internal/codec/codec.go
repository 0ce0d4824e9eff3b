// Package codec turns requests and results into the JSON that is stored, and back.
package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sekali-go/sekali/internal/fingerprint"
	"github.com/sekali-go/sekali/operation"
)

// Codec turns a kind's requests and results into JSON and back. The errors of
// encoding/json can quote a payload, so none is passed on.
type Codec interface {
	// Encode writes a "request" or a "result".
	Encode(what string, value any) ([]byte, error)
	// DecodeRequest decodes a stored request. A strict decoding refuses members that
	// today's type would drop.
	DecodeRequest(data []byte, strict bool) (any, bool)
	// DecodeResult refuses a result that could not be stored and replayed.
	DecodeResult(data []byte) (any, error)
	// Typed returns a request in the kind's own type, if it was given as JSON.
	Typed(request any) (any, error)
}

// New returns the codec of a pair of types, for payloads of at most limit bytes.
func New[Req, Res any](limit int) Codec {
	var walk fieldWalk
	request := reflect.TypeFor[Req]()
	_ = walk.check(request, true, "") // CheckStorable reports the error.
	return typedCodec[Req, Res]{limit: limit, dynamic: walk.dynamic, byPointer: new(fieldWalk).check(request, false, "") != nil}
}

type typedCodec[Req, Res any] struct {
	limit   int
	dynamic bool // A request has an interface, which can hold any type.
	// byPointer is for a request that needs a MarshalJSON with a pointer receiver, as a big.Int does.
	byPointer bool
}

func (c typedCodec[Req, Res]) Encode(what string, value any) ([]byte, error) {
	isRequest := what == "request"
	if isRequest && c.byPointer {
		value = pointerTo[Req](value)
	}
	data, err := marshal(value)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the %s is not valid JSON, or cannot be written as JSON", what)
	case isRequest && c.dynamic:
		if err := new(fieldWalk).checkInterfaces(reflect.ValueOf(new(value))); err != nil {
			return nil, err
		}
	case !isRequest && !utf8.Valid(data):
		// Readers of JSON expect UTF-8, and encoding/json does the same to a string.
		data = bytes.ToValidUTF8(data, []byte("\uFFFD"))
	}
	return data, c.checkSize(what, data)
}

func pointerTo[T any](value any) *T {
	typed, _ := value.(T)
	return &typed
}

func marshal(value any) ([]byte, error) {
	if raw, ok := value.(json.RawMessage); ok && raw != nil {
		// The same bytes as from encoding/json, several times as fast.
		compact := jsontext.Value(bytes.Clone(raw))
		err := compact.Compact()
		return compact, err
	}
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), err
}

func (c typedCodec[Req, Res]) checkSize(what string, data []byte) error {
	if len(data) > c.limit {
		return fmt.Errorf("the %s is %d bytes long, and the limit is %d", what, len(data), c.limit)
	}
	return nil
}

func (typedCodec[Req, Res]) DecodeRequest(data []byte, strict bool) (any, bool) {
	return Decode[Req](data, strict)
}

func (c typedCodec[Req, Res]) DecodeResult(data []byte) (any, error) {
	value, ok := Decode[Res](data, false)
	if !ok || !json.Valid(data) {
		return nil, errors.New("the result is not JSON of the kind's result type")
	}
	return value, c.checkSize("result", data)
}

// Decode reads stored JSON. A strict decoding refuses members that T would drop.
func Decode[T any](data []byte, strict bool) (value T, ok bool) {
	value, err := unmarshal[T](data, strict)
	return value, err == nil
}

// unmarshal keeps every digit of a number that lands in an interface.
func unmarshal[T any](data []byte, strict bool) (value T, err error) {
	if raw, ok := any(&value).(*json.RawMessage); ok { // Whatever is stored has been checked.
		*raw = bytes.Clone(data)
		return value, nil
	}
	var d *decoder
	if strict {
		d = newDecoder()
		d.DisallowUnknownFields()
	} else {
		d = decoders.Get().(*decoder) //nolint:forcetypeassert // The pool holds nothing else.
	}
	defer func() {
		if recover() != nil {
			err = errors.New("UnmarshalJSON panicked")
		}
	}()
	d.input.Reset(data)
	start := d.InputOffset()
	err = d.Decode(&value)
	// Only a decoder that has read exactly its input has nothing left for the next.
	if !strict && err == nil && d.InputOffset()-start == int64(len(data)) {
		decoders.Put(d)
	}
	return value, err
}

// decoder is kept for reuse, since its buffers cost more than most results.
type decoder struct {
	*json.Decoder
	input bytes.Reader
}

var decoders = sync.Pool{New: func() any { return newDecoder() }}

func newDecoder() *decoder {
	d := new(decoder)
	d.Decoder = json.NewDecoder(&d.input)
	d.UseNumber()
	return d
}
func (typedCodec[Req, Res]) Typed(request any) (any, error) {
	data, isJSON := request.(json.RawMessage)
	if _, wantsJSON := any(*new(Req)).(json.RawMessage); !isJSON || wantsJSON {
		return request, nil
	}
	// Decoding would hide two members with one name, or what follows the value.
	if _, err := fingerprint.New("", data, nil); err != nil {
		return nil, err
	}
	value, err := unmarshal[Req](data, true)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok { // Its text can quote the value.
		err = fmt.Errorf("%q does not fit a %s", wrong.Field, wrong.Type)
	}
	if err != nil {
		return nil, fmt.Errorf("%w request: %s", operation.ErrInvalid, operation.Printable(err.Error()))
	}
	return value, nil
}
