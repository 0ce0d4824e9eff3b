package stripe_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// refusal decodes and validates, as the gateway does.
func refusal[Req any](v engine.Validator[Req], body string) string {
	var request Req
	err := json.Unmarshal([]byte(body), &request)
	if err == nil {
		err = v.Validate(request)
	}
	return fmt.Sprint(err)
}

func checkRefusals[Req any](t *testing.T, v engine.Validator[Req], want map[string]string) {
	for body, cause := range want {
		if got := refusal(v, body); !strings.Contains(got, cause) || strings.Contains(got, "4242") {
			t.Errorf("%.120s: got %q, want %q and no value", body, got, cause)
		}
	}
}

func metadata(keys int) string {
	members := map[string]string{}
	for i := range keys {
		members[fmt.Sprint("k", i)] = "v"
	}
	return `"metadata":` + string(must(json.Marshal(members)))
}

func TestPaymentThatStripeCannotTakeIsRefusedWithItsCause(t *testing.T) {
	money := func(amount, currency string) string {
		return `{"payment_method":"pm_card_visa","amount":` + amount + `,"currency":"` + currency + `"}`
	}
	with := func(members string) string {
		return strings.TrimSuffix(money("2500", "usd"), "}") + "," + members + "}"
	}
	text := func(n int) string { return `"` + strings.Repeat("é", n) + `"` }
	checkRefusals(t, stripe.Payments(nil), map[string]string{
		money("50", "usd"):           "<nil>",
		money("99999999", "USD"):     "<nil>",
		money("150000000", "idr"):    "<nil>",
		money("30", "gbp"):           "<nil>",
		money("1000", "kwd"):         "<nil>",
		with(metadata(48)):           "<nil>",
		with(`"customer":null`):      "<nil>",
		with(`"return_url":"a://b"`): "<nil>",
		with(`"metadata":{` + text(40) + `:` + text(500) + `}`): "<nil>",

		money("49", "usd"):            "amount",
		money("100000000", "usd"):     "amount",
		money("0", "eur"):             "amount",
		money("-5", "eur"):            "amount",
		money("1000000000000", "idr"): "amount",
		money("550", "isk"):           "multiple of 100",
		money("42.4242", "usd"):       `"amount" must be a whole number`,
		money(`"4242"`, "usd"):        `"amount" must be a whole number`,
		money("2500", "xyz"):          "currency",
		money("2500", ""):             "currency",

		`[]`:                               "JSON object",
		`null`:                             "JSON object",
		`{"amount":2500,"currency":"usd"}`: "payment_method or confirmation_token",
		`{"amount":2500,"currency":"usd","payment_method":"4242424242424242"}`: "payment_method must",

		with(`"custmer":"cus_4242"`):                                   `"custmer" is not a parameter`,
		with(`"Customer":"cus_4242"`):                                  `"Customer" is not a parameter`,
		with(`"amount":4242`):                                          `"amount" is given twice`,
		with(`"confirm":true`):                                         `"confirm" is up to the adapter`,
		with(`"automatic_payment_methods":{}`):                         "up to the adapter",
		with(`"metadata":{"sekali_subject":""}`):                       "set by the adapter",
		with(`"metadata":{"order":4242}`):                              `"metadata.order" must be a string`,
		with(`"metadata":{"a[b]":"c"}`):                                "square bracket",
		with(`"metadata":{"":"c"}`):                                    "empty",
		with(`"metadata":{` + text(41) + `:""}`):                       "over 40",
		with(`"metadata":{"k":` + text(501) + `}`):                     "over 500",
		with(metadata(49)):                                             "limit is 48",
		with(`"description":` + text(1001)):                            "description",
		with(`"statement_descriptor_suffix":` + text(23)):              "statement_descriptor_suffix",
		with(`"capture_method":"later"`):                               "capture_method",
		with(`"return_url":"/done"`):                                   "return_url",
		with(`"application_fee_amount":-1`):                            "application_fee_amount",
		with(`"shipping":{"a][b":1}`):                                  "square bracket",
		with(`"shipping":{` + text(200) + `:1}`):                       "over 300 bytes",
		with(`"shipping":{"a":[` + strings.Repeat("1,", 1000) + `1]}`): "over 1000 parameters",
	})
}

func TestOnlyAnOmittedAmountRefundsEverything(t *testing.T) {
	with := func(members string) string { return `{"payment_intent":"pi_1",` + members + `}` }
	checkRefusals(t, stripe.Refunds(nil), map[string]string{
		`{"payment_intent":"pi_1"}`: "<nil>",
		with(`"amount":1`):          "<nil>",
		with(`"amount":0`):          "amount must be from 1",
		with(`"amount":-500`):       "amount must be from 1",
		with(`"amount": null`):      "cannot be null",
		with(`"amount":""`):         "whole number",
		with(`"amount":0.5`):        "whole number",
		with(`"amout":4242`):        `"amout" is not a parameter`,
		with(`"Amount":4242`):       `"Amount" is not a parameter`,
		with(`"reason":"whim"`):     "reason",
		with(metadata(49)):          "limit is 48",

		`{}`:                                    "payment_intent must",
		`{"payment_intent":"pi_1/cancel"}`:      "payment_intent must",
		`{"payment_intent":"pi_1_secret_4242"}`: "payment_intent must",
	})

	zero := partial
	zero.Request.Amount = new(int64(0))
	equal(t, "a call that was never validated", verdict(stripe.Refunds(script(t)).Call(t.Context(), zero)), "no-effect")
}

