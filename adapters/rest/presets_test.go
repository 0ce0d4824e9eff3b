package rest_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/providertest"
	"github.com/sekali-go/sekali/adapters/rest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

const eventSecret = "event-secret-61aa"

func TestEveryPresetIsTestedAndListed(t *testing.T) {
	page, err := os.ReadFile("../../docs/rest.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range rest.Presets() {
		if !slices.ContainsFunc(documentedAPIs, func(api documentedAPI) bool { return api.preset == name }) {
			t.Errorf("%s is not in documentedAPIs", name)
		}
		if !strings.Contains(string(page), "| `"+name+"` |") {
			t.Errorf("%s is not in the table of docs/rest.md", name)
		}
	}
}

func TestOptionalFieldIsMatchedOnlyIfTheRequestHasIt(t *testing.T) {
	p, err := rest.New(rest.Config{Preset: "paystack-transfer", BaseURL: "http://127.0.0.1:1", Auth: withBearer.Auth})
	if err != nil {
		t.Fatal(err)
	}
	for request, agrees := range map[string]bool{
		`{"amount":500}`: true, `{"amount":500,"currency":"NGN"}`: true, `{"amount":500,"currency":"GHS"}`: false, `{"amount":501}`: false,
	} {
		refused, differs := p.Validate([]byte(request)), p.Match([]byte(request), []byte(`{"amount":500,"currency":"NGN"}`))
		if refused != nil || agrees != (differs == nil) {
			t.Errorf("%s: Validate = %v, Match = %v", request, refused, differs)
		}
	}
}

func TestPresetFitsItsAPI(t *testing.T) {
	for _, api := range documentedAPIs {
		t.Run(api.preset, func(t *testing.T) {
			t.Parallel()
			file, err := os.ReadFile("presets/" + api.preset + ".yaml")
			if err != nil {
				t.Fatal(err)
			}
			// Otherwise base_url would not move all requests to the mock.
			if others := regexp.MustCompile(`(?m)^base_url: .*`).ReplaceAll(file, nil); strings.Contains(string(others), "://") {
				t.Fatal("the preset names a host outside base_url")
			}
			t.Run("suite", api.testSuite)
			t.Run("refusals", api.testRefusals)
			t.Run("absent", api.testAbsent)
			t.Run("another amount", api.testAnotherAmount)
			t.Run("lost answer", api.testLostAnswer)
			t.Run("webhook", api.testWebhook)
		})
	}
}

func (api documentedAPI) start(t *testing.T) (mock *mockAPI, baseURL string) {
	mock = &mockAPI{documentedAPI: api, t: t}
	return mock, serve(t, mock.handler())
}

func (api documentedAPI) build(baseURL string) (*rest.Provider, error) {
	cfg := api.given
	cfg.Preset, cfg.BaseURL = api.preset, baseURL
	if api.event != "" {
		cfg.Webhook.Secret = eventSecret
	}
	return rest.New(cfg)
}

// begin starts a mock, and returns an adapter for it and a request that succeeds.
func (api documentedAPI) begin(t *testing.T) (*mockAPI, *rest.Provider, jsonAttempt) {
	t.Helper()
	mock, baseURL := api.start(t)
	p, err := api.build(baseURL)
	if err != nil {
		t.Fatal(err)
	}
	record := operation.Record{ID: operation.ID{6: 0x80, 8: 0x80}, Retention: operation.Forever, ReferenceForm: p.Traits().Reference}
	request, _ := mock.leadsTo(api.succeeded)()
	return mock, p, jsonAttempt{Reference: record.Reference(), Request: request}
}

func (api documentedAPI) testSuite(t *testing.T) {
	mock, upstream := api.start(t)
	cfg := providertest.Config[json.RawMessage, json.RawMessage]{
		Upstream: upstream,
		New: func(baseURL string) (engine.Provider[json.RawMessage, json.RawMessage], error) {
			return api.build(baseURL)
		},
		Succeeds: mock.leadsTo(api.succeeded), Declines: mock.leadsTo(api.declined), Pends: mock.leadsTo(api.pending),
		Rejects: mock.leadsTo(fateRejected), Movements: mock.movements, Secrets: []string{apiKey, mockToken},
	}
	cfg.TokenPath = strings.TrimSuffix(strings.TrimPrefix(api.token, "POST "), "{$}")
	if api.first != "" {
		cfg.Finish = mock.finish
	}
	if api.reversed != "" {
		cfg.Reverse = mock.reverse
	}
	p, err := api.build(upstream)
	if err != nil {
		t.Fatal(err)
	}
	switch stated := p.DeduplicatesFor(); {
	case stated == "never" && api.key == "":
	case (stated == "") != (api.window == 0), api.key == "":
		t.Errorf("deduplicates_for = %q, and the provider states %v", stated, api.window)
	case stated != "":
		if cfg.ResendWithin, err = time.ParseDuration(stated); err != nil {
			t.Fatal(err)
		}
		cfg.Advance = mock.advance
	case api.key != "":
		cfg.ResendWithin = time.Minute // No window is stated, but a duplicate must still be read rightly.
	}
	providertest.Run(t, cfg)
}

func (api documentedAPI) testRefusals(t *testing.T) {
	for reply, want := range api.refusals {
		api.accepted = reply
		_, p, attempt := api.begin(t)
		if got, _ := p.Call(t.Context(), attempt); got.Verdict != want {
			t.Errorf("%s: Call said %s (%s), want %s", reply, got.Verdict, got.Reason, want)
		}
	}
}

