package stripe_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// answer is one scripted answer. The zero value closes the connection.
type answer struct {
	status int
	body   string
	header string // "Name: value".
}

func intent(status, more string) answer {
	return answer{status: 200, body: `{"id":"pi_1","object":"payment_intent","amount":2500,"currency":"usd",` +
		`"client_secret":"pi_1_secret_X9","status":"` + status + `"` + more + `}`}
}

func refund(id, status, ref string) answer {
	return answer{status: 200, body: fmt.Sprintf(
		`{"id":%q,"object":"refund","amount":500,"payment_intent":"pi_1","status":%q,"metadata":{"sekali_reference":%q}}`, id, status, ref)}
}

func list(more bool, refunds ...answer) answer {
	var bodies []string
	for _, r := range refunds {
		bodies = append(bodies, r.body)
	}
	return answer{status: 200, body: fmt.Sprintf(`{"object":"list","has_more":%t,"data":[%s]}`, more, strings.Join(bodies, ","))}
}

// problem's message quotes secrets, as Stripe's can.
func problem(status int, kind, code, more string) answer {
	return answer{status: status, body: fmt.Sprintf(
		`{"error":{"type":%q,"code":%q,"message":"%s pi_1_secret_X9"%s}}`, kind, code, secret, more)}
}

func invalid(status int, code string) answer {
	return problem(status, "invalid_request_error", code, "")
}

// script gives the answers in order, and requires that each is asked for once.
func script(t *testing.T, answers ...answer) *stripe.Client {
	var asked atomic.Int32
	t.Cleanup(func() { equal(t, "requests", int(asked.Load()), len(answers)) })
	return clientOf(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		equal(t, "stated length", r.ContentLength, must(io.Copy(io.Discard, r.Body)))
		w.Header().Set("Connection", "close") // A GET is repeated if a reused connection fails.
		n := int(asked.Add(1))
		if n > len(answers) || answers[n-1].status == 0 {
			panic(http.ErrAbortHandler)
		}
		if name, value, ok := strings.Cut(answers[n-1].header, ": "); ok {
			w.Header().Set(name, value)
		}
		w.WriteHeader(answers[n-1].status)
		_, _ = io.WriteString(w, answers[n-1].body)
	}))
}

var (
	payment = engine.Attempt[stripe.PaymentRequest]{Key: key("k"), Reference: reference, Handle: "pi_1", Request: pay("pm_card_visa")}
	partial = engine.Attempt[stripe.RefundRequest]{
		Key: key("k"), Reference: reference, Request: stripe.RefundRequest{PaymentIntent: "pi_1", Amount: new(int64(500))},
	}
)

// verdict names an outcome, once it is known to hold no secret.
func verdict[Res any](o engine.Outcome[Res], err error) string {
	if text := string(must(json.Marshal(o))); err != nil || strings.Contains(text, secret) || strings.Contains(text, "_secret") {
		return fmt.Sprint("a leak or an error: ", text, err)
	}
	text := o.Verdict.String()
	for _, mark := range []struct {
		set  bool
		name string
	}{{o.Open, "open"}, {o.Hold, "hold"}, {o.Returned, "returned"}, {o.StatusOnly, "look first"}, {o.Conflict != "", "conflict"}} {
		if mark.set {
			text += ", " + mark.name
		}
	}
	return text
}

type rows map[string]struct {
	answer answer
	want   string
}

