package rest_test

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestMatchComparesNumbersByExactValue(t *testing.T) {
	p := build(t, config("http://localhost"))
	long := strings.Repeat("9", 1<<20)
	for _, c := range []struct {
		a, b  string
		agree bool
	}{
		{`500`, `500.00`, true},
		{`500`, `"500.00"`, true},
		{`"500"`, `"500.0"`, true},
		{`500`, `5E+2`, true},
		{`500`, `"000000000500"`, true},
		{`0`, `-0.0`, true},
		{`"0.50"`, `"0.5"`, true},
		{`1e99999`, `10e99998`, true},
		{`1e999999999999`, `1e999999999999`, true},
		{long, long, true},
		{`"é"`, `"\u00e9"`, true},
		{`true`, `true`, true},
		{`{"a":1,"b":[2,null]}`, `{"b":["2.0",null],"a":1.0}`, true},

		{`500`, `501`, false},
		{`500`, `-500`, false},
		{`9007199254740993`, `9007199254740992`, false},
		{`0.1`, `0.10000000000000000001`, false},
		{`1e999999999`, `1e999999998`, false},
		{`1e-999999999`, `0`, false},
		{`1e100001`, `1`, false},
		{`1e99999`, `1e-99999`, false},
		{long, long + ".0", false},
		{`500`, `"500 "`, false},
		{`500`, `"0x1f4"`, false},
		{`0`, `""`, false},
		{`0`, `"NaN"`, false},
		{`"inf"`, `"Infinity"`, false},
		{`"0123"`, `"123"`, false},
		{`"usd"`, `"USD"`, false},
		{`true`, `"true"`, false},
		{`true`, `false`, false},
		{`500`, `[500]`, false},
		{`[1,2]`, `[2,1]`, false},
		{`{"a":1}`, `{"a":1,"b":2}`, false},
	} {
		doc := func(amount string) json.RawMessage {
			return json.RawMessage(`{"currency":"USD","amount":` + amount + `}`)
		}
		for _, err := range []error{p.Match(doc(c.a), doc(c.b)), p.Match(doc(c.b), doc(c.a))} {
			if (err == nil) != c.agree || err != nil && err.Error() != `"amount" differs` {
				t.Errorf("%.30s and %.30s: error = %v, want agreement: %v", c.a, c.b, err, c.agree)
			}
		}
	}
}

func TestACurrencyAgreesInEitherCase(t *testing.T) {
	p := build(t, config("http://localhost"))
	for code, want := range map[string]bool{"usd": true, "USD": true, "eur": false} {
		if err := p.Match(json.RawMessage(payment), json.RawMessage(`{"amount":500,"currency":"`+code+`"}`)); (err == nil) != want {
			t.Errorf("USD and %s: error = %v, want agreement: %v", code, err, want)
		}
	}
}

func TestMissingFieldNeverMatches(t *testing.T) {
	p := build(t, config("http://localhost"))
	for _, lacking := range []string{`{"amount":500}`, `{"amount":500,"currency":null}`, `null`, ``} {
		for _, pair := range [][2]string{{payment, lacking}, {lacking, payment}, {lacking, lacking}} {
			if p.Match(json.RawMessage(pair[0]), json.RawMessage(pair[1])) == nil {
				t.Errorf("%s matches %s", pair[0], pair[1])
			}
		}
	}
}
