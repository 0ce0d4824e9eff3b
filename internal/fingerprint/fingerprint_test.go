package fingerprint_test

import (
	"encoding/hex"
	"errors"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/sekali-go/sekali/internal/fingerprint"
	op "github.com/sekali-go/sekali/operation"
)

func hash(t *testing.T, request string, ignore ...string) op.Fingerprint {
	t.Helper()
	given := []byte(request)
	f, err := fingerprint.New("charge", given, ignore)
	if err != nil {
		t.Fatalf("%s: %v", request, err)
	}
	equal(t, "request afterwards", string(given), request)
	return f
}

func TestFingerprintsNeverChange(t *testing.T) {
	f := hash(t, `{"to": "\u00e9", "amount": 1e2}`)
	equal(t, "fingerprint", hex.EncodeToString(f[:]), "0462f4f53cbdefe7e174414a3c80fb7bf32a8970156b1c029e294b36c9d72a09")
}

func TestOrderSpaceAndEscapesDoNotCount(t *testing.T) {
	for a, b := range map[string]string{
		`{"amount":500,"to":{"id":7,"bank":"x"}}`: " {\r\n\t\"to\": {\"bank\": \"x\", \"id\": 7}, \"amount\": 500}\n",
		`[{"a":1,"b":2}]`:                         `[ {"b":2, "a":1} ]`,
		`{"a":"</é😀\n"}`:                          `{"\u0061":"\u003c\/\u00E9\ud83d\ude00\u000a"}`,
	} {
		equal(t, a+" equals "+b, hash(t, a) == hash(t, b), true)
	}
}

func TestAnyOtherDifferenceCounts(t *testing.T) {
	seen := map[op.Fingerprint]string{}
	for _, value := range strings.Fields(`
		500 501 "500" 0 -0 0.0 -0.0 100 100.0 1e2 1E2 1e+2 1e999 2e999 0.1 0.10000000000000000001
		9007199254740992 9007199254740993 123456789012345678901234567890 123456789012345678901234567891
		[1,2] [2,1] [12] [[1],2] [] {} null false "" {"a":null} {"A":null} {"a":{"a":null}} "é" "e\u0301"`) {
		for _, request := range []string{value, `{"z":1,"amount":` + value + `}`} {
			f := hash(t, request)
			equal(t, "what shares the fingerprint of "+request, seen[f], "")
			seen[f] = request
		}
	}
	refund, err := fingerprint.New("refund", []byte(`500`), nil)
	matches(t, err, nil)
	equal(t, "what shares the fingerprint of another kind", seen[refund], "")
}

func TestIgnoredPathsAreLeftOut(t *testing.T) {
	ignore := []string{"at", "meta.nonce", "items.trace"}
	want := hash(t, `{"meta":{"at":1},"items":[{"id":1},{}],"nonce":2}`)
	for _, request := range []string{
		`{"at":1,"meta":{"nonce":[1],"at":1},"items":[{"trace":1,"id":1},{"trace":2}],"nonce":2}`,
		`{"meta":{"at":1,"nonce":{"a":1}},"\u0061t":2,"items":[{"id":1},{}],"nonce":2}`,
		`{"meta":{"at":1},"items":[{"id":1},{}],"nonce":2,"at":null}`,
	} {
		equal(t, request, hash(t, request, ignore...), want)
	}
}

func TestNestingIsLimited(t *testing.T) {
	nested := func(open, end string, n int) string { return strings.Repeat(open, n) + "1" + strings.Repeat(end, n) }
	for open, end := range map[string]string{"[": "]", `{"a":`: "}"} {
		hash(t, nested(open, end, fingerprint.MaxDepth))
		for _, depth := range []int{fingerprint.MaxDepth + 1, 100_000} {
			_, err := fingerprint.New("charge", []byte(nested(open, end, depth)), []string{"a"})
			matches(t, err, op.ErrInvalid)
			equal(t, err.Error()+" names the limit", strings.Contains(err.Error(), "100 levels"), true)
		}
	}
}

func TestBrokenOrAmbiguousRequestsAreRefusedWithoutBeingQuoted(t *testing.T) {
	for _, request := range []string{
		`{"secret":1,"Secret":9}`, `{"secret":1,"secret":9}`, `{"secret":1,"\u0073ecret":9}`, `{"secret":1,"ſecret":9}`,
		`{"k":"secret","\u212a":9}`, `[{"x":{"secret":1,"b":{},"SECRET":9}}]`, `{"at":"secret","At":2}`,
		``, ` `, `secret`, `{"secret":`, `{"secret":1`, `{"secret":1,}`, `{"secret" 1}`, `{"secret":01}`, `["secret"}`,
		`{"secret":1]`, `{"secret"}`, `{1:"secret"}`, `{"secret":1} 2`, `{"secret":1}}`, `{"at":secret}`,
		`{"secret":"\ud800"}`, "{\"secret\":\"\xff\"}", `{"secret":"\q"}`,
	} {
		_, err := fingerprint.New("charge", []byte(request), []string{"at"})
		if err == nil || strings.Contains(strings.ToLower(err.Error()), "ecret") {
			t.Fatalf("%s: error = %v", request, err)
		}
		matches(t, err, op.ErrInvalid)
		hash(t, `{"secret":1}`) // A refusal leaves nothing behind.
	}
}

// jsontext's own canonical form is the reference for which documents are the same.
func TestFingerprintsAgreeWithCanonicalJSON(t *testing.T) {
	text := rapid.SampledFrom([]string{`"a"`, `"\u0061"`, `"a!"`, `"é"`, `"\u00e9"`, `"/"`, `"\/"`, `"\n"`, `"\u000a"`, `"😀"`, `"\ud83d\ude00"`, `""`})
	var value func(t *rapid.T, depth int) string
	value = func(t *rapid.T, depth int) string {
		sort := rapid.IntRange(0, min(depth, 1)*2+1).Draw(t, "sort")
		if sort < 2 {
			return []string{text.Draw(t, "text"), "1.0"}[sort]
		}
		parts := make([]string, rapid.IntRange(0, 3).Draw(t, "length"))
		for i := range parts {
			if parts[i] = value(t, depth-1); sort == 3 {
				parts[i] = text.Draw(t, "name") + " : " + parts[i]
			}
		}
		return map[int]string{2: "[", 3: "{"}[sort] + strings.Join(parts, " ,") + map[int]string{2: "]", 3: "}"}[sort]
	}
	seen := map[op.Fingerprint]string{}
	rapid.Check(t, func(t *rapid.T) {
		request := value(t, 3)
		got, err := fingerprint.New("charge", []byte(request), nil)
		canonical := jsontext.Value(request)
		if refused := canonical.Canonicalize(jsontext.CanonicalizeRawFloats(false)); (refused != nil) != (err != nil) {
			t.Fatalf("%s gave %v, and the reference %v", request, err, refused)
		} else if refused != nil {
			return
		}
		if want, _ := fingerprint.New("charge", canonical, nil); got != want {
			t.Fatalf("%s differs from %s", request, canonical)
		}
		if other, known := seen[got]; known && other != string(canonical) {
			t.Fatalf("%s is taken for %s", canonical, other)
		}
		seen[got] = string(canonical)
	})
}

func equal[T comparable](t interface{ Fatalf(string, ...any) }, what string, got, want T) {
	if got != want {
		t.Fatalf("%s = %v, want %v", what, got, want)
	}
}

func matches(t interface{ Fatalf(string, ...any) }, got, want error) {
	if !errors.Is(got, want) {
		t.Fatalf("error = %v, want %v", got, want)
	}
}

// TestMain seeds the property tests. The command line overrides these flags.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}
