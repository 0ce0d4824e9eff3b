package restfake_test

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
)

const (
	payment = `{"amount":5.50,"currency":"USD","order":"o1"}`
	paid    = `200 {"id":"ch_000001","reference":"r1","status":"paid","amount":5.50,"currency":"USD"}`
	unseen  = `404 {"error":"not found"}`
)

// fixture talks to the fake over a new connection each time, so nothing is repeated.
type fixture struct {
	*restfake.Provider
	url, token string
}

func start(t *testing.T, cfg restfake.Config) *fixture {
	fake := restfake.New(cfg)
	server := httptest.NewServer(fake)
	t.Cleanup(server.Close)
	return &fixture{fake, server.URL, cfg.Token}
}

func (f *fixture) do(method, path, reference, body string) string {
	req, _ := http.NewRequest(method, f.url+path, strings.NewReader(body))
	req.Close = true
	req.Header.Set("Idempotency-Key", reference)
	req.Header.Set("Authorization", "Bearer "+f.token)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "no answer"
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil {
		return "cut off"
	}
	return strings.TrimSpace(fmt.Sprint(resp.StatusCode, " ", string(answer)))
}

func (f *fixture) call(reference, body string) string {
	return f.do("POST", "/charges", reference, body)
}
func (f *fixture) lookup() string { return f.do("GET", "/charges/r1", "", "") }

func want(t *testing.T, got, prefix string) {
	t.Helper()
	if !strings.HasPrefix(got, prefix) {
		t.Errorf("got %s, want %s", got, prefix)
	}
}

func (f *fixture) wantCounts(t *testing.T, requests, movements int) {
	t.Helper()
	if e := f.Entry("r1"); e.Requests != requests || e.Movements != movements {
		t.Errorf("%d requests and %d movements, want %d and %d", e.Requests, e.Movements, requests, movements)
	}
}

func TestRepeatedRequestIsChargedAgain(t *testing.T) {
	f := start(t, restfake.Config{})
	want(t, f.lookup(), unseen)
	want(t, f.call("r1", payment), paid)
	want(t, f.lookup(), paid)
	f.call("r1", payment)
	f.call("", payment)
	f.call("", payment)

	entry := restfake.Entry{
		Reference: "r1", Body: []byte(payment), Requests: 2, Movements: 2, Lookups: 2,
		Faults: []restfake.Fault{restfake.None, restfake.None}, ID: "ch_000002", Status: restfake.Paid,
	}
	if got := f.Ledger(); len(got) != 3 || !reflect.DeepEqual(got[0], entry) {
		t.Errorf("ledger = %+v, want 3 lines, the first %+v", got, entry)
	}
	want(t, f.do("GET", "/ledger", "", ""),
		`200 {"references":3,"requests":4,"movements":4,"lookups":2,"faults":0,"declined":0,"pending":0,"sent_twice":1,"charged_twice":1}`)
}

func TestDeduplicationStillCountsTheRequest(t *testing.T) {
	f := start(t, restfake.Config{Deduplicate: true})
	want(t, f.call("r1", payment), paid)
	want(t, f.call("r1", payment), paid)
	if s := f.Summary(); s.SentTwice != 1 || s.ChargedTwice != 0 {
		t.Errorf("summary = %+v", s)
	}
}

func TestReferenceIsForgottenAfterItsWindow(t *testing.T) {
	var elapsed atomic.Int64
	f := start(t, restfake.Config{
		Deduplicate: true, ForgetAfter: time.Hour,
		Now: func() time.Time { return time.Unix(0, elapsed.Load()) },
	})
	const second = `200 {"id":"ch_000002"`
	want(t, f.call("r1", payment), paid)
	elapsed.Store(int64(time.Hour - 1))
	want(t, f.call("r1", payment), paid) // This does not start the window again.
	elapsed.Store(int64(time.Hour))
	want(t, f.call("r1", payment), second)
	want(t, f.call("r1", payment), second)
	f.wantCounts(t, 4, 2)
}

func TestWithNoLookupAChargeIsFoundOnlyByItsID(t *testing.T) {
	f := start(t, restfake.Config{NoLookup: true})
	f.call("r1", payment)
	f.call("r1", payment)
	want(t, f.lookup(), "404 404 page not found")
	want(t, f.do("GET", "/charges/by-id/ch_000001", "", ""), paid)
	want(t, f.do("GET", "/charges/by-id/ch_000003", "", ""), unseen)
}

