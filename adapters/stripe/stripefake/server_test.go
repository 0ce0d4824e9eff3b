package stripefake_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
)

const (
	intents = "/v1/payment_intents"
	card    = "amount=2500&currency=usd&automatic_payment_methods[allow_redirects]=never&payment_method="
	payNow  = card + stripefake.Pays + "&confirm=true"
)

type answer struct {
	ID, Status string
	Data       []answer
	HasMore    bool `json:"has_more"`
	Error      struct{ Type, Code string }

	code     int
	replayed bool
}

type fixture struct {
	*stripefake.Server
	t   *testing.T
	now time.Time
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, now: time.Unix(1700000000, 0)}
	f.Server = stripefake.New(stripefake.Config{Now: func() time.Time { return f.now }})
	return f
}

func (f *fixture) send(method, path, key, form string) (a answer) {
	defer func() { _ = recover() }() // A closed connection leaves the code 0.
	r := httptest.NewRequest(method, path, strings.NewReader(form))
	r.Header = http.Header{
		"Authorization": {"Bearer sk_test_1"}, "Content-Type": {"application/x-www-form-urlencoded"}, "Idempotency-Key": {key},
	}
	w := httptest.NewRecorder()
	f.ServeHTTP(w, r)
	_ = json.Unmarshal(w.Body.Bytes(), &a)
	a.code, a.replayed = w.Code, w.Header().Get("Idempotent-Replayed") == "true"
	return a
}

func (f *fixture) post(path, key, form string) answer {
	return f.send(http.MethodPost, path, key, form)
}
func (f *fixture) get(path string) answer { return f.send(http.MethodGet, path, "", "") }

func (f *fixture) want(want string, got ...any) {
	f.t.Helper()
	if text := strings.TrimSpace(fmt.Sprintln(got...)); text != want {
		f.t.Errorf("got %q, want %q", text, want)
	}
}

func TestKeyReplaysForADayAndThenActsAgain(t *testing.T) {
	f := newFixture(t)
	first, again := f.post(intents, "k", payNow), f.post(intents, "k", payNow)
	f.want("true true 1", again.ID == first.ID, again.replayed, len(f.Movements()))
	other := f.post("/v1/refunds", "k", "payment_intent="+first.ID)
	f.want("400 idempotency_error", other.code, other.Error.Type)
	f.now = f.now.Add(24 * time.Hour)
	f.want("false 2 3", f.post(intents, "k", payNow).replayed, len(f.Movements()), len(f.Requests(stripefake.Create)))
}

func TestEachFaultActsAndStoresAsItSays(t *testing.T) {
	// The status; movements at once and after Release; a repeat's status, and if it is a replay.
	for fault, want := range map[stripefake.Fault]string{
		stripefake.DropRequest:  "0 0 0 200 false",
		stripefake.DropAnswer:   "0 1 1 200 true",
		stripefake.ErrorBefore:  "500 0 0 500 true",
		stripefake.ErrorAfter:   "500 1 1 500 true",
		stripefake.ErrorThenAct: "500 0 1 500 true",
		stripefake.Hold:         "0 0 1 200 true",
		stripefake.Truncate:     "0 1 1 200 true",
		stripefake.BadGateway:   "502 1 1 200 true",
		stripefake.RateLimit:    "429 0 0 200 false",
		stripefake.LockTimeout:  "429 0 0 200 false",
	} {
		t.Run(string(fault), func(t *testing.T) {
			f := newFixture(t)
			f.Fail(stripefake.Create, fault)
			first := f.post(intents, "k", payNow)
			atOnce := len(f.Movements())
			f.Release()
			later := len(f.Movements())
			again := f.post(intents, "k", payNow)
			f.want(want, first.code, atOnce, later, again.code, again.replayed)
		})
	}
}

func TestKeyInUseIsAConflict(t *testing.T) {
	f := newFixture(t)
	f.Fail(stripefake.Create, stripefake.Slow, stripefake.Slow)
	answers := make(chan answer)
	for range 2 {
		go func() { answers <- f.post(intents, "k", payNow) }()
	}
	loser := <-answers
	f.Release()
	f.want("409 idempotency_key_in_use 200 1", loser.code, loser.Error.Code, (<-answers).code, len(f.Movements()))
}

func TestInvalidParameterDoesNotUseUpItsKey(t *testing.T) {
	f := newFixture(t)
	f.want("parameter_unknown parameter_missing succeeded",
		f.post(intents, "k", payNow+"&colour=red").Error.Code, f.post(intents, "k", "amount=1").Error.Code, f.post(intents, "k", payNow).Status)
}

func TestDeclinedIntentCanBeConfirmedAgain(t *testing.T) {
	f := newFixture(t)
	path := intents + "/" + f.post(intents, "", card+stripefake.Declines).ID
	f.want("requires_confirmation 402 requires_payment_method succeeded", f.get(path).Status, f.post(path+"/confirm", "", "").code,
		f.get(path).Status, f.post(path+"/confirm", "", "payment_method="+stripefake.Pays).Status)
}

func TestConfirmAndCancelExcludeEachOther(t *testing.T) {
	f := newFixture(t)
	paid := 0
	for range 100 {
		path := intents + "/" + f.post(intents, "", card+stripefake.Pays).ID
		var confirm answer
		var wg sync.WaitGroup
		wg.Go(func() { confirm = f.post(path+"/confirm", "", "") })
		runtime.Gosched()
		cancel := f.post(path+"/cancel", "", "")
		wg.Wait()
		f.want("600", confirm.code+cancel.code)
		if confirm.code == http.StatusOK {
			paid++
		}
	}
	f.want(fmt.Sprint(paid), len(f.Movements()))
}

func TestSearchLagsAndListsPageAtTen(t *testing.T) {
	f := newFixture(t)
	id := f.post(intents, "", payNow+"&metadata[order]=42").ID
	const search = intents + "/search?query=metadata['order']:'42'"
	f.want("0", len(f.get(search).Data))
	f.now = f.now.Add(time.Minute)
	f.want("1", len(f.get(search).Data))

	var newest string
	for range 11 {
		newest = f.post("/v1/refunds", "", "amount=1&payment_intent="+id).ID
	}
	first := f.get("/v1/refunds?payment_intent=" + id)
	second := f.get("/v1/refunds?payment_intent=" + id + "&starting_after=" + first.Data[9].ID)
	f.want("10 true true 1 false", len(first.Data), first.HasMore, first.Data[0].ID == newest, len(second.Data), second.HasMore)
}

func TestSignatureMatchesAKnownOne(t *testing.T) {
	newFixture(t).want("t=1700000000,v1=c89214b5b5da833daed6f0b8c5bb6bd58cea9022bd80ccc78230f3942d632925",
		stripefake.Sign("whsec_test", time.Unix(1700000000, 0), []byte(`{"id":"evt_1"}`)))
}
