package cli

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/internal/testdb"
)

const resultsName = "payments.jsonl" + resultsSuffix

func (f *fixture) read(name string) string {
	f.Helper()
	return f.readFile(filepath.Join(f.dir, name))
}

func (f *fixture) rows() [][]string {
	f.Helper()
	rows, err := csv.NewReader(strings.NewReader(f.read(resultsName))).ReadAll()
	must(f, err)
	return rows
}

// results spells the rows of the results file, such as "1:pay-1:committed".
func (f *fixture) results() string {
	f.Helper()
	var all []string
	for _, row := range f.rows()[1:] {
		all = append(all, strings.Join(row[:3], ":"))
	}
	return strings.Join(all, " ")
}

// loseDatabase points the config at an empty database of the same sort.
func (f *fixture) loseDatabase() {
	if f.db.Postgres {
		f.db = testdb.Postgres(f)
	} else {
		f.db = testdb.SQLite(f)
	}
	f.configure()
}

// refuses requires that a run is refused, and leaves the results as they are.
func (f *fixture) refuses(args []string, cause string) {
	f.Helper()
	before := f.read(resultsName)
	f.sekali(exitBadInput, args...).says(resultsName, cause, "anew on purpose", "nothing was sent")
	want(f, "the results", f.read(resultsName), before)
}

func TestTheResultsHaveEachLineInOrder(t *testing.T) {
	each(t, func(f *fixture) {
		file := payment(1, "pending") + "\n" + payment(2, "declined") + payment(3, "paid") + payment(3, "paid")
		for range 2 {
			f.run(exitUnsettled, file, "--wait", "0")
			want(f, "results", f.results(), "1:pay-1:pending 3:pay-2:declined 4:pay-3:committed")
			rows, paid := f.rows(), f.list()["pay-3"]
			want(f, "header", strings.Join(rows[0][:7], " "), "line key status reason provider_id reference amount")
			want(f, "reason", rows[1][3], "pending at the provider")
			want(f, "paid", strings.Join(rows[3][3:11], " "), fmt.Sprintf(" %s %s 3  %s charge shop", paid.ProviderID, paid.Reference, paid.ID))
		}
		want(f, "a payload is in the results", strings.Contains(f.read(resultsName), cardNumber), false)
		left, _ := filepath.Glob(filepath.Join(f.dir, ".*"))
		want(f, "temporary files", len(left), 0)
	})
}

func TestTheKindSaysWhereTheAmountIs(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	f.configure("amount_field: total.value")
	f.run(exitOK, `{"key":"a","request":{"amount":1,"total":{"value":"12.50"}}}`+"\n"+payment(2, "paid"))
	rows := f.rows()
	want(f, "amounts", rows[1][6]+","+rows[2][6], "12.50,")
}

func TestNoCellOfTheResultsStartsAFormula(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	var file string
	keys := []string{`=HYPERLINK("x")`, "+1", "-1", "@a", " =1", "'a", "＝1"}
	for _, key := range keys {
		file += fmt.Sprintf(`{"key":%q,"request":{"amount":-5}}`+"\n", key)
	}
	for range 2 {
		f.run(exitOK, file, "--scope", "=shop")
		for i, row := range f.rows()[1:] {
			want(f, "cells", [3]string{row[1], row[6], row[10]}, [3]string{"'" + keys[i], "'-5", "'=shop"})
		}
	}
	f.run(exitOK, payments(1), "--scope", "=shop")
	f.wantLedger(len(keys)+1, len(keys)+1)
}

func TestRunRefusesWhatTheDatabaseCannotAccountFor(t *testing.T) {
	each(t, func(f *fixture) {
		f.run(exitOK, payments(3))
		f.refuses(f.runArgs(payments(3), "--scope", "Shop"), `its scope was "shop", and under "Shop" the same keys are new`)

		f.write("sekali.yaml", strings.Replace(f.read("sekali.yaml"), "  charge:", "  payout:", 1))
		payouts := f.runArgs(payments(3))
		payouts[1] = "payout"
		f.refuses(payouts, `its kind was "charge"`)
		f.extend("    aliases: [charge]")
		want(f, "replayed under a new name", f.sekali(exitOK, append(payouts, "--json")...).summary().Replayed, 3)

		f.loseDatabase()
		f.refuses(f.runArgs(payments(3)), "it used another database")
		f.wantLedger(3, 3)

		f.run(exitOK, payments(3), "--results", filepath.Join(f.dir, "anew.csv"))
		f.wantLedger(6, 6)
	})
}

func TestRunRefusesKeysThatHaveExpired(t *testing.T) {
	each(t, func(f *fixture) {
		f.configure("retention: 1us")
		f.run(exitOK, payments(2))
		f.refuses(f.runArgs(payments(3)), `the key "pay-1" on line 1 has expired`)
		f.sekali(exitOK, "reconcile", "--once").says("purged 2")
		f.refuses(f.runArgs(payments(3)), "has expired")
		f.wantLedger(2, 2)

		// A file of new keys under the same name is no repeat, and the old keys stay known.
		f.run(exitOK, payment(3, "paid"))
		want(f, "results", f.results(), "1:pay-3:committed")
		f.run(exitOK, payment(4, "paid"))
		f.refuses(f.runArgs(payment(5, "paid")+payment(2, "paid")), `the key "pay-2" on line 2 has expired`)
		f.wantLedger(4, 4)
	})
}

