// Package httpapi is the HTTP that the middleware and the gateway share: the
// Idempotency-Key header, bounded bodies, replay headers and problem responses.
package httpapi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/sekali-go/sekali/operation"
)

// KeyHeader is the header that carries a client's key.
const KeyHeader = "Idempotency-Key"

// ParseKey returns the key in a request's header, which is a structured-field
// string or bare text. Both forms of one key are the same key.
func ParseKey(header http.Header) (string, *Problem) {
	values := header.Values(KeyHeader)
	if len(values) == 0 {
		return "", MissingKey.With("Send an Idempotency-Key header, and the same one with every retry.")
	}
	key := strings.Trim(values[0], " \t")
	quoted := strings.HasPrefix(key, `"`)
	// A proxy joins repeated headers with a comma and a space.
	if len(values) > 1 || !quoted && strings.Contains(key, ", ") {
		return "", InvalidKey.With("The Idempotency-Key header is repeated.")
	}
	if quoted {
		var ok bool
		if key, ok = unquote(key); !ok {
			return "", InvalidKey.With(`A quoted key is printable ASCII between double quotes, with \" and \\ as its only escapes.`)
		}
	}
	if err := operation.ValidateName("key", key); err != nil {
		return "", InvalidKey.With(err.Error())
	}
	return key, nil
}

func unquote(text string) (string, bool) {
	var key strings.Builder
	for i := 1; i < len(text); i++ {
		c := text[i]
		switch {
		case c == '"':
			return key.String(), i == len(text)-1
		case c == '\\' && i+1 < len(text) && (text[i+1] == '"' || text[i+1] == '\\'):
			i++
			c = text[i]
		case c == '\\' || c < ' ' || c > '~':
			return "", false
		}
		key.WriteByte(c)
	}
	return "", false
}

// ReadBody reads a request's body, and stops as soon as it is over limit.
func ReadBody(w http.ResponseWriter, r *http.Request, limit int) ([]byte, *Problem) {
	tooLarge := func() *Problem { return TooLarge.With(fmt.Sprintf("The limit is %d bytes.", limit)) }
	if r.ContentLength > int64(limit) {
		return nil, tooLarge()
	}
	if r.Body == nil {
		return nil, nil
	}
	// A client can announce more than it sends, so only a little is reserved.
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), 64<<10)+bytes.MinRead))
	_, err := io.Copy(body, http.MaxBytesReader(w, r.Body, int64(limit)))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge()
	} else if err != nil {
		return nil, InvalidRequest.With("The body did not arrive whole.")
	}
	return body.Bytes(), nil
}

// MarkReplay adds the headers that tell a replay from a first answer.
func MarkReplay(header http.Header, r *operation.Record) {
	header.Set("Idempotent-Replayed", "true")
	header.Set("X-Idempotency-Key", r.Key.Name)
	header.Set("X-Original-Request-Time", r.CreatedAt.UTC().Format(time.RFC3339))
}
