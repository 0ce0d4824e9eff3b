package config_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/config"
	"github.com/sekali-go/sekali/internal/gateway"
	"github.com/sekali-go/sekali/internal/notify"
	"github.com/sekali-go/sekali/operation"
	"github.com/sekali-go/sekali/reconciler"
)

const (
	secret        = "s3cret"
	signingSecret = "whsec_" + secret + "AAAAAAAAAAAAAAAAAAAAAAAAAA"
)

const sample = `database: sekali.db            # or postgres://…; ${NAME} in a comment is ignored
listen: 127.0.0.1:8080
clients:
  - {scope: shop, token: "${SHOP_TOKEN}", kinds: [charge]}
admin: {listen: 127.0.0.1:8081, token: "${ADMIN_TOKEN}"}
reconcile: {schedule: "@every 1s"}
kinds:
  charge:
    adapter: rest
    timeout: 30s
    retention: 720h
    call:   {url: "https://pay.example/charges", headers: {Authorization: "Bearer ${PAY_TOKEN}"}}
    lookup: {url: "https://pay.example/charges/{reference}", absent: {field: error, values: ["not found"]}}
    status: {field: status, succeeded: [paid], declined: [declined], pending: [pending]}
    match:  [amount, currency]
`

func TestMain(m *testing.M) {
	for _, name := range []string{"SHOP_TOKEN", "ADMIN_TOKEN", "PAY_TOKEN", "MIDTRANS_SERVER_KEY", "STRIPE_SECRET"} {
		os.Setenv(name, secret+"-"+name)
	}
	os.Setenv("NOTIFY_SECRET", signingSecret)
	os.Setenv("STRIPE_WEBHOOK_SECRET", "whsec_test")
	os.Setenv("EMPTY_ONE", "")
	os.Exit(m.Run())
}

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "sekali.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, text string) *config.Config {
	t.Helper()
	c, err := config.Load(write(t, text), nil)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func edit(t *testing.T, from, to string) string {
	t.Helper()
	if from == "" {
		return sample + to + "\n"
	}
	if !strings.Contains(sample, from) {
		t.Fatalf("the sample lacks %q", from)
	}
	return strings.Replace(sample, from, to, 1)
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestEveryKeyReachesItsSetting(t *testing.T) {
	c := load(t, edit(t, "kinds: [charge]}", "kinds: [charge], notify: {url: 'https://shop.example/h', secret: '${NOTIFY_SECRET}'}}")+`    absent_after: 1m
    cancel_after: 2m
    max_attempts: 3
    resend_within: 24h
    recheck: [1h, 72h]
    amount_field: total.value
    ignore: [meta.sent_at]
    aliases: [pay]
    backoff: {min: 4s, max: 5s}
    breaker: {failures: 6, cooldown: 7s, per_scope: true}
    limit: {per_second: 0.5, in_flight: 8, per_scope: true}
    limit_group: bank
    lookups: {per_second: 9, in_flight: 10, timeout: 11s}
max_payload_bytes: 12
review_after: 13h
review_pending_after: 14h
write_retry: 15s
max_requests: 16
max_calls: 17
tls: {cert_file: /tls/cert.pem, key_file: /tls/key.pem}
`)
	equal(t, c.Engine, engine.Config{MaxPayloadBytes: 12, ReviewAfter: 13 * time.Hour, ReviewPendingAfter: 14 * time.Hour, WriteRetry: 15 * time.Second})
	equal(t, c.Reconcile, reconciler.Config{Schedule: "@every 1s"})
	equal(t, c.Listen, "127.0.0.1:8080")
	equal(t, c.Admin, &config.Admin{Listen: "127.0.0.1:8081", Token: secret + "-ADMIN_TOKEN"})
	equal(t, c.Clients, []config.Client{{
		Client: gateway.Client{Scope: "shop", Token: secret + "-SHOP_TOKEN", Kinds: []string{"charge"}},
		Notify: &notify.Target{Scope: "shop", Kinds: []string{"charge", "pay"}, URL: "https://shop.example/h", Secrets: []string{signingSecret}},
	}})
	equal(t, []int{c.MaxRequests, c.MaxCalls}, []int{16, 17})
	equal(t, c.Serve, gateway.ServeConfig{CertFile: "/tls/cert.pem", KeyFile: "/tls/key.pem"})
	equal(t, c.Kinds[0].Settings, config.Settings{
		Name: "charge", Retention: 720 * time.Hour, Timeout: 30 * time.Second,
		AbsentAfter: time.Minute, CancelAfter: 2 * time.Minute, MaxAttempts: 3, Ignore: []string{"meta.sent_at"}, Aliases: []string{"pay"},
		ResendWithin: 24 * time.Hour, Recheck: []time.Duration{time.Hour, 72 * time.Hour},
		Backoff: engine.Backoff{Min: 4 * time.Second, Max: 5 * time.Second},
		Breaker: engine.Breaker{Failures: 6, Cooldown: 7 * time.Second, PerScope: true},
		Limit:   engine.Limit{PerSecond: 0.5, InFlight: 8, PerScope: true},
		Lookups: engine.Lookups{PerSecond: 9, InFlight: 10, Timeout: 11 * time.Second}, LimitGroup: "bank",
	})
	equal(t, load(t, edit(t, "720h", "forever")).Kinds[0].Retention, operation.Forever)
	equal(t, load(t, edit(t, "", "    resend_within: forever")).Kinds[0].ResendWithin, operation.Forever)
	equal(t, []string{c.Kinds[0].Money.Amount, load(t, sample).Kinds[0].Money.OrDefault().Amount}, []string{"total.value", "amount"})

	// A new setting of a kind needs a key. Hooks and the provider are interfaces, which no file can hold.
	all := c.Kinds[0].Settings
	all.AtMostOnce = load(t, edit(t, "", "    at_most_once: true")).Kinds[0].AtMostOnce
	for field, value := range reflect.ValueOf(all).Fields() {
		if value.Kind() != reflect.Interface && value.IsZero() {
			t.Errorf("no key sets Kind.%s", field.Name)
		}
	}
}

func TestAProblemNamesItsLineAndNoSecret(t *testing.T) {
	for _, c := range []struct {
		from, to string // An empty from appends a line.
		line     int
		want     string
	}{
		{"timeout:", "timout:", 10, `kinds.charge.timout: unknown key; did you mean "timeout"?`},
		{"listen:", "schema: billing\nlisten:", 2, "schema: is for PostgreSQL"},
		{"listen:", "installation: s3cret\nlisten:", 2, "installation: must be the UUID"},
		{"", "    resend_within: 1d", 16, "forever, or a duration"},
		{"", "    recheck: 1h", 16, "a list"},
		{"database:", "databse:", 1, `did you mean "database"?`},
		{"retention:", "Retention:", 11, `did you mean "retention"?`},
		{"", "colour: red", 16, "the keys here are database, "},
		{"", "    timeout: 5s", 16, "given twice, first on line 10"},
		{"30s", "30", 10, "must be a duration"},
		{"30s", "-1s", 10, "above zero"},
		{"30s", "[1s]", 10, "must be a duration"},
		{"30s", "", 10, "has no value"},
		{"720h", "30d", 11, "no unit for days"},
		{"720h", "1000000h", 11, "100 years"},
		{"    retention: 720h\n", "", 8, "kinds.charge.retention: is required"},
		{"adapter: rest", "adapter: soap", 9, "must be one of: "},
		{"[amount, currency]", "amount", 15, "must be a list"},
		{"[amount, currency]", "[a..b]", 15, "kinds.charge.match: "},
		{"/{reference}", "/x?key=" + secret, 13, "kinds.charge.lookup.url: must contain {reference}"},
		{"declined: [declined]", "declined: [paid]", 14, "also in status.succeeded"},
		{"headers: {", "no_effect: [500], headers: {", 12, "kinds.charge.call.no_effect: HTTP 500"},
		{"headers: {", "headers: {Host: " + secret + ", ", 12, "cannot be set"},
		{`, absent: {field: error, values: ["not found"]}}`, "}\n    absent_after: 1m", 14, "requires lookup.absent"},
		{"", "    backoff: {min: 2h, max: 1h}", 16, "kinds.charge.backoff.max: "},
		{"", "    ignore: [a..b]", 16, "empty part"},
		{"", "    aliases: [" + strings.Repeat("x", 256) + "]", 16, "the limit is 255"},
		{"", "    limit: {per_second: NaN}", 16, "above zero"},
		{"", "    breaker: {per_scope: maybe}", 16, "true or false"},
		{"", "    breaker: 10", 16, "must be a section"},
		{"", "max_payload_bytes: 2000000000", 16, "is over"},
		{"@every 1s", "*/90 * * * *", 6, "a step of 90"},
		{"kinds: [charge]", "kinds: [chrge]", 4, `no kind "chrge"; did you mean "charge"?`},
		{"kinds: [charge]", "kinds: []", 4, "at least one kind"},
		{"kinds: [charge]", "kinds: [charge], notify: {url: '" + secret + "', secret: " + signingSecret + "}", 4, "start with http://"},
		{"kinds: [charge]", "kinds: [charge], notify: {url: 'https://shop.example', secret: " + secret + "}", 4, "notify.secret: the secret has to be whsec_"},
		{"kinds: [charge]", "kinds: [charge], notify: {url: 'https://shop.example', secret: [" + signingSecret + ", x]}", 4, "notify.secret[1]: "},
		{"kinds: [charge]", "kinds: [charge], notify: {url: 'https://shop.example', secret: []}", 4, "at least one secret"},
		{"kinds: [charge]", "kinds: [operations]", 4, "cannot be served"},
		{"", "tls: {cert_file: cert.pem}", 16, "tls.key_file: is required"},
		{"", "max_requests: 0", 16, "above zero"},
		{"", kind("stripe-payment"), 16, "kinds.new.secret: is required"},
		{"", kind("stripe-refund", "secret: pk_"+secret), 16, "kinds.new.secret: the secret is not a secret API key"},
		{"", kind("stripe-payment", "secret: sk_"+secret, "base_url: 'http://pay.example'"), 16, "base_url: the base URL must be https"},
		{"", kind("stripe-payment", "secret: sk_x", "webhook_secret: "+secret), 16, "webhook_secret: a webhook secret is not"},
		{"", kind("stripe-payment", "secret: sk_x", "webhook_secret: [whsec_x, "+secret+"]"), 16, "webhook_secret[1]: "},
		{"", kind("midtrans-charge"), 16, "secret: is required"},
		{"", kind("midtrans-charge", "secret: Mid-server-"+secret), 16, "environment: is required, as sandbox or production"},
		{"", kind("midtrans-charge", "secret: "+secret, "environment: live"), 16, "the environment must be"},
		{"", kind("midtrans-refund", "secret: SB-"+secret, "environment: production"), 16, "is for the sandbox"},
		{"", kind("midtrans-charge", "secret: SB-"+secret, "webhook_secret: x"), 16, "webhook_secret: unknown key"},
		{"scope: shop", `scope: "a\tb"`, 4, "control character"},
		{"ADMIN_TOKEN", "SHOP_TOKEN", 5, "same as the token on line 4"},
		{":8081", ":8080", 5, "the gateway's address"},
		{"127.0.0.1:8080", "8080", 2, "a host and a port"},
		{"PAY_TOKEN", "NEVER_SET", 12, "NEVER_SET is not set"},
		{"PAY_TOKEN", "EMPTY_ONE", 12, "EMPTY_ONE is empty"},
		{"PAY_TOKEN", "PAY_TOKEN:-" + secret, 12, "write $${"},
		{"30s", "${PAY_TOKEN}", 10, "must be a duration"},
		{`"${SHOP_TOKEN}"`, `"` + secret + ` "`, 4, "no space"},
		{`"${SHOP_TOKEN}"`, "a," + secret, 4, "unknown key"},
		{`"${SHOP_TOKEN}"`, "!" + secret + " x", 4, "in quotes"},
		{`Authorization: "Bearer ${PAY_TOKEN}"`, "Authorization:Bearer " + secret, 12, "has no value"},
		{"sekali.db", "mysql://u:" + secret + "@db/x", 1, "must be a postgres:// URL"},
		{"sekali.db", "host=db password=" + secret, 1, "must be a postgres:// URL"},
		{"sekali.db", "$DATABASE_URL", 1, "must be a postgres:// URL"},
		{"sekali.db", `":memory:"`, 1, "must be a postgres:// URL"},
		{"sekali.db", "postgres://u:" + secret + "@db:port/x", 1, "not a usable PostgreSQL URL"},
		{"sekali.db", "~/sekali.db", 1, "${HOME}"},
		{"    timeout", "\ttimeout", 9, "not valid YAML"},
		{"", "---\ndatabase: other.db", 16, "second YAML document"},
	} {
		t.Run(c.want, func(t *testing.T) {
			path := write(t, edit(t, c.from, c.to))
			_, err := config.Load(path, nil)
			if err == nil {
				t.Fatal("it was accepted")
			}
			place := regexp.MustCompile(fmt.Sprintf(`^%s: (near )?line %d: [^\n]*$`, regexp.QuoteMeta(path), c.line))
			if text := err.Error(); !place.MatchString(text) || !strings.Contains(text, c.want) || strings.Contains(text, secret) {
				t.Errorf("want one problem, on line %d and with no secret; got:\n%s", c.line, text)
			}
		})
	}
}

func TestAllProblemsAreReportedInOrder(t *testing.T) {
	_, err := config.Load(write(t, strings.NewReplacer("30s", "soon", ":8080", "").Replace(sample)), nil)
	if got := regexp.MustCompile(`line \d+`).FindAllString(fmt.Sprint(err), -1); !reflect.DeepEqual(got, []string{"line 2", "line 10"}) {
		t.Errorf("error = %v", err)
	}
}

func TestUnreadableFilesAreRefused(t *testing.T) {
	bomb := "database: x\nkinds:\n  a0: &a0 {adapter: rest}\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("  a%d: &a%[1]d {<<: [%s]}\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	for want, text := range map[string]string{
		"is empty":          "# nothing\n",
		"must be a section": "- a\n",
		"bytes long":        sample + strings.Repeat("# padding\n", 1<<17),
		"names no anchor":   edit(t, `"${SHOP_TOKEN}"`, "*"+secret),
		"needs quotes":      edit(t, `"${SHOP_TOKEN}"`, "${SHOP_TOKEN}"),
		"aliases repeat":    bomb,
		"nests too deeply":  "&a {database: x, <<: *a}",
		"not valid YAML":    strings.Repeat("[", 100_000),
	} {
		if _, err := config.Load(write(t, text), nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}

func TestAVariablesContentStaysText(t *testing.T) {
	const content = "a\"}, admin: {x # ${PAY_TOKEN}\n$$"
	t.Setenv("ODD", content)
	for written, want := range map[string]string{
		"${ODD}": content, "$${ODD}": "${ODD}", "pa$$word$": "pa$$word$", "$ODD": "$ODD", "<${ODD}${ODD}>": "<" + content + content + ">",
	} {
		c := load(t, edit(t, "sekali.db", `"/data/`+written+`"`))
		equal(t, c.Database.Source, "/data/"+want)
	}
	t.Setenv("ODD", "7s")
	equal(t, load(t, edit(t, "30s", "${ODD}")).Kinds[0].Timeout, 7*time.Second)
}

func TestARelativeDatabaseIsBesideTheFile(t *testing.T) {
	path := write(t, sample)
	t.Chdir(filepath.Dir(filepath.Dir(path)))
	c, err := config.Load(filepath.Join(filepath.Base(filepath.Dir(path)), "sekali.yaml"), nil)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, c.Database, config.Database{Source: filepath.Join(filepath.Dir(path), "sekali.db")})
}

func TestKindsCanShareSettingsButNotNames(t *testing.T) {
	shared := edit(t, "  charge:", "  charge: &base")
	c := load(t, shared+"  payout:\n    timeout: 1s\n    <<: *base\n")
	equal(t, []time.Duration{c.Kinds[1].Timeout, c.Kinds[1].Retention}, []time.Duration{time.Second, 720 * time.Hour})

	_, err := config.Load(write(t, shared+"  payout: {<<: *base, aliases: [charge]}\n"), nil)
	if err == nil || !strings.Contains(err.Error(), `line 16: kinds.payout: the name "charge"`) {
		t.Errorf("error = %v", err)
	}
}

func TestAFileSavedOnWindowsLoads(t *testing.T) {
	equal(t, load(t, "\ufeff"+strings.ReplaceAll(sample, "\n", "\r\n")+"\r\n---\r\n").Kinds[0].Retention, 720*time.Hour)
}

func TestTheManualsFilesLoad(t *testing.T) {
	manual, err := os.ReadFile("../../docs/config.md")
	if err != nil {
		t.Fatal(err)
	}
	var kinds []string
	for _, block := range strings.Split(string(manual), "```yaml\n")[1:] {
		text, _, _ := strings.Cut(block, "```")
		kinds = append(kinds, load(t, text).KindNames()...)
	}
	equal(t, kinds, []string{"charge", "card", "card-refund", "transfer", "transfer-refund"})
}

// kind is a line that adds a kind named new to the sample.
func kind(adapter string, keys ...string) string {
	return "  new: {" + strings.Join(append(keys, "retention: forever", "adapter: "+adapter), ", ") + "}"
}

func TestAnAdapterNeedsOnlyItsSecret(t *testing.T) {
	for _, line := range []string{
		kind("stripe-payment", "secret: sk_test_x"), kind("stripe-refund", "secret: sk_test_x"),
		kind("midtrans-charge", "secret: SB-Mid-server-x"), kind("midtrans-refund", "secret: Mid-server-x", "environment: production"),
	} {
		equal(t, load(t, edit(t, "", line)).KindNames(), []string{"charge", "new"})
	}
}

func TestASetupsKindsAreCheckedWithNoDatabase(t *testing.T) {
	setup := func(e *engine.Engine) error {
		if _, err := e.Get(t.Context(), operation.ID{}); !errors.Is(err, engine.ErrClosed) {
			t.Errorf("reading from the engine gave %v", err)
		}
		_, err := engine.Register(e, engine.Kind[int, int]{
			Name: "payout", Aliases: []string{"send"}, Provider: new(enginetest.Provider[int, int]), Retention: time.Hour,
			OnSettled: sqlite.Hook(func(context.Context, *sql.Tx, engine.Settled[int, int]) error { return nil }),
		})
		return err
	}
	listed := edit(t, "kinds: [charge]}", "kinds: [payout], notify: {url: 'https://shop.example', secret: '${NOTIFY_SECRET}'}}")
	c, err := config.Load(write(t, listed), setup)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, c.Clients[0].Notify.Kinds, []string{"payout", "send"})

	for want, text := range map[string]string{
		`did you mean "payout"?`:      strings.Replace(listed, "[payout]", "[payot]", 1),
		"is registered already":       listed + "    aliases: [send]\n",
		"is made for a *sqlite.Store": strings.Replace(listed, "sekali.db", "postgres://db.example/shop", 1),
		"must be a duration":          strings.Replace(listed, "30s", "soon", 1),
	} {
		if _, err := config.Load(write(t, text), setup); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("error = %v, want only %q", err, want)
		}
	}
}
