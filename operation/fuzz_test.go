package operation

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

// decoded reads a document with another decoder, and keeps numbers as written.
func decoded(t *testing.T, doc []byte) (value any) {
	t.Helper()
	in := json.NewDecoder(bytes.NewReader(doc))
	in.UseNumber()
	if err := in.Decode(&value); err != nil || !json.Valid(doc) {
		t.Fatalf("%q is not JSON: %v", doc, err)
	}
	return value
}

func FuzzRequestsShareAFingerprintOnlyIfTheyAreEqual(f *testing.F) {
	f.Add([]byte(`{"a":1,"b":[{"at":2,"c":"é"}]}`), []byte(` {"b":[{"c":"\u00e9","at":3}],"a":1}`))
	f.Add([]byte(`{"a":1,"A":9}`), []byte(`{"a":1,"a":9}`))
	f.Add([]byte(`[1.0,-0,1e2,"\ud83d\ude00"]`), []byte(`[1,0,100,"😀"]`))
	f.Add([]byte(`-0`), []byte(`0`))
	f.Add([]byte(`{"b":{"at":[]},"z":null}`), []byte(`{"b":{},"z":null} x`))
	f.Fuzz(func(t *testing.T, a, b []byte) {
		var (
			prints []Fingerprint
			values []any
		)
		for _, doc := range [][]byte{a, b} {
			fingerprint, err := NewFingerprint("charge", doc, []string{"b.at"})
			if err != nil {
				if !errors.Is(err, ErrInvalid) {
					t.Fatalf("%q: error = %v, want ErrInvalid", doc, err)
				}
				continue
			}
			if !jsontext.Value(doc).IsValid() {
				t.Fatalf("%q has a fingerprint, and decoders can read it differently", doc)
			}
			value := without(decoded(t, doc), "b", "at")
			rewritten, _ := json.MarshalIndent(value, "", "\t")
			if again, err := NewFingerprint("charge", rewritten, nil); err != nil || again != fingerprint {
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

func FuzzAnIDIsReadFromItsOwnDigits(f *testing.F) {
	f.Add("01234567-89ab-8def-8123-456789abcdef")
	f.Add("0123456789ABCDEF0123456789abcdef-a1b2c3")
	f.Add("0123456789abcdef0123456789abcdef-")
	f.Fuzz(func(t *testing.T, text string) {
		digits := func(text string) string { return strings.ToLower(strings.ReplaceAll(text, "-", "")) }
		if id, err := ParseID(text); err != nil && (!errors.Is(err, ErrInvalid) || id != ID{}) {
			t.Fatalf("%q gave %s, %v", text, id, err)
		} else if err == nil && !strings.Contains(digits(text), digits(id.String())) {
			t.Fatalf("%q was read as %s", text, id)
		}

		r := Record{ID: Installation{}.ID(Key{Scope: "shop", Name: text}), Retention: Forever, Notes: Notes{Retired: len(text)}}
		for _, form := range []string{r.ID.String(), r.Reference()} {
			if id, err := ParseID(form); err != nil || id != r.ID {
				t.Fatalf("%q gave %s, %v; want %s", form, id, err, r.ID)
			}
		}
	})
}

func FuzzDifferentStepsNeverShareAKey(f *testing.F) {
	f.Add("refund", "7", "refund,7")
	f.Add("a", "b", "a/b")
	f.Add(";a", "", "%3Ba")
	f.Add("\x00", "\xff", "é")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		parent := Key{Scope: "shop", Name: "pay-1"}
		steps := map[ID][][]string{Installation{}.ID(parent): nil}
		add := func(key Key, path ...[]string) {
			id := Installation{}.ID(key)
			if other, taken := steps[id]; taken && !reflect.DeepEqual(other, path) {
				t.Fatalf("%q and %q share the key %q", other, path, key.Path)
			}
			steps[id] = path
			if err := key.Validate(); err != nil && len(key.Path) <= maxPathBytes {
				t.Fatalf("%q: %v", path, err)
			}
		}
		for _, x := range []string{a, b, c} {
			add(parent.Child(x), []string{x})
			for _, y := range []string{a, b, c} {
				add(parent.Child(x, y), []string{x, y})
				add(parent.Child(x).Child(y), []string{x}, []string{y})
				if x != "" && x[0] != '/' {
					add(Key{Scope: parent.Scope, Name: parent.Name, Path: x}.Child(y), nil, []string{x}, []string{y})
				}
			}
		}
	})
}

func FuzzPendingDetailsGainAndLoseNothing(f *testing.F) {
	f.Add([]byte(`{"account":"123","next":{"url":"u","n":1}}`), []byte(`{"account":"","next":{"n":2},"bank":"x"}`))
	f.Add([]byte(`{"a":[1]}`), []byte(`null`))
	f.Add([]byte(`"text"`), []byte(`{"a":{}}`))
	f.Fuzz(func(t *testing.T, kept, fresh []byte) {
		for _, doc := range []*[]byte{&kept, &fresh} {
			// The engine stores results compact, and no deeper than this.
			if (*jsontext.Value)(doc).Compact() != nil || !jsontext.Value(*doc).IsValid() || bytes.Count(*doc, []byte("{")) >= MaxDepth {
				t.Skip()
			}
		}
		merged := overlay(kept, fresh, MaxDepth)
		if want := merge(decoded(t, kept), decoded(t, fresh)); !reflect.DeepEqual(decoded(t, merged), want) {
			t.Fatalf("%s over %s gave %s, want %v", fresh, kept, merged, want)
		}
		if again := overlay(merged, fresh, MaxDepth); !reflect.DeepEqual(decoded(t, again), decoded(t, merged)) {
			t.Fatalf("%s over %s gave %s, and %s the second time", fresh, kept, merged, again)
		}
	})
}

func merge(kept, fresh any) any {
	if text, _ := json.Marshal(fresh); isEmpty(text) {
		return kept
	}
	old, wasObject := kept.(map[string]any)
	members, isObject := fresh.(map[string]any)
	if !wasObject || !isObject {
		return fresh
	}
	for name, value := range members {
		if before, had := old[name]; had {
			value = merge(before, value)
		}
		old[name] = value
	}
	return old
}
