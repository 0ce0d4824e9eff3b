package stripe

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/sekali-go/sekali/adapters/sendonce"
)

// maxAnswerBytes is above a page of 100 objects with all the metadata they can hold.
const maxAnswerBytes = 16 << 20

// transport stands between stripe-go and the client that sends once.
type transport struct{ next http.RoundTripper }

// RoundTrip gives stripe-go only a bounded, whole answer that is a 200 or an
// error object. It would read any length, take a redirect for a success, and
// report all else by quoting the body and dropping the status.
func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	req, err := withLength(req)
	if err != nil {
		return nil, err
	}
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	body, err := sendonce.ReadBody(resp, maxAnswerBytes)
	if err != nil {
		return nil, &unreadable{text: err.Error(), status: resp.StatusCode}
	}
	var shape struct {
		Error struct{ Type string }
	}
	if json.Unmarshal(body, &shape) != nil || resp.StatusCode != http.StatusOK && (resp.StatusCode < 400 || shape.Error.Type == "") {
		return nil, &unreadable{
			text: fmt.Sprintf("HTTP %d, with a body that is not Stripe's", resp.StatusCode), status: resp.StatusCode, retryAfter: sendonce.RetryAfter(resp),
		}
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

// withLength states the body's length. stripe-go gives every request a body of
// unknown length, which makes a POST chunked and a GET unsafe to repeat.
func withLength(req *http.Request) (*http.Request, error) {
	if req.Body == nil {
		return req, nil
	}
	defer req.Body.Close()
	body, err := io.ReadAll(req.Body)
	sized := req.Clone(req.Context())
	sized.Body, sized.ContentLength = http.NoBody, int64(len(body))
	if len(body) > 0 {
		sized.Body = io.NopCloser(bytes.NewReader(body))
	}
	return sized, err
}
