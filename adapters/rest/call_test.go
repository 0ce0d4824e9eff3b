package rest_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sekali-go/sekali/adapters/rest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func TestOnlyTheProvidersOwnWordSparesALookup(t *testing.T) {
	for _, c := range []struct {
		code       int
		body       string
		want       operation.Verdict
		statusOnly bool
		reason, id string
	}{
		{400, `{"code":"no_such_bank"}`, operation.Rejected, false, "HTTP 400: no_such_bank", ""},
		{400, `{"code":"duplicate","link":"https://pay.example/charges/ch%2F7?x=1"}`, operation.Unknown, false, "HTTP 400: duplicate", "ch/7"},
		{400, `{"code":"other"}`, operation.Declined, true, "HTTP 400", ""},
		{400, `{"status":"declined","message":"duplicate reference"}`, operation.Declined, true, "HTTP 400", ""},
		{402, `{"status":"declined"}`, operation.Declined, false, "HTTP 402", ""},
		{402, ``, operation.Declined, true, "HTTP 402", ""},
		{422, `{}`, operation.Rejected, true, "HTTP 422", ""},
		{429, `{}`, operation.NoEffect, true, "HTTP 429", ""},
		{500, `{"code":"closed"}`, operation.NoEffect, false, "HTTP 500: closed", ""},
		{200, `{"code":"closed"}`, operation.NoEffect, false, "HTTP 200: closed", ""},
		{404, `{"code":"stolen"}`, operation.Declined, false, "HTTP 404: stolen", ""},
		{401, `{"code":"stolen"}`, operation.Unknown, false, "HTTP 401", ""},
		{502, `{"code":"stolen"}`, operation.Unknown, false, "HTTP 502", ""},
		{400, `{"code":"no_such_bank","status":"paid"}`, operation.Unknown, false, "HTTP 400: it is listed as rejected, but the answer says succeeded", ""},
	} {
		cfg := answering(t, c.code, c.body)
		cfg.Call.Declined, cfg.Call.Rejected, cfg.Call.NoEffect = []int{400, 402}, []int{422}, []int{429}
		cfg.Call.Rules = []rest.Rule{
			{Status: []int{400}, Field: "code", Values: []string{"no_such_bank"}, Means: "rejected"},
			{Status: []int{400}, Field: "code", Values: []string{"duplicate"}, Means: "unknown", IDField: "link"},
			{Status: []int{200, 500}, Field: "code", Values: []string{"closed"}, Means: "no-effect"},
			{Field: "code", Values: []string{"stolen"}, Means: "declined"},
		}
		out := expect(t, build(t, cfg).Call, payment, c.want)
		if out.StatusOnly != c.statusOnly || out.Reason != c.reason || out.ProviderID != c.id || out.HTTPStatus != c.code || out.KeepReference {
			t.Errorf("%d %s gave %+v", c.code, c.body, out)
		}
	}
}

func TestAStatusDecidesOnlyAnAnswerWithNoState(t *testing.T) {
	for _, c := range []struct {
		code int
		body string
		want operation.Verdict
	}{
		{201, `{"data":{"id":"ch_1"}}`, operation.Succeeded},
		{202, ``, operation.Pending},
		{202, `Accepted`, operation.Pending},
		{201, `{"data":{"status":"declined"}}`, operation.Declined},
		{201, `{"data":{"status":"new"}}`, operation.Unknown},
		{201, `{"data":{"status":"decl`, operation.Unknown},
		{200, `{"data":{"id":"ch_1"}}`, operation.Unknown},
	} {
		cfg := answering(t, c.code, c.body)
		cfg.Call.Object, cfg.Call.Succeeded, cfg.Call.Pending = "data", []int{201}, []int{202}
		if out := expect(t, build(t, cfg).Call, payment, c.want); strings.Contains(string(out.Value), "data") {
			t.Errorf("%s: the result is %s, and not the payment", c.body, out.Value)
		}
	}
	for body, want := range map[string]operation.Verdict{`{"id":"m1"}`: operation.Succeeded, `<p>Please sign in`: operation.Unknown} {
		call := answering(t, 200, body).Call
		call.Succeeded = []int{200}
		expect(t, build(t, rest.Config{Call: call, IDField: "id"}).Call, payment, want)
	}
}

