package midtrans_test

import (
	"encoding/json"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/adapters/midtrans"
	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
	"github.com/sekali-go/sekali/operation"
)

func wantSameJSON(t *testing.T, got []byte, want string) {
	t.Helper()
	var values [2]any
	for i, text := range []string{string(got), want} {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		must(t, decoder.Decode(&values[i]))
	}
	if !reflect.DeepEqual(values[0], values[1]) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

type sent struct {
	*http.Request
	body []byte
}

func recorder(t *testing.T) (*midtrans.Client, chan sent) {
	requests := make(chan sent, 10)
	return clientOf(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- sent{r, body}
		_, _ = io.WriteString(w, bare(404).body)
	})), requests
}

func TestAChargeReachesMidtransAsWrittenWithTheReference(t *testing.T) {
	const address = `{"first_name":"a","last_name":"b","email":"c","phone":"d","address":"e","city":"f","postal_code":"g","country_code":"IDN"}`
	const common = `,"transaction_details":{"gross_amount":50000},"custom_field1":"1","custom_field2":"2","custom_field3":"<3>",
		"item_details":[{"id":"a","name":"Tea","price":30000,"quantity":2,"brand":"b","category":"c","merchant_name":"d","url":"e"},
			{"name":"Discount","price":-10000,"quantity":1}],
		"customer_details":{"first_name":"a","last_name":"b","email":"c","phone":"d","billing_address":` + address + `,"shipping_address":` + address + `},
		"custom_expiry":{"order_time":"2020-01-09 18:27:19 +0700","expiry_duration":60,"unit":"minute"},"metadata":{"n":12345678901234567890}}`
	client, requests := recorder(t)
	for name, object := range map[string]string{
		"credit_card": `{"token_id":"t","authentication":true,"callback_type":"js_event","bank":"bni","channel":"migs",
			"installment_term":6,"bins":["4811"],"type":"authorize","save_token_id":true,"initiated_by":"merchant"}`,
		"bank_transfer": `{"bank":"bca","va_number":"1","free_text":{"inquiry":[{"id":"a","en":"b"}],"payment":[{"id":"c","en":"d"}]},
			"bca":{"sub_company_code":"0"},"permata":{"recipient_name":"A"}}`,
		"gopay": `{"enable_callback":true,"callback_url":"app://a","account_id":"a","payment_option_token":"b",
			"pre_auth":true,"recurring":true,"promotion_ids":["p"]}`,
		"echannel": `{"bill_info1":"a","bill_info2":"b","bill_key":"1"}`, "qris": `{"acquirer":"gopay"}`,
		"shopeepay": `{"callback_url":"app://a"}`, "cstore": `{"store":"alfamart","message":"m","alfamart_free_text_1":"t"}`,
	} {
		text := `{"payment_type":"` + name + `","` + name + `":` + object + common
		attempt := chargeAttempt{Reference: "ref"}
		must(t, json.Unmarshal([]byte(text), &attempt.Request))
		must(t, midtrans.Charges(client).Validate(attempt.Request))
		_, _ = midtrans.Charges(client).Call(t.Context(), attempt)
		got := <-requests
		wantSameJSON(t, got.body, strings.Replace(text, `{"gross_amount"`, `{"order_id":"ref","gross_amount"`, 1))
		user, password, _ := got.BasicAuth()
		if got.RequestURI != "/v2/charge" || user != midtransfake.ServerKey || password != "" || got.Header.Get("Idempotency-Key") != "ref" {
			t.Errorf("%s went to %s with %v", name, got.RequestURI, got.Header)
		}
	}
}

func TestARefundSendsItsKeyAndNoAmountThatWasLeftOut(t *testing.T) {
	client, requests := recorder(t)
	for text, want := range map[string]string{
		`{"order_id":"a.b~c"}`: `{"refund_key":"key"}`,
		`{"transaction_id":"a.b~c","amount":5000,"reason":"why"}`: `{"refund_key":"key","amount":5000,"reason":"why"}`,
	} {
		attempt := refundAttempt{Reference: "key"}
		must(t, json.Unmarshal([]byte(text), &attempt.Request))
		_, _ = midtrans.Refunds(client).Call(t.Context(), attempt)
		got := <-requests
		wantSameJSON(t, got.body, want)
		if got.RequestURI != "/v2/a.b~c/refund" {
			t.Errorf("it went to %s", got.RequestURI)
		}
	}
}

