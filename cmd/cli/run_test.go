package cli

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/internal/testdb"
)

func TestRunningAgainSendsNothing(t *testing.T) {
	each(t, func(f *fixture) {
		f.fake.FailCalls(restfake.DropAnswer, restfake.ErrorAfter, restfake.Truncate)
		file := payments(9) + payment(10, "declined")
		first := f.sekali(exitOK, f.runArgs(file)...).says("operations 10 committed 9 declined 1 not settled 0")
		if strings.ContainsAny(first.String(), "\r\x1b") {
			f.Errorf("a progress bar was drawn off a terminal: %q", first)
		}
		want(f, "replayed", f.run(exitOK, file).Replayed, 10)
		f.wantLedger(10, 9)
	})
}

func TestTheExampleRunsAgainstTheFake(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	config, err := os.ReadFile("../../examples/payments/sekali.yaml")
	if err != nil {
		t.Fatal(err)
	}
	f.write("sekali.yaml", strings.ReplaceAll(string(config), "http://127.0.0.1:8090", f.url))
	f.sekali(exitOK, "run", "charge", "../../examples/payments/payments.jsonl", "--scope", "shop", "--results", os.DevNull)
	f.wantLedger(10, 9)
}

func TestOneBadLineStopsTheWholeFile(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	const request = `"request":{"amount":1,"card":"` + cardNumber + `"}`
	for says, line := range map[string]string{
		"not a JSON object":            `key,amount`,
		"not valid JSON at byte 11":    `{"key":"k"` + request + `}`,
		"the line ends before":         `{"key":"k",` + request,
		"there is more after":          `{"key":"k",` + request + `},`,
		`unknown member "Key"`:         `{"Key":"k",` + request + `}`,
		`"key" is given twice`:         `{"key":"k","k\u0065y":"l",` + request + `}`,
		`"key" is missing`:             `{` + request + `}`,
		`"key" must be a string`:       `{"key":7,` + request + `}`,
		`"request" is missing`:         `{"key":"k","request":null}`,
		"the key is empty":             `{"key":"",` + request + `}`,
		"the limit is 255":             `{"key":"` + strings.Repeat("k", 256) + `",` + request + `}`,
		"subject has a control":        `{"key":"k","subject":"\n",` + request + `}`,
		"a JSON array":                 `[{"key":"k",` + request + `}]`,
		"a carriage return alone":      `{"key":"k",` + request + "}\r" + `{"key":"l",` + request + `}`,
		"not UTF-8":                    `{"key":"` + "\xe9" + `",` + request + `}`,
		`lacks "amount"`:               `{"key":"k","request":{}}`,
		"same name, ignoring case":     `{"key":"k","request":{"amount":1,"Amount":9}}`,
		"deeper than 100":              `{"key":"k","request":` + strings.Repeat("[", 101) + strings.Repeat("]", 101) + `}`,
		"the limit is 1048576":         `{"key":"k","request":"` + strings.Repeat("x", 1<<20) + `"}`,
		`"pay-2" is also on line 2, w`: `{"key":"pay-2",` + request + `}`,
	} {
		f.sekali(exitBadInput, f.runArgs(payments(2)+"\n"+line+"\n"+payment(5, "paid"))...).says("payments.jsonl: line 4: ", says, "nothing was sent")
	}
	want(f, "stored", len(f.list()), 0)
	f.wantLedger(0, 0)
}

// endless is a stream of one byte that never ends.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestInputThatDoesNotEndWellSendsNothing(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	args := []string{"run", "charge", "-", "--scope", "shop"}
	f.stdin = io.MultiReader(strings.NewReader(payments(1)), endless('x'))
	f.sekali(exitBadInput, args...).says("standard input: line 2: the line is over")

	f.stdin = io.MultiReader(strings.NewReader(payments(1)), iotest.ErrReader(io.ErrUnexpectedEOF))
	f.sekali(exitFailure, args...).says("reading standard input")

	stalled, writer := io.Pipe()
	defer writer.CloseWithError(io.ErrUnexpectedEOF)
	f.stdin = stalled
	c := f.start(args...)
	fmt.Fprint(writer, payments(1))
	c.interrupt()
	c.exits(exitInterrupted).says("nothing was sent")
	f.wantLedger(0, 0)
}

func TestAFileAsPeopleSaveItRuns(t *testing.T) {
	each(t, func(f *fixture) {
		again := ` { "request": {"card": "` + cardNumber + `", "amount": 1}, "subject": null, "key": "pay-1" }` + "\n"
		text := "\ufeff" + payments(2) + "\n \t\n" + again + strings.TrimSpace(payment(3, "pending"))
		f.stdin = strings.NewReader(strings.ReplaceAll(text, "\n", "\r\n"))
		s := f.sekali(exitUnsettled, "--json", "run", "charge", "-", "--scope", "shop", "--wait", "0").summary()
		want(f, "summary", fmt.Sprint(s.Operations, s.Repeats, s.Committed, " ", s.statuses()), "3 1 2 6:pending")
		f.wantLedger(3, 2)
	})
}

