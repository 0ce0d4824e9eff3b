package operation

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth limits how deeply the objects and arrays of a request nest.
const MaxDepth = 100

// Fingerprint tells one request from another.
type Fingerprint [sha256.Size]byte

// NewFingerprint hashes a kind's name and its request in canonical JSON. Member
// order, white space and escapes do not count, and numbers count as written. The
// members at the dotted paths in ignore are left out; a path passes through
// arrays to each of their elements.
//
// It refuses, as [ErrInvalid], JSON that is broken or too deep, or that two
// decoders could read differently.
func NewFingerprint(kind string, request []byte, ignore []string) (Fingerprint, error) {
	c := copiers.Get().(*copier) //nolint:forcetypeassert // The pool holds nothing else.
	defer copiers.Put(c)
	if err := c.copy(request, ignore); err != nil {
		return Fingerprint{}, err
	}
	canonical := jsontext.Value(c.out.Bytes())
	if err := canonical.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false)); err != nil {
		return Fingerprint{}, brokenJSON(err)
	}
	hash := sha256.New()
	hash.Write(appendPrefixed(nil, kind))
	hash.Write(canonical)
	return Fingerprint(hash.Sum(nil)), nil
}

// ValidateIgnore reports a path for [NewFingerprint] that can name no member.
func ValidateIgnore(paths []string) error {
	for _, path := range paths {
		if slices.Contains(strings.Split(path, "."), "") {
			return fmt.Errorf("the Ignore path %q has an empty part", path)
		}
	}
	return nil
}

// copier checks a request while it copies the members that count.
type copier struct {
	in    jsontext.Decoder
	out   bytes.Buffer
	names []string // The folded names in the objects that are open.
}

var copiers = sync.Pool{New: func() any { return new(copier) }}

func (c *copier) copy(request []byte, ignore []string) error {
	c.out.Reset()
	c.names = c.names[:0]
	c.in.Reset(bytes.NewBuffer(request), jsontext.AllowDuplicateNames(true))
	if err := c.value(ignore); err != nil {
		return err
	}
	if _, err := c.in.ReadToken(); !errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: the request has more after its JSON value", ErrInvalid)
	}
	return nil
}

func (c *copier) value(ignore []string) error {
	kind := c.in.PeekKind()
	if kind != '{' && kind != '[' {
		raw, err := c.in.ReadValue()
		c.out.Write(raw)
		return brokenJSON(err)
	}
	if c.in.StackDepth() >= MaxDepth {
		return fmt.Errorf("%w: the request nests deeper than %d levels", ErrInvalid, MaxDepth)
	}
	if _, err := c.in.ReadToken(); err != nil {
		return brokenJSON(err)
	}
	c.out.WriteByte(byte(kind))
	start, firstName := c.out.Len(), len(c.names)
	for c.in.PeekKind() != '}' && c.in.PeekKind() != ']' {
		before := c.out.Len()
		if before > start {
			c.out.WriteByte(',')
		}
		inner, ignored := ignore, false
		if kind == '{' {
			name, err := c.name()
			if err != nil {
				return err
			}
			inner, ignored = descend(ignore, name)
		}
		if err := c.value(inner); err != nil {
			return err
		}
		if ignored {
			c.out.Truncate(before)
		}
	}
	end, err := c.in.ReadToken()
	if err != nil {
		return brokenJSON(err)
	}
	c.out.WriteByte(byte(end.Kind()))

	names := c.names[firstName:]
	c.names = c.names[:firstName]
	slices.Sort(names)
	if len(slices.Compact(names)) != len(names) {
		return fmt.Errorf("%w: the object that ends at byte %d of the request has two members with the same name, ignoring case",
			ErrInvalid, c.in.InputOffset())
	}
	return nil
}

func (c *copier) name() (string, error) {
	raw, err := c.in.ReadValue()
	if err != nil {
		return "", brokenJSON(err)
	}
	c.out.Write(raw)
	c.out.WriteByte(':')
	unquoted, err := jsontext.AppendUnquote(c.out.AvailableBuffer(), raw)
	name := string(unquoted)
	c.names = append(c.names, strings.Map(fold, name))
	return name, brokenJSON(err)
}

// fold maps the runes that some decoder takes for one letter to the same rune.
func fold(c rune) rune { return unicode.ToLower(unicode.ToUpper(c)) }

// descend returns the paths that go on below a member, and whether one ends at it.
func descend(paths []string, name string) (below []string, ends bool) {
	for _, path := range paths {
		if first, rest, more := strings.Cut(path, "."); first == name && more {
			below = append(below, rest)
		} else if first == name {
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
		return fmt.Errorf("%w: the request is not valid JSON at byte %d", ErrInvalid, syntax.ByteOffset)
	}
	return fmt.Errorf("%w: the request is not valid JSON", ErrInvalid)
}
