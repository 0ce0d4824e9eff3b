package rest

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/cockroachdb/apd/v3"
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxNumberLength bounds the work of a comparison. A longer number, like one
// whose exponent is past ±100,000, is compared as text.
const maxNumberLength = 256

var (
	decimal    = regexp.MustCompile(`^-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?$`)
	zeroPadded = regexp.MustCompile(`^0[0-9]`)
)

// Match reports the first field of [Config.Match] on which an answer differs from
// the request. Numbers are compared by exact value, also inside strings, so 500
// agrees with "500.00". The error names the field, and neither of its values.
func (p *Provider) Match(request, answer json.RawMessage) error {
	for _, field := range p.fields.match {
		asked, found := field.get(request), field.get(answer)
		switch {
		case missing(asked):
			return fmt.Errorf("the request lacks %q", field)
		case missing(found):
			return fmt.Errorf("the answer lacks %q", field)
		case !agree(asked, found):
			return fmt.Errorf("%q differs", field)
		}
	}
	return nil
}

func agree(a, b jsontext.Value) bool {
	switch kindA, kindB := a.Kind(), b.Kind(); {
	case kindA == '{' && kindB == '{':
		var x, y map[string]jsontext.Value
		return jsonv2.Unmarshal(a, &x) == nil && jsonv2.Unmarshal(b, &y) == nil && maps.EqualFunc(x, y, agree)
	case kindA == '[' && kindB == '[':
		var x, y []jsontext.Value
		return jsonv2.Unmarshal(a, &x) == nil && jsonv2.Unmarshal(b, &y) == nil && slices.EqualFunc(x, y, agree)
	case (kindA == '"' || kindA == '0') && (kindB == '"' || kindB == '0'):
		x, _ := text(a)
		y, _ := text(b)
		// Between two strings, a leading zero marks an identifier: account "0123" is not "123".
		identifier := kindA == '"' && kindB == '"' && (zeroPadded.MatchString(x) || zeroPadded.MatchString(y))
		return x == y || !identifier && sameNumber(x, y)
	default:
		return kindA == kindB
	}
}

func sameNumber(a, b string) bool {
	x, y := number(a), number(b)
	return x != nil && y != nil && x.Cmp(y) == 0
}

func number(s string) *apd.Decimal {
	if len(s) > maxNumberLength || !decimal.MatchString(s) {
		return nil
	}
	d, condition, err := apd.NewFromString(s)
	if err != nil || condition.Any() {
		return nil
	}
	return d
}
