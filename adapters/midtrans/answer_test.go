package midtrans_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"path"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/midtrans"
	"github.com/sekali-go/sekali/adapters/sendonce"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

const (
	unknown   = operation.Unknown
	succeeded = operation.Succeeded
	declined  = operation.Declined
	pending   = operation.Pending
	noEffect  = operation.NoEffect
	closed    = operation.Closed
	absent    = operation.Absent
	rejected  = operation.Rejected
	reversed  = operation.Reversed

	// echoed stands for a parameter that Midtrans quotes in a message.
	echoed = "echoed-parameter"
)

var (
	aCharge = chargeAttempt{Reference: "ref", Request: transfer()}
	aRefund = refundAttempt{Reference: "key", Request: midtrans.RefundRequest{OrderID: "ref", Amount: new(int64(5000))}}
)

// canned is an answer. Its HTTP status is 200 or the code, unless it names one.
type canned struct {
	http, code int
	body       string
}

func bare(code int) canned {
	return canned{code: code, body: fmt.Sprintf(`{"status_code":"%d","status_message":%q,"validation_messages":[%[2]q]}`, code, echoed)}
}

func transaction(code int, status, more string) canned {
	return canned{code: code, body: fmt.Sprintf(`{"status_code":"%d","status_message":%q,"transaction_id":"tx","order_id":"ref",`+
		`"gross_amount":"50000.00","currency":"IDR","transaction_status":%q%s}`, code, echoed, status, more)}
}

func (c canned) under(status int) canned { c.http = status; return c }

func (c canned) with(old, replacement string) canned {
	c.body = strings.Replace(c.body, old, replacement, 1)
	return c
}

// inBothStyles runs a test against servers that give the answers for each last
// part of a path, once under HTTP 200 and once under their own code.
func inBothStyles(t *testing.T, name string, answers map[string]canned, test func(*testing.T, *midtrans.Client)) {
	t.Helper()
	for _, style := range []string{"HTTP 200", "code in HTTP"} {
		t.Run(name+"/"+style, func(t *testing.T) {
			test(t, clientOf(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				answer, ok := answers[path.Base(r.URL.Path)]
				switch {
				case !ok:
					t.Errorf("unexpected %s %s", r.Method, r.URL.Path)
				case answer == canned{}:
					panic(http.ErrAbortHandler)
				case answer.http != 0:
					w.WriteHeader(answer.http)
				case style != "HTTP 200":
					w.WriteHeader(answer.code)
				}
				_, _ = io.WriteString(w, answer.body)
			})))
		})
	}
}

func wantVerdict[Res any](t *testing.T, step string, out engine.Outcome[Res], err error, want operation.Verdict) {
	t.Helper()
	if err != nil || out.Verdict != want {
		t.Errorf("%s = %v (%s), %v; want %v", step, out.Verdict, out.Reason, err, want)
	}
	if out.Reason == "" || strings.Contains(strings.ToLower(out.Reason), echoed) {
		t.Errorf("%s has the reason %q, want codes alone", step, out.Reason)
	}
}

// unclear are the answers that mean unknown to every step.
func unclear() map[string]canned {
	return map[string]canned{
		"no answer": {}, "500": bare(500), "502": bare(502), "503": bare(503), "504": bare(504), "900": bare(900),
		"409": bare(409), "407": bare(407), "200": bare(200), "201": bare(201), "202": bare(202),
		"HTTP 202 with no body":   {http: 202},
		"HTML":                    {code: 502, body: "<html>" + echoed},
		"a proxy's 404":           {code: 404, body: `{"message":"no route"}`},
		"a proxy's 429":           {code: 429, body: "slow down"},
		"a proxy's 400":           {code: 400, body: `{"status_code":400}`},
		"400 under HTTP 500":      bare(400).under(500),
		"400 under HTTP 202":      bare(400).under(202),
		"400 under HTTP 409":      bare(400).under(409),
		"404 under HTTP 503":      bare(404).under(503),
		"412 under HTTP 502":      bare(412).under(502),
		"a redirect":              transaction(200, "refund", `,"refund_key":"key"`).under(307),
		"success under HTTP 500":  transaction(200, "refund", `,"refund_key":"key"`).under(500),
		"failure with code 500":   transaction(500, "failure", ""),
		"two statuses":            transaction(200, "deny", `,"transaction_status":"settlement"`),
		"half an answer":          transaction(200, "settlement", "").with("}", ""),
		"over 1 MiB":              transaction(200, "settlement", `,"x":"`+strings.Repeat("x", 1<<20)+`"`),
		"a status that is new":    transaction(200, echoed, ""),
		"a member's type changed": transaction(200, "settlement", "").with(`"tx"`, "7"),
		"another order":           transaction(200, "settlement", "").with(`"ref"`, `"other"`),
		"another order's end":     transaction(407, "expire", "").with(`"ref"`, `"other"`),
	}
}

