package midtrans_test

import (
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/midtrans"
	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
	"github.com/sekali-go/sekali/operation"
)

func TestARefundIsPendingUntilTheBankConfirmsIt(t *testing.T) {
	f := newFixture(t, midtransfake.Config{RefundLag: 24 * time.Hour})
	order := f.settled("pay")
	f.refund("refund", order, 5000, operation.ErrPending)
	f.pass(23 * time.Hour)
	f.notify()
	f.wantRecord("refund", operation.StatusPending, "")

	f.ahead.Add(int64(time.Hour)) // No lookup falls due, so it takes the second notification.
	f.notify()
	f.wantRecord("refund", operation.StatusCommitted, "")
	f.wantEntry(f.record("refund").Reference(), midtransfake.Entry{Requests: 1, Movements: 1, Amount: 5000})
}

func TestTheWaitForTheBankIsBounded(t *testing.T) {
	f := newFixture(t, midtransfake.Config{RefundLag: 1000 * time.Hour})
	order := f.settled("pay")
	f.refund("waits", order, 5000, operation.ErrPending)
	f.pass(71 * time.Hour)
	f.wantRecord("waits", operation.StatusPending, "")
	f.pass(2 * time.Hour)
	f.wantRecord("waits", operation.StatusCommitted, "")

	client, err := midtrans.NewClient(midtrans.Config{BaseURL: serve(t, f.fake), ServerKey: midtransfake.ServerKey, RefundWait: -1})
	must(t, err)
	f.refunds = register(f, "no wait", midtrans.Refunds(client))
	f.refund("answered", order, 5000, nil)
	f.fake.FailCalls(midtransfake.DropAnswer)
	f.refund("looked up", order, 5000, nil)
}

func TestARefundThatMayPassLaterIsTriedAgainUnderItsKey(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	for name, why := range map[string]midtransfake.RefundRefusal{
		"low balance": midtransfake.LowBalance, "closed hours": midtransfake.ClosedHours, "not settled": 0,
	} {
		order := f.charge("pay before "+name, card(midtransfake.CardAccepted), nil).Value.OrderID
		if f.fake.RefuseRefunds(why); why != 0 {
			must(t, f.fake.Settle(order))
		}
		refundKey := f.refund(name, order, 5000, operation.ErrNoEffect).Record.Reference()
		f.fake.RefuseRefunds(0)
		f.pass(25 * time.Hour)
		f.refund(name, order, 5000, nil)
		f.wantEntry(refundKey, midtransfake.Entry{Requests: 2, Movements: 1, Amount: 5000})
	}
}

func TestARefundThatCanNeverPassIsDeclined(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	disputed := f.settled("disputed")
	must(t, f.fake.Chargeback(disputed))
	for name, res := range map[string]*operation.Record{
		"too large":    f.refund("too large", f.settled("pay"), 50001, operation.ErrDeclined).Record,
		"charged back": f.refund("charged back", disputed, 5000, operation.ErrDeclined).Record,
	} {
		f.wantRecord(name, operation.StatusDeclined, "")
		f.wantEntry(res.Reference(), midtransfake.Entry{Requests: 1})
	}
}

func TestARefundKeyThatMidtransHasAlreadyIsFound(t *testing.T) {
	f := newFixture(t, midtransfake.Config{RefuseRepeatedRefundKey: true})
	attempt := refundAttempt{Reference: "key", Request: midtrans.RefundRequest{OrderID: f.settled("pay")}}
	for range 2 {
		out, err := midtrans.Refunds(f.client).Call(t.Context(), attempt)
		wantVerdict(t, "Call", out, err, succeeded)
		f.pass(time.Hour) // Midtrans forgets the Idempotency-Key.
	}
	f.wantEntry("key", midtransfake.Entry{Requests: 2, Movements: 1, Amount: 50000})
}
