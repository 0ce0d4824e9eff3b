package cli

import (
	"fmt"
	"testing"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/internal/testdb"
)

// strand runs a file of which each call meets a fault, and none gets an answer or a lookup.
func (f *fixture) strand(faults ...restfake.Fault) {
	f.Helper()
	f.fake.FailCalls(faults...)
	for range faults {
		f.fake.FailLookups(restfake.ErrorBefore)
	}
	want(f, "lines left", f.run(exitUnsettled, payments(len(faults)), "--wait", "0", "--concurrency", "1").Unsettled, len(faults))
	f.passDeadlines()
}

func TestResolvingAsUnpaidNeedsASecondWordWhileTheLookupFails(t *testing.T) {
	each(t, func(f *fixture) {
		f.configure(shortDeadline)
		f.strand(restfake.DropRequest)
		id := f.list()["pay-1"].ID
		resolve := func(code int, flags ...string) *command {
			f.Helper()
			f.fake.FailLookups(restfake.ErrorBefore)
			return f.sekali(code, append([]string{"ops", "resolve", id, "--version", fmt.Sprint(f.show(id).Version), "--reason", "r"}, flags...)...)
		}
		for _, outcome := range []string{"no-effect", "declined", "cancelled"} {
			resolve(exitRefused, "--as", outcome).says("the lookup got no answer", "--without-lookup")
		}
		want(f, "detail", f.show(id).Detail, "unknown")
		resolve(exitOK, "--as", "no-effect", "--without-lookup").says("failed/no-effect")
	})
}

func TestResolveOfManyLooksEachUp(t *testing.T) {
	each(t, func(f *fixture) {
		f.configure(shortDeadline)
		f.strand(restfake.DropRequest, restfake.DropAnswer, restfake.DropRequest)
		confirm := f.confirmed("resolve", "--detail", "unknown", "--as", "no-effect", "--reason", "no trace")
		want(f, "unknown after the preview", len(f.list("--detail", "unknown")), 3)
		f.sekali(exitBadInput, append(confirm, "--as", "declined")...).says("not from a preview")

		f.fake.FailLookups(restfake.ErrorBefore, restfake.ErrorBefore, restfake.ErrorBefore)
		f.sekali(exitRefused, confirm...).says("--without-lookup", "could not resolve 3 of 3")
		f.sekali(exitRefused, confirm...).says("pay-2 refused: the provider says succeeded", "charge committed 1 charge no-effect 2")

		f.run(exitOK, payments(3))
		ledger := f.fake.Summary()
		want(f, "movements, and references paid twice", [2]int{ledger.Movements, ledger.ChargedTwice}, [2]int{3, 0})
	})
}

func TestResolveOfManyLeavesSettledAndLaterCallsAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	f.serve(restfake.Config{NoLookup: true})
	f.configureWithoutLookup(shortDeadline, "at_most_once: true")
	f.fake.FailCalls(restfake.DropRequest, restfake.None, restfake.DropAnswer)
	f.run(exitUnsettled, payments(2), "--wait", "0", "--concurrency", "1")
	f.passDeadlines()
	confirm := append(f.confirmed("resolve", "--kind", "charge", "--as", "no-effect", "--reason", "no trace"), "--without-lookup")
	for range 2 {
		f.sekali(exitRefused, confirm...).says("pay-2 refused: it is committed", "charge committed 1 charge no-effect 1", "could not resolve 1 of 2")
	}

	// The word was about the first call. The second has paid, and nothing can show that.
	f.run(exitUnsettled, payments(2), "--wait", "0")
	f.passDeadlines()
	f.sekali(exitRefused, confirm...).says("pay-1 refused: a call was still on its way at the preview, or has been sent since")
	f.run(exitUnsettled, payments(2), "--wait", "0")
	want(f, "movements", f.fake.Summary().Movements, 2)
}
