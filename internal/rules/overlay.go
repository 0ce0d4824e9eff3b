package rules

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// overlay returns the pending details fresh, with what they leave out or leave
// empty filled in from kept. A lookup often lacks the account number or the link
// that only the call's answer had. Objects are merged down to depth levels.
func overlay(kept, fresh jsontext.Value, depth int) jsontext.Value {
	if len(kept) == 0 || depth == 0 {
		return fresh
	}
	if isEmpty(fresh) {
		return kept
	}
	var merged, members map[string]jsontext.Value
	if json.Unmarshal(kept, &merged) != nil || json.Unmarshal(fresh, &members) != nil || merged == nil {
		return fresh
	}
	changed := false
	for name, value := range members {
		value = overlay(merged[name], value, depth-1)
		changed = changed || !bytes.Equal(value, merged[name])
		merged[name] = value
	}
	if !changed {
		return kept
	}
	out, err := json.Marshal(merged, json.Deterministic(true))
	if err != nil {
		return kept
	}
	return out
}

// isEmpty reports whether v says nothing. Zero and false do say something, as in
// "amount_due": 0.
func isEmpty(v jsontext.Value) bool {
	switch string(v) {
	case "", "null", `""`, "[]", "{}", `"0001-01-01T00:00:00Z"`:
		return true
	}
	return false
}
