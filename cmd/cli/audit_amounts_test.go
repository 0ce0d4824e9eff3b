package cli

import (
	"strings"
	"testing"

	"github.com/sekali-go/sekali/internal/testdb"
)

func TestAFeeOrAPartReturnHidesNoPaymentFromAnAudit(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	f.run(exitOK, payment(100, "paid")+payment(200, "declined"))
	ops := f.list()
	for _, c := range []struct{ paid, declined, want string }{
		{"100", "200 -200", ""},
		{"100 -100 100", "", ""},
		{"-100 100 100", "", ""},
		{"100 100 -2", "", "paid-twice:pay-100"},
		{"-2 100 -2 100", "", "paid-twice:pay-100"},
		{"-100 -100 30", "", "paid-twice:pay-100"},
		{"-30 100", "", "reversed-there:pay-100"},
		{"100", "200 -2", "not-paid-here:pay-200"},
		{"100", "-2 200", "not-paid-here:pay-200"},
		{"100", "-200 200 200", "not-paid-here:pay-200"},
	} {
		text := "reference,amount\n"
		for key, amounts := range map[string]string{"pay-100": c.paid, "pay-200": c.declined} {
			for amount := range strings.FieldsSeq(amounts) {
				text += ops[key].Reference + "," + amount + "\n"
			}
		}
		if got := f.audit("charge", f.write("s.csv", text)); got != c.want {
			t.Errorf("rows %q and %q: got %q, want %q", c.paid, c.declined, got, c.want)
		}
	}
}

func TestTheSameAmountInAnotherCurrencyIsADifference(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	f.run(exitOK, `{"key":"pay-1","request":{"amount":100,"currency":"eur"}}`+"\n")
	for currency, differences := range map[string]string{"EUR": "", "": "", "USD": "other-amount:pay-1"} {
		statement := f.write("s.csv", "reference,amount,currency\n"+f.list()["pay-1"].Reference+",100,"+currency+"\n")
		want(f, "in "+currency, f.audit("charge", statement), differences)
	}
}
