package dashboard_test

import (
	"cmp"
	"context"
	"errors"
	"html"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/dashboard"
	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/internal/testkit"
	"github.com/sekali-go/sekali/operation"
)

const (
	token = "the-admin-token-0123456789"
	// card is in every request, and receipt in every result.
	card    = "4242-private"
	receipt = "receipt-private"
)

type payment struct{ Card string }

type paid struct{ Receipt string }

// fixture is a dashboard under a prefix, and a browser's worth of HTTP client.
type fixture struct {
	*testing.T
	db       *testdb.Database
	provider *enginetest.Provider[payment, paid]
	log      *testkit.Log

	engine  *engine.Engine
	charge  *engine.Handle[payment, paid]
	handler http.Handler
	url     string
	client  *http.Client
}

// each runs test on both stores, signed in.
func each(t *testing.T, test func(*fixture)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.Database) { test(newFixture(t, db).signIn()) })
}

func newFixture(t *testing.T, db *testdb.Database) *fixture {
	f := &fixture{T: t, db: db, log: &testkit.Log{}}
	f.provider = &enginetest.Provider[payment, paid]{Respond: func(enginetest.Call[payment]) paid { return paid{receipt} }}
	return f.another(process{})
}

// process is how one differs from the first.
type process struct {
	token   string
	store   func(engine.Store) engine.Store
	config  engine.Config
	noKinds bool
	// resendWithin is the kind's.
	resendWithin time.Duration
	// aliases are the kind's.
	aliases []string
}

// another starts one more process on the database, for a client that is signed out.
func (f *fixture) another(p process) *fixture {
	f.Helper()
	next, store := *f, f.db.Open(f.T)
	if p.store != nil {
		store = p.store(store)
	}
	p.config.Logger = slog.New(slog.NewTextHandler(f.log, nil))
	var err error
	next.engine, err = engine.New(store, p.config)
	f.must(err)
	f.Cleanup(func() { f.must(next.engine.Close(context.Background())) })
	if !p.noKinds {
		next.charge, err = engine.Register(next.engine, engine.Kind[payment, paid]{
			Name: "charge", Provider: f.provider, Retention: operation.Forever, ResendWithin: p.resendWithin, Aliases: p.aliases,
		})
		f.must(err)
	}
	next.handler, err = dashboard.New(next.engine, dashboard.Config{
		Token: cmp.Or(p.token, token), Scopes: []string{"shop"}, Logger: p.config.Logger,
		Metrics: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "some_metric 1") }),
	})
	f.must(err)
	dashboard.SetTimeout(next.handler, time.Minute)
	dashboard.SetWidenTimeout(next.handler, time.Minute)
	mux := http.NewServeMux()
	mux.Handle("/admin/", next.handler)
	server := httptest.NewServer(mux)
	f.Cleanup(server.Close)
	next.url, next.client = server.URL+"/admin/", server.Client()
	next.client.Jar, _ = cookiejar.New(nil)
	return &next
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) signIn() *fixture {
	f.Helper()
	f.get(401, "search").submit(200, "token", token, "name", "Ayu")
	return f
}

// pay makes an operation in the scope "shop", whose subject is "about:" and its key.
func (f *fixture) pay(key string, step enginetest.Step) *operation.Record {
	f.Helper()
	f.provider.Script(step)
	result, err := f.charge.Do(f.Context(), operation.Key{Scope: "shop", Name: key}, payment{card}, engine.Subject("about:"+key))
	if result.Record == nil {
		f.Fatal(err)
	}
	return result.Record
}

// strand makes an overdue operation that took effect, and leaves lookups failing.
func (f *fixture) strand(key string) *operation.Record {
	f.Helper()
	f.provider.FailLookups(errors.New("the provider is down"))
	id := f.pay(key, enginetest.LoseAnswer).ID
	f.db.Advance(2 * time.Hour)
	r, err := f.engine.Check(f.Context(), id)
	f.must(err)
	return r
}

func (f *fixture) queue(key string) *operation.Record {
	f.Helper()
	k := operation.Key{Scope: "shop", Name: key}
	_, err := f.charge.Submit(f.Context(), k, payment{card})
	f.must(err)
	return f.reload(f.engine.ID(k))
}

func (f *fixture) reload(id operation.ID) *operation.Record {
	f.Helper()
	r, err := f.engine.Get(f.Context(), id)
	f.must(err)
	return r
}

