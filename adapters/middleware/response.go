package middleware

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sekali-go/sekali/internal/httpapi"
)

// response is what is stored of a response, and what an operator gives as the
// result when resolving a request.
type response struct {
	Status int               `json:"status"`
	Header map[string][]text `json:"header,omitempty"`
	Body   text              `json:"body,omitempty"`
	// TooLarge marks a response of which only the status is kept.
	TooLarge bool `json:"too_large,omitempty"`
}

func validStatus(code int) bool { return code >= 200 && code <= 999 }

// UnmarshalJSON refuses a result that could not be replayed.
func (res *response) UnmarshalJSON(data []byte) error {
	type plain response
	if err := json.Unmarshal(data, (*plain)(res)); err != nil {
		return err
	}
	if !validStatus(res.Status) {
		return errors.New("a response needs a status")
	}
	return nil
}

// text is any bytes. In JSON it is a string if it is UTF-8, and {"base64": …} if not.
type text string

type encoded struct {
	Base64 []byte `json:"base64"`
}

func (t text) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(t)) {
		return jsontext.AppendQuote(nil, t)
	}
	return json.Marshal(encoded{[]byte(t)})
}

func (t *text) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(t))
	}
	var e encoded
	err := json.Unmarshal(data, &e)
	if err == nil && e.Base64 == nil {
		err = errors.New(`a body or a header value is a string, or {"base64": …}`)
	}
	*t = text(e.Base64)
	return err
}

// fits reports whether the response's JSON is within limit.
func (res response) fits(limit int) bool {
	const framing, worstEscape = 32, len(`\u0000`)
	size := framing + len(res.Body)
	for name, values := range res.Header {
		size += framing + len(name)
		for _, value := range values {
			size += framing + len(value)
		}
	}
	if size*worstEscape <= limit {
		return true
	}
	var data strings.Builder
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false) // As the engine does.
	return encoder.Encode(res) == nil && data.Len() <= limit
}

func (res response) replay(w http.ResponseWriter, r *http.Request) {
	if res.TooLarge {
		problem := httpapi.NotStored.With("Do not send it again with a new key.")
		problem.OriginalStatus = res.Status
		problem.Write(w)
		return
	}
	header := w.Header()
	for name, values := range res.Header {
		header[name] = nil
		for _, value := range values {
			header[name] = append(header[name], string(value))
		}
	}
	var body io.Reader = strings.NewReader(string(res.Body))
	if coding := res.Header["Content-Encoding"]; len(coding) == 1 && coding[0] == "gzip" && !acceptsGzip(r) {
		if plain, err := gzip.NewReader(strings.NewReader(string(res.Body))); err == nil {
			body = plain
			header.Del("Content-Encoding")
		}
	}
	w.WriteHeader(res.Status)
	_, _ = io.Copy(w, body) // Only the client's leaving can fail it.
}

func acceptsGzip(r *http.Request) bool {
	for coding := range strings.SplitSeq(strings.Join(r.Header.Values("Accept-Encoding"), ","), ",") {
		name, weight, _ := strings.Cut(strings.ToLower(strings.ReplaceAll(coding, " ", "")), ";q=")
		if q, err := strconv.ParseFloat(weight, 64); name == "gzip" {
			return err != nil || q > 0
		}
	}
	return false
}
