package batch

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode"
)

func FuzzALineIsReadAsAnotherDecoderReadsIt(f *testing.F) {
	for _, seed := range []string{
		`{"key":"a","request":{"amount":500},"subject":"order:1"}`, ` {"request": [1], "k\u0065y": "é", "subject": null} `,
		`{"key":"a","key":"b","request":1}`, `{"key":1,"request":{}}`, `{"key":"a","request":{}}{}`, `{"\u001b":1}`, `{"key":"a"`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		l, err := parseLine(text)
		if err != nil {
			if strings.ContainsFunc(err.Error(), unicode.IsControl) || len(err.Error()) > 600 {
				t.Fatalf("%q gave an error that is unfit for a terminal: %q", text, err)
			}
			return
		}
		var want struct {
			Key     *string
			Subject string
			Request json.RawMessage
		}
		in := json.NewDecoder(bytes.NewReader(text))
		in.DisallowUnknownFields()
		if err := in.Decode(&want); err != nil || !json.Valid(text) || want.Key == nil || want.Request == nil {
			t.Fatalf("%q was accepted: %v", text, err)
		}
		if l.key != *want.Key || l.subject != want.Subject || !bytes.Equal(l.request, want.Request) {
			t.Fatalf("%q was read as %q", text, l)
		}
	})
}
