package fingerprint

import (
	"encoding/json"
	"errors"
	"reflect"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sekali-go/sekali/internal/testkit"
	"github.com/sekali-go/sekali/operation"
)

func FuzzRequestsShareAFingerprintOnlyIfTheyAreEqual(f *testing.F) {
	f.Add([]byte(`{"a":1,"b":[{"at":2,"c":"é"}]}`), []byte(` {"b":[{"c":"\u00e9","at":3}],"a":1}`))
	f.Add([]byte(`{"a":1,"A":9}`), []byte(`{"a":1,"a":9}`))
	f.Add([]byte(`[1.0,-0,1e2,"\ud83d\ude00"]`), []byte(`[1,0,100,"😀"]`))
	f.Add([]byte(`-0`), []byte(`0`))
	f.Add([]byte(`{"b":{"at":[]},"z":null}`), []byte(`{"b":{},"z":null} x`))
	f.Fuzz(func(t *testing.T, a, b []byte) {
		var (
			prints []operation.Fingerprint
			values []any
		)
		for _, doc := range [][]byte{a, b} {
			fingerprint, err := New("charge", doc, []string{"b.at"})
			if err != nil {
				if !errors.Is(err, operation.ErrInvalid) {
					t.Fatalf("%q: error = %v, want operation.ErrInvalid", doc, err)
				}
				continue
			}
			if !jsontext.Value(doc).IsValid() {
				t.Fatalf("%q has a fingerprint, and decoders can read it differently", doc)
			}
			value := without(testkit.Decoded(t, doc), "b", "at")
			rewritten, _ := json.MarshalIndent(value, "", "\t")
			if again, err := New("charge", rewritten, nil); err != nil || again != fingerprint {
				t.Fatalf("%q and %q have different fingerprints: %v", doc, rewritten, err)
			}
			prints, values = append(prints, fingerprint), append(values, value)
		}
		if len(prints) == 2 && (prints[0] == prints[1]) != reflect.DeepEqual(values[0], values[1]) {
			t.Fatalf("%q and %q share a fingerprint: %t", a, b, prints[0] == prints[1])
		}
	})
}

func without(value any, path ...string) any {
	switch v := value.(type) {
	case []any:
		for _, element := range v {
			without(element, path...)
		}
	case map[string]any:
		if len(path) == 1 {
			delete(v, path[0])
		} else {
			without(v[path[0]], path[1:]...)
		}
	}
	return value
}
