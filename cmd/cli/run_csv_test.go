package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/sekali-go/sekali/internal/testdb"
)

const numbers = "csv: {numbers: [amount, items.*.count], booleans: [urgent], text: [payee.partyId]}"

func (f *fixture) runCSV(code int, text string, flags ...string) *command {
	f.Helper()
	return f.sekali(code, append([]string{"run", "charge", f.write("pay.csv", text), "--scope", "shop"}, flags...)...)
}

func TestASpreadsheetGivesTheSameRequestsHoweverItIsSaved(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	f.configure(numbers)
	const clean = "key,subject,amount,currency,payee.partyId,pay_note\na,s:1,1500.50,usd,0012,\"José, Jr\"\nb,,7,eur,0013,\n"
	f.runCSV(exitOK, clean).says("committed 7 EUR, 1500.50 USD")
	want(f, "the request", string(f.fake.Entry(f.list()["a"].Reference).Body),
		`{"amount":1500.50,"currency":"usd","payee":{"partyId":"0012"},"pay_note":"José, Jr"}`)
	want(f, "the request with an empty cell", string(f.fake.Entry(f.list("--key", "b")["b"].Reference).Body),
		`{"amount":7,"currency":"eur","payee":{"partyId":"0013"}}`)
	want(f, "those with the subject", len(f.list("--subject", "s:1")), 1)

	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"a BOM and CRLF":   "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"carriage returns": strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":           utf16,
		"semicolons":       "sep=;\nkey;subject;amount;currency;payee.partyId;pay_note\na;s:1;1.500,50;usd;0012;José, Jr\nb;;7;eur;0013;",
		"tabs":             "key\tsubject\tamount\tcurrency\tpayee.partyId\tpay_note\na\ts:1\t1,500.50\tusd\t0012\tJosé, Jr\nb\t\t7\teur\t'0013\t\n",
		"a title":          "The \"January payroll,,\nPrinted:,today\n,,,\n\n" + clean + "\n,,,,,\n \n",
		"capitals":         strings.Replace(clean, "key,subject,amount,currency,payee.partyId,pay_note", "KEY,SUBJECT,AMOUNT,Currency,PAYEE.PARTYID,Pay Note", 1),
		"spaces":           strings.ReplaceAll(strings.ReplaceAll(clean, ",0", ", 0"), ",s", " ,\u00a0s"),
		"a last column":    strings.ReplaceAll(clean, "\n", ",\n"),
		"other decimals":   strings.NewReplacer("1500.50", "1500.5", ",7,", ",7.00,").Replace(clean),
		"a name in words":  strings.Replace(clean, "pay_note", "Pay Note", 1),
		"two files in one": clean + clean,
	} {
		if s := f.runCSV(exitOK, text, "--json").summary(); s.Operations != 2 || s.Replayed != 2 {
			t.Errorf("%s: %+v", name, s)
		}
	}
	want(f, "another amount", f.runCSV(exitUnsettled, strings.Replace(clean, ",7,", ",70,", 1), "--json").summary().statuses(), "3:mismatch")
	f.stdin = strings.NewReader(clean)
	want(f, "replayed from a pipe", f.sekali(exitOK, "run", "charge", "-", "--scope", "shop", "--json").summary().Replayed, 2)
	f.wantLedger(2, 2)

	f.runCSV(exitOK, "key,amount,urgent,items.1.count,items.0.count,to.0\nc,1.500,TRUE,2,1,x\n", "--decimal-mark", ",")
	want(f, "arrays", string(f.fake.Entry(f.list()["c"].Reference).Body), `{"amount":1500,"urgent":true,"items":[{"count":1},{"count":2}],"to":["x"]}`)
}

func TestWhatIsAmbiguousIsRefusedByLineAndColumn(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	f.configure(numbers)
	const good = "Payroll\n\nkey,amount,account\na,1,\"two\nlines\"\n"
	for text, cause := range map[string]string{
		good + "b,1.500,x\n":                         `line 6, column "amount": a number like 1.500`,
		good + "b,1,1.2E+15\n":                       `line 6, column "account": a spreadsheet has rounded it`,
		good + "b,,x\n":                              `line 6, column "amount": the amount is empty`,
		good + "b," + cardNumber + ",x\n":            `line 6, column "amount": it is not a number`,
		good + "b,1,Jos\xe9\n":                       `line 6, column "account": it is not UTF-8`,
		good + "b,1,500,x\n":                         "line 6: the header has 3 cells and this row 4",
		good + "b,1,500,\n":                          "line 6: line 4 has 3 cells and this row 4",
		good + "b,1\n":                               "line 6: the header has 3 cells and this row 2",
		good + "b,1,\"x\nc,1,y\n":                    "line 6: a quote is out of place",
		good + "b,1,\"\nc,1,\"\n":                    `line 6, column "account": its quotes take in the next row`,
		good + "Total,1,\n":                          `line 6, column "key": this looks like a row of totals`,
		good + "January Total,1,\n":                  `line 6, column "key": this looks like a row of totals`,
		good + "Total to pay:,1,\n":                  `line 6, column "key": this looks like a row of totals`,
		good + "Gesamt,1,\n":                         `line 6, column "key": this looks like a row of totals`,
		good + ",1,\n":                               `line 6, column "key": the key is empty`,
		good + "a,2,x\n":                             `line 6: the key "a" is also on line 4`,
		"a,1,x\nkey,amount,account\nz,1,y\n":         "line 1: it looks like a payment",
		"key,amount,\na,1,x\n":                       "line 2, column 3: the header has no name",
		"key,amount,Amount\na,1,2\n":                 "column 2 is for the same part",
		"key,payee,payee.account\na,1,2\n":           "column 2 is for the same part",
		"key,urgent\na,maybe\n":                      "it must be true or false",
		"id,amount\na,1\n":                           `no header has a column "key"`,
		"PK\x03\x04\x14\x00":                         "save it as CSV",
		good + "b,1,\"" + strings.Repeat("x", 2<<20): "a quote may be left open",
	} {
		f.runCSV(exitBadInput, text).says(cause, "nothing was sent")
	}
	f.wantLedger(0, 0)
}

