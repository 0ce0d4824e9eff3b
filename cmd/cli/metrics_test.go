//go:build unix

package cli

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/testdb"
)

const (
	metricsToken = "the-admin-token-of-these-tests-0123456789"
	withMetrics  = "admin: {listen: 127.0.0.1:0, token: " + metricsToken + "}"
)

// metrics returns a client of a command's admin listener.
func (c *command) metrics() *server {
	c.f.Helper()
	c.logs(`"admin":"`)
	_, line, _ := strings.Cut(c.stderr.String(), `"admin":"`)
	address, _, _ := strings.Cut(line, `"`)
	return &server{command: c, url: "http://" + address, token: metricsToken, client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
}

// scrapeUntil returns the first page of metrics that has text.
func (s *server) scrapeUntil(text string) answer {
	s.f.Helper()
	for giveUp := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if page := s.get(http.StatusOK, "/metrics"); strings.Contains(page.body, text) || time.Now().After(giveUp) {
			return page.has(text)
		}
	}
}

func (f *fixture) readFile(path string) string {
	f.Helper()
	text, err := os.ReadFile(path)
	must(f, err)
	return string(text)
}

func TestReconcileServesTheBacklogThatAnotherProcessLeft(t *testing.T) {
	each(t, func(f *fixture) {
		f.extend(withMetrics)
		f.run(exitUnsettled, payment(1, "pending"), "--wait", "1ms")
		c, process := f.spawn("reconcile", "--json")
		admin := c.metrics()
		admin.scrapeUntil(`sekali_verdicts_total{kind="charge",step="lookup",verdict="pending"}`).
			has(`sekali_backlog{kind="charge",state="pending"} 1`)
		for _, token := range []string{"", "shop-token"} {
			if refusal := admin.as(token).get(http.StatusUnauthorized, "/metrics"); strings.Contains(refusal.body, "charge") {
				f.Errorf("metrics without the token: %s", refusal.body)
			}
		}
		f.signal(process, syscall.SIGTERM)
		c.exits(exitOK)
	})
}

func TestTheAlertsAndTheManualNameWhatServeExposes(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	f.extend(clients + "    kinds: [charge]\n" + withMetrics)
	s := f.startServer()
	s.post(200, "charge", "a", charge(1))
	s.post(200, "charge", "a", charge(1))
	page := s.metrics().get(http.StatusOK, "/metrics").has(`sekali_replays_total{kind="charge",method="do"} 1`).body
	s.stop()
	rules, runbook, manual := f.readFile("../../examples/deploy/alerts.yaml"), f.readFile("../../docs/runbook.md"), f.readFile("../../docs/telemetry.md")
	all := func(pattern, text string) [][]string {
		found := regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1)
		want(f, "something matches "+pattern, found != nil, true)
		return found
	}

	for _, selector := range all(`(sekali_\w+)(\{.*?\})?`, rules+manual) {
		series := slices.DeleteFunc(strings.Split(page, "\n"), func(line string) bool {
			return !regexp.MustCompile(`^` + selector[1] + `(_count)?[{ ]`).MatchString(line)
		})
		for _, m := range regexp.MustCompile(`(\w+)(=~|!=|=)"(.*?)"`).FindAllStringSubmatch(selector[2], -1) {
			label := regexp.MustCompile(fmt.Sprintf(`[{,]%s="(%s)"`, m[1], m[3]))
			series = slices.DeleteFunc(series, func(line string) bool { return label.MatchString(line) == (m[2] == "!=") })
		}
		if len(series) == 0 {
			t.Errorf("%s selects nothing that is exposed", selector[0])
		}
	}
	for _, metric := range all(`# TYPE (\w+)`, page) {
		if !strings.Contains(manual, "| `"+metric[1]+"` |") {
			t.Errorf("the manual lacks %s", metric[1])
		}
	}
	alerts, sections := all(`- alert: (\w+)`, rules), all(`\n### (\w+)\n\n\w`, runbook)
	if !slices.EqualFunc(alerts, sections, func(a, b []string) bool { return a[1] == b[1] }) {
		t.Errorf("the alerts are %q, and the runbook's sections %q", alerts, sections)
	}
}

// private is in everything that must stay out of logs, metrics and spans.
const private = "PRIVATE"