func TestTheProvidersIDMayComeInAHeader(t *testing.T) {
	for _, value := range []string{"ch_9", "/charges/ch_9", "https://pay.example/charges/ch_9/"} {
		cfg := config(serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", value)
			w.WriteHeader(http.StatusAccepted)
		})))
		cfg.Call.Pending, cfg.Call.IDHeader = []int{202}, "location"
		if got := expect(t, build(t, cfg).Call, payment, operation.Pending).ProviderID; got != "ch_9" {
			t.Errorf("%s gave the id %q", value, got)
		}
	}
}

func TestTextThatIsNotUnicodeVoidsNoAnswer(t *testing.T) {
	for written, stored := range map[string]string{"Jos\xe9": "Jos\uFFFD", `a\ud83d`: "a\uFFFD", `\ude00\ud83d!`: "\uFFFD\uFFFD!"} {
		p := build(t, answering(t, 200, `{"name":"`+written+`","`+written+`":1,"status":"paid","amount":500.10,"currency":"USD"}`))
		for _, out := range []outcome{expect(t, p.Call, payment, operation.Succeeded), expect(t, p.Lookup, payment, operation.Succeeded)} {
			if got := string(out.Value); !jsontext.Value(got).IsValid() || !strings.Contains(got, `"name":"`+stored+`"`) || !strings.Contains(got, "500.10") {
				t.Errorf("%q is stored as %q", written, got)
			}
		}
	}
}

func TestRequestValuesStayText(t *testing.T) {
	url, requests := recorder(t)
	cfg := rest.Config{
		BaseURL: url + "/v1/", Auth: rest.Auth{Basic: rest.Basic{User: "AC 1"}}, Status: config(url).Status,
		Call: rest.Call{
			URL: "/é/{auth.user}/{request.order.id}/capture?n={request.n}&o={request.order.id}", Method: "PUT", ReferenceHeader: "x-request-id",
			Headers: map[string]string{"For-Order": "o:{request.order.id}"},
			Omit:    []string{"order", "n"}, Fields: map[string]string{"meta.key": "{reference}/{request.order.id}"},
		},
	}
	p := build(t, cfg)
	expect(t, p.Call, `{"n":1.50,"keep":5e2,"order":{"id":"../a b?c&\"{reference}"}}`, operation.Succeeded)
	r := <-requests
	got := []string{r.Method, r.RequestURI, r.Header.Get("For-Order"), r.Header.Get("X-Request-Id"), r.Header.Get("Idempotency-Key"), r.Header.Get("Authorization"), r.body}
	for i, want := range []string{
		"PUT", "/v1/%C3%A9/AC%201/..%2Fa%20b%3Fc&%22%7Breference%7D/capture?n=1.50&o=..%2Fa+b%3Fc%26%22%7Breference%7D",
		`o:../a b?c&"{reference}`, reference, "", "Basic QUMgMTo=", `{"keep":5e2,"meta":{"key":"` + reference + `/../a b?c&\"{reference}"}}`,
	} {
		if got[i] != want {
			t.Errorf("sent %s, want %s", got[i], want)
		}
	}

	for id, want := range map[string]string{
		`".."`: "cannot be . or ..", `""`: "is empty", `null`: "is missing", `["` + secret + `"]`: "not a string",
		`"` + secret + `\r\nX: y"`: "control character", `"` + strings.Repeat("x", 2049) + `"`: "over 2048 bytes",
	} {
		request := `{"n":1,"order":{"id":` + id + `}}`
		if err := p.Validate(json.RawMessage(request)); err == nil || !strings.Contains(err.Error(), "{request.order.id} ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: error = %v, want %q", id, err, want)
		}
		if !expect(t, p.Call, request, operation.NoEffect).KeepReference || len(requests) > 0 {
			t.Errorf("%.20s was sent, or loses its reference", id)
		}
	}
}

