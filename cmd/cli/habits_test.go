package cli

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/sekali-go/sekali/internal/testdb"
)

// bank is a provider with the habits of real ones. It finds payments by a filter on a
// list, and pays every call that it accepts, whatever its reference.
type bank struct {
	mu       sync.Mutex
	payments map[string][]bankPayment // By reference.
	// paid is the ledger: the amounts that were paid, by the amount that was asked.
	paid    map[int][]int
	calls   int
	lookups map[string]int
	// unauthorized is how many more requests get 401. Below zero, all do.
	unauthorized int
	// limited reports whether a call gets 429.
	limited func(amount int) bool
}

type bankPayment struct {
	amount int
	habit  string
}

// The habits, which a request names. The lines of a file take them in turn.
var habits = []string{
	"plain",
	"lost",       // It pays, and the answer is lost.
	"duplicate",  // It has the payment, and answers 400.
	"refused",    // The same with 422, which the config lists as having no effect.
	"latin-1",    // A name in its answer is not UTF-8.
	"half-emoji", // A name in its answer ends in half a surrogate pair.
	"flicker",    // It is pending, and the first lookup misses it.
	"unfiltered", // The answer is lost, and the lookup lists another's payment first.
	"vanished",   // The call is lost, and the lookup lists only another's payment.
	"short",      // It pays a hundredth, and says that it is paid.
}

func habitLine(n int, habit string) string {
	return fmt.Sprintf(`{"key":"pay-%d","request":{"amount":%d,"habit":%q}}`+"\n", n, 100*n, habit)
}

// openBank points the config at a new bank. The lines override the kind's settings.
func (f *fixture) openBank(lines ...string) *bank {
	b := &bank{payments: map[string][]bankPayment{}, paid: map[int][]int{}, lookups: map[string]int{}, limited: func(int) bool { return false }}
	url := f.host(b)
	f.configure(append(lines,
		fmt.Sprintf(`call: {url: "%s/payments", declined: [400], no_effect: [422]}`, url),
		fmt.Sprintf(`lookup: {url: "%s/payments?reference={reference}", list: data, reference_field: reference}`, url))...)
	return b
}

func (b *bank) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.Method == http.MethodPost {
		b.calls++
	}
	switch {
	case b.unauthorized != 0:
		b.unauthorized--
		w.WriteHeader(http.StatusUnauthorized)
	case r.Method == http.MethodPost:
		b.call(w, r)
	default:
		b.lookUp(w, r.URL.Query().Get("reference"))
	}
}

func (b *bank) call(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Amount int
		Habit  string
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil || b.limited(request.Amount) {
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	reference, p := r.Header.Get("Idempotency-Key"), bankPayment{request.Amount, request.Habit}
	if p.habit == "short" {
		p.amount /= 100
	}
	if b.payments[reference] = append(b.payments[reference], p); p.habit != "vanished" {
		b.paid[request.Amount] = append(b.paid[request.Amount], p.amount)
	}
	switch p.habit {
	case "lost", "unfiltered", "vanished":
		panic(http.ErrAbortHandler)
	case "duplicate":
		http.Error(w, `{"error":"duplicate reference"}`, http.StatusBadRequest)
	case "refused":
		http.Error(w, `{"error":"duplicate reference"}`, http.StatusUnprocessableEntity)
	case "flicker":
		fmt.Fprint(w, p.json(reference, "pending"))
	default:
		fmt.Fprint(w, p.json(reference, "paid"))
	}
}

func (b *bank) lookUp(w http.ResponseWriter, reference string) {
	var items []string
	for _, p := range b.payments[reference] {
		if p.habit == "unfiltered" || p.habit == "vanished" {
			items = append(items, p.json("another", "paid"))
		}
		if b.lookups[reference]++; p.habit != "vanished" && (p.habit != "flicker" || b.lookups[reference] > 1) {
			items = append(items, p.json(reference, "paid"))
		}
	}
	fmt.Fprintf(w, `{"data":[%s]}`, strings.Join(items, ","))
}

func (p bankPayment) json(reference, status string) string {
	name := map[string]string{"latin-1": "Jos\xe9", "half-emoji": `\ud83d`}[p.habit]
	return fmt.Sprintf(`{"id":"p_%s","reference":%[1]q,"status":%q,"amount":%d,"name":"%s"}`, reference, status, p.amount, name)
}

// ledger spells what was paid for a line, such as "[100]".
func (b *bank) ledger(n int) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return fmt.Sprint(b.paid[100*n])
}

// aThird limits a third of the calls at random, and no line more than most times.
func aThird(most int) func(int) bool {
	random, limited := rand.New(rand.NewPCG(1, 1)), map[int]int{}
	return func(amount int) bool {
		if limited[amount] == most || random.IntN(3) > 0 {
			return false
		}
		limited[amount]++
		return true
	}
}

func plainLines(count int) (file string) {
	for n := 1; n <= count; n++ {
		file += habitLine(n, "plain")
	}
	return file
}

