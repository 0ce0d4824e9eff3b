// Package mocktest checks the Stripe adapter's requests against stripe-mock,
// which validates them by Stripe's OpenAPI file. It is a module of its own, so
// that users of sekali do not depend on stripe-mock.
package mocktest

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stripe/stripe-mock/embedded"
	"github.com/stripe/stripe-mock/server"

	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

const reference = "0123456789abcdef0123456789abcdef-a1b2c3"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var mock = sync.OnceValue(func() *server.StubServer {
	spec, fixtures := must(server.LoadSpec(embedded.OpenAPISpec, "")), must(server.LoadFixtures(embedded.OpenAPIFixtures, ""))
	return must(server.NewStubServer(fixtures, spec, false, false))
})

// peer is stripe-mock on loopback. It notes each request, and the body of a refusal.
type peer struct {
	client *stripe.Client
	// paid turns the mock's sample intent, which is never confirmed, into one that succeeded.
	paid bool
	mu   sync.Mutex
	seen []string
}

func newPeer(t *testing.T) *peer {
	p, stub := &peer{}, mock()
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		recorded := httptest.NewRecorder()
		stub.HandleRequest(recorded, r)
		line, body := r.Method+" "+r.URL.Path, recorded.Body.Bytes()
		if recorded.Code != http.StatusOK {
			line += " refused: " + string(body)
		}
		// The mock's lists have one page, so this draws out the request for a second.
		var list map[string]any
		if json.Unmarshal(body, &list) == nil && list["object"] == "list" {
			if list["has_more"] = !r.URL.Query().Has("starting_after"); list["has_more"] == false {
				list["data"] = []any{}
			}
			body = must(json.Marshal(list))
		}
		if p.paid && list["object"] == "payment_intent" {
			list["status"], list["latest_charge"] = "succeeded", "ch_1"
			body = must(json.Marshal(list))
		}
		p.mu.Lock()
		p.seen = append(p.seen, line)
		p.mu.Unlock()
		w.WriteHeader(recorded.Code)
		_, _ = w.Write(body)
	}))
	t.Cleanup(s.Close)
	p.client = must(stripe.New(stripe.Config{Secret: "sk_test_123", Account: "acct_123", BaseURL: s.URL}))
	return p
}

func (p *peer) want(t *testing.T, want ...string) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Equal(p.seen, want) {
		t.Errorf("requests:\n%s\nwant:\n%s", strings.Join(p.seen, "\n"), strings.Join(want, "\n"))
	}
}

func attemptOf[Req any](t *testing.T, request string) engine.Attempt[Req] {
	attempt := engine.Attempt[Req]{Subject: "order:42", Reference: reference}
	if err := json.Unmarshal([]byte(request), &attempt.Request); err != nil {
		t.Fatal(err)
	}
	return attempt
}

const (
	fullPayment = `{"amount":2500,"currency":"usd","payment_method":"pm_card_visa","confirmation_token":"ctoken_1","customer":"cus_1",
		"description":"A kettle","metadata":{"cart":"7"},"receipt_email":"a@shop.example",
		"shipping":{"name":"Front desk","address":{"city":"Solo","country":"ID"}},
		"statement_descriptor":"SHOP","statement_descriptor_suffix":"KETTLE",
		"amount_details":{"discount_amount":100},"payment_details":{"order_reference":"42"},
		"return_url":"https://shop.example/done","off_session":true,"error_on_requires_action":true,"use_stripe_sdk":true,
		"capture_method":"manual","setup_future_usage":"on_session","mandate":"mandate_1",
		"mandate_data":{"customer_acceptance":{"type":"offline"}},"payment_method_options":{"card":{"request_three_d_secure":"any"}},
		"payment_method_configuration":"pmc_1","excluded_payment_method_types":["alma","zip"],"radar_options":{"session":"rse_1"},
		"application_fee_amount":100,"on_behalf_of":"acct_1","transfer_data":{"destination":"acct_1","amount":2000},"transfer_group":"g"}`
	fullRefund = `{"payment_intent":"pi_123","amount":500,"reason":"duplicate","metadata":{"ticket":"7"},
		"instructions_email":"a@shop.example","refund_application_fee":true,"reverse_transfer":true}`
	fullCheckout = `{"mode":"payment","currency":"USD","success_url":"https://shop.example/done","cancel_url":"https://shop.example/cart",
		"line_items":[{"price":"price_1","quantity":1,"adjustable_quantity":{"enabled":true},"tax_rates":["txr_1"]},
			{"quantity":2,"price_data":{"currency":"USD","unit_amount":1250,"product_data":{"name":"A kettle"},"tax_behavior":"inclusive"}},
			{"quantity":1,"price_data":{"currency":"usd","unit_amount":0,"product":"prod_1"}}],
		"expires_at":2000000000,"client_reference_id":"42","metadata":{"cart":"7"},
		"payment_intent_data":{"capture_method":"manual","setup_future_usage":"on_session","description":"A kettle","metadata":{"cart":"7"},
			"receipt_email":"a@shop.example","shipping":{"name":"Front desk","address":{"line1":"1 Main Street"}},
			"statement_descriptor":"SHOP","statement_descriptor_suffix":"KETTLE","application_fee_amount":100,"on_behalf_of":"acct_1",
			"transfer_data":{"destination":"acct_1"},"transfer_group":"g"},
		"customer":"cus_1","customer_email":"a@shop.example","customer_creation":"always","customer_update":{"name":"auto"},
		"allow_promotion_codes":true,"discounts":[{"coupon":"c"}],"automatic_tax":{"enabled":true},"shipping_options":[{"shipping_rate":"shr_1"}],
		"adaptive_pricing":{"enabled":false},"invoice_creation":{"enabled":true},"locale":"id","submit_type":"pay",
		"billing_address_collection":"required","shipping_address_collection":{"allowed_countries":["ID"]},
		"phone_number_collection":{"enabled":true},"tax_id_collection":{"enabled":true},"consent_collection":{"terms_of_service":"required"},
		"custom_fields":[{"key":"gate","type":"text","label":{"type":"custom","custom":"Gate code"}}],"custom_text":{"submit":{"message":"Thanks"}},
		"payment_method_options":{"card":{"request_three_d_secure":"any"}},"payment_method_configuration":"pmc_1",
		"excluded_payment_method_types":["alma"]}`
	fullCapture = `{"payment_intent":"pi_123","amount_to_capture":2000,"metadata":{"parcel":"7"},"statement_descriptor":"SHOP",
		"statement_descriptor_suffix":"KETTLE","amount_details":{"discount_amount":100},"payment_details":{"order_reference":"42"},
		"application_fee_amount":100,"transfer_data":{"amount":1800}}`
	fullTransfer = `{"amount":700,"currency":"usd","destination":"acct_1","description":"A share","metadata":{"order":"42"},
		"source_transaction":"ch_1","source_type":"card","transfer_group":"g"}`
	fullPayout = `{"amount":900,"currency":"usd","stripe_account":"acct_123","destination":"ba_1","description":"Week 7",
		"metadata":{"week":"7"},"method":"instant","source_type":"card","statement_descriptor":"SHOP"}`
)

