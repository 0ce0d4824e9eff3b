package rest_test

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/adapters/rest"
	"github.com/sekali-go/sekali/operation"
)

// answering returns a config whose server always gives one answer.
func answering(t *testing.T, code int, body string) rest.Config {
	return config(serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/moved")
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	})))
}

func charge(status string) string {
	return `{"id":"ch_1","status":` + status + `,"amount":500.0,"currency":"USD","card":"` + secret + `"}`
}

func TestAnswerGivesItsVerdict(t *testing.T) {
	const (
		unknown, succeeded, declined = operation.Unknown, operation.Succeeded, operation.Declined
		pending, noEffect, absent    = operation.Pending, operation.NoEffect, operation.Absent
	)
	paid := charge(`"paid"`)
	padded := func(size int) string { return paid + strings.Repeat(" ", size-len(paid)) }
	nested := func(depth int) string {
		return charge(`"paid","x":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1))
	}
	for _, c := range []struct {
		name         string
		code         int
		body         string
		call, lookup operation.Verdict
	}{
		{"paid", 200, paid, succeeded, succeeded},
		{"created", 201, paid, succeeded, succeeded},
		{"pending", 202, charge(`"pending"`), pending, pending},
		{"declined in a 200", 200, charge(`"declined"`), declined, declined},
		{"declined in a 402", 402, charge(`"declined"`), declined, declined},
		{"pending in a 402", 402, charge(`"pending"`), pending, pending},
		{"escaped value", 200, charge(`"\u0070aid"`), succeeded, succeeded},
		{"byte order mark and CRLF", 200, "\uFEFF" + paid + "\r\n", succeeded, succeeded},
		{"largest", 200, padded(1 << 20), succeeded, succeeded},
		{"deepest", 200, nested(100), succeeded, succeeded},

		{"402 alone", 402, `{}`, unknown, unknown},
		{"no content", 204, ``, unknown, unknown},
		{"unlisted value", 200, charge(`"` + secret + `"`), unknown, unknown},
		{"value in another case", 200, charge(`"PAID"`), unknown, unknown},
		{"null value", 200, charge(`null`), unknown, unknown},
		{"value in an array", 200, charge(`["paid"]`), unknown, unknown},
		{"not JSON", 200, "<p>paid " + secret, unknown, unknown},
		{"half of the JSON", 200, paid[:len(paid)-1], unknown, unknown},
		{"two values", 200, paid + paid, unknown, unknown},
		{"duplicate name", 200, charge(`"paid","status":"declined"`), unknown, unknown},
		{"duplicate name inside", 200, charge(`"paid","x":{"` + secret + `":1,"` + secret + `":2}`), unknown, unknown},
		{"too large", 200, padded(1<<20 + 1), unknown, unknown},
		{"too deep", 200, nested(101), unknown, unknown},
		{"redirect", 307, paid, unknown, unknown},
		{"see other", 303, paid, unknown, unknown},
		{"unlisted 400", 400, charge(`"declined"`), unknown, unknown},
		{"unauthorized", 401, `{"error":"not found"}`, unknown, unknown},
		{"conflict", 409, paid, unknown, unknown},
		{"server error", 500, paid, unknown, unknown},

		{"listed decline", 422, `{"error":"` + secret + `"}`, declined, unknown},
		{"listed decline, not JSON", 422, "<p>" + secret, declined, unknown},
		{"listed decline, duplicate name", 422, charge(`"declined","status":"paid"`), unknown, unknown},
		{"listed decline, too large", 422, padded(1<<20 + 1), unknown, unknown},
		{"listed decline that says pending", 422, charge(`"pending"`), unknown, unknown},
		{"listed no effect", 503, "<p>" + secret, noEffect, unknown},
		{"listed no effect that says paid", 503, paid, unknown, unknown},

		{"paid without a match field", 200, `{"status":"paid","amount":500}`, succeeded, unknown},
		{"pending with a null match field", 200, `{"status":"pending","amount":null,"currency":"USD"}`, pending, unknown},
		{"declined without match fields", 200, `{"status":"declined"}`, declined, declined},

		{"not found", 404, `{"error":"not found"}`, unknown, absent},
		{"another error", 404, `{"error":"no route ` + secret + `"}`, unknown, unknown},
		{"a router's 404", 404, "404 page not found", unknown, unknown},
		{"not found, duplicate name", 404, `{"error":"not found","error":"x"}`, unknown, unknown},
		{"not found in a 200", 200, `{"error":"not found"}`, unknown, unknown},
		{"paid in a 404", 404, paid, unknown, unknown},
	} {
		t.Run(c.name, func(t *testing.T) {
			cfg := answering(t, c.code, c.body)
			cfg.Call.Declined, cfg.Call.NoEffect = []int{422}, []int{503}
			p := build(t, cfg)
			for _, out := range []outcome{expect(t, p.Call, payment, c.call), expect(t, p.Lookup, payment, c.lookup)} {
				want := strings.Trim(c.body, "\uFEFF \r\n")
				if out.Verdict != succeeded && out.Verdict != declined && out.Verdict != pending || want[0] == '<' {
					want = ""
				}
				if string(out.Value) != want {
					t.Errorf("%v has the value %.80q, want %.80q", out.Verdict, out.Value, want)
				}
			}
		})
	}
}

func TestCutOffAnswerIsUnknownThoughItsStartIsJSON(t *testing.T) {
	body := charge(`"paid"`)
	p := build(t, config(serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(len(body)+1))
		_, _ = io.WriteString(w, body)
	}))))
	expect(t, p.Call, payment, operation.Unknown)
	expect(t, p.Lookup, payment, operation.Unknown)
}

func TestNoLookupIsAbsentWithoutTheSetting(t *testing.T) {
	for _, body := range []string{`{"error":"not found"}`, `""`, ``} {
		cfg := answering(t, 404, body)
		cfg.Lookup.Absent = rest.Absent{}
		expect(t, build(t, cfg).Lookup, payment, operation.Unknown)
	}
}

func TestValuesMayBeNumbersAndBooleans(t *testing.T) {
	for value, listed := range map[string]bool{`0`: true, `"0"`: true, `true`: true, `"00"`: false, `false`: false, `1`: false} {
		for code, want := range map[int]operation.Verdict{200: operation.Succeeded, 404: operation.Absent} {
			cfg := answering(t, code, fmt.Sprintf(`{"status":%s,"error":%[1]s}`, value))
			cfg.Match, cfg.Status.Succeeded, cfg.Lookup.Absent.Values = nil, []string{"0", "true"}, []string{"0", "true"}
			if !listed {
				want = operation.Unknown
			}
			expect(t, build(t, cfg).Lookup, payment, want)
		}
	}
}

func TestPathsArePlain(t *testing.T) {
	const body = `{"status":"paid","data":[{"id":"first"},{"id":12345678901234567890}],"0":"zero","*":"star","a.b":"dotted","none":[],"ok":true}`
	for field, want := range map[string]string{
		"data.0.id": "first", "data.1.id": "12345678901234567890", "0": "zero", "*": "star",
		"data.2.id": "", "data.9.id": "", "data.-1.id": "", "data.#": "", "data.*.id": "", "stat*": "", "STATUS": "",
		"a.b": "", "none.0": "", "status.0": "", "data": "", "ok": "",
	} {
		cfg := answering(t, 200, body)
		cfg.IDField = field
		if got := expect(t, build(t, cfg).Call, payment, operation.Succeeded).ProviderID; got != want {
			t.Errorf("%s = %q, want %q", field, got, want)
		}
	}
}