// failures mean the same for every call.
var failures = rows{
	"403 action_blocked":      {invalid(403, "action_blocked"), "no-effect"},
	"400 lock_timeout":        {invalid(400, "lock_timeout"), "unknown"},
	"401":                     {invalid(401, ""), "no-effect"},
	"403":                     {invalid(403, ""), "no-effect"},
	"429 rate_limit":          {invalid(429, "rate_limit"), "no-effect"},
	"429 with a limit's name": {answer{429, invalid(429, "").body, "Stripe-Rate-Limited-Reason: global-concurrency"}, "no-effect"},
	"429 lock_timeout":        {answer{429, invalid(429, "lock_timeout").body, "Stripe-Rate-Limited-Reason: x"}, "unknown"},
	"429 with no reason":      {invalid(429, ""), "unknown"},
	"idempotency_error":       {problem(400, "idempotency_error", "", `,"param":"amount"`), "unknown"},
	"409":                     {problem(409, "idempotency_error", "idempotency_key_in_use", ""), "unknown"},
	"another 402":             {invalid(402, "payment_method_provider_timeout"), "unknown"},
	"424":                     {problem(424, "api_error", "", ""), "unknown"},
	"500":                     {answer{500, problem(500, "api_error", "", "").body, "Stripe-Should-Retry: true"}, "unknown"},
	"500 with a known code":   {invalid(500, "parameter_missing"), "unknown"},
	"503 card_error":          {problem(503, "card_error", "card_declined", ""), "unknown"},
	"a key for a code":        {problem(400, secret, secret, `,"param":"`+secret+`"`), "unknown"},
	"a proxy's 403":           {answer{status: 403, body: "<html>" + secret}, "unknown"},
	"a proxy's JSON 401":      {answer{status: 401, body: `{"message":"` + secret + `"}`}, "unknown"},
	"a redirect":              {answer{307, intent("succeeded", "").body, "Location: /v1/refunds"}, "unknown"},
	"an empty object":         {answer{status: 200, body: `{}`}, "unknown"},
	"null":                    {answer{status: 200, body: `null`}, "unknown"},
	"half a body":             {answer{200, `{"status":"succeeded"`, "Content-Length: 99"}, "unknown"},
	"no answer":               {answer{}, "unknown"},
}

const cardError = `,"last_payment_error":{"type":"card_error","code":"card_declined","message":"pi_1_secret_X9",` +
	`"source":{"client_secret":"src_client_secret_1"}}`

// statuses mean the same for a confirm and for a retrieve.
var statuses = rows{
	"succeeded":  {intent("succeeded", ""), "succeeded"},
	"processing": {intent("processing", ""), "pending"},
	"requires_action": {
		intent("requires_action", `,"next_action":{"type":"redirect_to_url","redirect_to_url":{"url":"https://x/pi_1_secret_X9"}}`), "pending",
	},
	"requires_capture": {intent("requires_capture", ""), "pending, hold"},
	"canceled":         {intent("canceled", ""), "declined"},
	"after an error":   {intent("requires_payment_method", cardError), "declined, open"},
	"after a charge":   {intent("requires_payment_method", `,"latest_charge":"ch_1"`), "declined, open"},
	"a new status":     {intent("requires_patience", ""), "unknown"},
	"another intent":   {answer{status: 200, body: strings.Replace(intent("succeeded", "").body, `"pi_1"`, `"pi_2"`, 1)}, "unknown"},
}

func run(t *testing.T, ask func(*testing.T, *stripe.Client) string, tables ...rows) {
	for _, table := range tables {
		for name, row := range table {
			t.Run(name, func(t *testing.T) { equal(t, "verdict", ask(t, script(t, row.answer)), row.want) })
		}
	}
}

func allUnknown(table rows) rows {
	unknown := rows{}
	for name, row := range table {
		row.want = "unknown"
		unknown[name] = row
	}
	return unknown
}

func TestFailedCreateGivesNoHandle(t *testing.T) {
	for name, row := range failures {
		t.Run(name, func(t *testing.T) {
			handle, err := stripe.Payments(script(t, row.answer)).Prepare(t.Context(), payment)
			if handle != "" || err == nil || strings.Contains(err.Error(), secret) || strings.Contains(err.Error(), "_secret") {
				t.Errorf("Prepare = %q, %v", handle, err)
			}
		})
	}
}

func TestEachAnswerToAConfirmHasItsVerdict(t *testing.T) {
	run(t, func(t *testing.T, c *stripe.Client) string {
		return verdict(stripe.Payments(c).Call(t.Context(), payment))
	},
		statuses, failures, rows{
			"card_declined": {
				problem(402, "card_error", "card_declined", `,"payment_intent":`+intent("requires_payment_method", cardError).body),
				"declined, open",
			},
			"authentication_required":         {problem(402, "card_error", "authentication_required", ""), "declined, open"},
			"unexpected state":                {invalid(400, "payment_intent_unexpected_state"), "unknown"},
			"404":                             {invalid(404, "resource_missing"), "unknown"},
			"parameter_missing":               {invalid(400, "parameter_missing"), "rejected, open"},
			"parameter_unknown":               {invalid(400, "parameter_unknown"), "rejected, open"},
			"a wrong method":                  {invalid(400, "payment_intent_incompatible_payment_method"), "rejected, open"},
			"another 400":                     {invalid(400, ""), "rejected, open"},
			"an account that is not live yet": {invalid(400, "testmode_charges_only"), "unknown"},
			"parked for approval":             {invalid(403, "approval_required"), "unknown"},
			"still unconfirmed":               {intent("requires_confirmation", ""), "unknown"},
		})
}