func TestFullRequestsSetEveryMember(t *testing.T) {
	for _, request := range []any{
		attemptOf[stripe.PaymentRequest](t, fullPayment).Request, attemptOf[stripe.RefundRequest](t, fullRefund).Request,
		attemptOf[stripe.CheckoutRequest](t, fullCheckout).Request, attemptOf[stripe.CheckoutRequest](t, fullCheckout).Request.PaymentIntentData,
		attemptOf[stripe.CaptureRequest](t, fullCapture).Request,
		attemptOf[stripe.TransferRequest](t, fullTransfer).Request, attemptOf[stripe.PayoutRequest](t, fullPayout).Request,
	} {
		for field, value := range reflect.ValueOf(request).Fields() {
			if value.IsZero() {
				t.Errorf("%T.%s is never shown to stripe-mock", request, field.Name)
			}
		}
	}
}

func TestStripeMockAcceptsEveryPaymentRequest(t *testing.T) {
	for _, request := range []string{
		`{"amount":2500,"currency":"usd","payment_method":"pm_card_visa"}`,
		`{"amount":2500,"currency":"usd","confirmation_token":"ctoken_1"}`,
		fullPayment,
	} {
		p, attempt := newPeer(t), attemptOf[stripe.PaymentRequest](t, request)
		payments := stripe.Payments(p.client)
		var err error
		if attempt.Handle, err = payments.Prepare(t.Context(), attempt); err != nil {
			t.Fatal(err, p.seen)
		}
		must(payments.Call(t.Context(), attempt))
		if found := must(payments.Lookup(t.Context(), attempt)); found.Verdict == operation.Unknown {
			t.Errorf("Stripe's own sample of an intent cannot be read: %s", found.Reason)
		}
		must(payments.Cancel(t.Context(), attempt))
		must(p.client.Action(t.Context(), "", attempt.Handle))

		path := "/v1/payment_intents/" + attempt.Handle
		p.want(t, "POST /v1/payment_intents", "POST "+path+"/confirm", "GET "+path, "POST "+path+"/cancel", "GET "+path)
	}
}

func TestStripeMockAcceptsEveryRefundRequest(t *testing.T) {
	for _, request := range []string{`{"payment_intent":"pi_123"}`, fullRefund} {
		p, attempt := newPeer(t), attemptOf[stripe.RefundRequest](t, request)
		refunds := stripe.Refunds(p.client)
		called, found := must(refunds.Call(t.Context(), attempt)), must(refunds.Lookup(t.Context(), attempt))
		// The mock keeps no state, so its list lacks the refund.
		if called.Verdict != operation.Succeeded || found.Verdict != operation.Absent {
			t.Errorf("call: %s (%s); lookup: %s (%s)", called.Verdict, called.Reason, found.Verdict, found.Reason)
		}
		p.want(t, "POST /v1/refunds", "GET /v1/refunds", "GET /v1/refunds")
	}
}

