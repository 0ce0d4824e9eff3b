package operation

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// overlay returns the pending details fresh, with what they leave out or leave
// empty filled in from kept. A lookup often lacks the account number or the link
// that only the call's answer had.
func overlay(kept, fresh jsontext.Value) jsontext.Value {
	if len(kept) == 0 {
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
		value = overlay(merged[name], value)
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

func isEmpty(v jsontext.Value) bool {
	return len(v) <= len("false") && slices.Contains([]string{"", "null", `""`, "0", "false", "[]", "{}"}, string(v))
}
