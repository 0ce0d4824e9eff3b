package engine

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sekali-go/sekali/operation"
)

// codec turns a kind's requests and results into JSON and back. The errors of
// encoding/json can quote a payload, so none is passed on.
type codec interface {
	encode(what string, value any) ([]byte, error)
	// request decodes a stored request. A strict decoding refuses members that
	// today's type would drop.
	request(data []byte, strict bool) (any, bool)
	checkResult(data []byte) error
	typed(request any) (any, error)
}

type typedCodec[Req, Res any] struct {
	limit int
}

func (c typedCodec[Req, Res]) encode(what string, value any) ([]byte, error) {
	data, err := marshal(value)
	if err != nil {
		return nil, fmt.Errorf("the %s is not valid JSON, or cannot be written as JSON", what)
	}
	return data, c.checkSize(what, data)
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

func (typedCodec[Req, Res]) request(data []byte, strict bool) (any, bool) {
	return decode[Req](data, strict)
}

func (c typedCodec[Req, Res]) checkResult(data []byte) error {
	if _, ok := decode[Res](data, false); !ok || !json.Valid(data) {
		return errors.New("the result is not JSON of the kind's result type")
	}
	return c.checkSize("result", data)
}

func decode[T any](data []byte, strict bool) (value T, ok bool) {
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
		d = as[*decoder](decoders.Get())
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

// checkStorable refuses a request type whose every value is {} in JSON, because
// requests for different amounts would then replay each other's answers.
func checkStorable[Req any]() error {
	t := reflect.TypeFor[Req]()
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || t.NumField() == 0 {
		return nil
	}
	pointer := reflect.PointerTo(t)
	if pointer.Implements(reflect.TypeFor[json.Marshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]()) ||
		slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported) {
		return nil
	}
	return fmt.Errorf("the request type %s has no exported field, so all requests would look the same", t)
}

// claim is a caller's request for a key.
type claim struct {
	operation.Claim
	options
	value any // The request in the kind's type.
}

// newClaim checks all that can be checked without the store.
func (k *kind) newClaim(key operation.Key, request any, opts []Option) (*claim, error) {
	c := &claim{}
	for _, option := range opts {
		option(&c.options)
	}
	c.Claim = operation.Claim{Key: key, Kind: k.name, Subject: c.subject, Exclusive: c.exclusive, Retention: k.retention}
	c.Hooks = k.hooksFor(key.Scope)
	err := c.Validate()
	if err != nil {
		return nil, err
	}
	if c.value, err = k.codec.typed(request); err != nil {
		return nil, err
	}
	if c.Request, err = k.codec.encode("request", c.value); err != nil {
		return nil, fmt.Errorf("%w: %w", operation.ErrInvalid, err)
	}
	if c.Fingerprint, err = operation.NewFingerprint(k.name, c.Request, k.ignore); err != nil {
		return nil, err
	}
	c.ID = k.engine.ID(key)
	return c, nil
}

// refingerprint takes a stored request's fingerprint as today's code would.
func (k *kind) refingerprint(r *operation.Record) (fingerprint operation.Fingerprint, ok bool) {
	if !slices.Contains(k.names, r.Kind) {
		return fingerprint, false
	}
	if r.Notes.Redacted {
		return r.Fingerprint, true
	}
	value, ok := k.codec.request(r.Request, true)
	if !ok {
		return fingerprint, false
	}
	request, err := k.codec.encode("request", value)
	if err == nil {
		fingerprint, err = operation.NewFingerprint(k.name, request, k.ignore)
	}
	return fingerprint, err == nil
}