func TestEachAnswerToAChargeOrItsLookupHasItsVerdict(t *testing.T) {
	type row struct {
		answer       canned
		call, lookup operation.Verdict
	}
	rows := map[string]row{
		"settlement":            {transaction(200, "settlement", ""), succeeded, succeeded},
		"settlement, accept":    {transaction(200, "settlement", `,"fraud_status":"accept"`), succeeded, succeeded},
		"capture":               {transaction(200, "capture", ""), succeeded, succeeded},
		"capture, accept":       {transaction(200, "capture", `,"fraud_status":"accept"`), succeeded, succeeded},
		"refund":                {transaction(200, "refund", ""), succeeded, succeeded},
		"partial_refund":        {transaction(200, "partial_refund", ""), succeeded, succeeded},
		"chargeback":            {transaction(200, "chargeback", ""), reversed, reversed},
		"partial_chargeback":    {transaction(200, "partial_chargeback", ""), reversed, reversed},
		"pending":               {transaction(201, "pending", ""), pending, pending},
		"PENDING with code 200": {transaction(200, "PENDING", ""), pending, pending},
		"authorize":             {transaction(200, "authorize", ""), pending, pending},
		"capture, challenge":    {transaction(201, "capture", `,"fraud_status":"challenge"`), pending, pending},
		"capture, deny":         {transaction(200, "capture", `,"fraud_status":"deny"`), unknown, unknown},
		"settlement, challenge": {transaction(200, "settlement", `,"fraud_status":"challenge"`), unknown, unknown},
		"deny":                  {transaction(202, "deny", ""), declined, declined},
		"cancel":                {transaction(200, "cancel", ""), declined, declined},
		"expire":                {transaction(407, "expire", ""), declined, declined},
		"failure":               {transaction(202, "failure", ""), declined, declined},
		"404":                   {bare(404), unknown, absent},
		"412":                   {bare(412), unknown, unknown},
		"411 under HTTP 400":    {bare(411).under(400), rejected, unknown},
		"406":                   {bare(406), pending, unknown},
		"400 for the order_id":  {bare(400).with(echoed, "order_id has already been taken"), pending, unknown},
		"Latin-1":               {transaction(200, "settlement", ",\"name\":\"Jos\xe9\""), succeeded, succeeded},
		"half an emoji":         {transaction(200, "settlement", "").with(echoed, `\ud83d`), succeeded, succeeded},
		"status before code":    {transaction(400, "settlement", ""), succeeded, succeeded},
		"404 with a status":     {transaction(404, "pending", ""), pending, pending},
		"no amount":             {transaction(200, "settlement", "").with(`"gross_amount":"50000.00",`, ""), unknown, unknown},
		"another amount denied": {transaction(202, "deny", "").with("50000.00", "50001.00"), unknown, unknown},
		// The engine holds these against Match.
		"another amount":   {transaction(200, "settlement", "").with("50000.00", "50001.00"), succeeded, succeeded},
		"another currency": {transaction(200, "settlement", "").with("IDR", "USD"), succeeded, succeeded},
	}
	for _, code := range []int{400, 408, 411, 413} {
		rows[fmt.Sprint(code)] = row{bare(code), rejected, unknown}
	}
	for _, code := range []int{401, 402, 403, 405, 410, 429} {
		rows[fmt.Sprint(code)] = row{bare(code), noEffect, unknown}
	}
	for name, answer := range unclear() {
		rows[name] = row{answer, unknown, unknown}
	}
	for name, row := range rows {
		inBothStyles(t, name, map[string]canned{"charge": row.answer, "status": row.answer}, func(t *testing.T, client *midtrans.Client) {
			out, err := midtrans.Charges(client).Call(t.Context(), aCharge)
			wantVerdict(t, "Call", out, err, row.call)
			if _, err := json.Marshal(out.Value); err != nil || out.StatusOnly != (row.call == rejected) {
				t.Errorf("outcome = %+v, whose value encodes with the error %v", out, err)
			}
			out, err = midtrans.Charges(client).Lookup(t.Context(), aCharge)
			wantVerdict(t, "Lookup", out, err, row.lookup)
			if found := row.lookup != unknown && row.lookup != absent; found != (out.ProviderID == "tx") {
				t.Errorf("ProviderID = %q", out.ProviderID)
			}
		})
	}
}

