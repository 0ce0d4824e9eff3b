package rest_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/adapters/rest"
)

func wantRefusal(t *testing.T, cfg rest.Config, key, problem string) {
	t.Helper()
	_, err := rest.New(cfg)
	refusal, ok := errors.AsType[*rest.ConfigError](err)
	if !ok || refusal.Key != key || !strings.Contains(refusal.Problem, problem) || strings.Contains(err.Error(), secret) {
		t.Errorf("error = %v, want one for %s that says %q and holds no secret", err, key, problem)
	}
}

func TestBadURLIsRefusedUnquoted(t *testing.T) {
	const base = "http://localhost/" + secret
	for _, c := range []struct{ key, url, problem string }{
		{"call.url", "", "required"},
		{"call.url", "localhost/" + secret, "http://"},
		{"call.url", "ftp://localhost/" + secret, "http://"},
		{"call.url", "http:///" + secret, "host"},
		{"call.url", base + "%zz", "http://"},
		{"call.url", base + "\n", "http://"},
		{"call.url", base + "?a=b c", "space"},
		{"call.url", base + "/{refrence}", "unknown placeholder"},
		{"call.url", base + "/{request.}", "field's name"},
		{"call.url", base + "/{provider_id}", "answer is lost"},
		{"lookup.url", "", "required"},
		{"lookup.url", base, "must contain {reference}"},
		{"lookup.url", base + "/{provider_id}", "answer is lost"},
		{"lookup.url", base + "/{reference}/{key}", "unknown placeholder"},
		{"lookup.url", base + "#{reference}", "#"},
		{"lookup.url", "http://{reference}.localhost/" + secret, "fixed host"},
		{"lookup.url", "http://{reference}@localhost/" + secret, "fixed host"},
	} {
		cfg := config("http://localhost")
		*map[string]*string{"call.url": &cfg.Call.URL, "lookup.url": &cfg.Lookup.URL}[c.key] = c.url
		wantRefusal(t, cfg, c.key, c.problem)
	}
}

func TestBadHeaderIsRefusedUnquoted(t *testing.T) {
	for _, c := range []struct {
		headers         map[string]string
		suffix, problem string
	}{
		{map[string]string{"Authorization": secret + "\n"}, ".Authorization", "line break"},
		{map[string]string{"Authorization:Bearer " + secret: ""}, "", "header name"},
		{map[string]string{"idempotency-key": secret}, ".idempotency-key", "cannot be set"},
		{map[string]string{"X-Request-Id": secret + "{refrence}"}, ".X-Request-Id", "unknown placeholder"},
		{map[string]string{"Cko-Idempotency-Key": secret}, ".Cko-Idempotency-Key", "fixed value"},
		{map[string]string{"X-Key": secret, "x-key": secret}, ".x-key", "twice"},
	} {
		call, lookup := config("http://localhost"), config("http://localhost")
		call.Call.Headers, lookup.Lookup.Headers = c.headers, c.headers
		wantRefusal(t, call, "call.headers"+c.suffix, c.problem)
		wantRefusal(t, lookup, "lookup.headers"+c.suffix, c.problem)
	}
}

func TestUnsafeHTTPStatusIsRefused(t *testing.T) {
	declines, refusals := []int{400, 402, 403, 404, 422}, []int{400, 401, 402, 403, 404, 422, 429, 503}
	for _, code := range []int{-1, 0, 200, 202, 302, 400, 401, 402, 403, 404, 408, 409, 422, 429, 499, 500, 502, 503, 504, 4000} {
		declined, noEffect := config("http://localhost"), config("http://localhost")
		declined.Call.Declined, noEffect.Call.NoEffect = []int{code}, []int{code}
		if slices.Contains(declines, code) {
			build(t, declined)
		} else {
			wantRefusal(t, declined, "call.declined", fmt.Sprint(code))
		}
		if slices.Contains(refusals, code) {
			build(t, noEffect)
		} else {
			wantRefusal(t, noEffect, "call.no_effect", fmt.Sprint(code))
		}
	}
}

func TestIncompleteOrContradictorySettingIsRefused(t *testing.T) {
	for _, c := range []struct {
		key, problem string
		change       func(*rest.Config)
	}{
		{"status.field", "needs", func(c *rest.Config) { c.Status.Field = "" }},
		{"status.succeeded", "needs", func(c *rest.Config) { c.Status.Succeeded = nil }},
		{"status.pending", "also in status.succeeded", func(c *rest.Config) { c.Status.Pending = []string{"paid"} }},
		{"call.no_effect", "also in call.declined", func(c *rest.Config) { c.Call.Declined, c.Call.NoEffect = []int{400}, []int{400} }},
		{"lookup.absent.field", "needs", func(c *rest.Config) { c.Lookup.Absent.Field = "" }},
		{"lookup.absent.values", "needs", func(c *rest.Config) { c.Lookup.Absent.Values = nil }},
		{"id_field", "single dots", func(c *rest.Config) { c.IDField = "a..b" }},
		{"call.reference_field", "single dots", func(c *rest.Config) { c.Call.ReferenceField = ".a" }},
		{"match", "needs", func(c *rest.Config) { c.Match = []string{""} }},
		{"match", "never agree", func(c *rest.Config) { c.Call.ReferenceField = "amount.ref" }},
		{"max_answer_bytes", "negative", func(c *rest.Config) { c.MaxAnswerBytes = -1 }},
	} {
		cfg := config("http://localhost")
		c.change(&cfg)
		wantRefusal(t, cfg, c.key, c.problem)
	}
}
