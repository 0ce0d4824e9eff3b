package midtrans_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/midtrans"
	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func threeDSecure() midtrans.ChargeRequest {
	request := card(midtransfake.CardAccepted)
	request.CreditCard.Authentication = true
	return request
}

func TestInstructionsSurviveLaterLookups(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	for name, c := range map[string]struct {
		request midtrans.ChargeRequest
		has     func(midtrans.Charge) bool
	}{
		"3-D Secure": {threeDSecure(), func(c midtrans.Charge) bool { return c.RedirectURL != "" }},
		"BCA":        {transfer(), func(c midtrans.Charge) bool { return len(c.VANumbers) == 1 }},
		"Permata":    {method("bank_transfer", `{"bank":"permata"}`), func(c midtrans.Charge) bool { return c.PermataVANumber != "" }},
		"Mandiri":    {method("echannel", `{"bill_info1":"a","bill_info2":"b"}`), func(c midtrans.Charge) bool { return c.BillKey != "" }},
		"QRIS":       {method("qris", `{}`), func(c midtrans.Charge) bool { return c.QRString != "" && len(c.Actions) == 1 }},
		"GoPay":      {method("gopay", `{}`), func(c midtrans.Charge) bool { return len(c.Actions) == 2 }},
		"ShopeePay":  {method("shopeepay", `{}`), func(c midtrans.Charge) bool { return len(c.Actions) == 1 }},
		"Indomaret":  {method("cstore", `{"store":"indomaret"}`), func(c midtrans.Charge) bool { return c.PaymentCode != "" }},
	} {
		first := f.charge(name, c.request, operation.ErrPending).Value
		later, err := f.charges.Check(t.Context(), key(name))
		wantError(t, err, operation.ErrPending)
		if !c.has(first) || !reflect.DeepEqual(later.Value, first) {
			t.Errorf("%s: first %+v\nlater %+v", name, first, later.Value)
		}
		must(t, f.fake.Pay(first.OrderID))
		f.pass(time.Minute)
		f.wantRecord(name, operation.StatusCommitted, "")
	}
}

func TestALostAnswerIsSettledByALookup(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	f.fake.FailCalls(midtransfake.DropAnswer, midtransfake.DropAnswer, midtransfake.DropAnswer)
	paid := f.charge("pay", card(midtransfake.CardAccepted), nil).Value
	must(t, f.fake.Settle(paid.OrderID))
	for name, amount := range map[string]int64{"first": 5000, "second": 7000} {
		res, err := f.refunds.Do(t.Context(), key(name), midtrans.RefundRequest{TransactionID: paid.TransactionID, Amount: &amount})
		must(t, err)
		f.wantEntry(res.Value.RefundKey, midtransfake.Entry{Requests: 1, Movements: 1, Amount: amount})
	}
	f.wantEntry(paid.OrderID, midtransfake.Entry{Requests: 1, Movements: 1, Amount: 50000, Status: "partial_refund"})
}

func TestARefundWithNoAmountReturnsEverything(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	res, err := f.refunds.Do(t.Context(), key("refund"), midtrans.RefundRequest{OrderID: f.settled("pay")})
	must(t, err)
	f.wantEntry(res.Value.RefundKey, midtransfake.Entry{Requests: 1, Movements: 1, Amount: 50000})
}

func TestARefundThatTheBankDeniesIsDeclined(t *testing.T) {
	f := newFixture(t, midtransfake.Config{CodesInHTTP: true})
	request := midtrans.RefundRequest{OrderID: f.settled("pay"), Amount: new(int64(5000))}
	_, err := f.refunds.Do(t.Context(), key("first"), request)
	must(t, err)
	f.fake.DenyRefunds(true)
	res, err := f.refunds.Do(t.Context(), key("second"), request)
	wantError(t, err, operation.ErrDeclined)
	f.wantEntry(res.Record.Reference(), midtransfake.Entry{Requests: 1})
}

func TestCancelExpiresAPendingCharge(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	for name, fault := range map[string]midtransfake.Fault{"answered": midtransfake.None, "answer lost": midtransfake.DropAnswer} {
		order := f.charge(name, transfer(), operation.ErrPending).Value.OrderID
		f.fake.FailCalls(fault)
		_, err := f.charges.Cancel(t.Context(), key(name))
		if fault != midtransfake.None {
			wantError(t, err, operation.ErrUnresolved)
			f.pass(time.Minute)
		}
		f.wantRecord(name, operation.StatusCancelled, "")
		f.wantEntry(order, midtransfake.Entry{Requests: 1, Status: "expire"})
	}
}

func TestCancelNeverVoidsACapturedCard(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	order := f.charge("pay", threeDSecure(), operation.ErrPending).Value.OrderID
	must(t, f.fake.Pay(order))
	f.fake.FailLookups(midtransfake.ErrorBefore) // So the engine goes on to close it.
	_, err := f.charges.Cancel(t.Context(), key("pay"))
	wantError(t, err, operation.ErrCommitted)
	f.wantEntry(order, midtransfake.Entry{Requests: 1, Movements: 1, Amount: 50000, Status: "capture"})
}

func TestAChargeThatIsNotFoundIsNotClosed(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	f.fake.FailCalls(midtransfake.Hold)
	order := f.charge("pay", card(midtransfake.CardAccepted), operation.ErrUnresolved).Record.Reference()
	f.pass(time.Minute)
	_, err := f.charges.Cancel(t.Context(), key("pay"))
	wantError(t, err, operation.ErrUnresolved)

	f.fake.Release()
	f.pass(time.Minute)
	f.wantRecord("pay", operation.StatusCommitted, "")
	f.wantEntry(order, midtransfake.Entry{Requests: 1, Movements: 1, Amount: 50000, Status: "capture"})
}

