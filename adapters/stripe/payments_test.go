package stripe_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func TestLostAnswerToAConfirmSettlesByLookup(t *testing.T) {
	s := newShop(t, shopConfig{})
	s.fake.Fail(stripefake.Confirm, stripefake.DropAnswer)
	id := s.paid("k", stripefake.Pays)
	equal(t, "the replay", s.paid("k", stripefake.Pays), id)
	equal(t, "confirms", len(s.fake.Requests(stripefake.Confirm)), 1)
	equal(t, "movements", len(s.fake.Movements()), 1)
	equal(t, "provider id", s.record("k").ProviderID, s.fake.Movements()[0].ID)
}

func TestLostCreateHasNoEffectAndSendsNoConfirm(t *testing.T) {
	s := newShop(t, shopConfig{})
	s.fake.Fail(stripefake.Create, stripefake.ErrorAfter)
	_, err := s.charge.Do(t.Context(), key("k"), pay(stripefake.Pays))
	wantError(t, err, operation.ErrNoEffect)
	_, err = s.charge.Check(t.Context(), key("k"))
	wantError(t, err, operation.ErrNoEffect)
	equal(t, "confirms", len(s.fake.Requests(stripefake.Confirm)), 0)
	s.paid("k", stripefake.Pays)
	equal(t, "movements", len(s.fake.Movements()), 1)
}

func TestLateConfirmCannotChargeAClosedAttempt(t *testing.T) {
	s := newShop(t, shopConfig{})
	s.fake.Fail(stripefake.Confirm, stripefake.Hold)
	_, err := s.charge.Do(t.Context(), key("k"), pay(stripefake.Pays))
	wantError(t, err, operation.ErrUnresolved)
	equal(t, "cancels before the deadline", len(s.fake.Requests(stripefake.Cancel)), 0)

	s.pass(time.Minute)
	equal(t, "status", s.record("k").Status, operation.StatusNoEffect)
	s.paid("k", stripefake.Pays)
	s.fake.Release()
	s.deliver()
	equal(t, "movements", len(s.fake.Movements()), 1)
	equal(t, "review", s.record("k").Review, "")
}

func TestDeclineIsFinalOnlyOnceTheIntentIsCanceled(t *testing.T) {
	s := newShop(t, shopConfig{})
	s.fake.Fail(stripefake.Cancel, stripefake.ErrorBefore) // Stripe stores this 500 under its key.
	_, err := s.charge.Do(t.Context(), key("k"), pay(stripefake.Declines))
	wantError(t, err, operation.ErrUnresolved)

	s.pass(time.Minute)
	res, err := s.charge.Do(t.Context(), key("k"), pay(stripefake.Declines))
	wantError(t, err, operation.ErrDeclined)
	equal(t, "the intent", s.fake.Status(res.Value.ID), "canceled")
	equal(t, "why", *res.Value.LastPaymentError, stripe.Problem{Type: "card_error", Code: "card_declined", DeclineCode: "generic_decline"})
	equal(t, "confirms", len(s.fake.Requests(stripefake.Confirm)), 1)
}

func TestDeclineThatLandsJustBeforeTheCancelIsFinal(t *testing.T) {
	for name, fault := range map[string]stripefake.Fault{"answered": stripefake.None, "answer lost": stripefake.DropAnswer} {
		t.Run(name, func(t *testing.T) {
			var s *shop
			s = newShop(t, shopConfig{front: before("/cancel", func() { s.fake.Release() })})
			s.fake.Fail(stripefake.Confirm, stripefake.Hold)
			s.fake.Fail(stripefake.Cancel, fault)
			_, err := s.charge.Do(t.Context(), key("k"), pay(stripefake.Declines))
			wantError(t, err, operation.ErrUnresolved)
			s.pass(time.Minute)
			s.pass(time.Minute)

			res, err := s.charge.Do(t.Context(), key("k"), pay(stripefake.Declines))
			wantError(t, err, operation.ErrDeclined)
			equal(t, "the intent", s.fake.Status(res.Value.ID), "canceled")
			equal(t, "confirms", len(s.fake.Requests(stripefake.Confirm)), 1)
		})
	}
}

func TestDeclineKeepsItsCodeThoughTheCancelsAnswerIsLost(t *testing.T) {
	s := newShop(t, shopConfig{})
	s.fake.Fail(stripefake.Cancel, stripefake.DropAnswer)
	_, err := s.charge.Do(t.Context(), key("k"), pay(stripefake.Declines))
	wantError(t, err, operation.ErrUnresolved)
	s.pass(time.Minute)
	res, err := s.charge.Do(t.Context(), key("k"), pay(stripefake.Declines))
	wantError(t, err, operation.ErrDeclined)
	equal(t, "it says why", res.Value.LastPaymentError != nil, true)
}

func TestPendingPaymentEndsAsTheCustomerLeavesIt(t *testing.T) {
	for name, request := range map[string]stripe.PaymentRequest{
		"3DS": pay(stripefake.Authenticates), "bank": pay(stripefake.Processes), "hold": hold(stripefake.Pays),
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, shopConfig{})
			ids := map[string]string{}
			for _, name := range []string{"completed", "rejected", "cancelled"} {
				res, err := s.charge.Do(t.Context(), key(name), request)
				wantError(t, err, operation.ErrPending)
				ids[name] = res.Value.ID
			}
			s.pass(time.Hour)
			equal(t, "cancels while they wait", len(s.fake.Requests(stripefake.Cancel)), 0)

			noError(t, s.fake.Complete(ids["completed"]))
			noError(t, s.fake.Reject(ids["rejected"]))
			s.deliver()
			equal(t, "completed", s.record("completed").Status, operation.StatusCommitted)
			equal(t, "rejected", s.record("rejected").Status, operation.StatusDeclined)
			equal(t, "the rejected intent", s.fake.Status(ids["rejected"]), "canceled")

			_, err := s.charge.Cancel(t.Context(), key("cancelled"))
			equal(t, "cancelled", err == nil, name != "bank") // A bank debit cannot be stopped.
			equal(t, "canceled at Stripe", s.fake.Status(ids["cancelled"]) == "canceled", name != "bank")
			equal(t, "movements", len(s.fake.Movements()), 1)
		})
	}
}