func TestCheckoutThatStripeCannotTakeIsRefusedWithItsCause(t *testing.T) {
	items := func(items string) string {
		return `{"success_url":"https://shop.example","line_items":[` + items + `]}`
	}
	with := func(members string) string {
		return strings.TrimSuffix(items(`{"price":"price_1","quantity":1}`), "}") + "," + members + "}"
	}
	priced := func(members string) string { return `{"quantity":2,"price_data":{"product":"prod_1",` + members + `}}` }
	usd := priced(`"currency":"usd","unit_amount":0`)
	checkRefusals(t, stripe.Checkouts(nil), map[string]string{
		items(usd): "<nil>",
		with(`"mode":"payment","payment_intent_data":{"capture_method":"manual"}`): "<nil>",

		items(``):                                                            "line_items must have",
		`{"line_items":[` + usd + `]}`:                                       "success_url is required",
		items(`{"price":"price_1"}`):                                         "line_items.0: quantity",
		items(`{"quantity":1}`):                                              "either price or price_data",
		items(priced(`"currency":"usd"`)):                                    "unit_amount must be given",
		items(priced(`"currency":"usd","unit_amount":42.4242`)):              `"line_items.0.price_data.unit_amount" must be a whole number`,
		items(priced(`"currency":"usd","unit_amount":999999999999`)):         "unit_amount",
		items(priced(`"currency":"xyz","unit_amount":1`)):                    "ISO code",
		items(usd + "," + priced(`"currency":"eur","unit_amount":1`)):        "line_items.1: currency must be the same",
		with(`"mode":"subscription"`):                                        "mode must be",
		with(`"cancel_url":"/cart"`):                                         "cancel_url",
		with(`"after_expiration":{"recovery":{"enabled":true}}`):             "up to the adapter",
		with(`"payment_intent_data":{"metadata":{"sekali_capture":"4242"}}`): "set by the adapter",
		with(`"payment_intent_data":{"captur_method":"manual"}`):             "is not a parameter",
	})
}

func TestCaptureTransferOrPayoutThatStripeCannotTakeIsRefusedWithItsCause(t *testing.T) {
	checkRefusals(t, stripe.Captures(nil), map[string]string{
		`{"payment_intent":"pi_1"}`:                          "<nil>",
		`{"payment_intent":"pi_1","amount_to_capture":null}`: "cannot be null",
		`{"payment_intent":"pi_1","amount_to_capture":0}`:    "amount_to_capture must be from 1",
		`{"payment_intent":"pi_1","amount":4242}`:            `"amount" is not a parameter`,
		`{"payment_intent":"pi_1","final_capture":false}`:    "up to the adapter",
		`{"payment_intent":"cs_1"}`:                          "payment_intent must",
	})
	checkRefusals(t, stripe.Transfers(nil), map[string]string{
		`{"amount":1,"currency":"USD","destination":"acct_1"}`:                               "<nil>",
		`{"amount":1,"currency":"usd"}`:                                                      "destination must",
		`{"currency":"usd","destination":"acct_1"}`:                                          "amount must",
		`{"amount":1,"currency":"usd","destination":"acct_1","source_transaction":"4242 1"}`: "source_transaction must",
	})
	checkRefusals(t, stripe.Payouts(nil), map[string]string{
		`{"amount":1,"currency":"usd"}`:                         "<nil>",
		`{"amount":1}`:                                          "currency must",
		`{"amount":1,"currency":"usd","method":"fast"}`:         "method must",
		`{"amount":1,"currency":"usd","stripe_account":"4242"}`: "stripe_account must",
	})
}

func TestRefusedRequestIsNeitherStoredNorSent(t *testing.T) {
	s := newShop(t, shopConfig{})
	_, err := s.charge.Do(t.Context(), key("k"), stripe.PaymentRequest{Amount: -1, Currency: "usd", PaymentMethod: stripefake.Pays})
	wantError(t, err, operation.ErrInvalid)
	_, err = s.charge.Get(t.Context(), key("k"))
	wantError(t, err, operation.ErrNotFound)
	equal(t, "creates", len(s.fake.Requests(stripefake.Create)), 0)
}

func TestEveryMemberReachesItsStepAsText(t *testing.T) {
	s := newShop(t, shopConfig{})
	var request stripe.PaymentRequest
	noError(t, json.Unmarshal([]byte(`{"amount":150000000,"currency":"IDR","payment_method":"pm_card_visa","off_session":true,
		"description":"a&confirm=true","metadata":{"a&b":"é ="},"shipping":{"address":{"city":"Solo"},"phone":null},
		"transfer_data":{"amount":123456789012},"excluded_payment_method_types":["alma","zip"]}`), &request))
	res, err := s.charge.Do(t.Context(), key("k"), request, engine.Subject("order:42"))
	noError(t, err)

	ref := res.Record.Reference()
	create, confirm := s.fake.Requests(stripefake.Create)[0], s.fake.Requests(stripefake.Confirm)[0]
	equal(t, "create", fmt.Sprint(create.Form), "map[amount:[150000000] "+
		"automatic_payment_methods[enabled]:[true] currency:[idr] "+
		"description:[a&confirm=true] excluded_payment_method_types[0]:[alma] excluded_payment_method_types[1]:[zip] "+
		"metadata[a&b]:[é =] metadata[sekali_reference]:["+ref+"] metadata[sekali_subject]:[order:42] "+
		"payment_method:[pm_card_visa] shipping[address][city]:[Solo] transfer_data[amount]:[123456789012]]")
	equal(t, "confirm", fmt.Sprint(confirm.Form), "map[off_session:[true] payment_method:[pm_card_visa]]")
	equal(t, "create's key", create.Header.Get("Idempotency-Key"), ref+"-create")
	equal(t, "confirm's key", confirm.Header.Get("Idempotency-Key"), ref+"-pay")
	equal(t, "telemetry", confirm.Header.Get("X-Stripe-Client-Telemetry"), "")
	equal(t, "the caller's metadata", len(request.Metadata), 1)
}
