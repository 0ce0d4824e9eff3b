package stripe_test

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/internal/testkit"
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
	var log testkit.Log
	handler := must(stripe.Webhook(s.Engine, stripe.WebhookConfig{Secrets: []string{"whsec_test"}, Logger: slog.New(slog.NewTextHandler(&log, nil))}))
	body := string(s.fake.TakeEvents()[1].Body)
	equal(t, "answer", post(handler, sign("whsec_test", 0, body), body), 503)
	equal(t, "logged", strings.Contains(log.String(), "could not be stored"), true)
}

func TestRefundThatFailsLaterIsAReversal(t *testing.T) {
	s := newShop(t, shopConfig{})
	do(s, s.refund, "back", stripe.RefundRequest{PaymentIntent: s.paid("paid", stripefake.RefundFails)}, nil)
	s.deliver()
	s.want("back", "committed")
	s.fake.Release()
	s.deliver()
	s.want("back", reversed)
	equal(t, "why", s.record("back").Notes.ReversalReason, "expired_or_canceled_card")
	s.want("paid", "committed")
	s.wantLedger("charged 2500", "refunded 2500", "refund-returned 2500")
}

func TestLostDisputeReversesEverySortOfPayment(t *testing.T) {
	s := newShop(t, shopConfig{})
	won, lost := s.paid("won", stripefake.Pays), s.paid("lost", stripefake.Pays)
	onPage := must(s.fake.Pay(do(s, s.checkout, "page", basket(), operation.ErrPending).ID, stripefake.Pays))
	held := do(s, s.charge, "hold", hold(stripefake.Pays), operation.ErrPending).ID
	do(s, s.capture, "capture", stripe.CaptureRequest{PaymentIntent: held}, nil)
	for _, id := range []string{won, lost, onPage, held} {
		noError(t, s.fake.Dispute(id))
	}
	s.deliver()
	s.pass(48 * time.Hour)
	names := []string{"lost", "page", "hold", "capture"}
	for _, name := range names {
		s.want(name, "committed")
	}

	noError(t, errors.Join(s.fake.WinDispute(won), s.fake.LoseDispute(lost), s.fake.LoseDispute(onPage), s.fake.LoseDispute(held)))
	s.deliver()
	s.want("won", "committed")
	for _, name := range names {
		s.want(name, reversed)
	}
	res := must(s.charge.Do(t.Context(), key("lost"), pay(stripefake.Pays)))
	equal(t, "the replay", fmt.Sprint(res.Value.Status, res.Reversed), "succeededtrue")
}

func TestTextThatIsNotUTF8VoidsNoAnswerAndNoEvent(t *testing.T) {
	spoil := strings.NewReplacer("NAME", "Jos\xe9 \\ud83d", "three_d_secure_redirect", "\xe9\\ud83d", "was declined", "\xe9\\ud83d")
	s := newShop(t, shopConfig{front: rewrite(spoil.Replace)})
	named := func(method string) stripe.PaymentRequest {
		request := pay(method)
		request.Description, request.Metadata = "NAME", map[string]string{"NAME": "NAME"}
		return request
	}
	equal(t, "description", do(s, s.charge, "paid", named(stripefake.Pays), nil).Description, "Jos\uFFFD \uFFFD")
	do(s, s.charge, "declined", named(stripefake.Declines), operation.ErrDeclined)
	id := do(s, s.charge, "later", named(stripefake.Authenticates), operation.ErrPending).ID
	equal(t, "the action is text", utf8.Valid(must(s.client.Action(t.Context(), "shop", id)).NextAction()), true)

	s.fake.TakeEvents()
	noError(t, s.fake.Complete(id))
	body := spoil.Replace(string(s.fake.TakeEvents()[0].Body))
	equal(t, "answer", post(s.webhook, sign("whsec_test", 0, body), body), 200)
	s.Drain()
	s.want("later", "committed")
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
	var revived atomic.Bool
	s := newShop(t, shopConfig{front: rewrite(func(body string) string {
		if revived.Load() {
			return strings.NewReplacer(`"canceled"`, `"succeeded"`, `"amount_received":0`, `"amount_received":2500`).Replace(body)
		}
		return body
	})})
	s.fake.Fail(stripefake.Confirm, stripefake.ErrorBefore)
	_, err := s.charge.Do(t.Context(), key("k"), pay(stripefake.Pays))
	wantError(t, err, operation.ErrUnresolved)
	s.pass(time.Minute)
	body := strings.ReplaceAll(string(s.fake.TakeEvents()[1].Body), `canceled"`, `succeeded"`)
	s.paid("k", stripefake.Pays)

	revived.Store(true)
	equal(t, "answer", post(s.webhook, sign("whsec_test", 0, body), body), 200)
	s.Drain()
	equal(t, "review", s.record("k").Review, operation.Conflict)
}
