package batch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// line is one operation of a file.
type line struct {
	key, subject string
	request      json.RawMessage
}

const lineShape = `{"key": "…", "request": {…}}`

// parseLine reads a line's members. Its errors quote none of their values.
func parseLine(text []byte) (l line, err error) {
	if !utf8.Valid(text) {
		return l, errors.New("not UTF-8; save the file as UTF-8")
	}
	// The engine says more about a name that a request repeats.
	in := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))
	switch start, err := in.ReadToken(); {
	case err == nil && start.Kind() == '[':
		return l, errors.New("a JSON array, not a JSON object; put each " + lineShape + " on a line of its own, with no commas between them")
	case err != nil || start.Kind() != '{':
		return l, errors.New("not a JSON object; each line must be one whole " + lineShape)
	}
	var seen []string
	for in.PeekKind() != '}' {
		token, err := in.ReadToken()
		if err != nil {
			return l, brokenJSON(err)
		}
		name := token.String()
		if slices.Contains(seen, name) {
			return l, fmt.Errorf("%q is given twice", name)
		}
		seen = append(seen, name)
		value, err := in.ReadValue()
		if err != nil {
			return l, brokenJSON(err)
		}
		if err := l.set(name, value); err != nil {
			return l, err
		}
	}
	if _, err := in.ReadToken(); err != nil {
		return l, brokenJSON(err)
	}
	switch _, err := in.ReadToken(); {
	case !errors.Is(err, io.EOF) && bytes.ContainsRune(bytes.TrimSpace(text), '\r'):
		return l, errors.New("lines end with a carriage return alone; save the file with LF or CRLF")
	case !errors.Is(err, io.EOF):
		return l, errors.New("there is more after the object; put each operation on a line of its own")
	case !slices.Contains(seen, "key"):
		return l, errors.New(`"key" is missing`)
	case l.request == nil:
		return l, errors.New(`"request" is missing`)
	}
	return l, nil
}

func (l *line) set(name string, value jsontext.Value) error {
	switch {
	case name != "key" && name != "request" && name != "subject":
		return fmt.Errorf(`unknown member %.40q; a line has "key", "request" and optionally "subject"`, name)
	case value.Kind() == 'n' && name != "key":
		return nil
	case name == "request":
		l.request = json.RawMessage(value.Clone())
		return nil
	case value.Kind() != '"':
		return fmt.Errorf("%q must be a string", name)
	case name == "key":
		return json.Unmarshal(value, &l.key)
	}
	return json.Unmarshal(value, &l.subject)
}

// brokenJSON keeps only the place of a syntax error, whose text quotes the line.
func brokenJSON(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && !errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("not valid JSON at byte %d", syntax.ByteOffset+1)
	}
	return errors.New("not valid JSON: the line ends before its object does")
}
