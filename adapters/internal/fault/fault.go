// Package fault is what the fake providers share: the names of the faults, the
// choice of one for each request, and the answers that belong to no provider.
package fault

import (
	"net/http"
	"strconv"
)

// Fault is a way for one request to go wrong.
type Fault string

// The faults that more than one fake has. Each fake says what they mean there.
const (
	None        Fault = ""
	DropRequest Fault = "drop-request"
	DropAnswer  Fault = "drop-answer"
	ErrorBefore Fault = "error-before"
	ErrorAfter  Fault = "error-after"
	Hold        Fault = "hold"
	Truncate    Fault = "truncate"
	BadGateway  Fault = "bad-gateway"
	RateLimit   Fault = "rate-limit"
	Slow        Fault = "slow"
)

// Answer answers with status and the JSON in body, as the network leaves them
// after f. For a fault that closes the connection, it does not return.
func Answer(w http.ResponseWriter, f Fault, status int, body []byte) {
	contentType := "application/json"
	switch f {
	case DropRequest, DropAnswer, Hold:
		panic(http.ErrAbortHandler)
	case BadGateway:
		contentType, status, body = "text/html", http.StatusBadGateway, []byte("<html><body><h1>502 Bad Gateway</h1></body></html>\n")
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	if f == Truncate {
		_, _ = w.Write(body[:len(body)/2])
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
	_, _ = w.Write(body)
}
