package cli

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/internal/testdb"
)

// statement writes the provider's own export.
func (f *fixture) statement() string {
	out := httptest.NewRecorder()
	f.fake.ServeHTTP(out, httptest.NewRequestWithContext(f.Context(), http.MethodGet, "/statement.csv", nil))
	return f.write("statement.csv", out.Body.String())
}

// audit spells the differences, such as "no-record: other-amount:pay-2".
func (f *fixture) audit(args ...string) string {
	f.Helper()
	c := f.start(append([]string{"audit", "--json"}, args...)...)
	if <-c.done; c.code != exitOK {
		c.exits(exitUnsettled)
	}
	var all []string
	for _, d := range decode[struct{ Differences []difference }](f, c.stdout.String()).Differences {
		all = append(all, string(d.Type)+":"+d.Key)
	}
	want(f, "it exits 0", c.code == exitOK, all == nil)
	slices.Sort(all)
	return strings.Join(all, " ")
}

func TestAnAuditFindsEachSortOfDifference(t *testing.T) {
	each(t, func(f *fixture) {
		f.run(exitOK, payments(7)+payment(8, "declined")+payment(9, "declined"))
		want(f, "the provider's own statement", f.audit("charge", f.statement(), "--paid", "status=paid"), "")

		ops := f.list()
		ref := func(n int) string { return ops[fmt.Sprint("pay-", n)].Reference }
		file := f.write("bank.csv", "Statement of account\n\nText;State;Debit\n"+strings.Join([]string{
			"WAGES " + strings.ToUpper(ref(1)) + " JAN;OK;(0,01)", ops["pay-2"].ProviderID + ";ok;€0,02",
			ref(3) + ";OK;0,03", ops["pay-3"].ProviderID + ";OK;0,03", ref(4) + ";OK;4,00", ref(5) + ";failed;",
			ref(7) + ";OK;-0,07", ref(7) + ";OK;0,07", ref(8) + ";OK;0,08", ref(9) + ";failed;0,09", "=by hand;OK;1.000,00", ";OK;fee", "End of report",
		}, "\n"))
		args := []string{"charge", file, "--reference-column", "text", "--amount-column", "Debit", "--paid", "state=OK", "--scale", "100"}
		before := fmt.Sprint(f.list(), f.fake.Summary())
		want(f, "differences", f.audit(args...),
			"no-record: not-paid-here:pay-8 not-paid-there:pay-5 not-paid-there:pay-6 other-amount:pay-4 paid-twice:pay-3 reversed-there:pay-7")
		f.sekali(exitUnsettled, append([]string{"audit"}, args...)...).
			says("with no reference 2", "paid on both sides 2", "paid-twice 7 pay-3", "first on line 6", "it is 400 there, and 4 here", "7 differences")
		f.sekali(exitUnsettled, append([]string{"audit", "--csv"}, args...)...).says("no-record,14,'=by hand,,100000,")
		want(f, "the records and the ledger", fmt.Sprint(f.list(), f.fake.Summary()), before)
	})
}

func TestAnAuditKeepsToItsPeriodAndScope(t *testing.T) {
	each(t, func(f *fixture) {
		f.run(exitOK, payments(2))
		f.run(exitOK, payment(3, "paid"), "--scope", "other", "--results", f.dir+"/other.csv")
		created := decode[struct {
			At time.Time `json:"created_at"`
		}](f, f.sekali(exitOK, "ops", "list", "--key", "pay-3", "--json").stdout.String()).At
		between := created.Format(time.RFC3339Nano)
		ops := f.list()
		file := f.write("s.csv", "reference,amount\n"+ops["pay-1"].ProviderID+",1\n"+ops["pay-2"].Reference+",5\n")
		want(f, "all", f.audit("charge", file), "not-paid-there:pay-3 other-amount:pay-2")
		want(f, "one scope", f.audit("charge", file, "--scope", "other"), "not-paid-there:pay-3")
		want(f, "until", f.audit("charge", file, "--until", between), "other-amount:pay-2")
		want(f, "rows of records from before the period", f.audit("charge", file, "--since", between), "not-paid-there:pay-3 other-amount:pay-2")

		day := created.UTC().Format(time.DateOnly)
		rows, err := csv.NewReader(strings.NewReader(f.sekali(exitOK, "ops", "list", "--csv", "--since", between, "--until", day).stdout.String())).ReadAll()
		must(f, err)
		want(f, "rows", len(rows), 2)
		want(f, "the row", fmt.Sprint(rows[0][3:9], rows[1][3:9]), "[key subject status reason review amount] [pay-3 order:3 committed   3]")
		f.sekali(exitBadInput, "ops", "list", "--since", day, "--until", "2001-01-01").says("ends before it starts")
	})
}

func TestConfirmMakesLookupsDueAndALostDatabaseIsFound(t *testing.T) {
	each(t, func(f *fixture) {
		f.configure("backoff: {min: 1h}", "status: {field: status, succeeded: [paid], pending: [pending], reversed: [reversed]}")
		f.run(exitUnsettled, payment(1, "paid")+payment(2, "pending"), "--wait", "0")
		f.fake.Reverse(f.list()["pay-1"].Reference)
		f.fake.Complete(f.list()["pay-2"].Reference, restfake.Paid)
		args := []string{"charge", f.statement(), "--paid", "status=paid"}
		const both = "not-paid-here:pay-2 not-paid-there:pay-1"
		want(f, "differences", f.audit(args...), both)
		f.sekali(exitOK, "reconcile", "--once")
		want(f, "with no lookup due", f.audit(append(args, "--confirm")...), both)
		f.sekali(exitOK, "reconcile", "--once")
		want(f, "after the lookups", f.audit(args...), "")
		f.wantLedger(2, 2)

		f.loseDatabase()
		f.sekali(exitOK, "migrate")
		f.sekali(exitUnsettled, append([]string{"audit"}, args...)...).says("no-record 1", "sekali recover")
	})
}

