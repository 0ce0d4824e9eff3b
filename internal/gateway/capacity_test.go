package gateway_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/internal/gateway"
)

func TestPastTheBoundNothingIsStoredAndHealthzWorks(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{gateway: gateway.Config{MaxRequests: 2}})
	for _, answered := range []<-chan answer{f.postLater("held 1"), f.postLater("held 2")} {
		receive(t, f.arrived)
		defer func() { receive(t, answered).want(200, "committed") }()
	}
	defer f.release()
	f.post("k").want(503, "overloaded").wantHeader("Retry-After", "1")
	f.post("k", "Prefer", "respond-async").want(503, "overloaded")
	f.get("/v1/operations?key=k").want(503, "overloaded")
	f.get("/healthz").want(200, "")
	f.postTo("/webhooks/charge", "", "x", "Signature", "good").want(200, "")
	if f.wantCalls(2); f.status("k") != "" {
		t.Fatal("a refused request was stored")
	}
}

func TestPastAKindsCallsARequestWaitsItsTurnWithNothingStored(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{gateway: gateway.Config{MaxCalls: 1}})
	first := f.postLater("held")
	receive(t, f.arrived)
	second := f.postLater("second", "Prefer", "wait=60")
	f.post("impatient", "Prefer", "wait=0").want(503, "overloaded")
	f.post("queued", "Prefer", "respond-async").want(202, "queued")
	f.postTo("/v1/refund", "other kind", five, as(refundsToken)...).want(200, "committed")
	if f.status("second") != "" || f.status("impatient") != "" {
		t.Fatal("a request was stored before its slot")
	}
	f.release()
	receive(t, first).want(200, "committed")
	receive(t, second).want(200, "committed")
	f.post("impatient").want(200, "committed")
}

func TestSlowSendersAndStrangersTakeNoClientsPlace(t *testing.T) {
	t.Parallel()
	entered, leave := make(chan struct{}, gateway.MaxWebhooks), make(chan struct{})
	stuck := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { entered <- struct{}{}; <-leave })
	f := newFixture(t, setup{
		gateway: gateway.Config{MaxRequests: 1, Webhooks: map[string]http.Handler{"charge": stuck}},
		serve:   withTimeouts(time.Hour, time.Hour, time.Hour, time.Hour),
	})
	defer close(leave)
	// The server says 100 once it is reading the body.
	slow := f.dial(head(shopToken+"\nExpect: 100-continue", "slow"))
	f.answerOn(slow).want(100, "")
	f.answerOn(f.dial("POST /webhooks/charge HTTP/1.1\nHost: gateway\nExpect: 100-continue\nContent-Length: 9\n\n")).want(100, "")
	for range gateway.MaxWebhooks {
		f.dial("POST /webhooks/charge HTTP/1.1\nHost: gateway\n\n")
		receive(t, entered)
	}
	f.postTo("/webhooks/charge", "", "x").want(503, "overloaded")

	f.post("k").want(200, "committed")
	must(io.WriteString(slow, five))
	f.answerOn(slow).want(200, "committed")
}

func TestUnfinishedBodiesTakeBoundedMemoryAndKeepOutOnlyLargeOnes(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{serve: withTimeouts(time.Hour, time.Hour, time.Hour, time.Hour)})
	large := strings.Repeat("x", 1<<20)
	var senders []net.Conn
	for range gateway.WebhookBodyBytes>>20 + 1 {
		senders = append(senders, f.dial(fmt.Sprintf("POST /webhooks/charge HTTP/1.1\nHost: gateway\nContent-Length: %d\n\n%s", len(large), large[1:])))
	}
	eventually(t, func() bool { return strings.Contains(f.log.String(), "overloaded") })
	f.postTo("/webhooks/charge", "", "x", "Signature", "good").want(200, "")
	f.postTo("/v1/charge", "k", five+strings.Repeat(" ", 900_000)).want(200, "committed")
	for _, conn := range senders {
		conn.Close()
	}
	eventually(t, func() bool { return strings.Count(f.log.String(), "request failed") == len(senders) })
	for range len(senders) {
		f.postTo("/webhooks/charge", "", large, "Signature", "good").want(200, "")
	}
}