func TestMethodThatDoesNotExistIsDeclinedAtOnce(t *testing.T) {
	s := newShop(t, shopConfig{failures: 1})
	must(s.charge.Submit(t.Context(), key("k"), pay("pm_missing"), engine.Exclusive("order:42")))
	s.Drain()
	s.want("k", "declined")
	equal(t, "it says why", strings.Contains(s.record("k").Notes.Reason, "resource_missing (payment_method)"), true)
	_, err := s.charge.Do(t.Context(), key("another card"), pay(stripefake.Pays), engine.Exclusive("order:42"))
	noError(t, err)
	s.wantLedger("charged 2500")
}

func TestConfirmThatStripeRefusesForGoodIsDeclinedAndClosed(t *testing.T) {
	s := newShop(t, shopConfig{failures: 1})
	for _, code := range []string{"payment_intent_incompatible_payment_method", "payment_intent_mandate_invalid", "parameter_unknown"} {
		s.fake.Refuse(stripefake.Confirm, 400, code)
		refused := do(s, s.charge, code, pay(stripefake.Pays), operation.ErrDeclined)
		equal(t, "why", refused.LastPaymentError.Code, code)
		equal(t, "the intent", s.fake.Status(refused.ID), "canceled")
	}
	s.paid("the breaker is shut", stripefake.Pays)
	s.wantLedger("charged 2500")
}

func TestErrorOnRequiresActionDeclinesOnlyAPaymentThatNeedsOne(t *testing.T) {
	s := newShop(t, shopConfig{})
	unattended := func(method string) stripe.PaymentRequest {
		request := pay(method)
		request.ErrorOnRequiresAction = true
		return request
	}
	do(s, s.charge, "plain", unattended(stripefake.Pays), nil)
	id := do(s, s.charge, "3DS", unattended(stripefake.Authenticates), operation.ErrDeclined).ID
	equal(t, "the intent", s.fake.Status(id), "canceled")
	s.fake.Fail(stripefake.Confirm, stripefake.DropAnswer)
	do(s, s.charge, "3DS, and the answer is lost", unattended(stripefake.Authenticates), operation.ErrDeclined)
	s.wantLedger("charged 2500")
}

func TestRedirectsAreBarredOnlyWhereStripeWouldNeedAReturnURL(t *testing.T) {
	s := newShop(t, shopConfig{})
	offSession := pay(stripefake.Pays)
	offSession.OffSession = true
	do(s, s.charge, "on", pay(stripefake.Pays), nil)
	do(s, s.charge, "off", offSession, nil)
	for i, want := range []string{"never", ""} {
		equal(t, "allow_redirects", s.fake.Requests(stripefake.Create)[i].Form.Get("automatic_payment_methods[allow_redirects]"), want)
	}
}

func TestConfirmThatReceivesLessThanItsAmountIsAConflict(t *testing.T) {
	s := newShop(t, shopConfig{front: rewrite(strings.NewReplacer(`"amount_received":2500`, `"amount_received":500`).Replace)})
	do(s, s.charge, "k", pay(stripefake.Pays), operation.ErrUnresolved)
	s.want("k", "unknown conflict")
}

func TestClientSecretReachesOnlyWhoeverAsksForIt(t *testing.T) {
	for returnURL, kind := range map[string]string{"": "use_stripe_sdk", "https://shop.example/done": "redirect_to_url"} {
		s := newShop(t, shopConfig{})
		request := pay(stripefake.Authenticates)
		request.ReturnURL = returnURL
		res, pending := s.charge.Do(t.Context(), key("k"), request)
		wantError(t, pending, operation.ErrPending)
		equal(t, "the stored action", res.Value.NextAction.Type, kind)

		action := must(s.client.Action(t.Context(), "shop", res.Value.ID))
		if !action.Needed() || !strings.HasPrefix(action.ClientSecret(), res.Value.ID+"_secret_") ||
			!strings.Contains(string(action.NextAction()), action.ClientSecret()) {
			t.Fatalf("the action lacks what a browser needs: %q, %s", action.ClientSecret(), action.NextAction())
		}

		s.pass(time.Minute)
		slog.New(slog.NewJSONHandler(&s.log, nil)).Info("", "action", action)
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
			_, _ = fmt.Fprintf(&s.log, verb+verb+verb, action, &action, struct{ hidden stripe.Action }{action})
		}
		record := s.record("k")
		seen := fmt.Sprint(s.log.String(), pending, string(record.Result), string(must(json.Marshal(record.Notes))))
		if strings.Contains(seen, "_secret_") || strings.Contains(seen, secret) {
			t.Errorf("a secret shows in %s", seen)
		}

		noError(t, s.fake.Reject(res.Value.ID))
		action = must(s.client.Action(t.Context(), "shop", res.Value.ID))
		equal(t, "once it has failed", fmt.Sprint(action.Needed(), action.ClientSecret(), action.Status), "falserequires_payment_method")
	}
}
