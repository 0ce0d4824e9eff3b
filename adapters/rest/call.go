package rest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// Validate refuses a request that is not JSON, that lacks a field of [Config.Match]
// or of a placeholder, or in which [Call.ReferenceField] is taken or has no place.
func (p *Provider) Validate(request json.RawMessage) error {
	_, err := p.encode(values{reference: "r", providerID: "id", user: p.user, request: request})
	return err
}

// encode returns the bytes to send, if the call could also be looked up.
func (p *Provider) encode(v values) ([]byte, error) {
	if err := check(v.request); err != nil {
		return nil, fmt.Errorf("the request %w", err)
	}
	if (p.body.needsObject() || p.match != nil) && bytes.TrimSpace(v.request)[0] != '{' {
		return nil, errors.New("the request must be a JSON object")
	}
	for _, pair := range p.matched(v.request) {
		if missing(pair.request.get(v.request)) {
			return nil, fmt.Errorf("the request lacks %q, which match names", pair.request)
		}
	}
	v.providerID = "id"
	for _, t := range p.fromRequest {
		if _, err := t.fill(v); err != nil {
			return nil, err
		}
	}
	return p.body.encode(v)
}

// Call sends the request once. All that can go wrong is in the outcome's verdict
// and reason, so the error is always nil.
func (p *Provider) Call(ctx context.Context, attempt engine.Attempt[json.RawMessage]) (engine.Outcome[json.RawMessage], error) {
	v := p.values(attempt)
	// A queued request may have been validated under an older config.
	body, err := p.encode(v)
	var req *http.Request
	if err == nil {
		req, err = p.call.request(ctx, v, body)
	}
	if err != nil {
		return outcome{Verdict: operation.NoEffect, KeepReference: true, Reason: err.Error()}, nil //nolint:nilerr // The outcome has it.
	}
	return p.exchange(req, p.readCall), nil
}

func (p *Provider) readCall(a answer) outcome {
	payment := p.call.object.get(a.body)
	for _, r := range p.rules {
		if value, ok := r.fits(a); ok {
			return p.readRefusal(a, payment, r, value)
		}
	}
	out := p.readObject(a, p.call.object)
	if a.holdsPayment() {
		out.ProviderID = cmp.Or(out.ProviderID, lastSegment(a.header.Get(p.idHeader)))
	}
	verdict, listed := p.acceptances[a.code]
	if !listed || a.flaw != nil && !a.plain || !missing(p.shape.status.get(payment)) {
		return out
	}
	// With no lookup to correct it, a page from something in between must not pass for the provider's answer.
	if p.lookup == nil && (p.shape.id != nil || p.idHeader != "") && out.ProviderID == "" {
		return a.unknown("the answer lacks the provider's id")
	}
	accepted := a.says(verdict, "")
	if accepted.Value, accepted.ProviderID = json.RawMessage(payment), out.ProviderID; missing(payment) {
		accepted.Value = a.body
	}
	return accepted
}

// readRefusal reads an answer that fits a rule, which lists this value.
func (p *Provider) readRefusal(a answer, payment []byte, r rule, value string) outcome {
	out, said := a.says(r.verdict, value), p.shape.verdict(payment)
	switch {
	case r.verdict == operation.Unknown:
		out.ProviderID = lastSegment(cmp.Or(id(r.id.get(a.body)), a.header.Get(p.idHeader)))
		return out
	// A listed status needs no JSON. But it must not hide a body that says the
	// opposite, as a 402 that waits for 3-D Secure does.
	case a.flaw != nil && !errors.Is(a.flaw, errNotJSON):
		return a.unknown(a.flaw.Error())
	case rules.Took(said):
		return a.unknown("it is listed as " + r.verdict.String() + ", but the answer says " + said.String())
	case r.verdict == operation.Declined:
		out.Value, out.ProviderID = a.body, id(p.shape.id.get(payment))
	case r.verdict == operation.Rejected:
		out.Value = a.body
	}
	// Under a 400, a state of "failed" may be that of the request, and the refusal of a duplicate.
	out.StatusOnly = r.field == nil && (!a.holdsPayment() || said != operation.Declined)
	if out.StatusOnly && p.follow != nil && p.lookup != nil {
		out.ProviderID = "" // It may be the refused copy's, and the lookup has to find the first.
	}
	return out
}

// lastSegment returns the id at the end of a link, and any other text as it is.
func lastSegment(link string) string {
	u, err := url.Parse(link)
	if err != nil || u.Host == "" && !strings.HasPrefix(link, "/") {
		return link
	}
	escaped := strings.TrimRight(u.EscapedPath(), "/")
	segment, _ := url.PathUnescape(escaped[strings.LastIndexByte(escaped, '/')+1:])
	return segment
}
