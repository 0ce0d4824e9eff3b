package view

import (
	"bytes"
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/cockroachdb/apd/v3"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sekali-go/sekali/internal/jsonpath"
)

// MoneyFields has the dotted paths of a kind's amount and currency in its requests.
// The zero value stands for "amount" and "currency".
type MoneyFields struct{ Amount, Currency string }

// OrDefault fills in the paths that are empty.
func (f MoneyFields) OrDefault() MoneyFields {
	return MoneyFields{cmp.Or(f.Amount, "amount"), cmp.Or(f.Currency, "currency")}
}

// Money is an amount as a request spells it, and a currency's code in capitals.
// Either may be empty.
type Money struct{ Amount, Currency string }

func (m Money) String() string { return strings.TrimSpace(m.Amount + " " + m.Currency) }

// The bounds keep every sum short.
var (
	amountShape   = regexp.MustCompile(`^-?[0-9]{1,40}(\.[0-9]{1,40})?([eE][-+]?[0-9]{1,2})?$`)
	currencyShape = regexp.MustCompile(`^[A-Za-z]{3,5}$`)
)

// Of reads a request's amount, in quotes or not, and its currency. What looks like
// neither is left out, since it may be private.
func (f MoneyFields) Of(request []byte) (m Money) {
	f = f.OrDefault()
	if amount := textAt(request, f.Amount); amountShape.MatchString(amount) {
		m.Amount = amount
	}
	if currency := textAt(request, f.Currency); currencyShape.MatchString(currency) {
		m.Currency = strings.ToUpper(currency)
	}
	return m
}

// textAt returns the number or the string at a dotted path, or nothing.
func textAt(document []byte, path string) string {
	in := jsontext.NewDecoder(bytes.NewBuffer(document), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if !jsonpath.Seek(in, strings.Split(path, ".")) {
		return ""
	}
	if token, err := in.ReadToken(); err == nil && (token.Kind() == '"' || token.Kind() == '0') {
		return token.String()
	}
	return ""
}

// Totals adds up amounts by currency, exactly. The zero value is empty.
type Totals struct{ sums map[string]*apd.Decimal }

// maxCurrencies is far above how many exist. Any further one counts as having no code.
const maxCurrencies = 1000

// Add adds m, unless it has no amount.
func (t *Totals) Add(m Money) {
	var amount apd.Decimal
	if _, _, err := amount.SetString(m.Amount); err != nil {
		return
	}
	if t.sums == nil {
		t.sums = map[string]*apd.Decimal{}
	}
	if t.sums[m.Currency] == nil && len(t.sums) >= maxCurrencies {
		m.Currency = ""
	}
	if t.sums[m.Currency] == nil {
		t.sums[m.Currency] = new(apd.Decimal)
	}
	_, _ = apd.BaseContext.Add(t.sums[m.Currency], t.sums[m.Currency], &amount) // It does not round.
}

// AddAll adds the sums of another.
func (t *Totals) AddAll(other Totals) {
	for currency, sum := range other.sums {
		t.Add(Money{sum.Text('f'), currency})
	}
}

// Minus returns what is left of t without the others.
func (t Totals) Minus(others ...Totals) Totals {
	var rest Totals
	for currency, sum := range t.sums {
		left := new(apd.Decimal).Set(sum)
		for _, other := range others {
			if part := other.sums[currency]; part != nil {
				_, _ = apd.BaseContext.Sub(left, left, part) // It does not round.
			}
		}
		if !left.IsZero() {
			rest.Add(Money{left.Text('f'), currency})
		}
	}
	return rest
}

// ByCurrency returns each sum in decimal digits. Amounts with no currency are under "".
func (t Totals) ByCurrency() map[string]string {
	sums := map[string]string{}
	for currency, sum := range t.sums {
		sums[currency] = sum.Text('f')
	}
	return sums
}

// String spells the sums, as in "1170 EUR, 2500.50 USD".
func (t Totals) String() string {
	var all []string
	for _, currency := range slices.Sorted(maps.Keys(t.sums)) {
		all = append(all, Money{t.sums[currency].Text('f'), currency}.String())
	}
	return strings.Join(all, ", ")
}