func TestWhatIsSentIsWhatWasChecked(t *testing.T) {
	each(t, func(f *fixture) {
		charged, release := f.holdCalls()
		padding := strings.Repeat("\n", 1<<18) // More than any buffer holds.
		c := f.start(f.runArgs(payment(1, "paid")+padding+payment(2, "paid")+padding+payment(3, "paid")+padding+payment(4, "paid"), "--concurrency", "1")...)
		<-charged
		f.write("payments.jsonl", "changed")
		release()
		c.exits(exitOK)
		f.wantLedger(4, 4)
	})
}

func TestAnotherRequestUnderAStoredKeyIsAMismatch(t *testing.T) {
	each(t, func(f *fixture) {
		f.run(exitOK, payments(1))
		f.sekali(exitUnsettled, f.runArgs(payment(1, "declined")+payment(2, "paid"))...).says("committed 1", "1 pay-1 mismatch "+f.list()["pay-1"].ID)
		f.wantLedger(2, 2)
	})
}

func TestUnresolvedLinesAreWaitedForAndHoldUpNoOther(t *testing.T) {
	each(t, func(f *fixture) {
		f.fake.FailCalls(restfake.None, restfake.Hold)
		c := f.start(f.runArgs(payment(1, "pending")+payment(2, "paid")+payment(3, "paid"), "--concurrency", "1", "--wait", "1h")...)
		c.logs("waiting for the lines")
		f.wantLedger(3, 1)
		f.fake.Release()
		f.fake.Complete(f.fake.Ledger()[0].Reference, restfake.Paid)
		c.exits(exitOK)
		f.wantLedger(3, 3)
	})
}

func TestAnUnknownLineIsNeverSentAgain(t *testing.T) {
	each(t, func(f *fixture) {
		f.fake.FailCalls(restfake.DropRequest)
		for range 2 {
			want(f, "lines", f.run(exitUnsettled, payments(1), "--wait", "100ms").statuses(), "1:unknown")
		}
		f.wantLedger(1, 0)
	})
}

func TestTheSummarySaysWhyALookupFails(t *testing.T) {
	each(t, func(f *fixture) {
		f.serve(restfake.Config{LookupFaults: map[restfake.Fault]float64{restfake.BadGateway: 1}})
		f.fake.FailCalls(restfake.ErrorBefore)
		args := f.runArgs(payments(1), "--wait", "0")
		f.sekali(exitUnsettled, args...).says("HTTP 500", "; the last lookup failed: HTTP 502")

		f.fake.Heal()
		f.sekali(exitOK, "ops", "check", f.fake.Ledger()[0].Reference)
		want(f, "a failure shows after a lookup worked", strings.Contains(f.sekali(exitUnsettled, args...).says("HTTP 500").String(), "lookup failed"), false)
	})
}

func TestALineThatSettlesAndExpiresMeanwhileIsNotSentAgain(t *testing.T) {
	each(t, func(f *fixture) {
		f.configure("retention: 1us", "backoff: {min: 1h}")
		c := f.start(f.runArgs(payment(1, "pending"), "--wait", "1h")...)
		c.logs("waiting for the lines")
		reference := f.fake.Ledger()[0].Reference
		f.fake.Complete(reference, restfake.Paid)
		f.sekali(exitOK, "ops", "check", reference)
		c.exits(exitUnsettled).says("no such operation")
		f.wantLedger(1, 1)
	})
}

func TestAConflictIsNotWaitedFor(t *testing.T) {
	each(t, func(f *fixture) {
		b := f.openBank()
		for range 2 {
			want(f, "lines", f.run(exitUnsettled, habitLine(1, "short"), "--wait", "1h").statuses(), "1:conflict")
		}
		want(f, "review", f.list("--flagged")["pay-1"].Review, "conflict")
		want(f, "ledger", b.ledger(1), "[1]")
	})
}

func TestALineWithNoEffectIsTriedABoundedNumberOfTimes(t *testing.T) {
	each(t, func(f *fixture) {
		f.fake.FailCalls(restfake.RateLimit, restfake.RateLimit, restfake.RateLimit, restfake.RateLimit)
		want(f, "lines", f.run(exitUnsettled, payments(1), "--attempts", "3").statuses(), "1:no-effect")
		want(f, "requests", f.fake.Summary().Requests, 3)
		f.wantPaidOnce(0)
		f.run(exitOK, payments(1))
		want(f, "requests", f.fake.Summary().Requests, 5)
		f.wantPaidOnce(1)
	})
}

func TestALinePresumedAbsentIsTriedAgain(t *testing.T) {
	each(t, func(f *fixture) {
		f.configure("timeout: 1s", "absent_after: 1ms")
		f.fake.FailCalls(restfake.DropRequest)
		f.run(exitOK, payments(1))
		ledger := f.fake.Summary()
		want(f, "references, requests and movements", [3]int{ledger.References, ledger.Requests, ledger.Movements}, [3]int{1, 2, 1})
	})
}

