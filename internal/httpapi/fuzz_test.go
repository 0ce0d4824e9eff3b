package httpapi_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/internal/httpapi"
	"github.com/sekali-go/sekali/operation"
)

func FuzzAKeyIsItsHeaderBareOrQuoted(f *testing.F) {
	for _, seed := range []string{"pay-1", ` "a \"b\" \\" `, `"open`, `"a"b`, `""`, "a, b", "é", "a\x00", strings.Repeat("k", 256)} {
		f.Add(seed)
	}
	parse := func(values ...string) (string, *httpapi.Problem) {
		return httpapi.ParseKey(http.Header{httpapi.KeyHeader: values})
	}
	quote := func(key string) string { return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(key) + `"` }
	f.Fuzz(func(t *testing.T, text string) {
		key, problem := parse(text)
		switch sent := strings.Trim(text, " \t"); {
		case problem != nil && key != "":
			t.Fatalf("%q was refused, and gave the key %q", text, key)
		case problem == nil && (operation.ValidateName("key", key) != nil || sent != key && sent != quote(key)):
			t.Fatalf("%q gave the key %q", text, key)
		}
		if _, problem := parse(text, text); problem == nil {
			t.Fatalf("%q was taken twice", text)
		}

		quotable := operation.ValidateName("key", text) == nil && !strings.ContainsFunc(text, func(c rune) bool { return c > '~' })
		if key, problem := parse(quote(text)); quotable != (problem == nil) || quotable && key != text {
			t.Fatalf("%q in quotes gave %q, %v", text, key, problem)
		}
	})
}