func TestAClientThatLeavesEndsItsWait(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{gateway: gateway.Config{MaxRequests: 1}})
	began := time.Now()
	conn := f.dial(head(shopToken+"\nPrefer: respond-async, wait=60", "k") + five)
	eventually(t, func() bool { return f.status("k") != "" })
	conn.Close()
	eventually(t, func() bool { return f.get("/v1/operations?key=k").text("detail") == "queued" })
	if time.Since(began) >= time.Minute {
		t.Fatal("the wait ran its course")
	}
}

func TestTheCallOfAClientThatLeftGoesOnAndIsCounted(t *testing.T) {
	t.Parallel()
	for _, prefer := range []string{"none", "wait=60"} {
		f := newFixture(t, setup{gateway: gateway.Config{MaxRequests: 1}})
		conn := f.dial(head(shopToken+"\nPrefer: "+prefer, "held") + five)
		receive(t, f.arrived)
		conn.Close()
		for range 20 {
			f.post("other").want(503, "overloaded")
		}
		f.release()
		eventually(t, func() bool { return f.post("held").status == 200 })
		f.wantCalls(1)
	}
}

func TestEachFailureIsOneLogLineWithNoKeyTokenOrPayload(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{gateway: gateway.Config{Webhooks: map[string]http.Handler{
		"charge": http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("s3cret") }),
		"refund": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) }),
	}}})
	body := `{"note":"s3cret"}`
	f.provider.Script(enginetest.Succeed, enginetest.Decline, enginetest.Pend, enginetest.Refuse)
	f.postTo("/v1/charge", "s3cret 1", body).want(200, "committed")
	f.postTo("/v1/charge", "s3cret 2", body).want(402, "declined")
	f.postTo("/v1/charge", "s3cret 3", body).want(202, "pending")
	f.postTo("/v1/charge?subject=s3cret", "s3cret 4", body).want(503, "no-effect")
	f.postTo("/v1/charge", "s3cret 1", five).want(422, "mismatch")
	f.postTo("/v1/charge", "s3cret 5", `{"s3cret":1}`).want(400, "invalid-request")
	f.post("s3cret 6", as("s3cret")...).want(401, "unauthorized")
	f.postTo("/v1/s3cret", "k", five).want(404, "not-found")
	f.get("/v1/operations?key=s3cret").want(404, "not-found")
	f.postTo("/webhooks/charge", "", body).want(503, "unavailable")
	f.answerOn(f.dial("POST /webhooks/refund HTTP/1.1\nHost: gateway\n\n")).want(400, "")

	var statuses []int
	log := f.log.String()
	for line := range strings.Lines(log) {
		var entry struct{ Status int }
		if err := json.Unmarshal([]byte(line), &entry); err != nil {
			t.Fatal(err)
		}
		statuses = append(statuses, entry.Status)
	}
	if fmt.Sprint(statuses) != "[503 422 400 401 404 404 503 400]" || strings.Contains(log, "s3cret") || strings.Contains(log, shopToken) {
		t.Fatalf("logged:\n%s", log)
	}
}

func TestAKindOrAScopeThatHangsLeavesPlacesForTheOthers(t *testing.T) {
	t.Parallel()
	const places, share = 40, 23 // Three quarters of three quarters.
	f := newFixture(t, setup{gateway: gateway.Config{MaxRequests: places}})
	var answers []<-chan answer
	hold := func(calls int, header ...string) {
		for i := range calls {
			answers = append(answers, f.postLater(fmt.Sprint("held ", i), header...))
			receive(t, f.arrived)
		}
		f.post("one more", header...).want(503, "overloaded")
	}
	hold(share)
	f.post("other scope", as(rivalToken)...).want(200, "committed")
	hold(6, as(rivalToken)...)
	f.postTo("/v1/refund", "other kind", five, as(refundsToken)...).want(200, "committed")
	f.get("/v1/operations?key=held+0").want(200, "in-flight")
	f.release()
	for _, answered := range answers {
		receive(t, answered).want(200, "committed")
	}
}
