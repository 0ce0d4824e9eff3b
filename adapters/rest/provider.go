// Package rest is a provider for JSON APIs that is set up by configuration alone.
// A call is a POST of the request's JSON, with the reference as its
// Idempotency-Key. A lookup is a GET of a URL that holds the reference.
package rest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/sekali-go/sekali/adapters/sendonce"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Provider calls one API. It is safe for concurrent use, and needs no closing.
type Provider struct {
	client         *http.Client
	call, lookup   endpoint
	fields         fields
	byValue        map[string]operation.Verdict
	byHTTPStatus   map[int]operation.Verdict
	absentValues   []string
	credentials    [][]byte
	maxAnswerBytes int64
}

var (
	_ engine.Provider[json.RawMessage, json.RawMessage] = (*Provider)(nil)
	_ engine.Matcher[json.RawMessage, json.RawMessage]  = (*Provider)(nil)
	_ engine.Validator[json.RawMessage]                 = (*Provider)(nil)
)

// New checks cfg and returns its provider. It sends nothing. Every error is a
// [*ConfigError].
func New(cfg Config) (*Provider, error) {
	p := &Provider{
		client:         sendonce.NewClient(cfg.HTTP),
		absentValues:   slices.Clone(cfg.Lookup.Absent.Values),
		credentials:    credentials(cfg.Call.Headers, cfg.Lookup.Headers),
		maxAnswerBytes: cmp.Or(cfg.MaxAnswerBytes, defaultMaxAnswerBytes),
	}
	var err error
	if p.call, p.lookup, err = cfg.endpoints(); err != nil {
		return nil, err
	}
	if p.fields, err = cfg.fields(); err != nil {
		return nil, err
	}
	if p.byValue, err = cfg.Status.verdicts(); err != nil {
		return nil, err
	}
	if p.byHTTPStatus, err = cfg.Call.verdicts(); err != nil {
		return nil, err
	}
	if cfg.MaxAnswerBytes < 0 {
		return nil, refuse("max_answer_bytes", "cannot be negative")
	}
	return p, nil
}

// Validate refuses a request that is not JSON, that lacks a field of
// [Config.Match], or in which [Call.ReferenceField] is taken or has no place.
func (p *Provider) Validate(request json.RawMessage) error {
	_, err := p.body(request, "")
	return err
}

// body returns the bytes to send.
func (p *Provider) body(request []byte, reference string) ([]byte, error) {
	if err := check(request); err != nil {
		return nil, fmt.Errorf("the request %w", err)
	}
	if (p.fields.reference != nil || p.fields.match != nil) && bytes.TrimSpace(request)[0] != '{' {
		return nil, errors.New("the request must be a JSON object")
	}
	for _, field := range p.fields.match {
		if missing(field.get(request)) {
			return nil, fmt.Errorf("the request lacks %q, which match names", field)
		}
	}
	if p.fields.reference == nil {
		return request, nil
	}
	body, err := p.fields.reference.insert(request, reference)
	if err != nil {
		return nil, fmt.Errorf("the request cannot take call.reference_field: %q %w", p.fields.reference, err)
	}
	return body, nil
}

// Call posts the request once. All that can go wrong is in the outcome's verdict
// and reason, so the error is always nil.
func (p *Provider) Call(ctx context.Context, attempt engine.Attempt[json.RawMessage]) (engine.Outcome[json.RawMessage], error) {
	return p.masked(p.post(ctx, attempt)), nil
}

func (p *Provider) post(ctx context.Context, attempt engine.Attempt[json.RawMessage]) outcome {
	// A queued request may have been validated under an older config.
	body, err := p.body(attempt.Request, attempt.Reference)
	if err != nil {
		return outcome{Verdict: operation.NoEffect, Reason: err.Error()}
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, p.call.url, bytes.NewReader(body))
	if err != nil {
		return outcome{Verdict: operation.NoEffect, Reason: sendonce.Scrub(err).Error()}
	}
	req.Header = p.call.header.Clone()
	req.Header.Set("Idempotency-Key", attempt.Reference)

	a, err := p.exchange(req)
	if errors.Is(err, sendonce.ErrNotSent) {
		return outcome{Verdict: operation.NoEffect, Reason: err.Error()}
	}
	if err != nil {
		return outcome{Reason: "no answer: " + err.Error()}
	}
	return p.readCall(a)
}

// Lookup asks for the attempt by its reference. As with [Provider.Call], the
// error is always nil.
func (p *Provider) Lookup(ctx context.Context, attempt engine.Attempt[json.RawMessage]) (engine.Outcome[json.RawMessage], error) {
	return p.masked(p.get(ctx, attempt.Reference)), nil
}

func (p *Provider) get(ctx context.Context, reference string) outcome {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, expand(p.lookup.url, reference), nil)
	if err != nil {
		return outcome{Reason: sendonce.Scrub(err).Error()}
	}
	req.Header = p.lookup.header.Clone()
	a, err := p.exchange(req)
	if err != nil {
		return outcome{Reason: "no answer: " + err.Error()}
	}
	return p.readLookup(a)
}
