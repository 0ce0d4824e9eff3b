package rest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/sekali-go/sekali/adapters/sendonce"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

type outcome = engine.Outcome[json.RawMessage]

// answer is what came back: a body of checked JSON, or the flaw that it had.
type answer struct {
	code       int
	header     http.Header
	retryAfter time.Duration
	body       []byte
	flaw       error
	// plain says that the body is whole, and does not even start as JSON does.
	plain bool
}

// exchange sends a request, and returns what read makes of the answer.
func (p *Provider) exchange(req *http.Request, read func(answer) outcome) outcome {
	authorization, err := p.auth.header(req.Context())
	if err != nil {
		return failed(req.Method, err)
	}
	if authorization != "" {
		req.Header.Set("Authorization", authorization)
	}
	resp, err := p.client.Do(req) //nolint:bodyclose // ReadBody closes it.
	if err != nil {
		return failed(req.Method, sendonce.Scrub(err))
	}
	if resp.StatusCode == http.StatusUnauthorized {
		p.auth.refused(authorization)
	}
	a := answer{code: resp.StatusCode, header: resp.Header, retryAfter: sendonce.RetryAfter(resp)}
	body, err := sendonce.ReadBody(resp, p.maxAnswerBytes)
	body = trim(body)
	if err != nil {
		a.flaw = err
	} else if a.body, err = accept(body); err != nil {
		a.flaw = fmt.Errorf("the answer %w", err)
		a.plain = len(body) == 0 || body[0] != '{' && body[0] != '['
	}
	out := read(a)
	out.Value = mask(mask(out.Value, p.secrets), spellings(authorization))
	return out
}

// failed is the outcome of a request that got no HTTP status.
func failed(method string, err error) (out outcome) {
	if refusal, ok := errors.AsType[tokenError](err); ok {
		out.HTTPStatus, out.RetryAfter = refusal.answer.code, refusal.answer.retryAfter
	}
	out.Reason = err.Error()
	switch {
	case !errors.Is(err, sendonce.ErrNotSent):
		out.Reason = "no answer: " + out.Reason
	case method != http.MethodGet:
		out.Verdict, out.KeepReference = operation.NoEffect, true
	}
	return out
}

func (a answer) says(verdict operation.Verdict, why string) outcome {
	out := outcome{Verdict: verdict, Reason: "HTTP " + strconv.Itoa(a.code), HTTPStatus: a.code, RetryAfter: a.retryAfter}
	if why != "" {
		out.Reason += ": " + why
	}
	return out
}

func (a answer) unknown(why string) outcome { return a.says(operation.Unknown, why) }

// holdsPayment reports whether the status is one under which a payment's state counts.
func (a answer) holdsPayment() bool { return a.code/100 == 2 || a.code == http.StatusPaymentRequired }

// readObject reads the payment at object.
func (p *Provider) readObject(a answer, object path) outcome {
	switch payment := object.get(a.body); {
	case !a.holdsPayment():
		return a.unknown("")
	case a.flaw != nil:
		return a.unknown(a.flaw.Error())
	case missing(payment) && len(object) > 0:
		return a.unknown(fmt.Sprintf("the answer lacks %q, which object names", object))
	default:
		return p.shape.read(a, payment)
	}
}
