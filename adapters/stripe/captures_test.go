package stripe_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/operation"
)

// held places a hold, and returns the request that captures an amount of it.
func (s *shop) held(name string, amount int64) stripe.CaptureRequest {
	s.t.Helper()
	return stripe.CaptureRequest{PaymentIntent: do(s, s.charge, name, hold(stripefake.Pays), operation.ErrPending).ID, AmountToCapture: &amount}
}

// captureByHand does what a person does on Stripe's dashboard.
func (s *shop) captureByHand(id, form string) {
	r := httptest.NewRequest(http.MethodPost, "/v1/payment_intents/"+id+"/capture", strings.NewReader(form))
	r.Header = http.Header{"Authorization": {"Bearer " + secret}, "Content-Type": {"application/x-www-form-urlencoded"}}
	s.fake.ServeHTTP(httptest.NewRecorder(), r)
}

func TestHoldOutlastsCancelAfterAndIsCapturedInPartOnce(t *testing.T) {
	s := newShop(t, shopConfig{cancelAfter: time.Hour})
	request := s.held("hold", 2000)
	abandoned := do(s, s.charge, "abandoned", hold(stripefake.Authenticates), operation.ErrPending).ID
	authenticated := do(s, s.charge, "authenticated", hold(stripefake.Authenticates), operation.ErrPending).ID
	noError(t, s.fake.Complete(authenticated)) // Its event is lost.
	s.pass(48 * time.Hour)
	s.want("hold", "pending")
	equal(t, "a hold that sekali had not seen", s.fake.Status(authenticated), "requires_capture")
	equal(t, "an authentication that was left", s.fake.Status(abandoned), "canceled")

	s.fake.Fail(stripefake.Capture, stripefake.DropAnswer)
	equal(t, "received", do(s, s.capture, "capture", request, nil).AmountReceived, 2000)
	do(s, s.capture, "another key", request, operation.ErrDeclined)
	do(s, s.refund, "back", stripe.RefundRequest{PaymentIntent: request.PaymentIntent}, nil)
	s.deliver()
	s.want("hold", "committed")
	s.want("capture", "committed")
	s.wantLedger("charged 2000", "refunded 2000")
}

func TestPartThatNobodyAskedForIsAConflict(t *testing.T) {
	s := newShop(t, shopConfig{})
	whole, part := s.held("whole", 2500), s.held("part", 2500)
	s.captureByHand(whole.PaymentIntent, "")
	s.captureByHand(part.PaymentIntent, "amount_to_capture=500")
	s.deliver()
	s.want("whole", "committed")
	s.want("part", "pending conflict")

	do(s, s.capture, "too late", whole, operation.ErrDeclined)
	must(s.Engine.Check(t.Context(), s.record("too late").ID))
	s.want("too late", "declined")
	s.wantLedger("charged 2500", "charged 500")
}

func TestCaptureIsDeclinedOnlyIfItCanNeverPass(t *testing.T) {
	s := newShop(t, shopConfig{failures: 1})
	voided, expired, small := s.held("voided", 1), s.held("expired", 1), s.held("small", 2501)
	must(s.charge.Cancel(t.Context(), key("voided")))
	noError(t, s.fake.Reject(expired.PaymentIntent))
	for name, request := range map[string]stripe.CaptureRequest{"a": voided, "b": expired, "c": small, "d": {PaymentIntent: "pi_missing"}} {
		do(s, s.capture, name, request, operation.ErrDeclined)
	}

	early := stripe.CaptureRequest{PaymentIntent: do(s, s.charge, "3DS", hold(stripefake.Authenticates), operation.ErrPending).ID}
	do(s, s.capture, "early", early, operation.ErrNoEffect)
	noError(t, s.fake.Complete(early.PaymentIntent))
	do(s, s.capture, "early", early, nil)
	s.wantLedger("charged 2500")
}

func TestLostCaptureKeepsTheHoldAndEndsAsTheHoldDoes(t *testing.T) {
	s := newShop(t, shopConfig{})
	requests := map[string]stripe.CaptureRequest{}
	for _, name := range []string{"arrives", "voided", "overtaken", "by hand"} {
		requests[name] = s.held("hold "+name, 2000)
		s.fake.Fail(stripefake.Capture, stripefake.Hold)
		do(s, s.capture, name, requests[name], operation.ErrUnresolved)
	}
	s.pass(10 * time.Minute)
	must(s.charge.Cancel(t.Context(), key("hold voided")))
	do(s, s.capture, "another key", requests["overtaken"], nil)
	s.captureByHand(requests["by hand"].PaymentIntent, "")
	s.fake.Release()
	s.pass(10 * time.Minute)

	s.want("arrives", "committed")
	s.want("voided", "declined")
	s.want("overtaken", "declined")
	s.want("by hand", "unknown conflict")
	s.wantLedger("charged 2000", "charged 2500", "charged 2000")
}

func TestRetryAfterAbsentAfterCannotCaptureTwice(t *testing.T) {
	s := newShop(t, shopConfig{absentAfter: time.Minute})
	request := s.held("hold", 2000)
	s.fake.Fail(stripefake.Capture, stripefake.Hold)
	do(s, s.capture, "k", request, operation.ErrUnresolved)
	s.pass(25 * time.Hour)
	do(s, s.capture, "k", request, nil)
	s.pass(25 * time.Hour) // Stripe forgets the key.
	s.fake.Release()
	s.deliver()
	s.want("k", "committed")
	s.wantLedger("charged 2000")
}

func TestFailuresMeanTheSameForACapture(t *testing.T) {
	run(t, func(t *testing.T, c *stripe.Client) string {
		return verdict(stripe.Captures(c).Call(t.Context(), attemptOf(stripe.CaptureRequest{PaymentIntent: "pi_1"})))
	}, failures, rows{
		"succeeded":  {intent("succeeded", ""), "succeeded"},
		"processing": {intent("processing", ""), "pending"},
		"still held": {intent("requires_capture", ""), "unknown"},
	})
}
