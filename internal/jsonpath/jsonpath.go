// Package jsonpath follows a dotted path, such as "items.0.amount", into a JSON document.
package jsonpath

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Seek moves the decoder to the value that the segments name, and reports whether it
// got there. Each is a member's exact name or an index into an array.
func Seek(in *jsontext.Decoder, segments []string) bool {
	for _, segment := range segments {
		if !enter(in, segment) {
			return false
		}
	}
	return true
}

// enter moves the decoder from an object or array to the value that segment names.
func enter(in *jsontext.Decoder, segment string) bool {
	open, err := in.ReadToken()
	if err != nil {
		return false
	}
	switch open.Kind() {
	case '{':
		for in.PeekKind() == '"' {
			if name, err := in.ReadToken(); err == nil && name.String() == segment {
				return true
			}
			if in.SkipValue() != nil {
				return false
			}
		}
	case '[':
		index, ok := Index(segment)
		for ; ok && index > 0; index-- {
			ok = in.SkipValue() == nil
		}
		return ok && in.PeekKind() != ']'
	}
	return false
}

// Index returns the place in an array that a segment can stand for.
func Index(segment string) (uint64, bool) {
	index, err := strconv.ParseUint(segment, 10, 32)
	return index, err == nil
}
