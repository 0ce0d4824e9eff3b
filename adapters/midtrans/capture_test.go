package midtrans_test

import (
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/midtrans"
	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// capture runs a capture, and requires its error to match want.
func (f *fixture) capture(name string, held midtrans.Charge, amount int64, want error) engine.Result[midtrans.Charge] {
	f.t.Helper()
	res, err := f.captures.Do(f.t.Context(), key(name), midtrans.CaptureRequest{TransactionID: held.TransactionID, GrossAmount: amount})
	wantError(f.t, err, want)
	return res
}

func TestAHoldOutlastsCancelAfterAndIsCapturedRefundedAndReversed(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	f.charges = register(f, "hasty", midtrans.Charges(f.client), func(k *engine.Kind[midtrans.ChargeRequest, midtrans.Charge]) {
		k.CancelAfter = time.Hour
	})
	held := f.charge("hold", hold(), operation.ErrPending).Value
	f.charge("abandoned", transfer(), operation.ErrPending)
	f.pass(2 * time.Hour)
	f.wantRecord("abandoned", operation.StatusCancelled, "")
	f.wantRecord("hold", operation.StatusPending, "")

	f.fake.FailCalls(midtransfake.DropAnswer)
	captured := f.capture("capture", held, 50000, nil)
	f.notify()
	f.wantRecord("hold", operation.StatusCommitted, "")
	f.wantEntry(captured.Record.Reference(), midtransfake.Entry{Requests: 1, Movements: 1, Amount: 50000})

	must(t, f.fake.Settle(held.OrderID))
	f.refund("refund", held.OrderID, 5000, nil)
	must(t, f.fake.Chargeback(held.OrderID))
	f.notify()
	if f.record("hold").ReversedAt.IsZero() || f.record("capture").ReversedAt.IsZero() {
		t.Error("the chargeback did not reach both the hold and its capture")
	}
}

func TestAPartialCaptureIsAConflictUnlessTheHoldAllowsIt(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	allowed := hold()
	allowed.AllowPartialCapture = true
	for name, request := range map[string]midtrans.ChargeRequest{"allowed": allowed, "unasked": hold()} {
		held := f.charge(name, request, operation.ErrPending).Value
		f.capture(name+" capture", held, 30000, nil)
		f.wantEntry(held.OrderID, midtransfake.Entry{Requests: 1, Movements: 1, Amount: 30000, Status: "capture"})
	}
	f.notify()
	f.wantRecord("unasked", operation.StatusPending, operation.Conflict)
	if got := f.charge("allowed", allowed, nil).Value.GrossAmount; got != "30000.00" {
		t.Errorf("the hold's result has the amount %s", got)
	}
}

func TestCancelVoidsAHoldAndBarsItsCapture(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	held := f.charge("hold", hold(), operation.ErrPending).Value
	f.fake.FailCalls(midtransfake.Hold)
	f.capture("on its way", held, 50000, operation.ErrUnresolved)
	_, err := f.charges.Cancel(t.Context(), key("hold"))
	must(t, err)

	f.fake.Release()
	f.notify()
	f.wantRecord("hold", operation.StatusCancelled, "")
	f.wantRecord("on its way", operation.StatusDeclined, "")
	f.capture("too late", held, 50000, operation.ErrDeclined)
	f.wantEntry(held.OrderID, midtransfake.Entry{Requests: 1, Status: "cancel"})
}

func TestCancelLeavesAHoldThatWasCaptured(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	held := f.charge("hold", hold(), operation.ErrPending).Value
	f.capture("capture", held, 50000, nil)
	f.fake.FailLookups(midtransfake.ErrorBefore) // So the engine goes on to close it.
	_, err := f.charges.Cancel(t.Context(), key("hold"))
	wantError(t, err, operation.ErrCommitted)
	f.wantEntry(held.OrderID, midtransfake.Entry{Requests: 1, Movements: 1, Amount: 50000, Status: "capture"})
}

func TestAVoidThatOvertakesACaptureIsFlagged(t *testing.T) {
	for name, notice := range map[string]func(*fixture){
		"by a notification": (*fixture).notify,
		"with none":         func(f *fixture) { f.pass(5 * time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, midtransfake.Config{})
			held := f.charge("hold", hold(), operation.ErrPending).Value
			f.fake.FailCalls(midtransfake.None, midtransfake.Hold) // Expire is refused, and the void is slow.
			_, err := f.charges.Cancel(t.Context(), key("hold"))
			wantError(t, err, operation.ErrUnresolved)
			f.capture("capture", held, 50000, nil)
			f.fake.Release()
			notice(f)
			f.wantRecord("hold", operation.StatusCancelled, "")
			f.wantRecord("capture", operation.StatusCommitted, operation.Conflict)
		})
	}
}

func TestACaptureThatFailsLeavesTheHoldForAnother(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	held := f.charge("hold", hold(), operation.ErrPending).Value
	f.capture("too large", held, 50001, operation.ErrDeclined)
	f.fake.DenyCaptures(true)
	f.capture("denied", held, 50000, operation.ErrDeclined)
	f.fake.DenyCaptures(false)

	f.fake.FailCalls(midtransfake.DropRequest)
	f.capture("lost", held, 50000, operation.ErrUnresolved)
	f.pass(time.Minute)
	f.pass(absentAfter)
	f.capture("lost", held, 50000, nil)
	f.notify()
	f.wantRecord("too large", operation.StatusDeclined, "")
	f.wantRecord("denied", operation.StatusDeclined, "")
	f.wantEntry(held.OrderID, midtransfake.Entry{Requests: 1, Movements: 1, Amount: 50000, Status: "capture"})
}