func TestEachAnswerToARetrieveHasItsVerdict(t *testing.T) {
	run(t, func(t *testing.T, c *stripe.Client) string {
		return verdict(stripe.Payments(c).Lookup(t.Context(), payment))
	},
		statuses, allUnknown(failures), rows{
			"unconfirmed":          {intent("requires_confirmation", ""), "absent"},
			"no method yet":        {intent("requires_payment_method", `,"latest_charge":null,"last_payment_error":null`), "absent"},
			"updated once it fell": {intent("requires_confirmation", `,"latest_charge":"ch_1"`), "declined, open"},
			"404":                  {invalid(404, "resource_missing"), "unknown"},
			"400":                  {invalid(400, "parameter_unknown"), "unknown"},
		})
}

func TestOnlyALostDisputeIsAReversal(t *testing.T) {
	dispute := func(status, intentID string) answer {
		return answer{body: fmt.Sprintf(`{"id":"dp_1","object":"dispute","status":%q,"payment_intent":%q}`, status, intentID)}
	}
	for name, row := range (rows{
		"none":                     {list(false), "succeeded"},
		"open":                     {list(false, dispute("needs_response", "pi_1")), "succeeded"},
		"won":                      {list(false, dispute("won", "pi_1")), "succeeded"},
		"lost":                     {list(false, dispute("won", "pi_1"), dispute("lost", "pi_1")), "reversed"},
		"another's":                {list(false, dispute("lost", "pi_2")), "succeeded"},
		"a key that cannot see it": {invalid(403, ""), "succeeded"},
		"500":                      {problem(500, "api_error", "", ""), "unknown"},
		"no answer":                {answer{}, "unknown"},
	}) {
		client := script(t, intent("succeeded", `,"latest_charge":"ch_1"`), row.answer)
		equal(t, name, verdict(stripe.Payments(client).Lookup(t.Context(), payment)), row.want)
	}
}

func TestCancelSaysClosedOnlyForACanceledIntent(t *testing.T) {
	refused := invalid(400, "payment_intent_unexpected_state")
	for name, row := range map[string]struct {
		answers []answer
		want    string
	}{
		"canceled":          {[]answer{intent("canceled", "")}, "closed"},
		"canceled already":  {[]answer{refused, intent("canceled", "")}, "closed"},
		"succeeded":         {[]answer{refused, intent("succeeded", "")}, "succeeded"},
		"processing":        {[]answer{refused, intent("processing", "")}, "unknown"},
		"still confirmable": {[]answer{refused, intent("requires_payment_method", cardError)}, "unknown"},
		"no retrieve":       {[]answer{refused, {}}, "unknown"},
		"200, not canceled": {[]answer{intent("requires_confirmation", "")}, "unknown"},
		"404":               {[]answer{invalid(404, "resource_missing")}, "unknown"},
		"401":               {[]answer{invalid(401, "")}, "unknown"},
		"no answer":         {[]answer{{}}, "unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, "verdict", verdict(stripe.Payments(script(t, row.answers...)).Cancel(t.Context(), payment)), row.want)
		})
	}
}

var refundStatuses = map[string]string{"succeeded": "succeeded", "pending": "pending", "requires_action": "pending", "odd": "unknown"}

// refusals mean the same for a refund, a transfer and a payout.
var refusals = rows{
	"parameter_missing":   {invalid(400, "parameter_missing"), "rejected"},
	"parameter_unknown":   {invalid(400, "parameter_unknown"), "rejected"},
	"a bad integer":       {problem(400, "invalid_request_error", "parameter_invalid_integer", `,"param":"amount"`), "rejected"},
	"a bad parameter":     {problem(400, "invalid_request_error", "", `,"param":"metadata[a]"`), "rejected"},
	"no such object":      {invalid(400, "resource_missing"), "rejected"},
	"a 400 with no cause": {invalid(400, ""), "rejected, look first"},
	"a low balance":       {invalid(400, "balance_insufficient"), "no-effect"},
	"an expired key":      {invalid(400, "api_key_expired"), "no-effect"},
	"parked for approval": {problem(403, "invalid_request_error", "approval_required", `,"approval_request_id":"apreq_1"`), "pending"},
	"parked, with no id":  {invalid(403, "approval_required"), "pending"},
}