func TestEachAnswerToExpireHasItsVerdict(t *testing.T) {
	type row struct {
		answers map[string]canned
		want    operation.Verdict
	}
	then := func(status canned) map[string]canned { return map[string]canned{"expire": bare(412), "status": status} }
	voided := func(cancel canned) map[string]canned {
		return map[string]canned{"expire": bare(412), "status": transaction(200, "authorize", ""), "cancel": cancel}
	}
	rows := map[string]row{
		"expired":                    {map[string]canned{"expire": transaction(407, "expire", "")}, closed},
		"404":                        {map[string]canned{"expire": bare(404)}, unknown},
		"401":                        {map[string]canned{"expire": bare(401)}, unknown},
		"412, then paid":             {then(transaction(200, "capture", "")), succeeded},
		"412, then expired":          {then(transaction(407, "expire", "")), closed},
		"412, then denied":           {then(transaction(202, "deny", "")), unknown},
		"412, then challenge":        {then(transaction(201, "capture", `,"fraud_status":"challenge"`)), unknown},
		"a hold, voided":             {voided(transaction(200, "cancel", "")), closed},
		"a hold that the bank keeps": {voided(bare(412)), unknown},
		"a hold, and no answer":      {voided(canned{}), unknown},
		"412, then 404":              {then(bare(404)), unknown},
		"412, then 500":              {then(bare(500)), unknown},
	}
	for name, answer := range unclear() {
		rows[name] = row{map[string]canned{"expire": answer}, unknown}
	}
	for name, row := range rows {
		inBothStyles(t, name, row.answers, func(t *testing.T, client *midtrans.Client) {
			out, err := midtrans.Charges(client).Cancel(t.Context(), aCharge)
			wantVerdict(t, "Cancel", out, err, row.want)
		})
	}
}

func TestEachAnswerToARefundHasItsVerdict(t *testing.T) {
	const ours = `,"refund_key":"key","refund_chargeback_id":9,"refund_amount":"12000.00"`
	type row struct {
		answer canned
		want   operation.Verdict
	}
	rows := map[string]row{
		"refund":                      {transaction(200, "refund", ours), pending},
		"partial_refund":              {transaction(200, "partial_refund", ours), pending},
		"another refund_key":          {transaction(200, "refund", `,"refund_key":"other"`), unknown},
		"no refund_key":               {transaction(200, "refund", ""), unknown},
		"200 with settlement":         {transaction(200, "settlement", ours), unknown},
		"412":                         {bare(412), rejected},
		"400":                         {bare(400), rejected},
		"413":                         {bare(413), rejected},
		"406":                         {bare(406), pending},
		"414 for the amount":          {bare(414).with(echoed, "Refund is rejected: invalid amount"), rejected},
		"414 for the balance":         {bare(414).with(echoed, "Insufficient balance for the amount"), noEffect},
		"denied by the bank":          {transaction(202, "settlement", ours), declined},
		"denied after an earlier one": {transaction(202, "partial_refund", ours), declined},
		"202 with only the key":       {bare(202).with("}", `,"refund_key":"key"}`), unknown},
		"402":                         {bare(402), unknown},
	}
	for _, code := range []int{401, 404, 414, 418, 429} {
		rows[fmt.Sprint(code)] = row{bare(code), noEffect}
	}
	for name, answer := range unclear() {
		rows[name] = row{answer, unknown}
	}
	for name, row := range rows {
		inBothStyles(t, name, map[string]canned{"refund": row.answer, "status": transaction(200, "chargeback", "")}, func(t *testing.T, client *midtrans.Client) {
			out, err := midtrans.Refunds(client).Call(t.Context(), aRefund)
			wantVerdict(t, "Call", out, err, row.want)
			if row.want == pending && name != "406" && (out.ProviderID != "9" || out.Value.RefundAmount != "12000.00") {
				t.Errorf("outcome = %+v", out)
			}
		})
	}
}