func TestAnIDStaysOneSegmentOfTheURL(t *testing.T) {
	client, requests := recorder(t)
	_, _ = midtrans.Charges(client).Lookup(t.Context(), chargeAttempt{Reference: "a b", ProviderID: "c/d?e#f"})
	for _, want := range []string{"/v2/a%20b/status", "/v2/c%2Fd%3Fe%23f/status"} {
		if got := (<-requests).RequestURI; got != want {
			t.Errorf("it went to %s, want %s", got, want)
		}
	}
}

func wantRefusal(t *testing.T, input string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("%s: error = %v, want one with %q and no value", input, err, want)
	}
}

func TestABadChargeIsRefusedWithItsCause(t *testing.T) {
	const amount = `"transaction_details":{"gross_amount":50000}`
	const qris = `{"payment_type":"qris",` + amount
	for text, want := range map[string]string{
		`{"payment_type":"qris","transaction_details":{"gross_amount":1,"order_id":"SECRET"}}`: `"transaction_details.order_id" is set by sekali`,
		`{"payment_type":"qris","transaction_details":{"gross_amount":1,"currency":"USD"}}`:    `"transaction_details.currency" is not a member`,
		`{"payment_type":"qris","transaction_details":{"gross_amount":1.5}}`:                   "must be a whole number",
		`{"payment_type":"qris","transaction_details":{"gross_amount":"SECRET"}}`:              "must be a whole number",
		`{"payment_type":"qris","transaction_details":{"gross_amount":0}}`:                     "gross_amount must be from 1",
		`{"payment_type":"qris","transaction_details":{"gross_amount":-1}}`:                    "gross_amount must be from 1",
		`{"payment_type":"qris","transaction_details":{"gross_amount":100000000000}}`:          "gross_amount must be from 1",

		qris + `,"qris":{"aquirer":"SECRET"}}`:                          `"qris.aquirer" is not a member`,
		qris + `,"QRIS":{}}`:                                            `"QRIS" is not a member`,
		qris + `,"qris":"SECRET"}`:                                      `"qris" has the wrong type`,
		qris + `,"payment_type":"gopay"}`:                               "each member once",
		qris + `,"gopay":{}}`:                                           "gopay is set, but payment_type is qris",
		qris + `,"item_details":[{"price":1,"quantity":1}]}`:            "must add up",
		qris + `,"item_details":[{"price":50000}]}`:                     "item_details.0.quantity",
		qris + `,"custom_expiry":{"unit":"day"}}`:                       "expiry_duration",
		qris + `,"custom_expiry":{"expiry_duration":1,"unit":"weeks"}}`: "custom_expiry.unit",
		// In 64 bits this sum wraps round to 50000.
		qris + `,"item_details":[{"price":4611686018427400404,"quantity":4}]}`: "must add up",

		`{"payment_type":"dana",` + amount + `}`:          "after a lost answer",
		`{"payment_type":"SECRET",` + amount + `}`:        "payment_type must be one of",
		`{"payment_type":"credit_card",` + amount + `}`:   "needs credit_card.token_id",
		`{"payment_type":"bank_transfer",` + amount + `}`: "needs bank_transfer.bank",
		`{"payment_type":"echannel",` + amount + `}`:      "needs echannel.bill_info1",
		`{"payment_type":"cstore",` + amount + `}`:        "needs cstore.store",
		`null`: "payment_type must be one of",
		`[]`:   "not one JSON object",
	} {
		wantRefusal(t, text, refusalOf(text, midtrans.Charges(nil).Validate), want)
	}
}

func TestABadRefundIsRefusedWithItsCause(t *testing.T) {
	for text, want := range map[string]string{
		`{"order_id":"a","amount":0}`:            "amount must be from 1",
		`{"order_id":"a","amount":-5}`:           "amount must be from 1",
		`{"order_id":"a","amount":null}`:         "amount is null",
		`{"order_id":"a","amount":0.4}`:          "must be a whole number",
		`{"order_id":"a","amount":""}`:           "must be a whole number",
		`{"order_id":"a","Amount":5}`:            `"Amount" is not a member`,
		`{"order_id":"a","refund_key":"SECRET"}`: `"refund_key" is set by sekali`,
		`{"order_id":"a","transaction_id":"b"}`:  "either order_id or transaction_id",
		`{"amount":5}`:                           "either order_id or transaction_id",
		`{"order_id":"SECRET/b"}`:                "letters, digits",
		`{"order_id":".."}`:                      "letters, digits",

		`{"order_id":"` + strings.Repeat("a", 51) + `"}`:               "up to 50",
		`{"order_id":"a","reason":"` + strings.Repeat("é", 256) + `"}`: "reason is over 255",
	} {
		wantRefusal(t, text, refusalOf(text, midtrans.Refunds(nil).Validate), want)
	}
}

