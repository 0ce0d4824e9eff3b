package rest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/cockroachdb/apd/v3"
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sekali-go/sekali/engine"
)

// maxNumberLength bounds the work of a comparison. A longer number, like one
// whose exponent is past ±100,000, is compared as text.
const maxNumberLength = 256

var (
	decimal       = regexp.MustCompile(`^-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?$`)
	zeroPadded    = regexp.MustCompile(`^0[0-9]`)
	currencyField = regexp.MustCompile(`(?i)currency(_?code)?$`)
)

// pair is one value's place in the request and in a payment.
type pair struct {
	request, answer path
	optional        bool
	// currency says that the value is a currency's code, in which case does not count.
	currency bool
}

// matched returns the pairs that apply to a request.
func (p *Provider) matched(request []byte) []pair {
	unused := func(pair pair) bool { return pair.optional && missing(pair.request.get(request)) }
	if !slices.ContainsFunc(p.match, unused) {
		return p.match
	}
	return slices.DeleteFunc(slices.Clone(p.match), unused)
}

func (c *checker) pairs(given []Pair, body bodyFormat) (pairs []pair) {
	for _, names := range given {
		p := pair{c.path("match", names.Request), c.path("match", names.Answer), names.Optional, currencyField.MatchString(names.Request)}
		for _, a := range body.added {
			if a.field.startsWith(p.request) {
				c.refuse("match", "%q would never agree, because %s changes it", names.Request, a.key)
			}
		}
		pairs = append(pairs, p)
	}
	return pairs
}

// Match reports the first field of [Config.Match] on which a payment differs from
// the request. Numbers are compared by exact value, also inside strings, so 500
// agrees with "500.00", and a currency's code in either case. The error names the field,
// and neither of its values. If none differs but the payment lacks one, it matches
// [engine.ErrFieldMissing].
func (p *Provider) Match(request, payment json.RawMessage) error {
	return p.compare(request, payment, nil)
}

// compare takes a field that differs for missing if it has the value that it has in blank.
func (p *Provider) compare(request, payment, blank []byte) (err error) {
	for _, pair := range p.matched(request) {
		asked, found := pair.request.get(request), pair.answer.get(payment)
		switch {
		case missing(asked):
			return fmt.Errorf("the request lacks %q", pair.request)
		case agree(asked, found), pair.currency && asked.Kind() == '"' && bytes.EqualFold(asked, found):
		case missing(found), bytes.Equal(found, pair.answer.get(blank)):
			err = fmt.Errorf("%w: %q", engine.ErrFieldMissing, pair.answer)
		default:
			return fmt.Errorf("%q differs", pair.answer)
		}
	}
	return err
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
