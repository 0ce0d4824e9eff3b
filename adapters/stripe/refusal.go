package stripe

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/sekali-go/sekali/adapters/sendonce"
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
	return r.status == http.StatusBadRequest && r.Type == "invalid_request_error" &&
		r.Code != "lock_timeout" && r.Code != "idempotency_key_in_use"
}

func (r *refusal) cardError() bool {
	return r.status == http.StatusPaymentRequired && r.Type == "card_error"
}

// needsApproval reports whether Stripe has parked the request, and will run it if a
// reviewer agrees.
func (r *refusal) needsApproval() bool { return r.Code == "approval_required" }

// passingCodes come with a 400, and are about the account's balance, settings or
// key. The same request may pass later.
var passingCodes = strings.Fields(`
	balance_insufficient insufficient_funds insufficient_capabilities_for_transfer transfers_not_allowed payouts_not_allowed
	payouts_limit_exceeded instant_payouts_limit_exceeded rate_limit payment_intent_rate_limit_exceeded
	api_key_expired platform_api_key_expired secret_key_required account_invalid testmode_charges_only livemode_mismatch`)

func (r *refusal) mayPassLater() bool { return r.invalid() && slices.Contains(passingCodes, r.Code) }

// beforeAnyWork reports whether Stripe turned the request away before its endpoint
// started.
func (r *refusal) beforeAnyWork() bool {
	return !r.needsApproval() && (r.status == http.StatusUnauthorized || r.status == http.StatusForbidden || r.rateLimited)
}

// unreadable is an answer that says nothing, because it is not whole or not Stripe's.
type unreadable struct {
	text       string
	status     int
	retryAfter time.Duration
}

func (u *unreadable) Error() string { return u.text }

var errUnexpected error = &unreadable{text: "the answer is not the object that was asked for", status: http.StatusOK}