func TestEachAnswerToARefundHasItsVerdict(t *testing.T) {
	table := rows{
		"already refunded":     {invalid(400, "charge_already_refunded"), "rejected"},
		"disputed":             {invalid(400, "charge_disputed"), "rejected"},
		"a disputed payment":   {invalid(400, "refund_disputed_payment"), "rejected"},
		"not refundable":       {invalid(400, "charge_not_refundable"), "rejected"},
		"too much":             {invalid(400, "amount_too_large"), "rejected"},
		"too much, no code":    {problem(400, "invalid_request_error", "", `,"param":"amount"`), "rejected"},
		"failed":               {refund("re_1", "failed", reference), "declined"},
		"canceled":             {refund("re_1", "canceled", reference), "declined"},
		"a known code, as 500": {invalid(500, "charge_already_refunded"), "unknown"},
		"another object":       {intent("succeeded", ""), "unknown"},
	}
	for status, want := range refundStatuses {
		row := table[status]
		row.answer, row.want = refund("re_1", status, reference), want
		table[status] = row
	}
	run(t, func(t *testing.T, c *stripe.Client) string {
		return verdict(stripe.Refunds(c).Call(t.Context(), partial))
	}, table, refusals, failures)
}

func TestOnlyAWholeListSaysThatARefundIsAbsent(t *testing.T) {
	lookUp := func(t *testing.T, c *stripe.Client) string {
		return verdict(stripe.Refunds(c).Lookup(t.Context(), partial))
	}
	other := refund("re_9", "succeeded", "another")
	run(t, lookUp, allUnknown(failures), rows{
		"empty":          {list(false), "absent"},
		"others":         {list(false, other), "absent"},
		"more of none":   {list(true), "unknown"},
		"no has_more":    {answer{status: 200, body: `{"object":"list","data":[]}`}, "unknown"},
		"no data":        {answer{status: 200, body: `{"object":"list","has_more":false}`}, "unknown"},
		"a broken entry": {list(false, answer{body: `{}`}), "unknown"},
	})
	for status, want := range refundStatuses {
		equal(t, status, lookUp(t, script(t, list(true, other), list(false, refund("re_1", status, reference)))), want)
	}
	for _, status := range []string{"failed", "canceled"} {
		equal(t, status, lookUp(t, script(t, list(false, refund("re_1", status, reference)))), "reversed, returned")
	}
	equal(t, "two that are live", lookUp(t, script(t, list(false, refund("re_1", "pending", reference), refund("re_2", "succeeded", reference)))),
		"pending, conflict")
	equal(t, "a lost second page", lookUp(t, script(t, list(true, other), answer{})), "unknown")
	equal(t, "a list that goes round", lookUp(t, script(t, list(true, other), list(true, other))), "unknown")

	nameless := partial
	nameless.Request.PaymentIntent = ""
	equal(t, "no payment", verdict(stripe.Refunds(script(t)).Lookup(t.Context(), nameless)), "unknown")
}

func TestLookupReportsTheRefundThatMovedMoney(t *testing.T) {
	known := partial
	known.ProviderID = "re_1"
	for name, row := range map[string]struct {
		page answer
		want string
	}{
		"a failure hides no success": {list(false, refund("re_1", "failed", reference), refund("re_2", "succeeded", reference)), "re_2"},
		"a second success, before":   {list(false, refund("re_2", "succeeded", reference), refund("re_1", "succeeded", reference)), "re_2"},
		"a second success, after":    {list(false, refund("re_1", "succeeded", reference), refund("re_2", "succeeded", reference)), "re_2"},
		"edited metadata":            {list(false, refund("re_1", "succeeded", "")), "re_1"},
	} {
		equal(t, name, must(stripe.Refunds(script(t, row.page)).Lookup(t.Context(), known)).ProviderID, row.want)
	}
}

func TestCallThatNeverLeftHasNoEffect(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	c := must(stripe.New(stripe.Config{Secret: secret, BaseURL: server.URL}))
	equal(t, "confirm", verdict(stripe.Payments(c).Call(t.Context(), payment)), "no-effect")
	equal(t, "refund", verdict(stripe.Refunds(c).Call(t.Context(), partial)), "no-effect")
	equal(t, "lookup", verdict(stripe.Payments(c).Lookup(t.Context(), payment)), "unknown")
	equal(t, "the reference is kept", must(stripe.Refunds(c).Call(t.Context(), partial)).KeepReference, true)
}