func TestStripeMockAcceptsEveryFindByReference(t *testing.T) {
	p := newPeer(t)
	must(stripe.Payments(p.client).FindByReference(t.Context(), attemptOf[stripe.PaymentRequest](t, fullPayment)))
	must(stripe.Checkouts(p.client).FindByReference(t.Context(), attemptOf[stripe.CheckoutRequest](t, fullCheckout)))
	const intents, sessions, search = "GET /v1/payment_intents", "GET /v1/checkout/sessions", "GET /v1/payment_intents/search"
	// Each list has a second page, which is read only once.
	p.want(t, intents, intents, search, sessions, sessions, intents, search)
}

func TestStripeMockAcceptsEveryCheckoutRequest(t *testing.T) {
	for _, request := range []string{`{"success_url":"https://shop.example","line_items":[{"price":"price_1","quantity":1}]}`, fullCheckout} {
		p, attempt := newPeer(t), attemptOf[stripe.CheckoutRequest](t, request)
		checkouts := stripe.Checkouts(p.client)
		var err error
		if attempt.Handle, err = checkouts.Prepare(t.Context(), attempt); err != nil {
			t.Fatal(err, p.seen)
		}
		if called := must(checkouts.Call(t.Context(), attempt)); called.Verdict != operation.Pending || called.Value.URL == "" {
			t.Errorf("Stripe's own sample of a session is %s (%s)", called.Verdict, called.Reason)
		}
		must(checkouts.Cancel(t.Context(), attempt))
		path := "/v1/checkout/sessions/" + attempt.Handle
		attempt.Handle = "pi_123"
		must(checkouts.Lookup(t.Context(), attempt))
		p.want(t, "POST /v1/checkout/sessions", "GET "+path, "POST "+path+"/expire", "GET /v1/checkout/sessions")
	}
}

func TestStripeMockAcceptsEveryCaptureRequestAndTheListOfDisputes(t *testing.T) {
	for _, request := range []string{`{"payment_intent":"pi_123"}`, fullCapture} {
		p, attempt := newPeer(t), attemptOf[stripe.CaptureRequest](t, request)
		p.paid = true
		captures := stripe.Captures(p.client)
		attempt.ProviderID = must(captures.Call(t.Context(), attempt)).ProviderID
		if found := must(captures.Lookup(t.Context(), attempt)); found.Verdict != operation.Succeeded {
			t.Errorf("lookup: %s (%s)", found.Verdict, found.Reason)
		}
		p.want(t, "POST /v1/payment_intents/pi_123/capture", "GET /v1/payment_intents/pi_123", "GET /v1/disputes", "GET /v1/disputes")
	}
}

func TestStripeMockAcceptsEveryTransferRequest(t *testing.T) {
	for _, request := range []string{`{"amount":700,"currency":"usd","destination":"acct_1"}`, fullTransfer} {
		p, attempt := newPeer(t), attemptOf[stripe.TransferRequest](t, request)
		transfers := stripe.Transfers(p.client)
		called := must(transfers.Call(t.Context(), attempt))
		must(transfers.Lookup(t.Context(), attempt))
		attempt.ProviderID = called.ProviderID
		if found := must(transfers.Lookup(t.Context(), attempt)); called.Verdict != operation.Succeeded || found.Verdict != operation.Succeeded {
			t.Errorf("call: %s (%s); lookup: %s (%s)", called.Verdict, called.Reason, found.Verdict, found.Reason)
		}
		p.want(t, "POST /v1/transfers", "GET /v1/transfers", "GET /v1/transfers", "GET /v1/transfers/"+called.ProviderID)
	}
}

func TestStripeMockAcceptsEveryPayoutRequest(t *testing.T) {
	for _, request := range []string{`{"amount":900,"currency":"usd"}`, fullPayout} {
		p, attempt := newPeer(t), attemptOf[stripe.PayoutRequest](t, request)
		payouts := stripe.Payouts(p.client)
		called := must(payouts.Call(t.Context(), attempt))
		must(payouts.Lookup(t.Context(), attempt))
		attempt.ProviderID = called.ProviderID
		if found := must(payouts.Lookup(t.Context(), attempt)); called.Verdict != operation.Pending || found.Verdict != operation.Pending {
			t.Errorf("call: %s (%s); lookup: %s (%s)", called.Verdict, called.Reason, found.Verdict, found.Reason)
		}
		must(payouts.Cancel(t.Context(), attempt))
		path := "/v1/payouts/" + called.ProviderID
		p.want(t, "POST /v1/payouts", "GET /v1/payouts", "GET /v1/payouts", "GET "+path, "POST "+path+"/cancel")
	}
}

func TestStripeMockRefusesAWrongParameter(t *testing.T) {
	attempt := attemptOf[stripe.PaymentRequest](t, `{"amount":2500,"currency":"usd","payment_method":"pm_1","excluded_payment_method_types":["barter"]}`)
	if _, err := stripe.Payments(newPeer(t).client).Prepare(t.Context(), attempt); !errors.Is(err, operation.ErrInvalid) || !strings.Contains(err.Error(), "HTTP 400") {
		t.Errorf("error = %v, want a 400", err)
	}
}
