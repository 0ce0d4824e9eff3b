package midtrans_test

import (
	"bytes"
	"crypto/sha512"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/adapters/midtrans"
	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
	"github.com/sekali-go/sekali/operation"
)

func notification(order, serverKey string) []byte {
	return fmt.Appendf(nil, `{"order_id":%q,"status_code":"200","gross_amount":"50000.00","transaction_status":"settlement","signature_key":"%x"}`,
		order, sha512.Sum512([]byte(order+"20050000.00"+serverKey)))
}

func TestTheSignatureCoversOrderCodeAmountAndKey(t *testing.T) {
	const signature = "4b30fc4230c7573bb4673d723baad0c955bc763a822267fef4a807bb6e69e1f2b298b920617eedf1e31a68b497086ff03ee956477d47d385471dad8cd9a9fda2"
	const good = `{"order_id":"order-1","status_code":"200","gross_amount":"10000.00","signature_key":"` + signature + `"}`
	f := newFixture(t, midtransfake.Config{})
	handler := midtrans.Webhook(f.env.Engine, f.client)
	if code := post(handler, "/", []byte(good)); code != http.StatusOK {
		t.Errorf("a payment that is not ours got %d, want 200", code)
	}
	for old, replacement := range map[string]string{
		"order-1": "order-2", `"200"`: `"201"`, "10000.00": "10000", signature: "", "a9fda2": "a9fda3", "fda2": "", good: "<xml/>",
	} {
		if code := post(handler, "/", []byte(strings.Replace(good, old, replacement, 1))); code != http.StatusBadRequest {
			t.Errorf("with %q for %q it got %d, want 400", replacement, old, code)
		}
	}
}

func TestABadSignatureChangesNothing(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	before := f.charge("pay", transfer(), operation.ErrPending).Record
	code := post(midtrans.Webhook(f.env.Engine, f.client), "/", notification(before.Reference(), "another-key"))
	if after := f.record("pay"); code != http.StatusBadRequest || after.Version != before.Version {
		t.Errorf("it got %d, and the version went from %d to %d", code, before.Version, after.Version)
	}
}

func TestANotificationIsOnlyAHint(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	order := f.charge("pay", transfer(), operation.ErrPending).Value.OrderID
	if code := post(midtrans.Webhook(f.env.Engine, f.client), "/", notification(order, midtransfake.ServerKey)); code != http.StatusOK {
		t.Fatalf("it got %d", code)
	}
	f.env.Drain()
	f.wantRecord("pay", operation.StatusPending, "")

	must(t, f.fake.Pay(order))
	f.notify()
	f.wantRecord("pay", operation.StatusCommitted, "")
}

func TestANotificationHintsTheRefundsThatItLists(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	request := midtrans.RefundRequest{OrderID: f.settled("pay")}
	f.fake.FailCalls(midtransfake.Hold)
	_, err := f.refunds.Do(t.Context(), key("refund"), request)
	wantError(t, err, operation.ErrUnresolved)
	f.fake.Release()
	for _, body := range f.fake.Notifications() {
		post(midtrans.Webhook(f.env.Engine, f.client), "/", body)
		if hinted := !f.record("refund").Notes.HintedAt.IsZero(); hinted != bytes.Contains(body, []byte(`"refunds"`)) {
			t.Errorf("hinted = %v after %s", hinted, body)
		}
	}
	f.env.Drain()
	f.wantRecord("refund", operation.StatusCommitted, "")
}

func TestAChargebackIsAReversalAndALateDenialAConflict(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	must(t, f.fake.Deny(f.settled("denied")))
	must(t, f.fake.Chargeback(f.settled("disputed")))
	f.refund("refund", f.settled("refunded"), 50000, nil)
	f.notify()
	f.wantRecord("denied", operation.StatusCommitted, operation.Conflict)
	if res := f.charge("disputed", card(midtransfake.CardAccepted), nil); !res.Reversed || res.Value.TransactionStatus != "capture" {
		t.Errorf("the disputed charge replays as %+v", res)
	}
	for _, name := range []string{"refunded", "refund"} {
		f.wantRecord(name, operation.StatusCommitted, "")
		if r := f.record(name); r.Notes.CheckedAt.IsZero() || !r.Notes.HintedAt.IsZero() || !r.ReversedAt.IsZero() {
			t.Errorf("%s was not looked up, or is reversed", name)
		}
	}
}

func TestTextThatIsNotUTF8VoidsNoAnswerAndNoNotification(t *testing.T) {
	for name, text := range map[string]string{"Latin-1": "Jos\xe9", "half an emoji": `\ud83d`} {
		spoil := func(body []byte) []byte {
			return bytes.Replace(body, []byte("{"), []byte(`{"customer":{"name":"`+text+`"},"masked_card":"`+text+`",`), 1)
		}
		f := newFixture(t, midtransfake.Config{})
		client := clientOf(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			answer := httptest.NewRecorder()
			f.fake.ServeHTTP(answer, r)
			_, _ = w.Write(spoil(answer.Body.Bytes()))
		}))
		f.pages, f.refunds = register(f, "spoiled page", midtrans.Snap(client)), register(f, "spoiled refund", midtrans.Refunds(client))
		order := f.open("pay", page()).OrderID
		must(t, f.fake.Pay(order))
		for _, body := range f.fake.Notifications() {
			if code := post(midtrans.Webhook(f.env.Engine, client), "/", spoil(body)); code != http.StatusOK {
				t.Errorf("%s: the notification got %d", name, code)
			}
		}
		f.env.Drain()
		f.wantRecord("pay", operation.StatusCommitted, "")
		f.refund("refund", order, 5000, nil)
	}
}

func TestAHintThatCannotBeStoredAsksForTheEventAgain(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	order := f.charge("pay", transfer(), operation.ErrPending).Value.OrderID
	must(t, f.env.Engine.Close(t.Context()))
	var log bytes.Buffer
	client, err := midtrans.NewClient(midtrans.Config{
		BaseURL: serve(t, f.fake), ServerKey: midtransfake.ServerKey, Logger: slog.New(slog.NewTextHandler(&log, nil)),
	})
	must(t, err)
	code := post(midtrans.Webhook(f.env.Engine, client), "/", notification(order, midtransfake.ServerKey))
	if code != http.StatusServiceUnavailable || !bytes.Contains(log.Bytes(), []byte("could not be stored")) {
		t.Errorf("it got %d and logged %q, want 503 and the cause", code, &log)
	}
}

func TestTheURLsScopeChoosesTheKey(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	client, err := midtrans.NewClient(midtrans.Config{BaseURL: serve(t, f.fake), ServerKeyFor: keyOfScope})
	must(t, err)
	mux := http.NewServeMux()
	mux.Handle("/{scope}", midtrans.Webhook(f.env.Engine, client))
	mux.Handle("/{$}", midtrans.Webhook(f.env.Engine, client))
	for c, want := range map[[2]string]int{
		{"/a", "key-a"}: 200, {"/b", "key-b"}: 200, {"/b", "key-a"}: 400, {"/", "key-a"}: 400, {"/blank", ""}: 503, {"/missing", ""}: 503,
	} {
		if got := post(mux, c[0], notification("order", c[1])); got != want {
			t.Errorf("%v got %d, want %d", c, got, want)
		}
	}
}