func TestACallThatCouldNotBeLookedUpIsRefused(t *testing.T) {
	cfg := config("http://localhost")
	cfg.Lookup.URL += "?account={request.account}"
	if err := build(t, cfg).Validate(json.RawMessage(payment)); err == nil || !strings.Contains(err.Error(), "{request.account}") {
		t.Errorf("error = %v", err)
	}
}

func TestAFormHoldsTheWholeRequest(t *testing.T) {
	url, requests := recorder(t)
	cfg := config(url)
	cfg.Match, cfg.Call.Body, cfg.Call.ReferenceField, cfg.Call.ReferenceHeader = nil, "form", "meta.ref", "none"
	p := build(t, cfg)
	expect(t, p.Call, `{"To":"+1 &a=b","n":1.50,"ok":true,"none":null,"urls":["a","b"],"items":[{"x":1},{"x":2}]}`, operation.Succeeded)
	const want = "To=%2B1+%26a%3Db&n=1.50&ok=true&urls=a&urls=b&items%5B0%5D%5Bx%5D=1&items%5B1%5D%5Bx%5D=2&meta%5Bref%5D=" + reference
	r := <-requests
	if r.body != want || r.Header.Get("Content-Type") != "application/x-www-form-urlencoded" || r.Header.Get("Idempotency-Key")+r.Header.Get("None") != "" {
		t.Errorf("sent %s with %v", r.body, r.Header)
	}
	for request, want := range map[string]string{
		`[1]`:                  "must be a JSON object",
		`{"meta[ref]":"mine"}`: "two fields with one name",
		`{"` + strings.Repeat("x", 1<<18) + `":[` + strings.Repeat("null,", 1<<16) + `1]}`: "as a form",
	} {
		if err := p.Validate(json.RawMessage(request)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: error = %v, want %q", request, err, want)
		}
	}
}

func TestMatchTellsADifferenceFromAMissingField(t *testing.T) {
	cfg := config("http://localhost")
	cfg.Match, cfg.MatchPairs = []string{"currency"}, []rest.Pair{{Request: "amount", Answer: "total.value"}}
	p := build(t, cfg)
	for answer, want := range map[string]string{
		`{"currency":"USD","total":{"value":"500"}}`: "agrees", `{"currency":"USD","amount":500}`: "lacks", ``: "lacks", `{"total":{"value":5}}`: "differs",
	} {
		got, err := "differs", p.Match(json.RawMessage(payment), json.RawMessage(answer))
		if err == nil {
			got = "agrees"
		} else if errors.Is(err, engine.ErrFieldMissing) {
			got = "lacks"
		}
		if got != want {
			t.Errorf("%s %s, want %s", answer, got, want)
		}
	}
}

func TestTypedTellsAMissingAmountFromZero(t *testing.T) {
	type receipt struct {
		Amount   int    `json:"amount"`
		Currency string `json:"currency"`
	}
	for body, conflict := range map[string]bool{`{"status":"paid"}`: false, `{"status":"paid","amount":0,"currency":"USD"}`: true} {
		p := rest.Typed[money, receipt](build(t, config(serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, body)
		})))))
		request := money{500, "USD"}
		out, err := p.Call(t.Context(), engine.Attempt[money]{Reference: "r", Request: request})
		if err != nil || (out.Conflict != "") != conflict || (out.Verdict == operation.Succeeded) == conflict || out.HTTPStatus != 200 {
			t.Errorf("%s gave %+v, %v", body, out, err)
		}
		if m, ok := p.(engine.Matcher[money, receipt]); !ok || !errors.Is(m.Match(request, out.Value), engine.ErrFieldMissing) {
			t.Errorf("%s: Match does not say that a field is missing", body)
		}
	}
}
