package rest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/fingerprint"
	"github.com/sekali-go/sekali/operation"
)

// canned is a transport that gives one answer, with no network.
type canned struct {
	code int
	body []byte
}

func (c canned) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: c.code, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(c.body))}, nil
}

func FuzzOnlyAnAnswerThatSaysSoGivesAVerdict(f *testing.F) {
	const request = `{"amount":500}`
	f.Add(uint16(200), []byte(`{"id":"ch_1","status":"paid","amount":"500.00","card":"s3cret"}`))
	f.Add(uint16(402), []byte("\uFEFF"+`{"st\u0061tus":"pending","amount":5e2} `))
	f.Add(uint16(200), []byte(`{"status":"paid","status":"declined","amount":501}`))
	f.Add(uint16(404), []byte(`{"error":"not found"}`))
	f.Add(uint16(422), []byte(`s3cret`))
	f.Add(uint16(429), []byte(`{"status":"paid"}`))
	p, err := New(Config{
		Call:   Call{URL: "http://127.0.0.1/charges", Declined: []int{422}, NoEffect: []int{429}},
		Lookup: Lookup{URL: "http://127.0.0.1/charges/{reference}", Absent: Absent{Field: "error", Values: []string{"not found"}}},
		Status: Status{Field: "status", Succeeded: []string{"paid"}, Declined: []string{"declined"}, Pending: []string{"pending"}},
		Match:  []string{"amount"}, IDField: "id",
	})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, status uint16, body []byte) {
		code := int(status)
		p.client = &http.Client{Transport: canned{code, body}}
		attempt := engine.Attempt[json.RawMessage]{Reference: "r", Request: []byte(request)}
		call, _ := p.Call(t.Context(), attempt)
		lookup, _ := p.Lookup(t.Context(), attempt)
		if !jsontext.Value(trim(body)).IsValid() && jsontext.Value(trim(body)).IsValid(jsontext.AllowInvalidUTF8(true)) {
			t.Skip("its result is not the answer's own bytes")
		}

		// What another decoder finds there.
		var members map[string]any
		doc := bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
		if in := json.NewDecoder(bytes.NewReader(doc)); jsontext.Value(doc).IsValid() {
			in.UseNumber()
			_ = in.Decode(&members)
		}
		word, _ := members["status"].(string)
		said := map[string]operation.Verdict{"paid": operation.Succeeded, "declined": operation.Declined, "pending": operation.Pending}[word]
		took := said == operation.Succeeded || said == operation.Pending

		var wantCall, wantLookup operation.Verdict
		switch {
		case code/100 == 2 || code == http.StatusPaymentRequired:
			if wantCall = said; !took || members["amount"] != nil {
				wantLookup = said
			}
		case code == http.StatusNotFound && members["error"] == "not found":
			wantLookup = operation.Absent
		case code == http.StatusUnprocessableEntity && !took:
			wantCall = operation.Declined
		case code == http.StatusTooManyRequests && !took:
			wantCall = operation.NoEffect
		}
		// A document that is too deep or has a name twice may be left unknown.
		plain := members != nil && bytes.Count(doc, []byte("["))+bytes.Count(doc, []byte("{")) <= fingerprint.MaxDepth
		for _, c := range []struct {
			got  outcome
			want operation.Verdict
		}{{call, wantCall}, {lookup, wantLookup}} {
			if c.got.Verdict != c.want && (plain || c.got.Verdict != operation.Unknown) {
				t.Fatalf("%d %q gave %s (%s), want %s", code, body, c.got.Verdict, c.got.Reason, c.want)
			}
			if strings.Contains(c.got.Reason, "s3cret") || len(c.got.Value) > 0 && (!bytes.Equal(c.got.Value, doc) || !json.Valid(doc)) {
				t.Fatalf("%d %q gave the reason %q and the result %q", code, body, c.got.Reason, c.got.Value)
			}
		}
		if lookup.Verdict == operation.Succeeded && p.Match([]byte(request), lookup.Value) == nil {
			if amount, _ := strconv.ParseFloat(fmt.Sprint(members["amount"]), 64); amount != 500 {
				t.Fatalf("%q matches %s", body, request)
			}
		}
	})
}
