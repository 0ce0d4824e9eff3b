package stripe_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/operation"
)

func TestRefundsTakeWhatRemainsAndNoMore(t *testing.T) {
	s := newShop(t, shopConfig{})
	id := s.paid("paid", stripefake.Pays)
	back := func(name string, amount *int64) (stripe.Refund, error) {
		res, err := s.refund.Do(t.Context(), key(name), stripe.RefundRequest{PaymentIntent: id, Amount: amount})
		return res.Value, err
	}
	equal(t, "a part", must(back("part", new(int64(500)))).Amount, 500)
	_, err := back("too much", new(int64(2001)))
	wantError(t, err, operation.ErrDeclined)
	equal(t, "the rest", must(back("rest", nil)).Amount, 2000)
	refused, err := back("again", nil)
	wantError(t, err, operation.ErrDeclined)
	equal(t, "why", refused.Error.Code, "charge_already_refunded")
	equal(t, "movements", len(s.fake.Movements()), 3)
}

func TestLostRefundIsFoundOnALaterPage(t *testing.T) {
	s := newShop(t, shopConfig{})
	cent := stripe.RefundRequest{PaymentIntent: s.paid("paid", stripefake.Pays), Amount: new(int64(1))}
	s.fake.Fail(stripefake.CreateRefund, stripefake.DropAnswer)
	s.fake.Fail(stripefake.ListRefunds, stripefake.ErrorBefore)
	_, err := s.refund.Do(t.Context(), key("lost"), cent)
	wantError(t, err, operation.ErrUnresolved)
	for i := range 101 {
		must(s.refund.Do(t.Context(), key(fmt.Sprint(i)), cent))
	}
	res, err := s.refund.Check(t.Context(), key("lost"))
	noError(t, err)
	equal(t, "the refund", res.Value.ID, s.fake.Movements()[1].ID)
	equal(t, "refunds sent", len(s.fake.Requests(stripefake.CreateRefund)), 102)
}

func TestRefundThatIsNotFoundIsNeverSentAgain(t *testing.T) {
	s := newShop(t, shopConfig{})
	request := stripe.RefundRequest{PaymentIntent: s.paid("paid", stripefake.Pays), Amount: new(int64(500))}
	s.fake.Fail(stripefake.CreateRefund, stripefake.ErrorThenAct)
	for range 3 {
		_, err := s.refund.Do(t.Context(), key("k"), request)
		wantError(t, err, operation.ErrUnresolved)
		s.pass(25 * time.Hour)
	}
	s.fake.Release()
	s.deliver()
	equal(t, "status", s.record("k").Status, operation.StatusCommitted)
	equal(t, "refunds sent", len(s.fake.Requests(stripefake.CreateRefund)), 1)
}

func TestRefundOfADisputedPaymentIsDeclinedAndALowBalanceIsNot(t *testing.T) {
	s := newShop(t, shopConfig{failures: 1})
	request := stripe.RefundRequest{PaymentIntent: s.paid("paid", stripefake.Pays)}
	s.fake.Refuse(stripefake.CreateRefund, 400, "refund_disputed_payment")
	equal(t, "why", do(s, s.refund, "disputed", request, operation.ErrDeclined).Error.Code, "refund_disputed_payment")

	s.fake.Refuse(stripefake.CreateRefund, 400, "balance_insufficient") // Stripe replays it under its key.
	do(s, s.refund, "low", request, operation.ErrNoEffect)
	do(s, s.refund, "low", request, nil)
	s.wantLedger("charged 2500", "refunded 2500")
}

func TestRefundThatTheBankSendsBackIsFlaggedAndFollowed(t *testing.T) {
	s := newShop(t, shopConfig{})
	id := do(s, s.refund, "k", stripe.RefundRequest{PaymentIntent: s.paid("paid", stripefake.Pays)}, nil).ID
	s.deliver()
	s.pass(time.Hour)
	noError(t, s.fake.ReturnRefund(id))
	s.deliver()
	s.want("k", "committed conflict")

	noError(t, s.fake.Reject(id)) // Its event is lost.
	s.pass(25 * time.Hour)
	s.want("k", reversed)
}