func TestOnlyAPaidChargeIsReversed(t *testing.T) {
	f := start(t, restfake.Config{})
	want(t, f.do("POST", "/charges/r1/reverse", "", ""), "409")
	f.call("r1", payment)
	want(t, f.do("POST", "/charges/r1/reverse", "", ""), "204")
	want(t, f.lookup(), `200 {"id":"ch_000001","reference":"r1","status":"reversed"`)
	if s := f.Summary(); f.Reverse("r1") || s.Reversed != 1 || s.Movements != 1 {
		t.Errorf("summary = %+v", s)
	}
}

func TestRejectedRequestLeavesNoCharge(t *testing.T) {
	f := start(t, restfake.Config{})
	want(t, f.call("r1", `{"simulate":"rejected"}`), `422 {"error":"rejected"}`)
	want(t, f.lookup(), unseen)
	f.wantCounts(t, 1, 0)
}

func TestFaultHasItsAnswerAndItsEffect(t *testing.T) {
	for fault, c := range map[restfake.Fault]struct {
		answer    string
		movements int
	}{
		restfake.DropRequest: {"no answer", 0},
		restfake.DropAnswer:  {"no answer", 1},
		restfake.ErrorBefore: {"500", 0},
		restfake.ErrorAfter:  {"500", 1},
		restfake.Conflict:    {"409", 1},
		restfake.Hold:        {"no answer", 0},
		restfake.Truncate:    {"cut off", 1},
		restfake.BadGateway:  {"502 <html>", 1},
		restfake.RateLimit:   {"429", 0},
	} {
		t.Run(string(fault), func(t *testing.T) {
			f := start(t, restfake.Config{})
			f.FailCalls(fault)
			f.FailLookups(fault)
			want(t, f.call("r1", payment), c.answer)
			want(t, f.lookup(), c.answer)
			want(t, f.lookup(), []string{unseen, paid}[c.movements])
			f.wantCounts(t, 1, c.movements)
			want(t, f.call("r2", payment), "200")
		})
	}
}

func TestHeldRequestIsChargedOnceOnRelease(t *testing.T) {
	f := start(t, restfake.Config{})
	f.FailCalls(restfake.Hold)
	f.call("r1", payment)
	want(t, f.lookup(), unseen)
	f.Release()
	f.Release()
	want(t, f.lookup(), paid)
	f.wantCounts(t, 1, 1)
}

func TestDelaysPassOnTheTestClock(t *testing.T) {
	for _, c := range []struct {
		fault         restfake.Fault
		release, want time.Duration
		early         int
	}{
		{restfake.None, time.Hour, time.Second, 1},
		{restfake.Slow, time.Hour, 3 * time.Second, 0},
		{restfake.Slow, time.Second, 2 * time.Second, 0},
		{restfake.Hang, time.Hour, time.Hour, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			f := &fixture{Provider: restfake.New(restfake.Config{Latency: time.Second})}
			f.FailCalls(c.fault)
			defer time.AfterFunc(c.release, f.Release).Stop()
			time.AfterFunc(time.Millisecond, func() { f.wantCounts(t, 1, c.early) })

			req, began := httptest.NewRequest(http.MethodPost, "/charges", strings.NewReader(payment)), time.Now()
			req.Header.Set("Idempotency-Key", "r1")
			f.ServeHTTP(httptest.NewRecorder(), req)
			if got := time.Since(began); got != c.want {
				t.Errorf("%q took %v, want %v", c.fault, got, c.want)
			}
			f.wantCounts(t, 1, 1)
		})
	}
}

func TestLookupLagsByTheGivenClock(t *testing.T) {
	var seconds atomic.Int64
	f := start(t, restfake.Config{Lag: 20 * time.Second, Now: func() time.Time { return time.Unix(seconds.Load(), 0) }})
	f.call("r1", payment)
	seconds.Store(19)
	want(t, f.lookup(), unseen)
	seconds.Store(20)
	want(t, f.lookup(), paid)
}