func TestAStatementThatIsUnclearIsRefused(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	f.run(exitOK, payments(1))
	for text, cause := range map[string]string{
		"id,amount\nx,1\n":                      "--reference-column",
		"reference,gross\nx,1\n":                `no column "amount" for --amount-column`,
		"reference,amount\nx,1.500\n":           `line 2, column "amount": a number like 1.500`,
		"reference,amount\n1.2E+15,1\n":         `line 2, column "reference": a spreadsheet has rounded it`,
		"reference,amount,status\nx,1,failed\n": "say which rows are paid",
	} {
		c := f.sekali(exitBadInput, "audit", "charge", f.write("s.csv", text), "--json").says("s.csv", cause)
		want(f, "the output", c.stdout.String(), "")
	}
	f.sekali(exitBadInput, "audit", "charge").says("give its statement")
	f.sekali(exitBadInput, "audit", "charge", "--scale", "100").says("needs a statement file")
}

func TestAnAuditReadsStripesOwnLists(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	fake := stripefake.New(stripefake.Config{})
	url := f.host(fake)
	configure := func() {
		for _, kind := range []string{"payment", "checkout", "capture", "refund", "transfer", "payout"} {
			f.extend("  %s: {adapter: stripe-%[1]s, retention: forever, secret: sk_test_x, base_url: %q}", kind, url)
		}
	}
	configure()
	run := func(code int, kind, rows string) {
		f.sekali(code, "run", kind, f.write(kind+".csv", rows), "--scope", "shop", "--wait", "0")
	}
	transfers := "key,amount,currency,destination\n"
	for n := range 101 { // That is two pages.
		transfers += fmt.Sprintf("t%d,700,usd,acct_seller\n", n)
	}
	run(exitOK, "transfer", transfers)
	run(exitUnsettled, "payment", "key,amount,currency,payment_method,capture_method\np,2500,usd,pm_card_visa,\nhold,900,usd,pm_card_visa,manual\n")
	run(exitOK, "capture", "key,payment,amount_to_capture\nc,hold,600\n")
	run(exitOK, "refund", "key,payment,amount\nr,p,500\n")
	run(exitUnsettled, "payout", "key,amount,currency,stripe_account\nown,900,usd,\nconnect,900,usd,acct_seller\n")
	run(exitUnsettled, "checkout", "key,success_url,line_items.0.quantity,line_items.0.price_data.currency,line_items.0.price_data.unit_amount,"+
		"line_items.0.price_data.product_data.name\npage,https://shop.example/done,2,usd,1250,A kettle\n")
	ops := f.list()
	_, err := fake.Pay(ops["page"].ProviderID, stripefake.Pays)
	must(f, err)
	must(f, fake.Complete(ops["own"].ProviderID))
	must(f, fake.Complete(ops["connect"].ProviderID))
	must(f, fake.ReturnRefund(ops["r"].ProviderID))
	must(f, fake.ReverseTransfer(ops["t5"].ProviderID, 100))
	f.sekali(exitOK, "ops", "check", ops["hold"].ID)
	f.sekali(exitOK, "ops", "check", ops["connect"].ID)

	fake.Fail(stripefake.ListTransfers, stripefake.None, stripefake.ErrorBefore)
	for kind, differences := range map[string]string{
		"payment": "", "capture": "", "checkout": "not-paid-here:page", "refund": "not-paid-there:r",
		"transfer": "reversed-there:t5", "payout": "not-paid-here:own",
	} {
		want(f, kind, f.audit(kind, "--since", "2020-01-01"), differences)
	}
	want(f, "an earlier period", f.audit("transfer", "--until", "2020-01-31"), "")
	fake.Refuse(stripefake.ListRefunds, http.StatusForbidden, "")
	f.sekali(exitFailure, "audit", "refund").says("listing /v1/refunds")

	f.loseDatabase()
	configure()
	f.sekali(exitOK, "migrate")
	f.sekali(exitUnsettled, "audit", "transfer").says("no-record 101", "paid there 70700 USD")
}

func TestThePayoutPageWorksAsWritten(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	const example = "../../examples/payroll/"
	f.write("sekali.yaml", strings.ReplaceAll(f.readFile(example+"sekali.yaml"), "http://127.0.0.1:8090", f.url))
	files := strings.NewReplacer("payroll.csv", f.write("payroll.csv", f.readFile(example+"payroll.csv")), "statement.csv", f.statement())
	said := []string{"new 5 6180.00 EUR, 6495.75 USD", "committed 4 declined 1", "with no call 5", "paid on both sides 4 differences 0"}
	start, _, _ := strings.Cut(f.readFile("../../docs/payouts.md"), "## ")
	for line := range strings.Lines(start) {
		if command, _, _ := strings.Cut(line, "#"); strings.HasPrefix(command, "sekali ") {
			f.statement()
			f.sekali(exitOK, strings.Fields(files.Replace(command))[1:]...).says(said[0])
			said = said[1:]
		}
	}
	want(f, "the commands that the page lacks", len(said), 0)
	f.wantLedger(5, 4)
}