func (f *fixture) wantEachPaidOnce(b *bank, count int) {
	f.Helper()
	for n := 1; n <= count; n++ {
		want(f, fmt.Sprint("the ledger of line ", n), b.ledger(n), fmt.Sprintf("[%d]", 100*n))
	}
}

// A 401 or a 429 that the config does not list is ruled out only after the call's deadline.
const shortDeadline = "timeout: 2s"

func TestRunAgreesWithAProviderThatHasEveryHabit(t *testing.T) {
	each(t, func(f *fixture) {
		b := f.openBank(shortDeadline, "lookups: {timeout: 30s}", "backoff: {min: 50ms, max: 200ms}", "breaker: {cooldown: 20ms}")
		b.unauthorized, b.limited = 10, aThird(1)
		var file string
		count := 6 * len(habits)
		for n := 1; n <= count; n++ {
			file += habitLine(n, habits[n%len(habits)])
		}
		// The lines that vanished stay unknown, so the run is stopped once all others have ended.
		c := f.start(f.runArgs(file, "--wait", "1h")...)
		c.logs("waiting for the lines")
		f.await(func() bool {
			return len(f.list("--state", "committed")) == count-12 && len(f.list("--review", "conflict")) == 6
		})
		c.interrupt()
		c.exits(exitUnsettled)

		f.run(exitUnsettled, file, "--wait", "0")
		ops := f.list()
		for i, row := range f.rows()[1:] {
			n, habit := i+1, habits[(i+1)%len(habits)]
			got := fmt.Sprint(row[2], " ", ops[row[1]].Review, " ", b.ledger(n))
			switch habit {
			case "vanished":
				want(f, "a line that vanished was paid or committed", b.ledger(n) != "[]" || row[2] == "committed", false)
			case "short":
				want(f, habit, got, fmt.Sprintf("conflict conflict [%d]", n))
			default:
				want(f, habit, got, fmt.Sprintf("committed  [%d]", 100*n))
			}
		}
	})
}

func TestRunPaysAllOnceThoughAThirdOfTheCallsGet429(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	b := f.openBank(shortDeadline, "backoff: {min: 50ms, max: 200ms}")
	b.limited = aThird(2)
	want(f, "committed", f.run(exitOK, plainLines(300)).Committed, 300)
	f.wantEachPaidOnce(b, 300)
}

func TestRunPaysAllOnceAfterATokenThatWasWrong(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	b := f.openBank(shortDeadline, "backoff: {min: 50ms, max: 200ms}", "breaker: {cooldown: 10ms}")
	b.unauthorized = 60
	want(f, "committed", f.run(exitOK, plainLines(100)).Committed, 100)
	f.wantEachPaidOnce(b, 100)
}

func TestALasting401StopsTheRunEarly(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	b := f.openBank(shortDeadline, "breaker: {cooldown: 10ms}")
	b.unauthorized = -1
	s := f.run(exitUnsettled, plainLines(300), "--concurrency", "1", "--give-up-after", "200ms")
	want(f, "why", s.Stopped, "the provider kept failing for 200ms; its last answer was 401 Unauthorized")

	b.mu.Lock()
	calls := b.calls
	b.unauthorized = 0
	b.mu.Unlock()
	want(f, "calls, which is what opens the breaker", calls, 10)
	f.run(exitOK, plainLines(300))
	f.wantEachPaidOnce(b, 300)
}

func TestCheckOfManyNamesEachConflict(t *testing.T) {
	each(t, func(f *fixture) {
		b := f.openBank("backoff: {min: 1h}")
		var file string
		for n := 1; n <= 6; n++ {
			file += habitLine(n, "flicker")
		}
		f.run(exitUnsettled, file, "--wait", "0")
		ops := f.list()
		b.mu.Lock()
		for key, o := range ops {
			b.lookups[o.Reference] = 1
			if key == "pay-2" || key == "pay-5" {
				b.payments[o.Reference][0].amount = 1
			}
		}
		b.mu.Unlock()
		confirm := f.confirmed("check", "--kind", "charge")
		f.sekali(exitUnsettled, confirm...).says("pay-2 conflict: ", "pay-5 conflict: ", "charge committed 4", "a conflict needs a person on 2 of 6")
		f.sekali(exitUnsettled, append(confirm, "--json")...).says(`"failed":0,"conflicts":2`)
	})
}

func TestAResolvedConflictStaysResolved(t *testing.T) {
	each(t, func(f *fixture) {
		f.openBank(shortDeadline)
		id := f.run(exitUnsettled, habitLine(1, "short")).Lines[0].ID
		f.sekali(exitOK, "ops", "show", id).says("review conflict (mismatch): ")
		f.sekali(exitOK, "ops", "list", "--json").says(`"review_cause":"mismatch"`)
		f.passDeadlines()
		f.sekali(exitOK, "ops", "resolve", id, "--version", fmt.Sprint(f.show(id).Version), "--as", "committed", "--result", "{}", "--reason", "the rest came by hand")
		f.sekali(exitOK, f.confirmed("check", "--kind", "charge")...)
		want(f, "flagged", len(f.list("--flagged")), 0)
	})
}
