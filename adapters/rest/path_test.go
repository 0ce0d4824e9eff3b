package rest_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/operation"
)

func TestReferenceFieldLeavesAllOtherBytes(t *testing.T) {
	url, requests := recorder(t)
	for _, c := range []struct{ field, request, want string }{
		{"ref", `{}`, `{"ref":"R"}`},
		{"ref", " { \n} ", " { \n\"ref\":\"R\"} "},
		{"ref", `{"z": 1.10, "a": 12345678901234567890123, "s": "<\u00e9}"}`, `{"z": 1.10, "a": 12345678901234567890123, "s": "<\u00e9}","ref":"R"}`},
		{"ref", `{"meta":{"ref":1}}`, `{"meta":{"ref":1},"ref":"R"}`},
		{"meta.ref", `{"meta": {"a":1e2} ,"b":2}`, `{"meta": {"a":1e2,"ref":"R"} ,"b":2}`},
		{"meta.ids.ref", `{"b":2}`, `{"b":2,"meta":{"ids":{"ref":"R"}}}`},
		{"units.1.ref", `{"units":[{},{},{}]}`, `{"units":[{},{"ref":"R"},{}]}`},
		{`a"b`, `{}`, `{"a\"b":"R"}`},
	} {
		cfg := config(url)
		cfg.Match, cfg.Call.ReferenceField = nil, c.field
		p, a := build(t, cfg), attempt("R", c.request)
		if err := p.Validate(a.Request); err != nil {
			t.Fatal(err)
		}
		if out, _ := p.Call(t.Context(), a); out.Verdict != operation.Succeeded {
			t.Fatal(out.Reason)
		}
		if got := (<-requests).body; got != c.want {
			t.Errorf("sent %s, want %s", got, c.want)
		}
		if string(a.Request) != c.request {
			t.Errorf("the caller's request became %s", a.Request)
		}
	}
}

func TestValidateNamesWhatIsWrong(t *testing.T) {
	for _, c := range []struct{ field, match, request, want string }{
		{"", "", `[1]`, ""},
		{"", "amount", `{"amount":0}`, ""},
		{"", "", ``, "is not JSON"},
		{"", "", `{"a":` + secret, "is not JSON"},
		{"", "", `{"` + secret + `":1,"` + secret + `":2}`, "the same name"},
		{"", "", strings.Repeat("[", 1<<20), "deeper than 100"},
		{"ref", "", `[{}]`, "must be a JSON object"},
		{"", "0", `[1]`, "must be a JSON object"},
		{"", "to.id", `{"to":{}}`, `lacks "to.id"`},
		{"", "amount", `{"amount":null}`, `lacks "amount"`},
		{"ref", "", `{"ref":"` + secret + `"}`, `"ref" is already there`},
		{"ref", "", `{"r\u0065f":null}`, "is already there"},
		{"ref", "", `{"REF":1}`, "differs only in case"},
		{"meta.ref", "", `{"Meta":{}}`, "differs only in case"},
		{"meta.ref", "", `{"meta":null}`, "no object"},
		{"units.1.ref", "", `{"units":[{}]}`, "no object"},
		{"units.0.ref", "", `{}`, "no array"},
	} {
		cfg := config("http://localhost")
		cfg.Call.ReferenceField, cfg.Match = c.field, strings.Fields(c.match)
		got := ""
		if err := build(t, cfg).Validate(json.RawMessage(c.request)); err != nil {
			got = err.Error()
		}
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) || strings.Contains(got, secret) {
			t.Errorf("%.40s: error = %q, want %q", c.request, got, c.want)
		}
	}
}