// leakyKinds use each adapter. Their provider is echo.
const leakyKinds = `  rest:
    adapter: rest
    retention: forever
    call: {url: "%[1]s/pay?key=PRIVATE-query", headers: {Authorization: Bearer PRIVATE-header}, declined: [402], no_effect: [401, 429]}
    lookup: {url: "%[1]s/pay/{reference}?key=PRIVATE-query", headers: {Authorization: Bearer PRIVATE-header}}
    status: {field: status, succeeded: [paid]}
    breaker: {failures: 1000}
  stripe: {adapter: stripe-payment, retention: forever, base_url: %[1]q, secret: sk_test_PRIVATE, webhook_secret: whsec_PRIVATE, breaker: {failures: 1000}}
  midtrans: {adapter: midtrans-charge, retention: forever, base_url: %[1]q, secret: SB-Mid-server-PRIVATE, breaker: {failures: 1000}}
listen: 127.0.0.1:0
clients:
  - {scope: shop, token: shop-token-PRIVATE, kinds: [rest, stripe, midtrans]}
admin: {listen: 127.0.0.1:0, token: admin-token-of-this-test-0123456789-PRIVATE}`

// echo is a provider that quotes all that it is sent, credentials too, in every member
// that an adapter reads. It hangs up while its status is 0.
type echo struct{ status atomic.Int64 }

func (e *echo) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	status := int(e.status.Load())
	if status == 0 {
		panic(http.ErrAbortHandler)
	}
	user, _, _ := r.BasicAuth()
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"status":%[1]q,"status_code":"%[2]d","status_message":%[1]q,"transaction_status":%[1]q,"validation_messages":[%[1]q],
		"error":{"type":"card_error","code":%[1]q,"decline_code":%[1]q,"param":%[1]q,"message":%[1]q}}`,
		fmt.Sprint(private, user, r.URL, r.Header, string(body)), status)
}

// provoke takes serve through every way to fail, and returns its log and its metrics.
func provoke(f *fixture, headers ...string) (log, metrics string) {
	provider := &echo{}
	f.extend(leakyKinds, f.host(provider))
	s := f.startServer()
	shop, admin := s.as("shop-token-PRIVATE"), s.metrics().as("admin-token-of-this-test-0123456789-PRIVATE")
	for kind, request := range map[string]string{
		"rest":     `{"amount":5,"card":"PRIVATE-card"}`,
		"stripe":   `{"amount":500,"currency":"usd","payment_method":"pm_PRIVATE","description":"PRIVATE"}`,
		"midtrans": `{"payment_type":"gopay","transaction_details":{"gross_amount":500},"custom_field1":"PRIVATE"}`,
	} {
		for _, status := range []int64{0, 200, 400, 401, 402, 429, 500} {
			provider.status.Store(status)
			key := fmt.Sprint("PRIVATE-key-", kind, status)
			for _, body := range []string{request, request, strings.Replace(request, "5", "6", 1), `{"PRIVATE":PRIVATE}`, `{"PRIVATE":1}`} {
				_, err := shop.try(http.MethodPost, "/v1/"+kind+"?subject=PRIVATE-subject", body, append(headers, "Idempotency-Key", key)...)
				must(f, err)
			}
		}
		_, err := shop.try(http.MethodPost, "/webhooks/"+kind, `{"order_id":"PRIVATE"}`, "Stripe-Signature", "t=1,v1=PRIVATE")
		must(f, err)
	}
	s.as("wrong-PRIVATE").post(401, "rest", "PRIVATE", "{}")
	shop.get(404, "/v1/PRIVATE/PRIVATE?key=PRIVATE")
	admin.as("wrong-PRIVATE").get(401, "/metrics")
	page := admin.get(http.StatusOK, "/metrics").
		has(`{kind="rest",method="do",outcome="declined"}`).has(`{kind="stripe",step="prepare",verdict="no-effect"}`).
		has(`{kind="midtrans",step="lookup",verdict="unknown"}`)
	s.stop()
	s.says("call ended without a clear answer", `"status":422`, `"status":400`, `"status":503`, `"status":401`)
	return s.String(), page.body
}

func wantNothingPrivate(f *fixture, where, text string) {
	f.Helper()
	for line := range strings.Lines(text) {
		if strings.Contains(line, private) {
			f.Errorf("private text in %s: %q", where, line)
		}
	}
}

func TestNoPayloadTokenOrSecretIsInTheLogOrTheMetrics(t *testing.T) {
	each(t, func(f *fixture) {
		log, metrics := provoke(f)
		wantNothingPrivate(f, "the log", log)
		wantNothingPrivate(f, "the metrics", metrics)
	})
}
