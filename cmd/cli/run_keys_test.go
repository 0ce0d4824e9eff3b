package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/internal/testdb"
)

func TestKeysThatASpreadsheetHasRespelledAreNotPaidAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	f.configure(numbers)
	files := 0
	run := func(code int, keys []string, flags ...string) *command {
		files++ // Saved under another name, so that no results remember the first.
		file := f.write(fmt.Sprint(files, ".csv"), "key,amount\n"+strings.Join(keys, ",5\n")+",5\n")
		return f.sekali(code, append([]string{"run", "charge", file, "--scope", "shop"}, flags...)...)
	}
	pairs := [][2]string{
		{"000012", "12"}, {"34", "0034"}, {"+62812", "62812"}, {"2027.10", "2027.1"},
		{"2027-01-05", "1/5/2027"}, {"2027-01-06", "06.01.2027"}, {"2027-3", "Mar-27"}, {"4-12", "12-Apr"}, {"may-07", "7-May"},
	}
	for _, keys := range pairs {
		run(exitOK, keys[:1])
		for _, flags := range [][]string{nil, {"--dry-run"}} {
			run(exitBadInput, []string{"new", keys[1]}, flags...).says(fmt.Sprintf("line 3: the key %q is new, but %q is stored", keys[1], keys[0]))
		}
		run(exitOK, keys[:1])
	}
	f.wantLedger(len(pairs), len(pairs))

	// Keys that only look alike are new, and two spellings that began together can be resumed.
	for range 2 {
		run(exitOK, []string{"120", "2027-05-01", "12-4", "056", "56"})
	}
	f.wantLedger(len(pairs)+5, len(pairs)+5)
}

func TestAColumnNamedSubjectBelongsToARequestThatHasOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	f.extend("  email: {adapter: rest, preset: resend-email, base_url: %q, auth: {bearer: x}, retention: forever, at_most_once: true}", f.url)
	file := f.write("mail.csv", "Key,To,Subject,Text\na,a@example.com,Your payslip,Hello\n")
	f.sekali(exitOK, "run", "email", file, "--scope", "shop", "--dry-run").says(`{"to":"text","subject":"text","text":"text"}`)
}
