package stripe_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/operation"
)

// page opens a session, and returns its id.
func (s *shop) page(name string, request stripe.CheckoutRequest) string {
	s.t.Helper()
	session := do(s, s.checkout, name, request, operation.ErrPending)
	equal(s.t, "the URL names the session", strings.HasSuffix(session.URL, "/"+session.ID), true)
	return session.ID
}

func TestCustomerWhoTriesTwoCardsPaysOnceAndCanBeRefunded(t *testing.T) {
	s := newShop(t, shopConfig{})
	id := s.page("k", basket())
	must(s.fake.Pay(id, stripefake.Declines))
	s.deliver()
	equal(t, "the page after a decline", s.page("k", basket()), id)

	intentID := must(s.fake.Pay(id, stripefake.Pays))
	s.deliver()
	s.want("k", "committed")
	paid := do(s, s.checkout, "k", basket(), nil)
	equal(t, "intent", paid.PaymentIntent, intentID)
	equal(t, "provider id", s.record("k").ProviderID, intentID)

	do(s, s.refund, "back", stripe.RefundRequest{PaymentIntent: paid.PaymentIntent, Amount: new(int64(500))}, nil)
	s.deliver()
	s.want("k", "committed")
	s.wantLedger("charged 2500", "refunded 500")
}

func TestCustomerWhoWalksAwayPaysNothing(t *testing.T) {
	for want, cancelAfter := range map[string]time.Duration{"declined": 0, "cancelled": time.Hour} {
		s := newShop(t, shopConfig{cancelAfter: cancelAfter})
		untouched, halfway := s.page("untouched", basket()), s.page("halfway", basket())
		intentID := must(s.fake.Pay(halfway, stripefake.Authenticates))
		s.pass(2 * time.Hour)
		s.pass(23 * time.Hour)
		s.deliver()
		s.want("untouched", want)
		s.want("halfway", want)
		equal(t, "it can still be paid", s.fake.Complete(untouched) == nil || s.fake.Complete(intentID) == nil, false)
		s.wantLedger()
	}
}

func TestCustomerWhoPaysJustAsWeCancelHasPaid(t *testing.T) {
	var s *shop
	var id string
	s = newShop(t, shopConfig{front: before("/expire", func() { _ = s.fake.Complete(id) })})
	id = s.page("k", basket())
	_, err := s.checkout.Cancel(t.Context(), key("k"))
	wantError(t, err, operation.ErrCommitted)
	s.wantLedger("charged 2500")
}

func TestCancelWhoseAnswerIsLostStillEndsTheSession(t *testing.T) {
	s := newShop(t, shopConfig{})
	s.page("k", basket())
	s.fake.Fail(stripefake.ExpireSession, stripefake.DropAnswer)
	_, err := s.checkout.Cancel(t.Context(), key("k"))
	equal(t, "it is over at once", err == nil, false)
	s.pass(time.Minute)
	s.want("k", "cancelled")
}

func TestLostCreateLeavesOneSession(t *testing.T) {
	s := newShop(t, shopConfig{})
	s.fake.Fail(stripefake.CreateSession, stripefake.DropAnswer)
	do(s, s.checkout, "k", basket(), operation.ErrNoEffect)
	s.fake.Fail(stripefake.RetrieveSession, stripefake.ErrorBefore)
	noError(t, s.fake.Complete(s.page("k", basket())))
	s.pass(25 * time.Hour)
	for _, event := range s.fake.TakeEvents() {
		equal(t, "another session has expired", event.Type == "checkout.session.expired", false)
	}
	s.want("k", "committed")
}

func TestBankDebitOnThePageIsPendingUntilTheBankAnswers(t *testing.T) {
	s := newShop(t, shopConfig{})
	pays, fails := must(s.fake.Pay(s.page("pays", basket()), stripefake.Processes)), must(s.fake.Pay(s.page("fails", basket()), stripefake.Processes))
	s.deliver()
	s.want("fails", "pending")
	_, err := s.checkout.Cancel(t.Context(), key("pays"))
	wantError(t, err, operation.ErrPending)

	noError(t, s.fake.Complete(pays))
	noError(t, s.fake.Reject(fails))
	s.deliver()
	s.want("pays", "committed")
	equal(t, "why", do(s, s.checkout, "fails", basket(), operation.ErrDeclined).Payment.LastPaymentError.Code, "insufficient_funds")
	s.wantLedger("charged 2500")
}

func TestHoldOnThePageIsCapturedOrVoided(t *testing.T) {
	s := newShop(t, shopConfig{cancelAfter: time.Hour})
	request := basket()
	request.PaymentIntentData.CaptureMethod = "manual"
	captured, voided := must(s.fake.Pay(s.page("captured", request), stripefake.Pays)), must(s.fake.Pay(s.page("voided", request), stripefake.Pays))
	s.pass(48 * time.Hour)

	do(s, s.capture, "capture", stripe.CaptureRequest{PaymentIntent: captured, AmountToCapture: new(int64(2000))}, nil)
	equal(t, "the other hold", s.fake.Status(voided), "requires_capture")
	must(s.checkout.Cancel(t.Context(), key("voided")))
	s.deliver()
	equal(t, "received", do(s, s.checkout, "captured", request, nil).Payment.AmountReceived, 2000)
	s.want("captured", "committed")
	s.want("voided", "cancelled")
	equal(t, "the voided hold", s.fake.Status(voided), "canceled")
	s.wantLedger("charged 2000")
}

func TestFreeBasketSucceedsAndAPriceThatDoesNotExistIsDeclined(t *testing.T) {
	s := newShop(t, shopConfig{})
	free, listed, unlisted := basket(), basket(), basket()
	*free.LineItems[0].PriceData.UnitAmount = 0
	listed.LineItems[0], unlisted.LineItems[0] = stripe.LineItem{Price: stripefake.Price, Quantity: 3}, stripe.LineItem{Price: "price_no", Quantity: 1}
	noError(t, s.fake.Complete(s.page("free", free)))
	noError(t, s.fake.Complete(s.page("listed", listed)))
	do(s, s.checkout, "unlisted", unlisted, operation.ErrDeclined)
	s.deliver()
	s.want("free", "committed")
	s.want("listed", "committed")
	s.wantLedger("charged 3000")
}

func TestSessionMayComeToAnotherTotalOnlyIfTheRequestAllowsIt(t *testing.T) {
	s := newShop(t, shopConfig{front: rewrite(strings.NewReplacer(`"amount_total":2500`, `"amount_total":2000`).Replace)})
	do(s, s.checkout, "plain", basket(), operation.ErrUnresolved)
	s.want("plain", "unknown conflict")

	promoted := basket()
	promoted.AllowPromotionCodes = true
	noError(t, s.fake.Complete(s.page("promoted", promoted)))
	s.deliver()
	s.want("promoted", "committed")
}
