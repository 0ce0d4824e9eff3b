package cli

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/internal/testdb"
)

func TestAProbeSaysWhatIsWrongAndMovesNoMoney(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	f.serve(restfake.Config{Token: "right-token"})
	answering := func(status int, body string) string {
		return f.host(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}))
	}
	lookup := func(url, more string) string {
		return fmt.Sprintf(`lookup: {url: "%s", headers: {Authorization: Bearer right-token}, %s}`, url, more)
	}
	const absent = "absent: {field: error, values: [not found]}"
	byAccount := lookup(f.url+"/charges/{reference}?account={request.account}", absent)
	for _, c := range []struct {
		line, request string
		code          int
		says          string
	}{
		{lookup(f.url+"/charges/{reference}", absent), "", exitOK, "probe charge: a reference that cannot exist is absent"},
		{"headers: {Authorization: Bearer wrong-token}", "", exitBadInput, "HTTP 401; check the credentials"},
		{lookup(f.url+"/chargez/{reference}", absent), "", exitBadInput, "does not fit lookup.absent; check the lookup's URL"},
		{lookup(f.url+"/charges/{reference}", ""), "", exitBadInput, "there is no lookup.absent"},
		{lookup(answering(200, `{"status":"paid","amount":1}`)+"/{reference}", ""), "", exitBadInput, "does not select by reference"},
		{lookup(answering(200, `[{"status":"paid"}]`)+"?ref={reference}", "list: ."), "", exitBadInput, "no item of the list carries"},
		{lookup(answering(503, "")+"/{reference}", ""), "", exitFailure, "HTTP 503; try again later"},
		{byAccount, "", exitFailure, "give --request"},
		{byAccount, `{"account":7}`, exitOK, "is absent"},
		{byAccount, `{"account":`, exitBadInput, "not JSON"},
		{"lookup: {}\n    at_most_once: true", "", exitBadInput, "has no lookup that needs only a reference"},
	} {
		f.configure(c.line)
		if out := f.sekali(c.code, "config", "check", "--probe", "charge", "--request", c.request).says(c.says); strings.Contains(out.String(), "-token") {
			t.Errorf("the output holds a credential: %s", out)
		}
	}
	f.sekali(exitBadInput, "config", "check", "--probe", "chrage").says("the config has: charge")
	f.wantLedger(0, 0)
}

func TestAProbeWorksForOtherAdapters(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	url := f.host(midtransfake.New(midtransfake.Config{ServerKey: "SB-right"}))
	for name, key := range map[string]string{"right": "SB-right", "wrong": "SB-wrong"} {
		f.extend("  %s: {adapter: midtrans-charge, retention: 720h, secret: %s, base_url: %q}", name, key, url)
	}
	f.extend("  refund: {adapter: midtrans-refund, retention: 720h, secret: SB-wrong, base_url: %q}", url)
	f.sekali(exitOK, "config", "check", "--probe", "right").says("is absent")
	f.sekali(exitBadInput, "config", "check", "--probe", "wrong").says("check the credentials")
	f.sekali(exitFailure, "config", "check", "--probe", "refund").says("probe its payment's kind")

	url = f.host(stripefake.New(stripefake.Config{}))
	f.extend("  card: {adapter: stripe-payment, retention: 720h, secret: sk_test_x, base_url: %q}", url)
	f.sekali(exitOK, "config", "check", "--probe", "card").says("is absent")
}