func TestACallThatLandsAfterItsRetryExpiredIsFlagged(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	f.fake.FailCalls(midtransfake.Hold)
	f.charge("pay", transfer(), operation.ErrUnresolved)
	f.pass(time.Minute)
	f.pass(absentAfter) // Which is untrue of this call.
	order := f.charge("pay", transfer(), operation.ErrPending).Value.OrderID
	_, err := f.charges.Cancel(t.Context(), key("pay"))
	wantError(t, err, operation.ErrUnresolved)

	f.fake.Release()
	f.pass(time.Second)
	must(t, f.fake.Pay(order))
	f.notify()
	if r := f.record("pay"); r.Review != operation.Conflict {
		t.Fatalf("it is %s with review %q, want a conflict", r.Status, r.Review)
	}
}

func TestAnUnpaidChargeIsDeclinedWhenItExpires(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	f.charge("pay", transfer(), operation.ErrPending)
	f.pass(25 * time.Hour)
	if got := f.charge("pay", transfer(), operation.ErrDeclined).Value.TransactionStatus; got != "expire" {
		t.Errorf("transaction_status = %q", got)
	}
}

func TestBadRequestsAreDeclinedAndLeaveTheBreakerShut(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	f.charges = register(f, "guarded", midtrans.Charges(f.client), func(k *engine.Kind[midtrans.ChargeRequest, midtrans.Charge]) {
		k.Breaker = engine.Breaker{Failures: 1, Cooldown: time.Hour}
	})
	for code, request := range map[string]midtrans.ChargeRequest{
		"400": method("bank_transfer", `{"bank":"nowhere"}`), "411": card("stale"),
		"410": method("gopay", `{"account_id":"`+midtransfake.BlockedGoPayAccount+`"}`),
	} {
		res := f.charge(code, request, operation.ErrDeclined)
		if f.wantEntry(res.Record.Reference(), midtransfake.Entry{Requests: 1}); res.Value.StatusCode != code {
			t.Errorf("the result has the code %q, want %s", res.Value.StatusCode, code)
		}
	}
	f.charge("good", card(midtransfake.CardAccepted), nil)
}

func TestADuplicateOrderIsNeverDeclinedOrWithoutEffect(t *testing.T) {
	for name, lag := range map[string]time.Duration{"status shows it": 0, "status lags": 3 * absentAfter} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, midtransfake.Config{StatusLag: lag})
			f.charges = register(f, "forgetful", midtrans.Charges(clientOf(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost { // The order was paid before, by a call that the database has lost.
					body, _ := io.ReadAll(r.Body)
					r.Header.Del("Idempotency-Key")
					r.Body = io.NopCloser(bytes.NewReader(body))
					f.fake.ServeHTTP(httptest.NewRecorder(), r)
					r.Body = io.NopCloser(bytes.NewReader(body))
				}
				f.fake.ServeHTTP(w, r)
			}))))
			res, _ := f.charges.Do(t.Context(), key("pay"), card(midtransfake.CardAccepted))
			for range 4 {
				if status := f.record("pay").Status; status.State() == operation.StateFailed {
					t.Fatalf("it is %s", status)
				}
				f.pass(absentAfter)
			}
			f.notify()
			f.wantRecord("pay", operation.StatusCommitted, "")
			f.wantEntry(res.Record.Reference(), midtransfake.Entry{Requests: 2, Movements: 1, Amount: 50000, Status: "capture"})
		})
	}
}

func TestASavedCardIsChargedAgain(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	first := card(midtransfake.CardAccepted)
	first.CreditCard.SaveTokenID = true
	again := card(f.charge("first", first, nil).Value.SavedTokenID)
	again.CreditCard.InitiatedBy = "merchant"
	order := f.charge("again", again, nil).Value.OrderID
	f.wantEntry(order, midtransfake.Entry{Requests: 1, Movements: 1, Amount: 50000, Status: "capture"})
}

func TestACardSavedAfter3DSecureComesWithItsNotification(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	first := threeDSecure()
	first.CreditCard.SaveTokenID = true
	order := f.charge("first", first, operation.ErrPending).Value.OrderID
	f.notify()
	must(t, f.fake.Pay(order))

	saved, failure := map[string]string{}, errors.New("the shop's database is down")
	client, err := midtrans.NewClient(midtrans.Config{
		BaseURL: serve(t, f.fake), ServerKey: midtransfake.ServerKey,
		OnSavedCard: func(_ context.Context, c midtrans.Charge) error { saved[c.OrderID] = c.SavedTokenID; return failure },
	})
	must(t, err)
	handler, event := midtrans.Webhook(f.env.Engine, client), f.fake.Notifications()[0]
	if code := post(handler, "/", bytes.Replace(event, []byte("50000"), []byte("1"), 1)); code != http.StatusBadRequest || len(saved) > 0 {
		t.Fatalf("a bad signature got %d, and saved %v", code, saved)
	}
	if code := post(handler, "/", event); code != http.StatusServiceUnavailable || f.record("first").Notes.HintedAt.IsZero() {
		t.Fatalf("a card that was not stored got %d, or cost the payment its hint", code)
	}
	failure = nil
	if code := post(handler, "/", event); code != http.StatusOK {
		t.Fatalf("it got %d", code)
	}
	f.charge("again", card(saved[order]), nil)
}