func (f *fixture) unchanged(r *operation.Record) {
	f.Helper()
	if now := f.reload(r.ID); now.Version != r.Version {
		f.Fatalf("the operation was changed: %+v", now)
	}
}

// page is an answer, after any redirects.
type page struct {
	f      *fixture
	url    *url.URL
	header http.Header
	html   string
}

// send takes headers as names and values in turn.
func (f *fixture) send(status int, method, address string, form url.Values, headers ...string) page {
	f.Helper()
	req, err := http.NewRequestWithContext(f.Context(), method, address, strings.NewReader(form.Encode()))
	f.must(err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	res, err := f.client.Do(req)
	f.must(err)
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	f.must(err)
	p := page{f, res.Request.URL, res.Header, string(body)}
	if res.StatusCode != status {
		f.Fatalf("%s %s: status %d, want %d: %s", method, address, res.StatusCode, status, p.text())
	}
	return p
}

func (f *fixture) get(status int, path string, headers ...string) page {
	f.Helper()
	return f.send(status, http.MethodGet, f.url+path, nil, headers...)
}

func (f *fixture) open(r *operation.Record) page {
	f.Helper()
	return f.get(200, "operation?id="+r.ID.String())
}

var (
	markup = regexp.MustCompile(`(?s)<head>.*</head>|<[^>]*>`)
	action = regexp.MustCompile(`(?s)<main.*<form[^>]* action="([^"]*)"`)
	field  = regexp.MustCompile(`<input[^>]* name="(\w+)" value="([^"]*)"([^>]*)>|<textarea[^>]* name="(\w+)"[^>]*>([^<]*)<`)
)

func (p page) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(markup.ReplaceAllString(p.html, " "))), " ")
}

func (p page) says(texts ...string) page {
	p.f.Helper()
	for _, text := range texts {
		if !strings.Contains(p.text(), text) {
			p.f.Fatalf("%s does not say %q: %s", p.url, text, p.text())
		}
	}
	return p
}

func (p page) lacks(texts ...string) page {
	p.f.Helper()
	for _, text := range texts {
		if strings.Contains(p.html, text) {
			p.f.Fatalf("%s has %q: %s", p.url, text, p.text())
		}
	}
	return p
}

// find returns the address in the first group of a pattern.
func (p page) find(pattern *regexp.Regexp) (string, bool) {
	match := pattern.FindStringSubmatch(p.html)
	if match == nil {
		return p.url.String(), false
	}
	to, err := p.url.Parse(html.UnescapeString(match[1]))
	p.f.must(err)
	return to.String(), true
}

// follow opens the first link whose text starts with text.
func (p page) follow(text string) page {
	p.f.Helper()
	to, ok := p.find(regexp.MustCompile(`<a [^>]*href="([^"]*)"[^>]*>\s*(?:<\w+>)?` + regexp.QuoteMeta(text)))
	if !ok {
		p.f.Fatalf("%s has no link %q: %s", p.url, text, p.text())
	}
	return p.f.send(200, http.MethodGet, to, nil)
}

// form returns what the page's form would send, after some names and values are typed in.
func (p page) form(typed ...string) (address string, values url.Values) {
	values = url.Values{}
	for _, m := range field.FindAllStringSubmatch(p.html, -1) {
		if !strings.Contains(m[0], `"radio"`) && !strings.Contains(m[0], `"checkbox"`) || strings.Contains(m[3], "checked") {
			values.Add(m[1]+m[4], html.UnescapeString(m[2]+m[5]))
		}
	}
	for i := 0; i < len(typed); i += 2 {
		values.Set(typed[i], typed[i+1])
	}
	if tokens := values["form_token"]; len(tokens) > 1 { // The page's header has a form too.
		values["form_token"] = tokens[:1]
	}
	address, _ = p.find(action)
	return address, values
}

func (p page) submit(status int, typed ...string) page {
	p.f.Helper()
	address, values := p.form(typed...)
	return p.f.send(status, http.MethodPost, address, values)
}

// keeps checks that the form still holds some names and values.
func (p page) keeps(typed ...string) page {
	p.f.Helper()
	_, values := p.form()
	for i := 0; i < len(typed); i += 2 {
		if got := values.Get(typed[i]); got != typed[i+1] {
			p.f.Fatalf("the form has %s = %q, want %q", typed[i], got, typed[i+1])
		}
	}
	return p
}
