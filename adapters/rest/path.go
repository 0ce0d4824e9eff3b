package rest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sekali-go/sekali/internal/jsonpath"
)

// path is the segments of a dotted path. It is nil if it is not set, and empty for
// the whole document.
type path []string

func (c *checker) path(key, dotted string) path {
	p := path(strings.Split(dotted, "."))
	if slices.Contains(p, "") {
		c.refuse(key, "needs a field's name, or names joined by single dots")
	}
	return p
}

func (c *checker) optionalPath(key, dotted string) path {
	if dotted == "" {
		return nil
	}
	return c.path(key, dotted)
}

// root reads a path that can be the whole document, which is the default.
func (c *checker) root(key, dotted string) path {
	if dotted == "" || dotted == "." {
		return path{}
	}
	return c.path(key, dotted)
}

func (p path) String() string { return cmp.Or(strings.Join(p, "."), ".") }

func (p path) startsWith(prefix path) bool {
	return len(prefix) <= len(p) && slices.Equal(prefix, p[:len(prefix)])
}

// get returns the value at p. It is nil if there is none, or if p is not set.
func (p path) get(doc []byte) jsontext.Value {
	if p == nil {
		return nil
	}
	if len(p) == 0 {
		return doc
	}
	v, _ := p.find(doc)
	return v
}

// find returns the value at p, or nil, and the offset in doc at which it ends.
func (p path) find(doc []byte) (v jsontext.Value, end int) {
	in := jsontext.NewDecoder(bytes.NewBuffer(doc), jsontext.AllowDuplicateNames(true))
	if !jsonpath.Seek(in, p) {
		return nil, 0
	}
	v, err := in.ReadValue()
	if err != nil {
		return nil, 0
	}
	end = int(in.InputOffset())
	return doc[end-len(v) : end], end
}

// insert returns doc with a new string at p, and with the objects on the way to
// it if they are missing. It changes none of doc's own bytes.
func (p path) insert(doc []byte, value string) ([]byte, error) {
	depth := len(p)
	parent, end := p.find(doc)
	if parent != nil {
		return nil, errors.New("is already there")
	}
	for parent == nil && depth > 0 {
		depth--
		parent, end = p[:depth].find(doc)
	}
	var members map[string]jsontext.Value
	if parent.Kind() != '{' || json.Unmarshal(parent, &members) != nil {
		return nil, errors.New("has no object to go in")
	}
	for name := range members {
		if strings.EqualFold(name, p[depth]) {
			return nil, fmt.Errorf("would put %q beside a name that differs only in case", p[depth])
		}
	}

	var nested any = value
	for i := len(p) - 1; i >= depth; i-- {
		if _, ok := jsonpath.Index(p[i]); ok && i > depth {
			return nil, errors.New("has no array to go in")
		}
		nested = map[string]any{p[i]: nested}
	}
	object, err := json.Marshal(nested)
	if err != nil {
		return nil, errors.New("is not valid UTF-8")
	}
	var comma []byte
	if len(members) > 0 {
		comma = []byte{','}
	}
	return slices.Concat(doc[:end-1], comma, object[1:len(object)-1], doc[end-1:]), nil
}
