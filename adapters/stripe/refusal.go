package stripe

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/sekali-go/sekali/adapters/sendonce"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Problem is an error object of Stripe's, cut down to its codes. Its message can
// quote keys and parameters, and is left out.
type Problem struct {
	Type        string `json:"type,omitempty"`
	Code        string `json:"code,omitempty"`
	DeclineCode string `json:"decline_code,omitempty"`
	AdviceCode  string `json:"advice_code,omitempty"`
	// Param is the top-level parameter at fault.
	Param string `json:"param,omitempty"`
}

var codeShape = regexp.MustCompile(`^[a-z][a-z_]{0,79}$`)

// code returns text from Stripe if it is shaped like a code, which no key is.
func code(text string) string {
	if !codeShape.MatchString(text) {
		return ""
	}
	return text
}

func (p Problem) codesOnly() Problem {
	param, _, _ := strings.Cut(p.Param, "[")
	return Problem{code(p.Type), code(p.Code), code(p.DeclineCode), code(p.AdviceCode), code(param)}
}

func (p Problem) text() string {
	text := strings.Join(slices.Compact(strings.Fields(p.Type+" "+p.Code+" "+p.DeclineCode)), " ")
	if p.Param != "" {
		text += " (" + p.Param + ")"
	}
	return text
}

// refusal is an error answer that has Stripe's own shape.
type refusal struct {
	Problem
	status      int
	rateLimited bool
	retryAfter  time.Duration
	body        []byte // It can hold a client secret.
}

func newRefusal(e *sdk.Error) *refusal {
	header := e.LastResponse.Header
	return &refusal{
		Problem: Problem{Type: string(e.Type), Code: string(e.Code), DeclineCode: string(e.DeclineCode), Param: e.Param}.codesOnly(),
		status:  e.HTTPStatusCode,
		// A lock timeout is a 429 too, but comes from a request that has started.
		rateLimited: e.HTTPStatusCode == http.StatusTooManyRequests && e.Code != sdk.ErrorCodeLockTimeout &&
			(e.Code == sdk.ErrorCodeRateLimit || header.Get("Stripe-Rate-Limited-Reason") != ""),
		retryAfter: sendonce.RetryAfter(&http.Response{StatusCode: e.HTTPStatusCode, Header: header}),
		body:       e.LastResponse.RawJSON,
	}
}

func (r *refusal) Error() string { return fmt.Sprintf("HTTP %d %s", r.status, r.text()) }

// invalid reports whether Stripe found fault with the request itself.
func (r *refusal) invalid() bool {
	return r.status == http.StatusBadRequest && r.Type == "invalid_request_error"
}

// beforeAnyWork reports whether Stripe turned the request away before its
// endpoint started.
func (r *refusal) beforeAnyWork() bool {
	return r.status == http.StatusUnauthorized || r.status == http.StatusForbidden || r.rateLimited ||
		r.invalid() && (r.Code == "parameter_missing" || r.Code == "parameter_unknown")
}

// unreadable is an answer that says nothing, because it is not whole or not Stripe's.
type unreadable struct {
	text       string
	retryAfter time.Duration
}

func (u *unreadable) Error() string { return u.text }

var errUnexpected = errors.New("the answer is not the object that was asked for")

// unknown is the outcome of a request that failed.
func unknown[Res any](err error) engine.Outcome[Res] {
	outcome := engine.Outcome[Res]{Reason: err.Error()}
	if r, ok := errors.AsType[*refusal](err); ok && r.Code != "lock_timeout" {
		outcome.RetryAfter = r.retryAfter
	}
	if u, ok := errors.AsType[*unreadable](err); ok {
		outcome.RetryAfter = u.retryAfter
	}
	return outcome
}

// failedCall is unknown, unless the call provably did nothing.
func failedCall[Res any](err error) engine.Outcome[Res] {
	outcome := unknown[Res](err)
	if r, ok := errors.AsType[*refusal](err); ok && r.beforeAnyWork() || errors.Is(err, sendonce.ErrNotSent) {
		outcome.Verdict = operation.NoEffect
	}
	return outcome
}
