package stripe_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/operation"
)

func post(h http.Handler, signature, body string) int {
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	r.Header.Set("Stripe-Signature", signature)
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w.Code
}

func sign(secret string, in time.Duration, body string) string {
	return stripefake.Sign(secret, time.Now().Add(in), []byte(body))
}

func TestKnownSignatureIsAccepted(t *testing.T) {
	const body, digest = `{"id":"evt_1"}`, "c89214b5b5da833daed6f0b8c5bb6bd58cea9022bd80ccc78230f3942d632925"
	s := newShop(t, shopConfig{})
	h := must(stripe.Webhook(s.Engine, stripe.WebhookConfig{
		Secrets: []string{"whsec_old", "whsec_test"}, Tolerance: time.Since(time.Unix(1700000000, 0)) + time.Hour,
	}))
	for signature, want := range map[string]int{
		"t=1700000000,v1=" + digest:             200,
		"t=1700000000,v0=00,v1=00,v1=" + digest: 200,
		sign("whsec_old", 0, body):              200,
		"t=1700000001,v1=" + digest:             400,
		"t=1700000000,v0=" + digest:             400,
		"t=1700000000,v1=" + digest[:62]:        400,
		"t=1700000000,v1=" + digest[:63] + "4":  400,
	} {
		equal(t, signature, post(h, signature, body), want)
	}
}

func TestBadSignatureChangesNothing(t *testing.T) {
	s := newShop(t, shopConfig{})
	s.paid("k", stripefake.Pays)
	events := s.fake.TakeEvents()
	body, version := string(events[len(events)-1].Body), s.record("k").Version
	for name, signature := range map[string]string{
		"none":           "",
		"garbled":        "t=,v1",
		"another secret": sign("whsec_other", 0, body),
		"another body":   sign("whsec_test", 0, body+" "),
		"stale":          sign("whsec_test", -10*time.Minute, body),
		"early":          sign("whsec_test", 10*time.Minute, body),
	} {
		equal(t, name, post(s.webhook, signature, body), 400)
	}
	equal(t, "version", s.record("k").Version, version)
	equal(t, "a clock a minute ahead", post(s.webhook, sign("whsec_test", time.Minute, body), body), 200)
	equal(t, "version after a good one", s.record("k").Version, version+1)
}

func TestWebhookNeedsARealSecret(t *testing.T) {
	for _, secrets := range [][]string{nil, {""}, {"whsec_"}, {"whsec_test", secret}} {
		if _, err := stripe.Webhook(nil, stripe.WebhookConfig{Secrets: secrets}); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%q: error = %v", secrets, err)
		}
	}
}

func TestEventAboutSomethingElseIsAcknowledged(t *testing.T) {
	s := newShop(t, shopConfig{})
	for body, want := range map[string]int{
		`{"data":{"object":{"object":"payment_intent","status":"succeeded","metadata":{}}}}`:                                       200,
		`{"data":{"object":{"object":"payment_intent","status":"succeeded","metadata":{"sekali_reference":"` + reference + `"}}}}`: 200,
		`{"data":{"object":{"object":"refund","metadata":{"sekali_reference":"x"}}}}`:                                              200,
		`{"data":{"object":{"object":"invoice","status":7,"payment_intent":{}}}}`:                                                  200,
		`{"data":`: 400,
	} {
		equal(t, body, post(s.webhook, sign("whsec_test", 0, body), body), want)
	}
}

func TestEventIsOnlyAHint(t *testing.T) {
	s := newShop(t, shopConfig{})
	_, err := s.charge.Do(t.Context(), key("k"), pay(stripefake.Processes))
	wantError(t, err, operation.ErrPending)
	body := strings.ReplaceAll(string(s.fake.TakeEvents()[1].Body), `processing"`, `succeeded"`)
	equal(t, "answer", post(s.webhook, sign("whsec_test", 0, body), body), 200)
	s.Drain()
	equal(t, "looked up", len(s.fake.Requests(stripefake.Retrieve)) > 0, true)
	equal(t, "status", s.record("k").Status, operation.StatusPending)
}

func TestHintThatCannotBeStoredIsLoggedAndAskedForAgain(t *testing.T) {
	s := newShop(t, shopConfig{})
	s.paid("k", stripefake.Pays)
	noError(t, s.Engine.Close(t.Context()))
	var log lockedLog
	handler := must(stripe.Webhook(s.Engine, stripe.WebhookConfig{Secrets: []string{"whsec_test"}, Logger: slog.New(slog.NewTextHandler(&log, nil))}))
	body := string(s.fake.TakeEvents()[1].Body)
	equal(t, "answer", post(handler, sign("whsec_test", 0, body), body), 503)
	equal(t, "logged", strings.Contains(log.String(), "could not be stored"), true)
}

func TestRefundThatFailsLaterIsAConflict(t *testing.T) {
	s := newShop(t, shopConfig{})
	must(s.refund.Do(t.Context(), key("back"), stripe.RefundRequest{PaymentIntent: s.paid("paid", stripefake.RefundFails)}))
	s.deliver()
	equal(t, "review before", s.record("back").Review, "")
	s.fake.Release()
	s.deliver()
	equal(t, "review", s.record("back").Review, operation.Conflict)
	equal(t, "status", s.record("back").Status, operation.StatusCommitted)
	equal(t, "the payment's review", s.record("paid").Review, "")
}

func TestRefundOrDisputeOfAPaymentIsNoConflict(t *testing.T) {
	s := newShop(t, shopConfig{})
	must(s.refund.Do(t.Context(), key("back"), stripe.RefundRequest{PaymentIntent: s.paid("refunded", stripefake.Pays)}))
	noError(t, s.fake.Dispute(s.paid("disputed", stripefake.Pays)))
	s.deliver()
	equal(t, "retrieves", len(s.fake.Requests(stripefake.Retrieve)), 2)
	for _, name := range []string{"back", "refunded", "disputed"} {
		equal(t, name, s.record(name).Review, "")
	}
}

// Stripe does not promise that a cancel stops it from finishing a confirm that
// answered 500.
func TestClosedAttemptThatChargesAfterAllIsAConflict(t *testing.T) {
	revived := make(chan struct{})
	s := newShop(t, shopConfig{front: func(fake http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			select {
			case <-revived:
				recorded := httptest.NewRecorder()
				fake.ServeHTTP(recorded, r)
				_, _ = w.Write([]byte(strings.Replace(recorded.Body.String(), `"canceled"`, `"succeeded"`, 1)))
			default:
				fake.ServeHTTP(w, r)
			}
		})
	}})
	s.fake.Fail(stripefake.Confirm, stripefake.ErrorBefore)
	_, err := s.charge.Do(t.Context(), key("k"), pay(stripefake.Pays))
	wantError(t, err, operation.ErrUnresolved)
	s.pass(time.Minute)
	body := strings.ReplaceAll(string(s.fake.TakeEvents()[1].Body), `canceled"`, `succeeded"`)
	s.paid("k", stripefake.Pays)

	close(revived)
	equal(t, "answer", post(s.webhook, sign("whsec_test", 0, body), body), 200)
	s.Drain()
	equal(t, "review", s.record("k").Review, operation.Conflict)
}
