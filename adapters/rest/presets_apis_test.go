package rest_test

import (
	"encoding/base64"
	"regexp"
	"time"

	"github.com/sekali-go/sekali/adapters/rest"
	"github.com/sekali-go/sekali/operation"
)

const (
	authorization = "header:Authorization"
	apiUser       = "AC-account"
	apiKey        = "preset-key-9b27"
	uuid4         = "[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"
	day           = 24 * time.Hour
)

var (
	withBearer = rest.Config{Auth: rest.Auth{Bearer: apiKey}}
	withBasic  = rest.Config{Auth: rest.Auth{Basic: rest.Basic{User: apiUser, Password: apiKey}}}
	withClient = rest.Auth{OAuth2: rest.OAuth2{ClientID: apiUser, ClientSecret: apiKey}}
)

func basicPattern(user, password string) string {
	return regexp.QuoteMeta("Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
}

var documentedAPIs = []documentedAPI{
	{
		preset: "xendit-payout", given: rest.Config{Auth: rest.Auth{Basic: rest.Basic{User: apiKey}}},
		demands: map[string]string{authorization: basicPattern(apiKey, ""), "header:Idempotency-key": ".{1,100}", "body:reference_id": ".{1,255}"},
		call:    "POST /v2/payouts", key: "header:Idempotency-key", name: "body:reference_id",
		request: `{"channel_code":"ID_BCA","channel_properties":{"account_number":"0099"},"amount":90000,"currency":"IDR"}`,
		payment: `{"id":"$id","reference_id":"$name","status":"$status","amount":90000,"currency":"IDR"}`,
		first:   "ACCEPTED", succeeded: "SUCCEEDED", declined: "FAILED", pending: "REQUESTED", reversed: "REVERSED",
		accepted: "200 $payment", duplicate: "200 $payment", rejection: `400 {"error_code":"CHANNEL_CODE_NOT_SUPPORTED"}`,
		refusals: map[string]operation.Verdict{
			`400 {"error_code":"DUPLICATE_ERROR"}`:     operation.Unknown,
			`409 {"error_code":"DUPLICATE_ERROR"}`:     operation.Unknown,
			`401 {"error_code":"INVALID_API_KEY"}`:     operation.NoEffect,
			`429 {"error_code":"RATE_LIMIT_EXCEEDED"}`: operation.NoEffect,
		},
		lookup: "GET /v2/payouts", asked: "query:reference_id", found: `200 {"data":[$payment],"has_more":false}`, absent: "200 []",
		follow: "GET /v2/payouts/{id}", event: `{"event":"payout.succeeded","data":$payment}`,
	},
	{
		preset: "paypal-capture", given: rest.Config{Auth: withClient},
		token: "POST /v1/oauth2/token", tokenDemands: map[string]string{"form:grant_type": "client_credentials"},
		demands: map[string]string{
			authorization: "Bearer " + mockToken, "header:PayPal-Request-Id": ".{1,38}", "header:Prefer": "return=representation", "body:": "{}",
		},
		call: "POST /v2/checkout/orders/{order}/capture", key: "header:PayPal-Request-Id", window: 6 * time.Hour, name: "path:order",
		request: `{"order_id":"5O19$n","amount":{"value":"10.50","currency_code":"USD"}}`,
		payment: `{"id":"$name","status":"COMPLETED","purchase_units":[{"payments":{"captures":[
			{"id":"$id","status":"$status","amount":{"currency_code":"USD","value":"10.50"}}]}}]}`,
		succeeded: "COMPLETED", declined: "DECLINED", pending: "PENDING", reversed: "PARTIALLY_REFUNDED",
		accepted: "201 $payment", duplicate: "200 $payment", rejection: `404 {"name":"RESOURCE_NOT_FOUND","details":[{"issue":"INVALID_RESOURCE_ID"}]}`,
		refusals: map[string]operation.Verdict{
			`422 {"details":[{"issue":"ORDER_ALREADY_CAPTURED"}]}`:       operation.Unknown,
			`422 {"details":[{"issue":"ORDER_COMPLETION_IN_PROGRESS"}]}`: operation.Unknown,
			`422 {"details":[{"issue":"DUPLICATE_INVOICE_ID"}]}`:         operation.Unknown,
			`422 {"details":[{"issue":"INSTRUMENT_DECLINED"}]}`:          operation.Declined,
			`422 {"details":[{"issue":"ORDER_NOT_APPROVED"}]}`:           operation.NoEffect,
		},
		lookup: "GET /v2/checkout/orders/{order}", asked: "path:order", found: "200 $payment",
		absent: `200 {"id":"5O19","status":"APPROVED","purchase_units":[{"reference_id":"default"}]}`,
		event:  `{"event_type":"PAYMENT.CAPTURE.COMPLETED","resource":{"id":"$id"}}`,
	},
	{
		preset: "adyen-payment", given: rest.Config{Headers: map[string]string{"X-API-Key": apiKey}},
		demands: map[string]string{"header:X-API-Key": apiKey, "header:Idempotency-Key": ".{1,64}", "body:reference": "[^-]{1,80}"},
		call:    "POST /v72/payments", key: "header:Idempotency-Key", window: 7 * day, name: "body:reference",
		request:   `{"amount":{"value":1000,"currency":"EUR"},"merchantAccount":"Shop","paymentMethod":{"type":"scheme"}}`,
		payment:   `{"pspReference":"$id","merchantReference":"$name","resultCode":"$status","amount":{"currency":"EUR","value":1000}}`,
		succeeded: "Authorised", declined: "Refused", pending: "Received",
		accepted: "200 $payment", rejection: `422 {"status":422,"errorCode":"14_030","errorType":"validation"}`,
		refusals: map[string]operation.Verdict{
			`422 {"status":422,"errorCode":"704","errorType":"validation"}`:  operation.Unknown,
			`409 {"status":409,"errorCode":"704","errorType":"validation"}`:  operation.Unknown,
			`403 {"status":403,"errorCode":"901","errorType":"security"}`:    operation.NoEffect,
			`200 {"pspReference":"1","resultCode":"PartiallyAuthorised"}`:    operation.Unknown,
			`200 {"resultCode":"RedirectShopper","action":{"method":"GET"}}`: operation.Pending,
		},
	},
	{
		preset: "square-payment", given: withBearer,
		demands: map[string]string{authorization: "Bearer " + apiKey, "body:idempotency_key": ".{1,45}", "body:reference_id": ".{1,40}"},
		call:    "POST /v2/payments", key: "body:idempotency_key", name: "body:reference_id",
		request:   `{"source_id":"cnon:$n","amount_money":{"amount":1000,"currency":"USD"}}`,
		payment:   `{"payment":{"id":"$id","reference_id":"$name","status":"$status","amount_money":{"amount":1000,"currency":"USD"}}}`,
		succeeded: "COMPLETED", declined: "FAILED", pending: "APPROVED",
		accepted:  "200 $payment",
		decline:   `400 {"errors":[{"category":"PAYMENT_METHOD_ERROR","code":"GENERIC_DECLINE"}],"payment":{"id":"$id","status":"FAILED"}}`,
		rejection: `400 {"errors":[{"category":"INVALID_REQUEST_ERROR","code":"MISSING_REQUIRED_PARAMETER"}]}`,
		refusals: map[string]operation.Verdict{
			`400 {"errors":[{"category":"INVALID_REQUEST_ERROR","code":"IDEMPOTENCY_KEY_REUSED"}]}`: operation.Unknown,
			`400 {"errors":[{"category":"INVALID_REQUEST_ERROR","code":"CARD_TOKEN_USED"}]}`:        operation.Unknown,
			`404 {"errors":[{"category":"INVALID_REQUEST_ERROR","code":"NOT_FOUND"}]}`:              operation.Unknown,
			`402 {"errors":[{"category":"PAYMENT_METHOD_ERROR","code":"CVV_FAILURE"}]}`:             operation.Declined,
			`429 {"errors":[{"category":"RATE_LIMIT_ERROR","code":"RATE_LIMITED"}]}`:                operation.NoEffect,
		},
		follow: "GET /v2/payments/{id}", event: `{"type":"payment.updated","data":{"object":$payment}}`,
	},
	{
		preset: "paystack-transfer", given: withBearer,
		demands: map[string]string{authorization: "Bearer " + apiKey, "body:reference": "[a-z0-9_-]{16,40}"},
		call:    "POST /transfer", key: "body:reference", name: "body:reference",
		request: `{"source":"balance","amount":100000,"recipient":"RCP_1"}`,
		payment: `{"id":7,"transfer_code":"$id","reference":"$name","status":"$status","amount":100000,"currency":"NGN"}`,
		first:   "pending", succeeded: "success", declined: "failed", pending: "otp", reversed: "reversed",
		accepted:  `200 {"status":true,"message":"Transfer has been queued","data":$payment}`,
		duplicate: `400 {"status":false,"type":"validation_error","code":"duplicate_transfer_reference"}`,
		rejection: `400 {"status":false,"type":"validation_error","code":"invalid_transfer_recipient"}`,
		refusals:  map[string]operation.Verdict{`400 {"status":false,"code":"duplicate_transfer_reference"}`: operation.Unknown},
		lookup:    "GET /transfer/verify/{reference}", asked: "path:reference", found: `200 {"status":true,"data":$payment}`,
		absent: `404 {"status":false,"message":"Transfer not found"}`, event: `{"event":"transfer.success","data":$payment}`,
	},
	{
		preset: "razorpayx-payout", given: withBasic,
		demands: map[string]string{
			authorization: basicPattern(apiUser, apiKey), "header:X-Payout-Idempotency": `[\w -]{4,36}`, "body:reference_id": ".{1,40}",
			"query:account_number": "0078",
		},
		call: "POST /v1/payouts", key: "header:X-Payout-Idempotency", window: 6 * day, name: "body:reference_id",
		request: `{"account_number":"0078","fund_account_id":"fa_1","amount":100000,"currency":"INR","mode":"IMPS","purpose":"payout"}`,
		payment: `{"id":"$id","entity":"payout","reference_id":"$name","status":"$status","amount":100000,"currency":"INR"}`,
		first:   "processing", succeeded: "processed", declined: "failed", pending: "queued", reversed: "reversed",
		accepted: "200 $payment", duplicate: "200 $payment",
		rejection: `400 {"error":{"code":"BAD_REQUEST_ERROR","reason":"input_validation_failed"}}`,
		refusals: map[string]operation.Verdict{
			`400 {"error":{"code":"BAD_REQUEST_ERROR","description":"Different request body sent for the same Idempotency Header."}}`: operation.Unknown,
		},
		lookup: "GET /v1/payouts", asked: "query:reference_id", found: `200 {"entity":"collection","count":1,"items":[$payment]}`,
		absent: `200 {"entity":"collection","count":0,"items":[]}`, follow: "GET /v1/payouts/{id}",
		event: `{"event":"payout.processed","payload":{"payout":{"entity":$payment}}}`,
	},
	{
		preset: "mollie-payment", given: withBearer,
		demands: map[string]string{authorization: "Bearer " + apiKey, "header:Idempotency-Key": uuid4},
		call:    "POST /v2/payments", key: "header:Idempotency-Key", window: time.Hour,
		request: `{"amount":{"currency":"EUR","value":"10.00"},"description":"Order $n"}`,
		payment: `{"resource":"payment","id":"$id","status":"$status","amount":{"value":"10.00","currency":"EUR"}}`,
		first:   "open", succeeded: "paid", declined: "expired", pending: "authorized",
		accepted: "201 $payment", rejection: `422 {"status":422,"title":"Unprocessable Entity","field":"description"}`,
		refusals: map[string]operation.Verdict{
			`400 {"status":400,"title":"Bad Request"}`:          operation.Unknown,
			`503 {"status":503,"title":"Service Unavailable"}`:  operation.Unknown,
			`401 {"status":401,"title":"Unauthorized Request"}`: operation.NoEffect,
		},
		follow: "GET /v2/payments/{id}", event: "id=$id",
	},
	{
		preset: "checkout-payment", given: withBearer,
		demands: map[string]string{authorization: "Bearer " + apiKey, "header:Cko-Idempotency-Key": uuid4},
		call:    "POST /payments", key: "header:Cko-Idempotency-Key", window: day, name: "body:reference",
		request: `{"source":{"type":"token","token":"tok_$n"},"amount":6540,"currency":"USD"}`,
		payment: `{"id":"$id","reference":"$name","status":"$status","amount":6540,"currency":"USD"}`,
		first:   "Authorized", succeeded: "Captured", declined: "Voided", pending: "Pending", reversed: "Refunded",
		accepted: "201 $payment", rejection: `422 {"error_type":"request_invalid","error_codes":["payment_source_required"]}`,
		refusals: map[string]operation.Verdict{
			"429 ": operation.Unknown,
			`201 {"id":"1","approved":false,"status":"Declined","response_code":"20005"}`: operation.Declined,
			`202 {"id":"1","status":"Pending","3ds":{"enrolled":"Y"}}`:                    operation.Pending,
			`201 {"id":"1","status":"Partially Captured"}`:                                operation.Unknown,
		},
		lookup: "GET /payments", asked: "query:reference", found: `200 {"total_count":1,"data":[$payment]}`, absent: `200 {"total_count":0,"data":[]}`,
		follow: "GET /payments/{id}", event: `{"type":"payment_captured","data":$payment}`,
	},
	{
		preset: "mercadopago-payment", given: withBearer,
		demands: map[string]string{
			authorization: "Bearer " + apiKey, "header:X-Idempotency-Key": uuid4, "query:sort": "date_created", "query:criteria": "asc|desc",
		},
		call: "POST /v1/payments", key: "header:X-Idempotency-Key", name: "body:external_reference",
		request:   `{"transaction_amount":100.50,"token":"t$n","payment_method_id":"visa","payer":{"email":"a@example.com"}}`,
		payment:   `{"id":$id,"external_reference":"$name","status":"$status","transaction_amount":100.5,"currency_id":"BRL"}`,
		succeeded: "approved", declined: "rejected", pending: "in_process", reversed: "charged_back",
		accepted: "201 $payment", rejection: `400 {"status":400,"error":"bad_request","cause":[{"code":2072}]}`,
		refusals: map[string]operation.Verdict{
			`400 {"status":400,"error":"bad_request","cause":[{"code":2001}]}`: operation.Unknown,
			`400 {"status":400,"error":"bad_request","cause":[{"code":2004}]}`: operation.Unknown,
		},
		lookup: "GET /v1/payments/search", asked: "query:external_reference", found: `200 {"paging":{"total":1},"results":[$payment]}`,
		absent: `200 {"paging":{"total":0},"results":[]}`, follow: "GET /v1/payments/{id}", event: `{"type":"payment","data":{"id":"$id"}}`,
	},
	{
		preset: "moderntreasury-payment", given: withBasic,
		demands: map[string]string{authorization: basicPattern(apiUser, apiKey), "body:external_id": ".{1,180}"},
		call:    "POST /api/payment_orders", key: "header:Idempotency-Key", window: day, name: "body:external_id",
		request: `{"type":"ach","amount":1000,"direction":"credit","originating_account_id":"a","receiving_account_id":"b"}`,
		payment: `{"id":"$id","external_id":"$name","status":"$status","amount":1000,"currency":"USD","direction":"credit"}`,
		first:   "approved", succeeded: "completed", declined: "failed", pending: "sent", reversed: "returned",
		accepted: "201 $payment", rejection: `422 {"errors":{"code":"parameter_invalid"}}`,
		refusals: map[string]operation.Verdict{"409 {}": operation.Unknown, "401 {}": operation.NoEffect},
		lookup:   "GET /api/payment_orders", asked: "query:external_id", found: "200 [$payment]", absent: "200 []",
		follow: "GET /api/payment_orders/{id}", event: `{"event":"completed","data":$payment}`,
	},
	{
		preset: "increase-ach", given: withBearer,
		demands: map[string]string{authorization: "Bearer " + apiKey, "header:Idempotency-Key": ".{1,200}"},
		call:    "POST /ach_transfers", key: "header:Idempotency-Key", name: "header:Idempotency-Key",
		request: `{"account_id":"account_1","amount":100,"statement_descriptor":"Wages"}`,
		payment: `{"id":"$id","idempotency_key":"$name","status":"$status","amount":100,"currency":"USD"}`,
		first:   "pending_submission", succeeded: "submitted", declined: "rejected", pending: "pending_approval", reversed: "returned",
		accepted: "200 $payment", rejection: `400 {"status":400,"type":"invalid_parameters_error"}`,
		refusals: map[string]operation.Verdict{
			`409 {"status":409,"type":"idempotency_key_already_used_error","resource_id":"1"}`: operation.Unknown,
			`429 {"status":429,"type":"rate_limited_error"}`:                                   operation.NoEffect,
		},
		lookup: "GET /ach_transfers", asked: "query:idempotency_key", found: `200 {"data":[$payment],"next_cursor":null}`,
		absent: `200 {"data":[],"next_cursor":null}`, follow: "GET /ach_transfers/{id}",
		event: `{"category":"ach_transfer.updated","associated_object_id":"$id"}`,
	},
	{
		preset: "momo-transfer",
		given: rest.Config{
			Auth: withClient, Headers: map[string]string{"Ocp-Apim-Subscription-Key": "subscription-1", "X-Target-Environment": "sandbox"},
		},
		token: "POST /disbursement/token/{$}",
		tokenDemands: map[string]string{
			authorization: basicPattern(apiUser, apiKey), "header:Ocp-Apim-Subscription-Key": "subscription-1", "body:": "",
		},
		demands: map[string]string{
			authorization: "Bearer " + mockToken, "header:X-Reference-Id": uuid4,
			"header:Ocp-Apim-Subscription-Key": "subscription-1", "header:X-Target-Environment": "sandbox",
		},
		call: "POST /disbursement/v1_0/transfer", key: "header:X-Reference-Id", name: "header:X-Reference-Id",
		request: `{"amount":"100","currency":"EUR","payee":{"partyIdType":"MSISDN","partyId":"46733123499"}}`,
		payment: `{"financialTransactionId":"$id","externalId":"$name","status":"$status","amount":"100","currency":"EUR"}`,
		first:   "PENDING", succeeded: "SUCCESSFUL", declined: "FAILED", pending: "PENDING",
		accepted: "202 ", duplicate: `409 {"code":"RESOURCE_ALREADY_EXIST"}`, rejection: `500 {"code":"INVALID_CURRENCY"}`,
		refusals: map[string]operation.Verdict{
			`500 {"code":"INTERNAL_PROCESSING_ERROR"}`:      operation.Unknown,
			`500 {"code":"NOT_ALLOWED_TARGET_ENVIRONMENT"}`: operation.NoEffect,
		},
		lookup: "GET /disbursement/v1_0/transfer/{reference}", asked: "path:reference", found: "200 $payment",
		absent: `404 {"code":"RESOURCE_NOT_FOUND"}`, event: "$payment",
	},
	{
		preset: "resend-email", given: withBearer,
		demands: map[string]string{authorization: "Bearer " + apiKey, "header:Idempotency-Key": ".{1,256}"},
		call:    "POST /emails", key: "header:Idempotency-Key", window: day,
		request: `{"from":"a@example.com","to":["b@example.com"],"subject":"Receipt","text":"Paid."}`,
		payment: `{"id":"$id"}`, succeeded: "(taken)",
		accepted: "200 $payment", rejection: `422 {"statusCode":422,"name":"missing_required_field"}`,
		refusals: map[string]operation.Verdict{
			`409 {"statusCode":409,"name":"concurrent_idempotent_requests"}`:                  operation.Unknown,
			`400 {"statusCode":400,"name":"validation_error","message":"API key is invalid"}`: operation.NoEffect,
		},
	},
	{
		preset: "twilio-message", given: withBasic,
		demands: map[string]string{authorization: basicPattern(apiUser, apiKey), "form:To": `\+15558675310`, "form:Body": "1 & 2=3"},
		call:    "POST /2010-04-01/Accounts/" + apiUser + "/Messages.json",
		request: `{"To":"+15558675310","From":"+15557122661","Body":"1 & 2=3"}`,
		payment: `{"sid":"$id","status":"$status","error_code":null}`,
		first:   "queued", succeeded: "sent", declined: "failed", pending: "sending", reversed: "undelivered",
		accepted: "201 $payment", rejection: `400 {"code":21211,"status":400}`,
		refusals: map[string]operation.Verdict{`429 {"code":20429,"status":429}`: operation.NoEffect},
		follow:   "GET /2010-04-01/Accounts/" + apiUser + "/Messages/{id}", event: "MessageSid=$id&MessageStatus=$status",
	},
}
