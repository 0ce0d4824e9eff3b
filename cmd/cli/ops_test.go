package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
)

func TestListGivesAllUnlessFiltered(t *testing.T) {
	each(t, func(f *fixture) {
		f.run(exitUnsettled, payment(1, "paid")+payment(2, "declined")+payment(3, "pending"), "--wait", "0")
		f.sekali(exitOK, "run", "charge", f.write("other", payment(4, "paid")), "--scope", "other")
		f.extend(clients + "    kinds: [charge]")
		for filter, keys := range map[string]string{
			"":                                 "1 2 3 4",
			"--kind charge --scope shop":       "1 2 3",
			"--kind refund":                    "",
			"--state committed":                "1 4",
			"--state failed,calling-external":  "2 3",
			"--detail pending":                 "3",
			"--state failed --detail declined": "2",
			"--subject order:2":                "2",
			"--flagged":                        "",
			"--review conflict":                "",
			"--owes-hook":                      "",
			"--key pay-4":                      "4",
			"--key pay-4 --scope shop":         "",
			"--max-age 1h --scope other":       "4",
			"--min-age 1h":                     "",
			"order:3":                          "3",
			"pay-4":                            "",
			"pay-4 --scope other":              "4",
			"pay-1":                            "1", // Shop is a client.
			f.list()["pay-2"].ProviderID:       "2",
			f.list()["pay-2"].Reference:        "2",
			"--reference " + f.list()["pay-3"].Reference:    "3",
			"--provider-id " + f.list()["pay-4"].ProviderID: "4",
		} {
			got := strings.Join(slices.Sorted(maps.Keys(f.list(strings.Fields(filter)...))), " ")
			want(f, filter, strings.ReplaceAll(got, "pay-", ""), keys)
		}
		first := f.list("--limit", "3")
		newest := f.sekali(exitOK, "ops", "list", "--newest", "--limit", "1")
		want(f, "the newest is first", strings.Contains(newest.stdout.String(), "pay-4"), true)
		_, older, _ := strings.Cut(newest.stderr.String(), "--cursor ")
		want(f, "older ones", len(f.list("--newest", "--cursor", strings.TrimSpace(older))), 3)
		_, cursor, _ := strings.Cut(f.sekali(exitOK, "ops", "list", "--limit", "3").stderr.String(), "--cursor ")
		rest := f.list("--cursor", strings.TrimSpace(cursor))
		want(f, "pages", fmt.Sprint(len(first), len(rest)), "3 1")
		maps.Copy(first, rest)
		want(f, "paged", len(first), 4)
		f.sekali(exitOK, "ops", "list", "pay-4").says("no operations; if it is a key")
		f.sekali(exitOK, "ops", "list").says("charge shop failed/declined -", "pay-4")

		f.run(exitOK, payments(alignedRows + 10)[len(payments(4)):], "--concurrency", "64")
		want(f, "rows", strings.Count(f.sekali(exitOK, "ops", "list").stdout.String(), "\n"), 1+alignedRows+10)
	})
}

func TestShowTellsTheStoryAndPayloadsOnRequest(t *testing.T) {
	each(t, func(f *fixture) {
		f.configure("retention: 720h")
		f.fake.FailCalls(restfake.DropAnswer)
		f.run(exitOK, payments(1))
		o := f.show(f.fake.Ledger()[0].Reference)
		want(f, "operation", fmt.Sprint(o.State, o.Next, len(o.Request), len(o.Result)), "committed[{expiry}] 0 0")

		plain := f.sekali(exitOK, "ops", "show", o.ID).says("The call took effect.", fmt.Sprint("version ", o.Version),
			"last error call: unknown at", "next it expires, and the key is free again, in ", "1 provider lookup: succeeded", "settled as committed")
		if strings.Contains(plain.String(), "amount") {
			f.Errorf("a payload was shown unasked:\n%s", plain)
		}
		wantAligned(f, plain, "REASON", "HTTP 200")
		f.sekali(exitOK, "ops", "show", o.ID, "--payloads").says(cardNumber, `"status":"paid"`)
	})
}

