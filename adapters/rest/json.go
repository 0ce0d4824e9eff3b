package rest

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sekali-go/sekali/internal/fingerprint"
)

// These stand in for the decoder's errors, which quote the document.
var (
	errNotJSON   = errors.New("is not JSON")
	errDuplicate = errors.New("has two members with the same name")
	errTooDeep   = fmt.Errorf("nests deeper than %d levels", fingerprint.MaxDepth)
)

// check accepts one whole JSON value that every decoder reads the same way.
func check(doc []byte) error {
	in := jsontext.NewDecoder(bytes.NewBuffer(doc))
	for {
		_, err := in.ReadToken()
		switch {
		case errors.Is(err, jsontext.ErrDuplicateName):
			return errDuplicate
		case err != nil:
			return errNotJSON
		case in.StackDepth() > fingerprint.MaxDepth:
			return errTooDeep
		case in.StackDepth() == 0:
			if _, err := in.ReadToken(); !errors.Is(err, io.EOF) {
				return errNotJSON
			}
			return nil
		}
	}
}

// trim takes off a byte order mark and the space around a document.
func trim(doc []byte) []byte { return bytes.TrimSpace(bytes.TrimPrefix(doc, []byte("\uFEFF"))) }

// accept is check for what a provider wrote. Text that is not Unicode, such as
// Latin-1 or half a surrogate pair, becomes U+FFFD, so that the result is valid JSON.
func accept(doc jsontext.Value) ([]byte, error) {
	err := check(doc)
	if errors.Is(err, errNotJSON) && doc.Format(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) == nil {
		err = check(doc)
	}
	if err != nil {
		return nil, err
	}
	return doc, nil
}

// text returns a string's content, or a number or a boolean as written.
func text(v jsontext.Value) (string, bool) {
	switch v.Kind() {
	case '"':
		content, err := jsontext.AppendUnquote(nil, v)
		return string(content), err == nil
	case '0', 't', 'f':
		return string(v), true
	}
	return "", false
}

// missing reports whether a field has no value.
func missing(v jsontext.Value) bool { return v == nil || v.Kind() == 'n' }
