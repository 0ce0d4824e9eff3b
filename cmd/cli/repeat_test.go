package cli

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/internal/testdb"
)

func (f *fixture) configureWithoutLookup(lines ...string) {
	f.configure(lines...)
	f.write("sekali.yaml", regexp.MustCompile(`(?m)^ +lookup:.*\n`).ReplaceAllString(f.read("sekali.yaml"), ""))
}

// wantPaidOnce requires that so many references moved money, each once.
func (f *fixture) wantPaidOnce(count int) {
	f.Helper()
	if got := f.fake.Summary(); got.Movements != count || got.ChargedTwice != 0 {
		f.Fatalf("ledger = %+v, want %d movements and none twice", got, count)
	}
}

func TestRunRepeatsAndFinishesAfterAnOutage(t *testing.T) {
	t.Parallel()
	for _, noLookup := range []bool{false, true} {
		t.Run(fmt.Sprint("no lookup: ", noLookup), func(t *testing.T) {
			each(t, func(f *fixture) {
				f.serve(restfake.Config{Deduplicate: true, NoLookup: noLookup})
				configure := f.configure
				if noLookup {
					configure = f.configureWithoutLookup
				}
				configure(shortDeadline, "resend_within: 24h", "breaker: {cooldown: 10ms}", "backoff: {min: 50ms, max: 200ms}")
				f.fake.FailCalls(slices.Repeat([]restfake.Fault{restfake.DropRequest, restfake.DropAnswer}, 12)...)
				f.fake.FailLookups(slices.Repeat([]restfake.Fault{restfake.ErrorBefore}, 24)...)
				want(f, "committed", f.run(exitOK, payments(40)).Committed, 40)
				f.wantPaidOnce(40)
				want(f, "references", f.fake.Summary().References, 40)
				want(f, "flagged", len(f.list("--flagged")), 0)
			})
		})
	}
}

func TestAnAtMostOnceKindIsNeverSentTwice(t *testing.T) {
	each(t, func(f *fixture) {
		f.serve(restfake.Config{NoLookup: true})
		f.configureWithoutLookup()
		f.sekali(exitBadInput, "config", "check").says("kinds.charge", "at_most_once", "resend_within")

		f.configureWithoutLookup(shortDeadline, "at_most_once: true")
		f.fake.FailCalls(restfake.DropRequest, restfake.DropAnswer, restfake.ErrorAfter)
		want(f, "lines", f.run(exitUnsettled, payments(4), "--concurrency", "1", "--wait", "1h").statuses(), "1:unknown 2:unknown 3:unknown")
		f.passDeadlines()
		f.sekali(exitOK, "reconcile", "--once")
		f.sekali(exitRefused, f.confirmed("retry", "--kind", "charge", "--reason", "r")...).says("could not retry 4 of 4")
		f.dispatch()
		f.sekali(exitUnsettled, f.runArgs(payments(4), "--wait", "1h")...).says("HTTP 500; it cannot be looked up, so it needs ops resolve")
		want(f, "flagged", len(f.list("--flagged")), 3)
		f.wantLedger(4, 3)
	})
}

func (f *fixture) dispatch() {
	f.Helper()
	_, err := f.application().DispatchOnce(f.Context())
	must(f, err)
}

func TestOnlyAnOperatorRepeatsAfterA500(t *testing.T) {
	each(t, func(f *fixture) {
		f.serve(restfake.Config{Deduplicate: true, NoLookup: true})
		f.configureWithoutLookup(shortDeadline, "resend_within: forever")
		f.fake.FailCalls(restfake.ErrorBefore, restfake.ErrorAfter, restfake.ErrorBefore)
		f.run(exitUnsettled, payments(3), "--wait", "0")
		f.passDeadlines()
		f.sekali(exitUnsettled, f.runArgs(payments(3), "--wait", "1h")...).says("HTTP 500; only ops retry repeats it")
		f.dispatch()
		f.wantLedger(3, 1)

		id := f.list()["pay-1"].ID
		f.sekali(exitBadInput, "ops", "retry", id).says(`"reason" not set`)
		f.sekali(exitOK, "ops", "retry", id, "--reason", "the bank is back").says("the bank is back")
		want(f, "requests before a dispatcher runs", f.fake.Summary().Requests, 3)
		f.dispatch()
		want(f, "state", f.show(id).State, "committed")
		f.sekali(exitRefused, "ops", "retry", id, "--reason", "again")

		// Where no dispatcher runs, the file's next run acts on the word.
		f.sekali(exitOK, f.confirmed("retry", "--detail", "unknown", "--reason", "the bank is back")...).says("2 operations")
		f.run(exitOK, payments(3))
		want(f, "requests", f.fake.Summary().Requests, 6)
		f.wantPaidOnce(3)
	})
}

func TestRetryOfManyQueuesOnlyWhatHadNoEffect(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	f.configure(shortDeadline)
	f.fake.FailCalls(restfake.DropRequest, restfake.RateLimit, restfake.Hold)
	f.run(exitUnsettled, payments(3), "--wait", "0", "--attempts", "1", "--concurrency", "1")
	f.fake.Release()
	f.passDeadlines()
	f.sekali(exitRefused, f.confirmed("retry", "--kind", "charge", "--reason", "r")...).
		says("pay-1 refused", "charge queued 1 charge unknown 1 charge committed 1", "could not retry 1 of 3")
	f.dispatch()
	want(f, "state", f.list()["pay-2"].State, "committed")
	f.wantLedger(4, 2)
}

func TestRunSaysThatAChangedCredentialBarsARepeat(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	f.serve(restfake.Config{Deduplicate: true})
	f.configure(shortDeadline, "resend_within: 24h", "auth: {bearer: old}", "backoff: {min: 1h}")
	f.fake.FailCalls(restfake.DropRequest)
	f.run(exitUnsettled, payments(1), "--wait", "0")
	f.passDeadlines()
	f.configure(shortDeadline, "resend_within: 24h", "auth: {bearer: new}")
	f.sekali(exitUnsettled, f.runArgs(payments(1), "--wait", "0")...).says("not repeated, because the endpoint or the credential has changed")
	f.wantLedger(1, 0)
}