func TestAPresetKnowsItsColumns(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	f.extend("  square: {adapter: rest, preset: square-payment, base_url: %q, auth: {bearer: x}, retention: forever, at_most_once: true}", f.url)
	file := f.write("pay.csv", "Key,Source ID,Amount_Money.Amount,Amount_Money.Currency\na,0012,1000,USD\n")
	f.sekali(exitOK, "run", "square", file, "--scope", "shop", "--dry-run").
		says("new 1 1000 USD", `{"source_id":"text","amount_money":{"amount":0,"currency":"text"}}`)
}

func TestADryRunCountsAndChangesNothing(t *testing.T) {
	each(t, func(f *fixture) {
		f.configure(numbers)
		const first = "key,amount,currency,simulate\na,0.10,usd,\nb,0.20,USD,declined\nc,5,eur,pending\nd,7,eur,\n"
		f.runCSV(exitOK, first, "--dry-run").says("new 4 12 EUR, 0.30 USD", "Nothing was sent or stored")
		f.sekali(exitFailure, "ops", "list").says("is not set up")
		_, err := os.Stat(filepath.Join(f.dir, "pay.csv"+resultsSuffix))
		want(f, "there are no results", os.IsNotExist(err), true)
		f.wantLedger(0, 0)

		f.runCSV(exitUnsettled, first, "--wait", "0").says("total 12 EUR, 0.30 USD committed 7 EUR, 0.10 USD declined 0.20 USD not settled 5 EUR", "3 b declined")
		results, before := f.read("pay.csv"+resultsSuffix), fmt.Sprint(f.list(), f.fake.Summary())
		second := strings.Replace(first, "d,7", "d,8", 1) + "e,100,usd,\n"
		f.runCSV(exitUnsettled, second, "--dry-run").
			says("new 1 100 USD", "settled 2 0.30 USD", "not settled 1 5 EUR", "mismatch 1 8 EUR", "5 d mismatch", "1 line would be refused")
		f.runCSV(exitUnsettled, second, "--dry-run", "--json").says(`"new":1,"settled":2,"unsettled":1,"mismatch":1`, `"new":{"USD":"100"}`)
		f.runCSV(exitBadInput, second, "--dry-run", "--scope", "other").says("its scope was")
		wantAligned(f, f.runCSV(exitUnsettled, strings.Replace(first, "d,7", "d,8", 1), "--dry-run"), "TOTAL", "8 EUR")
		want(f, "the results", f.read("pay.csv"+resultsSuffix), results)
		want(f, "the records and the ledger", fmt.Sprint(f.list(), f.fake.Summary()), before)
	})
}

func TestTheSummaryNamesDeclinedFlaggedAndReversedLines(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	f.configure("status: {field: status, succeeded: [paid], declined: [declined], pending: [pending], reversed: [reversed]}")
	file := payment(1, "declined") + payment(2, "paid") + payment(3, "pending") + payment(4, "paid")
	f.run(exitUnsettled, file, "--wait", "0")
	ops := f.list()
	f.fake.Reverse(ops["pay-2"].Reference)
	f.fake.Complete(ops["pay-3"].Reference, "paid")
	f.sekali(exitOK, "ops", "check", ops["pay-2"].ID)
	f.sekali(exitOK, "ops", "check", ops["pay-3"].ID)
	f.configure("status: {field: status, succeeded: [none], declined: [paid]}")
	f.sekali(exitOK, "ops", "check", ops["pay-3"].ID)

	f.sekali(exitOK, f.runArgs(file)...).says("1 pay-1 declined", "2 pay-2 reversed", "3 pay-3 flagged", "total 10 committed 9 and then reversed 2 declined 1")
	f.sekali(exitOK, f.runArgs(file, "--json")...).
		says(`"declined_lines":[{"line":1,`, `"flagged_lines":[{"line":3,`, `"reversed_lines":[{"line":2,`, `"committed":{"":"9"}`)
}

func TestAnExclusiveRunPaysEachSubjectOnce(t *testing.T) {
	each(t, func(f *fixture) {
		const header = "key,subject,amount\n"
		f.runCSV(exitOK, header+"a,jan:1,1\n", "--exclusive")
		const again = header + "b,jan:1,1\nc,jan:2,2\nd,jan:2,2\n"
		f.runCSV(exitUnsettled, again, "--exclusive", "--dry-run").says("new 1 2", "subject taken 2 3", "2 b subject-taken", "4 d subject-taken")
		want(f, "lines", f.runCSV(exitUnsettled, again, "--exclusive", "--concurrency", "1", "--json").summary().statuses(), "2:subject-taken 4:subject-taken")
		f.runCSV(exitBadInput, header+"e,,1\n", "--exclusive").says("line 2", "subject is empty")
		f.wantLedger(2, 2)
	})
}
