package middleware

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"slices"
)

// recorder holds a handler's response back until it is stored.
type recorder struct {
	client http.ResponseWriter
	limit  int
	early  bool // Whether a response over the limit goes to the client at once.

	header     http.Header // What the handler changes.
	before     http.Header // What outer handlers had set.
	sentHeader http.Header // The header as it stood at WriteHeader.
	status     int
	body       bytes.Buffer
	sent       bool
}

func newRecorder(client http.ResponseWriter, limit int, early bool) *recorder {
	before := client.Header().Clone()
	return &recorder{client: client, limit: limit, early: early, before: before, header: before.Clone()}
}

func (r *recorder) Header() http.Header { return r.header }

func (r *recorder) WriteHeader(status int) {
	if !validStatus(status) && status/100 != 1 {
		panic(fmt.Sprintf("invalid WriteHeader code %d", status)) // As net/http does.
	}
	if r.status == 0 && validStatus(status) {
		r.status, r.sentHeader = status, r.header.Clone()
	}
}

func (r *recorder) Write(data []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	if r.early && r.body.Len()+len(data) > r.limit {
		r.send()
	}
	if r.sent {
		// A handler must finish its work even if the client has left.
		_, _ = r.client.Write(data)
		return len(data), nil
	}
	return r.body.Write(data)
}

// Flush fixes the status and the header, and sends nothing yet.
func (r *recorder) Flush() { r.WriteHeader(http.StatusOK) }

// send gives the client the handler's own response, cookies included.
func (r *recorder) send() {
	if r.sent {
		return
	}
	r.sent = true
	header := r.client.Header()
	clear(header)
	maps.Copy(header, r.sentHeader)
	r.client.WriteHeader(r.status)
	_, _ = r.client.Write(r.body.Bytes())
	r.body = bytes.Buffer{}
}

// unstored lists the headers that belong to one client or to one connection.
var unstored = []string{
	"Set-Cookie", "Set-Cookie2", "Authentication-Info",
	"Connection", "Keep-Alive", "Transfer-Encoding", "Trailer", "Upgrade", "Content-Length",
}

// stored returns the response as it is kept. It has only the headers that the
// handler changed, since outer handlers set theirs again on a replay.
func (r *recorder) stored() response {
	r.WriteHeader(http.StatusOK)
	res := response{Status: r.status, Header: map[string][]text{}, Body: text(r.body.String())}
	for name, values := range r.sentHeader {
		if before, had := r.before[name]; had && slices.Equal(values, before) || slices.Contains(unstored, http.CanonicalHeaderKey(name)) {
			continue
		}
		res.Header[name] = make([]text, len(values))
		for i, value := range values {
			res.Header[name][i] = text(value)
		}
	}
	for name := range r.before {
		if _, kept := r.sentHeader[name]; !kept {
			res.Header[name] = nil
		}
	}
	if r.sent || !res.fits(r.limit) {
		return response{Status: r.status, TooLarge: true}
	}
	return res
}