func TestAKeyThatExpiresDuringARunIsNotSentAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	charged, release := f.holdCalls()
	f.configure("retention: 3s")
	f.fake.FailCalls(restfake.RateLimit)
	f.run(exitUnsettled, payments(1), "--attempts", "1")
	f.sekali(exitOK, "ops", "cancel", f.list()["pay-1"].ID)

	c := f.start(f.runArgs(payment(2, "paid")+payment(1, "paid"), "--concurrency", "1")...)
	select {
	case <-charged:
		for len(f.list("--key", "pay-1")) > 0 {
			time.Sleep(100 * time.Millisecond)
		}
		release()
		c.exits(exitUnsettled).says("expired during this run")
		f.wantLedger(2, 1)
	case <-c.done: // A slow machine took so long to start that the key had expired.
		c.exits(exitBadInput)
		f.wantLedger(1, 0)
	}
}

func TestAnEditedFileKeepsWhatIsKnown(t *testing.T) {
	each(t, func(f *fixture) {
		f.run(exitOK, payments(3))
		f.run(exitUnsettled, payment(4, "paid")+payment(3, "paid")+payment(1, "declined"))
		want(f, "results", f.results(), "1:pay-4:committed 2:pay-3:committed 3:pay-1:mismatch")
		want(f, "the stored operation's reference", f.rows()[3][5], f.list()["pay-1"].Reference)
		f.run(exitOK, payments(4))
		want(f, "results", f.results(), "1:pay-1:committed 2:pay-2:committed 3:pay-3:committed 4:pay-4:committed")
		f.wantLedger(4, 4)
	})
}

func TestTheResultsAreStartedBeforeTheFirstSend(t *testing.T) {
	each(t, func(f *fixture) {
		charged, release := f.holdCalls()
		c := f.start(f.runArgs(payments(3), "--concurrency", "1")...)
		<-charged
		want(f, "results", f.results(), "1:pay-1:started 2:pay-2:started 3:pay-3:started")
		killed := f.read(resultsName) + "1,pay-1,comm" // As a kill leaves it.
		c.interrupt()
		c.logs("stopping")
		release()
		c.exits(exitUnsettled)
		want(f, "results", f.results(), "1:pay-1:committed 2:pay-2:not-sent 3:pay-3:not-sent")

		f.write(resultsName, killed)
		f.refuses(f.runArgs(payments(3), "--scope", "other"), "its scope was")
		f.run(exitOK, payments(3))
		want(f, "results", f.results(), "1:pay-1:committed 2:pay-2:committed 3:pay-3:committed")
		f.wantLedger(3, 3)
	})
}

func TestAKilledRunIsNotResumedAfterTheRetention(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	charged, release := f.holdCalls()
	f.configure("retention: 1us")
	c := f.start(f.runArgs(payments(1))...)
	<-charged
	killed := f.read(resultsName)
	release()
	c.exits(exitOK)
	f.sekali(exitOK, "reconcile", "--once").says("purged 1")
	f.write(resultsName, killed)
	f.refuses(f.runArgs(payments(1)), "has expired")
	f.wantLedger(1, 1)
}

func TestResultsThatASpreadsheetSavedStillCount(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	const file = `{"key":"0012","request":{"amount":1}}`
	f.run(exitOK, file)
	f.write(resultsName, "\ufeff"+strings.TrimSpace(strings.NewReplacer("\n", "\r\n\r\n", ",0012,", ",12,").Replace(f.read(resultsName))))
	f.refuses(f.runArgs(file, "--scope", "other"), "its scope was")
	want(f, "replayed", f.run(exitOK, file).Replayed, 1)

	whole := f.read(resultsName)
	for cause, text := range map[string]string{
		"its first line is not":  strings.ReplaceAll(whole, ",", ";"),
		"wrong number of fields": strings.Replace(whole, ",charge", "", 1),
		"line 2: its id is not":  strings.Replace(whole, f.list()["0012"].ID, "7", 1),
	} {
		f.write(resultsName, text)
		f.refuses(f.runArgs(file), cause)
	}
	f.wantLedger(1, 1)
}

func TestRunSaysWhenItKeepsNoResults(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	piped := func(code int, flags ...string) *command {
		f.stdin = strings.NewReader(payments(1))
		return f.sekali(code, append([]string{"run", "charge", "-", "--scope", "shop"}, flags...)...)
	}
	piped(exitBadInput, "--results", filepath.Join(f.dir, "none", "r.csv")).says("cannot write", "nothing was sent")
	piped(exitBadInput, "--results", f.config).says("cannot be read as the results")
	piped(exitBadInput, "--results", f.dir).says("not a regular file")
	piped(exitBadInput, "--results", "").says("the path is empty")
	f.wantLedger(0, 0)

	piped(exitOK).says("no results file is kept")
	want(f, "standard error", piped(exitOK, "--results", os.DevNull).stderr.String(), "")
	piped(exitOK, "--results", f.write(resultsName, ""))
	want(f, "results", f.results(), "1:pay-1:committed")

	// Not even root can write a name that is too long.
	f.sekali(exitOK, "run", "charge", f.write(strings.Repeat("x", 250), payments(2)), "--scope", "shop").says("no results file is kept", "too long")
	f.wantLedger(2, 2)
}