func TestARefundOfZeroIsNeverSent(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	request := midtrans.RefundRequest{OrderID: f.settled("pay"), Amount: new(int64(0))}
	_, err := f.refunds.Do(t.Context(), key("refund"), request)
	wantError(t, err, operation.ErrInvalid)
	_, err = f.refunds.Get(t.Context(), key("refund"))
	wantError(t, err, operation.ErrNotFound)

	// A provider that wraps this one may skip Validate.
	out, err := midtrans.Refunds(f.client).Call(t.Context(), refundAttempt{Reference: "key", Request: request})
	wantVerdict(t, "Call", out, err, noEffect)
	f.wantEntry("key", midtransfake.Entry{})
}

func TestExpireIsSentWithALengthOfZero(t *testing.T) {
	client, requests := recorder(t)
	_, _ = midtrans.Charges(client).Cancel(t.Context(), aCharge)
	if got := <-requests; got.RequestURI != "/v2/ref/expire" || got.Header.Get("Content-Length") != "0" || got.TransferEncoding != nil {
		t.Errorf("%s has the headers %v and the encoding %v", got.RequestURI, got.Header, got.TransferEncoding)
	}
}

func TestAPageReachesMidtransAsWrittenWithItsExpiryAndMethods(t *testing.T) {
	const common = `"expiry":{"start_time":"2020-01-09 18:27:19 +0700","duration":2,"unit":"day"},"callbacks":{"finish":"a","error":"b"},
		"credit_card":{"secure":true,"save_card":true,"type":"authorize","installment":{"required":false}},"user_id":"u","metadata":{"a":1}`
	client, requests := recorder(t)
	prepare := func(text string) []byte {
		attempt := snapAttempt{Reference: "ref"}
		must(t, json.Unmarshal([]byte(`{"transaction_details":{"gross_amount":5},`+text+`}`), &attempt.Request))
		_, _ = midtrans.Snap(client).Prepare(t.Context(), attempt)
		return (<-requests).body
	}
	const chosen = common + `,"page_expiry":{"duration":5,"unit":"minutes"},"enabled_payments":["gopay"]`
	wantSameJSON(t, prepare(chosen+`,"allow_partial_capture":true`), `{"transaction_details":{"order_id":"ref","gross_amount":5},`+chosen+`}`)
	if body := string(prepare(common)); !strings.Contains(body, `"page_expiry":{"duration":24,"unit":"hours"}`) || !strings.Contains(body, `"enabled_payments":["credit_card",`) {
		t.Errorf("the defaults are missing from %s", body)
	}
}

func TestABadPageOrCaptureIsRefusedWithItsCause(t *testing.T) {
	for text, want := range map[string]string{
		`"enabled_payments":["gopay","DANA"]`:                         "dana is refused",
		`"page_expiry":{"duration":4,"unit":"minutes"}`:               "from 5 minutes to 7 days",
		`"page_expiry":{"duration":8,"unit":"day"}`:                   "from 5 minutes to 7 days",
		`"page_expiry":{"duration":9007199254741052,"unit":"minute"}`: "from 5 minutes to 7 days",
		`"page_expiry":{"duration":1,"unit":"SECRET"}`:                "page_expiry needs a duration",
		`"page_expiry":{"duration":1,"unit":"day","start_time":"a"}`:  "no start_time",
		`"expiry":{"unit":"day"}`:                                     "expiry needs a duration",
		`"item_details":[{"price":1,"quantity":1}]`:                   "must add up",
		`"payment_type":"qris"`:                                       `"payment_type" is not a member`,
	} {
		wantRefusal(t, text, refusalOf(`{"transaction_details":{"gross_amount":5},`+text+`}`, midtrans.Snap(nil).Validate), want)
	}
	for text, want := range map[string]string{
		`{"transaction_id":"a"}`: "gross_amount must be from 1", `{"gross_amount":5}`: "transaction_id must be",
		`{"transaction_id":"a","amount":5}`: `"amount" is not a member`,
	} {
		wantRefusal(t, text, refusalOf(text, midtrans.Captures(nil).Validate), want)
	}
}

func refusalOf[Req any](text string, validate func(Req) error) error {
	var request Req
	if err := json.Unmarshal([]byte(text), &request); err != nil {
		return err
	}
	return validate(request)
}