func TestMoneyMovesOnlyWhenPaid(t *testing.T) {
	f := start(t, restfake.Config{})
	want(t, f.call("r1", `{"simulate":"pending"}`), `202 {"id":"ch_000001","reference":"r1","status":"pending"}`)
	want(t, f.call("r2", `{"simulate": "declined"}`), `402 {"id":"ch_000002","reference":"r2","status":"declined"}`)
	if s := f.Summary(); s.Movements != 0 || s.Pending != 1 || s.Declined != 1 {
		t.Errorf("summary = %+v", s)
	}
	want(t, f.do("POST", "/charges/r2/complete", "", ""), "409")
	want(t, f.do("POST", "/charges/r1/complete", "", ""), "204")
	if f.Complete("r1", restfake.Declined) {
		t.Error("a paid charge was completed again")
	}
	want(t, f.lookup(), `200 {"id":"ch_000001","reference":"r1","status":"paid"}`)
	f.wantCounts(t, 1, 1)
}

func TestRefusedRequestIsCountedAndNotCharged(t *testing.T) {
	f := start(t, restfake.Config{Token: "right"})
	for _, body := range []string{``, `null`, `[]`, `{"amount":`} {
		want(t, f.call("r1", body), "400")
	}
	f.token = "wrong"
	want(t, f.call("r1", payment), "401")
	want(t, f.lookup(), "401")
	want(t, f.do("POST", "/charges/r1/complete", "", ""), "401")
	f.wantCounts(t, 5, 0)
}

func TestAfterChargeRunsBetweenTheChargeAndItsAnswer(t *testing.T) {
	answer := httptest.NewRecorder()
	var fake *restfake.Provider
	var seen []string
	fake = restfake.New(restfake.Config{AfterCharge: func(e restfake.Entry) {
		seen = append(seen, fmt.Sprint(string(e.Body), " ", fake.Summary().Movements, answer.Body.Len()))
	}})
	fake.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "/charges", strings.NewReader(payment)))
	if !slices.Equal(seen, []string{payment + " 1 0"}) || answer.Body.Len() == 0 {
		t.Errorf("saw %q, and answered %q", seen, answer.Body)
	}
}

func TestSeedGivesTwoClientsTheSameFaults(t *testing.T) {
	const orders = 1000
	shares := map[restfake.Fault]float64{restfake.ErrorAfter: 0.1, restfake.RateLimit: 0.2}
	// A client returns the statuses of its first and second try at each order.
	client := func(seed uint64, order func(int) int, format string) (codes [2][orders]int) {
		fake := restfake.New(restfake.Config{Seed: seed, CallFaults: shares})
		for try := range codes {
			for i := range orders {
				answer, body := httptest.NewRecorder(), fmt.Sprintf(format, order(i))
				fake.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "/charges", strings.NewReader(body)))
				codes[try][order(i)] = answer.Code
			}
		}
		return codes
	}
	forward, backward := func(i int) int { return i }, func(i int) int { return orders - 1 - i }
	first := client(7, forward, `{"order":%d,"amount":5}`)
	if first != client(7, backward, `{"amount": 5, "reference": "x", "order": %d}`) {
		t.Error("two clients met different faults")
	}
	if first == client(8, forward, `{"order":%d,"amount":5}`) || first[0] == first[1] {
		t.Error("another seed, or another try, met the same faults")
	}
	counts := map[int]float64{}
	for _, code := range first[0] {
		counts[code]++
	}
	if math.Abs(counts[500]-100) > 40 || math.Abs(counts[429]-200) > 40 {
		t.Errorf("statuses = %v, want about 100 of 500 and 200 of 429", counts)
	}
}

func TestHealStopsAllFaults(t *testing.T) {
	always := map[restfake.Fault]float64{restfake.ErrorBefore: 1}
	f := start(t, restfake.Config{CallFaults: always, LookupFaults: always})
	want(t, f.call("r1", payment), "500")
	want(t, f.lookup(), "500")
	f.FailCalls(restfake.RateLimit)
	f.Heal()
	want(t, f.call("r1", payment), paid)
	want(t, f.lookup(), paid)
}

func TestImpossibleFaultsPanicAtOnce(t *testing.T) {
	for _, shares := range []map[restfake.Fault]float64{
		{"misspelt": 0.1}, {restfake.Hang: -0.1}, {restfake.Hang: math.NaN()}, {restfake.Hang: 0.6, restfake.Slow: 0.6},
	} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("%v was accepted", shares)
				}
			}()
			restfake.New(restfake.Config{CallFaults: shares})
		}()
	}
}
