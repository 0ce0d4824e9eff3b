package fingerprint

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sekali-go/sekali/operation"
)

// canonicalizer checks a request while it writes the members that count in their
// canonical form. jsontext's Canonicalize would read it twice more.
type canonicalizer struct {
	input bytes.Buffer
	in    jsontext.Decoder
	out   []byte
	// names and members belong to the objects that are open. Names are folded.
	names, members [][]byte
	folded, spare  []byte
}

var canonicalizers = sync.Pool{New: func() any { return new(canonicalizer) }}

func (c *canonicalizer) document(request []byte, ignore []string) error {
	c.names, c.members, c.folded = c.names[:0], c.members[:0], c.folded[:0]
	c.input = *bytes.NewBuffer(request)
	c.in.Reset(&c.input, jsontext.AllowDuplicateNames(true))
	if err := c.value(ignore); err != nil {
		return err
	}
	if _, err := c.in.ReadToken(); !errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: the request has more after its JSON value", operation.ErrInvalid)
	}
	return nil
}

func (c *canonicalizer) value(ignore []string) error {
	kind := c.in.PeekKind()
	if kind != '{' && kind != '[' {
		_, err := c.scalar()
		return err
	}
	if c.in.StackDepth() >= MaxDepth {
		return fmt.Errorf("%w: the request nests deeper than %d levels", operation.ErrInvalid, MaxDepth)
	}
	if _, err := c.in.ReadToken(); err != nil {
		return brokenJSON(err)
	}
	c.out = append(c.out, byte(kind))
	contents := c.elements
	if kind == '{' {
		contents = c.object
	}
	if err := contents(ignore); err != nil {
		return err
	}
	end, err := c.in.ReadToken()
	c.out = append(c.out, byte(end.Kind()))
	return brokenJSON(err)
}

// scalar writes a string with the fewest escapes, and anything else as it is. It
// returns a string's text, which the next call overwrites.
func (c *canonicalizer) scalar() (text []byte, err error) {
	raw, err := c.in.ReadValue()
	switch {
	case err != nil:
	case bytes.IndexByte(raw, '\\') >= 0:
		if c.spare, err = jsontext.AppendUnquote(c.spare[:0], raw); err == nil {
			c.out, err = jsontext.AppendQuote(c.out, c.spare)
		}
		text = c.spare
	default:
		if c.out = append(c.out, raw...); raw.Kind() == '"' {
			text = raw[1 : len(raw)-1]
		}
	}
	return text, brokenJSON(err)
}

func (c *canonicalizer) elements(ignore []string) error {
	for first := true; c.in.PeekKind() != ']'; first = false {
		if !first {
			c.out = append(c.out, ',')
		}
		if err := c.value(ignore); err != nil {
			return err
		}
	}
	return nil
}

// object writes an object's members, sorted by their bytes.
func (c *canonicalizer) object(ignore []string) error {
	start, firstName, firstMember := len(c.out), len(c.names), len(c.members)
	for c.in.PeekKind() != '}' {
		before := len(c.out)
		name, err := c.scalar()
		if err != nil {
			return err
		}
		c.addName(name)
		inner, ignored := descend(ignore, name)
		c.out = append(c.out, ':')
		if err := c.value(inner); err != nil {
			return err
		}
		if ignored {
			c.out = c.out[:before]
		} else {
			c.members = append(c.members, c.out[before:])
		}
	}

	names, members := c.names[firstName:], c.members[firstMember:]
	c.names, c.members = c.names[:firstName], c.members[:firstMember]
	slices.SortFunc(names, bytes.Compare)
	if len(slices.CompactFunc(names, bytes.Equal)) != len(names) {
		return fmt.Errorf("%w: the object that ends at byte %d of the request has two members with the same name, ignoring case",
			operation.ErrInvalid, c.in.InputOffset()+1)
	}
	slices.SortFunc(members, bytes.Compare)
	c.spare = c.spare[:0]
	for i, member := range members {
		if i > 0 {
			c.spare = append(c.spare, ',')
		}
		c.spare = append(c.spare, member...)
	}
	c.out = append(c.out[:start], c.spare...)
	return nil
}

func (c *canonicalizer) addName(name []byte) {
	start := len(c.folded)
	for _, letter := range string(name) {
		c.folded = utf8.AppendRune(c.folded, fold(letter))
	}
	c.names = append(c.names, c.folded[start:])
}

// fold maps the runes that some decoder takes for one letter to the same rune.
func fold(c rune) rune { return unicode.ToLower(unicode.ToUpper(c)) }

// descend returns the paths that go on below a member, and whether one ends at it.
func descend(paths []string, name []byte) (below []string, ends bool) {
	for _, path := range paths {
		if first, rest, more := strings.Cut(path, "."); first == string(name) && more {
			below = append(below, rest)
		} else if first == string(name) {
			ends = true
		}
	}
	return below, ends
}

// brokenJSON keeps only the place of a syntax error, whose text quotes the request.
func brokenJSON(err error) error {
	if err == nil {
		return nil
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("%w: the request is not valid JSON at byte %d", operation.ErrInvalid, syntax.ByteOffset)
	}
	return fmt.Errorf("%w: the request is not valid JSON", operation.ErrInvalid)
}
