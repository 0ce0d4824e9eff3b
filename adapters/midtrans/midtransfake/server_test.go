package midtransfake_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
)

const (
	card     = `"credit_card","credit_card":{"token_id":"card-accepted"}`
	transfer = `"bank_transfer","bank_transfer":{"bank":"bca"}`
)

// merchant speaks plain HTTP to a fake.
type merchant struct {
	*midtransfake.Server
	t     *testing.T
	url   string
	ahead atomic.Int64
}

func newMerchant(t *testing.T, cfg midtransfake.Config) *merchant {
	m := &merchant{t: t}
	cfg.Now = func() time.Time { return time.Unix(1_600_000_000, m.ahead.Load()) }
	m.Server = midtransfake.New(cfg)
	server := httptest.NewServer(m.Server)
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func (m *merchant) pass(d time.Duration) { m.ahead.Add(int64(d)) }

// want sends a request, and requires "HTTP status, status_code, transaction_status" of it.
func (m *merchant) want(want, path, key, body string) (answer map[string]any) {
	m.t.Helper()
	method := http.MethodPost
	if strings.HasSuffix(path, "/status") {
		method = http.MethodGet
	}
	req, _ := http.NewRequest(method, m.url+"/v2/"+path, strings.NewReader(body))
	req.SetBasicAuth(midtransfake.ServerKey, "")
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Idempotency-Key", key)
	req.Close = true // Otherwise Go repeats a POST that has a key.
	got := "lost"
	if resp, err := http.DefaultClient.Do(req); err == nil {
		defer resp.Body.Close()
		got = fmt.Sprint(resp.StatusCode)
		if json.NewDecoder(resp.Body).Decode(&answer) == nil {
			got = strings.TrimSuffix(fmt.Sprint(got, " ", answer["status_code"], " ", answer["transaction_status"]), " <nil>")
		}
	}
	if got != want {
		m.t.Fatalf("%s: got %q, want %q", path, got, want)
	}
	return answer
}

func (m *merchant) wantEntry(name string, want midtransfake.Entry) {
	m.t.Helper()
	if got := m.Ledger()[name]; got != want {
		m.t.Fatalf("%s has %+v, want %+v", name, got, want)
	}
}

func charge(order, method string) string {
	return `{"transaction_details":{"order_id":"` + order + `","gross_amount":10000},"payment_type":` + method + `}`
}

func TestAKeyReplaysASuccessEverywhereForFiveMinutes(t *testing.T) {
	m := newMerchant(t, midtransfake.Config{})
	m.want("200 400", "charge", "k", charge("a/b", transfer))
	m.want("200 201 pending", "charge", "k", charge("a", transfer))
	m.want("200 201 pending", "charge", "k", charge("b", card))
	m.want("200 201 pending", "a/expire", "k", "")
	m.wantEntry("b", midtransfake.Entry{Requests: 1})
	m.pass(5 * time.Minute)
	m.want("200 200 capture", "charge", "k", charge("b", card))

	long := strings.Repeat("k", 47)
	m.want("200 201 pending", "charge", long, charge("c", transfer))
	m.want("200 406", "charge", long, charge("c", transfer))
}

func TestAHeldChargeLandsAfterStatusAndExpireMissedIt(t *testing.T) {
	m := newMerchant(t, midtransfake.Config{})
	m.FailCalls(midtransfake.Hold)
	m.want("lost", "charge", "k", charge("a", card))
	m.want("202 202", "charge", "k", charge("a", card))
	m.want("200 404", "a/status", "", "")
	m.want("200 404", "a/expire", "", "")
	m.Release()
	m.wantEntry("a", midtransfake.Entry{Requests: 2, Movements: 1, Amount: 10000, Status: "capture"})
}

func TestAnOrderIDIsFreeAgainOnceItsTransactionHasEnded(t *testing.T) {
	m := newMerchant(t, midtransfake.Config{CodesInHTTP: true})
	first := m.want("201 201 pending", "charge", "", charge("a", transfer))
	m.want("406 406", "charge", "", charge("a", card))
	m.want("407 407 expire", "a/expire", "", "")
	m.want("412 412", "a/expire", "", "")
	m.want("200 200 capture", "charge", "", charge("a", card))
	m.want("406 406", "charge", "", charge("a", card))
	m.want("200 200 capture", "a/status", "", "")
	m.want("407 407 expire", fmt.Sprint(first["transaction_id"], "/status"), "", "")
}

func TestCancelVoidsACaptureAndExpireDoesNot(t *testing.T) {
	m := newMerchant(t, midtransfake.Config{})
	m.want("200 200 capture", "charge", "", charge("a", card))
	m.want("200 412", "a/expire", "", "")
	m.want("200 200 cancel", "a/cancel", "", "")
	m.wantEntry("a", midtransfake.Entry{Requests: 1, Status: "cancel"})
}

func TestDANAAnswersOnlyToItsTransactionID(t *testing.T) {
	m := newMerchant(t, midtransfake.Config{})
	id := m.want("200 201 pending", "charge", "", charge("a", `"dana"`))["transaction_id"]
	m.want("200 404", "a/status", "", "")
	m.want("200 201 pending", fmt.Sprint(id, "/status"), "", "")
}

func TestTimeShowsExpiresAndSettlesTransactions(t *testing.T) {
	m := newMerchant(t, midtransfake.Config{StatusLag: time.Minute})
	m.want("200 201 pending", "charge", "", charge("a", transfer))
	m.want("200 200 capture", "charge", "", charge("b", card))
	m.want("200 201 capture", "charge", "", charge("c", strings.Replace(card, "accepted", "challenged", 1)))
	m.want("200 404", "a/status", "", "")
	m.pass(24 * time.Hour)
	m.want("200 407 expire", "a/status", "", "")
	m.want("200 200 settlement", "b/status", "", "")
	m.want("200 200 cancel", "c/status", "", "")
	if m.Pay("a") == nil || m.Deny("b") != nil {
		t.Fatal("an expired transfer must not be payable, and a settlement must be reversible")
	}
	m.wantEntry("b", midtransfake.Entry{Requests: 1, Status: "deny"})
}

func TestARepeatedRefundKeyNeverRefundsAgain(t *testing.T) {
	for refuse, repeated := range map[bool]string{false: "200 200 partial_refund", true: "200 406"} {
		m := newMerchant(t, midtransfake.Config{RefuseRepeatedRefundKey: refuse})
		const body = `{"refund_key":"r","amount":4000}`
		m.want("200 200 capture", "charge", "", charge("a", card))
		m.want("200 412", "a/refund", "", body)
		m.pass(24 * time.Hour)
		m.want("200 200 partial_refund", "a/refund", "", body)
		m.want(repeated, "a/refund", "", body)
		m.wantEntry("r", midtransfake.Entry{Requests: 3, Movements: 1, Amount: 4000})
		m.want("200 414", "a/refund", "", `{"amount":6001}`)
		if got := m.want("200 200 refund", "a/refund", "", `{"amount":6000}`)["refund_amount"]; got != "10000.00" {
			t.Errorf("refund_amount = %v, want the sum of both", got)
		}
	}
}

func TestEachFaultActsOrNotAsItSays(t *testing.T) {
	wants := map[midtransfake.Fault]struct {
		answer    string
		movements int
	}{
		midtransfake.DropRequest: {"lost", 0}, midtransfake.DropAnswer: {"lost", 1}, midtransfake.Hold: {"lost", 0},
		midtransfake.ErrorBefore: {"200 500", 0}, midtransfake.ErrorAfter: {"200 500", 1}, midtransfake.RateLimit: {"200 429", 0},
		midtransfake.StillRunning: {"202 202", 1}, midtransfake.Truncate: {"200", 1}, midtransfake.BadGateway: {"502", 1},
	}
	for _, fault := range midtransfake.Faults() {
		m := newMerchant(t, midtransfake.Config{CallFaults: map[midtransfake.Fault]float64{fault: 1}})
		m.want(wants[fault].answer, "charge", "", charge("a", card))
		if got := m.Ledger()["a"]; got.Requests != 1 || got.Movements != wants[fault].movements {
			t.Errorf("%s left %+v", fault, got)
		}
	}
}

func TestAnotherServerKeyIsRefused(t *testing.T) {
	newMerchant(t, midtransfake.Config{ServerKey: "another"}).want("200 401", "charge", "", charge("a", card))
}

func TestNotificationsAreSignedAsPublished(t *testing.T) {
	m := newMerchant(t, midtransfake.Config{})
	m.want("200 200 capture", "charge", "", charge("order-1", card))
	m.want("200 200 cancel", "order-1/cancel", "", "")
	const signature = "4b30fc4230c7573bb4673d723baad0c955bc763a822267fef4a807bb6e69e1f2b298b920617eedf1e31a68b497086ff03ee956477d47d385471dad8cd9a9fda2"
	sent := m.Notifications()
	if len(sent) != 2 || !strings.Contains(string(sent[0]), signature) || !strings.Contains(string(sent[1]), `"status_code":"202"`) {
		t.Errorf("notifications = %s", sent)
	}
}

func TestUnreliableNotificationsAreLostDoubledAndReordered(t *testing.T) {
	m := newMerchant(t, midtransfake.Config{UnreliableNotifications: true})
	for i := range 40 {
		m.want("200 200 capture", "charge", "", charge(fmt.Sprint(100+i), card))
	}
	seen, last, reordered, doubled := map[string]bool{}, "", false, false
	for _, body := range m.Notifications() {
		var n struct {
			Order string `json:"order_id"`
		}
		_ = json.Unmarshal(body, &n)
		doubled, reordered = doubled || seen[n.Order], reordered || n.Order < last
		seen[n.Order], last = true, n.Order
	}
	if len(seen) == 40 || !doubled || !reordered {
		t.Errorf("%d of 40 arrived; doubled %v, reordered %v", len(seen), doubled, reordered)
	}
}
