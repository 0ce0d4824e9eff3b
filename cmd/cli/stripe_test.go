//go:build unix

package cli

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
)

// stripeShop is a shop with a kind for each of Stripe's adapters.
type stripeShop struct {
	*shop
	fake *stripefake.Server
}

func (f *fixture) startStripeShop() stripeShop {
	fake := stripefake.New(stripefake.Config{})
	account := fmt.Sprintf("base_url: %q, secret: sk_test_x, webhook_secret: whsec_test", f.host(fake))
	return stripeShop{fake: fake, shop: f.startShop(account, map[string]string{
		"page": "stripe-checkout", "card": "stripe-payment", "capture": "stripe-capture", "refund": "stripe-refund",
		"transfer": "stripe-transfer", "payout": "stripe-payout",
	})}
}

// after fails the test if an act on the fake did, and posts the events to one kind's URL.
func (s stripeShop) after(err error) {
	s.f.Helper()
	must(s.f, err)
	for _, event := range s.fake.TakeEvents() {
		s.as("").send(200, http.MethodPost, "/webhooks/page", string(event.Body),
			"Stripe-Signature", stripefake.Sign("whsec_test", time.Now(), event.Body))
	}
}

func (s stripeShop) pay(sessionID, method string) string {
	s.f.Helper()
	id, err := s.fake.Pay(sessionID, method)
	must(s.f, err)
	return id
}

// end stops the gateway, and checks every movement of money.
func (s stripeShop) end(ledger string) {
	s.f.Helper()
	s.stop()
	var got []string
	for _, m := range s.fake.Movements() {
		got = append(got, fmt.Sprint(m.Kind, " ", m.Amount))
	}
	want(s.f, "the ledger", strings.Join(got, ", "), ledger)
}

const stripeBasket = `"success_url":"https://shop.example/done",
	"line_items":[{"quantity":2,"price_data":{"currency":"usd","unit_amount":1250,"product_data":{"name":"A kettle"}}}]`

func TestServeTakesAPaymentThroughCheckout(t *testing.T) {
	each(t, func(f *fixture) {
		s := f.startStripeShop()
		const request = "{" + stripeBasket + "}"
		open := func(key string) (operationID, sessionID string) {
			o := s.post(202, "page", key, request).has(`"url":"https://checkout.stripe.example/`).op()
			return o.ID, decode[stripe.Session](f, string(o.Result)).ID
		}

		_, session := open("paid")
		s.pay(session, stripefake.Declines)
		s.post(503, "refund", "refund", `{"payment":"paid","amount":500}`).has("it is pending")
		intent := s.pay(session, stripefake.Pays)
		s.after(nil)
		s.hears("paid", "committed")
		s.post(200, "refund", "refund", `{"payment":"paid","amount":500}`).has(intent)

		left, session := open("left")
		s.cancelFromDashboard(left)
		s.hears("left", "cancelled")
		s.post(410, "page", "left", request)
		want(f, "the cancelled session", s.fake.Status(session), "expired")

		late, session := open("late")
		intent = s.pay(session, stripefake.Pays)
		s.cancelFromDashboard(late)
		s.hears("late", "committed")

		s.after(s.fake.Dispute(intent))
		s.after(s.fake.LoseDispute(intent))
		s.hears("late", "reversed")
		s.end("charged 2500, refunded 500, charged 2500, dispute-lost 2500")
	})
}

func TestServeCapturesAndVoidsStripeHolds(t *testing.T) {
	each(t, func(f *fixture) {
		s := f.startStripeShop()
		stay := s.post(202, "page?subject=order:stay", "stay", `{"payment_intent_data":{"capture_method":"manual"},`+stripeBasket+"}").op()
		const capture = `{"payment":"stay","amount_to_capture":2000}`
		s.post(503, "capture?subject=order:stay", "capture", capture) // There is no hold yet.
		s.pay(decode[stripe.Session](f, string(stay.Result)).ID, stripefake.Pays)

		s.fake.Fail(stripefake.Capture, stripefake.Hold)
		s.post(202, "capture?subject=order:stay", "capture", capture).has(`"detail":"unknown"`)
		s.fake.Release()
		s.after(nil)
		s.hears("capture", "committed")
		s.hears("stay", "committed")
		s.post(200, "refund?subject=order:stay", "by the hold", `{"payment":"stay","amount":300}`)
		s.post(200, "refund?subject=order:stay", "by the capture", `{"payment":"capture"}`)

		voided := s.post(202, "card", "voided", `{"amount":2500,"currency":"usd","payment_method":"pm_card_visa","capture_method":"manual"}`).op()
		s.cancelFromDashboard(voided.ID)
		s.hears("voided", "cancelled")
		s.post(402, "capture", "too late", `{"payment":"voided"}`)
		s.post(402, "card", "no such card", `{"amount":2500,"currency":"usd","payment_method":"pm_missing"}`).has("resource_missing (payment_method)")
		s.end("charged 2000, refunded 300, refunded 1700")
		want(f, "the steps of the order", len(f.list("--subject", "order:stay")), 4)
		want(f, "the flag of a hold that was captured in part", f.show(stay.ID).Review, "")
	})
}

func TestServeTransfersAndPaysOut(t *testing.T) {
	each(t, func(f *fixture) {
		s := f.startStripeShop()
		s.fake.Fail(stripefake.CreateTransfer, stripefake.ErrorThenAct)
		s.post(202, "transfer", "share", `{"amount":700,"currency":"usd","destination":"acct_seller"}`).has(`"detail":"unknown"`)
		s.fake.Release()
		s.after(nil)
		s.hears("share", "committed")
		s.after(s.fake.ReverseTransfer(s.fake.Movements()[0].ID, 700))
		s.hears("share", "reversed")

		const request = `{"amount":900,"currency":"usd","stripe_account":"acct_seller"}`
		payout := decode[stripe.Payout](f, string(s.post(202, "payout", "wages", request).op().Result)).ID
		s.after(s.fake.Complete(payout))
		s.hears("wages", "committed")
		s.after(s.fake.Reject(payout))
		s.hears("wages", "reversed")

		s.cancelFromDashboard(s.post(202, "payout", "a slip", request).op().ID)
		s.hears("a slip", "cancelled")
		s.end("transferred 700, transfer-reversed 700, paid-out 900, payout-returned 900")
	})
}