func TestEveryOutcomeHasTheStatusOfItsAnswer(t *testing.T) {
	for _, table := range []rows{failures, refusals, {"a refund": {answer: refund("re_1", "succeeded", reference)}}} {
		for name, row := range table {
			equal(t, "call: "+name, must(stripe.Refunds(script(t, row.answer)).Call(t.Context(), partial)).HTTPStatus, row.answer.status)
			equal(t, "lookup: "+name, must(stripe.Payments(script(t, row.answer)).Lookup(t.Context(), payment)).HTTPStatus, row.answer.status)
		}
	}
}

func TestOnlyAFaultOfTheRequestRejectsItsCreate(t *testing.T) {
	for name, row := range (rows{
		"no such method":  {invalid(400, "resource_missing"), "invalid"},
		"a card error":    {problem(402, "card_error", "expired_card", ""), "invalid"},
		"a bad key":       {invalid(401, ""), "same reference"},
		"no answer":       {answer{}, "same reference"},
		"not live yet":    {invalid(400, "testmode_charges_only"), ""},
		"a stored 500":    {problem(500, "api_error", "", ""), ""},
		"needs approving": {invalid(403, "approval_required"), ""},
	}) {
		_, err := stripe.Payments(script(t, row.answer)).Prepare(t.Context(), payment)
		equal(t, name+": invalid", errors.Is(err, operation.ErrInvalid), row.want == "invalid")
		equal(t, name+": same reference", errors.Is(err, engine.ErrNotSent), row.want == "same reference")
	}
}

func TestRateLimitAsksForAPause(t *testing.T) {
	payments := stripe.Payments(script(t,
		invalid(429, "rate_limit"), answer{429, "slow down", "Retry-After: 7"}, invalid(429, "lock_timeout")))
	equal(t, "Stripe's", must(payments.Call(t.Context(), payment)).RetryAfter, time.Second)
	equal(t, "a proxy's", must(payments.Lookup(t.Context(), payment)).RetryAfter, 7*time.Second)
	equal(t, "one object's lock", must(payments.Lookup(t.Context(), payment)).RetryAfter, 0)
}

func TestOversizedAnswerIsUnknown(t *testing.T) {
	huge := intent("succeeded", `,"description":"`+strings.Repeat("x", 16<<20)+`"`)
	equal(t, "verdict", verdict(stripe.Payments(script(t, huge)).Lookup(t.Context(), payment)), "unknown")
}

func TestMatchNamesWhatDiffers(t *testing.T) {
	payments, refunds := stripe.Payments(nil), stripe.Refunds(nil)
	for want, err := range map[string]error{
		"amount":          payments.Match(payment.Request, stripe.Payment{Amount: 2501, Currency: "usd"}),
		"currency":        payments.Match(payment.Request, stripe.Payment{Amount: 2500, Currency: "eur"}),
		"amount_received": payments.Match(payment.Request, stripe.Payment{Status: "succeeded", Amount: 2500, AmountReceived: 500, Currency: "usd"}),
		"destination":     stripe.Transfers(nil).Match(share, stripe.Transfer{Amount: 700, Currency: "usd", Destination: "acct_other"}),
		"amount_total":    stripe.Checkouts(nil).Match(basket(), stripe.Session{AmountSubtotal: 2500, AmountTotal: 2400, Currency: "usd"}),
		"payment_intent":  refunds.Match(partial.Request, stripe.Refund{Amount: 500, PaymentIntent: "pi_2"}),
		"<nil>":           payments.Match(stripe.PaymentRequest{Amount: 1, Currency: "USD"}, stripe.Payment{Amount: 1, Currency: "usd"}),
	} {
		equal(t, "mismatch", fmt.Sprint(err), want)
	}
	equal(t, "mismatch", fmt.Sprint(refunds.Match(partial.Request, stripe.Refund{Amount: 9, PaymentIntent: "pi_1"})), "amount")
}

func attemptOf[Req any](request Req) engine.Attempt[Req] {
	return engine.Attempt[Req]{Key: key("k"), Reference: reference, Request: request}
}