func TestCheckAsksTheProviderNow(t *testing.T) {
	each(t, func(f *fixture) {
		f.configure("backoff: {min: 1h}")
		id := f.run(exitUnsettled, payment(1, "pending"), "--wait", "0").Lines[0].ID
		f.sekali(exitOK, "ops", "check", id).says("state calling-external/pending", "next a reconciler looks it up at the provider, in ")
		f.fake.Complete(f.show(id).Reference, restfake.Paid)
		f.sekali(exitOK, "ops", "check", id).says("state committed")
		f.wantLedger(1, 1)
	})
}

func TestCancelExitsZeroOnlyIfNoMoneyMoved(t *testing.T) {
	each(t, func(f *fixture) {
		file := payment(1, "paid") + payment(2, "pending") + payment(3, "paid")
		f.fake.FailCalls(restfake.RateLimit)
		f.run(exitUnsettled, file, "--wait", "0", "--attempts", "1", "--concurrency", "1")
		ops := f.list()
		f.sekali(exitOK, "ops", "cancel", ops["pay-1"].ID).says("failed/cancelled")
		f.sekali(exitUnsettled, "ops", "cancel", ops["pay-2"].ID).says("no further call")
		f.sekali(exitRefused, "ops", "cancel", ops["pay-3"].ID).says("already committed")

		want(f, "cancelled", f.run(exitUnsettled, file, "--wait", "0").Cancelled, 1)
		f.wantLedger(3, 1)
	})
}

func TestResolveNeedsTheVersionThatWasSeen(t *testing.T) {
	each(t, func(f *fixture) {
		f.configure("timeout: 1s", "lookups: {timeout: 10s}")
		f.fake.FailCalls(restfake.DropRequest)
		id := f.run(exitUnsettled, payments(1), "--wait", "1s").Lines[0].ID // The wait outlasts the call's deadline.
		resolve := func(code, version int, flags ...string) *command {
			f.Helper()
			return f.sekali(code, append([]string{"ops", "resolve", id, "--version", fmt.Sprint(version), "--reason", "the bank says so"}, flags...)...)
		}
		version := f.show(id).Version
		resolve(exitBadInput, version, "--as", "paid").says("committed, declined, cancelled or no-effect")
		resolve(exitBadInput, version, "--as", "committed").says("needs a result")
		resolve(exitBadInput, version, "--as", "committed", "--result", "{").says("not JSON")
		resolve(exitRefused, version-1, "--as", "declined").says("look at it again")
		resolve(exitOK, version, "--as", "committed", "--result", `{"by": "hand"}`, "--provider-id", "ch_9").says("resolved as committed the bank says so")

		o := f.list()["pay-1"]
		want(f, "operation", fmt.Sprintf("%s %s %s", o.State, o.ProviderID, o.Result), `committed ch_9 {"by":"hand"}`)
		want(f, "replayed", f.run(exitOK, payments(1)).Replayed, 1)
		f.wantLedger(1, 0)
	})
}

func TestUsersTextCannotSteerATerminal(t *testing.T) {
	each(t, func(f *fixture) {
		const key, steering = "pay\u202e1\U000e0041é", "\x1b\u009b\u202e\U000e0041"
		file := `{"key":"` + key + `","request":{"amount":1,"currency":"` + "\u009b\u202e" + `","simulate":"pending"}}`
		commands := []*command{f.sekali(exitUnsettled, f.runArgs(file, "--wait", "0")...).says(`pay\u202e1\U000e0041é`)}
		id := f.list()[key].ID // JSON keeps the text's meaning.
		for _, args := range [][]string{{"ops", "list"}, {"ops", "show", id, "--payloads"}, {"ops", "cancel", "--kind", "charge"}} {
			commands = append(commands, f.sekali(exitOK, args...), f.sekali(exitOK, append(args, "--json")...))
		}
		commands = append(commands, f.sekali(exitUnsettled, f.confirmed("cancel", "--kind", "charge", "--reason", steering)...).says(`pay\u202e1`))
		commands = append(commands, f.sekali(exitOK, "ops", "show", id).says("operator cancel asked"))
		commands = append(commands, f.sekali(exitBadInput, "run", "charge", steering, "--scope", "shop"))
		for _, c := range commands {
			if strings.ContainsAny(c.String(), steering) {
				f.Errorf("output = %q", c)
			}
		}
	})
}
