package stripe_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/operation"
)

// parked asks four times, over days, for a refund that awaits approval.
func parked(t *testing.T, front func(http.Handler) http.Handler) (_ *shop, approvalID string) {
	s := newShop(t, shopConfig{absentAfter: time.Minute, front: front})
	request := stripe.RefundRequest{PaymentIntent: s.paid("paid", stripefake.Pays), Amount: new(int64(500))}
	s.fake.RequireApproval(stripefake.CreateRefund)
	for range 4 {
		do(s, s.refund, "k", request, operation.ErrPending)
		s.pass(25 * time.Hour)
	}
	s.want("k", "pending")
	equal(t, "approval requests", len(s.fake.Approvals()), 1)
	return s, s.fake.Approvals()[0]
}

func TestRefundThatAwaitsApprovalIsMadeOnce(t *testing.T) {
	for name, edit := range map[string]*strings.Replacer{
		"as documented":                  strings.NewReplacer(),
		"the refusal names no request":   strings.NewReplacer("approval_request_id", "other"),
		"the request cannot be read":     strings.NewReplacer(`"id":"apreq`, `"other":"`),
		"the refund loses our reference": strings.NewReplacer(stripe.ReferenceKey, "other"),
	} {
		t.Run(name, func(t *testing.T) {
			s, id := parked(t, rewrite(edit.Replace))
			noError(t, s.fake.Complete(id))
			s.deliver()
			s.want("k", "committed")
			equal(t, "provider id", s.record("k").ProviderID, s.fake.Movements()[1].ID)
			s.wantLedger("charged 2500", "refunded 500")
		})
	}
}

func TestRefundThatAReviewerRejectsIsDeclined(t *testing.T) {
	s, id := parked(t, nil)
	noError(t, s.fake.Reject(id))
	s.deliver()
	s.want("k", "declined")
	equal(t, "why", s.record("k").Notes.Reason, "approval_rejected")
	s.wantLedger("charged 2500")
}

func TestCapturesTransfersAndPayoutsAwaitApprovalToo(t *testing.T) {
	s := newShop(t, shopConfig{absentAfter: time.Minute})
	held := do(s, s.charge, "hold", hold(stripefake.Pays), operation.ErrPending).ID
	for _, step := range []stripefake.Step{stripefake.Capture, stripefake.CreateTransfer, stripefake.CreatePayout} {
		s.fake.RequireApproval(step)
	}
	for range 2 {
		do(s, s.capture, "capture", stripe.CaptureRequest{PaymentIntent: held, AmountToCapture: new(int64(2000))}, operation.ErrPending)
		do(s, s.transfer, "transfer", share, operation.ErrPending)
		do(s, s.payout, "payout", wages, operation.ErrPending)
		s.pass(25 * time.Hour)
	}
	for _, id := range s.fake.Approvals() {
		noError(t, s.fake.Complete(id))
	}
	s.deliver()
	noError(t, s.fake.Complete(s.record("payout").ProviderID))
	s.deliver()
	for _, name := range []string{"hold", "capture", "transfer", "payout"} {
		s.want(name, "committed")
	}
	s.wantLedger("charged 2000", "transferred 700", "paid-out 900")
}
