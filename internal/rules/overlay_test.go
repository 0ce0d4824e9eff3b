package rules

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sekali-go/sekali/internal/fingerprint"
	"github.com/sekali-go/sekali/internal/testkit"
)

func FuzzPendingDetailsGainAndLoseNothing(f *testing.F) {
	f.Add([]byte(`{"account":"123","next":{"url":"u","n":1}}`), []byte(`{"account":"","next":{"n":2},"bank":"x"}`))
	f.Add([]byte(`{"a":[1]}`), []byte(`null`))
	f.Add([]byte(`"text"`), []byte(`{"a":{}}`))
	f.Fuzz(func(t *testing.T, kept, fresh []byte) {
		for _, doc := range []*[]byte{&kept, &fresh} {
			// The engine stores results compact, and no deeper than this.
			if (*jsontext.Value)(doc).Compact() != nil || !jsontext.Value(*doc).IsValid() || bytes.Count(*doc, []byte("{")) >= fingerprint.MaxDepth {
				t.Skip()
			}
		}
		merged := overlay(kept, fresh, fingerprint.MaxDepth)
		if want := merge(testkit.Decoded(t, kept), testkit.Decoded(t, fresh)); !reflect.DeepEqual(testkit.Decoded(t, merged), want) {
			t.Fatalf("%s over %s gave %s, want %v", fresh, kept, merged, want)
		}
		if again := overlay(merged, fresh, fingerprint.MaxDepth); !reflect.DeepEqual(testkit.Decoded(t, again), testkit.Decoded(t, merged)) {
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