func TestOnlyItsOwnKeyInTheStatusSettlesARefund(t *testing.T) {
	const other = `{"refund_chargeback_id":8,"refund_key":"other","refund_amount":"7000.00"}`
	const ours = `{"refund_chargeback_id":9,"refund_key":"key","refund_amount":"5000.00","bank_confirmed_at":"2020-01-10 09:00:00"}`
	listed := transaction(200, "partial_refund", `,"refunds":[`+other+`,`+ours+`]`)
	type row struct {
		answer canned
		want   operation.Verdict
	}
	rows := map[string]row{
		"listed":                  {listed, succeeded},
		"not confirmed":           {listed.with("bank_confirmed_at", "reason"), pending},
		"long unconfirmed":        {listed.with("bank_confirmed_at", "created_at"), succeeded},
		"listed twice":            {listed.with(`"other"`, `"key"`), unknown},
		"listed for nothing":      {listed.with("5000.00", "0.00"), unknown},
		"listed by another order": {listed.with(`"ref"`, `"other"`), unknown},
		"only another is listed":  {transaction(200, "refund", `,"refunds":[`+other+`]`), absent},
		"never refunded":          {transaction(200, "settlement", ""), absent},
		"refunded, with no list":  {transaction(200, "refund", ""), unknown},
		"charged back":            {transaction(200, "chargeback", ""), unknown},
		"404":                     {bare(404), unknown},
		"401":                     {bare(401), unknown},
	}
	for name, answer := range unclear() {
		rows[name] = row{answer, unknown}
	}
	for name, row := range rows {
		inBothStyles(t, name, map[string]canned{"status": row.answer}, func(t *testing.T, client *midtrans.Client) {
			refunds := midtrans.Refunds(client)
			out, err := refunds.Lookup(t.Context(), aRefund)
			wantVerdict(t, "Lookup", out, err, row.want)
			if (out.Conflict != "") != (name == "listed twice") {
				t.Errorf("Conflict = %q", out.Conflict)
			}
			if row.want != succeeded {
				return
			}
			if out.ProviderID != "9" || out.Value.RefundKey != "key" || len(out.Value.Refunds) != 1 {
				t.Errorf("outcome = %+v", out)
			}
			must(t, refunds.Match(aRefund.Request, out.Value))
			if refunds.Match(midtrans.RefundRequest{Amount: new(int64(7000))}, out.Value) == nil {
				t.Error("Match took a refund of 5000 for one of 7000")
			}
		})
	}
}

func TestMatchNamesWhatDiffers(t *testing.T) {
	for charge, want := range map[[2]string]string{
		{"50000.00", "IDR"}: "<nil>", {"50000", ""}: "<nil>", {"50000.50", "IDR"}: "gross_amount differs",
		{"5000.00", "IDR"}: "gross_amount differs", {"50000.00", "USD"}: "currency differs",
	} {
		err := midtrans.Charges(nil).Match(transfer(), midtrans.Charge{GrossAmount: charge[0], Currency: charge[1]})
		if fmt.Sprint(err) != want {
			t.Errorf("Match(%v) = %v, want %s", charge, err, want)
		}
	}
}

func TestARateLimitAsksForAWait(t *testing.T) {
	inBothStyles(t, "429", map[string]canned{"charge": bare(429), "status": bare(429)}, func(t *testing.T, client *midtrans.Client) {
		called, _ := midtrans.Charges(client).Call(t.Context(), aCharge)
		found, _ := midtrans.Refunds(client).Lookup(t.Context(), aRefund)
		if called.RetryAfter != time.Second || found.RetryAfter != time.Second {
			t.Errorf("RetryAfter = %v and %v, want 1s", called.RetryAfter, found.RetryAfter)
		}
	})
}

func TestARefusedConnectionIsNoEffectOnlyForACall(t *testing.T) {
	refuse := func(context.Context, string, string) (net.Conn, error) { return nil, syscall.ECONNREFUSED }
	client, err := midtrans.NewClient(midtrans.Config{
		BaseURL: serve(t, http.NotFoundHandler()), ServerKey: "k", HTTP: sendonce.Config{Dial: refuse},
	})
	must(t, err)
	out, err := midtrans.Charges(client).Call(t.Context(), aCharge)
	wantVerdict(t, "Call", out, err, noEffect)
	if !out.KeepReference {
		t.Error("a call that never left gives up its reference")
	}
	out, err = midtrans.Charges(client).Lookup(t.Context(), aCharge)
	wantVerdict(t, "Lookup", out, err, unknown)
	out, err = midtrans.Charges(client).Cancel(t.Context(), aCharge)
	wantVerdict(t, "Cancel", out, err, unknown)
	refunded, err := midtrans.Refunds(client).Call(t.Context(), aRefund)
	wantVerdict(t, "the refund's Call", refunded, err, noEffect)
}