func TestA429UsesUpMoreAttemptsOnlyWhileOtherCallsAreAccepted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	calls := map[string]int{}
	var mu sync.Mutex
	f.url = f.host(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if calls[r.Method]++; r.Method == http.MethodPost && calls[r.Method] != 6 && calls[r.Method] < 15 {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		f.fake.ServeHTTP(w, r)
	}))
	f.configure()
	want(f, "after five", f.run(exitUnsettled, payments(1)).statuses(), "1:no-effect")
	f.run(exitOK, payments(2), "--concurrency", "1")
	f.wantLedger(2, 2)
}

func TestRunShowsReversedLines(t *testing.T) {
	each(t, func(f *fixture) {
		f.configure("status: {field: status, succeeded: [paid], reversed: [reversed]}")
		f.run(exitOK, payments(3))
		returned := f.list()["pay-2"]
		f.fake.Reverse(returned.Reference)
		f.sekali(exitOK, "ops", "check", returned.ID).says("state committed/reversed")

		f.sekali(exitOK, f.runArgs(payments(3))...).says("committed 3 and then reversed 1", "2 pay-2 reversed "+returned.ID)
		f.sekali(exitOK, f.runArgs(payments(3), "--json")...).says(`"reversed":1`, `"reversed_lines":[{"line":2,"key":"pay-2"`)
		want(f, "results", f.results(), "1:pay-1:committed 2:pay-2:reversed 3:pay-3:committed")
		want(f, "listed", f.list("--reversed")["pay-2"].ID, returned.ID)
		want(f, "reversed", len(f.list("--reversed")), 1)
		want(f, "requests", f.fake.Summary().Requests, 3)
	})
}

func TestRunWaitsOutALimitAndABreaker(t *testing.T) {
	each(t, func(f *fixture) {
		f.configure("limit: {in_flight: 1, per_second: 200}")
		f.run(exitOK, payments(10), "--give-up-after", "0") // A limit is no failure.
		f.wantLedger(10, 10)

		f.configure("breaker: {failures: 2, cooldown: 200ms}")
		// Twelve slow the kind down as far as it goes, and the rest count as failures.
		f.fake.FailCalls(slices.Repeat([]restfake.Fault{restfake.RateLimit}, 15)...)
		f.sekali(exitOK, f.runArgs(payments(20), "--concurrency", "1")...).says("breaker")
		// A line that is turned away twice keeps its reference, so references may come twice.
		ledger := f.fake.Summary()
		want(f, "requests, movements and double charges", [3]int{ledger.Requests, ledger.Movements, ledger.ChargedTwice}, [3]int{35, 20, 0})
	})
}

func TestRunGivesUpOnAProviderThatStaysDown(t *testing.T) {
	each(t, func(f *fixture) {
		closed, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			f.Fatal(err)
		}
		closed.Close()
		up := f.url
		f.url = "http://" + closed.Addr().String()
		f.configure("breaker: {failures: 2, cooldown: 1h}")
		s := f.run(exitUnsettled, payments(50), "--concurrency", "1", "--give-up-after", "50ms")
		want(f, "why", s.Stopped, "the provider kept failing for 50ms")
		want(f, "lines", s.statuses(), "1:no-effect 2:no-effect 3:not-sent")
		want(f, "unreached", s.Unreached, 47)

		f.url = up
		f.configure()
		f.run(exitOK, payments(50))
		f.wantLedger(50, 50)
	})
}

func TestRunGivesUpOnADatabaseThatStaysDown(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.Postgres(t))
	charged, release := f.holdCalls()
	f.configure("timeout: 1m\nwrite_retry: 10ms")
	c := f.start(f.runArgs(payments(50), "--concurrency", "1", "--give-up-after", "50ms", "--json")...)
	<-charged
	testdb.Exec(t, f.db.Source, "ALTER TABLE sekali_operations RENAME TO away")
	release()
	want(f, "why", c.exits(exitUnsettled).summary().Stopped, "the database kept failing for 50ms")
	f.wantLedger(1, 1)
}

func TestAnInterruptLetsCallsInFlightBeRecorded(t *testing.T) {
	each(t, func(f *fixture) {
		charged, release := f.holdCalls()
		c := f.start(f.runArgs(payments(20), "--concurrency", "3")...)
		for range 3 {
			<-charged
		}
		c.interrupt()
		c.logs("stopping")
		release()
		c.exits(exitUnsettled).says("committed 3", "not settled 0", "not reached 17, from line 4 on", "interrupted")
		want(f, "committed", len(f.list("--state", "committed")), 3)
		want(f, "lookups", f.fake.Summary().Lookups, 0)
		f.wantLedger(3, 3)
	})
}

func TestTroubleDoesNotDrownTheSummary(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	f.serve(restfake.Config{CallFaults: map[restfake.Fault]float64{restfake.RateLimit: 1}})
	f.configure("breaker: {failures: 1, cooldown: 1ms}")
	c := f.sekali(exitUnsettled, f.runArgs(payments(30), "--attempts", "1", "--concurrency", "1")...).says("and 10 more")
	want(f, "breaker logs", strings.Count(c.String(), "breaker changed"), maxRepeats)
}
