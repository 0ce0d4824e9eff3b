package rest

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxFormBytes bounds a form, in which every value repeats the names above it.
const maxFormBytes = 8 << 20

// contentTypes has the values of call.body.
var contentTypes = map[string]string{"": "application/json", "json": "application/json", "form": "application/x-www-form-urlencoded"}

// bodyFormat says how a request becomes the call's body.
type bodyFormat struct {
	omit  []string
	added []addedField
	form  bool
}

type addedField struct {
	key   string
	field path
	value template
}

func (c *checker) bodyFormat(call Call) bodyFormat {
	f := bodyFormat{omit: slices.Clone(call.Omit), form: call.Body == "form"}
	if contentTypes[call.Body] == "" {
		c.refuse("call.body", "must be json or form")
	}
	if slices.ContainsFunc(call.Omit, func(name string) bool { return name == "" || strings.Contains(name, ".") }) {
		c.refuse("call.omit", "takes names of the request's own members, with no dots")
	}
	add := func(key, dotted, value string) {
		field := c.path(key, dotted)
		if slices.ContainsFunc(f.added, func(a addedField) bool { return a.field.startsWith(field) || field.startsWith(a.field) }) {
			c.refuse(key, "would set %q twice", dotted)
		}
		f.added = append(f.added, addedField{key, field, c.template(key, value, inBody)})
	}
	if call.ReferenceField != "" {
		add("call.reference_field", call.ReferenceField, "{reference}")
	}
	for _, dotted := range slices.Sorted(maps.Keys(call.Fields)) {
		add("call.fields", dotted, call.Fields[dotted])
	}
	return f
}

// needsObject reports whether only a JSON object can be sent.
func (f bodyFormat) needsObject() bool { return f.form || len(f.omit) > 0 || f.added != nil }

// encode returns the bytes to send, which are the same for the same values.
func (f bodyFormat) encode(v values) ([]byte, error) {
	body := v.request
	if len(f.omit) > 0 {
		body = without(body, f.omit)
	}
	for _, a := range f.added {
		value, err := a.value.fill(v)
		if err != nil {
			return nil, err
		}
		if body, err = a.field.insert(body, value); err != nil {
			return nil, fmt.Errorf("the request cannot take %s: %q %w", a.key, a.field, err)
		}
	}
	if !f.form {
		return body, nil
	}
	encoder := formEncoder{in: jsontext.NewDecoder(bytes.NewBuffer(body)), names: map[string]bool{}}
	err := encoder.value("")
	return encoder.out, err
}

// without returns a checked JSON object less the named members.
func without(object []byte, names []string) []byte {
	var kept [][]byte
	in := jsontext.NewDecoder(bytes.NewBuffer(object))
	for _, _ = in.ReadToken(); in.PeekKind() == '"'; {
		quoted, _ := in.ReadValue()
		name, _ := text(quoted)
		member := slices.Concat(quoted, []byte{':'})
		if value, _ := in.ReadValue(); !slices.Contains(names, name) {
			kept = append(kept, append(member, value...))
		}
	}
	return slices.Concat([]byte{'{'}, bytes.Join(kept, []byte{','}), []byte{'}'})
}

// formEncoder writes checked JSON as a form: a[b]=1 for a member of an object,
// a=1&a=2 for an array of plain values, and a[0][b]=1 for an array of objects.
type formEncoder struct {
	in    *jsontext.Decoder
	out   []byte
	names map[string]bool
	work  int
}

func (f *formEncoder) value(name string) error {
	token, err := f.in.ReadToken()
	if f.work += len(name); err != nil || f.work+len(f.out) > maxFormBytes {
		return fmt.Errorf("the request is over %d bytes long as a form", maxFormBytes)
	}
	switch token.Kind() {
	case '{':
		for f.in.PeekKind() == '"' && err == nil {
			member, _ := f.in.ReadToken()
			inner := member.String()
			if f.in.StackDepth() > 1 {
				inner = name + "[" + inner + "]"
			}
			// A member named "a[b]" must not stand in for the reference at a.b.
			if f.names[inner] {
				return errors.New("the request has two fields with one name in a form")
			}
			f.names[inner] = true
			err = f.value(inner)
		}
	case '[':
		for i := 0; f.in.PeekKind() != ']' && err == nil; i++ {
			if kind := f.in.PeekKind(); kind == '{' || kind == '[' {
				err = f.value(name + "[" + strconv.Itoa(i) + "]")
			} else {
				err = f.value(name)
			}
		}
	case 'n':
		return nil
	default:
		if f.out != nil {
			f.out = append(f.out, '&')
		}
		f.out = fmt.Appendf(f.out, "%s=%s", url.QueryEscape(name), url.QueryEscape(token.String()))
		return nil
	}
	if err == nil {
		_, err = f.in.ReadToken() // The closing bracket.
	}
	return err
}