func TestAResultIsMidtransJSONLessItsSecrets(t *testing.T) {
	const kept = `,"refund_key":"key","installment_term":6,"metadata":{"n":12345678901234567890},"new_member":[true]`
	const secrets = `,"signature_key":"s","payment_option_token":"s"`
	answer := transaction(200, "refund", kept+secrets)
	inBothStyles(t, "result", map[string]canned{"charge": answer, "refund": answer, "status": bare(404)}, func(t *testing.T, client *midtrans.Client) {
		charged, _ := midtrans.Charges(client).Call(t.Context(), aCharge)
		refunded, _ := midtrans.Refunds(client).Call(t.Context(), aRefund)
		for _, result := range []any{charged.Value, refunded.Value} {
			got, err := json.Marshal(result)
			must(t, err)
			wantSameJSON(t, got, transaction(200, "refund", kept).body)
		}
	})
}

func TestAnotherTransactionUnderTheOrderDoesNotEndAKnownOne(t *testing.T) {
	attempt := aCharge
	attempt.ProviderID = "known"
	for name, byOrder := range map[string]canned{"an older one expired": transaction(407, "expire", ""), "none shows": bare(404)} {
		t.Run(name, func(t *testing.T) {
			charges := midtrans.Charges(clientOf(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				answer := byOrder
				if r.URL.Path == "/v2/known/status" {
					answer = transaction(201, "pending", "").with(`"tx"`, `"known"`)
				}
				_, _ = io.WriteString(w, answer.body)
			})))
			out, err := charges.Lookup(t.Context(), attempt)
			wantVerdict(t, "Lookup", out, err, pending)
			out, err = charges.Cancel(t.Context(), attempt)
			wantVerdict(t, "Cancel", out, err, unknown)
		})
	}
}

func TestAnOutcomeHasTheStatusThatItsCodeStandsFor(t *testing.T) {
	for want, answer := range map[int]canned{
		200: transaction(200, "settlement", ""), 401: bare(401), 411: bare(411).under(400), 429: {http: 429, body: "slow down"},
		500: bare(900).under(200), 502: bare(400).under(502), 503: bare(503), 0: {},
	} {
		inBothStyles(t, fmt.Sprint(want), map[string]canned{"charge": answer, "status": answer}, func(t *testing.T, client *midtrans.Client) {
			called, _ := midtrans.Charges(client).Call(t.Context(), aCharge)
			found, _ := midtrans.Charges(client).Lookup(t.Context(), aCharge)
			if called.HTTPStatus != want || found.HTTPStatus != want {
				t.Errorf("HTTPStatus = %d and %d", called.HTTPStatus, found.HTTPStatus)
			}
		})
	}
}

func TestEachAnswerToACaptureHasItsVerdict(t *testing.T) {
	type row struct {
		answer, status canned
		call, lookup   operation.Verdict
	}
	held, captured := transaction(200, "authorize", ""), transaction(200, "capture", "")
	rows := map[string]row{
		"captured":            {captured, transaction(200, "settlement", ""), succeeded, succeeded},
		"denied by the bank":  {transaction(202, "deny", ""), held, declined, absent},
		"still a hold":        {held, held, unknown, absent},
		"another transaction": {captured.with(`"tx"`, `"other"`), captured.with(`"tx"`, `"other"`), unknown, unknown},
		"412, captured":       {bare(412), captured, succeeded, succeeded},
		"412, charged back":   {bare(412), transaction(200, "chargeback", ""), reversed, reversed},
		"412, expired":        {bare(412), transaction(407, "expire", ""), declined, declined},
		"412, in 3-D Secure":  {bare(412), transaction(201, "pending", ""), noEffect, absent},
		"400":                 {bare(400), held, rejected, absent},
		"404":                 {bare(404), bare(404), noEffect, unknown},
		"406":                 {bare(406), held, unknown, absent},
		"500":                 {bare(500), bare(500), unknown, unknown},
	}
	attempt := captureAttempt{Reference: "key", Request: midtrans.CaptureRequest{TransactionID: "tx", GrossAmount: 50000}}
	for name, row := range rows {
		inBothStyles(t, name, map[string]canned{"capture": row.answer, "status": row.status}, func(t *testing.T, client *midtrans.Client) {
			out, err := midtrans.Captures(client).Call(t.Context(), attempt)
			wantVerdict(t, "Call", out, err, row.call)
			out, err = midtrans.Captures(client).Lookup(t.Context(), attempt)
			wantVerdict(t, "Lookup", out, err, row.lookup)
		})
	}
}