// The suite lets a lookup say unknown of a call that never came. A preset has to know better.
func (api documentedAPI) testAbsent(t *testing.T) {
	_, p, attempt := api.begin(t)
	if byReference := p.Traits().Lookup == engine.LookupByReference; byReference != (api.lookup != "") {
		t.Fatalf("Traits = %+v, and the provider's lookup is %q", p.Traits(), api.lookup)
	} else if !byReference {
		return
	}
	if got, _ := p.Lookup(t.Context(), attempt); got.Verdict != operation.Absent || p.Traits().NoAbsent {
		t.Errorf("Lookup said %s (%s), want absent", got.Verdict, got.Reason)
	}
}

func (api documentedAPI) testAnotherAmount(t *testing.T) {
	amount := regexp.MustCompile(`(amount"|"value"):("?)([1-9])`)
	if !amount.MatchString(api.payment) {
		t.Skip("it has no amount")
	}
	api.payment, api.first = amount.ReplaceAllString(api.payment, "$1:${2}9$3"), ""
	_, p, attempt := api.begin(t)
	if field := cmp.Or(p.Layout().AmountField, "amount"); (&incoming{body: attempt.Request}).at("body:"+field) == "" {
		t.Errorf("the request has no amount at %q", field)
	}
	layout := p.Layout()
	isNumber := amount.FindStringSubmatch(api.request)[2] == ""
	if slices.Contains(layout.CSV.Numbers, cmp.Or(layout.AmountField, "amount")) != isNumber {
		t.Errorf("the number columns are %q, and the request is %s", layout.CSV.Numbers, api.request)
	}
	if field := cmp.Or(layout.CurrencyField, "currency"); strings.Contains(api.request, "currency") && (&incoming{body: attempt.Request}).at("body:"+field) == "" {
		t.Errorf("the request has no currency at %q", field)
	}
	got, _ := p.Call(t.Context(), attempt)
	if got.Verdict != operation.Succeeded {
		got, _ = p.Lookup(t.Context(), attempt)
	}
	if err := p.Match(attempt.Request, got.Value); got.Verdict != operation.Succeeded || err == nil || errors.Is(err, engine.ErrFieldMissing) {
		t.Errorf("the answer is %s, and Match = %v; want a success whose amount differs", got.Verdict, err)
	}
}

type jsonHandle = engine.Handle[json.RawMessage, json.RawMessage]

var presetKey = operation.Key{Scope: "shop", Name: "pay-1"}

// register makes the kind that the table in the docs describes.
func (api documentedAPI) register(t *testing.T, p *rest.Provider) (*enginetest.Env, *jsonHandle) {
	t.Helper()
	kind := engine.Kind[json.RawMessage, json.RawMessage]{
		Name: "pay", Provider: p, Retention: operation.Forever,
		Backoff: engine.Backoff{Min: time.Hour}, // Only a hint makes a lookup due.
	}
	if api.lookup == "" {
		kind.ResendWithin, kind.AtMostOnce = api.window, api.window == 0
	}
	env := enginetest.New(t, enginetest.Config{})
	handle, err := engine.Register(env.Engine, kind)
	if err != nil {
		t.Fatal(err)
	}
	return env, handle
}

func (api documentedAPI) testLostAnswer(t *testing.T) {
	mock, p, attempt := api.begin(t)
	env, kind := api.register(t, p)
	mock.loseNext = true
	_, _ = kind.Do(t.Context(), presetKey, attempt.Request)
	_ = mock.finish(attempt)
	env.Advance(2 * time.Minute)
	_, _ = kind.Do(t.Context(), presetKey, attempt.Request)
	_, err := kind.Check(t.Context(), presetKey)

	var want error
	if api.lookup == "" && api.window == 0 {
		want = operation.ErrUnresolved
	}
	if moved, _ := mock.movements(attempt); !errors.Is(err, want) || moved != 1 {
		t.Errorf("Check = %v after %d payments, want %v after 1", err, moved, want)
	}
}

// testWebhook shows that an event in the provider's shape leads to its operation.
func (api documentedAPI) testWebhook(t *testing.T) {
	if api.event == "" {
		t.Skip("nothing can be looked up")
	}
	api.first = cmp.Or(api.first, api.pending)
	mock, p, attempt := api.begin(t)
	env, kind := api.register(t, p)
	receiver, err := rest.Webhook(env.Engine, p)
	if err != nil {
		t.Fatal(err)
	}
	notify := func() {
		mock.each(func(payment *mockPayment) {
			event := mock.fill(api.event, payment)
			r := httptest.NewRequest(http.MethodPost, "/"+eventSecret, strings.NewReader(event))
			if !json.Valid([]byte(event)) {
				r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
			}
			receiver.ServeHTTP(httptest.NewRecorder(), r)
		})
		env.Drain()
	}

	_, _ = kind.Do(t.Context(), presetKey, attempt.Request)
	_ = mock.finish(attempt)
	env.Drain()
	if _, err := kind.Get(t.Context(), presetKey); !errors.Is(err, operation.ErrPending) {
		t.Fatalf("before the event, Get = %v, want pending", err)
	}
	notify()
	if _, err := kind.Get(t.Context(), presetKey); err != nil {
		t.Fatalf("after the event, Get = %v", err)
	}
	if api.reversed == "" {
		return
	}
	_ = mock.reverse(attempt)
	env.Advance(time.Minute)
	notify()
	if result, err := kind.Get(t.Context(), presetKey); err != nil || !result.Reversed {
		t.Errorf("after the reversal's event, Get = %+v, %v", result, err)
	}
}
