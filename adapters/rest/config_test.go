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
		{"call.url", base + "/{ref}", "unknown placeholder"},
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
		{map[string]string{"X-Request-Id": secret + "{ref}"}, ".X-Request-Id", "unknown placeholder"},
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
		{"status", "required", func(c *rest.Config) { c.Status, c.Call.Succeeded = rest.Status{}, []int{200} }},
		{"status.refunded", "also in status.reversed", func(c *rest.Config) { c.Status.Reversed, c.Status.Refunded = []string{"a"}, []string{"a"} }},
		{"preset", "must be one of", func(c *rest.Config) { c.Preset = "../" + secret }},
		{"reference", "uuid or short", func(c *rest.Config) { c.Reference = "long" }},
		{"base_url", "required", func(c *rest.Config) { c.Call.URL = "/charges" }},
		{"base_url", "http://", func(c *rest.Config) { c.BaseURL = secret }},
		{"call.method", "POST", func(c *rest.Config) { c.Call.Method = "GET" }},
		{"call.body", "json or form", func(c *rest.Config) { c.Call.Body = "xml" }},
		{"call.omit", "no dots", func(c *rest.Config) { c.Call.Omit = []string{"a.b"} }},
		{"call.fields", "twice", func(c *rest.Config) { c.Call.ReferenceField, c.Call.Fields = "a.b", map[string]string{"a": secret} }},
		{"call.succeeded", "only a 2xx", func(c *rest.Config) { c.Call.Succeeded = []int{409} }},
		{"call.pending", "also in call.succeeded", func(c *rest.Config) { c.Call.Succeeded, c.Call.Pending = []int{201}, []int{201} }},
		{"call.reference_header", "no other use", func(c *rest.Config) { c.Call.ReferenceHeader = "Host" }},
		{"headers.x-id", "cannot be set", func(c *rest.Config) { c.Call.ReferenceHeader, c.Headers = "X-ID", map[string]string{"x-id": secret} }},
		{"call.headers.Authorization", "beside auth", func(c *rest.Config) { c.Auth.Bearer = secret }},
		{"auth", "only one", func(c *rest.Config) {
			c.Call.Headers, c.Auth = nil, rest.Auth{Bearer: secret, Basic: rest.Basic{User: "u"}}
		}},
		{"auth.bearer", "line break", func(c *rest.Config) { c.Call.Headers, c.Auth.Bearer = nil, secret+"\n" }},
		{"auth.basic.user", "{auth.user}", func(c *rest.Config) { c.Call.URL += "/{auth.user}" }},
		{"auth.oauth2.client_secret", "required", func(c *rest.Config) { c.Call.Headers, c.Auth.OAuth2 = nil, rest.OAuth2{TokenURL: "/t", ClientID: "i"} }},
		{"call.rules[0]", "needs a status", func(c *rest.Config) { c.Call.Rules = []rest.Rule{{Means: "declined"}} }},
		{"call.rules[0].means", "must be", func(c *rest.Config) { c.Call.Rules = []rest.Rule{{Status: []int{400}, Means: "succeeded"}} }},
		{"call.rules[0].status", "did nothing", func(c *rest.Config) { c.Call.Rules = []rest.Rule{{Status: []int{500}, Means: "no-effect"}} }},
		{"call.rules[0].status", "can pass", func(c *rest.Config) {
			c.Call.Rules = []rest.Rule{{Status: []int{401}, Field: "code", Values: []string{"bad_key"}, Means: "rejected"}}
		}},
		{"call.rules[0].id_field", "means: unknown", func(c *rest.Config) {
			c.Call.Rules = []rest.Rule{{Status: []int{400}, Means: "declined", IDField: "id"}}
		}},
		{"lookup.url", "does not send", func(c *rest.Config) { c.Call.ReferenceHeader = "none" }},
		{"lookup.list", "beside", func(c *rest.Config) { c.Lookup.List, c.Lookup.Object = "a", "b" }},
		{"lookup.absent.field", "wrong URL", func(c *rest.Config) { c.Lookup.Absent = rest.Absent{Status: []int{404}} }},
		{"lookup.absent.status", "HTTP 401", func(c *rest.Config) { c.Lookup.Absent.Status = []int{401} }},
		{"lookup.absent.status", "HTTP 500", func(c *rest.Config) { c.Lookup.Absent.Status = []int{500} }},
		{"follow.url", "must contain {provider_id}", func(c *rest.Config) { c.Follow.URL = "/{reference}" }},
		{"id_field", "follow.url", func(c *rest.Config) { c.Follow.URL, c.IDField, c.Call.IDHeader = "/?id={provider_id}", "", "Location" }},
		{"webhook.secret", "goes in a URL", func(c *rest.Config) { c.Webhook = rest.WebhookConfig{Secret: secret + "/", IDField: "id"} }},
		{"webhook.reference_field", "required", func(c *rest.Config) { c.Webhook.Secret = secret }},
		{"webhook", "needs lookup", func(c *rest.Config) {
			c.Lookup, c.Webhook = rest.Lookup{}, rest.WebhookConfig{Secret: secret, IDField: "id"}
		}},
		{"max_answer_bytes", "negative", func(c *rest.Config) { c.MaxAnswerBytes = -1 }},
	} {
		cfg := config("http://localhost")
		c.change(&cfg)
		wantRefusal(t, cfg, c.key, c.problem)
	}
}
