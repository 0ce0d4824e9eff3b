package view

import (
	"testing"
	"time"
)

func TestMoneyIsReadAsWrittenAndNothingElseIs(t *testing.T) {
	nested := MoneyFields{Amount: "items.1.price.value", Currency: "items.1.price.code"}
	for _, c := range []struct {
		fields        MoneyFields
		request, want string
	}{
		{MoneyFields{}, `{"x":{"amount":1},"amount":9007199254740993.10,"currency":"usd"}`, "9007199254740993.10 USD"},
		{MoneyFields{}, `{"amount":"10.00"}`, "10.00"},
		{MoneyFields{}, `{"amount":"a card","currency":"4242 4242"}`, ""},
		{MoneyFields{}, `{"amount":1e99999}`, ""},
		{MoneyFields{}, `{"amount":{"value":1}}`, ""},
		{MoneyFields{}, `{"a":`, ""},
		{MoneyFields{}, ``, ""},
		{nested, `{"items":[{"price":{"value":1}},{"price":{"code":"EUR","value":2}}]}`, "2 EUR"},
		{nested, `{"items":[{"price":{"value":1}}]}`, ""},
	} {
		if got := c.fields.Of([]byte(c.request)).String(); got != c.want {
			t.Errorf("%s has %q, want %q", c.request, got, c.want)
		}
	}
}

func TestTotalsAreExact(t *testing.T) {
	var all, part Totals
	for _, m := range []Money{{"0.1", "USD"}, {"0.2", "USD"}, {"9007199254740993", "IDR"}, {"1e3", "IDR"}, {"", "EUR"}, {"5", ""}} {
		all.Add(m)
	}
	part.Add(Money{"0.30", "USD"})
	part.Add(Money{"1", "IDR"})
	if got, want := all.String()+"; "+all.Minus(part).String(), "5, 9007199254741993 IDR, 0.3 USD; 5, 9007199254741992 IDR"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNoCellStartsAFormula(t *testing.T) {
	if got, want := string(CSVRow("=1+1", "\t@a", "'b", "a=b", "1,5")), "'=1+1,'\t@a,''b,a=b,\"1,5\"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestADayBelongsToThePeriodAtEitherEnd(t *testing.T) {
	since, _ := ParseBound("2027-01-31", false)
	until, _ := ParseBound("2027-01-31", true)
	exact, _ := ParseBound("2027-02-01T07:00:00+07:00", true)
	if _, err := ParseBound("01/02/2027", false); err == nil || until.Sub(since) != 24*time.Hour || !exact.Equal(until) {
		t.Errorf("since %v, until %v and %v, %v", since, until, exact, err)
	}
}
