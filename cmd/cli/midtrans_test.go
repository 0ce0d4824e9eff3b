//go:build unix

package cli

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/adapters/midtrans"
	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
	"github.com/sekali-go/sekali/internal/testdb"
)

// midtransShop is a shop with a kind for each of Midtrans's adapters.
type midtransShop struct {
	*shop
	fake *midtransfake.Server
}

func (f *fixture) startMidtransShop() midtransShop {
	fake := midtransfake.New(midtransfake.Config{})
	return midtransShop{fake: fake, shop: f.startShop(fmt.Sprintf("base_url: %q, secret: %s", f.host(fake), midtransfake.ServerKey), map[string]string{
		"page": "midtrans-snap", "card": "midtrans-charge", "capture": "midtrans-capture", "refund": "midtrans-refund",
	})}
}

// deliver posts Midtrans's notifications. An account has one URL for all of them.
func (s midtransShop) deliver() {
	s.f.Helper()
	for _, event := range s.fake.Notifications() {
		s.as("").send(200, http.MethodPost, "/webhooks/page", string(event))
	}
}

func TestServeTakesAPaymentOnASnapPage(t *testing.T) {
	each(t, func(f *fixture) {
		s := f.startMidtransShop()
		const request = `{"transaction_details":{"gross_amount":50000}}`
		open := func(key string) (op, midtrans.Charge) {
			o := s.post(202, "page", key, request).has(`"redirect_url":"https://midtrans.invalid/snap/`).op()
			return o, decode[midtrans.Charge](f, string(o.Result))
		}

		paid, page := open("paid")
		must(f, s.fake.Choose(page.Token, midtransfake.CardDenied))
		s.deliver()
		s.await("paid", `"transaction_status":"deny"`)
		_, again := open("paid")
		want(f, "the page after a denied card", again.RedirectURL, page.RedirectURL)
		must(f, s.fake.Choose(page.Token, "gopay"))
		must(f, s.fake.Pay(paid.Reference))
		s.deliver()
		s.hears("paid", "committed")
		refund := s.post(200, "refund", "refund", `{"payment":"paid","amount":20000}`).op()

		left, page := open("left")
		must(f, s.fake.Choose(page.Token, "bca_va"))
		s.cancelFromDashboard(left.ID)
		s.hears("left", "cancelled")
		s.post(410, "page", "left", request)

		late, _ := open("late")
		must(f, s.fake.Pay(late.Reference))
		s.cancelFromDashboard(late.ID)
		s.hears("late", "committed")

		must(f, s.fake.Chargeback(late.Reference))
		s.deliver()
		s.hears("late", "reversed")
		s.stop()

		ledger := s.fake.Ledger()
		want(f, "the payment", ledger[paid.Reference], midtransfake.Entry{Movements: 1, Amount: 50000, Status: "partial_refund"})
		want(f, "the refund", ledger[refund.Reference], midtransfake.Entry{Requests: 1, Movements: 1, Amount: 20000})
		want(f, "the cancelled page", ledger[left.Reference], midtransfake.Entry{Status: "expire"})
		want(f, "the cancelled page's flag", f.show(left.ID).Review, "")
	})
}

func TestServeCapturesAndVoidsMidtransHolds(t *testing.T) {
	each(t, func(f *fixture) {
		s := f.startMidtransShop()
		hold := func(kind, key, request string) op { return s.post(202, kind+"?subject=order:"+key, key, request).op() }

		stay := hold("page", "stay", `{"transaction_details":{"gross_amount":50000},"credit_card":{"type":"authorize"},"allow_partial_capture":true}`)
		const capture = `{"payment":"stay","gross_amount":30000}`
		must(f, s.fake.Choose(stay.Reference, "bca_va"))
		s.deliver()
		s.await("stay", `"va_numbers"`)
		s.post(503, "capture?subject=order:stay", "capture", capture) // There is no hold yet.
		must(f, s.fake.Choose(stay.Reference, midtransfake.CardAccepted))

		s.fake.FailCalls(midtransfake.Hold)
		s.post(202, "capture?subject=order:stay", "capture", capture).has(`"detail":"unknown"`)
		s.fake.Release()
		s.deliver()
		s.hears("capture", "committed")
		s.hears("stay", "committed")
		must(f, s.fake.Settle(stay.Reference))
		s.post(200, "refund?subject=order:stay", "refund", `{"payment":"stay","amount":10000}`)

		voided := hold("card", "voided", `{"payment_type":"credit_card","transaction_details":{"gross_amount":50000},
			"credit_card":{"token_id":"`+midtransfake.CardAccepted+`","type":"authorize"}}`)
		s.cancelFromDashboard(voided.ID)
		s.hears("voided", "cancelled")
		s.post(402, "capture", "too-late", `{"payment":"voided","gross_amount":50000}`)
		s.stop()

		want(f, "the steps of the order", len(f.list("--subject", "order:stay")), 3)
		want(f, "the captured hold", s.fake.Ledger()[stay.Reference], midtransfake.Entry{Movements: 1, Amount: 30000, Status: "partial_refund"})
		want(f, "the voided hold", s.fake.Ledger()[voided.Reference], midtransfake.Entry{Requests: 1, Status: "cancel"})
	})
}

func TestServePassesOnACardThatOnlyANotificationHas(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	s := f.startMidtransShop()
	const details = `"transaction_details":{"gross_amount":50000}`
	first := s.post(202, "page", "first", `{`+details+`,"user_id":"u1","credit_card":{"save_card":true}}`).op()
	must(f, s.fake.Choose(first.Reference, midtransfake.CardAccepted))
	events := s.fake.Notifications()
	event := string(events[len(events)-1])
	s.as("").send(200, http.MethodPost, "/webhooks/card", event)
	token := decode[midtrans.Charge](f, event).SavedTokenID
	s.hears("first", "saved "+token)
	s.hears("first", "committed")
	s.post(200, "card", "again", `{"payment_type":"credit_card",`+details+`,"credit_card":{"token_id":"`+token+`"}}`)
	s.stop()
	want(f, "the log has the token", strings.Contains(s.String(), token), false)
}
