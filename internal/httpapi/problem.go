package httpapi

import (
	"encoding/json"
	"net/http"

	"github.com/sekali-go/sekali/operation"
)

// Problem is an error response of RFC 9457.
type Problem struct {
	// Type is the address of the code's section in docs/problems.md.
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail,omitempty"`
	Code   string `json:"code"`
	// Retry says that the same request with the same key may get another answer.
	Retry bool `json:"retry"`
	// OriginalStatus is the status of a response that could not be stored.
	OriginalStatus int `json:"original_status,omitempty"`
	// Outcome is how a redacted operation ended: committed, declined or cancelled.
	Outcome operation.Status `json:"outcome,omitempty"`
}

// The problems.
var (
	MissingKey     = newProblem(http.StatusBadRequest, "missing-key", "The request has no idempotency key", false)
	InvalidKey     = newProblem(http.StatusBadRequest, "invalid-key", "The idempotency key cannot be used", false)
	InvalidRequest = newProblem(http.StatusBadRequest, "invalid-request", "The request cannot be used", false)
	WrongMethod    = newProblem(http.StatusMethodNotAllowed, "wrong-method", "The method is not allowed here", false)
	InProgress     = newProblem(http.StatusConflict, "in-progress", "A request with this key is in progress", true)
	Cancelled      = newProblem(http.StatusGone, "cancelled", "The operation was ended with no effect", false)
	NotStored      = newProblem(http.StatusGone, "response-not-stored", "The request was carried out, but its response was too large to keep", false)
	TooLarge       = newProblem(http.StatusRequestEntityTooLarge, "too-large", "The request is too large", false)
	Mismatch       = newProblem(http.StatusUnprocessableEntity, "mismatch", "The key was used with another request", false)
	OutcomeUnknown = newProblem(http.StatusInternalServerError, "outcome-unknown", "The request may or may not have taken effect", true)
	NoScope        = newProblem(http.StatusInternalServerError, "no-scope", "The server could not tell whose request this is", false)
	Interrupted    = newProblem(http.StatusInternalServerError, "interrupted", "The request was not finished", true)
	Unavailable    = newProblem(http.StatusServiceUnavailable, "unavailable", "The request cannot be answered now", true)
)

// The problems that only the gateway has.
var (
	Unauthorized        = newProblem(http.StatusUnauthorized, "unauthorized", "The request has no valid token", false)
	Forbidden           = newProblem(http.StatusForbidden, "forbidden", "The client may not use this kind", false)
	NotFound            = newProblem(http.StatusNotFound, "not-found", "There is no such path, kind or operation", false)
	SubjectTaken        = newProblem(http.StatusConflict, "subject-taken", "Another operation holds the subject", false)
	Committed           = newProblem(http.StatusConflict, "committed", "The operation took effect and cannot be cancelled", false)
	WrongMediaType      = newProblem(http.StatusUnsupportedMediaType, "wrong-media-type", "The body is not sent as JSON", false)
	Overloaded          = newProblem(http.StatusServiceUnavailable, "overloaded", "The server has too many requests", true)
	ProviderUnavailable = newProblem(http.StatusServiceUnavailable, "provider-unavailable", "The provider is not being called now", true)
)

func newProblem(status int, code, title string, retry bool) Problem {
	return Problem{
		Type:  "https://github.com/sekali-go/sekali/blob/main/docs/problems.md#" + code,
		Title: title, Status: status, Code: code, Retry: retry,
	}
}

// Redacted answers any request under a redacted record's key. Its status is neither
// a success, which would lack its result, nor one that means "no effect".
func Redacted(r *operation.Record) *Problem {
	p := newProblem(http.StatusConflict, "redacted", "The key was used, and its answer has been erased", false)
	p.Outcome, p.Detail = r.Status, "The key's first request was "+string(r.Status)+", and had no effect."
	if r.Status == operation.StatusCommitted {
		p.Detail = "The key's first request was carried out. Do not send it again with a new key."
	}
	return &p
}

// With returns the problem with a detail.
func (p Problem) With(detail string) *Problem {
	p.Detail = detail
	return &p
}

// Write sends the problem.
func (p *Problem) Write(w http.ResponseWriter) {
	header := w.Header()
	header.Set("Content-Type", "application/problem+json")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	if p.Retry {
		header.Set("Retry-After", "1")
	}
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // Only the client's leaving can fail it.
}
